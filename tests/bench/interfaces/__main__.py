"""Prints the microseconds of a request through each interface, and its multiple of the floor."""

import argparse
import re
import statistics
from collections.abc import Iterator

import clock
import machine
import numpy as np
import torch
from tables import number, table

from . import faces, floors
from .bench import Bench
from .cases import SIZES, Case, cases

Figures = dict[str, float]

# Each with the parts of its floor, besides the op.
FACES = {
    "tensorctl": (faces.tensorctl, ("start", "call", "files")),
    "Python": (faces.python, ("grpcio call", "copy in", "copy out")),
    "From `empty`": (faces.python_in_place, ("grpcio call", "copy out")),
    "libtensord": (faces.library, ("call", "copy in")),
    "gRPC": (faces.native_grpc, ("call", "socket")),
    "OIP raw": (faces.raw_contents, ("call", "socket")),
    "OIP typed": (faces.typed_contents, ("call", "socket")),
    "OIP shared": (faces.shared_memory, ("call",)),
}
ALIKE = ("call", "grpcio call", "start")  # for every case
TARGET = 3


def floor_parts(bench: Bench, case: Case) -> Figures:
    return {
        "op": floors.op(bench, case),
        "call": floors.round_trip(bench),
        "grpcio call": floors.python_round_trip(bench),
        "start": floors.process_start(bench),
        "copy in": floors.copying(bench, case.sent),
        "copy out": floors.copying(bench, case.received),
        "socket": floors.sending(bench, case),
        "files": floors.filing(bench, case),
    }


def pytorch_us(bench: Bench, case: Case) -> float:
    times = []
    for threads in (machine.processors(), 1):
        torch.set_num_threads(threads)
        times.append(bench.time(case.peer))
        clock.settle()
    return min(times)


def measure(bench: Bench, case: Case, name: str) -> float:
    """Resident tensors are checked from the other side, by the Python package."""
    if not case.steps:
        bench.client.put("x", case.inputs["x"] if case.kind == "get" else np.uint8(0))
    us, data = FACES[name][0](bench, case)
    case.check(bench.client.get("x").tobytes() if case.kind == "put" else data)
    return us


def one_round(bench: Bench, case: Case, names: list[str]) -> Figures:
    figures = {"PyTorch": pytorch_us(bench, case)} | floor_parts(bench, case)
    served = (name for name in names if case.steps or not name.startswith("OIP"))
    return figures | {name: measure(bench, case, name) for name in served}


def report(size: str, rounds: list[tuple[Case, list[Figures]]], names: list[str]) -> Iterator[str]:
    every = [each for _, results in rounds for each in results]
    alike = {key: statistics.median(each[key] for each in every) for key in ALIKE}
    multiples: dict[str, list[float]] = {name: [] for name in names}
    rows = []
    for case, results in rounds:
        us = {key: statistics.median(each[key] for each in results) for key in results[0]}
        us |= alike | {"start": alike["start"] / case.in_flight}
        cells = dict.fromkeys(names, "")
        for name in cells.keys() & us.keys():
            multiple = us[name] / sum(us[part] for part in ("op", *FACES[name][1]))
            multiples[name].append(multiple)
            mark = "**" if multiple > TARGET else ""
            cells[name] = f"{mark}{number(us[name])} ({multiple:.1f}){mark}"
        rows.append([case.name, number(us["op"]), number(us["PyTorch"]), *cells.values()])
    means = (f"({statistics.geometric_mean(m):.1f})" if m else "" for m in multiples.values())
    yield from table(
        [size, "Op", "PyTorch", *names], [*rows, ["Geometric mean", "", "", *means]], 1
    )
    yield f"In these floors: {', '.join(f'{key} {number(us)}' for key, us in alike.items())}.\n"


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/bench/run interfaces", description=__doc__)
    parser.add_argument("--size", default="", help=f"a regex for some of {', '.join(SIZES)}")
    parser.add_argument("--case", default="", help="a regex for some cases")
    parser.add_argument("--interface", default="", help=f"a regex for some of {', '.join(FACES)}")
    parser.add_argument("--ms", type=float, default=20, help="the least time of a figure (20)")
    parser.add_argument("--rounds", type=int, default=1, help="of which the median counts (1)")
    options = parser.parse_args()
    names = [name for name in FACES if re.search(options.interface, name)]
    print(f"{machine.describe()}, PyTorch {torch.__version__}.\n")
    with Bench(options.ms / 1e3) as bench:
        for size in filter(re.compile(options.size).search, SIZES):
            chosen = [case for case in cases(size) if re.search(options.case, case.name)]
            # A case's rounds lie far apart, since a machine may have slow spells.
            passes = [[one_round(bench, c, names) for c in chosen] for _ in range(options.rounds)]
            rounds = [(case, [each[i] for each in passes]) for i, case in enumerate(chosen)]
            print(*report(size, rounds, names) if chosen else (), sep="\n", flush=True)


if __name__ == "__main__":
    main()
