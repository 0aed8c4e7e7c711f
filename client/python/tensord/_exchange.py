"""One ExecuteRequest and its reply, with each tensor sent the cheapest way."""

from collections.abc import Iterator, Mapping

import grpc
import numpy as np

from ._conversation import Chore, Conversation, Rpc, Session, persist
from ._errors import Error
from ._protocol import DTYPE_NAMES, Message, message_type
from ._results import Results, StepReport
from ._shared import Block, SharedMemory
from ._tensors import Array, describe, numpy_type, raw_bytes

Request, _Response = message_type("ExecuteRequest"), message_type("ExecuteResponse")

_CHUNK = 1 << 20
_SHARE_FROM = 32 << 10
_ALIGNMENT = 64
_CODE_NAMES = {code.value[0]: code.name for code in grpc.StatusCode}


def execute(
    session: Session, request: Message, inputs: Mapping[str, object]
) -> Conversation[Results]:
    """Adds the inputs to a copy of the request, and runs it."""

    def attempt() -> Conversation[Results]:
        exchange = _Exchange(session, request, inputs)
        try:
            return (yield from exchange.run())
        except Error as error:
            # A region is looked up before anything runs, so it is safe to ask again.
            if error.code != "NOT_FOUND" or not exchange.lost_its_regions():
                raise
        return (yield from _Exchange(session, request, inputs).run())

    return attempt() if request.destinations else persist(session, attempt)


def _aligned(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT


class _Exchange:
    def __init__(self, session: Session, request: Message, inputs: Mapping[str, object]) -> None:
        self._session = session
        self._request = Request()
        self._request.CopyFrom(request)
        self._unsent: list[tuple[Message, Array]] = []
        for name, source in inputs.items():
            tensor = self._request.inputs.add(name=name)
            array = describe(source, tensor)
            if array is not None:
                self._unsent.append((tensor, array))

        self._needs_store = len(self._unsent) < len(inputs) or bool(request.destinations)
        # Only the daemon knows the outputs' size. Room that is not written to costs nothing.
        self._room_bytes = max(self._unsent_bytes(), session.last_output_bytes)

        self._borrowed: Block | None = None
        self._registered: list[Block] = []
        self._reply: Message = None
        self._arrays: list[Array] = []
        self._unfilled: list[Array] = []  # the bytes that chunks are yet to bring

    def run(self) -> Conversation[Results]:
        shared = self._session.shared
        if shared and self._room_bytes >= _SHARE_FROM:
            yield Chore(lambda: self._share(shared))
        if self._unsent_bytes() > _CHUNK:
            yield self._streamed()
        else:
            yield from self._inline()
        if shared and self._borrowed:
            shared.give_back(self._borrowed)
        return self._results()

    def lost_its_regions(self) -> bool:
        shared = self._session.shared
        return shared is not None and any(map(shared.was_lost, self._registered))

    def _unsent_bytes(self) -> int:
        return sum(array.nbytes for _, array in self._unsent)

    def _register(self, shared: SharedMemory, block: Block) -> int:
        region = shared.register(block, self._session.timeout)
        if region:
            self._registered.append(block)
        return region

    def _share(self, shared: SharedMemory) -> None:
        """What the daemon will not share stays unsent."""
        elsewhere = []
        for tensor, array in self._unsent:
            found = shared.find(array)
            if found and (region := self._register(shared, found[0])):
                _point(tensor.shared, region, found[1], array.nbytes)
            else:
                elsewhere.append((tensor, array))
        self._unsent = elsewhere

        block = shared.borrow(
            sum(_aligned(array.nbytes) for _, array in elsewhere) + self._room_bytes
        )
        region, offset = self._register(shared, block), 0
        if not region:
            return
        for tensor, array in elsewhere:
            if array.size:
                np.copyto(
                    np.ndarray(array.shape, array.dtype.newbyteorder("<"), block, offset), array
                )
                _point(tensor.shared, region, offset, array.nbytes)
                offset += _aligned(array.nbytes)
        _point(self._request.room, region, offset, len(block) - offset)
        self._borrowed, self._unsent = block, []

    def _inline(self) -> Conversation[None]:
        for tensor, array in self._unsent:
            tensor.data = raw_bytes(array).tobytes()
        self._unsent = []
        try:
            yield self._rpc("Execute")
        except Error as error:
            # A reply that would be too large is refused before anything runs.
            if error.code != "RESOURCE_EXHAUSTED" or "max-message" not in error.message:
                raise
            yield self._streamed()

    def _streamed(self) -> Rpc:
        self._request.chunked = True
        return self._rpc("Stream", self._chunks())

    def _rpc(self, method: str, rest: Iterator[bytes] | None = None) -> Rpc:
        first = self._request.SerializeToString()
        return Rpc(f"/tensord.v1.Tensord/{method}", first, self._take, rest, self._needs_store)

    def _chunks(self) -> Iterator[bytes]:
        for _, array in self._unsent:
            data = raw_bytes(array)
            for start in range(0, len(data), _CHUNK):
                yield Request(chunk=data[start : start + _CHUNK].tobytes()).SerializeToString()

    def _take(self, message: bytes) -> None:
        reply = _Response.FromString(message)
        if reply.HasField("error"):
            raise Error(_CODE_NAMES[reply.error.code], reply.error.message, is_final=True)
        if self._reply is None:
            self._reply = reply
            self._arrays = [self._receive(each) for each in reply.outputs if not each.resident]
            return
        chunk = np.frombuffer(reply.chunk, np.uint8)
        while len(chunk):
            target = self._unfilled.pop(0)
            count = min(len(chunk), len(target))
            target[:count], chunk = chunk[:count], chunk[count:]
            if count < len(target):
                self._unfilled.insert(0, target[count:])

    def _receive(self, tensor: Message) -> Array:
        """An array of the caller's own, so that no result keeps shared memory in use."""
        array = np.empty(tuple(tensor.shape), numpy_type(DTYPE_NAMES[tensor.dtype]))
        target = raw_bytes(array)
        if self._borrowed and tensor.HasField("shared"):
            target[:] = np.frombuffer(self._borrowed, np.uint8, len(target), tensor.shared.offset)
        elif data := tensor.data:
            target[:] = np.frombuffer(data, np.uint8)
        elif len(target):
            self._unfilled.append(target)
        return array

    def _results(self) -> Results:
        if self._reply is None or self._unfilled:
            raise Error("UNAVAILABLE", "the daemon ended the call before its reply was whole")
        self._session.last_output_bytes = sum(_aligned(array.nbytes) for array in self._arrays)
        return Results(
            self._arrays,
            [each.name for each in self._reply.outputs if not each.resident],
            [StepReport(s.backend, s.device, s.compute_ns / 1e9) for s in self._reply.steps],
        )


def _point(extent: Message, region: int, offset: int, length: int) -> None:
    extent.region, extent.offset, extent.length = region, offset, length
