"""The manual pages, the completion scripts and the sample config, against each program's help."""

import os
import re

import pytest
from tools import PREFIX, TENSORD, run

SHARE = PREFIX / "share"

BASH = """
source /usr/share/bash-completion/bash_completion
COMP_LINE=$1 COMP_POINT=${#1}
read -ra COMP_WORDS <<<"$1"
[[ $1 != *' ' ]] || COMP_WORDS+=('')
COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
source "$SHARE/bash-completion/completions/$COMP_WORDS"
"_${COMP_WORDS//-/_}" 2>/dev/null
echo "${COMPREPLY[@]}"
"""

# zsh completes only on a terminal. There, a wrapper of compadd notes the words that match.
ZSH = r"""
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell 'fpath+=$SHARE/zsh/site-functions; autoload compinit; compinit -uD'
zpty -w shell 'compadd() {
  [[ ${@[(I)-[ADO]]} != 0 ]] || { local -a m; builtin compadd -O m "$@"; print -l -- $m >>.matches }
  builtin compadd "$@" }'
zpty -w shell 'comppostfuncs=(finish); finish() { kill -KILL $$ }'
zpty -wn shell "$1"$'\t'
zpty -r shell screen '*never*'
cat .matches; rm .matches
"""

FISH = """
set fish_complete_path $SHARE/fish/vendor_completions.d
complete --do-complete $argv[1] | cut --fields=1
"""


def flags_in(text):
    return set(re.findall(r"^ +(--[\w-]+)", text, re.MULTILINE))


@pytest.mark.parametrize(
    "command", ["tensord", "tensord-check", "tensorctl", "tensorctl pool", "tensorctl bench"]
)
def test_a_manual_page_has_every_option(command):
    program, *words = command.split()
    page = run("man", "--warnings", "--nh", program, env={"MANPATH": str(SHARE / "man")})
    flags = flags_in(run(PREFIX / "bin" / program, *words, "--help"))
    assert len(flags) > 5
    assert flags <= flags_in(page)


@pytest.fixture(params=["bash", "zsh", "fish"])
def complete(request, tmp_path):
    (tmp_path / "frames.npy").touch()
    shell = {
        "bash": ["bash", "--norc", "-c", BASH, "bash"],
        "zsh": ["zsh", "-f", "-c", ZSH, "zsh"],
        "fish": ["fish", "--no-config", "-c", FISH],
    }[request.param]
    env = {"SHARE": str(SHARE), "HOME": str(tmp_path), "PATH": f"{PREFIX}/bin:{os.environ['PATH']}"}
    return lambda line: set(run(*shell, line, env=env, cwd=tmp_path, timeout=60).split())


def test_completion_follows_the_command(complete):
    assert complete("tensorctl po") == {"pool"}
    assert complete("tensorctl --json bench red") == {"reduce"}
    assert complete("tensorctl pool ") == {"max", "avg", "l2", "lp"}
    assert complete("tensorctl reduce argm") == {"argmax", "argmin"}
    assert complete("tensorctl pool max fr") == {"frames.npy"}
    assert complete("tensorctl pool max frames.npy --ke") == {"--kernel"}
    assert complete("tensorctl reduce max frames.npy --ke") == {"--keep-dims"}
    assert complete("tensorctl pool max --layout n") == {"nchw", "nhwc"}
    assert complete("tensord --tls-k") == {"--tls-key"}
    assert complete("tensord --config fr") == {"frames.npy"}
    assert complete("tensord-check --sui") == {"--suite"}


def test_the_sample_config_is_valid_and_names_every_setting():
    config = PREFIX / "etc/tensord/tensord.conf"
    run(TENSORD, "--config", config, "--check-config")
    named = {
        f"--{name}" for name in re.findall(r"^#?([\w-]+) = ", config.read_text(), re.MULTILINE)
    }
    assert named == flags_in(run(TENSORD, "--help").partition("\nOptions:")[0])
