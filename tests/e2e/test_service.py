"""The gRPC service: transports, Validate, ListBackends and bad requests."""

import re

import numpy as np
import pytest
from harness import PATIENCE, failed_start, pb, refused, request, tensor, to_array

PLANE = np.zeros((1, 1, 4, 4), np.float32)
SUM = {"mode": "SUM"}
MAX_2X2 = {"mode": "MAX", "kernel": [2, 2]}


@pytest.mark.parametrize("transport", ["unix", "tcp"])
@pytest.mark.parametrize("length", [6, (10 << 20) + 2])
def test_requests_and_replies_of_any_size(daemon, rng, transport, length):
    stub = daemon.connect(daemon.tcp_address if transport == "tcp" else None)
    x = rng.integers(0, 256, length, np.uint8)
    reply = stub.Execute(request(x, pool={"mode": "MAX", "kernel": [2]}), timeout=PATIENCE)
    np.testing.assert_array_equal(to_array(reply.outputs[0]), np.maximum(x[::2], x[1::2]))
    (step,) = reply.steps
    assert step.backend == "cpu"
    assert step.compute_ns > 0


def test_validate_needs_no_data_and_asks_every_backend(start_gated):
    daemon = start_gated()
    huge = tensor(PLANE, shape=[8, 64, 1000, 1001], data=b"")
    reply = daemon.stub.Validate(request(huge, pool=MAX_2X2 | {"indices": True}))
    assert list(reply.outputs) == [
        pb.Tensor(dtype=dtype, shape=[8, 64, 500, 500]) for dtype in ("FLOAT32", "INT64")
    ]
    cpu, gate = reply.verdicts
    assert (cpu.backend, cpu.accepted, cpu.reason) == ("cpu", True, "")
    assert cpu.estimated_seconds > 0
    assert (gate.backend, gate.device, gate.accepted) == ("gate", "door", False)
    assert "only reductions" in gate.reason


def test_a_named_backend_is_the_only_one_tried(start_gated):
    daemon = start_gated()
    with refused("UNIMPLEMENTED", "backend gate declines", "only reductions"):
        daemon.compute(PLANE, pool=MAX_2X2, backend="gate")
    with refused("NOT_FOUND", '"tpu"', "auto, cpu, gate"):
        daemon.compute(PLANE, pool=MAX_2X2, backend="tpu")


def test_the_listed_device_is_the_one_that_runs(start_daemon):
    slowest = re.findall(r"must be one of .*, (\w+)", failed_start("--cpu-isa", "mmx"))[0]
    daemon = start_daemon("--cpu-isa", slowest)
    backends = daemon.stub.ListBackends(pb.ListBackendsRequest()).backends
    assert [(b.device, b.available) for b in backends if b.name == "cpu"] == [(slowest, True)]
    assert daemon.execute(request(PLANE, reduce=SUM)).steps[0].device == slowest


def bad_tensor(**fields):
    return request(tensor(PLANE, **fields), reduce=SUM)


def bad_pool(**options):
    return request(PLANE, pool=MAX_2X2 | options)


BAD_DESCRIPTIONS = {
    "pool.stride[1] is 0; it must be at least 1": bad_pool(stride=[1, 0]),
    "pool.kernel[0] spans 5 but the input has 4": bad_pool(kernel=[5, 5]),
    "pool.kernel has 4 values; it must have at most 3": bad_pool(kernel=[1] * 4),
    "pool.kernel[0] times its dilation overflows": bad_pool(kernel=[1 << 40], dilation=[1 << 40]),
    "output.shape": bad_pool(pad_begin=[1 << 59]),
    "pool.mode is 99": bad_pool(mode=99),
    "reduce.axes[1] is -4; that axis is already listed": request(
        PLANE, reduce=SUM | {"axes": [0, -4]}
    ),
    "the mask has shape (3,)": request(PLANE, np.ones(3, bool), reduce=SUM),
    "contract.axes[0] is 4; it must be 0 to 3": request(PLANE, contract=SUM | {"axes": [4]}),
    "op is not set": request(PLANE),
    "steps is empty": pb.ExecuteRequest(),
    'inputs[0] is "y\\x0a"': request(PLANE, reduce=SUM, inputs=["y\n"]),
    "inputs[0].dtype is 0": bad_tensor(dtype=0),
    "inputs[0].dtype is 99": bad_tensor(dtype=99),
    "inputs[0].shape[1] is -1": bad_tensor(shape=[1, -1]),
    "inputs[0].shape has rank 11": bad_tensor(shape=[1] * 11),
    "its size overflows": bad_tensor(shape=[1 << 32, 1 << 32]),
    "only int8 and uint8 can be quantized": bad_tensor(quant={"scale": 1}),
}


@pytest.mark.parametrize("phrase", BAD_DESCRIPTIONS)
def test_a_bad_description_is_explained(daemon, phrase):
    for method in daemon.stub.Execute, daemon.stub.Validate:
        with refused("INVALID_ARGUMENT", phrase):
            method(BAD_DESCRIPTIONS[phrase], timeout=PATIENCE)
    daemon.assert_serves()


@pytest.mark.parametrize("size", [0, 63, 65])
def test_data_must_match_its_shape(daemon, size):
    with refused("INVALID_ARGUMENT", f"inputs[0].data has {size} bytes", "(1, 1, 4, 4)", "64"):
        daemon.execute(bad_tensor(data=bytes(size)))
    daemon.assert_serves()


@pytest.fixture
def execute_bytes(daemon):
    return daemon.channel().unary_unary("/tensord.v1.Tensord/Execute")


def test_every_truncation_of_a_message_is_refused(daemon, execute_bytes):
    whole = bad_pool().SerializeToString()
    for length in range(len(whole)):
        with refused("INVALID_ARGUMENT"):
            execute_bytes(whole[:length], timeout=PATIENCE)
    assert execute_bytes(whole)
    daemon.assert_serves()


def test_damaged_messages_get_an_answer(daemon, execute_bytes, rng):
    whole = np.frombuffer(bad_pool(stride=[1, 2], pad_end=[1]).SerializeToString(), np.uint8)
    outside_data = np.flatnonzero(whole)
    for _ in range(400):
        damaged = whole.copy()
        damaged[rng.choice(outside_data, 2)] = rng.integers(0, 256, 2)
        call = execute_bytes.future(damaged.tobytes(), timeout=PATIENCE)
        assert call.code().name in {"OK", "INVALID_ARGUMENT", "NOT_FOUND", "RESOURCE_EXHAUSTED"}
    daemon.assert_serves()


def test_an_unknown_field_is_not_ignored(daemon):
    message = bad_pool()
    message.steps[0].pool.MergeFromString(b"\xf8\x07\x01")
    with refused("INVALID_ARGUMENT", "Pool has field number 127"):
        daemon.execute(message)
    for method in "ListBackends", "List", "Remove":
        with refused("INVALID_ARGUMENT", f"{method}Request has field number 127"):
            daemon.channel().unary_unary(f"/tensord.v1.Tensord/{method}")(b"\xf8\x07\x01")


def test_an_unknown_method_is_named(daemon):
    with refused("UNIMPLEMENTED", "/tensord.v1.Tensord/Dance"):
        daemon.channel().unary_unary("/tensord.v1.Tensord/Dance")(b"", timeout=PATIENCE)
