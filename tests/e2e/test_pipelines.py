"""Graphs that are served as models, and that may have models as steps."""

import json
import os
import re
from pathlib import Path

import inference
import numpy as np
import pytest
from harness import ROOT, tensorctl
from model_files import Served, assert_close, assert_refused, assert_survives_damage, onnx_model
from onnx.helper import make_node as node

EXAMPLES = ROOT / "examples/models"
X = np.float32([[1, 0, 4], [9, 16, 0]])

MODELS = {
    "minus.onnx": onnx_model([node("Sub", ["a", "b"], ["y"])], {"a": X, "b": X}, {"y": X}),
    "sum.onnx": onnx_model(
        [node("ReduceSum", ["x", "axes"], ["y"])], {"x": X, "axes": np.int64([0])}, {"y": X}
    ),
}
ON_THE_PLUGIN = {
    "survey.onnx": onnx_model(
        [node("Sqrt", ["x"], ["roots"]), node("NonZero", ["x"], ["where:0"])],
        {"x": X},
        {"roots": X, "where:0": np.int64(X)},
    ),
}


def pipeline(*steps, inputs=("x",), outputs=("y",), **more):
    """Its last step writes the outputs, unless it says otherwise."""
    steps = [*steps[:-1], {"outputs": outputs} | steps[-1]]
    return json.dumps({"inputs": inputs, "steps": steps, "outputs": outputs} | more).encode()


def model(name, **more):
    return {"op": "model", "model": name} | more


def test_operands_go_by_name_by_position_or_by_object():
    files = {
        "names.json": pipeline(model("minus"), inputs=["b", "a"]),
        "places.json": pipeline(model("minus"), inputs=["p", "q"]),
        "object.json": pipeline(model("minus", inputs={"b": "a", "a": "b"}), inputs=["a", "b"]),
        "nested.json": pipeline(model("places", inputs=["x", "one"]), constants={"one": [[1]]}),
        "v/1/model.onnx": onnx_model([node("Neg", ["x"], ["y"])], {"x": X}, {"y": X}),
        "v/2/model.onnx": onnx_model([node("Add", ["x", "x"], ["y"])], {"x": X}, {"y": X}),
        "versions.json": pipeline(model("v", version=1), model("v")),
    }
    with Served(MODELS | files, runtime=False) as served:
        assert_close(served.infer("names", {"a": 3 * X, "b": X})["y"], 2 * X)
        assert_close(served.infer("places", {"p": 3 * X, "q": X})["y"], 2 * X)
        assert_close(served.infer("object", {"a": 3 * X, "b": X})["y"], -2 * X)
        assert_close(served.infer("nested", {"x": X})["y"], X - 1)
        assert_close(served.infer("versions", {"x": X})["y"], -2 * X)


def test_options_come_from_constants_or_from_the_request():
    axes = {"axes": {"dtype": "int64", "values": [1]}}
    files = {
        "rows.json": pipeline(model("sum", inputs=["x", "axes"]), constants=axes),
        "any.json": pipeline(model("sum"), inputs=["x", "axes"]),
    }
    with Served(MODELS | files, runtime=False) as served:
        assert_close(served.infer("rows", {"x": X})["y"], X.sum(1, keepdims=True))
        for axis in (0, 1):
            y = served.infer("any", {"x": X, "axes": np.int64([axis])})["y"]
            assert_close(y, X.sum(axis, keepdims=True))


def test_a_model_reads_the_codes_of_a_quantized_value():
    nodes = [node("DequantizeLinear", ["x", "scale", "zero"], ["y"])]
    constants = {"scale": np.float32(0.5), "zero": np.uint8(3)}
    quantize = {"op": "cast", "dtype": "uint8", "quant": {"scale": 0.5, "zero_point": 3}}
    files = {
        "back.onnx": onnx_model(nodes, {"x": np.uint8(X)}, {"y": X}, constants=constants),
        "both.json": pipeline(quantize, model("back")),
    }
    with Served(files, runtime=False) as served:
        assert_close(served.infer("both", {"x": X})["y"], X)


