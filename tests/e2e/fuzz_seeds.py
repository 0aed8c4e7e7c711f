"""Valid inputs for each target of tests/fuzz. As a script, it takes a target and a folder."""

import json
import random
import struct
import sys
from pathlib import Path

import inference
import numpy as np
import onnx
import samples
from ffmpeg import native
from harness import ROOT, pb, tensor
from inference import oip
from onnx import helper

X = np.arange(96, dtype=np.float32).reshape(2, 3, 4, 4)
REGION = struct.unpack("=Q", b"REGION!!")[0]
MODELS = {
    "add.onnx": inference.adder(1),
    "pool.onnx": inference.pooler(),
    "sum.onnx": inference.summer(),
}

STEPS = [
    {
        "pool": {
            "mode": "MAX",
            "kernel": [3, 3],
            "stride": [2],
            "pad_begin": [1],
            "pad_end": [1],
            "indices": True,
        }
    },
    {
        "pool": {
            "mode": "AVG",
            "kernel": [2, 2],
            "dilation": [2],
            "layout": "NHWC",
            "rounding": "CEIL",
            "count_pad": True,
        }
    },
    {"pool": {"mode": "LP", "adaptive": [3, 5], "p": 3, "skip_nan": True}},
    {"reduce": {"mode": "STD", "axes": [1, -1], "keep_dims": True, "out_dtype": "FLOAT16"}},
    {"contract": {"mode": "ANY", "axes": [2]}},
    {"cast": {"dtype": "INT8", "quant": {"scale": 0.5, "zero_point": 3}}},
    {"transpose": {"axes": [0, 2, 3, 1]}},
    {"reshape": {"shape": [0, -1, 2]}},
    {"unsqueeze": {"axes": [1]}},
    {"squeeze": {}},
    {"binary": {"mode": "DIV", "dtype": "INT32", "scalar": 3}},
    {"sigmoid": {}},
    {"softmax": {"axes": [1, 2]}},
    {"top_k": {"k": 2, "axes": [3]}},
]


def call(path, *messages):
    parts = [each if isinstance(each, bytes) else each.SerializeToString() for each in messages]
    return b"\n\xfe\n".join([path.encode(), *parts])


def native_calls():
    shared = {"region": REGION, "offset": 64, "length": X.nbytes}
    held = pb.Tensor(name="x", resident="x", views=[{"range": {"begin": 1}}])
    yield "Put", pb.PutRequest(tensor=tensor(X, "x", data=b"")), pb.PutRequest(chunk=X.tobytes())
    for i, step in enumerate(STEPS):
        source = [held, tensor(X, "x", data=b"", shared=shared)][i % 2]
        yield "Execute", pb.ExecuteRequest(inputs=[source], steps=[step, STEPS[i - 3]])
    yield (
        "Execute",
        pb.ExecuteRequest(
            inputs=[held, tensor(np.ones((4, 1), bool), "m")],
            steps=[
                {"inputs": ["x", "m"], "outputs": ["a"], "reduce": {"mode": "ARGMAX", "axes": [2]}},
                {
                    "inputs": ["x", "a"],
                    "outputs": ["b"],
                    "backend": "cpu",
                    "binary": {"mode": "GT"},
                },
            ],
            outputs=["a", "b", "x"],
            destinations=[{"resident": "y", "ttl_seconds": 1}, {"shared": shared}],
            room={"region": REGION, "offset": 1024, "length": 1 << 15},
        ),
    )
    yield "Execute", pb.ExecuteRequest(inputs=[held], model="pool:1")
    first = pb.ExecuteRequest(inputs=[tensor(X, data=b"")], steps=STEPS[:1], chunked=True, id=7)
    yield "Stream", first, pb.ExecuteRequest(chunk=X.tobytes()), first
    yield "Validate", first
    yield "Get", pb.GetRequest(name="x", views=[{"index": -1}, {"reshape": {"dims": [-1, 2]}}])
    yield "List", pb.ListRequest(after="a")
    yield "Remove", pb.RemoveRequest(name="y")
    yield "ListBackends", b""
    yield "Status", b""


