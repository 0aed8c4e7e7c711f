"""Serves the same models from tensord, MLServer and Triton, and prints Markdown tables."""

import argparse
import json
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

import machine
from tables import number, table

from . import measure
from .cases import RESNET, Case, make_cases
from .servers import MLSERVER, OURS, TRITON, Variant, running, variants

FAMILIES = (OURS, MLSERVER, TRITON)
IN_FLIGHT = (1, 16)
IDLE_CASES = ("global", "mlp", RESNET)

Results = dict[str, float]


def loads(cases: list[Case]) -> Iterator[tuple[Case, str, int]]:
    for case in cases:
        for way in ["in the message", "shared memory"][: 1 + case.also_shared]:
            yield from ((case, way, count) for count in IN_FLIGHT)


def measure_throughput(variant: Variant, cases: list[Case], seconds: float) -> Results:
    results = {}
    with running(variant, cases) as server:
        for case, way, count in loads(cases):
            shared = way == "shared memory"
            if not (shared and variant.family == MLSERVER) and not (variant.batches and count == 1):
                figures = measure.load(server, case, shared, count, seconds)
                results[f"{case.name}/{way}/{count}/{variant}"] = figures["requests_per_s"]
    return results


def measure_memory(variant: Variant, cases: list[Case], _: float) -> Results:
    results = {}
    for case in cases:
        if case.name in IDLE_CASES and variant == Variant(variant.family):
            with running(variant, [case]) as server:
                for kind, mebibytes in measure.idle_mebibytes(server, case).items():
                    results[f"{case.name}/{kind}/{variant}"] = mebibytes
    return results


def measure_overhead(variant: Variant, cases: list[Case], _: float) -> Results:
    if variant.family != OURS or cases[-1].name != RESNET:
        return {}
    with running(variant, cases[-1:]) as server:
        alone, served = measure.beside_in_process(server, cases[-1], rounds=15)
    return {"in-process": alone, "served": served}


PARTS = {"throughput": measure_throughput, "memory": measure_memory, "overhead": measure_overhead}


def compare(results: Results, prefix: str, more_is_better: bool) -> list[str]:
    """Each family's best variant, and how many times better tensord is than the best peer."""
    pick = max if more_is_better else min
    ours, *peers = best = [
        pick((v for key, v in results.items() if key.startswith(f"{prefix}/{family}-")), default=0)
        for family in FAMILIES
    ]
    rival = pick(filter(None, peers), default=0)
    ratio = (ours / rival if more_is_better else rival / ours) if ours and rival else 0
    return [*(number(each) if each else "" for each in best), f"{ratio:.1f}" if ratio else ""]


def report(results: Results, cases: list[Case]) -> Iterator[str]:
    yield f"Requests per second on {machine.describe()}:\n"
    rows = [
        [case.title, way, str(count), *compare(results, f"{case.name}/{way}/{count}", True)]
        for case, way, count in loads(cases)
    ]
    yield from table(["Model", "Tensors", "In flight", *FAMILIES, "Ratio"], rows, 2)
    yield "Idle memory with one model, in MiB:\n"
    idle = [case for case in cases if case.name in IDLE_CASES]
    rows = [
        [case.title, kind, *compare(results, f"{case.name}/{kind}", False)]
        for case in idle
        for kind in ("resident", "own")
    ]
    yield from table(["Model", "Memory", *FAMILIES, "Ratio"], rows, 2)
    if "served" in results:
        alone, served = results["in-process"] / 1e3, results["served"] / 1e3
        yield (
            f"ResNet-18 takes {served:.2f} ms through shared memory, and {alone:.2f} ms "
            f"in-process: {served / alone - 1:+.1%}."
        )


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/bench/run models", description=__doc__)
    parser.add_argument("--parts", nargs="*", choices=list(PARTS), default=list(PARTS))
    parser.add_argument(
        "--servers", default="", help="a pattern, for names such as Triton-2-batching"
    )
    parser.add_argument("--models", default="", help="a pattern, for names such as mlp")
    parser.add_argument("--seconds", type=float, default=0.5, help="for each figure")
    parser.add_argument("--results", type=Path, help="a JSON file of figures to add to")
    given = parser.parse_args()

    saved = given.results and given.results.exists()
    results: Results = json.loads(given.results.read_text()) if saved else {}
    with tempfile.TemporaryDirectory() as folder:
        every = make_cases(Path(folder), Path(os.environ["BENCH_RESNET"]).resolve())
        cases = [case for case in every if re.search(given.models, case.name)]
        for variant in variants():
            for part in given.parts if re.search(given.servers, str(variant)) else []:
                results |= PARTS[part](variant, cases, given.seconds)
                if given.results:
                    given.results.write_text(json.dumps(results, indent=1))
    print(*report(results, cases), sep="\n")


main()
