"""The servers, each in every variant that could be its best, and what /proc says of them."""

import contextlib
import dataclasses
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import machine
import onnxruntime

from . import jobs

BUILD = Path(os.environ["BENCH_BUILD"])
OURS, CPP, TUNED, PYTHON = "tensord", "C++", "C++, tuned malloc", "Python"

# glibc then never gives memory back, so a large message costs no page faults.
TUNED_MALLOC = {
    "GLIBC_TUNABLES": "glibc.malloc.mmap_max=0:glibc.malloc.arena_max=1:"
    "glibc.malloc.trim_threshold=0x100000000"
}


@dataclasses.dataclass(frozen=True)
class Variant:
    family: str
    style: str = ""
    threads: int = 1
    options: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.family if self.ours else f"{self.style}, {self.threads} ONNX Runtime threads"

    @property
    def ours(self) -> bool:
        return self.family == OURS

    @property
    def streams(self) -> bool:
        return self.family in (OURS, PYTHON) or self.style == "sync"

    def command(self, address: str, folder: Path) -> list[str | Path]:
        if self.ours:
            daemon = BUILD / "daemon/tensord"
            return [
                daemon,
                "--listen",
                address,
                "--plugin-dir",
                BUILD / "plugins/cpu",
                "--log-level",
                "warning",
                *self.options,
            ]
        arguments = [self.style, address, str(self.threads)]
        models = [model.save(folder) for model in (jobs.POOL, jobs.SLOW)]
        if self.family == PYTHON:
            return [
                sys.executable,
                Path(__file__).parent / "baselines/server.py",
                *arguments,
                *models,
            ]
        (runtime,) = Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so.*")
        return [BUILD / "baselines/server", *arguments, runtime, *models]


def variants() -> list[Variant]:
    styles = {
        CPP: ("sync", "callback", "async"),
        TUNED: ("sync", "async"),
        PYTHON: ("sync", "async"),
    }
    return [Variant(OURS)] + [
        Variant(family, style, threads)
        for family in styles
        for style in styles[family]
        for threads in sorted({1, machine.processors()})
    ]


@dataclasses.dataclass(frozen=True)
class Server:
    variant: Variant
    address: str
    pid: int

    def mebibytes(self, field: str = "VmRSS") -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0]) / 1024

    def processor_ns(self) -> int:
        clock = ~self.pid << 3 | 2  # what clock_getcpuclockid gives
        return time.clock_gettime_ns(clock)


def settle(servers: list[Server]) -> None:
    """Waits out the spinning of ONNX Runtime's threads, which would slow the next server."""
    for _ in range(500):
        before = sum(server.processor_ns() for server in servers)
        time.sleep(0.01)
        if sum(server.processor_ns() for server in servers) - before < 500_000:
            return
    raise SystemExit("a server never falls idle")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextlib.contextmanager
def running(variant: Variant, tcp: bool) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as name:
        path, port = f"{name}/socket", free_port()
        address = f"127.0.0.1:{port}" if tcp else f"unix:{path}"
        environment = os.environ | (TUNED_MALLOC if variant.family == TUNED else {})
        with subprocess.Popen(variant.command(address, Path(name)), env=environment) as process:
            try:
                for _ in range(3000):
                    with socket.socket(socket.AF_INET if tcp else socket.AF_UNIX) as probe:
                        if probe.connect_ex(("127.0.0.1", port) if tcp else path) == 0:
                            break
                    time.sleep(0.01)
                else:
                    raise SystemExit(f"{variant.family} ({variant}) does not start")
                yield Server(variant, address, process.pid)
            finally:
                process.kill()
