"""One op on one tensor: its shapes, its data, and what counts as the same result."""

import dataclasses
import itertools
import math
import mmap
import zlib
from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]

HUGE_PAGE = 2 << 20
TOLERANCES = {"float16": 4e-3, "bfloat16": 3e-2, "float32": 1e-3, "float64": 1e-10}


def allocate(shape: Sequence[int], dtype: DTypeLike, offset: int = 0) -> Array:
    """A tensor that starts `offset` bytes into a huge page, with padding after it."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = mmap.mmap(-1, offset + size + 3 * HUGE_PAGE, mmap.MAP_PRIVATE)
    memory.madvise(mmap.MADV_HUGEPAGE)
    raw = np.frombuffer(memory, np.uint8)
    start = -raw.ctypes.data % HUGE_PAGE + offset
    return raw[start : start + size].view(dtype).reshape(shape)


@dataclasses.dataclass(frozen=True)
class Case:
    """A line of cases.jsonl. Pads are symmetric, and averages leave them out."""

    name: str
    op: str
    mode: str
    dtype: str
    shape: Shape
    layout: str = "nchw"
    kernel: Shape = ()
    stride: Shape = ()
    dilation: Shape = ()
    pad: Shape = ()
    axes: Shape = ()

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Case":
        given: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value for key, value in fields.items()
        }
        if "kernel" in given:
            ones = (1,) * len(given["kernel"])
            given = {"stride": given["kernel"], "dilation": ones, "pad": (0,) * len(ones)} | given
        return cls(**given)

    def to_json(self) -> dict[str, Any]:
        fields = {key: value for key, value in dataclasses.asdict(self).items() if value}
        if self.op == "reduce":
            del fields["layout"]
        return fields

    def describe(self) -> str:
        def joined(values: Shape) -> str:
            return "x".join(map(str, values))

        text = f"{self.op} {self.mode} {self.dtype} {joined(self.shape)}"
        if self.op == "reduce":
            return f"{text} axes {','.join(map(str, self.axes))}"
        text += f" {self.layout} k{joined(self.kernel)} s{joined(self.stride)} p{joined(self.pad)}"
        return f"{text} d{joined(self.dilation)}" if self.dilated else text

    @property
    def channels_last(self) -> bool:
        return self.layout == "nhwc"

    @property
    def dilated(self) -> bool:
        return any(step > 1 for step in self.dilation)

    @property
    def is_float(self) -> bool:
        return self.dtype in TOLERANCES

    @property
    def spatial_axes(self) -> range:
        end = len(self.shape) - self.channels_last
        return range(end - len(self.kernel), end)

    @property
    def to_channels_first(self) -> Shape:
        """The transposition from channels last."""
        return (0, len(self.shape) - 1, *range(1, len(self.shape) - 1))

    @property
    def to_channels_last(self) -> Shape:
        return (0, *range(2, len(self.shape)), 1)

    @property
    def folded(self) -> int:
        """How many elements make one output."""
        return math.prod(self.kernel or [self.shape[axis] for axis in self.axes])

    @property
    def output_shape(self) -> Shape:
        """Reduced axes are kept, as 1."""
        shape = [1 if axis in self.axes else size for axis, size in enumerate(self.shape)]
        for i, axis in enumerate(self.spatial_axes):
            span = self.dilation[i] * (self.kernel[i] - 1) + 1
            shape[axis] = (shape[axis] + 2 * self.pad[i] - span) // self.stride[i] + 1
        return tuple(shape)

    @property
    def input_type(self) -> np.dtype[Any]:
        return np.dtype(ml_dtypes.bfloat16 if self.dtype == "bfloat16" else self.dtype)

    @property
    def output_type(self) -> np.dtype[Any]:
        if self.mode in ("all", "any"):
            return np.dtype(bool)
        if self.mode in ("argmax", "argmin"):
            return np.dtype(np.int64)
        if self.op == "pool" or self.is_float or self.mode in ("max", "min"):
            return self.input_type
        if self.mode in ("sum", "product", "l1", "sumsq"):
            return np.dtype(np.uint64 if self.input_type.kind == "u" else np.int64)
        return np.dtype(np.float64)

    def merged(self) -> "Case":
        """The same reduction, with neighbouring axes of one kind joined and those of 1 dropped."""
        axes = [(axis in self.axes, size) for axis, size in enumerate(self.shape) if size > 1]
        runs = [
            (reduced, math.prod(size for _, size in run))
            for reduced, run in itertools.groupby(axes, key=lambda axis: axis[0])
        ]
        return dataclasses.replace(
            self,
            shape=tuple(size for _, size in runs),
            axes=tuple(axis for axis, (reduced, _) in enumerate(runs) if reduced),
        )

    def as_reduction(self) -> "Case | None":
        """The op as a merged reduction, which pooling is if it takes whole planes."""
        if self.op == "reduce":
            return self.merged()
        plane = tuple(self.shape[axis] for axis in self.spatial_axes)
        if self.kernel != plane or any(self.pad) or self.mode not in ("max", "avg"):
            return None
        mode = "mean" if self.mode == "avg" else "max"
        axes = tuple(self.spatial_axes)
        return Case(self.name, "reduce", mode, self.dtype, self.shape, axes=axes).merged()

    def window_sizes(self) -> Array:
        """The real elements in each window, shaped to broadcast over the output."""
        sizes = np.ones([1] * len(self.shape), np.int64)
        for i, axis in enumerate(self.spatial_axes):
            starts = np.arange(self.output_shape[axis]) * self.stride[i] - self.pad[i]
            taps = starts[:, None] + np.arange(self.kernel[i]) * self.dilation[i]
            real = ((taps >= 0) & (taps < self.shape[axis])).sum(1)
            sizes = sizes * real.reshape(-1, *[1] * (len(self.shape) - axis - 1))
        return sizes

    def make_input(self) -> Array:
        random = np.random.default_rng(zlib.crc32(self.name.encode()))
        tensor = allocate(self.shape, self.input_type)
        if self.mode in ("all", "any"):
            # Half of the outputs are true, so that stopping early neither always nor never pays.
            tensor[...] = self.mode == "all"
            deciding = max(1, round(tensor.size * math.log(2) / self.folded))
            tensor.flat[random.integers(tensor.size, size=deciding)] = self.mode == "any"
        elif self.is_float:
            unit = random.random(self.shape, np.float64 if self.dtype == "float64" else np.float32)
            if self.mode == "product":
                tensor[...] = np.exp((unit - 0.5) / math.sqrt(self.folded))
            else:
                tensor[...] = unit + 0.01 if self.mode == "logsum" else 2 * unit - 1
        elif self.dtype == "bool":
            tensor[...] = random.integers(2, size=self.shape, dtype=np.uint8)
        else:
            limits = np.iinfo(tensor.dtype)
            low, high = max(limits.min, -(1 << 15)), min(limits.max, (1 << 16) - 1)
            tensor[...] = random.integers(low, high, self.shape, tensor.dtype, endpoint=True)
        return tensor

    def make_output(self) -> Array:
        # Half a page from the input, so that loads never wait on stores to a like address.
        return allocate(self.output_shape, self.output_type, offset=2048)

    def agrees(self, result: Array, expected: Array) -> bool:
        """Peers round sooner than we do, and break ties otherwise; both are allowed."""
        if result.size != expected.size:
            return False
        result = result.reshape(expected.shape)
        if np.array_equal(result, expected):
            return True
        if self.op == "pool" and self.mode != "max" and not self.is_float:
            allowed = 1.0
        elif expected.dtype.name in TOLERANCES and self.mode not in ("max", "min"):
            typical = self.folded ** {"sum": 0.5, "mean": -0.5, "avg": -0.5}.get(self.mode, 0)
            tolerance = TOLERANCES[self.dtype if self.is_float else "float32"]
            allowed = tolerance * max(typical, float(np.abs(expected).max()))
        else:
            return False
        return bool(np.abs(np.subtract(result, expected, dtype=np.float64)).max() <= allowed)
