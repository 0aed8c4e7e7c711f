"""The other libraries. Each module has a VERSION, and `forms`, its ways to compute a case."""

import dataclasses
from collections.abc import Callable

from ..case import Array

# The name in results, and the module. oneDNN is first, or PyTorch's OpenMP would be loaded.
MODULES = {
    "oneDNN": "onednn",
    "ONNX Runtime": "ort",
    "PyTorch": "pytorch",
    "NumPy": "ufuncs",
    "OpenVINO": "vino",
    "OpenCV": "opencv",
}
MAIN = ("oneDNN", "ONNX Runtime", "PyTorch", "NumPy")


class UnsupportedError(Exception):
    """The library has no way to do this."""


@dataclasses.dataclass
class Call:
    """`result` is where `run` writes. Without it, `run` returns what `read` makes an array of."""

    run: Callable[[], object]
    result: Array | None = None
    read: Callable[..., Array] | None = None


@dataclasses.dataclass
class Form:
    """`prepare` does all the setup. A rewritten form is one that only a keen user would find."""

    name: str
    prepare: Callable[[], Call]
    rewritten: bool = False
