"""Saved results, and the ratios drawn from them. A ratio above 1 means that we are faster."""

import dataclasses
import json
import statistics
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from . import peers
from .case import Case

LOSS = 0.95

Results = dict[str, Any]


def load(path: Path) -> Results:
    return dict(json.loads(path.read_text()))


def save(results: Results, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(results, indent=1) + "\n")


@dataclasses.dataclass
class Rival:
    name: str
    us: float
    ratio: float


class Score:
    """One case at one thread count. A rival is None if no such peer could do the case."""

    def __init__(self, record: dict[str, Any], threads: str) -> None:
        timed = record["threads"][threads]
        self.case = Case.from_json(record["case"])
        self.us: float = timed["us"]
        self.floor_us: float = timed["floor_us"]

        def best(names: Iterable[str], key: str) -> Rival | None:
            times = {n: timed["peers"][n][key] for n in names if key in timed["peers"][n]}
            rivals = (Rival(name, us, us / self.us) for name, us in times.items())
            return min(rivals, key=lambda rival: rival.us, default=None)

        self.main = best(peers.MAIN, "us")
        self.direct = best(peers.MAIN, "direct_us")
        self.overall = best(peers.MODULES, "us")


def scores(results: Results) -> dict[str, list[Score]]:
    """By thread count."""
    records = results["cases"]
    counts = records[0]["threads"] if records else []
    return {threads: [Score(record, threads) for record in records] for threads in counts}


def mean_ratio(rivals: Iterable[Rival | None]) -> float:
    ratios = [rival.ratio for rival in rivals if rival]
    return statistics.geometric_mean(ratios) if ratios else float("nan")


def means(of: list[Score]) -> dict[str, float]:
    return {
        "best of four": mean_ratio(score.main for score in of),
        "best of six": mean_ratio(score.overall for score in of),
        "direct calls of four": mean_ratio(score.direct for score in of),
        "our time over the floor": statistics.geometric_mean(s.us / s.floor_us for s in of),
    }


def losses(of: list[Score]) -> list[tuple[Case, Rival]]:
    lost = [(s.case, s.overall) for s in of if s.overall and s.overall.ratio < LOSS]
    return sorted(lost, key=lambda loss: loss[1].ratio)


def thread_label(threads: str) -> str:
    return "1 thread" if threads == "1" else f"{threads} threads"


def print_tables(results: Results, worst_first: bool) -> None:
    def cells(rival: Rival | None) -> str:
        return f"{rival.us:10.1f} {rival.name:12} {rival.ratio:6.2f}" if rival else f"{'none':>30}"

    for threads, table in scores(results).items():
        if worst_first:
            table.sort(key=lambda score: score.overall.ratio if score.overall else float("inf"))
        print(f"\n{results['set']}, {thread_label(threads)}, {results['device']}; times in us")
        print(f"{'case':22}{'floor':>9}{'tensord':>10}{'best of four':>24}{'best of six':>31}")
        for s in table:
            times = f"{s.floor_us:9.1f}{s.us:10.1f} {cells(s.main)} {cells(s.overall)}"
            print(f"{s.case.name:22}{times}  {s.case.describe()}")
        print("geometric means:", "; ".join(f"{k} {v:.2f}" for k, v in means(table).items()))
        lost = [f"{case.name} {rival.ratio:.2f}" for case, rival in losses(table)]
        print(f"{len(lost)} of {len(table)} below {LOSS}:", ", ".join(lost) or "none")
