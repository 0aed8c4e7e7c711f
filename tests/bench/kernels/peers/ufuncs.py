"""NumPy, which has one thread. It has no pooling, so that is whole-array steps on slices."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..case import Array, Case, allocate
from . import Call, Form

VERSION = np.__version__
SERIAL = True

FOLDS: dict[str, np.ufunc] = {
    "sum": np.add, "mean": np.add, "product": np.multiply, "max": np.maximum, "min": np.minimum,
    "all": np.logical_and, "any": np.logical_or,
}  # fmt: skip
SHORT_AXIS = 8

Step = Callable[[], object]


def in_turn(steps: list[Step], y: Array) -> Call:
    return Call(lambda: [step() for step in steps], y)


def along(axis: int, index: slice) -> tuple[slice, ...]:
    return (*[slice(None)] * axis, index)


def accumulator(case: Case) -> np.dtype[Any]:
    """The narrowest type that sums the case's windows safely."""
    if case.is_float:
        return np.dtype(np.float64 if case.dtype == "float64" else np.float32)
    limits = np.iinfo(case.input_type)
    return np.promote_types(
        case.input_type, np.min_scalar_type((limits.min or limits.max) * case.folded)
    )


def pool_axis(case: Case, i: int, fold: np.ufunc, x: Array, y: Array) -> Iterator[Step]:
    """Folds each tap into the outputs for which it is no padding."""
    axis, stride = case.spatial_axes[i], case.stride[i]
    taps = []
    for tap in range(case.kernel[i]):
        offset = tap * case.dilation[i] - case.pad[i]
        first = max(0, -(offset // stride))
        end = min(y.shape[axis], (x.shape[axis] - 1 - offset) // stride + 1)
        source = x[along(axis, slice(first * stride + offset, None, stride))]
        taps.append((source[along(axis, slice(end - first))], y[along(axis, slice(first, end))]))
    taps.sort(key=lambda tap: -tap[1].size)
    whole = [source for source, target in taps[:2] if target.size == y.size]
    if len(whole) == 2:
        yield functools.partial(fold, *whole, out=y, dtype=y.dtype)
    elif whole:
        yield functools.partial(np.copyto, y, whole[0])
    else:
        lowest = -np.inf if y.dtype.kind == "f" else np.iinfo(y.dtype).min
        yield functools.partial(y.fill, 0 if fold is np.add else lowest)
    for source, target in taps[len(whole) :]:
        yield functools.partial(fold, target, source, out=target)


def pool(case: Case, x: Array, y: Array) -> Call:
    steps: list[Step] = []
    narrow = case.dtype in ("float16", "bfloat16")  # their own arithmetic is scalar
    working = x.dtype if case.mode == "max" and not narrow else accumulator(case)
    if case.mode == "l2" or narrow:
        staged = allocate(x.shape, working)
        op = np.square if case.mode == "l2" else np.positive
        steps.append(functools.partial(op, x, out=staged, dtype=working))
        x = staged
    for i, axis in enumerate(case.spatial_axes):
        shape = (*y.shape[: axis + 1], *x.shape[axis + 1 :])
        last = axis == case.spatial_axes[-1]
        target = y if last and working == y.dtype else allocate(shape, working)
        steps += pool_axis(case, i, np.maximum if case.mode == "max" else np.add, x, target)
        x = target
    if case.mode != "max":
        sizes = case.window_sizes() if any(case.pad) else np.array(case.folded)
        divide = np.divide if case.is_float else np.floor_divide
        steps.append(functools.partial(divide, x, sizes.astype(working), out=x))
    if case.mode == "l2":
        steps.append(functools.partial(np.sqrt, x, out=x))
    if x is not y:
        steps.append(functools.partial(np.copyto, y, x, casting="unsafe"))
    return in_turn(steps, y)


def reduce(case: Case, x: Array, y: Array, widen: bool) -> Call:
    x, y = x.reshape(case.shape), y.reshape(case.output_shape)
    kept: dict[str, Any] = {"axis": case.axes, "keepdims": True}

    def log_sum_exp(v: Array) -> Array:
        peak = v.max(**kept)
        return np.asarray(np.log(np.exp(v - peak).sum(**kept)) + peak)

    composed: dict[str, Callable[[Array], Array]] = {
        "l1": lambda v: np.abs(v).sum(**kept),
        "l2": lambda v: np.sqrt(np.square(v).sum(**kept)),
        "sumsq": lambda v: np.square(v).sum(**kept),
        "logsum": lambda v: np.log(v.sum(**kept)),
        "logsumexp": log_sum_exp,
    }
    if case.mode.startswith("arg"):
        kept["axis"] = case.axes[0]
    plain = FOLDS[case.mode].reduce if case.mode in FOLDS and case.mode != "mean" else None
    method = plain or getattr(np, case.mode, None)
    if method and not widen and (plain or case.mode != "mean" or y.dtype.kind == "f"):
        return Call(functools.partial(method, x, out=y, **kept), y)
    op = functools.partial(method, **kept) if method else composed[case.mode]
    if widen:
        return Call(lambda: np.copyto(y, op(x.astype(np.float32)), casting="unsafe"), y)
    return Call(lambda: op(x), read=np.asarray)


def reduce_by_axis(case: Case, x: Array, y: Array) -> Call:
    """Outermost first, and a short axis slice by slice, since inner loops want to be long."""
    x, y = x.reshape(case.shape), y.reshape(case.output_shape)
    fold = FOLDS[case.mode]
    steps: list[Step] = []
    for axis in case.axes:
        shape = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
        target = y if axis == case.axes[-1] else allocate(shape, y.dtype)
        if x.shape[axis] <= SHORT_AXIS:
            first, second, *rest = np.split(x, x.shape[axis], axis)
            steps.append(functools.partial(fold, first, second, out=target, dtype=y.dtype))
            steps += [functools.partial(fold, target, part, out=target) for part in rest]
        else:
            steps.append(functools.partial(fold.reduce, x, axis, y.dtype, target, keepdims=True))
        x = target
    if case.mode == "mean":
        steps.append(functools.partial(np.divide, y, case.folded, out=y))
    return in_turn(steps, y)


def einsum(case: Case, x: Array, y: Array) -> Call:
    axes = list(range(len(case.shape)))
    kept = [axis for axis in axes if axis not in case.axes]
    x, target = x.reshape(case.shape), y.reshape([case.shape[axis] for axis in kept])
    operands = [x, axes] * (2 if case.mode in ("sumsq", "l2") else 1)
    steps: list[Step] = [functools.partial(np.einsum, *operands, kept, out=target)]
    if case.mode == "mean":
        steps.append(functools.partial(np.divide, y, case.folded, out=y))
    if case.mode == "l2":
        steps.append(functools.partial(np.sqrt, y, out=y))
    return in_turn(steps, y)


def forms(case: Case, x: Array, y: Array, _threads: int) -> Iterator[Form]:
    merged = case.as_reduction()
    if not merged:
        yield Form("slices by axis", lambda: pool(case, x, y), rewritten=True)
        return
    yield Form("reduce", lambda: reduce(merged, x, y, widen=False))
    if case.dtype in ("float16", "bfloat16"):
        yield Form("reduce as float32", lambda: reduce(merged, x, y, widen=True))
        return
    if merged.mode in FOLDS and (len(merged.axes) > 1 or merged.folded <= SHORT_AXIS):
        yield Form("by axis", lambda: reduce_by_axis(merged, x, y), rewritten=True)
    if case.is_float and merged.mode in ("sum", "mean", "sumsq", "l2"):
        yield Form("einsum", lambda: einsum(merged, x, y), rewritten=True)
