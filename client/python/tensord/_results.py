"""What calls give back."""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

from ._tensors import Array


class StepReport(NamedTuple):
    backend: str
    device: str
    seconds: float


@dataclasses.dataclass(frozen=True)
class Results:
    """The outputs that were not stored, by position or by name."""

    arrays: list[Array]
    names: list[str]
    steps: list[StepReport]

    def __getitem__(self, key: int | str) -> Array:
        if isinstance(key, str):
            return dict(zip(self.names, self.arrays, strict=True))[key]
        return self.arrays[key]

    def __iter__(self) -> Iterator[Array]:
        return iter(self.arrays)

    def __len__(self) -> int:
        return len(self.arrays)


@dataclasses.dataclass(frozen=True)
class Stored:
    name: str
    dtype: str
    shape: tuple[int, ...]
    ttl: float | None  # seconds that are left


@dataclasses.dataclass(frozen=True)
class Backend:
    name: str
    device: str
    description: str
    problem: str | None  # why it is not available
