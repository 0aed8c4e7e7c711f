"""Whole tensorctl commands against a running daemon, and the Python that does the same."""

import argparse
import contextlib
import json
import math
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import machine
from PIL import Image
from private import private_daemon
from tables import number, table

from cli.cases import CASES, Case, Peer

SCALES = (1, 10)
TENSORCTL = str(Path(os.environ["BENCH_BUILD"], "client/cli/tensorctl").resolve())

# Gives the time at which its first result was ready, the later runs' times, and the result.
SCRIPT = """
import json, pathlib, sys, time, numpy as np
{peer.imports}
path, out = sys.argv[1:]
times = []
for _ in range({runs} + 1):
    if out:
        pathlib.Path(out).unlink(missing_ok=True)
    start = time.perf_counter()
    result = {peer.work}
    times.append((start, time.perf_counter()))
print(json.dumps([times, None if out else float(result)]))
"""


class PeerTimes(NamedTuple):
    running_ms: float
    script_ms: float
    name: str


def maximum(printed: str) -> float:
    replies = map(json.loads, printed.splitlines())
    return float(
        max(r["outputs"][0]["data"] if "outputs" in r else r["statistics"]["max"] for r in replies)
    )


def result_of(case: Case, printed: str) -> float:
    """For a file that was written, the sum of its magnitudes; but where the peer's rounding or
    colours may differ, only its size in bytes or pixels."""
    if not case.out:
        return maximum(printed)
    if case.out.endswith(".raw"):
        return Path(case.out).stat().st_size
    if case.command.startswith("show"):
        return float(math.prod(Image.open(case.out).size))
    reply = subprocess.check_output([TENSORCTL, "reduce", "l1", case.out, "--json"])
    return float(json.loads(reply)["outputs"][0]["data"])


def time_ours(case: Case, runs: int) -> tuple[float, float, float]:
    """Milliseconds, the peak in MiB, and the result."""
    command = [TENSORCTL, *case.command.format(case.file).split(), "--json"]
    if "-" in command:
        command = ["sh", "-c", f"cat {case.file} | {shlex.join(command)}"]
    # Through time(1), since a child of ours would start with our own peak. It warms up, too.
    first = subprocess.run(
        ["/usr/bin/time", "-f", "%M", *command], capture_output=True, text=True, check=True
    )
    times = []
    for _ in range(runs):
        if case.out:
            Path(case.out).unlink()
        start = time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e3, int(first.stderr) / 1024, result_of(case, first.stdout)


def time_peer(case: Case, peer: Peer, runs: int, expected: float) -> PeerTimes:
    command = [sys.executable, "-c", SCRIPT.format(peer=peer, runs=runs), case.file, case.out]
    start = time.perf_counter()
    (first, *later), result = json.loads(subprocess.check_output(command))
    result = result_of(case, "") if case.out else result
    if abs(result - expected) > 1e-6 * abs(expected):
        sys.exit(f"{case.name}: tensorctl gives {expected}, and {peer.name} {result}")
    running = statistics.median(end - begin for begin, end in later)
    return PeerTimes(running * 1e3, (first[1] - start) * 1e3, peer.name)


def compare(case: Case, runs: int) -> list[str]:
    cells = []
    for scale in SCALES:
        with contextlib.chdir(str(scale)):
            ours, peak, result = time_ours(case, runs)
            peers = [time_peer(case, peer, runs, result) for peer in case.peers]
            if case.out:
                Path(case.out).unlink()
        best = min(peers)
        cells += [ours, best.running_ms, min(peer.script_ms for peer in peers), peak]
    return [case.name, best.name, *map(number, cells)]


def make_inputs(cases: list[Case]) -> None:
    for scale in SCALES:
        Path(str(scale)).mkdir(exist_ok=True)
        for case in cases:
            if not Path(path := f"{scale}/{case.file}").exists():
                case.make(path, scale)


def report(cases: list[Case], runs: int) -> Iterator[str]:
    yield f"{machine.describe()}; milliseconds, as medians of {runs} runs\n"
    columns = ["tensorctl", "Peer, running", "Peer, script", "MiB"]
    header = ["Job", "Quickest peer", *columns, *(f"10x: {name}" for name in columns)]
    yield from table(header, [compare(case, runs) for case in cases], 2)


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/bench/run cli", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="of the jobs' names")
    parser.add_argument("--runs", type=int, default=5, help="0 only makes the inputs")
    parser.add_argument("--folder", help="keeps the inputs (3 GB) for another run")
    arguments = parser.parse_args()
    cases = [case for case in CASES if re.search(arguments.pattern, case.name)]
    with tempfile.TemporaryDirectory() as scratch, private_daemon() as address:
        os.environ["TENSORD_SERVER"] = address
        os.chdir(arguments.folder or scratch)
        make_inputs(cases)
        if arguments.runs:
            print("\n".join(report(cases, arguments.runs)))


main()
