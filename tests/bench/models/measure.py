"""Throughput from the one load generator, with every result checked, and memory."""

import contextlib
import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import machine
import numpy as np
import tritonclient.grpc as triton
from tritonclient.grpc import service_pb2 as oip

from .cases import Case
from .servers import BUILD, Server

MAPPING = re.compile(
    r"^\S+ \S+ (\w+) \w+:\w+ (\d+) .*?^Rss: +(\d+).*?^Anonymous: +(\d+)", re.M | re.S
)


@contextlib.contextmanager
def sharing(server: Server, case: Case, request: oip.ModelInferRequest) -> Iterator[Path]:
    """Moves the request's tensors to an object in shared memory, with the output at its end."""
    given, expected = case.input[1], case.output[1]
    with (
        tempfile.NamedTemporaryFile(dir="/dev/shm") as file,
        triton.InferenceServerClient(server.local_address) as client,
    ):
        path = Path(file.name)
        size = path.write_bytes(request.raw_input_contents.pop() + bytes(expected.nbytes))
        client.register_system_shared_memory("bench", f"/{path.name}", size)
        output = request.outputs.add(name=case.output[0])
        for tensor, start, end in (
            (request.inputs[0], 0, given.nbytes),
            (output, given.nbytes, size),
        ):
            tensor.parameters["shared_memory_region"].string_param = "bench"
            tensor.parameters["shared_memory_offset"].int64_param = start
            tensor.parameters["shared_memory_byte_size"].int64_param = end - start
        yield path
        client.unregister_system_shared_memory()


def load(
    server: Server, case: Case, shared: bool, in_flight: int, seconds: float
) -> dict[str, float]:
    (name, given), expected = case.input, case.output[1]
    request = oip.ModelInferRequest(
        model_name=case.name,
        inputs=[{"name": name, "datatype": "FP32", "shape": given.shape}],
        raw_input_contents=[given.tobytes()],
    )
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm")))
        region = stack.enter_context(sharing(server, case, request)) if shared else None
        (folder / "request").write_bytes(request.SerializeToString())
        argument = {
            "server": server.local_address if shared else server.address,
            "method": "/inference.GRPCInferenceService/ModelInfer",
            "request": f"{folder}/request",
            "reply": f"{folder}/reply",
            "connections": min(in_flight, 4),
            "in_flight": in_flight,
            "warm_up": in_flight + 2,
            "calls": max(in_flight, 4),
            "seconds": seconds,
        }
        command = [f"{BUILD}/tests/bench/bench-load", json.dumps(argument)]
        figures = json.loads(subprocess.check_output(command, timeout=seconds + 120))
        reply = oip.ModelInferResponse.FromString((folder / "reply").read_bytes())
        data = region.read_bytes()[given.nbytes :] if region else reply.raw_output_contents[0]
    if figures["codes"].keys() != {"OK"}:
        raise SystemExit(f"{server.variant}, {case.title}: calls ended in {figures['codes']}")
    np.testing.assert_allclose(np.frombuffer(data, np.float32), expected.ravel(), 1e-3, 1e-4)
    return {key: figures[key] for key in ("requests_per_s", "p50_us")}


def in_process(action: str, models: list[Path], image: bytes = b"") -> float:
    """What in_process.c prints."""
    command = [f"{BUILD}/tests/bench/models/bench-in-process", action, str(machine.processors())]
    return float(subprocess.check_output([*command, *models], input=image))


def beside_in_process(server: Server, case: Case, rounds: int) -> tuple[float, float]:
    """Microseconds in-process and through shared memory. They take turns, and the pair with the
    median ratio is given, since the machine drifts by more than they differ."""
    pairs: list[tuple[float, float]] = []
    for _ in range(rounds):
        alone = in_process("run", [case.path], case.input[1].tobytes())
        pairs.append((alone, load(server, case, True, 1, 20 * alone / 1e6)["p50_us"]))
    return sorted(pairs, key=lambda pair: pair[1] / pair[0])[rounds // 2]


def family_of(pid: int) -> Iterator[int]:
    yield pid
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in children.read_text().split():
            yield from family_of(int(child))


def memory_files(pid: int) -> Iterator[os.stat_result]:
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if str(descriptor.readlink()).startswith(("/memfd:", "/dev/shm/")):
                yield descriptor.stat()


def idle_mebibytes(server: Server, case: Case) -> dict[str, float]:
    """After some calls and a pause. `own` is what its processes have written, and all of any file
    in memory that they hold. `resident` adds the pages of programs and libraries, each once."""
    load(server, case, False, 1, 0)
    time.sleep(5)
    pids = list(family_of(server.pid))
    whole = {each.st_ino: each.st_blocks // 2 for pid in pids for each in memory_files(pid)}
    anonymous = 0
    mapped: dict[tuple[str, str], int] = {}
    for pid in pids:
        mappings = Path(f"/proc/{pid}/smaps").read_text()
        for offset, inode, resident, own in MAPPING.findall(mappings):
            anonymous += int(own)
            if int(inode) not in whole:
                mapped[inode, offset] = max(
                    mapped.get((inode, offset), 0), int(resident) - int(own)
                )
    written = anonymous + sum(whole.values())
    return {"resident": (written + sum(mapped.values())) / 1024, "own": written / 1024}
