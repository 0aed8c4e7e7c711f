"""The Open Inference Protocol, mostly through Triton's own client."""

import asyncio
import contextlib
import queue
import subprocess
import sys
import time

import grpc
import numpy as np
import pytest
import tritonclient.grpc as triton
import tritonclient.grpc.aio as triton_aio
from google.protobuf import descriptor_pb2, descriptor_pool
from harness import PATIENCE, ROOT, refused
from inference import (
    Server,
    adder,
    failing,
    inputs,
    oip,
    pooled,
    pooler,
    raw_request,
    summer,
    transposer,
)
from numpy.testing import assert_allclose, assert_array_equal

CONTENTS = {
    "bool": "bool_contents",
    **dict.fromkeys(["int8", "int16", "int32"], "int_contents"),
    "int64": "int64_contents",
    **dict.fromkeys(["uint8", "uint16", "uint32"], "uint_contents"),
    "uint64": "uint64_contents",
    "float32": "fp32_contents",
    "float64": "fp64_contents",
}
DTYPES = [*CONTENTS, "float16"]
ONES = np.ones(4, np.float32)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    files = {"add.onnx": adder(1), "pool.onnx": pooler(), "sum.onnx": summer()}
    files |= {f"{dtype}.onnx": transposer(dtype) for dtype in DTYPES}
    files |= {"fixed.onnx": transposer("float32", (3, 1)), "counted.onnx": adder(0)}
    folder = tmp_path_factory.mktemp("models")
    with contextlib.closing(Server(folder, files, "--max-message=8M")) as started:
        yield started


def test_our_proto_agrees_with_the_clients():
    protoc = [sys.executable, "-m", "grpc_tools.protoc", f"-I{ROOT}/proto/inference"]
    subprocess.run([*protoc, "--descriptor_set_out=set", "inference.proto"], check=True)
    with open("set", "rb") as file:
        (described,) = descriptor_pb2.FileDescriptorSet.FromString(file.read()).file
    pool, theirs = descriptor_pool.DescriptorPool(), descriptor_pool.Default()
    ours = pool.AddSerializedFile(described.SerializeToString())
    messages = list(ours.message_types_by_name.values())
    for message in messages:
        messages += message.nested_types
        for field in message.fields:
            other = theirs.FindFieldByName(field.full_name)
            for fact in ("number", "type", "is_repeated"):
                assert getattr(field, fact) == getattr(other, fact), field.full_name
    for value in ours.enum_types_by_name["DataType"].values:
        enum = theirs.FindEnumTypeByName("inference.DataType")
        assert enum.values_by_name[value.name].number == value.number


def test_describes_the_server_and_its_models(server):
    client = server.client
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.is_model_ready("pool")
    assert client.is_model_ready("pool", "1")
    assert not client.is_model_ready("pool", "2")
    assert not client.is_model_ready("absent")
    assert {"statistics", "system_shared_memory"} <= set(client.get_server_metadata().extensions)

    metadata = client.get_model_metadata("pool")
    ports = [
        (each.name, each.datatype, each.shape) for each in (*metadata.inputs, *metadata.outputs)
    ]
    assert ports == [
        ("x", "FP32", [-1, 3, -1, -1]),
        ("peaks", "FP32", [-1, 3, -1, -1]),
        ("means", "FP32", [-1, 3]),
    ]
    assert metadata.versions == ["1"]
    config = client.get_model_config("sum", as_json=True)["config"]
    assert config["input"][1] == {"name": "axes", "data_type": "TYPE_INT64", "dims": ["-1"]}
    assert config["output"] == [{"name": "y", "data_type": "TYPE_FP32", "dims": ["-1", "-1"]}]
    assert not {"max_batch_size", "parameters"} & set(config)


@pytest.mark.parametrize("shape", [(1, 3, 2, 2), (2, 3, 6, 10), (1, 3, 600, 800), (0, 3, 4, 4)])
def test_dynamic_shapes(server, rng, shape):
    x = rng.random(shape, np.float32)
    outputs = server.infer("pool", x=x)
    assert list(outputs) == ["peaks", "means"]
    assert outputs["peaks"].shape == pooled(x).shape
    assert_array_equal(outputs["peaks"], pooled(x))
    assert_allclose(outputs["means"], x.mean((2, 3), np.float64), rtol=1e-5)


def test_gives_the_outputs_asked_for_and_tolerates_tritons_parameters(server, rng):
    x = rng.random((1, 3, 4, 4), np.float32)
    wishes = [triton.InferRequestedOutput(name) for name in ("means", "peaks")]
    options = {"request_id": "é 7", "priority": 2, "timeout": 2**63 - 1, "sequence_id": "s"}
    for asked in (wishes, wishes[1:]):
        result = server.client.infer("pool", inputs(x=x), outputs=asked, **options)
        reply = result.get_response()
        assert (reply.id, reply.model_name, reply.model_version) == ("é 7", "pool", "1")
        assert [each.name for each in reply.outputs] == [each.name() for each in asked]
        assert_array_equal(result.as_numpy("peaks"), pooled(x))


