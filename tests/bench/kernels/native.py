"""Our plugin and the memory floor, called through native.c."""

import ctypes
import functools
import os
from collections.abc import Callable
from pathlib import Path

from .case import Array, Case

LISTS = ("shape", "axes", "kernel", "stride", "dilation", "pad")
MAX_RANK = 10


class NativeCase(ctypes.Structure):
    _fields_ = (
        ("mode", ctypes.c_char_p),
        ("dtype", ctypes.c_char_p),
        *((name, ctypes.POINTER(ctypes.c_int64)) for name in LISTS),
        ("channels_last", ctypes.c_bool),
    )


class Plugin:
    def __init__(self, path: Path, threads: int, isa: str) -> None:
        self.library = ctypes.CDLL(f"{os.environ['BENCH_BUILD']}/tests/bench/bench-kernels.so")
        self.library.bench_error.restype = self.library.bench_device.restype = ctypes.c_char_p
        self.state = ctypes.create_string_buffer(self.library.bench_size())
        self.isa = isa.encode()
        self.check(self.library.bench_open(self.state, bytes(path.resolve()), threads, self.isa))
        self.device: str = self.library.bench_device(self.state).decode()
        self.run: Callable[[], int] = functools.partial(self.library.bench_run, self.state)
        self.floor: Callable[[], int] = functools.partial(self.library.bench_floor, self.state)

    def check(self, code: int) -> None:
        if code != 0:
            raise SystemExit(f"tensord: {self.library.bench_error(self.state).decode()}")

    def prepare(self, case: Case, x: Array, y: Array) -> None:
        """Points `run` and `floor` at a case, and runs it once."""
        counted = ctypes.c_int64 * (1 + MAX_RANK)
        lists = [counted(len(getattr(case, name)), *getattr(case, name)) for name in LISTS]
        native = NativeCase(case.mode.encode(), case.dtype.encode(), *lists, case.channels_last)
        self.check(self.library.bench_prepare(self.state, ctypes.byref(native), x.ctypes, y.ctypes))
        self.check(self.run())
