"""What the system tests share.

TENSORD_BUILD names a built folder of this checkout, TENSORD_PREFIX its installed tree, and
TENSORD_ONNXRUNTIME the folder that holds lib/libonnxruntime.so.
"""

import contextlib
import json
import os
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TENSORD_BUILD", ROOT / "build")).resolve()
PREFIX = Path(os.environ.get("TENSORD_PREFIX", BUILD / "prefix")).resolve()
TENSORD = PREFIX / "bin/tensord"
TENSORCTL = PREFIX / "bin/tensorctl"

# Seconds after which a test gives up on something that should take an instant.
PATIENCE = 60


def environment(**extra):
    """Ours, without anything that could lead a program to a daemon that we did not start."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("TENSORD_")}
    return kept | {"TENSORD_SERVER": "unix:/dev/null/none"} | extra


def run(*command, status=0, env=None, cwd=None, input="", timeout=1200):
    """Checks the exit status, unless it is None. Gives the output, and a failure's errors."""
    done = subprocess.run(
        list(map(str, command)),
        env=environment(**env or {}),
        cwd=cwd,
        input=input,
        capture_output=True,
        text=True,
        timeout=timeout,
        check=False,
    )
    said = done.stdout + done.stderr
    assert status in (None, done.returncode), f"{command} gave {done.returncode}:\n{said[-8000:]}"
    return (said if done.returncode else done.stdout).strip()


@contextlib.contextmanager
def running(*command):
    """A process that ends with the block, or with this process, however that ends."""
    tied = ["setpriv", "--pdeathsig=KILL", *map(str, command)]
    process = subprocess.Popen(tied, env=environment(), stdin=subprocess.DEVNULL)
    with process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def under_load(*tensorctl, sample, env=None):
    """Three callers keep calling through the block, and not one of their requests may fail."""
    done = threading.Event()

    def keep_calling(seconds):
        bench = [
            *tensorctl,
            "bench",
            "--input=inline",
            f"--seconds={seconds}",
            f"--retry={PATIENCE}",
        ]
        for _ in range(15 * PATIENCE):
            run(*bench, "reduce", "sum", sample, env=env, timeout=2 * PATIENCE)
            if done.is_set():
                return
        raise TimeoutError("the load ended before the block")

    # Unequal runs, so that the callers are never between two runs all at once.
    with ThreadPoolExecutor() as pool:
        callers = [pool.submit(keep_calling, seconds) for seconds in (0.3, 0.4, 0.5)]
        try:
            yield
        finally:
            done.set()
        for caller in callers:
            caller.result()


def wait_until(condition):
    """Gives what the condition gave."""
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return found


def data_of(reply):
    """The elements of the only output in what tensorctl --json printed."""
    (output,) = json.loads(reply)["outputs"]
    return output["data"]


def build_option(name):
    options = json.loads((BUILD / "meson-info/intro-buildoptions.json").read_text())
    return next(option["value"] for option in options if option["name"] == name)
