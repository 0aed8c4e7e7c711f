"""The test's end of the backend in mimic.c."""

import os
import shutil
import time
from pathlib import Path

from harness import BUILD, PATIENCE, pb, plugin_folder, wait_until


class Mimic:
    """A daemon with cpu and a mimic, in the current folder. Keywords are mimic.c's variables,
    without MIMIC_: Mimic(start_daemon, "--max-hang", 1, KIND="emulated", prepare=0.5).
    With `as_cpu`, the cpu backend is a second mimic, which has those variables."""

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
        self.daemon = start_daemon(
            "--plugin-dir", plugins, "--plugin-env", "MIMIC_*", *flags, env=env
        )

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


def processor_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def resident_bytes(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


def is_asleep(pid):
    """Whether no thread of a process wakes during a pause."""
    threads = [*Path(f"/proc/{pid}/task").glob("*/status")]
    before = [thread.read_text() for thread in threads]
    time.sleep(0.2)
    unswitched = before == [thread.read_text() for thread in threads]
    return unswitched and all("State:\tS" in each for each in before)
