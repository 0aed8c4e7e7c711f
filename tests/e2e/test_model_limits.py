"""Each limit of models, scheduling and plugins, at its bound and just beyond."""

import contextlib
import itertools
import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from data_path import HALVE, KIB, MIB, put
from ffmpeg import native
from harness import pb, refused
from inference import Server, adder, failing, triton
from inference import inputs as triton_inputs
from mimic import Mimic
from model_files import Served, X, field, model_of, negations, onnx_model, sparse_file
from onnx.helper import make_node as node


def with_inputs(count, op="Neg"):
    return onnx_model([node(op, ["0"], ["y"])], {str(i): X for i in range(count)}, {"y": X})


def with_outputs(count):
    names = [str(i) for i in range(count)]
    return onnx_model([node("Neg", ["x"], [n]) for n in names], {"x": X}, dict.fromkeys(names, X))


def with_port(name, rank):
    x = np.zeros([1] * rank, np.float32)
    return onnx_model([node("Neg", [name], ["y"])], {name: x}, {"y": x})


def with_steps(count):
    """A sum of n terms takes n - 1 steps."""
    terms = [64] * (count // 63) + [count % 63 + 1]
    names = ["x", *map(str, range(len(terms) - 1)), "y"]
    pairs = zip(terms, itertools.pairwise(names), strict=True)
    return model_of(*[node("Sum", [a] * n, [b]) for n, (a, b) in pairs])


def with_constants(count):
    return model_of(*negations(1), constants={f"c{i}": X[0, 0] for i in range(count)})


def with_depth(depth):
    """Of messages: the model, its graph, and from there on nodes, attributes and graphs."""
    numbers = [7, *itertools.islice(itertools.cycle([1, 5, 6]), depth - 2)]
    nested = b""
    for number in numbers[:1:-1]:
        nested = field(number, nested)
    model = onnx.load_model_from_string(model_of())
    first = node("Deep", ["x"], ["y"]).SerializeToString() + nested
    graph = model.graph.SerializeToString() + field(1, first)
    model.ClearField("graph")
    return model.SerializeToString() + field(7, graph)


def pipeline(steps=1, constants=0, inputs=1, size=0):
    described = {
        "inputs": [f"x{i}" for i in range(inputs)],
        "constants": {f"c{i}": 0 for i in range(constants)},
        "steps": [{"op": "sigmoid", "inputs": "x0"}] * (steps - 1)
        + [{"op": "sigmoid", "inputs": "x0", "outputs": "y"}],
        "outputs": ["y"],
    }
    return json.dumps(described).encode().ljust(size)


def layer(make):
    return lambda size: native.model([make(size)])


def dilated(reach):
    weights = np.ones((1, 1, 1, 1), np.float32)
    return native.conv(weights, None, native.SAME, native.NONE, reach)


def chain(layers):
    return native.model([native.unary(0)] * layers)


# What makes a file of a size, the most that is allowed, and a phrase of the refusal. A file that
# then only lacks the plugin has passed the limit.
FILES = {
    "inputs.onnx": (with_inputs, 1024, "the limit is 1024"),
    "outputs.onnx": (with_outputs, 1024, "the limit is 1024"),
    "rank.onnx": (lambda rank: with_port("x", rank), 10, "at most 10"),
    "name.onnx": (lambda size: with_port("x" * size, 1), 1024, "1 to 1024 bytes"),
    "nodes.onnx": (lambda count: model_of(*negations(count)), 1024, "take 1024"),
    "constants.onnx": (with_constants, 2048, "take 2048"),
    "steps.onnx": (with_steps, 1024, "more than 1024 steps"),
    "terms.onnx": (lambda count: model_of(node("Sum", ["x"] * count, ["y"])), 64, "at most 64"),
    "foreign-depth.onnx": (with_depth, 100, "the limit is 100 messages"),
    "foreign-layers.model": (chain, 4096, "1 to 4096"),
    "kernel.model": (layer(lambda n: native.avg_pool(n, 1, native.SAME)), 65536, "to 65536"),
    "stride.model": (layer(lambda n: native.avg_pool(1, n, native.SAME)), 65536, "to 65536"),
    "foreign-dilation.model": (layer(dilated), 65536, "to 65536"),
    "foreign-pad.model": (layer(lambda n: native.pad(0, [0, 0, n, *[0] * 5])), 65536, "to 65536"),
    "foreign-block.model": (
        lambda size: native.model([native.depth_to_space(size)], channels=-1),
        65536,
        "to 65536",
    ),
    "size.json": (lambda size: pipeline(size=size), MIB, f"the limit is {MIB}"),
    "stages.json": (lambda count: pipeline(steps=count), 1024, "more than 1024 steps"),
    "values.json": (lambda count: pipeline(constants=count - 2), 16384, "more than 16384 values"),
    "ports.json": (lambda count: pipeline(inputs=count), 1024, "more than 1024 inputs"),
}


def test_the_limits_of_files():
    files = {
        f"{side}-{name}": make(most + more)
        for name, (make, most, _) in FILES.items()
        for more, side in enumerate(["at", "over"])
    }
    with Served(files, runtime=False) as served:
        index = {name: reason for (name, _), (_, reason) in served.index().items()}
        for name, (*_, phrase) in FILES.items():
            at, over = (index[f"{side}-{Path(name).stem}"] for side in ("at", "over"))
            assert "backends lack" in at if name.startswith("foreign") else not at, name
            assert phrase in over, name
        assert (served.infer("at-nodes", {"x": X})["y"] == X).all()
        assert (served.infer("at-inputs", {str(i): X + i for i in range(1024)})["y"] == -X).all()
        assert (served.infer("at-outputs", {"x": X})["1023"] == -X).all()
        assert served.infer("at-kernel", {"x": X[None, ..., None]})["y"].tolist() == [
            [[[2.5]] * 2] * 2
        ]


def test_the_plugin_takes_1024_inputs_and_outputs():
    with Served({f"{n}.onnx": with_inputs(n, "Floor") for n in (1023, 1024)}) as served:
        assert (served.infer("1023", {str(i): X + i for i in range(1023)})["y"] == X).all()
        assert "the onnxruntime plugin takes 1024" in served.index()["1024", "1"][1]


def test_max_model_to_the_byte():
    content = adder(np.ones(MIB // 4))
    files = {"at.onnx": content, "over.onnx": content + b"\0"}
    with contextlib.closing(Server("models", files, "--max-model", len(content))) as server:
        assert server.index()["at", "1"] == ("READY", "")
        assert f"max-model allows {len(content)}" in server.index()["over", "1"][1]


def test_no_model_has_2_gib():
    Path("models").mkdir()
    sparse_file(Path("models/vast.onnx"), 1 << 31)
    with contextlib.closing(Server("models", {}, "--memory=8G")) as server:
        assert f"the limit is {(1 << 31) - 1}" in server.index()["vast", "1"][1]


def test_names_versions_and_classes():
    most = (1 << 63) - 1
    files = {f"{'m' * size}.onnx": adder(0) for size in (128, 129)}
    files |= {f"v/{version}/model.onnx": adder(0) for version in (0, 1, most, most + 1)}
    with contextlib.closing(Server("models", files)) as server:
        assert set(server.index()) == {("m" * 128, "1"), ("v", "1"), ("v", str(most))}
        assert "must have 1 to 128 letters" in server.log

        def classify(count):
            wanted = [triton.InferRequestedOutput("y", class_count=count)]
            given = triton_inputs(x=np.arange(3, dtype=np.float32))
            return server.client.infer("v", given, outputs=wanted).as_numpy("y")

        assert len(classify(65536)) == 3
        with failing("INVALID_ARGUMENT", "65536"):
            classify(65537)


@pytest.mark.parametrize(("size", "uploads"), [(16 * KIB, 2), (16 * KIB + 1, 1)])
def test_only_a_tensor_over_16_kib_keeps_a_copy(start_daemon, size, uploads):
    mimic = Mimic(start_daemon)
    put(mimic.daemon.stub, "x", np.ones(size, np.uint8))
    for _ in range(2):
        mimic.daemon.compute(pb.Tensor(resident="x"), pool=HALVE, backend="mimic")
    assert mimic.calls("upload") == uploads


def test_a_device_keeps_256_idle_plans(start_daemon):
    mimic = Mimic(start_daemon, isolated=False, MEMORY="host")

    def prepared_after(lengths):
        for length in lengths:
            mimic.daemon.compute(np.ones(length, np.uint8), pool=HALVE, backend="mimic")
        return mimic.calls("prepare")

    assert prepared_after([*range(2, 258), 2]) == 256
    assert prepared_after([258, 2, 4]) == 257
    assert prepared_after([3]) == 258


@pytest.mark.parametrize("isolated", [False, True])
def test_the_first_16_devices_count(start_daemon, isolated):
    mimic = Mimic(start_daemon, isolated=isolated, DEVICES=17)
    mimic.entry()
    listed = mimic.daemon.stub.ListBackends(pb.ListBackendsRequest()).backends
    assert sum(each.name == "mimic" for each in listed) == 16


@pytest.mark.parametrize("beyond", [0, 1])
def test_a_child_may_allocate_up_to_memory(start_daemon, beyond):
    mimic = Mimic(start_daemon, "--memory=64M", MEMORY="host", SCRATCH=64 * MIB + beyond)
    expected = refused("RESOURCE_EXHAUSTED", "memory") if beyond else contextlib.nullcontext()
    with expected:
        mimic.daemon.compute(np.uint8([1, 2]), pool=HALVE, backend="mimic")
