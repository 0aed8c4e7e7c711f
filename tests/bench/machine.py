"""What the benchmarks run on."""

import json
import os
import platform
import subprocess


def processors() -> int:
    return len(os.sched_getaffinity(0))


def describe() -> str:
    listing = subprocess.check_output(["lscpu", "--json"], env=os.environ | {"LC_ALL": "C"})
    facts = {entry["field"]: entry["data"] for entry in json.loads(listing)["lscpu"]}
    return f"{facts.get('Model name:')} ({platform.machine()}), {processors()} cores"
