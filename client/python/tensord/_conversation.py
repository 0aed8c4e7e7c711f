"""Calls are written once, as generators of what a blocking or an asyncio client is to do."""

import dataclasses
import math
import time
from collections.abc import Callable, Generator, Iterator
from typing import TypeAlias, TypeVar

from ._errors import Error
from ._protocol import Message, message_type
from ._shared import SharedMemory

T = TypeVar("T")

# Seconds. Until a daemon has answered, there may well be none.
_FIRST_PATIENCE = 0.5

# The last three are a call that meets a daemon's shutdown, a write that fails, and a proxy's reset.
_OUTAGES = ("UNAVAILABLE", "CANCELLED", "INTERNAL", "UNKNOWN")


@dataclasses.dataclass
class Session:
    """What one client's calls have in common."""

    shared: SharedMemory | None
    timeout: float | None
    retry_seconds: float
    has_answered: bool = False
    last_output_bytes: int = 0


@dataclasses.dataclass
class Rpc:
    """A unary call or, with `rest`, a streaming one. If it fails, an Error is thrown in."""

    path: str
    first: bytes
    take: Callable[[bytes], object]  # gets each reply
    rest: Iterator[bytes] | None = None
    needs_store: bool = False  # so it goes to the first daemon that answers, and not to any


@dataclasses.dataclass
class Chore:
    """Work that could hold up an event loop."""

    do: Callable[[], object]


@dataclasses.dataclass
class Pause:
    seconds: float


Action: TypeAlias = Rpc | Chore | Pause
Conversation: TypeAlias = Generator[Action, None, T]


def persist(session: Session, attempt: Callable[[], Conversation[T]]) -> Conversation[T]:
    """Repeats what changes nothing on the daemon, while a daemon restarts or a replica fails."""
    seconds = min(
        session.retry_seconds,
        session.timeout or math.inf,
        math.inf if session.has_answered else _FIRST_PATIENCE,
    )
    end, pause = math.inf, 0.001
    while True:
        try:
            return (yield from attempt())
        except Error as error:
            now = time.monotonic()
            end = min(end, now + seconds)  # from the first failure, however late
            if error.is_final or error.code not in _OUTAGES or now + pause > end:
                raise
        yield Pause(pause)
        pause = min(2 * pause, 0.1)


def ask(method: str, **fields: object) -> Conversation[Message]:
    """Calls a unary method of the native service."""
    request, reply = message_type(f"{method}Request")(**fields), message_type(f"{method}Response")()
    yield Rpc(
        f"/tensord.v1.Tensord/{method}",
        request.SerializeToString(),
        reply.ParseFromString,
        needs_store=True,
    )
    return reply
