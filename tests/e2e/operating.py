"""What an operator does to a running daemon."""

import contextlib
import ctypes
import http.client
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

from harness import PATIENCE, pb, wait_until
from mimic import threads_named

HEALTH = "/grpc.health.v1.Health/"
SERVING, NOT_SERVING, SERVICE_UNKNOWN = (bytes([8, status]) for status in (1, 2, 3))


def figures(daemon):
    return daemon.stub.Status(pb.StatusRequest(), timeout=PATIENCE)


def reload(daemon):
    """Sends SIGHUP, and gives what the daemon logs of it."""
    before = len(daemon.log)
    daemon.process.send_signal(signal.SIGHUP)
    wait_until(lambda: re.search(r"(reloaded|reload failed.*)\n", daemon.log[before:]))
    return daemon.log[before:]


def http_address(daemon):
    return re.search(r"http://(\S+)", daemon.log)[1]


def fetch(daemon, path, method="GET"):
    """The status and the text of a page on the daemon's HTTP port."""
    connection = http.client.HTTPConnection(http_address(daemon), timeout=PATIENCE)
    with contextlib.closing(connection):
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read().decode("ascii")


@contextlib.contextmanager
def frozen_thread(process, name):
    """Stops one thread of a child, as a debugger would, in a system call: elsewhere it could hold
    the allocator's lock, and so stop the others too."""
    seize, interrupt, detach, any_thread = 0x4206, 0x4207, 17, 0x40000000
    thread = min(int(task.name) for task in threads_named(process.pid, name))

    def ptrace(request):
        assert ctypes.CDLL(None).ptrace(request, thread, None, None) == 0

    def stop():
        ptrace(seize)
        ptrace(interrupt)
        os.waitpid(thread, any_thread)
        if Path(f"/proc/{thread}/syscall").read_text().startswith("-1 "):
            ptrace(detach)
            return False
        return True

    wait_until(stop)
    try:
        yield
    finally:
        ptrace(detach)


@contextlib.contextmanager
def reserved_address():
    """A port that refuses connections, and that only a daemon which names it can get."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{holder.getsockname()[1]}"


class Clock:
    """Give `env` to a daemon to move two of its clocks: the date, by which credentials expire, and
    the coarse one of the HTTP port, which otherwise stands still."""

    SOURCE = """
    #include <sys/stat.h>
    #include <sys/syscall.h>
    #include <time.h>
    #include <unistd.h>
    static time_t skipped(void) { struct stat file; return stat(DIAL, &file) ? 0 : file.st_size; }
    int clock_gettime(clockid_t id, struct timespec *now) {
        if (id != CLOCK_MONOTONIC_COARSE)
            return syscall(SYS_clock_gettime, id, now);
        *now = (struct timespec){1 + skipped()};
        return 0;
    }
    time_t time(time_t *copy) {
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        now.tv_sec += skipped();
        return copy ? *copy = now.tv_sec : now.tv_sec;
    }
    """

    def __init__(self):
        self._dial, library = Path("dial").resolve(), Path("clock.so").resolve()
        self._dial.touch()
        build = ["cc", "-shared", "-fPIC", f'-DDIAL="{self._dial}"', "-xc", "-", "-o", library]
        subprocess.run(build, input=self.SOURCE, text=True, check=True)
        sanitizer = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
        self.env = {"LD_PRELOAD": str(library), "ASAN_OPTIONS": sanitizer}

    def skip_to(self, seconds):
        os.truncate(self._dial, seconds)
