"""Steps, in the words of graph files. The daemon checks what they mean."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ._protocol import Message, fill, message_type

_Step = message_type("Step")
_BINARY = [name.lower() for name in list(message_type("Binary").Mode.keys())[1:]]
_KINDS = [field.name for field in _Step.DESCRIPTOR.oneofs_by_name["op"].fields]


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
        if op in _BINARY:
            op, options = "binary", {"mode": op, **options}
        elif op == "pool":
            options = _spell_out_pool(**options)
        elif op not in _KINDS:
            raise ValueError(f"op is {op!r}; it must be one of {', '.join(_KINDS + _BINARY)}")
        self.message: Message = _Step(inputs=names(inputs), outputs=names(outputs), backend=backend)
        fill(getattr(self.message, op), options)


def names(given: str | Sequence[str]) -> Sequence[str]:
    return [given] if isinstance(given, str) else given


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
