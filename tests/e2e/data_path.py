"""A client's side of shared memory, chunks and streams, written from docs/api.md alone."""

import contextlib
import fcntl
import mmap
import os
import queue
import socket
import struct
from pathlib import Path

import numpy as np
from harness import PATIENCE, pb, tensor

KIB, MIB = 1 << 10, 1 << 20
MAX = {"mode": "MAX"}
HALVE = {"mode": "MAX", "kernel": [2]}
PACKET = struct.Struct("=QQ")
REGISTER, UNREGISTER = 1, 2


def halved(x):
    return np.maximum(x[::2], x[1::2])


def stretch(length, **step):
    """A step that gives `length` elements, however few it reads."""
    return pb.Step(pool={"mode": "MAX", "adaptive": [length]}, **step)


def spread(size, value, *steps):
    """A small request whose first step gives `size` bytes of that value, in rows of 4 KiB."""
    column, row = np.full((size // (4 * KIB), 1), value, np.uint8), np.zeros(4 * KIB, np.uint8)
    first = pb.Step(binary={"mode": "ADD"}, backend="cpu")
    return pb.ExecuteRequest(inputs=[tensor(column), tensor(row)], steps=[first, *steps])


def catch_up(stub):
    """Returns once the daemon has seen all that was sent on the stub's connection."""
    for _ in range(3):
        stub.ListBackends(pb.ListBackendsRequest(), timeout=PATIENCE)


def status(daemon, key):
    """A size in bytes from the daemon's /proc status."""
    lines = Path(f"/proc/{daemon.process.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) * KIB for line in lines if line.startswith(f"{key}:"))


class Registrar(contextlib.AbstractContextManager):
    """A connection to the descriptor socket."""

    def __init__(self, daemon):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.socket.settimeout(PATIENCE)
        self.socket.connect(f"{daemon.path}.fd")

    def ask(self, packet, fds):
        """The answer's code, region and message."""
        socket.send_fds(self.socket, [packet], fds)
        answer = self.socket.recv(1024)
        return *PACKET.unpack_from(answer), answer[PACKET.size :].decode()

    def offer(self, fd):
        return self.ask(PACKET.pack(REGISTER, 0), [fd])

    def register(self, fd):
        code, region, message = self.offer(fd)
        assert code == 0, message
        return region

    def unregister(self, region):
        """Returns once it is done: a bad packet is answered, and in order."""
        self.socket.send(PACKET.pack(UNREGISTER, region))
        self.ask(b"?", [])

    def share(self, size):
        """A sealed region, and its bytes."""
        with memory_file(size) as fd:
            fcntl.fcntl(fd, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
            return self.register(fd), np.frombuffer(mmap.mmap(fd, size), np.uint8)

    def __exit__(self, *_):
        self.socket.close()


@contextlib.contextmanager
def memory_file(size):
    fd = os.memfd_create("client-memory", os.MFD_ALLOW_SEALING)
    try:
        os.ftruncate(fd, size)
        yield fd
    finally:
        os.close(fd)


def extent(region, offset, length):
    return {"region": region, "offset": offset, "length": length}


def shared(region, offset, length, **fields):
    """An input of bytes in a region."""
    described = {"dtype": "UINT8", "shape": [length], "shared": extent(region, offset, length)}
    return pb.Tensor(**(described | fields))


def pieces(array, size=MIB):
    data = array.tobytes()
    return [data[start : start + size] for start in range(0, len(data), size)]


def upload(name, array, size=MIB, ttl=0):
    """The messages of a Put."""
    first = pb.PutRequest(tensor=tensor(array, name, data=b""), ttl_seconds=ttl)
    return [first, *(pb.PutRequest(chunk=piece) for piece in pieces(array, size))]


def put(stub, name, array, **options):
    return stub.Put(iter(upload(name, array, **options)), timeout=PATIENCE)


def get(stub, name, *views):
    first, *rest = stub.Get(pb.GetRequest(name=name, views=views), timeout=PATIENCE)
    data = first.tensor.data + b"".join(each.chunk for each in rest)
    dtype = pb.DataType.Name(first.tensor.dtype).lower()
    return np.frombuffer(data, dtype).reshape(first.tensor.shape)


def names(stub):
    return [each.tensor.name for each in stub.List(pb.ListRequest(), timeout=PATIENCE).residents]


def remove(stub, name):
    stub.Remove(pb.RemoveRequest(name=name), timeout=PATIENCE)


class Feed:
    """The messages of a call, sent one at a time."""

    def __init__(self, *messages):
        self._queue = queue.SimpleQueue()
        self.send(*messages)

    def send(self, *messages):
        for message in messages:
            self._queue.put(message)

    def close(self):
        self._queue.put(None)

    def __iter__(self):
        return iter(self._queue.get, None)


class Stream(Feed, contextlib.AbstractContextManager):
    def __init__(self, stub):
        super().__init__()
        self.replies = stub.Stream(iter(self), timeout=PATIENCE)

    def submit(self, request_id, message):
        message.id = request_id
        self.send(message)

    def next(self):
        return next(self.replies)

    def __exit__(self, *_):
        self.replies.cancel()
        self.close()
