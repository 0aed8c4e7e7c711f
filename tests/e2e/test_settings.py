"""The daemon's limits, its command line and its sockets."""

import contextlib
import signal
import socket
import stat
import subprocess
from pathlib import Path

import grpc
import numpy as np
import pytest
from harness import (
    PATIENCE,
    TENSORD,
    Daemon,
    failed_start,
    pb,
    refused,
    request,
    tensorctl,
    wait_until,
)
from operating import figures

SUM = {"mode": "SUM"}


def stretch(length):
    """A small request with an output of `length` bytes."""
    return request(np.uint8([1]), pool={"mode": "MAX", "adaptive": [length]})


def test_max_message(start_daemon):
    daemon = start_daemon("--max-message", "64K")
    assert daemon.compute(np.ones(65000, np.uint8), reduce=SUM) == 65000
    with refused("RESOURCE_EXHAUSTED", "max-message allows 65536"):
        daemon.compute(np.ones(65536, np.uint8), reduce=SUM)
    daemon.execute(stretch(65536))
    with refused("RESOURCE_EXHAUSTED", "outputs", "max-message allows 65536"):
        daemon.execute(stretch(65537))
    with refused("RESOURCE_EXHAUSTED", "1000000 bytes; max-message"):
        daemon.stub.Execute(stretch(1), metadata=[("tensord-bytes", "1000000")])
    with refused("RESOURCE_EXHAUSTED"):
        daemon.compute(np.ones(8 << 20, np.uint8), reduce=SUM)
    daemon.assert_serves()


def test_memory(start_daemon):
    daemon = start_daemon("--memory", "4M")
    with refused("RESOURCE_EXHAUSTED", "memory"):
        daemon.execute(stretch(5 << 20))
    with refused("RESOURCE_EXHAUSTED", "memory"):
        daemon.compute(np.ones(5 << 20, np.uint8), reduce=SUM)
    for _ in range(10):
        assert daemon.compute(np.ones(1 << 20, np.uint8), reduce=SUM) == 1 << 20


