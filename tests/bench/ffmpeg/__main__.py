"""Times a super-resolution model in FFmpeg's native backend, and in tensord.

ffmpeg's time for a frame is the slope between one frame and several, which leaves out its start.
tensord's is the median of whole calls from tritonclient, with the pixels inline both ways. Both use
every core. It needs an ffmpeg of 6.0 or older, and a tensord with the onnxruntime plugin.
"""

import argparse
import contextlib
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import machine
import numpy as np
import tritonclient.grpc as triton
from tables import number, table

from . import native


def milliseconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


@contextlib.contextmanager
def serve(tensord: str, models: Path) -> Iterator[triton.InferenceServerClient]:
    address = f"unix:{models.parent}/socket"
    lifeline, theirs = socket.socketpair()
    command = [tensord, "--listen", address, f"--models={models}", f"--owner-fd={theirs.fileno()}"]
    with subprocess.Popen(command, pass_fds=[theirs.fileno()]), lifeline:
        theirs.close()
        if not lifeline.recv(1):
            raise SystemExit("tensord did not start")
        with triton.InferenceServerClient(address) as client:
            client.load_model("espcn")
            yield client


def compare(client: triton.InferenceServerClient, path: Path, frame: native.Floats) -> list[str]:
    def infer() -> native.Floats:
        x = triton.InferInput("x", frame.shape, "FP32").set_data_from_numpy(frame)
        return np.asarray(client.infer("espcn", [x]).as_numpy("y"))

    difference = np.abs(infer().ravel() - native.run_ffmpeg([path], frame)[0]).max()
    ours = milliseconds(infer, 21)
    one = milliseconds(lambda: native.run_ffmpeg([path], frame), 1)
    three = milliseconds(lambda: native.run_ffmpeg([path], frame.repeat(3, axis=0)), 1)
    theirs = (three - one) / 2
    size = f"{frame.shape[2]} x {frame.shape[1]}"
    return [size, number(theirs), number(ours), number(theirs / ours), f"{difference:.0e}"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/bench/run ffmpeg", description=__doc__)
    parser.add_argument("--tensord", default="tensord", help="the daemon (the one on the PATH)")
    parser.add_argument("--model", type=Path, help="grey x to y, as of 5.1 (ESPCN's shape, random)")
    parser.add_argument("--size", type=int, nargs=2, default=(320, 240), metavar=("W", "H"))
    options = parser.parse_args()

    rng = np.random.default_rng(1)
    frame = rng.random((1, options.size[1], options.size[0], 1), np.float32)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "models", "espcn.model")
        path.parent.mkdir()
        model = options.model.read_bytes() if options.model else native.model(native.espcn(rng))
        path.write_bytes(model)
        with serve(options.tensord, path.parent) as client:
            row = compare(client, path, frame)
    header = ["Frame", "ffmpeg, ms", "tensord, ms", "Ratio", "Largest difference"]
    print(machine.describe(), "", *table(header, [row], 1), sep="\n")


main()
