"""What a call takes as an input, and how arrays are described."""

import dataclasses
import functools
import operator
import sys
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._protocol import DTYPE_NAMES, Message, fill, message_type

Array: TypeAlias = NDArray[Any]

_View = message_type("View")
_DTYPE_NUMBERS = {name: number for number, name in DTYPE_NAMES.items()}


@dataclasses.dataclass(frozen=True)
class Typed:
    """An array with what NumPy cannot say of it: that its uint16 elements are "bfloat16", or that
    its 8-bit ones are quantized with this (scale, zero point)."""

    array: object
    dtype: str | None = None
    quant: tuple[float, int] | None = None


@dataclasses.dataclass(frozen=True)
class Resident:
    """A tensor that the daemon holds. Index or slice its first axis to get a view of it."""

    name: str
    views: tuple[Message, ...] = ()

    def __getitem__(self, key: int | slice) -> "Resident":
        if not isinstance(key, slice):
            return self._viewed(index=operator.index(key))
        if key.step not in (None, 1):
            raise ValueError(f"step is {key.step}; a view takes every item of its range")
        return self._viewed(range={"begin": key.start, "end": key.stop})

    def reshape(self, *shape: int | Sequence[int]) -> "Resident":
        return self._viewed(reshape={"dims": np.ravel(np.array(shape)).tolist()})

    def _viewed(self, **view: Any) -> "Resident":
        return Resident(self.name, (*self.views, _View(**view)))

    __iter__ = None  # or Python would index it for ever


def _as_array(source: Any) -> Array:
    """Copies nothing that offers its memory."""
    if isinstance(source, np.ma.MaskedArray):
        raise TypeError("a masked array would lose its mask; pass x.data, with mask=~x.mask")
    if isinstance(source, bytes):
        return np.frombuffer(source, np.uint8)
    if hasattr(source, "__dlpack__") and not hasattr(source, "__array__"):
        return np.from_dlpack(source)
    return np.asarray(source)


def describe(source: Any, tensor: Message) -> Array | None:
    """Fills in all of a Tensor but its data, and gives the array that has those, if any."""
    if isinstance(source, Resident):
        tensor.resident = source.name
        tensor.views.extend(source.views)
        return None
    name = None
    if isinstance(source, Typed):
        if source.quant:
            fill(tensor, {"quant": source.quant})
        source, name = source.array, source.dtype
    array: Array
    array, name = (source, name) if type(source) is np.ndarray else _convert(source, name)
    tensor.dtype = _dtype_number(array.dtype, name)
    tensor.shape.extend(array.shape)
    return array


def _convert(source: Any, name: str | None) -> tuple[Array, str | None]:
    torch = sys.modules.get("torch")
    if torch and isinstance(source, torch.Tensor) and source.dtype == torch.bfloat16:
        # NumPy takes these by none of its protocols.
        return _as_array(source.view(torch.int16)).view(np.uint16), name or "bfloat16"
    return _as_array(source), name


@functools.cache  # NumPy takes microseconds to name a type
def _dtype_number(held: np.dtype[Any], given: str | None) -> int:
    name = given or held.name
    if name not in _DTYPE_NUMBERS:
        raise TypeError(f"dtype is {name}; it must be one of {', '.join(_DTYPE_NUMBERS)}")
    if name != held.name and (name, held.name) != ("bfloat16", "uint16"):
        raise TypeError(f"dtype is {name}, but the array holds {held.name}")
    return _DTYPE_NUMBERS[name]


def little_endian(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return dtype if dtype.isnative and np.little_endian else dtype.newbyteorder("<")


def raw_bytes(array: Array) -> NDArray[np.uint8]:
    """Row-major and little-endian. It is a view where the array already is."""
    return np.ascontiguousarray(array, little_endian(array.dtype)).reshape(-1).view(np.uint8)


def numpy_type(number: int) -> str:
    """bfloat16 is ml_dtypes' type once that package is imported, and else uint16."""
    name = DTYPE_NAMES[number]
    return "uint16" if name == "bfloat16" and name not in np.sctypeDict else name
