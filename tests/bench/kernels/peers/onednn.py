"""oneDNN 3, through its C API."""

import ctypes
import functools
import math
import os
import weakref
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ..case import Array, Case, allocate
from . import Call, Form, UnsupportedError

dnnl = ctypes.CDLL(f"{os.environ['BENCH_ONEDNN']}/lib/libdnnl.so")
dnnl.dnnl_version.restype = ctypes.POINTER(ctypes.c_int * 3)
VERSION = ".".join(map(str, dnnl.dnnl_version().contents))

# From dnnl_types.h and dnnl_common_types.h.
TYPES = {"float16": 1, "bfloat16": 2, "float32": 3, "int32": 4, "int8": 5, "uint8": 6, "float64": 7}
POOLING = {"max": 0x1FF, "avg": 0x3FF}
MAX, MIN, SUM, MUL, MEAN, _, NORM, _, POWER_SUM = range(0x2FFF2, 0x2FFFB)
CPU, IN_ORDER, INFERENCE, SOURCE, DESTINATION = 1, 1, 96, 1, 17

# The algorithm and its power.
REDUCTIONS = {
    "max": (MAX, 0), "min": (MIN, 0), "sum": (SUM, 0), "product": (MUL, 0), "mean": (MEAN, 0),
    "l1": (POWER_SUM, 1), "l2": (NORM, 2), "sumsq": (POWER_SUM, 2),
}  # fmt: skip


class Handle(ctypes.c_void_p):
    """An object of the library, made by dnnl_FUNCTION and destroyed with the handle."""

    def __init__(self, kind: str, function: str, *arguments: object) -> None:
        super().__init__()
        status = getattr(dnnl, f"dnnl_{function}")(ctypes.byref(self), *arguments)
        if status != 0:
            raise UnsupportedError(f"dnnl_{function} gives status {status}")
        destroy = getattr(dnnl, f"dnnl_{kind}_destroy")
        weakref.finalize(self, destroy, ctypes.c_void_p(self.value)).atexit = False


class Argument(ctypes.Structure):
    _fields_ = (("role", ctypes.c_int), ("memory", ctypes.c_void_p))


engine = Handle("engine", "engine_create", CPU, ctypes.c_size_t(0))
stream = Handle("stream", "stream_create", engine, IN_ORDER)


def dims(values: Sequence[int]) -> "ctypes.Array[ctypes.c_int64]":
    return (ctypes.c_int64 * 12)(*values)


def layout(tensor: Array) -> Handle:
    if tensor.dtype.name not in TYPES:
        raise UnsupportedError(f"no {tensor.dtype.name}")
    strides = [stride // tensor.itemsize for stride in tensor.strides]
    described = (tensor.ndim, dims(tensor.shape), TYPES[tensor.dtype.name], dims(strides))
    return Handle("memory_desc", "memory_desc_create_with_strides", *described)


def bind(kind: str, x: Array, y: Array, *arguments: object) -> Callable[[], object]:
    """A primitive from `x` to `y`. On a CPU it has finished when the call returns."""
    plan = Handle("primitive_desc", f"{kind}_primitive_desc_create", *arguments, None)
    primitive = Handle("primitive", "primitive_create", plan)
    memories = [Handle("memory", "memory_create", layout(t), engine, t.ctypes) for t in (x, y)]
    bound = (Argument * 2)(Argument(SOURCE, memories[0]), Argument(DESTINATION, memories[1]))
    call = functools.partial(dnnl.dnnl_primitive_execute, primitive, stream, 2, bound)
    vars(call)["borrowed"] = (memories, x, y)
    return call


def pooling(case: Case, x: Array, y: Array) -> Callable[[], object]:
    """Takes views with their channels first, however they are stored."""
    if case.mode not in POOLING:
        raise UnsupportedError(f"no {case.mode} pooling")
    gaps = [step - 1 for step in case.dilation]
    window = map(dims, (case.stride, case.kernel, gaps, case.pad, case.pad))
    algorithm = POOLING[case.mode]
    return bind(
        "pooling_forward", x, y, engine, INFERENCE, algorithm, layout(x), layout(y), *window
    )


def channels_first(case: Case, tensor: Array) -> Array:
    return tensor.transpose(case.to_channels_first) if case.channels_last else tensor


def pool(case: Case, x: Array, y: Array) -> Call:
    return Call(pooling(case, channels_first(case, x), channels_first(case, y)), y)


def pool_reordered(case: Case, x: Array, y: Array) -> Call:
    def other_layout(view: Array) -> Array:
        if case.channels_last:
            return allocate(view.shape, view.dtype)
        stored = allocate(view.transpose(case.to_channels_last).shape, view.dtype)
        return stored.transpose(case.to_channels_first)

    def reorder(source: Array, target: Array) -> Callable[[], object]:
        return bind("reorder", source, target, layout(source), engine, layout(target), engine)

    first, last = channels_first(case, x), channels_first(case, y)
    second, third = other_layout(first), other_layout(last)
    steps = [reorder(first, second), pooling(case, second, third), reorder(third, last)]
    return Call(lambda: [step() for step in steps], y)


def reduce(case: Case, x: Array, y: Array) -> Call:
    if case.mode not in REDUCTIONS:
        raise UnsupportedError(f"no {case.mode}")
    if y.dtype.name not in TYPES and not case.is_float:  # it has no 64-bit results
        y = allocate(y.shape, np.float32 if y.dtype.kind == "f" else np.int32)
    x, y = x.reshape(case.shape), y.reshape(case.output_shape)
    algorithm, power = REDUCTIONS[case.mode]
    numbers = ctypes.c_float(power), ctypes.c_float(0)
    return Call(bind("reduction", x, y, engine, algorithm, layout(x), layout(y), *numbers), y)


def reduce_by_pooling(case: Case, x: Array, y: Array) -> Call:
    (axis,) = case.axes
    shape = (math.prod(case.shape[:axis]), case.shape[axis], math.prod(case.shape[axis + 1 :]))
    mode = "avg" if case.mode == "mean" else case.mode
    window = Case(case.name, "pool", mode, case.dtype, shape, "nhwc", shape[1:2], (1,), (1,), (0,))
    return pool(window, x.reshape(shape), y.reshape(window.output_shape))


def forms(case: Case, x: Array, y: Array, threads: int) -> Iterator[Form]:
    dnnl.omp_set_num_threads(threads)
    if case.op == "pool":
        yield Form("pooling", lambda: pool(case, x, y))
        yield Form("reordered", lambda: pool_reordered(case, x, y))
    if merged := case.as_reduction():
        yield Form("reduction", lambda: reduce(merged, x, y))
        if case.op == "reduce" and case.mode in ("max", "mean") and len(merged.axes) == 1:
            yield Form("as pooling", lambda: reduce_by_pooling(merged, x, y), rewritten=True)