def inference_calls():
    top = {"outputs": [{"name": "y", "parameters": {"classification": {"int64_param": 2}}}]}
    raw = inference.raw_request("add", top, x=np.float32([3, 1, 2]))
    typed = oip.ModelInferRequest(model_name="sum", model_version="1", id="a")
    typed.inputs.add(name="x", datatype="FP32", shape=[1, 2], contents={"fp32_contents": [1, 2]})
    typed.inputs.add(name="axes", datatype="INT64", shape=[1], contents={"int64_contents": [1]})
    yield "ModelInfer", raw
    yield "ModelStreamInfer", typed, inference.raw_request("pool", x=X[:1, :, :2])
    for method in ("ModelReady", "ModelMetadata", "ModelConfig", "ModelStatistics"):
        yield method, getattr(oip, f"{method}Request")(name="pool", version="1")
    yield "RepositoryIndex", oip.RepositoryIndexRequest(ready=True)
    yield "RepositoryModelLoad", oip.RepositoryModelLoadRequest(model_name="add")
    yield "RepositoryModelUnload", oip.RepositoryModelUnloadRequest(model_name="none")
    for method in ("ServerLive", "ServerReady", "ServerMetadata", "CudaSharedMemoryStatus"):
        yield method, b""

    region = {"name": "a", "key": "/object", "offset": 8, "byte_size": 1024}
    shared = oip.ModelInferRequest(model_name="add")
    shared.inputs.add(name="x", datatype="FP32", shape=[3])
    for offset, port in enumerate([shared.inputs[0], shared.outputs.add(name="y")]):
        port.parameters["shared_memory_region"].string_param = "a"
        port.parameters["shared_memory_offset"].int64_param = 64 * offset
        port.parameters["shared_memory_byte_size"].int64_param = 12
    yield "SystemSharedMemoryRegister", oip.SystemSharedMemoryRegisterRequest(**region)
    yield "ModelInfer", shared
    yield "SystemSharedMemoryStatus", oip.SystemSharedMemoryStatusRequest(name="a")
    yield "SystemSharedMemoryUnregister", oip.SystemSharedMemoryUnregisterRequest(name="a")


def request():
    yield from (call(f"/tensord.v1.Tensord/{m}", *rest) for m, *rest in native_calls())
    yield from (
        call(f"/inference.GRPCInferenceService/{m}", *rest) for m, *rest in inference_calls()
    )
    yield call("/grpc.health.v1.Health/Check", b"\n\x12tensord.v1.Tensord")
    yield call(
        "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
        b":\x00",
        b'"\x0ftensord.v1.Pool',
    )
    yield call("fd", struct.pack("=QQ", 1, 0), struct.pack("=QQ", 2, REGION))


def op():
    rng = random.Random(1)
    return (bytes(rng.randrange(128 if i % 4 else 256) for _ in range(40)) for i in range(40))


def child():
    def answer(wanted=-1, code=0, length=3, offset=0, cut=0):
        return struct.pack("=bBBdbbqQ8s", wanted, code, cut, 1e-3, 3, 1, length, offset, b"why")

    greeting = struct.pack("=B8sb", 0, b"", 1) + struct.pack("=bBb8s", 1, 1, 2, b"device")
    ready = greeting + answer() * 2
    yield ready + answer()
    yield ready + answer() * 2
    yield ready + answer(offset=(4 << 20) - 8)
    yield ready + answer(wanted=1, length=1000) + answer() * 2
    yield ready + answer(wanted=2) * 5
    yield ready + answer(code=13)
    yield ready + answer(cut=9)
    yield greeting + answer(code=12)
    yield b"\x0eno driver"


def graph():
    return (path.read_bytes() for path in sorted((ROOT / "examples").glob("*.json")))


def config():
    yield b"\xef\xbb\xbf# Title\r\n[tensord]\r\nListen = unix:/a ; why\r\nlisten: [::1]:70\r\n"
    yield b'memory = 1.5 GiB\nmax_work = 3\nlog-level = "debug"\nallow-plaintext = yes\n'
    yield b"a@b = 0123456789abcdef 2030-01-31\nc = 'AbCd-._~+/0123456== 2030-01-31T12:00:00Z' # d\n"


CONSTANTS = {
    "last": np.int64([-1]),
    "one": np.int64([1]),
    "half": np.float32(0.5),
    "zero": np.uint8(3),
}


def chain(*nodes):
    """A model from x to y. A node is a kind, its inputs, its outputs and perhaps attributes."""
    made = [
        helper.make_node(kind, inputs.split(), outputs.split(), **dict(*attributes))
        for kind, inputs, outputs, *attributes in nodes
    ]
    used = {name: x for name, x in CONSTANTS.items() if any(name in node.input for node in made)}
    ports = [inference.port("x", ["n", 3, 8, 8])], [inference.port("y", None)]
    return inference.model(made, *ports, **used)