def extremes(rng, dtype, shape):
    if dtype == "bool":
        return rng.random(shape) < 0.5
    if "float" in dtype:
        return rng.normal(size=shape).astype(dtype)
    limits = np.iinfo(dtype)
    x = rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    x.flat[:2] = limits.min, limits.max
    return x


def typed_request(name, x, **contents):
    message = raw_request(name, x=x)
    message.ClearField("raw_input_contents")
    message.inputs[0].contents.CopyFrom(oip.InferTensorContents(**contents))
    return message


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_type_raw_and_typed(server, rng, dtype):
    for shape in (2, 3), (130, 170):
        x = extremes(rng, dtype, shape)
        y = server.infer(dtype, x=x)["y"]
        assert y.dtype == dtype
        assert_array_equal(y, x.T)
        if dtype in CONTENTS:
            message = typed_request(dtype, x, **{CONTENTS[dtype]: x.ravel().tolist()})
            assert server.raw.ModelInfer(message).raw_output_contents == [x.T.tobytes()]


@pytest.mark.parametrize("bits", [7, 14, 15, 28, 29, 64])
def test_typed_integers_of_mixed_lengths(server, rng, bits):
    """Enough of them to cross the edges of gRPC's slices."""
    shifts = rng.integers(64 - bits, 64, (200, 300), np.uint64)
    x = rng.integers(0, 2**64, shifts.shape, np.uint64) >> shifts
    message = typed_request("uint64", x, uint64_contents=x.ravel().tolist())
    assert server.raw.ModelInfer(message).raw_output_contents == [x.T.tobytes()]


def test_contents_may_come_unpacked_and_in_runs(server):
    def field(number, payload):
        return bytes([number << 3 | 2, len(payload)]) + payload

    contents = b"\x35" + ONES[:1].tobytes() + field(6, np.float32([2, 3]).tobytes())
    tensor = raw_request("", x=ONES[:3]).inputs[0].SerializeToString() + field(5, contents)
    call = server.channel().unary_unary("/inference.GRPCInferenceService/ModelInfer")
    reply = oip.ModelInferResponse.FromString(call(field(1, b"add") + field(5, tensor)))
    assert reply.raw_output_contents == [np.float32([2, 3, 4]).tobytes()]

    endless = field(3, b"\1" + b"\x80" * 10 + b"\1" * 90)
    tensor = raw_request("", x=np.zeros((1, 91), np.int64)).inputs[0].SerializeToString()
    with refused("INVALID_ARGUMENT", "ends within an element"):
        call(field(1, b"int64") + field(5, tensor + field(5, endless)))


@pytest.mark.parametrize("length", [4, 400])
@pytest.mark.parametrize(
    ("dtype", "field", "value", "extra", "phrase"),
    [
        ("float32", "fp32_contents", 1, 1, "too many"),
        ("float32", "fp32_contents", 1, -1, "too few"),
        ("int32", "int_contents", 1, 1, "too many"),
        ("int32", "int_contents", -1, -1, "too few"),
        ("float32", "fp64_contents", 1, 0, "FP32 must come in fp32_contents"),
        ("float16", "fp32_contents", 1, 0, "must come in raw_input_contents"),
        ("int8", "int_contents", 128, 0, "is 128, which INT8 cannot hold"),
        ("int8", "int_contents", -129, 0, "is -129, which INT8 cannot hold"),
        ("uint8", "uint_contents", 256, 0, "is 256, which UINT8 cannot hold"),
    ],
)
def test_bad_contents(server, length, dtype, field, value, extra, phrase):
    x = np.zeros((1, length), dtype)
    with refused("INVALID_ARGUMENT", 'input "x"', phrase):
        server.raw.ModelInfer(typed_request(dtype, x, **{field: [value] * (length + extra)}))


def test_axes_that_come_with_the_request(server):
    x = np.float32([[1, 2], [3, 4]])
    for axes in [0], [1], [0, 1], [0]:
        expected = x.sum(tuple(axes), keepdims=True)
        assert_array_equal(server.infer("sum", axes=np.int64(axes), x=x)["y"], expected)
        message = typed_request("sum", x, fp32_contents=x.ravel())
        message.inputs.add(
            name="axes", datatype="INT64", shape=[len(axes)], contents={"int64_contents": axes}
        )
        assert server.raw.ModelInfer(message).raw_output_contents == [expected.tobytes()]


