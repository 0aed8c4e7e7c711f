"""The test's end of the backend in mimic.c."""

import contextlib
import os
import re
import shutil
import time
from pathlib import Path

from harness import BUILD, PATIENCE, pb, plugin_folder, wait_until


class Mimic:
    """A daemon with cpu and a mimic, in the current folder. Keywords are mimic.c's variables,
    without MIMIC_: Mimic(start_daemon, "--max-hang", 1, KIND="emulated", prepare=0.5).
    With `as_cpu`, the cpu backend is a second mimic, which has those variables.

    Unless the flags say otherwise, a call may hang for as long as the test likes."""

    def __init__(
        self, start_daemon, *flags, name="mimic", isolated=True, env=None, as_cpu=None, **variables
    ):
        self.name = name
        self.folder = Path(f"{name}-controls").resolve()
        self.folder.mkdir()
        (self.folder / "log").touch()
        plugins = plugin_folder(Path(f"{name}-plugins").resolve())
        home = plugins / "isolated" if isolated else plugins
        home.mkdir(exist_ok=True)
        shutil.copy(BUILD / "tests/e2e/mimic.so", home / f"{name}.so")
        variables |= {"CPU": (plugins / "cpu.so").resolve(), "FOLDER": self.folder}
        if as_cpu:
            (plugins / "cpu.so").unlink()
            shutil.copy(BUILD / "tests/e2e/mimic.so", plugins / "cpu.so")
            variables |= {f"cpu_{key}": value for key, value in as_cpu.items()}
        env = (env or {}) | {f"MIMIC_{key}": str(value) for key, value in variables.items()}
        ours = ["--plugin-dir", plugins, "--plugin-env", "MIMIC_*", "--max-hang", 2 * PATIENCE]
        self.daemon = start_daemon(*ours, *flags, env=env)

    def calls(self, name):
        """How many calls of this name have begun, in all of its processes."""
        return (self.folder / "log").read_text().split().count(name)

    def break_(self, call, fault):
        """The faults are crash, hang, spin, dawdle, fail, quit, babble and scribble."""
        (self.folder / f"{call}.{fault}").touch()

    def mend(self):
        for fault in self.folder.glob("*.*"):
            fault.unlink()

    def entry(self):
        """What ListBackends says of it, which starts it."""
        reply = self.daemon.stub.ListBackends(pb.ListBackendsRequest(start=True), timeout=PATIENCE)
        return next(backend for backend in reply.backends if backend.name == self.name)

    def await_ready(self):
        """Gives the pid of its process."""
        wait_until(lambda: self.entry().available)
        (pid,) = children(self.daemon)
        return pid


def children(daemon):
    """The pids of a daemon's child processes."""
    pids = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            status = Path(f"/proc/{pid}/status").read_text()
        except OSError:
            continue
        if f"PPid:\t{daemon.process.pid}\n" in status:
            pids.append(int(pid))
    return pids


def waiting(daemon):
    """How many requests are in a daemon's queues."""
    return daemon.stub.Status(pb.StatusRequest(), timeout=PATIENCE).waiting_requests


def threads_named(pid, name):
    """Their folders in /proc. Other threads may end meanwhile."""
    found = []
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            found += [thread] * ((thread / "comm").read_text() == f"{name}\n")
    return found


def processor_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def resident_bytes(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


def is_sanitized(pid):
    """Such a process keeps what it has freed."""
    return "libasan" in Path(f"/proc/{pid}/maps").read_text()


def is_asleep(pid, name=None, seconds=0.2):
    """Whether no thread of a process, or none of that name, wakes during a pause."""
    threads = threads_named(pid, name) if name else [*Path(f"/proc/{pid}/task").iterdir()]
    assert threads

    def look():
        statuses = "".join((thread / "status").read_text() for thread in threads)
        return re.findall(r"^(?:State|\w+_ctxt_switches):\s+(\w+)", statuses, re.M)

    try:
        before = look()
        time.sleep(seconds)
        return look() == before and before.count("S") == len(threads)
    except (FileNotFoundError, ProcessLookupError):  # one has woken, and ended
        return False
