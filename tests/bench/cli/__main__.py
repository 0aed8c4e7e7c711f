"""Whole tensorctl commands against a running daemon, and the Python scripts that do the same."""

import argparse
import json
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import machine
from tables import number, table

from cli.cases import CASES, Case

BUILD = Path(os.environ["BENCH_BUILD"]).resolve()
TENSORCTL = [str(BUILD / "client/cli/tensorctl"), "--server=unix:socket"]
FRAME = (1080, 1920, 3)


def timed(command: Sequence[str]) -> tuple[float, str]:
    """Milliseconds from start to exit, and what was printed."""
    start = time.perf_counter()
    printed = subprocess.check_output(command, text=True)
    return (time.perf_counter() - start) * 1e3, printed


def peak_mib(command: Sequence[str]) -> float:
    """Through time(1), since a child of ours would start with our own peak."""
    done = subprocess.run(
        ["/usr/bin/time", "-f", "%M", *command], capture_output=True, text=True, check=True
    )
    return int(done.stderr.split()[-1]) / 1024


def compare(case: Case, runs: int) -> list[str]:
    case.make(case.file)
    ours = [*TENSORCTL, "reduce", "max", case.file, "--json"]
    peer = [
        sys.executable,
        "-c",
        f"import glob, time; {case.imports}; start = time.perf_counter()\n"
        f"paths = glob.glob('{case.file}/*') or ['{case.file}']\n"
        f"top = max(({case.load}).max() for path in paths)\n"
        "print(float(top), (time.perf_counter() - start) * 1e3)",
    ]
    times: list[tuple[float, float, float]] = []
    for _ in range(runs + 1):  # the first warms the caches
        our_time, printed = timed(ours)
        peer_time, said = timed(peer)
        top, work_time = map(float, said.split())
        found = max(json.loads(line)["outputs"][0]["data"] for line in printed.splitlines())
        if abs(found - top) > 1e-6 * abs(top):
            sys.exit(f"{case.name}: tensorctl gives {found}, and the peer {top}")
        times.append((our_time, peer_time, work_time))
    medians = [statistics.median(column) for column in zip(*times[1:], strict=True)]
    return [case.name, case.peer, *map(number, [*medians, peak_mib(ours), peak_mib(peer)])]


def frame_rate(line: str, count: int) -> float:
    """This process writes the frames, so that no decoder is timed."""
    frame = os.urandom(FRAME[0] * FRAME[1] * FRAME[2])
    command = [*TENSORCTL, *line.split(), "-", "--frames", "--shape", ",".join(map(str, FRAME))]
    start = time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        assert process.stdin
        for _ in range(count):
            process.stdin.write(frame)
    if process.returncode != 0:
        sys.exit(f"{line} failed")
    return count / (time.perf_counter() - start)


def ffmpeg_rate(line: str, count: int) -> float:
    """With FFmpeg making frames of one colour, on the same cores."""
    source = f"color=teal:{FRAME[1]}x{FRAME[0]},format=rgb24"
    ffmpeg = f"ffmpeg -nostdin -v error -f lavfi -i {source} -frames:v {count} -f rawvideo -"
    ours = f"{' '.join(TENSORCTL)} {line} - --frames --shape {','.join(map(str, FRAME))}"
    return count * 1e3 / timed(["bash", "-o", "pipefail", "-c", f"{ffmpeg} | {ours} >/dev/null"])[0]


def frames(runs: int) -> Iterator[str]:
    rows = [
        [f"`{line}`"]
        + [
            number(statistics.median(rate(line, 300) for _ in range(runs)))
            for rate in (frame_rate, ffmpeg_rate)
        ]
        for line in ("reduce mean --axes 0,1", "pool avg --kernel 4 -o -")
    ]
    return table(["1080p rgb24", "Frames/s from a writer", "Frames/s from FFmpeg"], rows, 1)


def report(pattern: str, runs: int) -> Iterator[str]:
    yield f"{machine.describe()}; medians of {runs} runs\n"
    rows = []
    for case in CASES:
        if re.search(pattern, case.name):
            rows.append(compare(case, runs))
            subprocess.run(["rm", "-r", case.file], check=True)
    header = ["Input", "Peer", "tensorctl, ms", "Script, ms", "Without its start, ms"]
    if rows:
        yield from table([*header, "tensorctl, MiB", "Script, MiB"], rows, 2)
    if re.search(pattern, "frames"):
        yield from frames(runs)


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/bench/run cli", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="of the inputs' names, or frames")
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("plugins").mkdir()
        Path("plugins/cpu.so").symlink_to(BUILD / "plugins/cpu/cpu.so")
        ours, theirs = socket.socketpair()
        flags = ["--listen=unix:socket", "--plugin-dir=plugins", "--log-level=warning"]
        command = [str(BUILD / "daemon/tensord"), *flags, f"--owner-fd={theirs.fileno()}"]
        with subprocess.Popen(command, pass_fds=[theirs.fileno()]), ours:
            theirs.close()
            ours.recv(1)
            print("\n".join(report(arguments.pattern, arguments.runs)))


main()
