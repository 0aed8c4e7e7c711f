"""Each case is one step, with what NumPy and PyTorch users would write for it."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from tensord import Step

F = torch.nn.functional
Peer = Callable[..., Any] | None


@dataclasses.dataclass
class Case:
    name: str
    step: Callable[..., Step]  # given the names of its inputs
    inputs: list[NDArray[Any]]
    numpy: Peer
    pytorch: Peer


def unbound(op: str, **options: Any) -> Callable[..., Step]:
    return functools.partial(Step, op, **options)


class Maker:
    """Inputs whose first axis grows with `scale`."""

    def __init__(self, scale: int) -> None:
        self.scale, self.rng = scale, np.random.default_rng(scale)

    def data(self, *shape: int, dtype: str = "float32", nan: bool = False) -> NDArray[Any]:
        values = self.rng.random((shape[0] * self.scale, *shape[1:]), np.float32)
        if nan:
            values[values < 0.01] = np.nan
        return (values * (100 if "int" in dtype else 1)).astype(dtype)

    def mask(self, *shape: int) -> NDArray[Any]:
        return self.data(*shape) < 0.7


def absent(make: Maker) -> Iterator[Case]:
    tokens, image = make.data(6, 120, 384), make.data(3, 300, 310)
    for name, x, mask, axis in (
        ("tokens", tokens, make.mask(6, 120, 1), 1),
        ("rows", image, make.mask(3, 300, 310), 2),
        ("columns", image, make.mask(3, 300, 310), 1),
    ):
        yield Case(
            f"masked mean of {name}",
            unbound("reduce", mode="mean", axes=axis),
            [x, mask],
            lambda x, m, a=axis: x.mean(a, where=m),
            lambda x, m, a=axis: (x * m).sum(a) / m.sum(a),
        )
        yield Case(
            f"masked max of {name}",
            unbound("reduce", mode="max", axes=axis),
            [x, mask],
            lambda x, m, a=axis: x.max(a, where=m, initial=-np.inf),
            lambda x, m, a=axis: x.masked_fill(~m, -np.inf).amax(a),
        )
    for axis in (1, 2):
        yield Case(
            f"masked argmax, axis {axis}",
            unbound("reduce", mode="argmax", axes=axis),
            [image, make.mask(3, 300, 310)],
            lambda x, m, a=axis: np.where(m, x, -np.inf).argmax(a),
            lambda x, m, a=axis: x.masked_fill(~m, -np.inf).argmax(a),
        )
    holed = make.data(3, 300, 310, nan=True)
    for axis in (1, 2):
        for mode in ("sum", "mean", "max", "std", "argmax"):
            peer = getattr(torch, f"nan{mode}", None)
            yield Case(
                f"skip-nan {mode}, axis {axis}",
                unbound("reduce", mode=mode, axes=axis, skip_nan=True),
                [holed],
                lambda x, a=axis, mode=mode: getattr(np, f"nan{mode}")(x, a),
                peer and (lambda x, a=axis, peer=peer: peer(x, a)),
            )


def positions(make: Maker) -> Iterator[Case]:
    planes = make.data(1, 48, 76, 76)
    for kernel, stride in ((2, 2), (3, 2), (3, 1)):
        yield Case(
            f"max {kernel}x{kernel}, stride {stride}, with indices",
            unbound("pool", mode="max", kernel=(kernel, kernel), stride=stride, indices=True),
            [planes],
            None,
            lambda x, k=kernel, s=stride: F.max_pool2d(x, k, s, return_indices=True),
        )
    for axis in (1, 3):
        yield Case(
            f"last argmax, axis {axis}",
            unbound("reduce", mode="argmax", axes=axis, last=True),
            [planes],
            lambda x, a=axis: x.shape[a] - 1 - np.flip(x, a).argmax(a),
            lambda x, a=axis: x.shape[a] - 1 - x.flip(a).argmax(a),
        )
    yield Case(
        "argmax over two separate axes",
        unbound("reduce", mode="argmax", axes=(1, 3)),
        [planes],
        lambda x: x.swapaxes(1, 2).reshape(len(x), 76, -1).argmax(2),
        lambda x: x.transpose(1, 2).flatten(2).argmax(2),
    )
    for p in (3, 1.5):
        yield Case(
            f"lp 2x2, p = {p}",
            unbound("pool", mode="lp", kernel=(2, 2), p=p),
            [planes],
            None,
            lambda x, p=p: F.lp_pool2d(x, p, 2),
        )


def rare_types(make: Maker) -> Iterator[Case]:
    for dtype in ("float64", "float16", "int16", "uint16", "int32", "uint32", "int64", "uint64"):
        x = make.data(2, 330, 410, dtype=dtype)
        for mode, axis in (("sum", 2), ("max", 1), ("mean", 1), ("argmin", 2), ("var", 2)):
            wide = {"dtype": "f4"} if dtype == "float16" and mode in ("sum", "mean", "var") else {}
            yield Case(
                f"{dtype} {mode}, axis {axis}",
                unbound("reduce", mode=mode, axes=axis),
                [x],
                lambda x, a=axis, m=mode, w=wide: getattr(x, m)(a, **w),
                (lambda x, a=axis, m=mode: getattr(x, "amax" if m == "max" else m)(a))
                if "float" in dtype
                else None,
            )
        yield Case(
            f"{dtype} max 2x2",
            unbound("pool", mode="max", kernel=(2, 2)),
            [x],
            lambda x: np.maximum(*(np.maximum(x[:, i::2, ::2], x[:, i::2, 1::2]) for i in (0, 1))),
            None,
        )


def glue(make: Maker) -> Iterator[Case]:
    logits, photo = make.data(50, 5000), make.data(1, 520, 500, 3, dtype="uint8")
    planes, few = make.data(1, 48, 76, 76), make.data(20000, 12)
    yield Case("sigmoid", unbound("sigmoid"), [logits], None, torch.sigmoid)
    for name, x, axis in (
        ("long lines", logits, 1),
        ("short lines", few, 1),
        ("channels", planes, 1),
    ):
        step = unbound("softmax", axes=axis)
        yield Case(f"softmax of {name}", step, [x], None, lambda x, a=axis: x.softmax(a))
        for k in (1, 5):
            step = unbound("top_k", k=k, axes=axis)
            yield Case(f"top {k} of {name}", step, [x], None, lambda x, a=axis, k=k: x.topk(k, a))
    for name, x, axes in (
        ("a matrix", logits, (1, 0)),
        ("pixels to planes", photo, (0, 3, 1, 2)),
        ("planes to pixels", planes, (0, 2, 3, 1)),
    ):
        yield Case(
            f"transpose {name}",
            unbound("transpose", axes=axes),
            [x],
            lambda x, a=axes: x.transpose(a).copy(),
            lambda x, a=axes: x.permute(a).contiguous(),
        )
    for x, dtype in ((photo, "float32"), (planes, "float16"), (planes, "int32")):
        yield Case(
            f"cast {x.dtype} to {dtype}",
            unbound("cast", dtype=dtype),
            [x],
            lambda x, d=dtype: x.astype(d),
            lambda x, d=dtype: x.to(getattr(torch, d)),
        )
    pixels = photo.astype(np.float32)
    for name, op, a, b in (
        ("add", "add", planes, planes + 1),
        ("divide by channel", "div", planes, planes[:1, :, :1, :1] + 1),
        ("subtract a colour", "sub", pixels, pixels[0, 0, 0]),
        ("compare", "gt", planes, planes[:, ::-1].copy()),
    ):
        ufunc = getattr(np, {"div": "divide", "sub": "subtract", "gt": "greater"}.get(op, op))
        yield Case(name, unbound(op), [a, b], ufunc, getattr(torch, op))


def cases(scale: int) -> Iterator[Case]:
    for family in (absent, positions, rare_types, glue):
        yield from family(Maker(scale))
