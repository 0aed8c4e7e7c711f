"""The limits of docs/ops.md and docs/gpu.md, each from both sides. No request here has data."""

import contextlib

import pytest
from harness import PATIENCE, Daemon, pb, refused, request

FAR = 1 << 28
GPU_PLUGINS = "opencl", "gles"


@pytest.fixture(scope="module")
def daemon():
    """Not the one that other files share, since Validate starts the GPU drivers."""
    with contextlib.closing(Daemon()) as own:
        yield own


def x(*shape, dtype="FLOAT32", **fields):
    return pb.Tensor(dtype=dtype, shape=shape, **fields)


def pool(given, mode="MAX", **fields):
    return request(given, pool={"mode": mode} | fields)


def total(given):
    return request(given, reduce={"mode": "SUM"})


def quantized(**quant):
    return total(x(1, dtype="INT8", quant=quant))


# The request, the last value that is allowed, the first that is not, and what the refusal says.
OF_OPS = {
    "rank": (lambda n: total(x(*[1] * n)), 10, 11, "shape"),
    "rank of a result": (lambda n: request(x(1), unsqueeze={"axes": range(n)}), 9, 10, "10"),
    "kernel axes": (lambda n: pool(x(1, 1, 1, 1), kernel=[1] * n), 3, 4, "pool.kernel"),
    "adaptive axes": (lambda n: pool(x(1, 1, 1, 1), adaptive=[1] * n), 3, 4, "pool.adaptive"),
    "global axes": (lambda n: pool(x(1, 1, 1, 1), is_global=True, global_axes=n), 3, 4, "global"),
    "least global rank": (lambda n: pool(x(*[1] * n), is_global=True), 3, 2, "global"),
    "most global rank": (lambda n: pool(x(*[1] * n), is_global=True), 5, 6, "global"),
    "least p": (lambda p: pool(x(1), "LP", kernel=[1], p=p), 0.01, 0.00999, "pool.p"),
    "most p": (lambda p: pool(x(1), "LP", kernel=[1], p=p), 1e6, 1000001, "pool.p"),
    "window": (lambda n: pool(x(4), kernel=[n]), 4, 5, "pool.kernel"),
    "contract's rank": (
        lambda n: request(x(*[1] * n), contract={"mode": "SUM", "axes": [0]}),
        *(4, 5, "rank"),
    ),
    "contract's axis": (
        lambda n: request(x(1), contract={"mode": "SUM", "axes": [n]}),
        *(3, 4, "contract.axes"),
    ),
    "least k": (lambda k: request(x(4), top_k={"k": k}), 1, 0, "top_k.k"),
    "most k": (lambda k: request(x(4), top_k={"k": k}), 4, 5, "top_k.k"),
    "scale": (lambda scale: quantized(scale=scale), 2**-126, 2**-127, "scale"),
    "zero point": (lambda n: quantized(scale=1, zero_point=n), 127, 128, "zero_point"),
}

BYTES = {"dtype": "UINT8"}
OF_GPUS = {
    "p": (lambda p: pool(x(2), "LP", kernel=[1], p=p), 0.25, 0.2499, "below 0.25"),
    "span": (lambda n: pool(x(2), kernel=[n], stride=[1], padding="SAME"), FAR, FAR + 1, str(FAR)),
    "volume": (
        lambda n: pool(x(2, 2), kernel=[n, 1 << 14], stride=[1], padding="SAME"),
        *(1 << 14, (1 << 14) + 1, str(FAR)),
    ),
    "stride": (lambda n: pool(x(2), kernel=[1], stride=[n]), FAR, FAR + 1, str(FAR)),
    "pad": (lambda n: pool(x(2), kernel=[1], stride=[FAR], pad_end=[n]), FAR, FAR + 1, str(FAR)),
    "one output": (lambda n: total(x(n, **BYTES)), 2**32 - 2, 2**32 - 1, "counts at most"),
    "indices": (
        lambda n: pool(x(n, **BYTES), kernel=[64], indices=True),
        *(2**32 - 2, 2**32 - 1, "counts at most"),
    ),
    "integer mean": (
        lambda n: pool(x(1, 1, n, **BYTES), "AVG", is_global=True),
        *(2**30 - 1, 2**30, "counts at most"),
    ),
    # How much one launch takes depends on the device.
    "launches": (lambda n: pool(x(n, 64), kernel=[2]), 2**28, 2**38, "32768 launches"),
}


@pytest.mark.parametrize("limit", OF_OPS)
def test_a_limit_of_ops(daemon, limit):
    message, last, beyond, phrase = OF_OPS[limit]
    assert daemon.stub.Validate(message(last), timeout=PATIENCE).verdicts[0].accepted
    with refused("INVALID_ARGUMENT", phrase):
        daemon.stub.Validate(message(beyond), timeout=PATIENCE)


@pytest.mark.parametrize("limit", OF_GPUS)
def test_a_limit_of_gpus(daemon, limit):
    def verdicts(value):
        reply = daemon.stub.Validate(message(value), timeout=PATIENCE)
        return [each for each in reply.verdicts if (each.backend, each.device) in gpus]

    backends = daemon.stub.ListBackends(pb.ListBackendsRequest(start=True), timeout=PATIENCE)
    gpus = {(b.name, b.device) for b in backends.backends if b.available and b.name in GPU_PLUGINS}
    if not gpus:
        pytest.skip("there is no OpenCL or OpenGL ES device")
    message, last, beyond, phrase = OF_GPUS[limit]
    assert {(each.accepted, each.reason) for each in verdicts(last)} == {(True, "")}
    assert {(each.accepted, phrase in each.reason) for each in verdicts(beyond)} == {(False, True)}
