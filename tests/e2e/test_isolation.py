"""Isolated plugins: how their process starts, what it is given, and how it ends."""

import os
import shutil
import signal
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import pytest
from data_path import HALVE, KIB, MAX, MIB, Registrar, extent, halved, memory_file, shared
from harness import (
    BUILD,
    PATIENCE,
    PREFIX,
    Daemon,
    pb,
    plugin_folder,
    refused,
    request,
    tensor,
    to_array,
    wait_until,
)
from mimic import Mimic, children, is_asleep, threads_named

HOST = PREFIX / "libexec/tensord-host"
SMALL = np.uint8([1, 9, 4, 2])


def pinned(x=SMALL):
    return request(x, pool=HALVE, backend="mimic")


def assert_mimic_serves(mimic, x=SMALL):
    reply = mimic.daemon.execute(pinned(x))
    assert reply.steps[0].backend == "mimic"
    np.testing.assert_array_equal(to_array(reply.outputs[0]), halved(x))


def begin_run(mimic, message):
    """Returns once the plugin is in the run."""
    before = mimic.calls("run")
    call = mimic.daemon.stub.Execute.future(message, timeout=PATIENCE)
    wait_until(lambda: mimic.calls("run") > before)
    return call


def mappings(pid, name):
    """The permissions of a process's mappings of files with that in their name."""
    lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
    return sorted(line.split()[1] for line in lines if name in line)


def is_gone(pid):
    try:
        return "State:\tZ" in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return True


def test_a_child_starts_only_when_it_is_needed(start_daemon):
    mimic = Mimic(start_daemon)
    mimic.daemon.compute(SMALL, reduce=MAX, backend="cpu")
    _, entry = mimic.daemon.stub.ListBackends(pb.ListBackendsRequest()).backends
    assert (entry.name, entry.isolated, entry.problem) == ("mimic", True, "not started")
    assert children(mimic.daemon) == []
    assert_mimic_serves(mimic)
    assert len(children(mimic.daemon)) == 1
    assert "mimic" not in Path(f"/proc/{mimic.daemon.process.pid}/maps").read_text()


def test_the_host_links_neither_grpc_nor_cxx():
    headers = subprocess.run(["objdump", "-p", HOST], capture_output=True, text=True, check=True)
    needed = [line.split()[1] for line in headers.stdout.splitlines() if "NEEDED" in line]
    assert "libc.so.6" in needed
    assert not [name for name in needed if "grpc" in name or "++" in name]


@pytest.mark.parametrize("memory", ["own", "host"])
def test_tensors_of_every_size_cross_both_ways(start_daemon, rng, memory):
    mimic = Mimic(start_daemon, MEMORY=memory, CONCURRENCY=0)
    sizes = [2, 64 * KIB, 256 * KIB - 2, 256 * KIB, 6 * MIB, *2 * rng.integers(1, MIB, 11)]
    inputs = [rng.integers(0, 256, size, np.uint8) for size in sizes]
    calls = [mimic.daemon.stub.Execute.future(pinned(x), timeout=PATIENCE) for x in inputs]
    for x, call in zip(inputs, calls, strict=True):
        np.testing.assert_array_equal(to_array(call.result().outputs[0]), halved(x))


def test_a_region_is_mapped_once_and_dropped_with_it(start_daemon, rng):
    mimic = Mimic(start_daemon, MEMORY="host")
    pid = mimic.await_ready()
    with Registrar(mimic.daemon) as registrar:
        region, memory = registrar.share(3 * MIB)
        message = pinned(shared(region, 2, 2 * MIB - 2))
        message.destinations.add(shared=extent(region, 2 * MIB + 1, MIB - 1))
        for _ in range(3):
            memory[:] = rng.integers(0, 256, memory.size, np.uint8)
            mimic.daemon.execute(message)
            np.testing.assert_array_equal(memory[2 * MIB + 1 :], halved(memory[2 : 2 * MIB]))
            assert mappings(pid, "client-memory") == ["r--s", "rw-s"]
        registrar.unregister(region)
        wait_until(lambda: not mappings(pid, "client-memory"))
    assert children(mimic.daemon) == [pid]


def test_a_truncated_region_does_not_kill_the_child(start_daemon):
    mimic = Mimic(start_daemon, MEMORY="host")
    pid = mimic.await_ready()
    with Registrar(mimic.daemon) as registrar, memory_file(MIB) as fd:
        mimic.break_("run", "hang")
        call = begin_run(mimic, pinned(shared(registrar.register(fd), 0, MIB)))
        os.ftruncate(fd, 0)
        mimic.mend()
        with refused("FAILED_PRECONDITION", "truncated"):
            call.result()
    assert_mimic_serves(mimic)
    assert children(mimic.daemon) == [pid]


