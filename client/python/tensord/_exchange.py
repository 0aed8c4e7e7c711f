"""One ExecuteRequest and its reply, with each tensor sent the cheapest way."""

import functools
from collections.abc import Iterator, Mapping

import grpc
import numpy as np

from ._conversation import Chore, Conversation, Rpc, Session, persist
from ._errors import Error
from ._protocol import Message, Request, Response
from ._results import Results, StepReport
from ._shared import Block, Region, SharedMemory
from ._tensors import Array, describe, little_endian, numpy_type, raw_bytes

_CHUNK = 1 << 20
_MOST_UNCHUNKED = 256  # such an input stays in its message, since it may steer a model
_SHARE_FROM = 32 << 10
_ALIGNMENT = 64
_CODE_NAMES = {code.value[0]: code.name for code in grpc.StatusCode}

# Copying this much holds an event loop up for about as long as passing the job to a thread.
_CHORE_FROM = 2 << 20


def execute(
    session: Session, request: bytes, inputs: Mapping[str, object], stores: bool
) -> Conversation[Results]:
    """Adds the inputs to an encoded request, and runs it."""
    attempt = functools.partial(_attempt, session, request, inputs)
    return attempt() if stores else persist(session, attempt)


def _attempt(
    session: Session, request: bytes, inputs: Mapping[str, object]
) -> Conversation[Results]:
    exchange = _Exchange(session, request, inputs)
    try:
        return (yield from exchange.run())
    except Error as error:
        # A region is looked up before anything runs, so it is safe to ask again.
        if error.code != "NOT_FOUND" or not (yield from exchange.lost_its_regions()):
            raise
    return (yield from _Exchange(session, request, inputs).run())


def _aligned(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT


class _Exchange:
    def __init__(self, session: Session, request: bytes, inputs: Mapping[str, object]) -> None:
        self._session = session
        self._request = Request.FromString(request)
        self._unsent: list[tuple[Message, Array]] = []
        self._unsent_bytes = 0
        for name, source in inputs.items():
            tensor = self._request.inputs.add(name=name)
            array = describe(source, tensor)
            if array is not None:
                self._unsent.append((tensor, array))
                self._unsent_bytes += array.nbytes

        self._needs_store = len(self._unsent) < len(inputs) or bool(self._request.destinations)
        self._borrowed: Block | None = None
        self._regions: list[Region] = []
        self._results: Results | None = None
        self._unfilled: list[Array] = []  # the bytes that chunks are yet to bring

    def run(self) -> Conversation[Results]:
        shared = self._session.shared
        # Only the daemon knows the outputs' size. Room that is not written to costs nothing.
        room_bytes = max(self._unsent_bytes, self._session.last_output_bytes)
        if shared and room_bytes >= _SHARE_FROM:
            yield from self._share(shared, room_bytes)
        if self._unsent_bytes > _CHUNK:
            yield self._streamed()
        else:
            yield from self._inline()
        if shared and self._borrowed:
            shared.give_back(self._borrowed)
        if self._results is None or self._unfilled:
            raise Error("UNAVAILABLE", "the daemon ended the call before its reply was whole")
        return self._results

    def lost_its_regions(self) -> Conversation[bool]:
        shared = self._session.shared
        if not (shared and self._regions):
            return False
        yield Chore(shared.check_link)
        return any(map(shared.was_lost, self._regions))

    def _region_of(self, shared: SharedMemory, block: Block) -> Conversation[int]:
        """0 if the daemon will not have the block."""
        if not (region := shared.known_region(block)):
            yield Chore(functools.partial(shared.register, block, self._session.timeout))
            if not (region := shared.known_region(block)):
                return 0
        self._regions.append(region)
        return region.id

    def _share(self, shared: SharedMemory, room_bytes: int) -> Conversation[None]:
        """What the daemon will not share stays unsent."""
        elsewhere, staged_bytes = [], 0
        for tensor, array in self._unsent:
            found = shared.find(array)
            if found and (region := (yield from self._region_of(shared, found[0]))):
                _point(tensor.shared, region, found[1], array.nbytes)
                self._unsent_bytes -= array.nbytes
            elif array.size:
                elsewhere.append((tensor, array))
                staged_bytes += _aligned(array.nbytes)
        self._unsent = elsewhere

        block = shared.borrow(staged_bytes + room_bytes)
        if block is None or not (region := (yield from self._region_of(shared, block))):
            return
        if staged_bytes < _CHORE_FROM:
            self._stage(block, region)
        else:
            yield Chore(functools.partial(self._stage, block, region))

    def _stage(self, block: Block, region: int) -> None:
        """Copies the unsent inputs to the block, and leaves the rest of it for the outputs."""
        offset = 0
        for tensor, array in self._unsent:
            np.ndarray(array.shape, little_endian(array.dtype), block, offset)[...] = array
            _point(tensor.shared, region, offset, array.nbytes)
            offset += _aligned(array.nbytes)
        _point(self._request.room, region, offset, len(block) - offset)
        self._borrowed, self._unsent, self._unsent_bytes = block, [], 0

    def _embed(self, most_bytes: int) -> None:
        """Puts each input of up to that size in the message."""
        larger = []
        for tensor, array in self._unsent:
            if array.nbytes > most_bytes:
                larger.append((tensor, array))
            else:
                tensor.data = np.asarray(array, little_endian(array.dtype)).tobytes()
        self._unsent = larger

    def _inline(self) -> Conversation[None]:
        self._embed(_CHUNK)
        try:
            yield self._rpc("Execute")
        except Error as error:
            # A reply that would be too large is refused before anything runs.
            if error.code != "RESOURCE_EXHAUSTED" or "max-message" not in error.message:
                raise
            yield self._streamed()

    def _streamed(self) -> Rpc:
        self._embed(_MOST_UNCHUNKED)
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
        reply = Response.FromString(message)
        if reply.HasField("error"):
            raise Error(_CODE_NAMES[reply.error.code], reply.error.message, is_final=True)
        if self._results is None:
            self._results = self._read(reply)
            return
        chunk = np.frombuffer(reply.chunk, np.uint8)
        while len(chunk):
            target = self._unfilled.pop(0)
            count = min(len(chunk), len(target))
            target[:count], chunk = chunk[:count], chunk[count:]
            if count < len(target):
                self._unfilled.insert(0, target[count:])

    def _read(self, reply: Message) -> Results:
        arrays, names, size = [], [], 0
        for tensor in reply.outputs:
            if not tensor.resident:
                arrays.append(self._receive(tensor))
                names.append(tensor.name)
                size += _aligned(arrays[-1].nbytes)
        self._session.last_output_bytes = size
        steps = [StepReport(s.backend, s.device, s.compute_ns / 1e9) for s in reply.steps]
        return Results(arrays, names, steps)

    def _receive(self, tensor: Message) -> Array:
        """An array of the caller's own, so that no result keeps shared memory in use."""
        shape, dtype = tensor.shape[:], numpy_type(tensor.dtype)
        if data := tensor.data:
            return np.ndarray(shape, dtype, data).copy()
        if self._borrowed and tensor.HasField("shared"):
            return np.ndarray(shape, dtype, self._borrowed, tensor.shared.offset).copy()
        array = np.empty(shape, dtype)
        if array.size:
            self._unfilled.append(raw_bytes(array))
        return array


def _point(extent: Message, region: int, offset: int, length: int) -> None:
    extent.region, extent.offset, extent.length = region, offset, length
