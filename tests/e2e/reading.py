"""Asking tensorctl what it makes of a file."""

import io
import json
import tempfile
from pathlib import Path

import numpy as np
from harness import tensorctl


def read(*words, **options):
    return np.load(
        io.BytesIO(tensorctl("convert", *words, "-o", "-", text=False, **options).stdout)
    )


def read_all(daemon, names, *words):
    """In one process, which costs far less than one for each."""
    steps = [{"op": "unsqueeze", "axes": 0}, {"op": "squeeze", "axes": 0, "outputs": "y"}]
    graph = json.dumps({"inputs": "x", "steps": steps, "outputs": "y"})
    with tempfile.TemporaryDirectory() as folder:
        daemon.ctl("run", "-", *names, *words, "-o", folder, input=graph)
        return [np.load(f"{folder}/{Path(name).stem}.npy") for name in names]


def refusal(*words):
    return tensorctl("convert", *words, "-o", "unwritten.npy", status=1).stderr


def assert_same(got, expected):
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    np.testing.assert_array_equal(got, expected)
