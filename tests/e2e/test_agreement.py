"""Seeded random requests from a grpcio client, against PyTorch and NumPy."""

import numpy as np
import pytest
from harness import pb, request, tensor, to_array

CASES = 40
NUMPY_TYPES = ["bool", "float16", "float32", "float64"] + [
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
]
TOLERANCES = {"float16": 2e-3, "float32": 2e-5, "float64": 1e-12}


def random_array(rng, shape, dtype):
    values = rng.normal(0, 2, shape)
    return np.asarray(
        values > 0 if dtype == "bool" else abs(values) if "u" in dtype else values
    ).astype(dtype)


def assert_agrees(got, expected, case):
    """`expected` is a float64 reference wherever `got` is a float."""
    assert got.shape == np.shape(expected), case
    if got.dtype.kind != "f":
        np.testing.assert_array_equal(got, expected, str(case))
        return
    tolerance = TOLERANCES[got.dtype.name]
    with np.errstate(over="ignore"):
        expected = np.asarray(expected).astype(got.dtype)
    np.testing.assert_allclose(got, expected, tolerance, tolerance, err_msg=str(case))


def random_windows(rng, dilated=False):
    """An input shape, and options that PyTorch takes too."""
    axes = rng.integers(1, 4)
    kernel = rng.integers(1, 5, axes)
    dilation = rng.integers(1, 3 if dilated else 2, axes)
    lengths = dilation * (kernel - 1) + 1 + rng.integers(1, 60 // axes**2, axes)
    pad = rng.integers(0, kernel // 2 + 1).tolist()
    return (rng.integers(1, 3), rng.integers(1, 20), *lengths), {
        "kernel": kernel.tolist(),
        "stride": rng.integers(1, 4, axes).tolist(),
        "dilation": dilation.tolist(),
        "pad_begin": pad,
        "pad_end": pad,
        "rounding": rng.choice(["FLOOR", "CEIL"]).item(),
    }


def torch_pool(torch, name, x, *arguments, **options):
    function = getattr(torch.nn.functional, f"{name}_pool{x.ndim - 2}d")
    return function(torch.from_numpy(x.astype(np.float64)), *arguments, **options)


def torch_windows(torch, name, x, pool, **options):
    geometry = pool["kernel"], pool["stride"], pool["pad_begin"]
    return torch_pool(torch, name, x, *geometry, ceil_mode=pool["rounding"] == "CEIL", **options)


def assert_both_layouts(daemon, x, pool, expected):
    case = x.dtype, x.shape, pool
    first = daemon.compute(x, pool=pool)
    last = daemon.compute(np.moveaxis(x, 1, -1), pool=pool | {"layout": "NHWC"})
    assert first.dtype == last.dtype == x.dtype
    assert_agrees(first, expected, case)
    assert_agrees(np.moveaxis(last, -1, 1), expected, case)


def round_half_away(values):
    return np.trunc(values + np.copysign(0.5, values))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int8", "uint8", "int32"])
def test_max_pool_and_its_indices(daemon, torch, rng, dtype):
    for _ in range(CASES):
        shape, pool = random_windows(rng, dilated=True)
        pool["mode"] = "MAX"
        x = random_array(rng, shape, dtype)
        values, offsets = torch_windows(
            torch, "max", x, pool, dilation=pool["dilation"], return_indices=True
        )
        assert_both_layouts(daemon, x, pool, values.numpy())

        # PyTorch counts from the start of each plane.
        planes = np.arange(x.size).reshape(shape)[(..., *[slice(1)] * (x.ndim - 2))]
        _, indices = daemon.execute(request(x, pool=pool | {"indices": True})).outputs
        assert_agrees(to_array(indices), offsets.numpy() + planes, (shape, pool))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int8", "uint8"])
@pytest.mark.parametrize("count_pad", [False, True])
def test_average_pool(daemon, torch, rng, dtype, count_pad):
    for _ in range(CASES):
        shape, pool = random_windows(rng)
        x = random_array(rng, shape, dtype)
        mean = torch_windows(torch, "avg", x, pool, count_include_pad=count_pad).numpy()
        expected = mean if x.dtype.kind == "f" else round_half_away(mean)
        assert_both_layouts(daemon, x, pool | {"mode": "AVG", "count_pad": count_pad}, expected)


def test_l2_and_lp_pool(daemon, torch, rng):
    for _ in range(CASES):
        shape, pool = random_windows(rng)
        x = random_array(rng, shape, "float32")
        squares = torch_windows(torch, "avg", x**2, pool, count_include_pad=False)
        assert_both_layouts(daemon, x, pool | {"mode": "L2"}, squares.sqrt().numpy())

        p, kernel = rng.choice([1, 2, 2.5, 3]), pool["kernel"]
        powers = torch_pool(torch, "avg", abs(x) ** p, kernel).numpy() * np.prod(kernel)
        assert_both_layouts(daemon, x, {"mode": "LP", "kernel": kernel, "p": p}, powers ** (1 / p))


@pytest.mark.parametrize("mode", ["max", "avg"])
def test_adaptive_and_global_pool(daemon, torch, rng, mode):
    for _ in range(CASES):
        x = random_array(rng, random_windows(rng)[0], "float32")
        size = rng.integers(1, 9, x.ndim - 2).tolist()
        for bins, pool in (size, {"adaptive": size}), (1, {"is_global": True}):
            expected = torch_pool(torch, f"adaptive_{mode}", x, bins).numpy()
            assert_both_layouts(daemon, x, pool | {"mode": mode.upper()}, expected)


def test_bfloat16_pool(daemon, torch, rng):
    x = torch.from_numpy(random_array(rng, (2, 5, 17, 33), "float32")).bfloat16()
    codes = tensor(x.view(torch.int16).numpy(), dtype="BFLOAT16")
    got = daemon.compute(codes, pool={"mode": "AVG", "kernel": [2, 2]})
    expected = torch.nn.functional.avg_pool2d(x.float(), 2).bfloat16().view(torch.int16)
    np.testing.assert_array_equal(got.view(np.int16), expected.numpy())


def test_quantized_pool_is_within_one_code(daemon, torch, rng):
    for _ in range(CASES):
        shape, pool = random_windows(rng)
        codes = rng.integers(0, 256, shape, np.uint8)
        mean = torch_windows(torch, "avg", (codes - 100.0) * 0.5, pool).numpy()
        pool |= {"mode": "AVG", "count_pad": True, "out_quant": {"scale": 0.25, "zero_point": 7}}
        got = daemon.compute(tensor(codes, quant={"scale": 0.5, "zero_point": 100}), pool=pool)
        np.testing.assert_allclose(got, np.clip(round_half_away(mean / 0.25) + 7, 0, 255), 0, 1)


def arg_extreme(function):
    """Counted row-major over the reduced axes."""

    def find(x, axes):
        moved = np.moveaxis(x, sorted(axes), range(-len(axes), 0))
        return function(moved.reshape(*moved.shape[: x.ndim - len(axes)], -1), -1)

    return find


REDUCTIONS = {
    "SUM": np.sum,
    "PRODUCT": np.prod,
    "ALL": np.all,
    "ANY": np.any,
    "MAX": np.max,
    "MIN": np.min,
    "MEAN": np.mean,
    "ARGMAX": arg_extreme(np.argmax),
    "ARGMIN": arg_extreme(np.argmin),
    "L1": lambda x, axes: np.sum(abs(x), axes),
    "L2": lambda x, axes: np.sqrt(np.sum(x * x, axes)),
    "SUMSQ": lambda x, axes: np.sum(x * x, axes),
    "LOGSUM": lambda x, axes: np.log(np.sum(x, axes)),
    "LOGSUMEXP": lambda x, axes: np.log(np.sum(np.exp(x.astype(np.float64)), axes)),
    "VAR": np.var,
    "STD": np.std,
}


def widened(x):
    return x.astype({"f": np.float64, "u": np.uint64}.get(x.dtype.kind, np.int64))


def random_reduction(rng, dtype, most_rank=5):
    rank = rng.integers(1, most_rank + 1)
    x = random_array(rng, rng.integers(1, 3 + 40 // rank**2, rank), dtype)
    return x, tuple(rng.permutation(rank)[: rng.integers(1, rank + 1)].tolist())


def test_every_reduce_mode_has_a_reference():
    assert set(REDUCTIONS) == set(pb.Reduce.Mode.keys()) - {"MODE_UNSPECIFIED"}


@pytest.mark.parametrize("mode", REDUCTIONS)
def test_reduce(daemon, rng, mode):
    for dtype in NUMPY_TYPES * 4:
        x, axes = random_reduction(rng, dtype)
        if mode == "LOGSUM":
            x = np.maximum(x, x.dtype.type(1))
        if mode == "PRODUCT" and x.dtype.kind == "f":
            x = 1 + x / 64
        keep = bool(rng.integers(2))
        spelt = [axis - x.ndim * rng.integers(2) for axis in axes]
        got = daemon.compute(x, reduce={"mode": mode, "axes": spelt, "keep_dims": keep})

        expected = REDUCTIONS[mode](widened(x), axes)
        if mode in {"MAX", "MIN"} or (x.dtype.kind == "f" and expected.dtype.kind == "f"):
            assert got.dtype == x.dtype
        else:
            assert got.dtype == expected.dtype
        assert_agrees(got, np.expand_dims(expected, axes if keep else ()), (dtype, x.shape, axes))


@pytest.mark.parametrize("mode", ["SUM", "MEAN", "STD"])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_masks_and_skipped_nan(daemon, rng, mode):
    for _ in range(CASES):
        x, axes = random_reduction(rng, "float32")
        x[rng.random(x.shape) < 0.1] = np.nan
        mask_shape = np.where(rng.random(x.ndim) < 0.5, 1, x.shape)[rng.integers(x.ndim) :]
        mask = rng.random(mask_shape) < 0.7
        got = daemon.compute(x, mask, reduce={"mode": mode, "axes": axes, "skip_nan": True})
        expected = REDUCTIONS[mode](widened(x), axes, where=mask & ~np.isnan(x))
        assert_agrees(got, expected, (x.shape, mask.shape, axes))


@pytest.mark.parametrize("mode", ["SUM", "PRODUCT", "ALL", "ANY", "MAX"])
def test_contract(daemon, rng, mode):
    for dtype in ["float32", "float64", "int8", "uint8", "int32", "int64"] * 6:
        x, _ = random_reduction(rng, dtype, most_rank=4)
        axes = tuple(rng.permutation(4)[: rng.integers(1, 5)].tolist())
        got = daemon.compute(x, contract={"mode": mode, "axes": axes})
        expected = REDUCTIONS[mode](np.array(widened(x), ndmin=4), axes)
        assert_agrees(got, np.array(expected, ndmin=4), (dtype, x.shape, axes))
        assert got.dtype == (expected.dtype if "int" in dtype and mode in "SUM PRODUCT" else dtype)


def test_scalars_and_empty_tensors(daemon):
    assert daemon.compute(np.float32(3), reduce={"mode": "SUM"}).shape == ()
    empty = np.zeros((2, 0), np.float32)
    assert daemon.compute(empty, reduce={"mode": "MAX", "axes": [1]}).tolist() == [-np.inf] * 2
    assert daemon.compute(empty, reduce={"mode": "SUM", "axes": [0]}).shape == (0,)