def test_constants_of_every_type():
    expected = {
        "float16": np.float16([0.1, -np.inf]),
        "float64": np.float64([[0.1], [1e300]]),
        "int8": np.int8([-128, 127]),
        "int64": np.array(-(2**63)),
        "uint32": np.uint32([2**32 - 1]),
        "bool": np.array([True, False]),
        "float32": np.zeros((2, 0), np.float32),
    }
    constants = {name: {"dtype": name, "values": x.tolist()} for name, x in expected.items()}
    text = pipeline({"op": "sigmoid", "outputs": "y"}, outputs=[*expected], constants=constants)
    with Served({"all.json": text.replace(b"-Infinity", b'"-inf"')}, runtime=False) as served:
        outputs = served.infer("all", {"x": X})
    for name, x in expected.items():
        assert_close(outputs[name], x, rtol=0, atol=0)


def test_steps_follow_a_model_whose_shapes_depend_on_the_data():
    files = {
        "count.json": pipeline(
            model("survey", outputs={"where:0": "where", "roots": "roots"}),
            {"op": "cast", "dtype": "float32", "outputs": "places"},
            model("sum", inputs=["places", "axes"], outputs="y"),
            outputs=["y", "roots"],
            constants={"axes": {"dtype": "int64", "values": [0]}},
        ),
        "top.json": pipeline(model("survey"), model("survey"), {"op": "top_k", "k": 3}),
    }
    with Served(MODELS | ON_THE_PLUGIN | files) as served:
        for x in (X, np.ones((4, 5), np.float32), 0 * X):
            outputs = served.infer("count", {"x": x})
            assert_close(outputs["y"], np.float32(np.sum(np.nonzero(x), 0, keepdims=True)))
            assert_close(outputs["roots"], np.sqrt(x))
        assert_close(served.infer("top", {"x": X})["y"], -np.sort(-(X**0.25)))
        with pytest.raises(Exception, match=r"top_k\.k is 3"):
            served.infer("top", {"x": X[:, :2]})


def test_types_and_ranks_are_known_after_a_model_with_open_lengths():
    x = np.arange(44, dtype=np.float32).reshape(1, 2, 22)
    head = [
        node("MaxPool", ["x"], ["pooled"], kernel_shape=[2], strides=[2]),
        node("Reshape", ["pooled", "rows"], ["table"]),
        node("TopK", ["table", "k"], ["best", "where"]),
        node("ReduceMin", ["best"], ["y"]),
    ]
    constants = {"rows": np.int64([-1, 11]), "k": np.int64([3])}
    files = {
        "root.onnx": onnx_model([node("Sqrt", ["x"], ["y"])], {"x": x}, {"y": x}),
        "head.onnx": onnx_model(head, {"x": x}, {"y": X}, constants=constants),
        "both.json": pipeline(model("root"), model("head")),
    }
    with Served(files) as served:
        assert served.ports("both")["y"] == ("FP32", [1, 1])
        assert_close(served.infer("both", {"x": x})["y"], np.sqrt(np.float32([[17]])))


