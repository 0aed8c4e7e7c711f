"""The sets of cases."""

import dataclasses
import json
import math
import random
from pathlib import Path
from typing import TypeVar

from .case import Case, Shape

T = TypeVar("T")

LISTED = Path(__file__).parent.parent / "cases.jsonl"
LEAST_BYTES, MOST_BYTES = 30e3, 30e6

# Each maps a choice to its weight.
DTYPES = {
    "float32": 10, "float16": 2, "bfloat16": 1, "float64": 2,
    "uint8": 3, "int8": 1, "int16": 1, "uint16": 1, "int32": 1,
}  # fmt: skip
EXACT_MODES = {
    "sum": 4,
    "mean": 3,
    "max": 3,
    "min": 2,
    "argmax": 2,
    "argmin": 1,
    "all": 1,
    "any": 1,
}
FLOAT_MODES = dict.fromkeys(
    ["product", "l1", "l2", "sumsq", "logsum", "logsumexp", "var", "std"], 2
)


def read(path: Path) -> list[Case]:
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    return [Case.from_json(json.loads(line)) for line in lines if line.strip()]


def enlarged(case: Case) -> Case:
    return dataclasses.replace(
        case, name=f"{case.name}-x10", shape=(case.shape[0] * 10, *case.shape[1:])
    )


class Sampler(random.Random):
    """Draws ops that real programs might run, without favouring round sizes."""

    def weighted(self, weights: dict[T, int]) -> T:
        return self.choices(list(weights), list(weights.values()))[0]

    def scale(self, low: float, high: float) -> int:
        return round(math.exp(self.uniform(math.log(low), math.log(high))))

    def channels(self) -> int:
        kinds = [self.randint(1, 5), self.scale(6, 300), 16 * self.scale(1, 48)]
        return self.choice(kinds)

    def window(self, rank: int, mode: str) -> tuple[int, int, int, int]:
        """The kernel, stride, dilation and pad of one axis."""
        kind = self.weighted({"tiles": 3, "strided": 3, "dense": 3, "large": 2, "dilated": 1})
        small = self.randint(2, 3) if rank == 3 else self.weighted({2: 3, 3: 5, 4: 1, 5: 2, 7: 1})
        if kind == "tiles":
            return small, small, 1, 0
        if kind == "dilated" and mode != "l2":
            return small, self.randint(1, 2), self.randint(2, 4), self.choice([0, small // 2])
        kernel = (
            self.scale(*{1: (9, 200), 2: (8, 25), 3: (4, 7)}[rank]) if kind == "large" else small
        )
        stride = {"dense": 1, "large": self.choice([1, 2, kernel // 2])}.get(kind, 2)
        return kernel, stride, 1, self.choice([0, kernel // 2])

    def pool(self, name: str, dtype: str) -> Case:
        rank = self.weighted({1: 2, 2: 7, 3: 2})
        mode = self.weighted({"max": 5, "avg": 4, "l2": "float" in dtype})
        windows = [self.window(rank, mode)] * rank
        if self.random() < 0.2:
            windows[0] = self.window(rank, mode)
        kernel, stride, dilation, pad = zip(*windows, strict=True)
        side = self.scale(*{1: (50, 200_000), 2: (6, 1500), 3: (6, 130)}[rank])
        plane = tuple(
            max(k * d + 1, round(side * self.uniform(0.7, 1.4))) for k, _, d, _ in windows
        )
        if mode != "l2" and math.prod(plane) < 4000 and self.random() < 0.15:
            kernel, stride, dilation, pad = plane, (1,) * rank, (1,) * rank, (0,) * rank
        layout = self.choice(["nchw", "nhwc"])
        batch, channels = self.choice([1, self.scale(1, 32)]), self.channels()
        shape = (batch, channels, *plane) if layout == "nchw" else (batch, *plane, channels)
        return Case(name, "pool", mode, dtype, shape, layout, kernel, stride, dilation, pad)

    def reduction(self, name: str, dtype: str) -> Case:
        rank = self.weighted({1: 1, 2: 4, 3: 4, 4: 4, 5: 1})
        longest = MOST_BYTES ** (1.4 / max(rank, 1.4))
        shape: Shape = tuple(
            self.randint(2, 5) if self.random() < 0.2 else self.scale(6, longest)
            for _ in range(rank)
        )
        mode = self.weighted(EXACT_MODES | FLOAT_MODES if "float" in dtype else EXACT_MODES)
        count = 1 if mode.startswith("arg") else self.choice([1, self.randint(1, rank)])
        axes = tuple(sorted(self.sample(range(rank), count)))
        return Case(name, "reduce", mode, dtype, shape, axes=axes)

    def case(self, name: str) -> Case:
        """Draws the size first, so that sizes are spread evenly on a logarithmic scale."""
        draw = self.choice([self.pool, self.reduction])
        dtype, size = self.weighted(DTYPES), self.scale(LEAST_BYTES, MOST_BYTES)
        while True:
            case = draw(name, dtype)
            fits = 0.7 < math.prod(case.shape) * case.input_type.itemsize / size < 1.4
            overflows = dtype == "float16" and case.mode in FLOAT_MODES and case.folded > 50_000
            if fits and not overflows:
                return case


def named(name: str, seed: int, count: int) -> list[Case]:
    """`listed`, `large`, `random`, or a file of cases."""
    if name == "listed":
        return read(LISTED)
    if name == "large":
        return [enlarged(case) for case in read(LISTED)]
    if name == "random":
        sampler = Sampler(seed)
        return [sampler.case(f"random-{seed}-{i:03}") for i in range(count)]
    return read(Path(name))
