"""A daemon, and what every interface needs to call it."""

import asyncio
import contextlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import clock
import grpc
import tensord
from private import private_daemon

BUILD = Path(os.environ["BENCH_BUILD"])
TENSORCTL = BUILD / "client/cli/tensorctl"

sys.path += [
    str(Path(__file__).parents[3] / "proto" / each) for each in ("tensord/v1", "inference")
]
native = grpc.protos("tensord.proto")
oip = grpc.protos("inference.proto")


class Bench(contextlib.ExitStack):
    def __init__(self, seconds: float) -> None:
        super().__init__()
        self.seconds = seconds
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm")))
        self.models = self.folder / "models"
        self.models.mkdir()
        self.address = self.enter_context(private_daemon(f"--models={self.models}"))
        self.channel = self.enter_context(grpc.insecure_channel(self.address))
        self.client = self.enter_context(tensord.Client(self.address))
        self.loop = self.enter_context(contextlib.closing(asyncio.new_event_loop()))
        self.async_client = self.loop.run_until_complete(self._open_async())
        self.callback(lambda: self.loop.run_until_complete(self.async_client.close()))

    async def _open_async(self) -> tensord.AsyncClient:
        return tensord.AsyncClient(self.address)

    def time(self, call: Callable[[], object]) -> float:
        call()
        return clock.steady_us(call, self.seconds)

    def ask(self, method: str, request: Any) -> None:
        path = f"/inference.GRPCInferenceService/{method}"
        self.channel.unary_unary(path)(request.SerializeToString())

    def load(self, request: Any, in_flight: int = 1, **options: str) -> tuple[float, bytes]:
        """The microseconds of a request from a C program, and the last reply."""
        sent, reply = self.folder / "request", self.folder / "reply"
        sent.write_bytes(request.SerializeToString())
        reply.write_bytes(b"")
        argument = {
            **{"server": self.address, "request": str(sent), "reply": str(reply), **options},
            **{"stream": in_flight > 1, "in_flight": in_flight, "seconds": self.seconds},
            **{"warm_up": 2 + in_flight, "calls": 5 + in_flight},
        }
        command = [str(BUILD / "tests/bench/bench-load"), json.dumps(argument)]
        figures = json.loads(subprocess.check_output(command))
        if figures["codes"].keys() != {"OK"}:
            raise SystemExit(f"calls ended in {figures['codes']}")
        us = 1e6 / figures["requests_per_s"] if in_flight > 1 else figures["p50_us"]
        return us, reply.read_bytes()