def test_types_and_shapes_are_inferred_and_enforced():
    typed = [{"name": "x", "dtype": "uint8", "shape": [-1, 8, -1]}]
    files = {
        "typed.json": pipeline({"op": "reduce", "mode": "argmax", "axes": 2}, inputs=typed),
        "strided.json": pipeline(
            {"op": "pool", "mode": "max", "kernel": [1], "stride": [5000]}, inputs=typed
        ),
        "masked.json": pipeline(
            {"op": "reduce", "mode": "max", "axes": 2, "inputs": ["x", "mask"]},
            inputs=typed,
            constants={"mask": [1, 0, 1]},
        ),
        "many.json": pipeline({"op": "top_k", "k": 2000}, inputs=typed),
        "inherited.json": pipeline(model("minus"), {"op": "top_k", "k": 2}, inputs=["a", "b"]),
        "peaks.json": b"\xef\xbb\xbf"
        + (ROOT / "examples/peaks.json").read_bytes().replace(b"\n", b"\r\n"),
    }
    with Served(MODELS | files, runtime=False) as served:
        assert served.ports("typed") == {"x": ("UINT8", [-1, 8, -1]), "y": ("INT64", [-1, 8])}
        assert served.ports("strided")["y"] == ("UINT8", [-1, 8, -1])
        assert served.ports("masked")["y"] == ("UINT8", [-1, -1])
        assert served.ports("many")["y"] == ("UINT8", [-1, -1, -1])
        assert served.ports("inherited")["b"] == ("FP32", [-1, -1])
        assert served.ports("inherited")["y"] == ("FP32", [-1, 2])
        with pytest.raises(Exception, match=re.escape("the model expects uint8 (-1, 8, -1)")):
            served.infer("typed", {"x": np.zeros((1, 7, 2), np.uint8)})
        assert served.infer("peaks", {"heat": X[None, None]})["scores"].tolist() == [[16, 0, 0]]


def test_bad_pipelines_are_refused_with_the_reason():
    sigmoid, typed = {"op": "sigmoid"}, [{"name": "x", "dtype": "int8", "shape": [-1, -1]}]

    def constant(value):
        return pipeline(sigmoid, constants={"c": value})

    # Each is eight times the last.
    tower = {f"t{i}.json": pipeline(*[model(f"t{i - 1}") if i else sigmoid] * 8) for i in range(3)}
    rows = [{"name": "x", "dtype": "float32", "shape": [-1, 3]}]
    fours = inference.transposer(np.float32, ("n", 4))
    assert_refused(
        {
            "self.json": (pipeline(model("self")), "cycle"),
            "ping.json": (pipeline(model("pong")), "cycle"),
            "pong.json": (pipeline(model("ping")), "cycle"),
            "t3.json": (pipeline(model("t2"), model("t2"), sigmoid), "more than 1024 steps"),
            "values.json": (pipeline(*[model("t2")] * 30), "more than 16384 values"),
            "broadcast.json": (
                pipeline({"op": "sub", "inputs": ["x", "c"]}, inputs=rows, constants={"c": [1, 2]}),
                "broadcast",
            ),
            "length.json": (pipeline(sigmoid, model("fours"), inputs=rows), "shape (-1, 3)"),
            "behind.json": (
                pipeline(
                    {"op": "reshape", "shape": [-1, 11]}, {"op": "softmax", "axes": 5}, inputs=rows
                ),
                "softmax.axes[0]",
            ),
            "absent.json": (pipeline(model("nothing")), "steps[0]", '"nothing"'),
            "path.json": (pipeline(model("../minus")), "not a path"),
            "few.json": (pipeline(model("minus")), 'input "b", float32 (-1, -1)'),
            "swapped.json": (pipeline(model("minus"), inputs=["b", "x"]), "which is which"),
            "port.json": (pipeline(model("sum", inputs={"z": "x"})), 'it has "x", "axes"'),
            "type.json": (pipeline(model("minus", inputs=["x", "x"]), inputs=typed), "type int8"),
            "axis.json": (pipeline({"op": "softmax", "axes": 2}, inputs=typed), "softmax.axes[0]"),
            "late.json": (pipeline(sigmoid | {"inputs": "y"}), 'earlier output has the name "y"'),
            "steered.json": (
                pipeline(sigmoid | {"outputs": "s"}, model("sum", inputs=["x", "s"])),
                '"axes" sets an option',
            ),
            "ragged.json": (constant([[1, 2], [3]]), 'constant "c": a row is [3]'),
            "range.json": (constant({"dtype": "uint8", "values": [256]}), "256", "range"),
            "half.json": (constant({"dtype": "float16", "values": 1e5}), "range"),
            "shape.json": (constant({"shape": [3], "values": [1, 2]}), 'constant "c"'),
            "cut.json": (pipeline(sigmoid)[:-2], "line 1"),
            "nested.json": (b"[" * 100_000, "depth"),
            "vast.json": (pipeline(sigmoid, comment="x" * 2**20), "too large"),
        },
        beside=MODELS | tower | {"fours.onnx": fours},
        runtime=False,
    )


