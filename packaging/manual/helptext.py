"""Reads what a program says about itself with --help."""

import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

# "  --kernel 3,3   text" or "  --ceil[=keep]   text". The text may go on, deeper, on further lines.
# A star after the argument marks a setting that needs no restart.
OPTION = re.compile(
    r"^  --([\w-]+)(?: ([^\s*]+)|\[=(\S+)\])?( \*)?((?: .*)?(?:\n   .*)*)", re.MULTILINE
)
RELOADS = ". A reload applies it"
COMMAND = re.compile(r"^  ([a-z][\w-]*)  +(\S.*)", re.MULTILINE)
CHOICES = re.compile(r"[a-z0-9-]+(?:\|[a-z0-9-]+)+")


@dataclass(frozen=True)
class Option:
    name: str
    argument: str  # empty for a flag
    optional: bool  # the argument may be left out, so it can only follow =
    text: str

    @property
    def takes_word(self) -> bool:
        return bool(self.argument) and not self.optional

    @property
    def choices(self) -> list[str]:
        return self.argument.split("|") if CHOICES.fullmatch(self.argument) else []

    @property
    def takes_path(self) -> bool:
        return self.argument in ("DIR", "FILE", "IN", "OUT", "PATH")


@dataclass
class Command:
    """A program, or one of its commands."""

    name: str
    usage: str
    description: list[str]  # the lines above the lists; indented ones are examples
    options: list[Option]  # for a command, only those that the program lacks
    settings: list[Option]  # the options above a line "Options:", which a config file takes too
    modes: list[str]  # what the first operand can be, if it is one of a few words
    exit_status: str
    summary: str = ""
    commands: list["Command"] = field(default_factory=list)

    @property
    def wraps_command(self) -> bool:
        return "COMMAND" in self.usage


def one_line(text: str) -> str:
    return " ".join(text.split())


def options_in(text: str) -> list[Option]:
    return [
        Option(name, argument or optional, bool(optional), one_line(said) + RELOADS * bool(star))
        for name, argument, optional, star, said in OPTION.findall(text)
    ]


def parse(name: str, text: str) -> Command:
    usage, *description = text.split("\n\n")[0].splitlines()
    modes = re.search(r"^Modes: (.*(?:\n  .*)*)", text, re.MULTILINE)
    choices = CHOICES.search(usage)
    status = re.search(r"^Exit status: (.*(?:\n.+)*)", text, re.MULTILINE)
    options = options_in(text)
    if not usage.startswith("Usage: ") or len(options) != text.count("\n  --"):
        raise SystemExit(f"the help of {name} is not in the form that {__file__} reads")
    return Command(
        name=name,
        usage=usage.removeprefix("Usage: "),
        description=description,
        options=options,
        settings=options_in(text.rpartition("\nOptions:")[0]) if name == "tensord" else [],
        modes=modes[1].split() if modes else choices[0].split("|") if choices else [],
        exit_status=one_line(status[1]) if status else "",
    )


def read(path: Path) -> Command:
    def help_of(*words: str) -> str:
        return subprocess.check_output([path, *words, "--help"], text=True)

    text = help_of()
    program = parse(path.name, text)
    for word, summary in COMMAND.findall(text) if program.wraps_command else []:
        command = parse(word, help_of(word))
        command.summary = summary
        command.options = [option for option in command.options if option not in program.options]
        program.commands.append(command)
    return program
