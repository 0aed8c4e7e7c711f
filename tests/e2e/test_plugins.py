"""The example plugin works, and a plugin that does not is reported and skipped."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from harness import GATE_PLUGIN, PATIENCE, PREFIX, ROOT, failed_start, pb, plugin_folder


def test_the_example_builds_outside_the_tree_and_passes_the_check(start_daemon, rng):
    source = Path(shutil.copy(ROOT / "examples/plugin/rowsum.c", "."))
    build, check = re.findall(r"^ \*     (.*?)(?: \*/)?$", source.read_text(), re.M)
    env = os.environ | {
        "PKG_CONFIG_PATH": str(next(PREFIX.glob("lib*/**/tensord-plugin.pc")).parent),
        "PATH": f"{PREFIX}/bin:{os.environ['PATH']}",
    }
    briefly = "--suite faults --suite random --count 2000"
    script = f"{build} -std=c11 -Wall -Wextra -Werror && {check} {briefly}"
    done = subprocess.run(
        ["sh", "-c", script], env=env, capture_output=True, text=True, timeout=PATIENCE, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"[1-9]\d* passed", done.stdout), done.stdout

    x = rng.integers(0, 100, (50, 3, 7)).astype(np.float32)
    for home in "here", "there/isolated":
        folder = plugin_folder(Path(home.partition("/")[0]))
        Path(home).mkdir(exist_ok=True)
        shutil.copy("rowsum.so", home)
        daemon = start_daemon("--plugin-dir", folder)
        sums = daemon.compute(x, reduce={"mode": "SUM", "axes": [1, 2]}, backend="rowsum")
        np.testing.assert_array_equal(sums, x.sum((1, 2)))


def assert_skipped(daemon, file, phrase):
    backends = daemon.stub.ListBackends(pb.ListBackendsRequest()).backends
    (skipped,) = (backend for backend in backends if not backend.available)
    assert skipped.name == file
    assert phrase in skipped.problem
    assert f"skipping plugin {file}: {skipped.problem}" in daemon.log
    daemon.assert_serves()


@pytest.mark.parametrize(
    ("fault", "phrase"),
    [
        ("abi", "was built for plugin ABI"),
        ("no-table", "not a tensord plugin"),
        ("short-table", "lacks a name or a required function"),
        ("name", 'its name is "Gate\\x0a"'),
        ("open", "the gate is stuck"),
        ("no-device", "found no device"),
    ],
)
def test_a_faulty_table(start_gated, fault, phrase):
    assert_skipped(start_gated(GATE_FAULT=fault), "gate.so", phrase)


@pytest.mark.parametrize(
    ("damage", "phrase"),
    [
        pytest.param(lambda _: b"", "too short", id="empty"),
        pytest.param(lambda _: b"not a library\n" * 20, "invalid ELF header", id="text"),
        pytest.param(lambda whole: whole[:4096], "truncated", id="first page"),
        pytest.param(lambda whole: whole[:-1], "truncated", id="all but a byte"),
        pytest.param(
            lambda whole: whole.replace(b"td_plugin_entry", b"td_plugin_extra"),
            "not a tensord plugin",
            id="no entry",
        ),
    ],
)
def test_a_damaged_file(start_daemon, damage, phrase):
    folder = plugin_folder(Path("plugins"))
    (folder / "damaged.so").write_bytes(damage(GATE_PLUGIN.read_bytes()))
    assert_skipped(start_daemon("--plugin-dir", folder), "damaged.so", phrase)


def test_two_plugins_of_one_name(start_daemon):
    folder = plugin_folder(Path("plugins"))
    for name in "a.so", "b.so", "ignored.so.bak", ".hidden.so":
        shutil.copy(GATE_PLUGIN, folder / name)
    assert_skipped(start_daemon("--plugin-dir", folder), "b.so", "a.so already provides")


def test_no_working_plugin_is_an_error():
    Path("only.so").touch()
    assert "has no plugin that works" in failed_start("--plugin-dir", ".")
