"""OpenCV, for what it can see as images or as a matrix."""

import functools
import math
from collections.abc import Callable, Iterator

import cv2
import numpy as np

from ..case import Array, Case, allocate
from . import Call, Form, UnsupportedError

VERSION = cv2.__version__

MOST_CHANNELS = 128
REDUCTIONS = {
    "sum": cv2.REDUCE_SUM, "mean": cv2.REDUCE_AVG, "max": cv2.REDUCE_MAX, "min": cv2.REDUCE_MIN,
    "sumsq": cv2.REDUCE_SUM2,
}  # fmt: skip
NORMS = {"l1": cv2.NORM_L1, "l2": cv2.NORM_L2, "sumsq": cv2.NORM_L2SQR}
DEPTHS = {"int32": cv2.CV_32S, "float32": cv2.CV_32F, "float64": cv2.CV_64F}

Filter = Callable[[Array, Array], object]


def images(case: Case, tensor: Array) -> Array:
    """Each is rows by columns by channels."""
    plane = [1, *(tensor.shape[axis] for axis in case.spatial_axes)][-2:]
    return tensor.reshape(-1, *plane, tensor.shape[-1] if case.channels_last else 1)


def planar(values: tuple[int, ...], fill: int) -> tuple[int, int]:
    return (fill, *values)[-2], values[-1]


def each_image(case: Case, x: Array, y: Array, apply: Filter) -> Call:
    pairs = list(zip(images(case, x), images(case, y), strict=True))
    return Call(lambda: [apply(source, target) for source, target in pairs], y)


def shrink(case: Case, x: Array, y: Array) -> Call:
    _, rows, columns, _ = images(case, y).shape
    height, width = planar(case.kernel, 1)

    def apply(source: Array, target: Array) -> None:
        whole_tiles = source[: rows * height, : columns * width]
        cv2.resize(whole_tiles, (columns, rows), target, interpolation=cv2.INTER_AREA)

    return each_image(case, x, y, apply)


def slide(case: Case, x: Array, y: Array) -> Call:
    """Filters at every position, then keeps those of the stride and mends averages at borders."""
    (height, width), anchor = planar(case.kernel, 1), planar(case.pad, 0)[::-1]
    down, across = planar(case.dilation, 1)
    mask = np.zeros(((height - 1) * down + 1, (width - 1) * across + 1), np.uint8)
    mask[::down, ::across] = 1
    weights = [
        np.asarray(line / np.count_nonzero(line), np.float64) for line in (mask[0], mask[:, 0])
    ]
    borders = {"anchor": anchor, "borderType": cv2.BORDER_CONSTANT}

    def dense(source: Array, target: Array) -> object:
        if case.mode == "max":
            return cv2.dilate(source, mask, target, **borders)
        if case.dilated:
            return cv2.sepFilter2D(source, -1, *weights, target, **borders)
        return cv2.boxFilter(source, -1, (width, height), target, **borders)

    inputs, outputs = images(case, x), images(case, y)
    if case.mode == "max" and set(case.stride) == {1} and inputs.shape == outputs.shape:
        return each_image(case, x, y, dense)
    full = allocate(inputs.shape[1:], x.dtype)
    row_step, column_step = planar(case.stride, 1)
    kept = full[::row_step, ::column_step][: outputs.shape[1], : outputs.shape[2]]
    in_place = kept.shape == full.shape
    gains = np.broadcast_to(images(case, case.folded / case.window_sizes())[0], outputs.shape[1:])
    top, left = (-(-p // s) for p, s in zip(anchor[::-1], (row_step, column_step), strict=True))
    bottom, right = max(top, outputs.shape[1] - top), max(left, outputs.shape[2] - left)
    edges = [np.s_[:top], np.s_[bottom:], np.s_[top:bottom, :left], np.s_[top:bottom, right:]]
    mends = [
        (edge, gains[edge].copy()) for edge in edges if gains[edge].size and case.mode == "avg"
    ]

    def apply(source: Array, target: Array) -> None:
        dense(source, target if in_place else full)
        if not in_place:
            np.copyto(target, kept)
        for edge, gain in mends:
            np.multiply(target[edge], gain, out=target[edge], casting="unsafe")

    return each_image(case, x, y, apply)


def reduce(case: Case, x: Array, y: Array) -> Call:
    (axis,) = case.axes
    outer, inner = math.prod(case.shape[:axis]), math.prod(case.shape[axis + 1 :])
    if case.mode.startswith("arg"):
        find = cv2.reduceArgMax if case.mode == "argmax" else cv2.reduceArgMin
        matrices = x.reshape(1, outer, -1) if inner == 1 else x.reshape(outer, -1, inner)
        return Call(lambda: [find(m, int(inner == 1)) for m in matrices], read=np.array)
    if case.mode not in REDUCTIONS:
        raise UnsupportedError(f"no {case.mode}")
    if y.dtype != x.dtype:
        y = allocate(y.shape, np.int32 if x.itemsize == 1 and case.mode == "sum" else np.float64)
    op = functools.partial(
        cv2.reduce, rtype=REDUCTIONS[case.mode], dtype=DEPTHS.get(y.dtype.name, -1)
    )
    if inner <= 4:
        source, target = x.reshape(outer, -1, inner), y.reshape(outer, 1, inner)
        return Call(functools.partial(op, source, 1, dst=target), y)
    pairs = list(zip(x.reshape(outer, -1, inner), y.reshape(outer, 1, inner), strict=True))
    return Call(lambda: [op(source, 0, dst=target) for source, target in pairs], y)


def per_channel(case: Case, x: Array) -> Call:
    channels = case.shape[1] if len(case.shape) == 2 else 1
    image = x.reshape(1, -1, channels)
    ops: dict[str, Callable[[], object]] = {
        "sum": lambda: cv2.sumElems(image)[:channels],
        "mean": lambda: cv2.mean(image)[:channels],
        "std": lambda: cv2.meanStdDev(image)[1],
        "var": lambda: cv2.meanStdDev(image)[1] ** 2,
    }
    return Call(ops[case.mode], read=np.array)


def norm(case: Case, x: Array) -> Call:
    return Call(functools.partial(cv2.norm, x.reshape(1, -1), NORMS[case.mode]), read=np.array)


def forms(case: Case, x: Array, y: Array, threads: int) -> Iterator[Form]:
    cv2.setNumThreads(threads)
    if case.dtype in ("float16", "bfloat16", "bool"):
        return
    if merged := case.as_reduction():
        if len(merged.axes) == 1:
            yield Form("reduce", lambda: reduce(merged, x, y))
        few_channels = merged.axes == (0,) and math.prod(merged.shape[1:]) <= 4
        if few_channels and merged.mode in ("sum", "mean", "var", "std"):
            yield Form("per channel", lambda: per_channel(merged, x))
        if len(merged.shape) == 1 and merged.mode in NORMS:
            yield Form("norm", lambda: norm(merged, x))
    elif len(case.kernel) <= 2 and case.mode != "l2" and images(case, x).shape[3] <= MOST_CHANNELS:
        if (
            case.mode == "avg"
            and case.kernel == case.stride
            and not (any(case.pad) or case.dilated)
        ):
            yield Form("resize", lambda: shrink(case, x, y))
        yield Form("filter", lambda: slide(case, x, y))