def test_a_child_gets_no_secrets_and_no_descriptors(start_daemon):
    env = {"DATABASE_PASSWORD": "made-up", "POCL_DEBUG": "0", "SITE_CHOICE": "1"}
    mimic = Mimic(start_daemon, "--plugin-env", "SITE_*", env=env)
    pid = mimic.await_ready()
    given = Path(f"/proc/{pid}/environ").read_text().split("\0")
    assert {"POCL_DEBUG=0", "SITE_CHOICE=1", "ORT_DISABLE_TELEMETRY=1"} <= set(given)
    assert not [entry for entry in given if "made-up" in entry]
    assert sorted(os.listdir(f"/proc/{pid}/fd")) == ["0", "1", "2", "3"]


def test_an_idle_child_is_not_woken(start_daemon):
    mimic = Mimic(start_daemon)
    assert_mimic_serves(mimic)
    (pid,) = children(mimic.daemon)
    wait_until(lambda: is_asleep(pid))


def test_an_idle_software_gpu_gives_its_process_back(start_daemon):
    mimic = Mimic(start_daemon, "--max-idle", 1, KIND="emulated")
    assert_mimic_serves(mimic)
    wait_until(lambda: not children(mimic.daemon))
    assert_mimic_serves(mimic)
    assert (mimic.entry().kind, mimic.entry().restarts) == ("emulated", 0)
    assert "failed" not in mimic.daemon.log


def test_a_frozen_child_dies_with_a_killed_daemon():
    """Not through a fixture, which expects the daemon to end well."""
    mimic = Mimic(Daemon)
    pid = mimic.await_ready()
    os.kill(pid, signal.SIGSTOP)
    mimic.daemon.process.kill()
    mimic.daemon.process.wait()
    shutil.rmtree(mimic.daemon.folder)
    wait_until(lambda: is_gone(pid))


def test_a_child_outlasts_sigterm_so_that_the_daemon_can_drain(start_daemon):
    mimic = Mimic(start_daemon)
    mimic.break_("run", "hang")
    call = begin_run(mimic, pinned())
    os.kill(*children(mimic.daemon), signal.SIGTERM)
    mimic.mend()
    assert to_array(call.result().outputs[0]).tolist() == [9, 4]


@pytest.mark.parametrize(
    ("call", "fault", "phrase"),
    [
        ("prepare", "crash", "died of signal 9"),
        ("run", "crash", "died of signal 9"),
        ("upload", "crash", "died of signal 9"),
        ("run", "babble", "sent nonsense"),
        ("run", "hang", "did nothing for 1 s (see max-hang)"),
        ("run", "spin", "one call took 2 s (see max-work)"),
    ],
)
def test_a_failed_child_is_replaced(start_daemon, call, fault, phrase):
    limits = {"hang": ["--max-hang", 1], "spin": ["--max-hang", 1, "--max-work", 1]}
    mimic = Mimic(start_daemon, *limits.get(fault, []))
    pid = mimic.await_ready()
    mimic.break_(call, fault)
    with refused("UNAVAILABLE", "mimic", phrase):
        mimic.daemon.execute(pinned())
    assert is_gone(pid), "it could still write to the request's buffers"
    assert phrase in mimic.daemon.log
    mimic.mend()
    assert mimic.await_ready() != pid
    assert_mimic_serves(mimic)
    assert mimic.entry().restarts >= 1


@pytest.mark.parametrize(
    ("number", "phrase"), [(signal.SIGKILL, "signal 9"), (signal.SIGSTOP, "was stopped")]
)
def test_all_calls_in_a_killed_or_frozen_child_fail(start_daemon, rng, number, phrase):
    mimic = Mimic(start_daemon, "--threads", 3, CONCURRENCY=3)
    x = rng.integers(0, 256, MIB, np.uint8)
    mimic.daemon.stub.Put(iter([pb.PutRequest(tensor=tensor(x, "kept"))]))
    on_resident = pinned(pb.Tensor(resident="kept"))
    mimic.daemon.execute(on_resident)
    mimic.break_("run", "hang")
    calls = [begin_run(mimic, on_resident) for _ in range(3)]
    os.kill(*children(mimic.daemon), number)
    mimic.daemon.compute(SMALL, reduce=MAX, backend="cpu")
    for call in calls:
        with refused("UNAVAILABLE", phrase):
            call.result()
    mimic.mend()
    mimic.await_ready()
    (output,) = mimic.daemon.execute(on_resident).outputs
    np.testing.assert_array_equal(to_array(output), halved(x))


