"""A server in the daemon's place, for answers that are hard to get from the real one."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import grpc
from harness import pb_grpc


@contextlib.contextmanager
def serving(servicer):
    """Gives its address, on loopback."""
    server = grpc.server(ThreadPoolExecutor(1))
    pb_grpc.add_TensordServicer_to_server(servicer, server)
    address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    try:
        yield address
    finally:
        server.stop(None).wait()
