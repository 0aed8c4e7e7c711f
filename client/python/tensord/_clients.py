"""The two clients, which differ only in how they hold a conversation."""

import asyncio
import contextlib
import functools
import itertools
import math
import time
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, Concatenate, ParamSpec, TypeVar

import grpc
import numpy as np
from numpy.typing import DTypeLike

from . import _calls
from ._channel import Credentials, Route
from ._conversation import Action, Chore, Conversation, Pause, Rpc, Session
from ._errors import Error
from ._shared import SharedMemory
from ._tensors import Array

P = ParamSpec("P")
T = TypeVar("T")


class _Client:
    _grpc: Any  # the module that makes the channel

    def __init__(
        self,
        server: str | None = None,
        *,
        credentials: Credentials | None = None,
        timeout: float | None = None,
        retry_seconds: float = 5,
        shared_memory: bool = True,
    ) -> None:
        """Connects on first use: to "unix:PATH", "HOST:PORT", or several of those with commas.

        The default server and credentials are tensorctl's. `timeout` limits each call, in seconds.
        A call that stores nothing is repeated for up to `retry_seconds` while no daemon answers.
        """
        self._route = Route(server, credentials or Credentials.from_environment())
        path = self._route.socket_path
        self._session = Session(
            SharedMemory(path) if path and shared_memory else None, timeout, retry_seconds
        )
        self._first = self._route.open(self._grpc, "pick_first")
        self._any = self._first if path else self._route.open(self._grpc, "round_robin")
        self._methods: dict[tuple[str, bool], Any] = {}

    def empty(self, shape: int | Sequence[int], dtype: DTypeLike = np.float32) -> Array:
        """An array that a local daemon reads where it lies. Do not change it during a call."""
        shared = self._session.shared
        size = math.prod(np.atleast_1d(shape).tolist()) * np.dtype(dtype).itemsize
        return np.ndarray(shape, dtype, shared.allocate(size) if shared else None)

    def _start(self, rpc: Rpc) -> Any:
        key = rpc.path, rpc.needs_store
        if key not in self._methods:
            channel = self._first if rpc.needs_store else self._any
            kind = channel.unary_unary if rpc.rest is None else channel.stream_stream
            self._methods[key] = kind(rpc.path)
        return self._methods[key](
            rpc.first if rpc.rest is None else itertools.chain([rpc.first], rpc.rest),
            timeout=self._session.timeout,
            metadata=(("tensord-bytes", str(len(rpc.first))), *self._route.metadata),
        )

    def _explained(self, error: Any) -> Error:
        code, message = error.code().name, error.details() or ""
        is_final = ("grpc-retry-pushback-ms", "-1") in list(error.trailing_metadata() or ())
        if code == "UNAVAILABLE" and "connect" in message and not is_final:
            message = (
                f"cannot reach {self._route.server}; start tensord, or name another ({message})"
            )
        return Error(code, message, is_final=is_final)

    def _stop_sharing(self) -> None:
        if self._session.shared:
            self._session.shared.close()


def _blocking(
    call: Callable[Concatenate[Session, P], Conversation[T]],
) -> Callable[Concatenate["Client", P], T]:
    @functools.wraps(call)
    def method(client: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        conversation = call(client._session, *args, **kwargs)
        failure = None
        while True:
            try:
                action = conversation.throw(failure) if failure else next(conversation)
            except StopIteration as end:
                client._session.has_answered = True
                return end.value  # type: ignore[no-any-return]
            failure = client._perform(action)

    return method


def _awaitable(
    call: Callable[Concatenate[Session, P], Conversation[T]],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    @functools.wraps(call)
    async def method(client: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        conversation = call(client._session, *args, **kwargs)
        failure = None
        while True:
            try:
                action = conversation.throw(failure) if failure else next(conversation)
            except StopIteration as end:
                client._session.has_answered = True
                return end.value  # type: ignore[no-any-return]
            failure = await client._perform(action)

    return method


class Client(_Client, contextlib.AbstractContextManager["Client"]):
    """Blocking calls. Any number of threads may share a client."""

    _grpc = grpc

    pool = _blocking(_calls.pool)
    reduce = _blocking(_calls.reduce)
    contract = _blocking(_calls.contract)
    run = _blocking(_calls.run)
    infer = _blocking(_calls.infer)
    put = _blocking(_calls.put)
    get = _blocking(_calls.get)
    remove = _blocking(_calls.remove)
    tensors = _blocking(_calls.tensors)
    backends = _blocking(_calls.backends)

    def close(self) -> None:
        for channel in {self._first, self._any}:
            channel.close()
        self._stop_sharing()

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _perform(self, action: Action) -> Error | None:
        try:
            if isinstance(action, Chore):
                action.do()
            elif isinstance(action, Pause):
                time.sleep(action.seconds)
            elif action.rest is None:
                action.take(self._start(action))
            else:
                call = self._start(action)
                try:
                    for reply in call:
                        action.take(reply)
                finally:
                    call.cancel()
        except grpc.RpcError as error:
            return self._explained(error)
        except Error as error:
            return error
        return None


class AsyncClient(_Client, contextlib.AbstractAsyncContextManager["AsyncClient"]):
    """The same calls for asyncio. Make it within the loop. Cancelling a task cancels its call."""

    _grpc = grpc.aio

    pool = _awaitable(_calls.pool)
    reduce = _awaitable(_calls.reduce)
    contract = _awaitable(_calls.contract)
    run = _awaitable(_calls.run)
    infer = _awaitable(_calls.infer)
    put = _awaitable(_calls.put)
    get = _awaitable(_calls.get)
    remove = _awaitable(_calls.remove)
    tensors = _awaitable(_calls.tensors)
    backends = _awaitable(_calls.backends)

    async def close(self) -> None:
        for channel in {self._first, self._any}:
            await channel.close()
        self._stop_sharing()

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def _perform(self, action: Action) -> Error | None:
        try:
            if isinstance(action, Chore):
                await asyncio.to_thread(action.do)
            elif isinstance(action, Pause):
                await asyncio.sleep(action.seconds)
            elif action.rest is None:
                action.take(await self._start(action))
            else:
                call = self._start(action)
                try:
                    async for reply in call:
                        action.take(reply)
                finally:
                    call.cancel()
        except grpc.RpcError as error:
            return self._explained(error)
        except Error as error:
            return error
        return None