@pytest.mark.parametrize(("written", "budget"), [("268435456", 128 << 20), ("max", None)])
def test_the_default_memory_is_half_of_a_cgroup_v2_limit(written, budget):
    apart = "unshare --map-root-user --mount"
    if subprocess.run([*apart.split(), "true"], check=False).returncode:
        pytest.skip("cannot make a mount namespace")
    Path("cgroup").mkdir()
    Path("cgroup/memory.max").write_text(f"{written}\n")
    confine = 'mount --bind cgroup /sys/fs/cgroup; exec "$@"'
    launcher = Path("launcher")
    launcher.write_text(f"#!/bin/sh\nexec {apart} sh -ec '{confine}' sh '{TENSORD}' \"$@\"")
    launcher.chmod(0o700)
    with contextlib.closing(Daemon(program=launcher.resolve())) as confined:
        limit = figures(confined).memory.limit
    ram = int(Path("/proc/meminfo").read_text().split()[1]) << 10
    assert limit == (budget or ram // 2)


def test_max_steps(start_daemon):
    daemon = start_daemon("--max-steps", 3)
    message = request(np.float32([1, 2]), reduce=SUM)
    message.steps.extend([pb.Step(reduce=SUM)] * 2)
    assert len(daemon.execute(message).steps) == 3
    message.steps.add(reduce=SUM)
    with refused("RESOURCE_EXHAUSTED", "steps has 4 entries; max-steps allows 3"):
        daemon.execute(message)


def test_max_work(start_gated, gate):
    daemon = start_gated("--max-work", 5, GATE_SECONDS="6")
    with refused("RESOURCE_EXHAUSTED", "about 6 processor seconds; max-work allows 5"):
        daemon.execute(gate.request())


def test_max_queue(start_gated, gate):
    daemon = start_gated("--threads", 1, "--max-queue", 2)
    calls = [daemon.stub.Execute.future(gate.request())]
    job = gate.next_job()
    calls += [daemon.stub.Execute.future(gate.request()) for _ in range(3)]
    wait_until(lambda: any(call.done() for call in calls))
    with refused("RESOURCE_EXHAUSTED", "max-queue"):
        next(call for call in calls if call.done()).result()
    job.release()
    for _ in range(2):
        gate.next_job().release()
    assert [call.code() for call in calls].count(grpc.StatusCode.OK) == 3


def test_max_calls_holds_back_one_connection_only(start_gated, gate):
    daemon = start_gated("--max-calls", 1, "--threads", 4)
    daemon.assert_serves()
    first = daemon.stub.Execute.future(gate.request(tag=1))
    jobs = [gate.next_job()]
    second = daemon.stub.Execute.future(gate.request(tag=2))
    other = daemon.connect().Execute.future(gate.request(tag=3))
    jobs.append(gate.next_job())
    jobs[0].release()
    jobs.append(gate.next_job())
    assert [job.tag for job in jobs] == [1, 3, 2]
    for job in jobs:
        job.release()
    assert {call.code() for call in (first, second, other)} == {grpc.StatusCode.OK}


def test_max_connections(start_daemon):
    daemon = start_daemon("--max-connections", 1)

    def lists():
        """A channel that stayed open would try again by itself, and take the only place."""
        with daemon.channel() as channel:
            method = daemon.connect(channel=channel).ListBackends
            return not method.future(pb.ListBackendsRequest(), timeout=PATIENCE).exception()

    with socket.socket(socket.AF_UNIX) as only:
        only.connect(str(daemon.path))
        assert not lists()
        wait_until(lambda: "max-connections" in daemon.log)
    wait_until(lists)


def test_log_level(start_daemon):
    assert "listening on" in start_daemon().log
    assert start_daemon("--log-level", "WARNING").log == ""


@pytest.mark.parametrize(
    ("flags", "phrase"),
    [
        (["--threads", "0"], 'threads is "0"; it must be at least 1'),
        (["--threads", "many"], "it must be a whole number"),
        (["--memory", "lots"], "a size such as 512M"),
        (["--max-message", "2G"], "it must be at most 1073741824"),
        (["--log-level", "loud"], "error, warning, info or debug"),
        (["--listen", "nonsense"], "unix:PATH or HOST:PORT"),
        (["--listen", "unix:" + "x" * 200], "the path must have 1 to"),
        (["--http", "8002"], "it must be HOST:PORT"),
        (["--tokens", ""], "tokens is empty"),
        (["--allow-plaintext=maybe"], "it must be yes or no"),
        (["--colour"], "tensord --help"),
        (["stray"], '"stray" is not an option'),
    ],
)
def test_wrong_usage(flags, phrase):
    assert phrase in failed_start(*flags, status=2)


@pytest.mark.parametrize(
    ("flags", "phrase"),
    [
        (["--cpu-isa", "mmx"], "mmx"),
        (["--plugin-dir", "missing"], "cannot read plugin-dir"),
    ],
)
def test_a_daemon_that_cannot_start_says_why(flags, phrase):
    assert phrase in failed_start(*flags)
    assert not list(Path().iterdir())


def test_help_and_version():
    def output(flag):
        return subprocess.run([TENSORD, flag], capture_output=True, text=True, check=True).stdout

    assert "--max-message SIZE" in output("--help")
    assert output("--version").split() == ["tensord", tensorctl("--version").stdout.split()[1]]


def test_a_socket_is_private_and_has_one_daemon(daemon):
    assert daemon.path.stat().st_mode & stat.S_IRWXO == 0
    assert "another tensord is listening" in failed_start("--listen", daemon.address)
    assert "Address already in use" in failed_start("--listen", daemon.tcp_address)
    daemon.connect().ListBackends(pb.ListBackendsRequest())


def test_only_a_stale_socket_is_replaced(start_daemon):
    Path("notes").write_text("keep")
    assert "not a socket" in failed_start("--listen", "unix:notes")
    assert Path("notes").read_text() == "keep"

    with socket.socket(socket.AF_UNIX) as other:
        other.bind("old")
        other.listen()
        assert "another program is listening" in failed_start("--listen", "unix:old")
    start_daemon("--listen", "unix:old")
    assert "cpu" in tensorctl("--server", "unix:old", "status").stdout


def test_client_and_daemon_agree_on_the_default_socket():
    env = {"XDG_RUNTIME_DIR": "."}
    with contextlib.ExitStack() as stack:
        process = stack.enter_context(subprocess.Popen([TENSORD], env=env, stderr=subprocess.PIPE))
        stack.callback(process.send_signal, signal.SIGTERM)
        assert any(b"listening on" in line for line in process.stderr)
        assert "cpu" in tensorctl("status", env=env | {"TENSORD_SERVER": ""}).stdout
        process.send_signal(signal.SIGTERM)
        assert process.wait(PATIENCE) == 0
