"""Prints each case's time in the backend on one thread, beside its floor and its best peer."""

import argparse
import functools
import re
import statistics
from collections.abc import Callable
from typing import Any

import clock
import machine
import numpy as np
import tensord
import torch
from numpy.typing import NDArray
from private import private_daemon
from tables import number, table

from .cases import Case, cases

SECONDS = 0.02
RUNS = 25


def floor_us(inputs: list[NDArray[Any]], outputs: list[NDArray[Any]]) -> float:
    """Reading every input once and writing every output once."""

    def touch() -> None:
        for array in inputs:
            array.reshape(-1).view(np.uint8).max()
        for array in outputs:
            array.reshape(-1).view(np.uint8).fill(0)

    return clock.steady_us(touch, SECONDS)


def peer_us(peer: Callable[..., Any], inputs: list[Any], expected: NDArray[Any]) -> float:
    result = peer(*inputs)
    values = np.asarray(result[0] if isinstance(result, tuple) else result, np.float64)
    np.testing.assert_allclose(values, expected, 1e-2)
    return clock.steady_us(functools.partial(peer, *inputs), SECONDS)


def our_us(
    client: tensord.Client, step: tensord.Step, held: dict[str, Any], places: list[str]
) -> float:
    """Steps of one request follow each other on one core, as the peers' calls do."""
    batches = (client.run([step] * RUNS, held, store=places).steps for _ in range(clock.BATCHES))
    return min(statistics.median(run.seconds for run in batch) for batch in batches) * 1e6


def measure(client: tensord.Client, case: Case) -> tuple[float, float, float]:
    held = {str(i): client.put(str(i), x) for i, x in enumerate(case.inputs)}
    step = case.step(inputs=list(held))
    outputs = list(client.run(step, held))
    places = [f"out{i}" for i in range(len(outputs))]
    ours = our_us(client, step, held, places)
    peers = ((case.numpy, case.inputs), (case.pytorch, [*map(torch.from_numpy, case.inputs)]))
    best = min(peer_us(peer, inputs, outputs[0]) for peer, inputs in peers if peer)
    return ours, floor_us(case.inputs, outputs), best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=int, default=1, help="times the usual size, about 1 MiB")
    parser.add_argument("--only", default="", help="cases whose name matches this pattern")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    with private_daemon("--threads=1") as address, tensord.Client(address) as client:
        chosen = (case for case in cases(arguments.scale) if re.search(arguments.only, case.name))
        times = {case.name: measure(client, case) for case in chosen}

    rows = [
        [name, *map(number, (ours, floor, peer)), f"{ours / floor:.1f}", f"{peer / ours:.2f}"]
        for name, (ours, floor, peer) in times.items()
    ]
    print(f"{machine.describe()}. Times are in microseconds.\n")
    print(*table(["Case", "tensord", "Floor", "Peer", "Floors", "Speed-up"], rows, 1), sep="\n")
    floors = statistics.geometric_mean(ours / floor for ours, floor, _ in times.values())
    speed_up = statistics.geometric_mean(peer / ours for ours, _, peer in times.values())
    print(f"Geometric means: {floors:.2f} floors, and a speed-up of {speed_up:.2f}")


if __name__ == "__main__":
    main()
