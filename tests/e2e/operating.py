"""What an operator does to a running daemon."""

import contextlib
import ctypes
import http.client
import os
import re
import signal
from pathlib import Path

from harness import PATIENCE, wait_until

HEALTH = "/grpc.health.v1.Health/"
SERVING, NOT_SERVING, SERVICE_UNKNOWN = (bytes([8, status]) for status in (1, 2, 3))


def reload(daemon):
    """Sends SIGHUP, and gives what the daemon logs of it."""
    before = len(daemon.log)
    daemon.process.send_signal(signal.SIGHUP)
    wait_until(lambda: re.search(r"(reloaded|reload failed.*)\n", daemon.log[before:]))
    return daemon.log[before:]


def fetch(daemon, path, method="GET"):
    """The status and the text of a page on the daemon's HTTP port."""
    address = re.search(r"http://(\S+)", daemon.log)[1]
    with contextlib.closing(http.client.HTTPConnection(address, timeout=PATIENCE)) as connection:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read().decode("ascii")


@contextlib.contextmanager
def frozen_thread(process, name):
    """Stops one thread of a child, as a debugger would."""
    seize, interrupt, detach, any_thread = 0x4206, 0x4207, 17, 0x40000000
    tasks = Path(f"/proc/{process.pid}/task").iterdir()
    thread = min(int(task.name) for task in tasks if (task / "comm").read_text() == f"{name}\n")

    def ptrace(request):
        assert ctypes.CDLL(None).ptrace(request, thread, None, None) == 0

    ptrace(seize)
    ptrace(interrupt)
    os.waitpid(thread, any_thread)
    try:
        yield
    finally:
        ptrace(detach)