def test_a_wrong_input_is_told_what_was_expected(server):
    with failing("INVALID_ARGUMENT", '"z"', '"x"'):
        server.infer("add", z=ONES)
    with failing("INVALID_ARGUMENT", "float32", "int32"):
        server.infer("add", x=np.int32([1]))
    with failing("INVALID_ARGUMENT", "(1, 4, 2, 2)", "3"):
        server.infer("pool", x=np.ones((1, 4, 2, 2), np.float32))
    with failing("INVALID_ARGUMENT", "axes"):
        server.infer("sum", x=ONES.reshape(2, 2))
    with failing("INVALID_ARGUMENT", '"z"', '"y"'):
        server.client.infer("add", inputs(x=ONES), outputs=[triton.InferRequestedOutput("z")])
    with failing("INVALID_ARGUMENT", "BYTES", "FP32"):
        server.infer("add", x=np.array([b"text"], object))
    with failing("NOT_FOUND", 'no model "absent"'):
        server.infer("absent", x=ONES)
    with failing("NOT_FOUND", "no version 2; its latest is 1"):
        server.infer("add", "2", x=ONES)
    with failing("INVALID_ARGUMENT", "a number from 1"):
        server.infer("add", "../1", x=ONES)


@pytest.mark.parametrize(
    ("spoil", "phrase"),
    [
        (lambda m: m.raw_input_contents.append(b""), "1 entries too many"),
        (lambda m: m.raw_input_contents.pop(), "too few elements"),
        (lambda m: m.inputs.append(m.inputs[0]), "no entry left"),
        (lambda m: m.inputs[0].shape.append(2), "has 16 bytes; FP32 of shape (4, 2) must have 32"),
        (lambda m: m.inputs[0].shape.append(-1), "-1"),
        (lambda m: m.inputs[0].shape.extend([2**40] * 2), "overflows"),
        (lambda m: m.inputs[0].shape.extend([1] * 10), "at most 10"),
        (lambda m: m.inputs[0].ClearField("name"), "must have a name"),
        (lambda m: m.inputs[0].contents.fp32_contents.append(1), "so is raw_input_contents"),
        (lambda m: setattr(m.parameters["timeout"], "string_param", "1"), "must be an integer"),
        (lambda m: [m.outputs.add(name="y") for _ in "12"], '"y"'),
    ],
)
def test_malformed_requests(server, spoil, phrase):
    message = raw_request("add", x=ONES)
    spoil(message)
    with refused("INVALID_ARGUMENT", phrase):
        server.raw.ModelInfer(message)


def test_damaged_messages_are_refused_or_answered(server, rng):
    call = server.channel().unary_unary("/inference.GRPCInferenceService/ModelInfer")
    wish = {"outputs": [{"name": "y", "parameters": {"classification": {"int64_param": 2}}}]}
    sound = [
        raw_request("sum", wish, x=ONES.reshape(2, 2), axes=np.int64([1])),
        typed_request("int16", np.zeros((2, 2), np.int16), int_contents=[-1, 2, 300, 4]),
    ]
    codes = set()
    for trial in range(600):
        damaged = bytearray(sound[trial % 2].SerializeToString())
        damaged[rng.integers(len(damaged))] = rng.integers(256)
        outcome = call.future(bytes(damaged[: None if trial % 5 else rng.integers(60)]))
        codes.add(outcome.code().name)
    assert {"OK", "INVALID_ARGUMENT"} <= codes <= {"OK", "INVALID_ARGUMENT", "NOT_FOUND"}


def test_limits_and_deadlines_are_the_daemons(server):
    with failing("RESOURCE_EXHAUSTED", "max-message"):
        server.infer("add", x=np.zeros(9 << 18, np.float32))
    with failing("DEADLINE_EXCEEDED"):
        server.client.infer("add", inputs(x=np.zeros(1 << 20, np.float32)), timeout=1)


def classes(server, name, x, k, output="y"):
    wish = triton.InferRequestedOutput(output, class_count=k)
    return server.client.infer(name, inputs(x=x), outputs=[wish]).as_numpy(output).tolist()


def test_classification(server, rng):
    x = np.float32([0.5, np.nan, 2, -1, 2])
    assert classes(server, "add", x, 9) == [b"3:2", b"3:4", b"1.5:0", b"0:3", b"nan:1"]
    assert classes(server, "fixed", np.float32([[1], [3], [2]]), 2) == [b"3:1", b"2:2"]
    for k in 1, 5, 300:
        x = rng.integers(-99, 99, (1000, 3), np.int8)
        best = [
            [f"{row[i]}:{i}".encode() for i in np.argsort(-row, kind="stable")[:k]] for row in x.T
        ]
        assert classes(server, "int8", x, k) == best
    with failing("INVALID_ARGUMENT", "classification is -1"):
        classes(server, "add", ONES, -1)


