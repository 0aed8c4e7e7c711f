"""Times a mixed workload on `auto` and on each pinned backend.

`built` has the plugins that were built, on this machine's devices. The other setups simulate a GPU
with the tests' mimic plugin, which runs the CPU kernels in its own process and memory. To be the
faster device it gets the best instruction set, and `cpu` only the portable one.
"""

import argparse
import collections
import contextlib
import os
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import machine
import tensord
from private import private_daemon
from tables import table

from .workload import requests

BUILD = Path(os.environ["BENCH_BUILD"]).resolve()
CPU = BUILD / "plugins/cpu/cpu.so"
LEARNING_SECONDS = 3

# The instruction set of `cpu`, and the mimic's variables.
SIMULATIONS = {
    "unified": ("portable", {"MEMORY": "host"}),
    "discrete": ("portable", {"BYTE_SECONDS": "1e-10"}),
    "slow-link": ("portable", {"BYTE_SECONDS": "2e-9"}),
    "weak": ("auto", {"run": "3e-3"}),
}


@contextlib.contextmanager
def daemon_for(setup: str) -> Iterator[str]:
    isa, variables = SIMULATIONS.get(setup, ("auto", {}))
    isolated = (
        {"mimic": BUILD / "tests/e2e/mimic.so"}
        if setup in SIMULATIONS
        else {name: BUILD / f"plugins/{name}/{name}.so" for name in ("opencl", "gles")}
    )
    environment = {f"MIMIC_{key}": value for key, value in (variables | {"CPU": str(CPU)}).items()}
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, environment):
        shutil.copy(CPU, folder)
        os.mkdir(f"{folder}/isolated")
        for name, plugin in isolated.items():
            if plugin.exists():
                shutil.copy(plugin, f"{folder}/isolated/{name}.so")
        with private_daemon(f"--plugin-dir={folder}", f"--cpu-isa={isa}") as address:
            yield address


class Load:
    """Passes over the workload, by several threads at once."""

    def __init__(self, client: tensord.Client, backend: str, threads: int) -> None:
        self.client, self.threads = client, threads
        self.calls = [
            (request.steps(backend), request.source)
            for request in requests(client)
            for _ in range(request.repeats)
        ]
        self.backends: collections.Counter[str] = collections.Counter()

    def one_pass(self, _: int) -> list[str]:
        results = [self.client.run(*call) for call in self.calls]
        return [step.backend for result in results for step in result.steps]

    def works(self) -> bool:
        try:
            self.one_pass(0)
        except tensord.Error as error:
            print(f"left out: {error.message}", file=sys.stderr)
            return False
        return True

    def seconds_per_pass(self, seconds: float) -> float:
        start, passes = time.perf_counter(), 0
        with ThreadPoolExecutor(self.threads) as pool:
            while time.perf_counter() - start < seconds:
                for backends in pool.map(self.one_pass, range(self.threads)):
                    self.backends.update(backends)
                passes += self.threads
        return (time.perf_counter() - start) / passes


def measure(setup: str, threads: int, rounds: int, seconds: float) -> list[str]:
    """`auto` has a daemon of its own, so that it learns nothing from the pinned runs."""
    with contextlib.ExitStack() as stack:
        own, shared = (
            stack.enter_context(tensord.Client(stack.enter_context(daemon_for(setup))))
            for _ in range(2)
        )
        names = sorted({backend.name for backend in shared.backends()})
        loads = {name: Load(shared, name, threads) for name in names}
        pinned = [name for name in names if loads[name].works()]
        loads = {"auto": Load(own, "auto", threads)} | {name: loads[name] for name in pinned}
        for name, load in loads.items():
            load.seconds_per_pass(LEARNING_SECONDS if name == "auto" else seconds)
            load.backends.clear()
        samples = [
            {name: load.seconds_per_pass(seconds) for name, load in loads.items()}
            for _ in range(rounds)
        ]
    ms = {name: statistics.median(each[name] for each in samples) * 1e3 for name in loads}
    best = min(pinned, key=lambda name: ms[name])
    ran = loads["auto"].backends
    return [
        setup,
        ", ".join(f"{name} {ms[name]:.1f}" for name in pinned),
        str(threads),
        f"{ms['auto']:.1f}",
        f"{statistics.median(each['auto'] / each[best] for each in samples):.2f}",
        f"{1 - ran['cpu'] / ran.total():.0%}",
    ]


def main() -> None:
    setups = ["built", *SIMULATIONS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--setups", nargs="+", choices=setups, default=setups)
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 4], help="of the client")
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument("--seconds", type=float, default=0.04, help="of one backend's turn")
    arguments = parser.parse_args()
    rows = [
        measure(setup, threads, arguments.rounds, arguments.seconds)
        for setup in arguments.setups
        for threads in arguments.threads
    ]
    print(f"{machine.describe()}. Times are milliseconds for one pass.\n")
    header = ["Setup", "Pinned", "Threads", "`auto`", "Over the best", "Steps off `cpu`"]
    print(*table(header, rows, 2), sep="\n")


if __name__ == "__main__":
    main()
