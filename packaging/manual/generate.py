"""Prints a completion script, a manual page or the sample config, from a program's --help."""

import argparse
import subprocess
from pathlib import Path

import completion
import helptext
import pages

SHELLS = {"bash": completion.bash, "fish": completion.fish, "zsh": completion.zsh}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("kind", choices=[*SHELLS, "manual", "config"])
parser.add_argument("program", type=Path)
parser.add_argument("--template", type=Path, help="for a manual or a config")
parser.add_argument("--path", nargs=2, action="append", default=[], metavar=("PLACE", "PATH"))
arguments = parser.parse_args()

program = helptext.read(arguments.program.resolve())
if arguments.kind in SHELLS:
    print(SHELLS[arguments.kind](program))
elif arguments.kind == "config":
    print(pages.config(program, arguments.template.read_text(), dict(arguments.path)), end="")
else:
    page = pages.manual(program, arguments.template.read_text(), dict(arguments.path))
    subprocess.run(["scdoc"], input=page, text=True, check=True)
