"""Steps, in the words of graph files. The daemon checks what they mean."""

import functools
import pickle
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._protocol import Request, fill, message_type

_BINARY = [name.lower() for name in list(message_type("Binary").Mode.keys())[1:]]
_KINDS = [field.name for field in message_type("Step").DESCRIPTOR.oneofs_by_name["op"].fields]


class Step:
    """One op of a graph, such as Step("pool", mode="max", kernel=(2, 2)) or Step("add", scalar=1).

    It takes the fields of a step in a graph file, with `global_` as another name for `global`.
    """

    def __init__(
        self,
        op: str,
        *,
        inputs: str | Sequence[str] = (),
        outputs: str | Sequence[str] = (),
        backend: str | None = None,
        comment: str | None = None,
        **options: Any,
    ) -> None:
        fields = op, names(inputs), names(outputs), backend, options
        try:
            key = pickle.dumps(fields)
        except (pickle.PicklingError, TypeError, AttributeError):  # such as a generator
            self.encoded = _encode(*fields)
        else:
            self.encoded = _recall(key)


@functools.lru_cache(1024)
def _recall(key: bytes) -> bytes:
    """Encoding a step takes longer than running a small one. Pickles make the keys, since options
    may be lists, and since 0 == -0.0 == False."""
    return _encode(*pickle.loads(key))


def _encode(
    op: str, inputs: list[str], outputs: list[str], backend: str | None, options: dict[str, Any]
) -> bytes:
    """As a request of that one step. Protobuf joins such requests when their bytes are joined."""
    if op in _BINARY:
        op, options = "binary", {"mode": op, **options}
    elif op == "pool":
        options = _spell_out_pool(**options)
    elif op not in _KINDS:
        raise ValueError(f"op is {op!r}; it must be one of {', '.join(_KINDS + _BINARY)}")
    request = Request()
    fill(getattr(request.steps.add(inputs=inputs, outputs=outputs, backend=backend), op), options)
    return bytes(request.SerializeToString())


def names(given: str | Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _spell_out_pool(
    pad: Any = None, ceil: bool | str | None = None, global_: Any = None, **options: Any
) -> dict[str, Any]:
    global_ = options.pop("global", global_)
    if global_:
        is_flag = isinstance(global_, bool | np.bool_)
        options |= {"is_global": True, "global_axes": None if is_flag else global_}
    if ceil:
        options["rounding"] = f"ceil_{ceil}" if isinstance(ceil, str) else "ceil"
    if isinstance(pad, str):
        options["padding"] = pad
    elif np.ndim(pad) > 1:  # numpy.pad's pairs would pass for begins and ends
        raise ValueError(f"pad is {pad!r}; it must be flat, with all begins and then all ends")
    elif pad is not None:
        pads, axes = np.ravel(pad).tolist(), np.size(options.get("kernel", 0))
        begins, ends = (pads[:axes], pads[axes:]) if len(pads) == 2 * axes else (pads, pads)
        options |= {"pad_begin": begins, "pad_end": ends}
    return options
