"""Prints a table of the time of a whole call, from an array to an array."""

import asyncio
import functools
from collections.abc import Callable, Iterator
from typing import Any

import clock
import machine
import numpy as np
import tensord
import torch
from private import private_daemon
from tables import number, table

SECONDS = 0.15
F = torch.nn.functional

# What each op is called, our method and its arguments, and PyTorch's.
OPS: dict[str, tuple[str, dict[str, Any], Callable[[Any], Any]]] = {
    "max 3x3, stride 2": (
        "pool",
        {"mode": "max", "kernel": (3, 3), "stride": 2, "pad": 1},
        lambda x: F.max_pool2d(x, 3, 2, 1),
    ),
    "avg 2x2": ("pool", {"mode": "avg", "kernel": (2, 2)}, lambda x: F.avg_pool2d(x, 2)),
    "global avg": ("pool", {"mode": "avg", "global_": True}, lambda x: x.mean((2, 3), True)),
    "argmax of channels": ("reduce", {"mode": "argmax", "axes": 1}, lambda x: x.argmax(1)),
}
SHAPES = [(1, 8, 16, 16), (1, 64, 112, 112), (10, 64, 112, 112)]


def measure(call: Callable[[], object]) -> float:
    call()
    clock.settle()
    return clock.steady_us(call, SECONDS)


def rows(address: str) -> Iterator[list[str]]:
    async def open_async() -> tensord.AsyncClient:
        return tensord.AsyncClient(address)

    loop = asyncio.new_event_loop()
    client, later = tensord.Client(address), loop.run_until_complete(open_async())

    def awaited(method: str, x: object, options: dict[str, Any]) -> object:
        return loop.run_until_complete(getattr(later, method)(x, **options))

    for shape in SHAPES:
        x = np.random.default_rng(1).random(shape, np.float32)
        in_place = client.empty(shape)
        in_place[...] = x
        for name, (method, options, peer) in OPS.items():
            call = functools.partial(getattr(client, method), **options)
            np.testing.assert_allclose(call(x), peer(torch.from_numpy(x)), rtol=1e-5)
            ours = [measure(functools.partial(call, each)) for each in (x, in_place)]
            ours.append(measure(functools.partial(awaited, method, x, options)))
            theirs = []
            for threads in {1, machine.processors()}:
                torch.set_num_threads(threads)
                theirs.append(measure(functools.partial(peer, torch.from_numpy(x))))
            times = map(number, (*ours, min(theirs)))
            yield [f"{x.nbytes >> 10:,} KiB", name, *times, f"{min(theirs) / ours[0]:.2f}"]
    client.close()
    loop.run_until_complete(later.close())


if __name__ == "__main__":
    header = [
        "Input",
        "Op",
        "Client",
        "From `empty`",
        "AsyncClient",
        "PyTorch",
        "Client's speed-up",
    ]
    print(f"{machine.describe()}, PyTorch {torch.__version__}. Times are in microseconds.\n")
    with private_daemon() as served:
        print(*table(header, list(rows(served)), 2), sep="\n")
