"""A case or two of each feature: steps as in a graph file, and what PyTorch users would write."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from options.cases import Maker

Array = NDArray[Any]
F = torch.nn.functional

# The inputs' bytes, roughly, and the factor on their first axis.
SIZES = {"tiny": (1_500, 1), "1 MiB": (1_100_000, 1), "10 MiB": (1_100_000, 10)}
MANY = 40
IN_FLIGHT = 8


@dataclasses.dataclass
class Case:
    name: str
    steps: list[dict[str, Any]]
    inputs: dict[str, Array]
    pytorch: Callable[..., Any]
    kind: Literal["call", "stream", "put", "get"] = "call"

    @property
    def outputs(self) -> list[str]:
        return [name for step in self.steps for name in step.get("outputs", ())] or ["x"]

    @property
    def in_flight(self) -> int:
        return IN_FLIGHT if self.kind == "stream" else 1

    @functools.cached_property
    def peer(self) -> Callable[[], Any]:
        return functools.partial(self.pytorch, *map(torch.from_numpy, self.inputs.values()))

    @functools.cached_property
    def expected(self) -> list[Array]:
        result = self.peer()
        return [each.numpy() for each in (result if isinstance(result, tuple) else [result])]

    @property
    def sent(self) -> list[Array]:
        return [] if self.kind == "get" else list(self.inputs.values())

    @property
    def received(self) -> list[Array]:
        return [] if self.kind == "put" else self.expected

    def check(self, data: bytes) -> None:
        """Takes the outputs' bytes, one after the other."""
        ends = np.cumsum([each.nbytes for each in self.expected])
        *parts, rest = np.split(np.frombuffer(data, np.uint8), ends)
        for part, expected in zip(parts, self.expected, strict=True):
            got, flat = part.view(expected.dtype), expected.ravel()
            tolerance = 50 * float(np.finfo(got.dtype).eps) if got.dtype.kind == "f" else 0
            if len(rest) or not (np.array_equal(got, flat) or np.allclose(got, flat, tolerance, 0)):
                raise SystemExit(f"{self.name}: the result is wrong")


def step(op: str, *outputs: str, **options: Any) -> dict[str, Any]:
    return {"op": op, **options} | ({"outputs": outputs} if outputs else {})


def cases(size: str) -> Iterator[Case]:
    size_bytes, scale = SIZES[size]
    make = Maker(scale)

    def planes(channels: int, dtype: str = "float32", parts: int = 1) -> Array:
        side = math.isqrt(size_bytes // (channels * parts * np.dtype(dtype).itemsize))
        return make.data(1, channels, side, side + 1, dtype=dtype)

    x = {"x": planes(12)}
    stem = [step("pool", "y", mode="max", kernel=[3, 3], stride=2, pad=1)]
    yield Case("max pool", stem, x, lambda x: F.max_pool2d(x, 3, 2, 1))
    yield Case(
        "global average",
        [step("pool", "y", mode="avg", **{"global": True})],
        x,
        lambda x: x.mean((2, 3), True),
    )
    places = torch.arange(12 * scale).reshape(-1, 12, 1, 1) * x["x"][0, 0].size
    yield Case(
        "indices",
        [step("pool", "y", "at", mode="max", kernel=[2, 2], indices=True)],
        x,
        lambda x: (lambda y, at: (y, at + places))(*F.max_pool2d(x, 2, return_indices=True)),
    )
    yield Case("argmax", [step("reduce", "y", mode="argmax", axes=1)], x, lambda x: x.argmax(1))
    yield Case(
        "masked sum",
        [step("reduce", "y", mode="sum", axes=2)],
        x | {"mask": make.mask(1, *x["x"].shape[1:])},
        lambda x, mask: (x * mask).sum(2),
    )
    yield Case(
        "int16 max",
        [step("reduce", "y", mode="max", axes=1)],
        {"x": planes(7, "int16") * 300},
        lambda x: x.amax(1),
    )
    yield Case(
        "float64 transpose",
        [step("transpose", "y", axes=[0, 2, 3, 1])],
        {"x": planes(12, "float64")},
        lambda x: x.permute(0, 2, 3, 1).contiguous(),
    )
    yield Case(
        "four steps",
        [
            step("cast", dtype="float32"),
            step("mul", scalar=1 / 64),
            step("pool", mode="avg", kernel=[4, 4]),
            step("softmax", "y", axes=1),
        ],
        {"x": planes(3, "uint8") * 2},
        lambda x: F.avg_pool2d(x.float() / 64, 4).softmax(1),
    )
    many = {f"x{i}": planes(1, parts=MANY) for i in range(MANY)}
    yield Case(
        f"{MANY} inputs",
        [step("sigmoid", f"y{name}", inputs=name) for name in many],
        many,
        lambda *inputs: tuple(map(torch.sigmoid, inputs)),
    )
    yield Case("put", [], x, torch.clone, "put")
    yield Case("get", [], x, torch.clone, "get")
    yield Case("stream", stem, x, lambda x: F.max_pool2d(x, 3, 2, 1), "stream")
