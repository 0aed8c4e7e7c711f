"""A Python grpcio server that calls ONNX Runtime, in both of grpcio's styles.

python server.py sync|async ADDRESS THREADS MODEL.onnx...
"""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import baseline_pb2_grpc
import grpc
import numpy as np
import onnxruntime
from baseline_pb2 import Tensor

OPTIONS = [("grpc.max_receive_message_length", -1)]

style, address, threads, *paths = sys.argv[1:]
settings = onnxruntime.SessionOptions()
settings.intra_op_num_threads = int(threads)
sessions = {Path(path).stem: onnxruntime.InferenceSession(path, settings) for path in paths}


def run(request: Tensor, _context: object = None) -> Tensor:
    x = np.frombuffer(request.data, np.float32).reshape(request.shape)
    (y,) = sessions[request.model].run(["y"], {"x": x})
    return Tensor(shape=y.shape, data=y.tobytes())


def run_stream(requests: Iterator[Tensor], _context: object) -> Iterator[Tensor]:
    return map(run, requests)


async def run_async(request: Tensor, _context: object) -> Tensor:
    return run(request)


async def run_stream_async(
    requests: AsyncIterator[Tensor], _context: object
) -> AsyncIterator[Tensor]:
    async for request in requests:
        yield run(request)


def listen(server: grpc.Server | grpc.aio.Server, unary: object, streaming: object) -> None:
    baseline_pb2_grpc.add_UnaryServicer_to_server(SimpleNamespace(Run=unary), server)
    baseline_pb2_grpc.add_StreamingServicer_to_server(SimpleNamespace(Run=streaming), server)
    server.add_insecure_port(address)


def serve() -> None:
    server = grpc.server(ThreadPoolExecutor(max(2, len(os.sched_getaffinity(0)))), options=OPTIONS)
    listen(server, run, run_stream)
    server.start()
    server.wait_for_termination()


async def serve_async() -> None:
    server = grpc.aio.server(options=OPTIONS)
    listen(server, run_async, run_stream_async)
    await server.start()
    await server.wait_for_termination()


if style == "async":
    asyncio.run(serve_async())
else:
    serve()
