"""The least that a case could cost on each path, in microseconds."""

import concurrent.futures
import functools
import socket
import statistics
import subprocess

import numpy as np
import tensord

from .bench import TENSORCTL, Bench, oip
from .cases import Array, Case

EMPTY_CALL = "/inference.GRPCInferenceService/ServerLive"


def op(bench: Bench, case: Case) -> float:
    """In the backend, on tensors that are already there."""
    if not case.steps:
        return copying(bench, list(case.inputs.values()))
    steps = [tensord.Step(**each) for each in case.steps]
    held = {name: bench.client.put(f"floor/{name}", x) for name, x in case.inputs.items()}
    kept = [f"floor/{name}" for name in case.outputs]
    runs = [bench.client.run(steps, held, outputs=case.outputs, store=kept) for _ in range(9)]
    return statistics.median(sum(each.seconds for each in run.steps) for run in runs) * 1e6


def copying(bench: Bench, arrays: list[Array]) -> float:
    source = np.ones(sum(each.nbytes for each in arrays), np.uint8)
    return bench.time(functools.partial(np.copyto, source.copy(), source))


def _exchange(bench: Bench, sent: int, received: int) -> float:
    request, reply = bytes(sent + 1), bytes(received + 1)
    ours, theirs = socket.socketpair()

    def answer(room: bytearray) -> None:
        while theirs.recv_into(room, 0, socket.MSG_WAITALL):
            theirs.sendall(reply)

    def ask(room: bytearray) -> None:
        ours.sendall(request)
        ours.recv_into(room, 0, socket.MSG_WAITALL)

    with theirs, concurrent.futures.ThreadPoolExecutor(1) as thread, ours:
        thread.submit(answer, bytearray(request))
        return bench.time(functools.partial(ask, bytearray(reply)))


def sending(bench: Bench, case: Case) -> float:
    """What the case's bytes add to a round trip on a bare unix socket."""
    sizes = (sum(each.nbytes for each in arrays) for arrays in (case.sent, case.received))
    return max(0, _exchange(bench, *sizes) - _exchange(bench, 0, 0))


def filing(bench: Bench, case: Case) -> float:
    """Reading each input from a file in memory, and writing each output to a new one."""
    files = {bench.folder / f"floor{i}": np.copy(x) for i, x in enumerate(case.sent)}
    for path, x in files.items():
        x.tofile(path)

    def move() -> None:
        for path, x in files.items():
            with path.open("rb", 0) as file:
                file.readinto(x.data)
        for i, y in enumerate(case.received):
            (bench.folder / f"floor-out{i}").write_bytes(y.data)

    return bench.time(move)


def round_trip(bench: Bench) -> float:
    """An empty call on gRPC's C core."""
    return bench.load(oip.ServerLiveRequest(), method=EMPTY_CALL)[0]


def python_round_trip(bench: Bench) -> float:
    return bench.time(functools.partial(bench.channel.unary_unary(EMPTY_CALL), b""))


def process_start(bench: Bench) -> float:
    return bench.time(lambda: subprocess.check_output([TENSORCTL, "--version"]))
