"""The daemon's side of systemd's protocols, with the test in systemd's place."""

import contextlib
import os
import resource
import signal
import socket
import subprocess
import sys
import time
import uuid
from pathlib import Path

import numpy as np
import pytest
from harness import (
    PATIENCE,
    SANITIZER_REPORT,
    TENSORCTL,
    TENSORD,
    environment,
    tensorctl,
    wait_until,
)
from operating import fetch, frozen_thread, reload
from pki import serve_tls

# Moves its descriptors to 3 and on, and becomes the daemon.
LAUNCHER = """
import fcntl, os, sys
passed = [fcntl.fcntl(int(fd), fcntl.F_DUPFD_CLOEXEC, 500) for fd in sys.argv[1].split()]
for number, fd in enumerate(passed, 3):
    os.dup2(fd, number)
os.environ.update(LISTEN_PID=str(os.getpid()), LISTEN_FDS=str(len(passed)))
os.execv(sys.argv[2], sys.argv[2:])
"""


class Manager:
    def __init__(self, stack):
        self._stack = stack
        name = uuid.uuid4().hex
        self._notices = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        self._notices.bind(f"\0{name}")
        self.env = {"NOTIFY_SOCKET": f"@{name}"}
        self._sockets = []

    def notice(self):
        self._notices.settimeout(PATIENCE)
        return dict(line.split("=", 1) for line in self._notices.recv(4096).decode().splitlines())

    def skip_notices(self):
        """Gives how many there were."""
        self._notices.setblocking(False)
        count = 0
        with contextlib.suppress(BlockingIOError):
            while self._notices.recv(4096):
                count += 1
        return count

    def stop_listening(self):
        """A daemon waits for room among unread notices."""
        self._notices.close()

    def listen(self, address, family=socket.AF_UNIX, kind=socket.SOCK_STREAM):
        self._sockets.append(self._stack.enter_context(socket.socket(family, kind)))
        self._sockets[-1].bind(address)
        self._sockets[-1].listen()
        return self._sockets[-1].getsockname()

    def activate(self, *flags):
        fds = [each.fileno() for each in self._sockets]
        command = [sys.executable, "-IS", "-c", LAUNCHER, " ".join(map(str, fds)), TENSORD, *flags]
        process = subprocess.Popen(
            command, env=environment(**self.env), pass_fds=fds, stderr=subprocess.PIPE, text=True
        )
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        assert "READY" in self.notice()
        return process

    def stop(self, process):
        process.terminate()
        log = process.communicate(timeout=PATIENCE)[1]
        assert process.returncode == 0, log
        assert not SANITIZER_REPORT.search(log), log
        assert "STOPPING" in self.notice()
        return log


@pytest.fixture
def manager():
    with contextlib.ExitStack() as stack:
        yield Manager(stack)


def test_each_change_of_state_is_told(manager, start_daemon):
    Path("conf").touch()
    daemon = start_daemon("--config=conf", "--drain-seconds=100", env=manager.env)
    assert manager.notice() == {"READY": "1", "STATUS": "Serving"}
    Path("conf").write_text("threads = 0")
    reload(daemon)
    assert manager.notice().keys() == {"RELOADING", "STATUS", "MONOTONIC_USEC"}
    ready = manager.notice()
    assert ready["READY"] == "1"
    assert "the old settings stay: conf:1: threads" in ready["STATUS"]
    daemon.process.terminate()
    stopping = manager.notice()
    assert stopping["STOPPING"] == "1"
    assert int(stopping["EXTEND_TIMEOUT_USEC"]) > 100e6
    daemon.process.wait(PATIENCE)


# Gives the daemon a /run of its own, in which the test's socket is the journal's.
WITH_OUR_JOURNAL = """
mount --bind run /run
JOURNAL_STREAM=$(stat -Lc %d:%i /dev/stderr) exec "$@"
"""


def test_journal_entries_have_fields():
    apart = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*apart, "true"], check=False).returncode:
        pytest.skip("cannot make a mount namespace")
    Path("run/systemd/journal").mkdir(parents=True)
    Path("conf").touch()
    with contextlib.ExitStack() as stack:
        journal = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        journal.bind("run/systemd/journal/socket")
        journal.settimeout(PATIENCE)
        command = [*apart, "sh", "-ec", WITH_OUR_JOURNAL, "sh", TENSORD, "--listen=unix:socket"]
        process = stack.enter_context(
            subprocess.Popen([*command, "--config=conf"], env=environment(), stderr=subprocess.PIPE)
        )
        stack.callback(process.kill)

        def entry(event):
            while True:
                fields = dict(
                    each.split("=", 1) for each in journal.recv(4096).decode().splitlines()
                )
                assert fields["SYSLOG_IDENTIFIER"] == "tensord"
                if fields.get("TENSORD_EVENT") == event:
                    return fields["PRIORITY"], fields.get("TENSORD_SUBJECT"), fields["MESSAGE"]

        assert entry("listening") == ("6", "unix:socket", "listening on unix:socket")
        Path("conf").write_text("threads = %s\x1b")
        process.send_signal(signal.SIGHUP)
        *about, message = entry("reload-failed")
        assert about == ["3", "conf"]
        assert 'threads is "%s\\x1b"' in message
        process.terminate()
        assert entry("draining") == ("6", None, "draining")
        assert (process.wait(PATIENCE), process.stderr.read()) == (0, b"")