@pytest.mark.parametrize("memory", ["own", "host"])
def test_under_load_a_reply_is_right_or_unavailable_and_nothing_leaks(start_daemon, rng, memory):
    mimic = Mimic(start_daemon, "--threads", 3, MEMORY=memory, CONCURRENCY=3)
    inputs = [rng.integers(0, 256, size, np.uint8) for size in (2, 4 * KIB, 300 * KIB, MIB)]
    served, done = [0] * len(inputs), threading.Event()

    def load(i):
        while not done.wait(0.002):
            try:
                assert_mimic_serves(mimic, inputs[i])
                served[i] += 1
            except grpc.RpcError as failure:
                if failure.code().name != "UNAVAILABLE":
                    raise

    def await_service():
        served[:] = [0] * len(inputs)
        wait_until(lambda: min(served) > 3 or any(each.done() for each in loads))

    with ThreadPoolExecutor(len(inputs)) as pool:
        loads = [pool.submit(load, i) for i in range(len(inputs))]
        try:
            for number in signal.SIGKILL, signal.SIGSTOP, signal.SIGKILL:
                await_service()
                pid = mimic.await_ready()
                os.kill(pid, number)
                wait_until(lambda pid=pid: is_gone(pid))
            await_service()
        finally:
            done.set()
    for each in loads:
        each.result()

    # Once spare buffers have gone back, only the living process's channels are left.
    ours, theirs = mimic.daemon.process.pid, mimic.await_ready()

    def has_only_desks():
        channels = len(threads_named(theirs, "td-channel"))
        return len(mappings(ours, "memfd:")) == len(mappings(theirs, "memfd:")) == channels

    wait_until(has_only_desks)


def test_a_plugin_cannot_spoil_a_resident_input(start_daemon):
    names = "ASAN_OPTIONS", "TSAN_OPTIONS"
    quietly = {name: os.environ.get(name, "") + ":handle_segv=0" for name in names}
    mimic = Mimic(start_daemon, env=quietly, MEMORY="host")
    mimic.daemon.stub.Put(iter([pb.PutRequest(tensor=tensor(np.zeros(MIB, np.uint8), "kept"))]))
    mimic.break_("run", "scribble")
    with refused("UNAVAILABLE", "signal 11"):
        mimic.daemon.execute(pinned(pb.Tensor(resident="kept")))
    assert mimic.daemon.compute(pb.Tensor(resident="kept"), reduce=MAX, backend="cpu") == 0


def test_a_long_compile_is_no_hang_and_holds_up_nobody(start_daemon):
    mimic = Mimic(start_daemon, "--max-hang", 1)
    mimic.await_ready()
    mimic.break_("prepare", "spin")
    call = mimic.daemon.stub.Execute.future(pinned(), timeout=PATIENCE)
    wait_until(lambda: mimic.calls("prepare"))
    mimic.daemon.assert_serves()
    assert len(mimic.daemon.stub.Validate(request(SMALL, reduce=MAX)).verdicts) == 2
    time.sleep(1.3)
    mimic.mend()
    assert to_array(call.result().outputs[0]).tolist() == [9, 4]


def test_a_call_behind_a_long_run_is_no_hang(start_daemon):
    mimic = Mimic(start_daemon, "--max-hang", 1, SECONDS=PATIENCE / 10)
    mimic.await_ready()
    mimic.break_("run", "hang")
    long = begin_run(mimic, pinned())
    mimic.break_("prepare", "hang")
    behind = mimic.daemon.stub.Execute.future(pinned(SMALL[:2]), timeout=PATIENCE)
    wait_until(lambda: mimic.calls("prepare") == 2)
    time.sleep(1.3)
    mimic.mend()
    assert [to_array(call.result().outputs[0]).tolist() for call in (long, behind)] == [[9, 4], [9]]


@pytest.mark.parametrize("call", ["prepare", "run"])
def test_a_driver_that_ignores_a_cancel_does_not_outlast_the_drain(start_daemon, call):
    mimic = Mimic(start_daemon, "--drain-seconds", 0)
    mimic.break_(call, "hang")
    stuck = mimic.daemon.stub.Execute.future(pinned())
    wait_until(lambda: mimic.calls(call))
    mimic.daemon.process.terminate()
    assert mimic.daemon.process.wait(PATIENCE) == 0
    assert stuck.code().name in ("UNAVAILABLE", "CANCELLED")


