"""The config file, --check-config and SIGHUP."""

import os
import re
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest
from harness import TENSORD, failed_start, pb, plugin_folder, refused, request, wait_until
from inference import adder
from operating import reload


def run(*flags):
    return subprocess.run([TENSORD, *flags], capture_output=True, text=True, check=True).stdout


def setting_names():
    return re.findall(r"^  --([a-z-]+)", run("--help").split("Options:")[0], re.MULTILINE)


def assert_max_steps(daemon, most):
    message = request(np.float32([1]), reduce={"mode": "SUM"})
    message.steps.extend([pb.Step(reduce={"mode": "SUM"})] * most)
    with refused("RESOURCE_EXHAUSTED", f"max-steps allows {most}"):
        daemon.execute(message)


@pytest.mark.parametrize(
    "text",
    [
        "threads=1\nmax-steps=\u00a03",
        "\ufeff[tensord]\r\n; a note\r\n\r\nthreads = 1\r\nmax-steps : 3  \r\n",
        "# a note\rthreads = 1\rmax-steps = 3\r",
        "threads = 1\n\tmax-steps = 3 # indented, and no continuation\n",
        "threads = '1' ; one\nmax-steps = \"3\"\n#" + "long " * 1000,
    ],
    ids=["bare", "windows", "mac", "indented", "quoted"],
)
def test_a_file_is_read_as_people_save_it(start_daemon, text):
    Path("conf").write_bytes(text.encode())
    assert_max_steps(start_daemon("--config=conf"), 3)


def test_flags_win_and_paths_start_from_the_file(start_daemon):
    Path("etc").mkdir()
    plugin_folder(Path("etc/my #1"))
    Path("etc/conf").write_text('max-steps = 3\nlisten = 127.0.0.1:0\nplugin-dir = "my #1"\n')
    daemon = start_daemon("--max-steps=2", "--config=etc/conf")
    assert_max_steps(daemon, 2)
    assert daemon.log.count("listening on") == 1
    assert [each["name"] for each in daemon.ctl_json("status")["backends"]] == ["cpu"]


@pytest.mark.parametrize(
    ("line", "phrase"),
    [
        ("max_queue = 1", 'there is no setting "max_queue"; the nearest is max-queue'),
        ("THREADS = 1", "the nearest is threads"),
        ("memory = lots", 'memory is "lots"; it must be a size'),
        ("max-steps = 4", "max-steps is set on an earlier line too"),
        ("allow-plaintext", "a line must be NAME = VALUE"),
        ("models = # none", "models is empty"),
        ('models = "open', "must end with it"),
        ("#" * 9000, "more than 8191 bytes"),
    ],
    ids=range(8),
)
def test_a_mistake_has_its_line(line, phrase):
    Path("conf").write_text(f"# a note\n\nmax-steps = 3\n{line}\nthreads = none\n")
    log = failed_start("--config=conf", "--check-config", status=2)
    assert "conf:4: " in log
    assert phrase in log


def test_a_slip_in_a_name_leads_back_to_it(rng):
    for name in rng.choice(setting_names(), 8, replace=False):
        at = rng.integers(len(name))
        Path("conf").write_text(f"{name[:at]}z{name[at:]} = 1")
        assert failed_start("--config=conf", status=2).endswith(f"the nearest is {name}\n")


def test_check_config_reads_all_and_starts_nothing():
    Path("conf").write_text("listen = unix:a\nlisten = unix:b\nallow-plaintext = Off\n")
    assert "valid" in run("--config=conf", "--check-config")
    assert [path.name for path in Path().iterdir()] == ["conf"]
    assert "cannot read models" in failed_start("--models=none", "--check-config", status=2)
    assert "No such file" in failed_start("--config=none", status=2)
    Path("conf").write_text("threads = 1", encoding="utf-16")
    assert "save it as UTF-8" in failed_start("--config=conf", status=2)
    Path("conf").write_text("[model a]\nthreads = 1")
    assert "the only section is [tensord]" in failed_start("--config=conf", status=2)


def test_a_reload_is_all_or_nothing(start_daemon):
    conf = Path("conf")
    conf.write_text("max-steps = 3\nthreads = 1")
    daemon = start_daemon("--config=conf")

    conf.write_text("max-steps = 4\nthreads = 2\nmemory = 64M")
    assert re.findall(r"(\S+) has changed, and needs a restart", reload(daemon)) == [
        "threads",
        "memory",
    ]
    assert_max_steps(daemon, 4)

    Path("tokens").touch()
    for line, phrase in ("thread = 2", "conf:2: "), ("tokens = tokens", "tokens needs a restart"):
        conf.write_text(f"max-steps = 5\n{line}")
        assert phrase in reload(daemon)
        assert_max_steps(daemon, 4)
        assert daemon.ctl_json("status")["reload_failed"]

    conf.write_text("threads = 1")
    assert reload(daemon) == "tensord: reloaded\n"
    assert_max_steps(daemon, 256)
    assert not daemon.ctl_json("status")["reload_failed"]


@pytest.mark.parametrize("name", ["config", "tokens"])
def test_a_pipe_is_read_only_once(start_daemon, name):
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_text, args=["# nothing"], daemon=True).start()
    assert f"{name} is a pipe" in reload(start_daemon(f"--{name}=pipe"))


def test_one_reload_raises_max_model_and_loads_what_now_fits(start_daemon):
    def allow(size):
        """The comments keep the settings from being read before the folder by luck."""
        Path("conf").write_text("#\n" * 100_000 + f"max-model = {size}")

    Path("models").mkdir()
    size = Path("models/add.onnx").write_bytes(adder(1))
    allow(size - 1)
    daemon = start_daemon("--config=conf", "--models=models")
    assert f"has {size} bytes; max-model allows {size - 1}" in daemon.log
    allow(size)
    reload(daemon)
    wait_until(lambda: "model add version 1 is ready" in daemon.log)
