"""FFmpeg's native models, against the last ffmpeg that Debian shipped with that backend."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from ffmpeg import native
from model_files import Served, assert_close, assert_refused, assert_survives_damage

ABS, ACOSH, ROUND, UNARY_OPS = 0, 11, 15, 17
REFLECT, SYMMETRIC = 1, 2


def assert_match_ffmpeg(chains, frame, write=native.model, runtime=True, tolerance=1e-5):
    usage = ["ffmpeg", "-hide_banner", "-h", "filter=dnn_processing"]
    if not shutil.which("ffmpeg") or b"native" not in subprocess.check_output(usage):
        pytest.skip("there is no ffmpeg with the native DNN backend")
    paths = [Path(f"{i}.model") for i in range(len(chains))]
    for path, chain in zip(paths, chains, strict=True):
        path.write_bytes(native.model(chain))
    files = {path.name: write(chain) for path, chain in zip(paths, chains, strict=True)}
    with Served(files, runtime=runtime) as served:
        for path, expected in zip(paths, native.run_ffmpeg(paths, frame), strict=True):
            y = served.infer(path.stem, {"x": frame})["y"]
            assert_close(y.ravel(), expected, rtol=tolerance, atol=tolerance, err_msg=path.name)


@pytest.fixture
def frame(rng):
    return rng.uniform(-1, 1, (1, 13, 17, 1)).astype(np.float32)


def pools():
    sizes = [(1, 1), (2, 1), (2, 2), (3, 2), (4, 3), (1, 5), (2, 7), (13, 4)]
    return [native.avg_pool(*each, edge) for each in sizes for edge in (native.VALID, native.SAME)]


def test_average_pools_need_no_plugin(frame):
    chains = [[pool] for pool in pools()]
    chains.append([native.avg_pool(2, 2, native.SAME), native.avg_pool(3, 1, native.VALID)])
    assert_match_ffmpeg(chains, frame, runtime=False)


def test_average_pools_in_a_model_that_does(frame):
    assert_match_ffmpeg([[pool, native.unary(ABS)] for pool in pools()], frame)


def test_convolutions(rng, frame):
    chains = [
        [
            native.random_conv(rng, 1, 3, size, edge, (size + edge) % 5, dilation),
            native.conv(rng.random((1, 2, 2, 3), np.float32), None, native.SAME, native.NONE),
        ]
        for size, dilation in [(1, 1), (2, 1), (3, 1), (4, 2), (5, 2)]
        for edge in (native.VALID, native.SAME, native.CLAMP)
    ]
    assert_match_ffmpeg(chains, frame)


def test_layers_that_move_channels(rng, frame):
    def dense(inputs, outputs, has_bias, activation=native.NONE):
        bias = rng.random(outputs, np.float32) if has_bias else None
        return native.dense(rng.random((outputs, inputs), np.float32), bias, activation)

    chains = [[dense(1, 18, True, native.LEAKY), native.depth_to_space(3), dense(2, 1, False)]]
    for mode in (REFLECT, SYMMETRIC):
        chains.append([native.pad(mode, [0, 0, 12, 0, 0, 16, 0, 0])])
        pad = native.pad(mode, [0, 0, 2, 3, 3, 1, 1, 2])
        chains.append([dense(1, 3, True), pad, dense(6, 1, True)])
    assert_match_ffmpeg(chains, frame)


def test_arithmetic(frame):
    chains = [[native.unary(op)] for op in range(UNARY_OPS) if op != ACOSH]
    chains.append([native.binary(native.ADD, 0, 2.5), native.unary(ACOSH)])
    for op in range(native.FLOORMOD + 1):
        operands = [native.binary(native.MUL, 0, 20.0), native.binary(native.SUB, -4.0, 0)]
        for sides in [(1, 2), (1, 3.5), (-17.5, 2)]:
            chains.append([*operands, native.binary(op, *sides)])
    assert_match_ffmpeg(chains, frame)


def test_ties_and_nan():
    ties = [0.5, -0.5, 1.5, 2.5, -2.5, 0.49999997, 2**23 + 1, np.inf, -np.inf, np.nan]
    chains = [[native.unary(ROUND)], [native.maximum(0.25)]]
    assert_match_ffmpeg(chains, np.float32(ties).reshape(1, 2, 5, 1), tolerance=0)


def test_the_layout_of_4_2(rng, frame):
    dilated = [native.random_conv(rng, 1, 1, 3, native.VALID, native.RELU, 2)]
    assert_match_ffmpeg([native.espcn(rng), dilated], frame, write=native.old_model)


def test_what_ffmpeg_leaves_undefined(rng):
    """It pads with an uninitialised constant, and computes only the first item of a batch."""
    x = rng.random((2, 4, 4, 3), np.float32)
    files = {
        "zeros.model": native.model([native.pad(0, [1, 0, 0, 2, 3, 0, 1, 1])], channels=3),
        "halve.model": native.model([native.avg_pool(2, 2, native.VALID)], channels=3),
        "mirror.model": native.model([native.pad(REFLECT, [0, 0, 4, 0, 0, 0, 0, 0])], channels=3),
    }
    with Served(files) as served:
        padded = np.pad(x, [(1, 0), (0, 2), (3, 0), (1, 1)])
        assert_close(served.infer("zeros", {"x": x})["y"], padded)
        assert_close(served.infer("halve", {"x": x})["y"], x.reshape(2, 2, 2, 2, 2, 3).mean((2, 4)))
        with pytest.raises(Exception, match="out of data bounds"):
            served.infer("mirror", {"x": x})


def test_bad_files_are_refused_with_the_reason(rng):
    def one(*fields):
        return native.model([native.Layer(native.integers(*fields))])

    def chain(*layers):
        return native.model(layers)

    conv = native.random_conv(rng, 1, 3, 3, native.SAME, native.RELU)
    good, old, most = chain(conv), native.old_model([conv]), 2**24
    cases = [
        (good[:-3], "truncated"),
        (good[:-8] + b"\0" + good[-8:], "1 bytes too many"),
        (good[:15] + native.integers(2) + good[19:], "major version is 2"),
        (good[:-8] + native.integers(2**31 - 1, 2), "number of layers is 2147483647"),
        (old[:-1], "4.2 either: layers[0]: the file is truncated in the bias"),
        (b"not a model", "lacks FFmpeg's header"),
        (one(0), "layer type is 0"),
        (one(1, 0, 0, 0, 1, 1, 1, 0), "dilation is 0"),
        (one(1, 1, 0, 0, most, most, 2**16, 0), "truncated in the weights"),
        (one(2, 0), "block size is 0"),
        (one(3, 1, 0, 0, -1, 0, 0, 0, 0, 0), "pad is -1"),
        (one(6, 17), "unary op is 17"),
        (one(7, 1, 2, 2), "padding is 2"),
        (chain(conv, conv), "layers[1]: it takes 1 channels, but is given 3"),
        (chain(conv, native.depth_to_space(2)), "do not divide its 3 channels"),
        (chain(conv, native.binary(native.ADD, 0, 1)), "have 1 and 3 channels"),
        (chain(native.binary(native.ADD, 1.0, 2.0)), "both of its inputs are scalars"),
        (chain(native.binary(native.FLOORMOD, 0, 0.5)), "remainder by 0.5"),
        (chain(native.binary(native.ADD, 0, -1)), "operand is -1"),
        (chain(native.binary(native.ADD, 0, 1)), "operand 1, which nothing has written"),
    ]
    assert_refused({f"{i}.model": case for i, case in enumerate(cases)}, runtime=False)


def test_damaged_files_do_no_harm(rng, frame):
    layers = [native.avg_pool(2, 2, native.SAME), native.binary(native.MUL, 1, 2.0)]
    assert_survives_damage(rng, native.model(layers), ".model", frame)
