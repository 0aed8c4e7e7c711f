"""The clients' methods. docs/ops.md says what the ops and their options mean."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from ._conversation import Conversation, Session, ask, persist
from ._exchange import execute
from ._protocol import DTYPE_NAMES, Request
from ._results import Backend, Results, Stored
from ._steps import Step, names
from ._tensors import Array, Resident

Ints: TypeAlias = int | Sequence[int]


def run(
    session: Session,
    steps: Step | Sequence[Step],
    inputs: object,
    *,
    outputs: str | Sequence[str] = (),
    store: str | Sequence[str] = (),
    ttl: float = 0,
) -> Conversation[Results]:
    """Runs a graph on one input, or on a mapping of names to inputs.

    It gives the values named in `outputs`, or else those of the last step. The first of them stay
    on the daemon instead, under the names in `store`, for `ttl` seconds or for good.
    """
    encoded = steps.encoded if isinstance(steps, Step) else b"".join([s.encoded for s in steps])
    if outputs or store:
        destinations = [{"resident": name, "ttl_seconds": ttl} for name in names(store)]
        encoded += Request(outputs=names(outputs), destinations=destinations).SerializeToString()
    return execute(session, encoded, _named(inputs), stores=bool(store))


def infer(
    session: Session, model: str, inputs: object, *, outputs: str | Sequence[str] = ()
) -> Conversation[Results]:
    """Runs the daemon's model NAME or NAME:VERSION, and gives all of its outputs or some."""
    encoded = Request(model=model, outputs=names(outputs)).SerializeToString()
    return execute(session, encoded, _named(inputs), stores=False)


def _named(inputs: object) -> Mapping[str, object]:
    return inputs if isinstance(inputs, Mapping) else {"": inputs}


def pool(
    session: Session,
    x: object,
    mode: Literal["max", "avg", "l2", "lp"],
    kernel: Ints | None = None,
    *,
    stride: Ints | None = None,
    dilation: Ints | None = None,
    pad: Ints | Literal["same", "same-lower"] | None = None,
    ceil: bool | Literal["keep"] = False,
    global_: bool | int = False,
    adaptive: Ints | None = None,
    count_pad: bool = False,
    p: float | None = None,
    layout: Literal["nchw", "nhwc"] = "nchw",
    skip_nan: bool = False,
    out_quant: tuple[float, int] | None = None,
    backend: str | None = None,
) -> Conversation[Array]:
    """Pools over as many axes as `kernel` or `adaptive` has values, or globally."""
    options = dict(locals())
    del options["session"], options["x"]
    return (yield from run(session, Step("pool", **options), x))[0]


def reduce(
    session: Session,
    x: object,
    mode: str,
    axes: Ints | None = None,
    *,
    keep_dims: bool = False,
    mask: object = None,
    skip_nan: bool = False,
    last: bool = False,
    out_dtype: DTypeLike | None = None,
    backend: str | None = None,
) -> Conversation[Array]:
    """Reduces over some axes or all, taking the elements where `mask` is true."""
    if not isinstance(axes, int | None) and np.size(axes) == 0:
        raise ValueError("axes is empty; name at least one, or leave it out for all")
    step = Step(
        "reduce",
        backend=backend,
        mode=mode,
        axes=axes,
        keep_dims=keep_dims,
        skip_nan=skip_nan,
        last=last,
        out_dtype=out_dtype,
    )
    return (yield from run(session, step, x if mask is None else {"x": x, "mask": mask}))[0]


def contract(
    session: Session,
    x: object,
    mode: Literal["sum", "product", "all", "any", "max"],
    axes: Ints,
    *,
    skip_nan: bool = False,
    out_dtype: DTypeLike | None = None,
    backend: str | None = None,
) -> Conversation[Array]:
    """Reduces a tensor of rank 4, and moves the axes that are left to the right."""
    step = Step(
        "contract", backend=backend, mode=mode, axes=axes, skip_nan=skip_nan, out_dtype=out_dtype
    )
    return (yield from run(session, step, x))[0]


def put(session: Session, name: str, x: object, *, ttl: float = 0) -> Conversation[Resident]:
    """Stores a tensor on the daemon, for `ttl` seconds or for good."""
    yield from run(session, (), {"x": x}, outputs="x", store=name, ttl=ttl)
    return Resident(name)


def get(session: Session, tensor: str | Resident) -> Conversation[Array]:
    """Fetches a resident tensor, or a view of one."""
    source = Resident(tensor) if isinstance(tensor, str) else tensor
    return (yield from run(session, (), {"x": source}, outputs="x"))[0]


def remove(session: Session, name: str) -> Conversation[None]:
    """Removes a resident tensor."""
    yield from ask("Remove", name=name)


def tensors(session: Session) -> Conversation[list[Stored]]:
    """Lists the caller's resident tensors, by name."""
    found: list[Stored] = []
    while True:
        page = yield from persist(
            session, lambda: ask("List", after=found[-1].name if found else "")
        )
        for each in page.residents:
            tensor, ttl = each.tensor, each.ttl_seconds or None
            found.append(Stored(tensor.name, DTYPE_NAMES[tensor.dtype], tuple(tensor.shape), ttl))
        if not page.more:
            return found


def backends(session: Session) -> Conversation[list[Backend]]:
    """Lists the daemon's devices, and the plugins that it could not load."""
    reply = yield from persist(session, lambda: ask("ListBackends", start=True))
    return [Backend(b.name, b.device, b.description, b.problem or None) for b in reply.backends]
