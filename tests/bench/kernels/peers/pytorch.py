"""PyTorch, eager and without gradients, with `out=` wherever an op takes it."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.nn import functional

from ..case import Array, Case
from . import Call, Form, UnsupportedError

VERSION = torch.__version__.partition("+")[0]
torch.set_grad_enabled(False)

REDUCTIONS: dict[str, Callable[..., Any]] = {
    "sum": torch.sum, "mean": torch.mean, "max": torch.amax, "min": torch.amin,
    "all": torch.all, "any": torch.any, "logsumexp": torch.logsumexp,
    "argmax": torch.argmax, "argmin": torch.argmin, "product": torch.prod,
    "l1": functools.partial(torch.linalg.vector_norm, ord=1),
    "l2": torch.linalg.vector_norm,
    "var": functools.partial(torch.var, correction=0),
    "std": functools.partial(torch.std, correction=0),
    "sumsq": lambda x, **rest: torch.linalg.vector_norm(x, **rest).square_(),
    "logsum": lambda x, **rest: torch.sum(x, **rest).log_(),
}  # fmt: skip


def shared(array: Array) -> torch.Tensor:
    """Sums of unsigned numbers are int64 here."""
    dtype = getattr(torch, "int64" if array.dtype.name == "uint64" else array.dtype.name)
    return torch.from_numpy(array.view(f"i{array.itemsize}")).view(dtype)


def returning(run: Callable[[], torch.Tensor]) -> Call:
    return Call(run, read=lambda result: result.double().numpy())


def pool(case: Case, x: Array, y: Array, working: torch.dtype | None, flip: bool) -> Call:
    """Works in another type if one is given, and in the other layout if `flip`."""
    if case.dilated and case.mode != "max":
        raise UnsupportedError("no dilated average")
    source, target = shared(x), shared(y)
    if case.channels_last:
        source, target = (t.permute(case.to_channels_first) for t in (source, target))
    window = [case.kernel, case.stride, case.pad, case.dilation]
    if len(case.kernel) == 1 and (case.channels_last or flip or case.mode != "max"):
        source, target = source.unsqueeze(2), target.unsqueeze(2)
        window = [(fill, *values) for fill, values in zip((1, 1, 0, 1), window, strict=True)]
    rank = len(window[0])
    if case.mode == "max":
        op, arguments = getattr(torch, f"max_pool{rank}d"), window
    else:
        op = functools.partial(getattr(functional, f"avg_pool{rank}d"), count_include_pad=False)
        arguments = window[:3]

    if case.mode == "l2":
        squares = torch.empty_like(source, dtype=working)
        return Call(
            lambda: torch.sqrt(op(torch.square(source, out=squares), *arguments), out=target), y
        )
    if working or flip:
        last = torch.channels_last if rank == 2 else torch.channels_last_3d
        order = last if case.channels_last != flip else torch.contiguous_format
        staged = torch.empty_like(source, dtype=working, memory_format=order)
        return Call(lambda: target.copy_(op(staged.copy_(source), *arguments)), y)
    # Of `max`, only the slower form with indices takes `out=`. A 3-D average ignores its strides.
    if case.mode == "avg" and not (rank == 3 and case.channels_last):
        return Call(functools.partial(op, source, *arguments, out=target), y)
    call = returning(functools.partial(op, source, *arguments))
    if case.channels_last:
        call.read = lambda result: result.movedim(1, -1).double().numpy()
    return call


def reduce(case: Case, x: Array, y: Array, by_axis: bool) -> Call:
    op = REDUCTIONS[case.mode]
    source, target = shared(x).view(case.shape), shared(y).view(case.output_shape)
    if case.mode == "mean" and not case.is_float:
        op = functools.partial(op, dtype=torch.float32)
        return returning(lambda: op(source, dim=case.axes, keepdim=True))
    if not by_axis:
        dim = case.axes[0] if len(case.axes) == 1 else case.axes
        return Call(functools.partial(op, source, dim=dim, keepdim=True, out=target), y)

    def run() -> None:
        partial = source
        for axis in case.axes[:-1]:
            partial = op(partial, dim=axis, keepdim=True)
        op(partial, dim=case.axes[-1], keepdim=True, out=target)

    return Call(run, y)


def reduce_widened(case: Case, x: Array) -> Call:
    source = shared(x).view(case.shape)
    staged = torch.empty_like(source, dtype=torch.int32)
    dim = case.axes[0] if len(case.axes) == 1 else case.axes
    return returning(lambda: REDUCTIONS[case.mode](staged.copy_(source), dim=dim))


def extreme_indices(case: Case, x: Array, y: Array) -> Call:
    source, indices = shared(x).view(case.shape), shared(y).view(case.output_shape)
    outputs = torch.empty_like(indices, dtype=source.dtype), indices
    op = torch.max if case.mode == "argmax" else torch.min
    return Call(functools.partial(op, source, case.axes[0], True, out=outputs), y)


def forms(case: Case, x: Array, y: Array, threads: int) -> Iterator[Form]:
    torch.set_num_threads(threads)
    if case.op == "pool":
        yield Form("pool", lambda: pool(case, x, y, None, flip=False))
        if case.mode != "l2":
            yield Form("other layout", lambda: pool(case, x, y, None, flip=True))
        if not case.is_float:
            yield Form("pool as float32", lambda: pool(case, x, y, torch.float32, flip=False))
    if merged := case.as_reduction():
        yield Form("reduce", lambda: reduce(merged, x, y, by_axis=case.mode == "product"))
        if case.dtype == "uint16":
            yield Form("reduce as int32", lambda: reduce_widened(merged, x))
        if case.mode in ("argmax", "argmin"):
            yield Form("with values", lambda: extreme_indices(merged, x, y))
        if len(merged.axes) > 1 and case.mode in ("sum", "mean", "max", "min", "all", "any", "l2"):
            yield Form("by axis", lambda: reduce(merged, x, y, by_axis=True), rewritten=True)
