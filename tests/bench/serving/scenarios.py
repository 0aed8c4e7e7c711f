"""The measurements. Each gives figures by contender: a baseline's family, or a client of ours."""

import contextlib
import functools
import math
import time
from collections.abc import Callable

from . import jobs, servers
from .clients import Figures, Load, loading, measure
from .jobs import Job
from .servers import CPP, OURS, PYTHON, Server, Variant

Row = dict[str, Figures]
Entrant = tuple[Server, str]  # with a kind of client
Cost = Callable[[Figures], float]
Trial = Callable[[Server, str], Figures]

SIZES = {
    "1 KiB": (1, 1, 16, 16),
    "64 KiB": (1, 1, 128, 128),
    "512 KiB": (1, 8, 128, 128),
    "3 MiB": (1, 64, 112, 112),
    "16 MiB": (1, 64, 256, 256),
    "64 MiB": (4, 64, 256, 256),
}
TINY = Job(jobs.POOL, SIZES["1 KiB"])
IN_FLIGHT = 32
SLOW_US = 20_000
BUDGET_MIB, CROWD, BURST_SHAPE = 512, 64, (2, 64, 256, 256)
IDLE_SECONDS = 5
FINALISTS = 2


def contender(server: Server, client: str) -> str:
    return server.variant.family if client == "raw" else client


def idle_figures(server: Server) -> Figures:
    measure(server, TINY, Load())
    time.sleep(IDLE_SECONDS)
    before_ns = server.processor_ns()
    time.sleep(IDLE_SECONDS)
    spent_us = (server.processor_ns() - before_ns) / 1e3
    return {"idle_mib": server.mebibytes(), "idle_us_per_s": spent_us / IDLE_SECONDS}


def burst_figures(server: Server, job: Job, client: str) -> Figures:
    load = Load(client, connections=CROWD, in_flight=CROWD, warm_up=0, calls=CROWD)
    figures = measure(server, job, load, may_fail=True)
    time.sleep(IDLE_SECONDS)
    return figures | {"peak_mib": server.mebibytes("VmHWM"), "after_mib": server.mebibytes()}


class Bench(contextlib.ExitStack):
    """Holds the servers, which all stay up so that their turns can alternate."""

    def __init__(self, variants: list[Variant], tcp: bool, rounds: int, seconds: float) -> None:
        super().__init__()
        self.variants, self.tcp, self.rounds, self.seconds = variants, tcp, rounds, seconds
        self.library_clients = ("inline",) if tcp else ("inline", "default", "shared")

    @functools.cached_property
    def servers(self) -> list[Server]:
        return [self.enter_context(servers.running(v, self.tcp)) for v in self.variants]

    def contest(
        self, trial: Trial, cost: Cost, clients: tuple[str, ...] = (), stream: bool = False
    ) -> Row:
        """Tries every variant once, and then each contender's best take turns. A variant is judged
        by its middle round, since where the kernel puts its threads can help as well as hurt."""
        entrants: dict[str, list[Entrant]] = {}
        for server in self.servers:
            if server.variant.streams or not stream:
                for client in ("raw", *(clients if server.variant.ours else ())):
                    entrants.setdefault(contender(server, client), []).append((server, client))

        def take_turn(entrant: Entrant) -> Figures:
            servers.settle(self.servers)
            return trial(*entrant)

        rounds: dict[Entrant, list[Figures]] = {}
        for group in entrants.values():
            if len(group) > FINALISTS:
                group.sort(key=lambda entrant: cost(take_turn(entrant)))
            rounds |= {entrant: [] for entrant in group[:FINALISTS]}
        for _ in range(self.rounds):
            for entrant, results in rounds.items():
                results.append(take_turn(entrant))
        row: Row = {}
        for (server, client), results in rounds.items():
            results.sort(key=cost)
            chosen = results[len(results) // 2] | {
                "variant": str(server.variant),
                "spread": cost(results[-1]) / cost(results[0]),
            }
            name = contender(server, client)
            row[name] = min(row.get(name, chosen), chosen, key=cost)
        return row

    def latency(self, size: str) -> Row:
        job = Job(jobs.POOL, SIZES[size])
        warm_up = max(3, min(200, (32 << 20) // job.bytes))

        def trial(server: Server, client: str) -> Figures:
            return measure(server, job, Load(client, warm_up=warm_up, seconds=self.seconds))

        return self.contest(trial, lambda figures: figures["p50_us"], self.library_clients)

    def throughput(self, stream: bool) -> Row:
        def trial(server: Server, client: str) -> Figures:
            load = Load(client, stream, in_flight=IN_FLIGHT, warm_up=300, seconds=2 * self.seconds)
            return measure(server, TINY, load)

        clients = ("inline",) if stream else ()
        return self.contest(trial, lambda figures: 1 / figures["requests_per_s"], clients, stream)

    def beside_slow(self) -> Row:
        """Tiny requests leave on time whatever is outstanding, so a stall counts in full."""

        @functools.cache
        def slow_job(server: Server) -> Job:
            job = Job(jobs.SLOW, (1, 1, 1, 1000))
            for _ in range(2):
                us = measure(server, job, Load())["p50_us"]
                job = Job(jobs.SLOW, (1, 1, 1, round(job.shape[3] * math.sqrt(SLOW_US / us))))
            return job

        def trial(server: Server, _client: str) -> Figures:
            tiny = Load(in_flight=64, interval=0.0005, warm_up=40, seconds=6 * self.seconds)
            with loading(server, slow_job(server), Load(seconds=tiny.seconds + 0.1)) as slow:
                figures = measure(server, TINY, tiny)
            return figures | {"slow_us": slow["p50_us"]}

        return self.contest(trial, lambda figures: figures["p99_us"])

    def memory(self) -> Row:
        """The baselines have no budget to set."""
        ours = Variant(OURS, options=("--memory", f"{BUDGET_MIB}M"))
        entrants = [(ours, client) for client in ("raw", *self.library_clients[:2])]
        plain = {Variant(CPP, "async"), Variant(PYTHON, "async")}
        entrants += [(variant, "raw") for variant in self.variants if variant in plain]
        job = Job(jobs.POOL, BURST_SHAPE)
        row: Row = {}
        for variant, client in entrants:
            with servers.running(variant, self.tcp) as server:
                idle = idle_figures(server)
                row[contender(server, client)] = idle | burst_figures(server, job, client)
        return row


SCENARIOS: dict[str, Callable[[Bench], Row]] = {
    **{size: functools.partial(Bench.latency, size=size) for size in SIZES},
    "unary": functools.partial(Bench.throughput, stream=False),
    "stream": functools.partial(Bench.throughput, stream=True),
    "beside": Bench.beside_slow,
    "memory": Bench.memory,
}