def test_statistics(server):
    for _ in range(3):
        server.infer("counted", x=ONES)
    with failing("INVALID_ARGUMENT"):
        server.infer("counted", z=ONES)
    (stats,) = server.client.get_inference_statistics("counted").model_stats
    times = stats.inference_stats
    assert (stats.version, stats.inference_count, times.queue.count) == ("1", 3, 3)
    assert (times.success.count, times.fail.count) == (3, 1)
    assert 0 < times.compute_infer.ns < times.success.ns
    assert abs(stats.last_inference / 1000 - time.time()) < PATIENCE
    assert len(server.client.get_inference_statistics().model_stats) == len(server.index())


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_a_stream_keeps_order_and_outlives_failures(server, compression):
    replies = queue.Queue()
    with triton.InferenceServerClient(server.address) as client:
        client.start_stream(
            lambda result, error: replies.put(result or error), compression_algorithm=compression
        )
        for i in range(60):
            x = np.full(1 << 19 if i % 20 == 0 else 100, i, np.float32)
            name = "absent" if i % 7 == 3 else "add"
            client.async_stream_infer(
                name, inputs(x=x), request_id=str(i), enable_empty_final_response=True
            )
        client.stop_stream()
    for i in range(60):
        reply = replies.get_nowait()
        if i % 7 == 3:
            assert 'no model "absent"' in reply.message()
        else:
            assert reply.get_response().id == str(i)
            assert reply.get_response().parameters["triton_final_response"].bool_param
            assert (reply.as_numpy("y") == i + 1).all()


def test_a_failure_on_a_stream_has_its_id(server):
    call = server.channel().stream_stream(
        "/inference.GRPCInferenceService/ModelStreamInfer",
        response_deserializer=oip.ModelStreamInferResponse.FromString,
    )
    wrong = raw_request("add", {"id": "a"}, z=ONES).SerializeToString()
    cut = raw_request("add", {"id": "b"}, x=ONES).SerializeToString()[:-1]
    replies = list(call(iter([wrong, cut, b""]), timeout=PATIENCE))
    assert [each.infer_response.id for each in replies] == ["a", "b", ""]
    assert all(each.error_message for each in replies)


def test_a_stream_can_be_cancelled_and_is_drained():
    slow = raw_request("add", x=np.zeros(1 << 18, np.float32))
    requests = [slow, raw_request("absent"), raw_request("add", x=ONES)] * 20
    with contextlib.closing(Server("models", {"add.onnx": adder(1)})) as server:
        for _ in range(10):
            replies = server.raw.ModelStreamInfer(iter(requests), timeout=PATIENCE)
            next(replies)
            replies.cancel()
        unsent = queue.Queue()
        unsent.put(slow)
        replies = server.raw.ModelStreamInfer(iter(unsent.get, None), timeout=PATIENCE)
        assert not next(replies).error_message
        server.process.terminate()
        with refused("UNAVAILABLE", "stopping"):
            next(replies)
        unsent.put(None)
        server.process.wait(PATIENCE)


def test_asyncio_and_callbacks(server):
    async def requests():
        for i in range(5):
            yield {"model_name": "add", "inputs": inputs(x=ONES * i)}

    async def run():
        async with triton_aio.InferenceServerClient(server.address) as client:
            assert await client.is_model_ready("add")
            calls = [client.infer(**each) async for each in requests()]
            streamed = [result async for result, _ in client.stream_infer(requests())]
            return await asyncio.gather(*calls) + streamed

    assert [each.as_numpy("y")[0] for each in asyncio.run(run())] == [1, 2, 3, 4, 5] * 2
    replies = queue.Queue()
    server.client.async_infer("add", inputs(x=ONES), lambda result, error: replies.put(result))
    assert_array_equal(replies.get(timeout=PATIENCE).as_numpy("y"), ONES * 2)


@pytest.mark.parametrize("algorithm", ["gzip", "deflate"])
def test_compressed_requests_are_inflated_within_the_limit(server, rng, algorithm):
    for length in 1000, 400_000:
        x = rng.integers(0, 4, length).astype(np.float32)
        result = server.client.infer("add", inputs(x=x), compression_algorithm=algorithm)
        assert_array_equal(result.as_numpy("y"), x + 1)
    with failing("RESOURCE_EXHAUSTED", "inflates past the 8388608 bytes that max-message allows"):
        bomb = inputs(x=np.zeros(9 << 18, np.float32))
        server.client.infer("add", bomb, compression_algorithm=algorithm)
    with refused("RESOURCE_EXHAUSTED", "inflates past"):
        wordy = oip.ModelReadyRequest(name="a" * 300_000)
        server.raw.ModelReady(wordy, compression=grpc.Compression.Gzip)
