"""Loading ONNX files: those that need ONNX Runtime, external data, and bad ones."""

import itertools
import os

import inference
import numpy as np
import onnx
from harness import wait_until
from mimic import is_sanitized, resident_bytes
from model_files import (
    Served,
    X,
    assert_close,
    assert_refused,
    assert_survives_damage,
    field,
    model_of,
    negations,
    onnx_model,
    sparse_file,
)
from onnx import helper, numpy_helper
from onnx.helper import make_node as node

W = np.float32([[5, 6], [7, 8]])


def edited(data, edit):
    model = onnx.load_model_from_string(data)
    edit(model)
    return model.SerializeToString()


def external(location, **entries):
    tensor = onnx.TensorProto(name="w", data_type=1, dims=W.shape, data_location=1)
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


def with_weights(op_type, tensor):
    plain = model_of(node(op_type, ["x", "w"], ["y"]))
    return edited(plain, lambda model: model.graph.initializer.append(tensor))


def in_branches(tensor):
    output = helper.make_tensor_value_info("z", 1, None)
    branch = helper.make_graph([node("Constant", [], ["z"], value=tensor)], "branch", [], [output])
    choice = node("If", ["yes"], ["y"], then_branch=branch, else_branch=branch)
    return model_of(choice, constants={"yes": np.bool_(True)})


def test_without_the_plugin_the_operators_at_fault_are_named():
    foreign = [node(name, ["x"], [str(i)]) for i, name in enumerate(["Erf", "Relu", "Tan", "Erf"])]
    many = [node(f"Operator{i}", ["x"], [str(i)]) for i in range(500)]
    computed = [node("Neg", ["axes"], ["a"]), node("ReduceSum", ["x", "a"], ["y"])]
    advice = "needs the onnxruntime plugin, which is not installed (install"
    assert_refused(
        {
            "a.onnx": (model_of(*foreign), advice, 'lack "Erf", "Tan"'),
            "b.onnx": (model_of(node("Relu", ["x"], ["y"], domain="my")), 'lack "my.Relu"'),
            "c.onnx": (model_of(*many), advice, '"Operator1", ', ", ..."),
            "d.onnx": (model_of(*computed, constants={"axes": np.int64([1])}), advice, '"a"'),
            "e.onnx": (model_of(node("Add", ["x", "x"], ["y"], broadcast=1)), '"broadcast"'),
        },
        runtime=False,
    )


def test_other_models_run_whole(rng):
    # Exporters often give an output's dimension the name of an input's that it does not equal.
    def misname(model):
        for value in (*model.graph.input, *model.graph.output):
            value.type.tensor_type.shape.dim[0].dim_param = "height"

    def list_weights_as_input(model):
        model.graph.input.insert(0, helper.make_tensor_value_info("w", 1, W.shape))

    columns = {f"c{i}": X + i for i in range(20)}
    nodes = [node("Sqrt", [name], [name.upper()]) for name in columns]
    roots = {name.upper(): np.sqrt(x) for name, x in columns.items()}
    # No length that stands in for the open ones can be reshaped so.
    behind_a_reshape = model_of(
        node("Reshape", ["x", "shape"], ["rows"]),
        node("Gather", ["w", "first"], ["row"]),
        node("Add", ["rows", "row"], ["y"]),
        constants={"shape": np.int64([-1, 11, 2]), "w": W, "first": np.array(0)},
    )
    of_floats = model_of(
        node("Add", ["half", "half"], ["one"]),
        node("Cast", ["one"], ["axes"], to=onnx.TensorProto.INT64),
        node("ReduceSum", ["x", "axes"], ["y"]),
        constants={"half": np.float32([0.5])},
    )
    files = {
        "twice.onnx": edited(model_of(node("Concat", ["x", "x"], ["y"], axis=0)), misname),
        "old.onnx": edited(
            with_weights("MatMul", numpy_helper.from_array(W, "w")), list_weights_as_input
        ),
        "wide.onnx": onnx_model(nodes, columns, roots),
        "long.onnx": model_of(*negations(1026)),
        "behind.onnx": behind_a_reshape,
        "floats.onnx": of_floats,
    }
    with Served(files) as served:
        assert_close(served.infer("twice", {"x": X})["y"], np.vstack([X, X]))
        assert_close(served.infer("old", {"x": X})["y"], X @ W)
        assert_close(served.infer("long", {"x": X})["y"], X)
        assert (served.infer("behind", {"x": np.zeros((11, 2), np.float32)})["y"] == W[0]).all()
        assert_close(served.infer("floats", {"x": X})["y"], X.sum(1, keepdims=True))
        for name, root in served.infer("wide", columns).items():
            assert_close(root, roots.pop(name))
        assert not roots