def test_credentials_stand_for_unset_secrets(start_daemon):
    serve_tls()
    Path("server.pem").rename("tls-cert")
    Path("server.key").rename("tls-key")
    Path("tokens").write_text(f"alice = {'a' * 16}")
    daemon = start_daemon("--listen=127.0.0.1:0", env={"CREDENTIALS_DIRECTORY": os.getcwd()})
    env = {"TENSORD_TLS_CA": "ca.pem", "TENSORD_TOKEN": "a" * 16}
    assert "token alice" in tensorctl("--server", daemon.tcp_address, "status", env=env).stdout


@pytest.mark.parametrize("load", ["inline 8", "inline 2000000", "shared 100000"])
def test_restarts_behind_passed_sockets_fail_no_request(manager, load):
    how, length = load.split()
    np.save("x", np.ones(int(length), np.uint8))
    manager.listen("socket")
    manager.listen("socket.fd", kind=socket.SOCK_SEQPACKET)
    _, port = manager.listen(("127.0.0.1", 0), socket.AF_INET)
    flags = ["--listen=unix:socket"]
    daemon = manager.activate(*flags)

    bench = [
        TENSORCTL,
        "bench",
        "--input",
        how,
        "--concurrency=4",
        "--seconds=600",
        "reduce",
        "sum",
        "x.npy",
    ]
    env = environment(TENSORD_SERVER="unix:socket", TENSORD_RETRY_SECONDS=str(PATIENCE))
    with subprocess.Popen(bench, env=env, stderr=subprocess.PIPE) as client:

        def is_served():
            assert client.poll() is None, client.stderr.read()
            return "reduce" in tensorctl("--server", f"127.0.0.1:{port}", "status").stdout

        try:
            for number in signal.SIGTERM, signal.SIGKILL, signal.SIGTERM:
                wait_until(is_served)
                if number == signal.SIGTERM:
                    assert manager.stop(daemon).count("listening on") == 2
                daemon.kill()
                daemon.wait()
                daemon = manager.activate(*flags)
            wait_until(is_served)
        finally:
            client.kill()
    manager.stop(daemon)
    assert sorted(os.listdir()) == ["socket", "socket.fd", "x.npy"]


@contextlib.contextmanager
def no_descriptors(daemon, family, address):
    """A connection waits, which the daemon has no descriptor to accept with."""
    limits = resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    with socket.socket(family) as waiting:
        waiting.connect(address)
        try:
            yield
        finally:
            resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, limits)


@pytest.fixture
def watched(manager, start_daemon):
    _, flags = serve_tls()
    daemon = start_daemon(
        *flags, "--http=127.0.0.1:0", env=manager.env | {"WATCHDOG_USEC": "200000"}
    )
    assert "READY" in manager.notice()
    assert manager.notice() == {"WATCHDOG": "1"}
    yield daemon
    manager.stop_listening()


def assert_falls_silent(manager, is_noticed):
    """On a busy machine a part can seem stuck just before it is, and be heard from once more."""

    def is_silent():
        manager.skip_notices()
        if not is_noticed():
            return False
        time.sleep(0.25)
        return manager.skip_notices() == 0 and is_noticed()

    wait_until(is_silent)


@pytest.mark.parametrize(("thread", "part"), [("td-poller", "poller"), ("tensord", "loop")])
def test_a_stuck_thread_starves_the_watchdog(manager, watched, thread, part):
    with frozen_thread(watched.process, thread):
        assert_falls_silent(
            manager, lambda: fetch(watched, "/healthz") == (503, f"the {part} is stuck\n")
        )
    assert manager.notice() == {"WATCHDOG": "1"}
    wait_until(lambda: (manager.skip_notices(), fetch(watched, "/healthz"))[1] == (200, "ok\n"))


@pytest.mark.parametrize("kind", ["plaintext", "tls"])
def test_a_stuck_listener_starves_the_watchdog(manager, watched, kind):
    name = watched.tcp_address if kind == "tls" else watched.address
    target = (
        (socket.AF_INET, ("127.0.0.1", int(name.split(":")[1])))
        if kind == "tls"
        else (socket.AF_UNIX, str(watched.path))
    )
    with no_descriptors(watched, *target):
        assert_falls_silent(manager, lambda: f"a listener is stuck: {name}" in watched.log)
