"""Times tensord beside plain gRPC servers in C++ and Python, and prints Markdown tables."""

import argparse
import json
import re
import signal
import sys
from pathlib import Path

import grpc
import machine
import onnxruntime

from . import report, servers
from .scenarios import SCENARIOS, Bench, Row


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/bench/run serving", description=__doc__)
    parser.add_argument(
        "--filter", default="", help=f"a regex that chooses among {', '.join(SCENARIOS)}"
    )
    parser.add_argument("--tcp", action="store_true", help="use loopback, and not a unix socket")
    parser.add_argument("--rounds", type=int, default=5, help="of each measurement (5)")
    parser.add_argument("--ms", type=float, default=150, help="the least time of a round (150)")
    parser.add_argument(
        "--output", type=Path, default=servers.BUILD / "results", help="a folder for results"
    )
    parser.add_argument("--keep", action="store_true", help="add to the results already saved")
    parser.add_argument("--retime", action="store_true", help="only tensord, against saved results")
    return parser.parse_args()


def main() -> None:
    options = parse()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
    path = options.output / f"serving-{'tcp' if options.tcp else 'unix'}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    keep = options.retime or (options.keep and path.exists())
    rows: dict[str, Row] = json.loads(path.read_text()) if keep else {}
    variants = [variant for variant in servers.variants() if variant.ours or not options.retime]
    with Bench(variants, options.tcp, options.rounds, options.ms / 1e3) as bench:
        for name, scenario in SCENARIOS.items():
            if re.search(options.filter, name):
                print(f"measuring {name}", file=sys.stderr)
                rows[name] = rows.get(name, {}) | scenario(bench)
                if not options.retime:
                    path.write_text(json.dumps(rows, indent=1) + "\n")
    print("\n".join(report.markdown(rows)))
    print(
        f"{machine.describe()}. ONNX Runtime {onnxruntime.__version__}, grpcio {grpc.__version__}."
    )


if __name__ == "__main__":
    main()
