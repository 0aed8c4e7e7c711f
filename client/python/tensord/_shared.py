"""Memory that a local daemon maps too. Thread-safe."""

import bisect
import contextlib
import fcntl
import mmap
import os
import select
import socket
import struct
import threading
import weakref
from typing import NamedTuple

import numpy as np

from ._tensors import Array

_PACKET = struct.Struct("=QQ")
_REGISTER, _UNREGISTER = 1, 2
_PATIENCE_SECONDS = 5
_MOST_BLOCKS = 64  # lent and spare. Each takes two descriptors
_MOST_SPARE_BYTES = 256 << 20


class Region(NamedTuple):
    """What a daemon calls a block, for as long as that connection lasts."""

    link: socket.socket
    id: int


class Block(mmap.mmap):
    """A sealed memfd, which lasts for as long as an array refers to it."""

    fd: int
    address: int
    region: Region | None = None

    @classmethod
    def create(cls, size: int) -> "Block":
        fd = os.memfd_create("tensord-python", os.MFD_ALLOW_SEALING | os.MFD_CLOEXEC)
        try:
            os.ftruncate(fd, size)
            fcntl.fcntl(fd, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
            block = cls(fd, size)
        except BaseException:
            os.close(fd)
            raise
        weakref.finalize(block, os.close, fd)
        block.fd, block.address = fd, np.frombuffer(block, np.uint8).ctypes.data
        return block


def _unregister(region: Region, owner: int) -> None:
    if os.getpid() == owner:  # a forked child shares the socket
        with contextlib.suppress(OSError):
            region.link.send(_PACKET.pack(_UNREGISTER, region.id), socket.MSG_NOSIGNAL)


def _is_closed(link: socket.socket) -> bool:
    """The daemon says nothing unasked, so a socket that is readable has been closed."""
    poll = select.poll()
    poll.register(link, select.POLLIN)
    return bool(poll.poll(0))


class SharedMemory:
    def __init__(self, socket_path: str) -> None:
        self._path = socket_path + ".fd"
        self._link_lock = threading.Lock()  # held while a block registers, which may take long
        self._link: socket.socket | None = None
        self._lock = threading.Lock()  # guards the next four
        self._callers: weakref.WeakValueDictionary[int, Block] = weakref.WeakValueDictionary()
        self._starts: list[int] = []  # of those, in order; some may have gone
        self._own: weakref.WeakSet[Block] = weakref.WeakSet()  # lent and spare
        self._spares: list[Block] = []  # the last returned last

    def allocate(self, size: int) -> Block:
        """A block for the caller to keep, which `find` knows."""
        block = Block.create(max(size, 1))
        with self._lock:
            self._callers[block.address] = block
            self._starts = sorted(self._callers)
        return block

    def find(self, array: Array) -> tuple[Block, int] | None:
        """The caller's block that holds the array as the daemon would read it, and the offset."""
        flags = array.flags
        if not (self._starts and flags.c_contiguous and flags.aligned and array.dtype.isnative):
            return None
        address = array.ctypes.data
        with self._lock:
            block = self._callers.get(self._starts[bisect.bisect(self._starts, address) - 1])
        if block is None or not 0 <= address - block.address < len(block):
            return None
        return block, address - block.address

    def borrow(self, size: int) -> Block | None:
        """None if too many are lent, or the system gives no more: the socket will have to do."""
        with self._lock:
            spares = self._spares
            for index in reversed(range(len(spares))):
                if size <= len(spares[index]) <= 4 * size:
                    return spares.pop(index)
            if len(self._own) >= _MOST_BLOCKS:
                if not spares:
                    return None
                del spares[0]
            try:
                block = Block.create(1 << (size - 1).bit_length() if size < 1 << 26 else size)
            except OSError:
                return None
            self._own.add(block)
            return block

    def give_back(self, block: Block) -> None:
        """Only after a reply: until then, the daemon may still write to the block."""
        if len(block) > _MOST_SPARE_BYTES:
            return
        with self._lock:
            spares = self._spares
            spares.append(block)
            while sum(map(len, spares)) > _MOST_SPARE_BYTES:
                del spares[0]

    def known_region(self, block: Block) -> Region | None:
        """Never waits, and may not have heard yet that the daemon has gone."""
        region = block.region
        return region if region and region.link is self._link else None

    def register(self, block: Block, timeout: float | None) -> None:
        """Gives the block a region, if the daemon will have it."""
        with self._link_lock:
            try:
                link = self._connect()
                if self.known_region(block):
                    return
                link.settimeout(min(timeout or _PATIENCE_SECONDS, _PATIENCE_SECONDS))
                socket.send_fds(link, [_PACKET.pack(_REGISTER, 0)], [block.fd])
                code, number = _PACKET.unpack(link.recv(_PACKET.size))
                if code == 0:
                    block.region = Region(link, number)
                    weakref.finalize(block, _unregister, block.region, os.getpid())
            except BaseException as error:
                self._disconnect()  # a late answer would be taken for the next one's
                if not isinstance(error, OSError | struct.error):
                    raise

    def check_link(self) -> None:
        """Forgets all regions if their daemon has gone."""
        with self._link_lock:
            if self._link and _is_closed(self._link):
                self._disconnect()

    def was_lost(self, region: Region) -> bool:
        return region.link is not self._link

    def close(self) -> None:
        with self._link_lock:
            self._disconnect()
        with self._lock:
            self._spares.clear()

    def _connect(self) -> socket.socket:
        if not self._link or _is_closed(self._link):
            self._disconnect()
            self._link = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
            self._link.setblocking(False)
            self._link.connect(self._path)
        return self._link

    def _disconnect(self) -> None:
        if self._link:
            self._link.close()
        self._link = None