def test_a_model_that_loads_is_not_too_large_for_a_request():
    columns = {f"c{i}": X + i for i in range(40)}
    nodes = [node("Neg", [name], [name.upper()]) for name in columns]
    files = {
        "sums.onnx": model_of(
            *[node("Sum", [a] * 64, [b]) for a, b in itertools.pairwise("xabcdy")]
        ),
        "wide.onnx": onnx_model(nodes, columns, {name.upper(): X for name in columns}),
    }
    with Served(files, runtime=False) as served:
        assert_close(served.infer("sums", {"x": X})["y"], np.float32(64**5) * X)
        wanted = [inference.triton.InferRequestedOutput("C0")]
        reply = served.client.infer("wide", inference.inputs(**columns), outputs=wanted)
        assert_close(reply.as_numpy("C0"), -X)


def test_numbers_in_attributes_count_as_weights():
    """A forest of a million nodes has this many. Without the plugin, loading gets to its name."""
    attribute = field(5, b"\x40\x01" * 8_000_000)
    forest = node("TreeEnsembleRegressor", ["x"], ["y"], domain="ai.onnx.ml").SerializeToString()
    model = onnx.load_model_from_string(model_of())
    graph = model.graph.SerializeToString() + field(1, forest + attribute)
    model.ClearField("graph")
    content = model.SerializeToString() + field(7, graph)
    assert_refused({"forest.onnx": (content, "TreeEnsembleRegressor")}, runtime=False)


def test_external_data_is_read_from_the_models_folder():
    files = {
        "weights/w.bin": b"pad" + W.tobytes() + b"pad",
        "w.bin": W.tobytes(),
        "link.bin": lambda path: path.symlink_to(path.with_name("w.bin")),
        "ours.onnx": with_weights("Add", external("./weights/w.bin", offset=3, length=16)),
        "whole.onnx": with_weights("MatMul", external("link.bin")),
        "nested.onnx": in_branches(external("w.bin")),
        "triton/1/model.onnx": with_weights("MatMul", external("model.onnx.data")),
        "triton/1/model.onnx.data": (2 * W).tobytes(),
    }
    with Served(files) as served:
        for name, y in {"ours": X + W, "whole": X @ W, "nested": W, "triton": X @ W * 2}.items():
            assert_close(served.infer(name, {"x": X})["y"], y)


def test_new_external_data_is_reloaded():
    with Served({"m.onnx": with_weights("Add", external("w.bin")), "w.bin": W.tobytes()}) as served:
        inference.save(served.models / "w.bin", X.tobytes())
        wait_until(lambda: (served.infer("m", {"x": X})["y"] == 2 * X).all())


def test_external_data_from_anywhere_else_is_refused(tmp_path):
    secret = tmp_path / "secret.bin"
    secret.write_bytes(W.tobytes())

    def in_function(model):
        constant = node("Constant", [], ["z"], value=external(secret))
        model.functions.append(helper.make_function("my", "F", [], ["z"], [constant], []))

    def in_sparse_tensor(model):
        model.graph.sparse_initializer.add().values.CopyFrom(external(secret))

    def case(phrase, location, **entries):
        return with_weights("MatMul", external(location, **entries)), phrase

    outside, plain = "outside the model's folder", model_of(node("Erf", ["x"], ["y"]))
    assert_refused(
        {
            "absolute.onnx": case(outside, secret),
            "parent.onnx": case(outside, "../secret.bin"),
            "absent.onnx": case(outside, "../absent.bin"),
            "link.onnx": case(outside, "link.bin"),
            "folder.onnx": case(outside, ".up/secret.bin"),
            "branch.onnx": (in_branches(external(secret)), outside),
            "function.onnx": (edited(plain, in_function), outside),
            "sparse.onnx": (edited(plain, in_sparse_tensor), outside),
            "missing.onnx": case('"w", in "none.bin": cannot open it', "none.bin"),
            "pipe.onnx": case("not a regular file", "pipe"),
            "short.onnx": case(
                "it has 16 bytes, too few for 16 at 1", "w.bin", offset=1, length=16
            ),
            "negative.onnx": case('its offset is "-1"', "w.bin", offset=-1),
            "vast.onnx": case("too large", "vast.bin"),
            "nameless.onnx": case("names no file", ""),
        },
        beside={
            "w.bin": W.tobytes(),
            "link.bin": lambda path: path.symlink_to(secret),
            ".up": lambda path: path.symlink_to(tmp_path),
            "pipe": os.mkfifo,
            "vast.bin": sparse_file,
        },
    )


