"""A plugin that does not work is reported and skipped."""

import shutil
from pathlib import Path

import pytest
from harness import GATE_PLUGIN, failed_start, pb, plugin_folder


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