def test_a_daemon_that_inherits_sigchld_ignored_still_sees_why_a_child_died(start_daemon):
    before = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        mimic = Mimic(start_daemon)
    finally:
        signal.signal(signal.SIGCHLD, before)
    mimic.break_("run", "crash")
    with refused("UNAVAILABLE", "died of signal 9"):
        mimic.daemon.execute(pinned())


def test_a_cancel_reaches_the_plugin(start_daemon):
    mimic = Mimic(start_daemon)
    mimic.break_("run", "spin")
    begin_run(mimic, pinned()).cancel()
    wait_until(lambda: mimic.calls("cancelled"))
    mimic.mend()
    assert_mimic_serves(mimic)
    assert mimic.entry().restarts == 0


def test_a_plugins_failure_is_passed_on_as_clean_text(start_daemon):
    mimic = Mimic(start_daemon)
    mimic.break_("run", "fail")
    with refused("INTERNAL", "run failed ?"):
        mimic.daemon.execute(pinned())
    assert mimic.entry().restarts == 0


def test_a_child_that_keeps_crashing_is_backed_off(start_daemon):
    mimic = Mimic(start_daemon)
    mimic.break_("open", "crash")
    began = time.monotonic()
    while mimic.calls("open") < 5:
        assert "signal 9" in mimic.entry().problem
        time.sleep(0.01)
    assert time.monotonic() - began >= 0.1 + 0.2 + 0.4
    mimic.mend()
    mimic.await_ready()
    assert_mimic_serves(mimic)


def test_without_a_driver_the_cpu_serves_and_the_reason_shows(start_daemon):
    mimic = Mimic(start_daemon)
    mimic.break_("open", "fail")
    assert "mimic        unavailable  open failed" in mimic.daemon.ctl("backends").stdout
    mimic.daemon.assert_serves()
    with refused("UNAVAILABLE", "open failed"):
        mimic.daemon.execute(pinned())
    np.save("x.npy", SMALL)
    verdicts = mimic.daemon.ctl("validate", "reduce", "max", "x.npy").stdout
    assert "mimic is unavailable: open failed" in verdicts
    assert mimic.calls("open") == 1
    assert children(mimic.daemon) == []


def test_validate_gives_a_childs_verdicts(start_daemon):
    stub = Mimic(start_daemon, SECONDS=0.25).daemon.stub
    _, verdict = stub.Validate(request(SMALL, reduce=MAX)).verdicts
    assert (verdict.backend, verdict.device, verdict.estimated_seconds) == ("mimic", "pose", 0.25)
    _, verdict = stub.Validate(request(np.float64([1]), reduce=MAX)).verdicts
    assert not verdict.accepted
    assert "without float64" in verdict.reason


def test_a_driver_that_never_starts_holds_up_no_request_nor_the_exit(start_daemon):
    mimic = Mimic(start_daemon)
    mimic.break_("open", "hang")
    with refused("DEADLINE_EXCEEDED"):
        mimic.daemon.stub.Execute(pinned(), timeout=0.1)
    mimic.daemon.assert_serves()
    listing = mimic.daemon.stub.ListBackends.future(pb.ListBackendsRequest(start=True))
    mimic.daemon.stub.Validate(request(SMALL, reduce=MAX, backend="cpu"), timeout=PATIENCE)
    assert listing.cancel()


def test_isolated_files_that_are_wrong(start_daemon):
    folder = plugin_folder(Path("plugins")) / "isolated"
    folder.mkdir()
    (folder / "empty.so").touch()
    shutil.copy(BUILD / "tests/e2e/gate.so", folder / "door.so")
    shutil.copy(BUILD / "tests/e2e/gate.so", folder / "cpu.so")
    daemon = start_daemon("--plugin-dir", folder.parent)
    _, door, empty = daemon.ctl_json("backends")["backends"]
    assert door["problem"] == "its name is gate, so its file must be gate.so"
    assert "too short" in empty["problem"]
    assert "skipping plugin isolated/cpu.so: cpu.so already provides" in daemon.log


def test_a_host_of_another_version_asks_for_a_restart():
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with ours, theirs:
        arguments = ["0.0.0", "absent.so", "absent", "1", "0"]
        command = ["sh", "-c", 'exec "$@" 3>&0', "sh", HOST, *arguments]
        subprocess.run(command, stdin=theirs, timeout=PATIENCE, check=False)
        assert b"is now installed; restart tensord" in ours.recv(KIB, socket.MSG_DONTWAIT)
