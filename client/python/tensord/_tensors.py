"""What a call takes as an input, and how arrays are described."""

import dataclasses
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


def as_array(source: Any) -> Array:
    """Copies nothing that offers its memory."""
    if isinstance(source, np.ma.MaskedArray):
        raise TypeError("a masked array would lose its mask; pass x.data, with mask=~x.mask")
    if isinstance(source, bytes):
        return np.frombuffer(source, np.uint8)
    if hasattr(source, "__dlpack__") and not hasattr(source, "__array__"):
        return np.from_dlpack(source)
    return np.asarray(source)


def describe(source: object, tensor: Message) -> Array | None:
    """Fills in all of a Tensor but its data, and gives the array that has those, if any."""
    if isinstance(source, Resident):
        tensor.resident = source.name
        tensor.views.extend(source.views)
        return None
    typed = source if isinstance(source, Typed) else Typed(source)
    torch = sys.modules.get("torch")
    if torch and isinstance(typed.array, torch.Tensor) and typed.array.dtype == torch.bfloat16:
        # NumPy takes these by none of its protocols.
        bits = as_array(typed.array.view(torch.int16)).view(np.uint16)
        typed = Typed(bits, typed.dtype or "bfloat16", typed.quant)
    array = as_array(typed.array)
    name = typed.dtype or array.dtype.name
    if name not in _DTYPE_NUMBERS:
        raise TypeError(f"dtype is {name}; it must be one of {', '.join(_DTYPE_NUMBERS)}")
    if name != array.dtype.name and (name, array.dtype.name) != ("bfloat16", "uint16"):
        raise TypeError(f"dtype is {name}, but the array holds {array.dtype.name}")
    tensor.dtype = _DTYPE_NUMBERS[name]
    tensor.shape.extend(array.shape)
    if typed.quant:
        fill(tensor, {"quant": typed.quant})
    return array


def raw_bytes(array: Array) -> NDArray[np.uint8]:
    """Row-major and little-endian. It is a view where the array already is."""
    return np.ascontiguousarray(array, array.dtype.newbyteorder("<")).reshape(-1).view(np.uint8)


def numpy_type(name: str) -> np.dtype[Any]:
    """bfloat16 is ml_dtypes' type once that package is imported, and else uint16."""
    return np.dtype("uint16" if name == "bfloat16" and name not in np.sctypeDict else name)
