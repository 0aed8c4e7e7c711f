"""Serves the same models from tensord, MLServer and Triton, and prints Markdown tables."""

import argparse
import collections
import contextlib
import itertools
import json
import os
import re
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

import machine
from tables import number, table

from . import loading, measure
from .cases import RESNET, Case, make_cases
from .servers import MLSERVER, OURS, TRITON, Variant, running, variants

FAMILIES = (OURS, MLSERVER, TRITON)
IN_FLIGHT = (1, 16)
ROUNDS = 3
SHARED = "shared memory"
LOADING = "loading"
IDLE_CASES = ("global", "mlp", RESNET)

Results = dict[str, float]


def loads(case: Case) -> Iterator[tuple[str, int]]:
    return itertools.product(["in the message", SHARED][: 1 + case.also_shared], IN_FLIGHT)


def takes_part(variant: Variant, shared: bool, in_flight: int) -> bool:
    return not (shared and variant.family == MLSERVER) and not (variant.batches and in_flight == 1)


def measure_throughput(chosen: list[Variant], case: Case, seconds: float) -> Results:
    """The servers take turns, since the machine's speed drifts."""
    rates = collections.defaultdict(list)
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(running(variant, case)) for variant in chosen]
        for (way, count), _, server in itertools.product(loads(case), range(ROUNDS), servers):
            if takes_part(server.variant, way == SHARED, count):
                figures = measure.load(server, case, way == SHARED, count, seconds)
                key = f"{case.name}/{way}/{count}/{server.variant}"
                rates[key].append(figures["requests_per_s"])
    return {key: statistics.median(each) for key, each in rates.items()}


def measure_memory(chosen: list[Variant], case: Case, _: float) -> Results:
    results = {}
    for variant in chosen:
        if case.name in IDLE_CASES and variant == Variant(variant.family):
            with running(variant, case) as server:
                for kind, mebibytes in measure.idle_mebibytes(server, case).items():
                    results[f"{case.name}/{kind}/{variant}"] = mebibytes
    return results


def measure_overhead(chosen: list[Variant], case: Case, _: float) -> Results:
    if Variant(OURS) not in chosen or case.name != RESNET:
        return {}
    with running(Variant(OURS), case) as server:
        alone, served = measure.beside_in_process(server, case, rounds=15)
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
        for case in cases
        for way, count in loads(case)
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
            f"in-process: {served / alone - 1:+.1%}.\n"
        )


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/bench/run models", description=__doc__)
    parser.add_argument("--parts", nargs="*", choices=[*PARTS, LOADING], default=[*PARTS, LOADING])
    parser.add_argument(
        "--servers", default="", help="a pattern, for names such as Triton-2-batching"
    )
    parser.add_argument("--models", default="", help="a pattern, for names such as mlp")
    parser.add_argument("--seconds", type=float, default=0.2, help="for each round")
    parser.add_argument("--results", type=Path, help="a JSON file of figures to add to")
    given = parser.parse_args()

    saved = given.results and given.results.exists()
    results: Results = json.loads(given.results.read_text()) if saved else {}
    with tempfile.TemporaryDirectory() as folder:
        every = make_cases(Path(folder), Path(os.environ["BENCH_RESNET"]).resolve())
        cases = [case for case in every if re.search(given.models, case.name)]
        chosen = [each for each in variants() if re.search(given.servers, str(each))]
        compared = [part for part in given.parts if part in PARTS]
        for part, case in itertools.product(compared, cases):
            results |= PARTS[part](chosen, case, given.seconds)
            if given.results:
                given.results.write_text(json.dumps(results, indent=1))
        if results:
            print(*report(results, cases), sep="\n")
        if LOADING in given.parts:
            print(*loading.report({case.name: case for case in every}), sep="\n")


main()
