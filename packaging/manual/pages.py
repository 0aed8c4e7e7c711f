"""Fills the @PLACES@ of a manual page, in scdoc's markup, and of the sample config file."""

import re
import textwrap

from helptext import Command, Option


def fill(template: str, places: dict[str, str]) -> str:
    return re.sub(r"\n{3,}", "\n\n", re.sub(r"@([A-Z_]+)@", lambda at: places[at[1]], template))


def escape(text: str) -> str:
    """scdoc also gives a meaning to a line that starts with one of # - . | [ ] : ; or `."""
    text = re.sub(r"[\\*]|\b_|_\b", r"\\\g<0>", text)
    return re.sub(r"^[#\-.|\[\]:;`]", r"\\\g<0>", text)


def describe_option(option: Option) -> str:
    argument = f"_{escape(option.argument)}_"
    argument = f"[={argument}]" if option.optional else f" {argument}" if option.argument else ""
    return f"*--{option.name}*{argument}\n\t{escape(option.text)}"


def describe_options(options: list[Option]) -> str:
    return "\n\n".join(map(describe_option, options))


def description(command: Command) -> str:
    return "\n".join(
        f"\n\t{escape(line.strip())}\n" if line.startswith(" ") else escape(line)
        for line in command.description
    )


def describe_command(command: Command) -> str:
    usage = command.usage.split(" ", 1)[1].replace(" [OPTION]...", "")
    return f"## {escape(usage)}\n\n{description(command)}\n\n{describe_options(command.options)}"


def manual(program: Command, template: str, paths: dict[str, str]) -> str:
    places = {
        "SYNOPSIS": f"*{program.name}*{escape(program.usage.removeprefix(program.name))}",
        "DESCRIPTION": description(program),
        "COMMANDS": "\n\n".join(map(describe_command, program.commands)),
        "SETTINGS": describe_options(program.settings),
        "OPTIONS": describe_options(program.options[len(program.settings) :]),
        "EXIT_STATUS": program.exit_status,
    }
    return fill(template, places | {place: escape(path) for place, path in paths.items()})


def config(program: Command, template: str, paths: dict[str, str]) -> str:
    def describe_setting(option: Option) -> str:
        comment = textwrap.fill(option.text, 100, initial_indent="# ", subsequent_indent="# ")
        if option.name == "models":
            return f"{comment}\nmodels = {paths['MODELS']}"
        return f"{comment}\n#{option.name} = {option.argument or 'yes|no'}"

    return fill(
        template, paths | {"SETTINGS": "\n\n".join(map(describe_setting, program.settings))}
    )
