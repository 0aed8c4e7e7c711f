"""Results as Markdown."""

import dataclasses
import math
from collections import Counter
from collections.abc import Callable, Iterator

from tables import number, table

from .clients import Figures
from .scenarios import BUDGET_MIB, IDLE_SECONDS, IN_FLIGHT, SIZES, Row
from .servers import CPP, OURS, PYTHON, TUNED

COLUMNS = {
    "shared": "libtensord, shared",
    "default": "libtensord, default",
    "inline": "libtensord, inline",
    **{family: family for family in (OURS, CPP, TUNED, PYTHON)},
}

# A title, the scenario that it comes from, and its figure.
Line = tuple[str, str, Callable[[Figures], float]]

TABLES: dict[str, list[Line]] = {
    "Median µs": [(size, size, lambda f: f["p50_us"]) for size in SIZES],
    f"1 KiB, {IN_FLIGHT} in flight": [
        (f"{style.capitalize()}, requests/s", style, lambda f: f["requests_per_s"])
        for style in ("unary", "stream")
    ],
    "1 KiB beside slow calls": [
        ("Median µs", "beside", lambda f: f["p50_us"]),
        ("p99 µs", "beside", lambda f: f["p99_us"]),
        ("The slow call, ms", "beside", lambda f: f["slow_us"] / 1e3),
    ],
    "Memory": [
        ("Idle, MiB", "memory", lambda f: f["idle_mib"]),
        ("Idle, processor µs/s", "memory", lambda f: f["idle_us_per_s"]),
        ("Peak in the burst, MiB", "memory", lambda f: f["peak_mib"]),
        (f"{IDLE_SECONDS} s after it, MiB", "memory", lambda f: f["after_mib"]),
        (
            "Calls refused, %",
            "memory",
            lambda f: 100 - 100 * f["codes"]["OK"] / sum(f["codes"].values()),
        ),
    ],
}


@dataclasses.dataclass
class Target:
    title: str
    measured: float
    least: float = -math.inf
    most: float = math.inf

    def cells(self) -> list[str]:
        verdict = "met" if self.least <= self.measured <= self.most else "**missed**"
        if self.most == math.inf:
            return [self.title, f"at least {self.least:g}", f"{self.measured:.2f}", verdict]
        return [self.title, f"at most {self.most:g}", number(self.measured), verdict]


def speed_targets(rows: dict[str, Row]) -> Iterator[Target]:
    def speed(size: str, client: str, over: tuple[str, ...] = (CPP, PYTHON)) -> float:
        best: float = min(rows[size][family]["p50_us"] for family in over)
        return best / float(rows[size][client]["p50_us"])

    if shared := rows.get("3 MiB", {}).get("shared"):
        beyond = shared["p50_us"] - shared["compute_us"]
        yield Target("3 MiB shared: µs beyond the kernel's time", beyond, most=100)
        best = speed("3 MiB", "shared", (CPP, TUNED, PYTHON))
        yield Target("3 MiB shared: speed over the best baseline, tuned or not", best, least=4)
    if "64 MiB" in rows:
        yield Target(
            "64 MiB inline: speed over the best plain baseline", speed("64 MiB", OURS), 2.5
        )
    if speeds := [
        (speed(size, OURS, (CPP, TUNED, PYTHON)), size) for size in SIZES if size in rows
    ]:
        worst, size = min(speeds)
        yield Target(f"Inline at our worst size, {size}: speed over the best baseline", worst, 1)


def tiny_targets(rows: dict[str, Row]) -> Iterator[Target]:
    if "unary" in rows:
        rate = {name: figures["requests_per_s"] for name, figures in rows["unary"].items()}
        cpp = max(rate[CPP], rate[TUNED])
        yield Target("Unary rate over C++", rate[OURS] / cpp, least=1.4)
        yield Target("Unary rate over Python", rate[OURS] / rate[PYTHON], least=5)
        if "stream" in rows:
            gain = rows["stream"][OURS]["requests_per_s"] / max(cpp, rate[PYTHON])
            yield Target("Stream rate over the best baseline's unary rate", gain, least=2)
    if "beside" in rows:
        yield Target("p99 beside slow calls, µs", rows["beside"][OURS]["p99_us"], most=1000)


def memory_targets(rows: dict[str, Row]) -> Iterator[Target]:
    if "memory" not in rows:
        return
    ours = [figures for name, figures in rows["memory"].items() if name not in (CPP, PYTHON)]
    ends = sum((Counter(figures["codes"]) for figures in ours), Counter[str]())
    others = ends.total() - ends["OK"] - ends["RESOURCE_EXHAUSTED"]
    yield Target("Peak in the burst, MiB", max(f["peak_mib"] for f in ours), most=1.25 * BUDGET_MIB)
    yield Target("Calls in it that end in neither OK nor RESOURCE_EXHAUSTED", others, most=0)
    idle = max(max(f["idle_mib"], f["after_mib"]) for f in ours)
    yield Target("Idle, before it and after, MiB", idle, most=20)


def markdown(rows: dict[str, Row]) -> Iterator[str]:
    for title, all_lines in TABLES.items():
        lines = [(name, rows[of], figure) for name, of, figure in all_lines if of in rows]
        present = [c for c in COLUMNS if any(c in row for _, row, _ in lines)]
        cells = [
            [name, *(number(figure(row[c])) if c in row else "" for c in present)]
            for name, row, figure in lines
        ]
        if cells:
            yield from table([title, *(COLUMNS[c] for c in present)], cells, text_columns=1)
    targets = [*speed_targets(rows), *tiny_targets(rows), *memory_targets(rows)]
    header = ["Figure", "Target", "Measured", "Verdict"]
    yield from table(header, [target.cells() for target in targets], text_columns=2)