def test_only_the_pipelines_that_nest_too_deeply_are_refused():
    steps = [{"op": "sigmoid"}, *(model(str(99 - i)) for i in range(24))]
    files = {f"{99 - i}.json": pipeline(step) for i, step in enumerate(steps)}  # outermost first
    with Served(files, runtime=False) as served:
        index = served.index()
    assert [index[str(99 - i), "1"][0] == "READY" for i in range(25)] == [True] * 16 + [False] * 9
    assert "nested too deeply" in index["83", "1"][1]


def test_damaged_files_do_no_harm(rng):
    text = pipeline(
        model("minus", inputs={"a": "x", "b": "c"}),
        {"op": "top_k", "k": 2},
        inputs=[{"name": "x", "shape": [-1, 3]}],
        constants={"c": {"shape": [1, 3], "values": [1, 2, 3]}},
    )
    assert_survives_damage(rng, text, ".json", X, beside=MODELS)


def test_run_says_that_a_pipeline_must_be_served():
    assert (
        "model folder"
        in tensorctl("--standalone", "run", EXAMPLES / "classify.json", status=1).stderr
    )


def test_the_classifier_example_around_a_small_network(rng):
    weights = rng.normal(size=(3, 1000)).astype(np.float32)
    pixels = rng.integers(rng.integers(1, 256, (2, 1, 1, 3)), size=(2, 224, 224, 3), dtype=np.uint8)
    image = (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]  # as timm has it
    odds = np.exp(image.mean((1, 2)) @ weights)
    scores = np.float32(odds / odds.sum(1, keepdims=True))
    nodes = [
        node("GlobalAveragePool", ["image"], ["means"]),
        node("Flatten", ["means"], ["features"]),
        node("MatMul", ["features", "w"], ["logits"]),
    ]
    network = onnx_model(
        nodes, {"image": np.float32(image)}, {"logits": X}, constants={"w": weights}
    )
    files = {"resnet18.onnx": network, "classify.json": (EXAMPLES / "classify.json").read_bytes()}
    with Served(files) as served:
        outputs = served.infer("classify", {"pixels": pixels})
    assert_close(outputs["classes"], np.argsort(-scores)[:, :5])
    assert_close(outputs["scores"], -np.sort(-scores)[:, :5], rtol=1e-3)


def test_the_embedding_example_with_the_real_model():
    minilm = Path(os.environ.get("TENSORD_MINILM", "/nonexistent"))
    if not minilm.exists():
        pytest.skip("TENSORD_MINILM does not name model.onnx of Xenova/all-MiniLM-L6-v2")
    ids = np.int64(
        [
            [101, 1996, 4937, 2938, 2006, 1996, 13523, 102],  # the cat sat on the mat
            [101, 1037, 18401, 2006, 1037, 20452, 102, 0],  # a kitten on a rug
            [101, 3037, 6165, 3123, 102, 0, 0, 0],  # interest rates rose
        ]
    )
    inputs = {"input_ids": ids, "attention_mask": np.int64(ids > 0), "token_type_ids": 0 * ids}
    files = {
        "minilm.onnx": lambda path: path.symlink_to(minilm),
        "embed.json": (EXAMPLES / "embed.json").read_bytes(),
    }
    with Served(files) as served:
        assert served.ports("embed")["embeddings"] == ("FP32", [-1, 384])
        tokens = served.infer("minilm", inputs)["last_hidden_state"]
        embeddings = served.infer("embed", inputs)["embeddings"]
    sums = (tokens * (ids > 0)[..., None]).sum(1)
    assert_close(embeddings, sums / np.linalg.norm(sums, axis=1, keepdims=True))
    assert embeddings[0] @ embeddings[1] > 0.4 > 0.2 > embeddings[0] @ embeddings[2]