def onnx_files():
    window = {"kernel_shape": [2, 3], "pads": [1, 0, 0, 1], "dilations": [1, 2], "ceil_mode": 1}
    yield from MODELS.values()
    yield chain(("MaxPool", "x", "a y", window | {"storage_order": 1}))
    yield chain(("AveragePool", "x", "y", {"kernel_shape": [3, 3], "auto_pad": "SAME_LOWER"}))
    yield chain(("GlobalLpPool", "x", "a", {"p": 3}), ("Squeeze", "a last", "y"))
    yield chain(("ReduceLogSumExp", "x last", "y", {"noop_with_empty_axes": 1}))
    yield chain(("ArgMin", "x", "a", {"axis": -1, "select_last_index": 1}), ("Neg", "a", "y"))
    yield chain(("Flatten", "x", "a", {"axis": 2}), ("Unsqueeze", "a one", "y"))
    yield chain(("Cast", "x", "a", {"to": 10}), ("Softmax", "a", "b"), ("CastLike", "b x", "y"))
    yield chain(("Relu", "x", "a"), ("Reciprocal", "a", "b"), ("Mean", "a b half", "y"))
    yield chain(("Sigmoid", "x", "a"), ("Clip", "a half half", "b"), ("TopK", "b one", "c y"))
    yield chain(("QuantizeLinear", "x half zero", "a"), ("DequantizeLinear", "a half zero", "y"))
    yield chain(("Less", "x half", "a"), ("Not", "a", "b"), ("Transpose", "b", "y"))
    yield chain(
        ("Shape", "x", "a", {"start": 1}),
        ("Gather", "a one", "b"),
        ("Slice", "a one last", "c"),
        ("Constant", "", "d", {"value_ints": [2]}),
        ("Div", "b d", "e"),
        ("Concat", "last c e", "f", {"axis": 0}),
        ("Reshape", "x f", "y"),
    )
    yield chain(("Conv", "x x", "y"))


def with_external_data(content):
    loaded = onnx.load_from_string(content)
    for weights in loaded.graph.initializer:
        onnx.external_data_helper.set_external_data(weights, "weights", 8, len(weights.raw_data))
        weights.ClearField("raw_data")
    return loaded.SerializeToString()


def pipelines():
    yield from graph()
    for used, step in [
        (MODELS["sum.onnx"], {"inputs": {"x": "a", "axes": "axes"}, "outputs": {"y": "b"}}),
        (chain(("Conv", "x x", "y")), {"version": 2, "outputs": ["b"]}),
    ]:
        pipeline = {
            "inputs": [{"name": "x", "dtype": "float32", "shape": [-1, 3]}],
            "constants": {
                "axes": {"dtype": "int64", "shape": [1], "values": [-1]},
                "c": [[1.5, 2, 3]],
            },
            "steps": [
                {"op": "sub", "inputs": ["x", "c"], "outputs": ["a"]},
                {"op": "model", "model": "m"} | step,
                {"op": "softmax", "outputs": ["y"]},
            ],
            "outputs": ["y", "b"],
        }
        yield json.dumps(pipeline).encode() + b"\0" + used


def model():
    yield from (b"\0" + each for each in onnx_files())
    for each in (MODELS["add.onnx"], chain(("Conv", "x half", "y"))):
        yield b"\x40" + with_external_data(each)
    rng = np.random.default_rng(1)
    old = [native.random_conv(rng, 1, 4, 1, 0, 1), native.depth_to_space(2)]
    new = [native.pad(1, [0, 0, 1, 1, 1, 1, 0, 0]), native.maximum(1), native.binary(0, 1, 2.0)]
    new += [native.unary(1), native.avg_pool(2, 2, 1), native.dense(X[0, 0, :1, :1], None, 0)]
    for each in (
        native.old_model(old),
        native.model(old),
        native.model(new),
        native.model(new[4:5]),
    ):
        yield b"\1" + each
    yield from (b"\2" + each for each in pipelines())


def file():
    for name, content in samples.small_files().items():
        path = {".csv": 1, ".json": 2, ".pb": 3, ".safetensors": 4}.get(Path(name).suffix, 0)
        yield bytes([path]) + content
    yield b'\1\xef\xbb\xbfTitle\r\n\r\n"a";b\r\n1,5;-2e3\r\n"1.000,25";nan\r\n'
    yield b"\1" + "1\t2\n3\t4\n".encode("utf-16")
    yield b"\x35" + X[0, 0].tobytes()
    yield b'\2[[1, 2.5], ["nan", -3]]'
    yield b'\x0a{"x": {"dtype": "int8", "shape": [2], "data": [1, 2]}}'


def write(target, folder):
    """Gives the seeds' paths. The request target's models go in the folder `models` beside it."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in MODELS.items():
        inference.save(folder.parent / "models" / name, content)
    seeds = {folder / f"seed-{i:03}": seed for i, seed in enumerate(globals()[target]())}
    for path, seed in seeds.items():
        path.write_bytes(seed)
    return list(seeds)


if __name__ == "__main__":
    write(*sys.argv[1:])
