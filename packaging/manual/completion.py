"""Completion scripts.

Each offers the commands, then the command's modes, then files, and at any point the options of the
program and of the commands that have been typed.
"""

import re
from shlex import quote

from helptext import Command, Option


def first_operands(program: Command, command: Command) -> list[str]:
    """The words that may follow a command. None means a file."""
    if not command.wraps_command:
        return command.modes
    return [each.name for each in program.commands if command is program or not each.wraps_command]


def bash(program: Command) -> str:
    def flags(command: Command) -> str:
        return " ".join(f"--{option.name}" for option in command.options)

    def reply(option: Option) -> str:
        if option.choices:
            return f"mapfile -t COMPREPLY < <(compgen -W '{' '.join(option.choices)}' -- \"$cur\")"
        return "_filedir" if option.takes_path else ":"

    commands = "".join(
        f"        {command.name}) options+=' {flags(command)}'"
        f" operands='{' '.join(first_operands(program, command))}' ;;\n"
        for command in program.commands
    )
    replies = {
        option.name: reply(option)
        for command in [program, *program.commands]
        for option in command.options
        if option.takes_word
    }
    arguments = "".join(f"    --{name}) {action}; return ;;\n" for name, action in replies.items())
    function = "_" + program.name.replace("-", "_")
    return f"""\
{function}() {{
    local cur prev words cword split word
    _init_completion -s || return
    local options='{flags(program)}' operands='{" ".join(first_operands(program, program))}'
    for word in "${{words[@]:1:cword-1}}"; do
        [[ " $operands " == *" $word "* ]] || continue
        case $word in
{commands}        *) operands= ;;
        esac
    done
    case $prev in
{arguments}    -o) _filedir; return ;;
    esac
    [[ $cur != -* ]] || operands=$options
    if [[ $operands ]]; then
        mapfile -t COMPREPLY < <(compgen -W "$operands" -- "$cur")
    else
        _filedir
    fi
}}
complete -F {function} {program.name}"""


def zsh(program: Command) -> str:
    def escape(text: str) -> str:
        return re.sub(r"[][:\\]", r"\\\g<0>", text)

    def specification(option: Option) -> str:
        ending = "=-" if option.optional else "=" if option.argument else ""
        values = f"({' '.join(option.choices)})" if option.choices else " "
        action = "_files" if option.takes_path else values
        argument = f":{escape(option.argument)}:{action}" if option.argument else ""
        return quote(f"*--{option.name}{ending}[{escape(option.text)}]{argument}")

    def specifications(command: Command) -> str:
        return "".join(f"\n        {specification(option)}" for option in command.options)

    commands = "".join(
        f"    {command.name})\n"
        f"      operands=({' '.join(first_operands(program, command))})\n"
        f"      flags+=({specifications(command)}) ;;\n"
        for command in program.commands
    )
    return f"""\
#compdef {program.name}
local word action=_files
local -a operands=({" ".join(first_operands(program, program))})
local -a flags=({specifications(program)})
for word in $words[2,CURRENT-1]; do
  (( $operands[(Ie)$word] )) || continue
  case $word in
{commands}    *) operands=() ;;
  esac
done
(( $#operands )) && action="($operands)"
_arguments $flags "*: :$action"
"""


def fish(program: Command) -> str:
    def string(text: str) -> str:
        return "'" + re.sub(r"['\\]", r"\\\g<0>", text) + "'"

    def seen(words: list[str]) -> str:
        return f"__fish_seen_subcommand_from {' '.join(words)}"

    def entry(option: Option) -> str:
        kind = "" if not option.takes_word else " -rF" if option.takes_path else " -x"
        values = f" -a {string(' '.join(option.choices))}" if option.choices else ""
        return f"-l {option.name}{kind}{values} -d {string(option.text)}"

    final = [command.name for command in program.commands if not command.wraps_command]
    lines = [entry(option) for option in program.options]
    for command in program.commands:
        typed = seen([command.name])
        lines.append(f"-n 'not {seen(final)}' -f -a {command.name} -d {string(command.summary)}")
        lines += [f"-n '{typed}' {entry(option)}" for option in command.options]
        if command.modes:
            modes = " ".join(command.modes)
            lines.append(f"-n '{typed}; and not {seen(command.modes)}' -f -a '{modes}'")
    return "\n".join(f"complete -c {program.name} {line}" for line in lines)