def test_bad_files_are_refused_with_the_reason():
    good = model_of(node("Relu", ["x"], ["y"]))
    nested = b""
    for _ in range(5000):
        nested = field(1, field(5, field(6, nested)))
    short = numpy_helper.from_array(W, "w")
    short.dims[0] = 2**40
    flat = np.zeros((1, 1, 4), np.float32)

    def pool(**options):
        return onnx_model([node("MaxPool", ["x"], ["y"], **options)], {"x": flat}, {"y": flat})

    def retyped(edit):
        return edited(good, lambda model: edit(model.graph.input[0].type))

    cycle = [node("Neg", ["y"], ["a"]), node("Add", ["x", "a"], ["y"])]
    assert_refused(
        {
            "empty.onnx": (b"", "empty"),
            "text.onnx": (b"version https://git-lfs.github.com/spec/v1\n", "not ONNX"),
            "cut.onnx": (good[:-9], "truncated"),
            "no_opset.onnx": (edited(good, lambda m: m.ClearField("opset_import")), "no opset"),
            "nested.onnx": (field(7, nested), "nested too deeply"),
            "vast.onnx": (sparse_file, "3221225472 bytes"),
            "dense.onnx": (field(7, field(1, b"\x2a\x00" * 3_000_000)), "MiB to decode"),
            "two_graphs.onnx": (good + field(7, b""), "given twice"),
            "weights.onnx": (with_weights("Add", short), '"w": it has 16 bytes of elements'),
            "cycle.onnx": (model_of(*cycle), "cycle"),
            "undefined.onnx": (model_of(node("Neg", ["z"], ["y"])), '"z", which nothing defines'),
            "redefined.onnx": (model_of(*[node("Neg", ["x"], ["y"])] * 2), 'defines "y" twice'),
            "operand.onnx": (model_of(node("Add", ["x"], ["y"])), "its input 1 is missing"),
            "stride.onnx": (pool(kernel_shape=[2], strides=[0]), "pool.stride[0] is 0"),
            "pads.onnx": (pool(kernel_shape=[2], pads=[1]), "pads has 1 values"),
            "rank.onnx": (pool(kernel_shape=[2, 2]), "its input has rank 3"),
            "type.onnx": (model_of(node("ArgMax", ["x"], ["y"])), "computed as int64"),
            "string.onnx": (retyped(lambda t: setattr(t.tensor_type, "elem_type", 8)), "string"),
            "sequence.onnx": (retyped(lambda t: t.sequence_type.SetInParent()), "not a tensor"),
            "untyped.onnx": (edited(good, lambda m: m.graph.output.add(name="x")), "give its type"),
            "unknown.onnx": (model_of(node("Imaginary", ["x"], ["y"])), "Imaginary"),
        }
    )


def test_what_decoding_took_goes_back():
    content = field(7, field(1, b"\x2a\x00" * 300_000))
    with Served({"dense.onnx": content}, runtime=False) as served:
        if not is_sanitized(served.process.pid):
            assert resident_bytes(served.process.pid) < 48 << 20


def test_damaged_files_do_no_harm(rng):
    x = np.ones((1, 2, 4), np.float32)
    nodes = [
        node("MaxPool", ["x"], ["a", "i"], kernel_shape=[2], pads=[0, 1], storage_order=1),
        node("Mul", ["a", "w"], ["b"]),
        node("Shape", ["b"], ["s"], start=1),
        node("Reshape", ["b", "s"], ["c"]),
        node("ReduceSum", ["c", "axes"], ["y"]),
    ]
    constants = {"w": np.float32([[2], [3]]), "axes": np.int64([-1])}
    model = onnx_model(nodes, {"x": x}, {"y": X, "i": np.int64(x)}, constants=constants)
    assert_survives_damage(rng, model, ".onnx", x)
