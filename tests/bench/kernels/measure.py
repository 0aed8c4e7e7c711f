"""Measuring one case. Every contender reads and writes the same two buffers."""

import importlib
import math
import time
from types import ModuleType
from typing import Any

from clock import median_us, settle, steady_us

from . import peers
from .case import Array, Case
from .native import Plugin

# A form that is this many times slower than another of its case is not timed closely.
HOPELESS = 2.5

Record = dict[str, Any]


def load_peers() -> dict[str, ModuleType]:
    return {
        name: importlib.import_module(f"{peers.__name__}.{module}")
        for name, module in peers.MODULES.items()
    }


def time_plugin(plugin: Plugin, case: Case, x: Array, y: Array, seconds: float) -> float:
    plugin.prepare(case, x, y)
    settle()
    return steady_us(plugin.run, seconds)


class Contest:
    def __init__(self, case: Case, seconds: float) -> None:
        self.case, self.seconds = case, seconds
        self.x, self.y = case.make_input(), case.make_output()
        self.expected = case.make_output()
        self.best_direct = math.inf  # of the main peers, at the current thread count

    def time_form(self, form: peers.Form) -> float:
        """Raises whatever the library raises when it cannot do the case."""
        call = form.prepare()
        self.y.view("u1")[...] = 0x55
        start = time.perf_counter()
        returned = call.run()
        first_us = (time.perf_counter() - start) * 1e6
        result = call.read(returned) if call.read else call.result
        if result is None or not self.case.agrees(result, self.expected):
            raise peers.UnsupportedError("its result differs")
        del returned, result
        if first_us > max(4 * HOPELESS * self.best_direct, 5 * self.seconds * 1e6):
            return first_us
        us = median_us(call.run, self.seconds / 8)
        if us > HOPELESS * self.best_direct or us > 10 * self.seconds * 1e6:
            return us
        return min(us, steady_us(call.run, self.seconds))

    def time_peer(self, name: str, module: ModuleType, threads: int, serial: Record) -> Record:
        """`serial` is its record at one thread, which it may keep where threads do not help."""
        times: dict[str, float] = dict(serial.get("forms", {}))
        refusals: dict[str, str] = dict(serial.get("refusals", {}))
        direct = [serial["direct_us"]] if "direct_us" in serial else []
        forms = module.forms(self.case, self.x, self.y, threads)
        for form in () if serial and getattr(module, "SERIAL", False) else forms:
            hopeless = times.get(form.name, 0) / threads > HOPELESS * self.best_direct
            if form.name in refusals or hopeless:
                continue
            settle()
            try:
                us = self.time_form(form)
            except Exception as error:  # the libraries share no narrower type
                refusals[form.name] = " ".join(f"{type(error).__name__}: {error}".split())[:200]
                continue
            times[form.name] = min(us, times.get(form.name, us))
            if not form.rewritten:
                direct.append(us)
                if name in peers.MAIN:
                    self.best_direct = min(self.best_direct, us)
        record: Record = {"forms": times, "refusals": refusals}
        if times:
            record["us"] = min(times.values())
        if direct:
            record["direct_us"] = min(direct)
        return record

    def run(self, plugins: dict[int, Plugin], modules: dict[str, ModuleType]) -> Record:
        """The times by thread count, which starts at 1."""
        by_threads: Record = {}
        for threads, plugin in plugins.items():
            serial = by_threads.get("1", {"floor_us": math.inf, "peers": {}})
            ours = time_plugin(plugin, self.case, self.x, self.y, self.seconds)
            self.expected[...] = self.y
            by_threads[str(threads)] = {
                "us": ours,
                "floor_us": min(serial["floor_us"], steady_us(plugin.floor, self.seconds / 2)),
                "peers": {
                    name: self.time_peer(name, module, threads, serial["peers"].get(name, {}))
                    for name, module in modules.items()
                },
            }
        return {"case": self.case.to_json(), "threads": by_threads}
