"""Poolings whose work could grow faster than their input and output.

If it did, or if its estimate did, max-work would refuse the large ones.
"""

import contextlib

import numpy as np
import pytest
from harness import Daemon, request, to_array

MILLION = 1 << 20


@pytest.fixture(scope="module")
def pool():
    def run(x, mode, **fields):
        reply = daemon.execute(request(x, backend="cpu", pool={"mode": mode} | fields))
        return [to_array(output) for output in reply.outputs]

    with contextlib.closing(Daemon("--max-work=1")) as daemon:
        yield run


@pytest.mark.parametrize(("stride", "dilation"), [(1, 2), (2, 3)])
def test_a_dilated_window_of_a_million_taps(pool, stride, dilation):
    x = np.arange(MILLION // 2, dtype=np.int32)
    window = {"kernel": [MILLION], "dilation": [dilation], "pad_begin": [(MILLION - 1) * dilation]}
    [peaks] = pool(x, "MAX", stride=[stride], **window)
    np.testing.assert_array_equal(peaks, x[::stride])


@pytest.mark.parametrize("shape", [(2, MILLION), (MILLION, 2)])
def test_one_axis_grows_while_another_shrinks(pool, shape):
    x = np.zeros(shape, np.uint8)
    x[1, 1] = 7
    grown = shape.index(2)
    kernel, pad = [MILLION] * 2, [MILLION - 1 if length == 2 else 0 for length in shape]
    [peaks] = pool(x, "MAX", kernel=kernel, stride=[1], pad_begin=pad, pad_end=pad)
    assert peaks.shape[grown] == peaks.size == MILLION + 1
    np.testing.assert_array_equal(peaks.ravel(), [0] + [7] * MILLION)


def test_adaptive_upsampling_waits_for_the_inner_axis(pool):
    x = np.arange(2 * MILLION, dtype=np.int32).reshape(2, MILLION) % 251
    x[1] //= 2
    [peaks] = pool(x.astype(np.uint8), "MAX", adaptive=[100_000, 1])
    np.testing.assert_array_equal(peaks.ravel(), np.repeat([250, 125], 50_000))


def test_a_stride_does_not_hide_an_overlap(pool):
    x, stride = np.arange(MILLION // 2, dtype=np.int32), MILLION
    pad = [(MILLION // 4 - 1) * stride]
    [peaks] = pool(x, "MAX", kernel=[pad[0] + stride], stride=[stride], pad_begin=pad, pad_end=pad)
    np.testing.assert_array_equal(peaks, np.full(MILLION // 4 - 1, x[-1]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("p", [0.01, 0.5, 1.5, 3, 40, 900.5, 1e6])
def test_lp_of_every_magnitude(pool, dtype, p):
    rng, limits = np.random.default_rng(1), np.finfo(dtype)
    scales = np.exp2(rng.uniform(limits.minexp, limits.maxexp - 2, (3000, 1)))
    x = (rng.uniform(-1, 1, (3000, 3)) * scales).astype(dtype)
    x[:4] = [[0, 0, 0], [0, -5, 0], [1, -np.inf, 2], [np.inf, np.nan, 0]]
    [norms] = pool(x, "LP", kernel=[3], p=p)
    np.testing.assert_array_equal(norms[[0, 2, 3], 0], [0, np.inf, np.nan])

    sizes = np.abs(np.delete(x, [0, 2, 3], 0)).astype(np.longdouble)
    peaks = sizes.max(1)
    exact = peaks * ((sizes / peaks[:, None]) ** p).sum(1) ** (1 / np.longdouble(p))
    normal = (exact >= limits.tiny) & (exact <= limits.max)
    errors = np.delete(norms[:, 0], [0, 2, 3])[normal] / exact[normal] - 1
    assert np.abs(errors).max() <= (8e-14 if dtype == np.float64 else 32e-6)


def random_axis(rng):
    """A length, the pooling's fields along it, and which elements each window holds."""
    length, stride, dilation = rng.choice([3, 40, 150]), *rng.choice([1, 1, 2, 3, 4, 6], 2)
    kernel = rng.choice([1, 3, 9, 20, 60])
    span = (kernel - 1) * dilation + 1
    begin = rng.choice([0, span // 2, span + 30])
    end = max(rng.choice([0, span // 2, span + 30]), span - length - begin)
    taps = np.arange(-begin, length + end - span + 1, stride)[:, None] + np.arange(
        0, span, dilation
    )
    holds = (taps[:, :, None] == np.arange(length)).any(1)
    return length, (kernel, stride, dilation, begin, end), holds


@pytest.mark.parametrize("seed", range(3))
def test_long_dilated_and_growing_windows(pool, seed):
    rng = np.random.default_rng(seed)
    for _ in range(25):
        (height, along_rows, rows), (width, along_columns, columns) = (
            random_axis(rng) for _ in range(2)
        )
        names = ("kernel", "stride", "dilation", "pad_begin", "pad_end")
        fields = dict(zip(names, zip(along_rows, along_columns, strict=True), strict=True))
        x = rng.integers(0, 100, (rng.choice([1, 3, 17]), height, width)).astype(np.float32)
        [means] = pool(np.moveaxis(x, 0, 2).copy(), "AVG", layout="NHWC", **fields)
        counts = np.outer(rows.sum(1), columns.sum(1)).clip(1)
        sums = rows.astype(float) @ x @ columns.T.astype(float)
        np.testing.assert_allclose(np.moveaxis(means, 2, 0), sums / counts, 4e-6)
