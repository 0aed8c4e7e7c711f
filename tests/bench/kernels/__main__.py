"""Times the cpu plugin beside other libraries, at one thread and at all threads."""

import argparse
import json
import math
import os
import re
import sys
import time
from pathlib import Path

import machine

from . import measure, results, sets
from .case import Case
from .native import Plugin

# A peer that allocates gets warm huge pages back from malloc, like the buffers that all share.
ENVIRONMENT = {
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0:"
    "glibc.malloc.trim_threshold=0x100000000",
    "OPENBLAS_NUM_THREADS": "1",
    # All share one OpenMP and one C++ runtime, and those beside oneDNN are the newest.
    "LD_LIBRARY_PATH": f"{os.environ['BENCH_ONEDNN']}/lib",
}

# ONNX Runtime has no such switch. OpenVINO obeys oneDNN's.
HELD_TO_AVX2 = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENCV_CPU_DISABLE": "AVX512-SKX,AVX512-CLX",
    "OPENCV_IPP": "avx2",
}


def enter_environment(avx2: bool) -> None:
    """Starts again if need be, since libraries read these as they load."""
    wanted = ENVIRONMENT | (HELD_TO_AVX2 if avx2 else {})
    if not wanted.items() <= os.environ.items():
        os.execve(sys.executable, sys.orig_argv, os.environ | wanted)


def matches(case: Case, pattern: str) -> bool:
    return bool(re.search(pattern, f"{case.name} {case.describe()}"))


def chosen_cases(options: argparse.Namespace, name: str) -> list[Case]:
    cases = sets.named(name, options.seed, options.count)
    return [case for case in cases if matches(case, options.filter)]


def compare(options: argparse.Namespace) -> None:
    enter_environment(options.avx2)
    deadline = time.monotonic() + options.stop_after
    isa = "avx2" if options.avx2 else "auto"
    plugins = {n: Plugin(options.plugin, n, isa) for n in sorted({1, machine.processors()})}
    modules = measure.load_peers()
    for name in options.sets:
        label = f"random{options.seed}" if name == "random" else Path(name).stem
        path = options.output / f"{label}{'-avx2' if options.avx2 else ''}.json"
        run: results.Results = {
            "set": label,
            "isa": isa,
            "device": plugins[1].device,
            "machine": machine.describe(),
            "versions": {peer: module.VERSION for peer, module in modules.items()},
            "cases": results.load(path)["cases"] if options.resume and path.exists() else [],
        }
        done = {record["case"]["name"] for record in run["cases"]}
        for case in chosen_cases(options, name):
            if case.name in done:
                continue
            if time.monotonic() > deadline:
                raise SystemExit(f"stopped before {case.name}; continue with --resume")
            run["cases"].append(measure.Contest(case, options.ms / 1e3).run(plugins, modules))
            results.save(run, path)
        results.print_tables(run, worst_first=False)
        print(f"saved in {path}")


def retime(options: argparse.Namespace) -> None:
    enter_environment(avx2=False)
    for path in options.results:
        run = results.load(path)
        run["cases"] = [
            r for r in run["cases"] if matches(Case.from_json(r["case"]), options.filter)
        ]
        counts = [t for t in results.scores(run) if options.threads in (None, int(t))]
        plugins = {threads: Plugin(options.plugin, int(threads), run["isa"]) for threads in counts}
        for record in run["cases"]:
            case = Case.from_json(record["case"])
            x, y = case.make_input(), case.make_output()
            record["threads"] = {
                threads: record["threads"][threads]
                | {"us": measure.time_plugin(plugin, case, x, y, options.ms / 1e3)}
                for threads, plugin in plugins.items()
            }
        results.print_tables(run, worst_first=True)


def list_cases(options: argparse.Namespace) -> None:
    for name in options.sets:
        for case in chosen_cases(options, name):
            print(json.dumps(case.to_json(), separators=(",", ":")))


def write_report(options: argparse.Namespace) -> None:
    from . import report  # matplotlib is slow to load

    runs = [results.load(path) for path in options.results]
    print("\n".join(report.markdown(runs)))
    if options.chart:
        report.chart(runs[0], options.chart)


def parse() -> argparse.Namespace:
    build = Path(os.environ["BENCH_BUILD"])
    filtering, choosing, timing, reading = (
        argparse.ArgumentParser(add_help=False) for _ in range(4)
    )
    filtering.add_argument("--filter", default="", help="a regex for a case's name or description")
    choosing.add_argument(
        "sets", nargs="*", default=["listed", "large", "random"], metavar="SET",
        help="listed, large, random (by default all three), or a file of cases",
    )  # fmt: skip
    choosing.add_argument("--seed", type=int, default=1, help="of the random set (1)")
    choosing.add_argument("--count", type=int, default=120, help="of the random set (120)")
    timing.add_argument("--plugin", type=Path, default=build / "plugins/cpu/cpu.so")
    timing.add_argument("--ms", type=float, default=24, help="time for each measurement (24)")
    reading.add_argument("results", nargs="+", type=Path, help="files that `compare` saved")

    parser = argparse.ArgumentParser(prog="tests/bench/run kernels", description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    add = commands.add_parser(
        "compare", parents=[choosing, filtering, timing], help="time us and the peers (the default)"
    )
    add.set_defaults(command=compare)
    add.add_argument("--avx2", action="store_true", help="hold all that allow it to AVX2")
    add.add_argument("--output", type=Path, default=build / "results", help="a folder for results")
    add.add_argument("--stop-after", type=float, default=math.inf, metavar="SECONDS")
    add.add_argument("--resume", action="store_true", help="keep the cases already saved")

    add = commands.add_parser(
        "retime", parents=[reading, filtering, timing], help="time only us, against saved results"
    )
    add.set_defaults(command=retime)
    add.add_argument("--threads", type=int, help="only this one of the saved thread counts")

    add = commands.add_parser("cases", parents=[choosing, filtering], help="print JSON lines")
    add.set_defaults(command=list_cases)

    add = commands.add_parser("report", parents=[reading], help="print results as Markdown")
    add.set_defaults(command=write_report)
    add.add_argument("--chart", type=Path, help="an SVG file for a chart of the first results")
    return parser.parse_args(sys.argv[1:] or ["compare"])


if __name__ == "__main__":
    arguments = parse()
    arguments.command(arguments)
