"""Runs the load generator, and checks what the server answered."""

import contextlib
import dataclasses
import json
import subprocess
from collections.abc import Iterator
from typing import Any

from . import jobs
from .servers import BUILD, Server

Figures = dict[str, Any]

METHODS = {  # by whether the server is ours, and whether to stream
    (True, False): "/tensord.v1.Tensord/Execute",
    (True, True): "/tensord.v1.Tensord/Stream",
    (False, False): "/baseline.Unary/Run",
    (False, True): "/baseline.Streaming/Run",
}


@dataclasses.dataclass(frozen=True)
class Load:
    """load/load.h says what each means."""

    client: str = "raw"
    stream: bool = False
    connections: int = 1
    in_flight: int = 1
    interval: float = 0
    warm_up: int = 2
    calls: int = 3
    seconds: float = 0


@contextlib.contextmanager
def loading(server: Server, job: jobs.Job, load: Load, may_fail: bool = False) -> Iterator[Figures]:
    """Gives figures that are filled in on leaving."""
    ours, raw = server.variant.ours, load.client == "raw"
    request = job.ours if ours else job.theirs
    reply = jobs.MemoryFile()
    argument = dataclasses.asdict(load) | {
        "server": server.address,
        "method": METHODS[ours, load.stream],
        "request": str(request.path),
        "reply": str(reply.path),
    }
    figures: Figures = {}
    before_ns = server.processor_ns()
    command = [str(BUILD / "tests/bench/bench-load"), json.dumps(argument)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield figures
            printed, _ = process.communicate(timeout=load.seconds + 120)
        finally:
            process.kill()

    def require(condition: bool, problem: str) -> None:
        if not condition:
            raise SystemExit(f"{server.variant.family} ({server.variant}), {load}: {problem}")

    require(process.returncode == 0, "the client failed")
    figures |= json.loads(printed)
    figures["server_us"] = (
        (server.processor_ns() - before_ns) / 1e3 / sum(figures["codes"].values())
    )
    require(may_fail or figures["codes"].keys() == {"OK"}, f"calls ended in {figures['codes']}")
    require(figures.pop("shortest_reply") >= job.expected.nbytes, "a reply has no result")
    last = reply.path.read_bytes()
    require(job.is_result(jobs.data_of_reply(last, ours) if raw else last), "the result is wrong")


def measure(server: Server, job: jobs.Job, load: Load, may_fail: bool = False) -> Figures:
    with loading(server, job, load, may_fail) as figures:
        return figures
