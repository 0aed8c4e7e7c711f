"""Asking tensorctl what it makes of a file."""

import io

import numpy as np
from harness import tensorctl


def read(*words, **options):
    return np.load(
        io.BytesIO(tensorctl("convert", *words, "-o", "-", text=False, **options).stdout)
    )


def refusal(*words):
    return tensorctl("convert", *words, "-o", "unwritten.npy", status=1).stderr


def assert_same(got, expected):
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    np.testing.assert_array_equal(got, expected)
