"""How long tensord takes to load models, beside ONNX Runtime's own load and a plain read."""

import contextlib
import itertools
import json
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
import onnx
import tritonclient.grpc as triton
from clock import median_us
from ffmpeg import native
from onnx.helper import make_node
from tables import table

from .cases import RESNET, Case, save
from .measure import in_process
from .servers import BUILD

ROUNDS = 3
RNG = np.random.default_rng(2)


def adder(mebibytes: int, path: Path) -> None:
    shape = (1, mebibytes << 18)
    save(path, shape, [make_node("Add", ["x", "w"], ["y"])], w=RNG.random(shape, np.float32))


def chain(op: str, length: int, path: Path, **weights: tuple[int, int]) -> None:
    names = ["x", *map(str, range(length - 1)), "y"]
    steps = list(enumerate(itertools.pairwise(names)))
    nodes = [make_node(op, [a, *(f"{w}{i}" for w in weights)], [b]) for i, (a, b) in steps]
    constants = {f"{w}{i}": RNG.random(weights[w], np.float32) for i, _ in steps for w in weights}
    save(path, (1, 512), nodes, **constants)


def products(mebibytes: int, path: Path) -> None:
    chain("MatMul", mebibytes, path, w=(512, 512))


def with_external_data(mebibytes: int, path: Path) -> None:
    products(mebibytes, path)
    onnx.save(onnx.load(path), path, save_as_external_data=True, location=f"{path.stem}.data")


def pipeline(length: int, path: Path) -> None:
    steps: list[dict[str, object]] = [{"op": "sigmoid"}] * (length - 1)
    given = {"name": "x", "dtype": "float32", "shape": [-1, 512]}
    steps.append({"op": "sigmoid", "outputs": ["y"]})
    path.write_text(json.dumps({"inputs": [given], "steps": steps, "outputs": ["y"]}))


def convolutions(length: int, path: Path) -> None:
    layers = [native.random_conv(RNG, 64, 64, 3, native.SAME, native.RELU) for _ in range(length)]
    path.write_bytes(native.model(layers, channels=64))


class Kind(NamedTuple):
    title: str
    ending: str
    write: Callable[[int, Path], object]
    usual_size: int
    takes_rows: bool = False  # of 512 numbers


KINDS = [
    Kind("ONNX on tensord's backends, {} MiB", "onnx", adder, 4),
    Kind("ONNX on tensord's backends, {} nodes", "onnx", partial(chain, "Sigmoid"), 100, True),
    Kind("ONNX on the plugin, {} MiB", "onnx", products, 4, True),
    Kind("The same with external data, {} MiB", "onnx", with_external_data, 4),
    Kind("FFmpeg, {} convolutions", "model", convolutions, 4),
    Kind("Pipeline, {} steps", "json", pipeline, 100, True),
]


@contextlib.contextmanager
def serving(folder: Path) -> Iterator[str]:
    """Returns once the daemon has loaded the folder."""
    address = f"unix:{folder}/.socket"
    lifeline, theirs = socket.socketpair()
    command = [f"{BUILD}/prefix/bin/tensord", f"--listen={address}", f"--models={folder}"]
    command += [f"--owner-fd={theirs.fileno()}", "--log-level=warning"]
    with subprocess.Popen(command, pass_fds=[theirs.fileno()]), lifeline:
        theirs.close()
        if not lifeline.recv(1):
            raise SystemExit("tensord did not start")
        yield address


def row(title: str, ours_us: float, runtime_us: float, folder: str) -> list[str]:
    files = list(Path(folder).glob("[!.]*"))
    read_us = median_us(lambda: [file.read_bytes() for file in files], 0.01)
    return [title, *(f"{us / 1e3:.2f}" if us else "" for us in (ours_us, runtime_us, read_us))]


def reload(kind: Kind, size: int) -> list[str]:
    """ONNX Runtime, too, loads it beside a copy that it has."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"m.{kind.ending}")
        kind.write(size, path)
        with serving(path.parent) as address, triton.InferenceServerClient(address) as client:
            ours = median(median_us(partial(client.load_model, "m"), 0) for _ in range(ROUNDS))
        turns = range(ROUNDS if kind.ending == "onnx" else 0)
        theirs = median([in_process("load", [path] * 2) for _ in turns] or [0])
        return row(kind.title.format(size), ours, theirs, folder)


def start(case: Case, count: int) -> list[str]:
    """Of whole processes."""

    def until_ready() -> float:
        began = time.perf_counter()
        with serving(Path(folder)):
            return (time.perf_counter() - began) * 1e6

    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(shutil.copy(case.path, f"{folder}/{i}.onnx")) for i in range(count)]
        ours = median(until_ready() for _ in range(ROUNDS))
        theirs = median_us(lambda: in_process("load", paths), 0.1)
        return row(f"Start with {count} of: {case.title}", ours, theirs, folder)


def new_shapes(kind: Kind) -> list[str]:
    """The first call with each of many shapes, and the second."""
    with tempfile.TemporaryDirectory() as folder:
        kind.write(kind.usual_size, Path(folder, f"m.{kind.ending}"))
        with serving(Path(folder)) as address, triton.InferenceServerClient(address) as client:

            def call_twice(rows: int) -> list[float]:
                x = np.zeros((rows, 512), np.float32)
                given = [triton.InferInput("x", x.shape, "FP32").set_data_from_numpy(x)]
                return [median_us(lambda: client.infer("m", given), 0) for _ in range(2)]

            medians = np.median([call_twice(rows) for rows in range(1, 22)], axis=0)
    return [kind.title.format(kind.usual_size), *(f"{us / 1e3:.2f}" for us in medians)]


def report(cases: dict[str, Case]) -> Iterator[str]:
    resnet = cases[RESNET]
    rows = [reload(kind, kind.usual_size * factor) for kind in KINDS for factor in (1, 10)]
    rows.append(
        reload(Kind(resnet.title, "onnx", lambda _, to: shutil.copy(resnet.path, to), 1), 1)
    )
    rows += [start(cases[name], count) for name in ("tiny", "mlp") for count in (10, 100)]
    yield "Milliseconds to load:\n"
    yield from table(["Model", "tensord", "ONNX Runtime", "Reading the files"], rows, 1)
    yield "Milliseconds for a call from tritonclient:\n"
    rows = [new_shapes(kind) for kind in KINDS if kind.takes_rows]
    yield from table(["Model", "A new shape", "The same again"], rows, 1)
