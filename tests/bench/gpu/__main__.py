"""Runs the backend suite on one device, then checks its speed against the targets in docs/gpu.md.

BENCH_BUILD names the build folder (build-bench/gpu), and PYTHON an interpreter that has PyTorch
with CUDA (python3). Exit status: 0 if the suite passed and every target that was measured is met.
"""

import argparse
import dataclasses
import importlib.util
import json
import math
import os
import statistics
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tables import number, table

Case = dict[str, Any]

BUILD = Path(os.environ["BENCH_BUILD"])
CASES = Path(__file__).parents[1] / "cases.jsonl"
TYPES = "float32,float16,bfloat16,int8,uint8,int16,uint16,int32,bool"
SIZES = {"float32": 4, "float16": 2, "uint8": 1}
# Beyond every GPU's cache. A copy of half as much moves as many bytes, and fits in any binding.
LARGE_BYTES = 240 << 20
ROUNDS = 3  # each gives a median, and the best counts


@dataclasses.dataclass(frozen=True)
class Timing:
    microseconds: float
    bandwidth: float  # GB/s of input and output together


@dataclasses.dataclass(frozen=True)
class Checker:
    plugin: Path
    device: int

    def command(self, *arguments: str) -> list[str]:
        program = BUILD / "tests/backends/tensord-check"
        return [str(program), str(self.plugin), f"--device={self.device}", *arguments]

    def passes(self, *arguments: str) -> bool:
        command = self.command(f"--require={TYPES}", *arguments)
        return subprocess.run(command, stdout=sys.stderr, check=False).returncode == 0

    def time(self, cases: Iterable[Case]) -> list[Timing]:
        lines = "".join(json.dumps(case) + "\n" for case in cases)
        printed = subprocess.check_output(self.command("--time=/dev/stdin"), input=lines, text=True)
        return [Timing(*map(float, row.split()[-2:])) for row in printed.splitlines()[2:]]


def run_suite(ours: Checker, baseline: Checker) -> bool:
    general = "--set=gpu-programs=general"
    cramped = ["--set=gpu-memory=device", "--set=gpu-max-binding=16K", "--set=gpu-max-buffer=40K"]
    suites = [f"--suite={name}" for name in ("faults", "acl", "edges", "random", "large", "vast")]
    outcomes = [
        ours.passes(general, *suites),
        ours.passes(general, *cramped, "--suite=random", "--seed=2"),
        ours.passes("--suite=faults", "--suite=random", "--count=200", f"--cases={CASES}"),
        baseline.passes(f"--cases={CASES}"),
    ]
    return all(outcomes)


def fastest(rounds: Iterable[list[Timing]]) -> list[Timing]:
    return [
        min(tries, key=lambda timing: timing.microseconds) for tries in zip(*rounds, strict=True)
    ]


def enlarged(case: Case) -> Case:
    """The same op with a longer first axis."""
    factor = LARGE_BYTES // (math.prod(case["shape"]) * SIZES[case["dtype"]])
    return case | {"shape": [case["shape"][0] * factor, *case["shape"][1:]]}


def judge(what: str, ratios: list[float], target: float) -> bool:
    mean = statistics.geometric_mean(ratios)
    verdict = "met" if mean >= target else "MISSED"
    print(f"{what}: {mean:.2f} (geometric mean), target {target}: {verdict}\n")
    return mean >= target


def compare(cases: list[Case], ours: list[Timing], peer: str, theirs: list[float]) -> bool:
    ratios = [time / own.microseconds for own, time in zip(ours, theirs, strict=True)]
    rows = [
        [case["name"], number(own.microseconds), number(time), f"{ratio:.2f}"]
        for case, own, time, ratio in zip(cases, ours, theirs, ratios, strict=True)
    ]
    print(*table(["Case", "tensord, µs", f"{peer}, µs", "Ratio"], rows, 1), sep="\n")
    return judge(f"Speed over {peer}", ratios, 2)


def compare_with_copy(cases: list[Case], ours: Checker, baseline: Checker) -> bool:
    [copy] = baseline.time(
        [{"name": "copy", "op": "copy", "dtype": "float32", "shape": [LARGE_BYTES // 8]}]
    )
    timings = ours.time(map(enlarged, cases))
    shares = [timing.bandwidth / copy.bandwidth for timing in timings]
    rows = [
        [case["name"], number(timing.bandwidth), f"{share:.2f}"]
        for case, timing, share in zip(cases, timings, shares, strict=True)
    ]
    print(*table(["Case, enlarged", "GB/s", "Share"], rows, 1), sep="\n")
    return judge(f"Share of a copy's {number(copy.bandwidth)} GB/s", shares, 0.8)


def compare_with_pytorch(cases: list[Case], ours: list[Timing], device: str) -> bool:
    if importlib.util.find_spec("torch"):
        pytorch = importlib.import_module(".pytorch", __package__)
        if name := pytorch.describe(device):
            return compare(
                cases,
                ours,
                name,
                [min(pytorch.time(case, device) for _ in range(ROUNDS)) for case in cases],
            )
    print(f"Speed over PyTorch: NOT MEASURED, since {sys.executable} has none for {device}\n")
    return True


def main() -> bool:
    parser = argparse.ArgumentParser("tests/bench/gpu/run", description=__doc__)
    parser.add_argument("backend", nargs="?", choices=["opencl", "gles"], default="opencl")
    parser.add_argument("--device", type=int, default=0, help="real GPUs come first (0)")
    parser.add_argument("--no-suite", action="store_true", help="only time")
    parser.add_argument("--as-gpu", action="store_true", help="hold any device to a GPU's targets")
    parser.add_argument("--torch-device", default="cuda", help="the same GPU, to PyTorch (cuda)")
    options = parser.parse_args()
    ours = Checker(BUILD / f"plugins/{options.backend}/{options.backend}.so", options.device)
    baseline = Checker(BUILD / f"tests/bench/gpu/baseline-{options.backend}.so", options.device)

    listing = subprocess.check_output(ours.command("--devices"), text=True).splitlines()
    _, _, kind, _, description = listing[options.device].split("\t")
    note = "" if kind == "gpu" else " It is software: these are a CPU's times, not a GPU's."
    print(f"{options.backend} on {description}.{note}\n")
    outcomes = []
    if not options.no_suite:
        outcomes.append(run_suite(ours, baseline))
        print(f"The suite {'passed' if outcomes[0] else 'FAILED'}.\n")

    cases = [json.loads(line) for line in CASES.read_text().splitlines()]
    rounds = [(ours.time(cases), baseline.time(cases)) for _ in range(ROUNDS)]
    timings = fastest(own for own, _ in rounds)
    plain = [timing.microseconds for timing in fastest(theirs for _, theirs in rounds)]
    outcomes.append(compare(cases, timings, "the baseline", plain))
    if kind == "gpu" or options.as_gpu:
        outcomes.append(compare_with_copy(cases, ours, baseline))
        outcomes.append(compare_with_pytorch(cases, timings, options.torch_device))
    return all(outcomes)


try:
    sys.exit(0 if main() else 1)
except subprocess.CalledProcessError as failure:
    sys.exit(f"tensord-check ended with status {failure.returncode}")
