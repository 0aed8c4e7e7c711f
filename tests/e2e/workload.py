"""A deck of requests with known answers, through every kind of call."""

import collections
import dataclasses
import os
import random
import struct

import data_path
import grpc
import inference
import numpy as np
from harness import PATIENCE, pb, request, tensor, to_array
from inference import oip_grpc

MODELS = {"pool.onnx": inference.pooler(), "add.onnx": inference.adder(1)}
RESIDENT = np.arange(1 << 16, dtype=np.int32).reshape(256, -1) % 251


@dataclasses.dataclass
class Card:
    message: object
    answer: object  # an array, or the name of a code


def deck():
    rng = np.random.default_rng(1)
    for size in (2, 6, 30, 100, 500, 4000):
        for dtype in (np.uint8, np.int32, np.float32, np.float64):
            x = rng.integers(0, 200, size).astype(dtype)
            yield Card(request(x, pool=data_path.HALVE), data_path.halved(x))
            yield Card(request(x, reduce={"mode": "ARGMIN"}), x.argmin())
            steps = [{"binary": {"mode": "GT", "scalar": 99}}, {"reduce": {"mode": "SUM"}}]
            yield Card(pb.ExecuteRequest(inputs=[tensor(x)], steps=steps), (x > 99).sum())
        x = rng.integers(0, 9, size).astype(np.float32)
        yield Card(pb.ExecuteRequest(inputs=[tensor(x)], model="add"), x + 1)
        row = pb.Tensor(resident="held", views=[{"index": size % 256}])
        yield Card(request(row, reduce={"mode": "SUM"}), RESIDENT[size % 256].sum())
    x = rng.integers(0, 255, 300_000, np.uint8)
    yield Card(request(x, pool=data_path.HALVE), data_path.halved(x))
    held = pb.Tensor(resident="held")
    yield Card(request(held, reduce={"mode": "MAX", "axes": [0]}), RESIDENT.max(0))
    yield Card(request(held, pool={"mode": "MAX", "kernel": [0]}), "INVALID_ARGUMENT")
    yield Card(request(pb.Tensor(resident="none"), sigmoid={}), "NOT_FOUND")


CARDS = list(deck())
CODE_NAMES = {code.value[0]: code.name for code in grpc.StatusCode}


def prepare(daemon):
    data_path.put(daemon.stub, "held", RESIDENT)


class Player:
    """One connection. It counts requests by how they ended, and asserts that answers are right."""

    def __init__(self, daemon, seed):
        self.daemon, self.random = daemon, random.Random(seed)
        self.channel = daemon.channel()
        self.stub = daemon.connect(channel=self.channel)
        self.inference = oip_grpc.GRPCInferenceServiceStub(self.channel)
        self.name = f"player{seed}"
        self.endings = collections.Counter()
        self.uses_descriptors = True

    def play(self):
        """About 250 requests."""
        self._guard(self._stream)
        for call in (*[self._unary] * 20, self._model, self._store):
            self._guard(call)
        if self.uses_descriptors:
            self._guard(self._shared)

    def _guard(self, call):
        try:
            call()
        except grpc.RpcError as error:
            self.endings[error.code().name] += 1

    def _judge(self, got, expected):
        if isinstance(got, str):
            self.endings["right" if got == expected else got] += 1
        else:
            assert np.array_equal(got, expected)
            self.endings["right"] += 1

    def _unary(self):
        card = self.random.choice([card for card in CARDS[::3] if not isinstance(card.answer, str)])
        self._judge(
            to_array(self.stub.Execute(card.message, timeout=PATIENCE).outputs[0]), card.answer
        )

    def _stream(self):
        cards = dict(enumerate(self.random.choices(CARDS, k=225), 1))
        messages = [
            card.message.SerializeToString() + pb.ExecuteRequest(id=i).SerializeToString()
            for i, card in cards.items()
        ]
        call = self.channel.stream_stream(
            "/tensord.v1.Tensord/Stream", None, pb.ExecuteResponse.FromString
        )
        for reply in call(iter(messages), timeout=PATIENCE):
            if reply.error.code == grpc.StatusCode.RESOURCE_EXHAUSTED.value[0]:
                self.endings["RESOURCE_EXHAUSTED"] += 1  # its id may not have been read
                cards.pop(reply.id, None)
                continue
            got = CODE_NAMES[reply.error.code] if reply.error.code else to_array(reply.outputs[0])
            self._judge(got, cards.pop(reply.id).answer)
        assert len(cards) <= self.endings["RESOURCE_EXHAUSTED"]

    def _array(self, *shape):
        return np.random.default_rng(self.random.getrandbits(32)).integers(0, 256, shape, np.uint8)

    def _model(self):
        x = self._array(1, 3, 2 * self.random.randint(1, 40), 16).astype(np.float32)
        reply = self.inference.ModelInfer(inference.raw_request("pool", x=x), timeout=PATIENCE)
        self._judge(
            np.frombuffer(reply.raw_output_contents[0], np.float32), inference.pooled(x).ravel()
        )

    def _store(self):
        x = self._array(self.random.choice([10, 70_000, 1_200_000]))
        data_path.put(self.stub, self.name, x)
        self._judge(data_path.get(self.stub, self.name), x)
        data_path.remove(self.stub, self.name)

    def _shared(self):
        x = self._array(1 << 16)
        try:
            with data_path.Registrar(self.daemon) as registrar, data_path.memory_file(x.size) as fd:
                os.write(fd, x)
                code, region, _ = registrar.offer(fd)
                if code:
                    self.endings[CODE_NAMES[code]] += 1
                    return
                message = request(data_path.shared(region, 0, x.size), reduce={"mode": "SUM"})
                self._judge(
                    to_array(self.stub.Execute(message, timeout=PATIENCE).outputs[0]), x.sum()
                )
        except (ConnectionError, struct.error):
            self.endings["UNAVAILABLE"] += 1
