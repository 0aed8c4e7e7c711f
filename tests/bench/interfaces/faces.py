"""A case through each interface. Each gives a request's microseconds and the outputs' bytes."""

import asyncio
import dataclasses
import functools
import json
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import tensord

from .bench import TENSORCTL, Bench, native, oip
from .cases import Array, Case

Outcome = tuple[float, bytes]

# The Open Inference Protocol's name for a type, and its field of typed contents.
DATATYPES = {
    "float32": ("FP32", "fp32_contents"),
    "float64": ("FP64", "fp64_contents"),
    "int16": ("INT16", "int_contents"),
    "uint8": ("UINT8", "uint_contents"),
    "bool": ("BOOL", "bool_contents"),
}


def joined(arrays: Iterable[Array]) -> bytes:
    return b"".join(each.tobytes() for each in arrays)


def save_graph(bench: Bench, case: Case) -> Path:
    path = bench.folder / "case.json"
    graph = {"inputs": list(case.inputs), "steps": case.steps, "outputs": case.outputs}
    path.write_text(json.dumps(graph))
    return path


def tensorctl(bench: Bench, case: Case) -> Outcome:
    """A whole command. For a stream, it has a file for each request."""
    folder = Path(tempfile.mkdtemp(dir=bench.folder))
    for name, x in case.inputs.items():
        np.save(folder / name, x)
    if case.kind == "put":
        words, saved = ["put", "x", "x.npy"], []
    elif case.kind == "get":
        words, saved = ["get", "x", "-o", "y.npy"], ["y.npy"]
    elif case.kind == "call":
        words = ["run", str(save_graph(bench, case)), *(f"{x}={x}.npy" for x in case.inputs)]
        words, saved = [*words, "-o", "out/"], [f"out/{name}.npy" for name in case.outputs]
    else:
        files = [f"{i}.npy" for i in range(case.in_flight)]
        for name in files:
            shutil.copy(folder / "x.npy", folder / name)
        words, saved = ["run", str(save_graph(bench, case)), *files, "-o", "out/"], ["out/1.npy"]
    command = [str(TENSORCTL), f"--server={bench.address}", *words]
    us = bench.time(lambda: subprocess.check_output(command, cwd=folder))
    data = joined(np.load(folder / name) for name in saved)
    shutil.rmtree(folder)
    return us / case.in_flight, data


def python(bench: Bench, case: Case) -> Outcome:
    """From arrays to arrays. A stream is tasks of an AsyncClient."""

    def run(client: Any) -> Any:
        steps = [tensord.Step(**each) for each in case.steps]
        return client.run(steps, case.inputs, outputs=case.outputs)

    async def together() -> Any:
        return await asyncio.gather(*(run(bench.async_client) for _ in range(case.in_flight)))

    calls: dict[str, Callable[[], Any]] = {
        "call": lambda: run(bench.client),
        "stream": lambda: bench.loop.run_until_complete(together())[-1],
        "put": lambda: bench.client.put("x", case.inputs["x"]) and [],
        "get": lambda: [bench.client.get("x")],
    }
    call = calls[case.kind]
    return bench.time(call) / case.in_flight, joined(call())


def python_in_place(bench: Bench, case: Case) -> Outcome:
    inputs = {name: bench.client.empty(x.shape, x.dtype) for name, x in case.inputs.items()}
    for name, x in case.inputs.items():
        inputs[name][...] = x
    return python(bench, dataclasses.replace(case, inputs=inputs))


def execute_request(case: Case) -> Any:
    request = native.ExecuteRequest(outputs=case.outputs)
    for name, x in case.inputs.items():
        if case.kind == "get":
            request.inputs.add(name=name, resident=name)
        else:
            request.inputs.add(
                name=name, dtype=x.dtype.name.upper(), shape=x.shape, data=x.tobytes()
            )
    for each in case.steps:
        request.MergeFromString(tensord.Step(**each).encoded)
    if case.kind == "put":
        request.destinations.add(resident="x")
    return request


def library(bench: Bench, case: Case) -> Outcome:
    return bench.load(execute_request(case), case.in_flight, client="default")


def native_grpc(bench: Bench, case: Case) -> Outcome:
    method = f"/tensord.v1.Tensord/{'Stream' if case.kind == 'stream' else 'Execute'}"
    us, reply = bench.load(execute_request(case), case.in_flight, method=method)
    return us, b"".join(each.data for each in native.ExecuteResponse.FromString(reply).outputs)


def infer(bench: Bench, case: Case, request: Any) -> Outcome:
    save_graph(bench, case).replace(bench.models / "case.json")
    bench.ask("RepositoryModelLoad", oip.RepositoryModelLoadRequest(model_name="case"))
    is_stream = case.kind == "stream"
    method = f"/inference.GRPCInferenceService/Model{'Stream' * is_stream}Infer"
    us, reply = bench.load(request, case.in_flight, method=method)
    response = (
        oip.ModelStreamInferResponse.FromString(reply).infer_response
        if is_stream
        else oip.ModelInferResponse.FromString(reply)
    )
    return us, b"".join(response.raw_output_contents)


def infer_request(case: Case) -> Any:
    request = oip.ModelInferRequest(model_name="case")
    for name, x in case.inputs.items():
        request.inputs.add(name=name, datatype=DATATYPES[x.dtype.name][0], shape=x.shape)
    return request


def raw_contents(bench: Bench, case: Case) -> Outcome:
    request = infer_request(case)
    request.raw_input_contents.extend(x.tobytes() for x in case.sent)
    return infer(bench, case, request)


def typed_contents(bench: Bench, case: Case) -> Outcome:
    request = infer_request(case)
    for tensor, x in zip(request.inputs, case.sent, strict=True):
        getattr(tensor.contents, DATATYPES[x.dtype.name][1]).extend(x.ravel().tolist())
    return infer(bench, case, request)


def shared_memory(bench: Bench, case: Case) -> Outcome:
    request = infer_request(case)
    outputs = [request.outputs.add(name=name) for name in case.outputs]
    with tempfile.NamedTemporaryFile(dir="/dev/shm", buffering=0) as file:
        places = []
        for tensor, x in zip([*request.inputs, *outputs], case.sent + case.received, strict=True):
            places.append(file.seek(-file.tell() % 64, 1))
            file.write(np.zeros_like(x).data if len(places) > len(case.sent) else x.data)
            tensor.parameters["shared_memory_region"].string_param = "case"
            tensor.parameters["shared_memory_offset"].int64_param = places[-1]
            tensor.parameters["shared_memory_byte_size"].int64_param = x.nbytes
        region = {"name": "case", "key": f"/{Path(file.name).name}", "byte_size": file.tell()}
        bench.ask("SystemSharedMemoryRegister", oip.SystemSharedMemoryRegisterRequest(**region))
        us, _ = infer(bench, case, request)
        bench.ask("SystemSharedMemoryUnregister", oip.SystemSharedMemoryUnregisterRequest())
        read = functools.partial(np.fromfile, file.name, np.uint8)
        written = zip(places[len(case.sent) :], case.received, strict=True)
        return us, joined(read(y.nbytes, offset=at) for at, y in written)
