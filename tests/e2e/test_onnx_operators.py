"""ONNX models on tensord's own backends: every daemon here is without the onnxruntime plugin."""

import functools
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from model_files import Served, assert_close, onnx_model
from onnx import helper, numpy_helper
from onnx.helper import make_node as node

STANDARD = Path(onnx.__file__).parent / "backend/test/data/node"
OURS = re.compile(r"(Global)?(Max|Average|Lp)Pool|Reduce\w+|ArgM(ax|in)")
GLUE = re.compile(
    r"Add|Sub|Mul|Div|Equal|(Less|Greater)(OrEqual)?|And|Or|Xor|Not|Min|Max|Sum|Mean|Neg|Relu|Clip"
    r"|Reciprocal|Sigmoid|Softmax|TopK|Cast(Like)?|(Deq|Q)uantizeLinear|Transpose|Identity|Flatten"
    r"|Reshape|(Uns|S)queeze|Shape|Constant"
)
# Types that tensord lacks, and quantization along an axis.
BEYOND = re.compile(r"(?i)string|float[48]|int[24](?!\d)|e[2458]m|_opt|sequence|linear_[ab]")


@functools.cache
def single_nodes():
    """The operator of each standard case that has one node."""
    graphs = {each: onnx.load(each / "model.onnx").graph for each in sorted(STANDARD.iterdir())}
    return {each: graph.node[0].op_type for each, graph in graphs.items() if len(graph.node) == 1}


def standard_cases(operators):
    return [folder for folder, name in single_nodes().items() if operators.fullmatch(name)]


def arrays(folder, kind, values):
    return {
        value.name: numpy_helper.to_array(onnx.load_tensor(folder / f"{kind}_{i}.pb"))
        for i, value in enumerate(values)
    }


def failures(folders):
    files = {f"{folder.name}.onnx": (folder / "model.onnx").read_bytes() for folder in folders}
    with Served(files, runtime=False) as served:
        for folder in folders:
            graph, data = onnx.load(folder / "model.onnx").graph, folder / "test_data_set_0"
            try:
                outputs = served.infer(folder.name, arrays(data, "input", graph.input))
                for name, expected in arrays(data, "output", graph.output).items():
                    assert_close(outputs[name], expected, rtol=1e-3, atol=1e-7)  # ONNX's own
            except Exception as failure:
                yield f"{folder.name}: {failure}"


def test_the_standard_cases_of_pooling_and_reduction():
    folders = standard_cases(OURS)
    assert len(folders) == 173  # and two of MaxUnpool
    assert list(failures(folders)) == []


def test_the_standard_cases_of_the_other_operators():
    folders = [folder for folder in standard_cases(GLUE) if not BEYOND.search(folder.name)]
    assert len(folders) > 200
    assert list(failures(folders)) == []


def check(cases):
    """Each case is (nodes, inputs, expected outputs), and perhaps options of onnx_model."""
    files = {
        f"{i}.onnx": onnx_model(nodes, inputs, outputs, **dict(*options))
        for i, (nodes, inputs, outputs, *options) in enumerate(cases)
    }
    with Served(files, runtime=False) as served:
        for i, (nodes, inputs, outputs, *_) in enumerate(cases):
            actual = served.infer(str(i), inputs)
            for name, expected in outputs.items():
                assert_close(actual[name], expected, err_msg=f"{nodes}{inputs}")


REDUCTIONS = {
    "Sum": np.sum,
    "Prod": np.prod,
    "Max": np.max,
    "Min": np.min,
    "Mean": np.mean,
    "L1": lambda x, **how: np.sum(abs(x), **how),
    "L2": lambda x, **how: np.sqrt(np.sum(x * x, **how)),
    "SumSquare": lambda x, **how: np.sum(x * x, **how),
    "LogSum": lambda x, **how: np.log(np.sum(x, **how)),
    "LogSumExp": lambda x, **how: np.log(np.sum(np.exp(x), **how)),
}


def test_reductions_at_every_opset_keep_the_type(rng):
    cases = []
    for name, reduce in REDUCTIONS.items():
        for opset in (1, 11, 12, 13, 18, 20, 25):
            dtype = rng.choice(["float16", "float32", "float64", "int32", "int64", "uint32"])
            x = rng.integers(1, 4, rng.integers(1, 3, 3)).astype(dtype)
            axes = (rng.permutation(3)[: rng.integers(4)] - 3 * rng.integers(2)).tolist()
            options, constants = {"keepdims": int(rng.integers(2))}, {}
            if opset >= (13 if name == "Sum" else 18):
                options["noop_with_empty_axes"] = int(rng.integers(2))
                constants["axes"] = np.int64(axes)
            elif axes:
                options["axes"] = axes
            folded = tuple(axes) if axes or options.get("noop_with_empty_axes") else None
            y = reduce(x.astype(float), axis=folded, keepdims=bool(options["keepdims"]))
            nodes = [node(f"Reduce{name}", ["x", *constants], ["y"], **options)]
            y = np.asarray(y + 1e-12).astype(dtype)
            cases.append((nodes, {"x": x}, {"y": y}, {"opset": opset, "constants": constants}))
    check(cases)


def test_integer_reductions_are_exact():
    def case(name, x, y):
        return [node(name, ["x"], ["y"], keepdims=0)], {"x": x}, {"y": x.dtype.type(y)}

    check(
        [
            case("ReduceSum", np.int32([2**31 - 1, 1]), -(2**31)),
            case("ReduceMean", np.int64([2**60 + 1, 2**60 + 5]), 2**60 + 3),
            case("ReduceMean", np.int32([-3, -4]), -3),
            case("ReduceMean", np.ones(49, np.int32), 1),
            case("ReduceMax", np.uint64([2**64 - 1, 5]), 2**64 - 1),
        ]
    )


def test_whole_roots_and_logarithms_do_not_truncate_to_less():
    n = np.arange(-2000, 2000)[:, None]
    check(
        [
            ([node(name, ["x"], ["y"], axes=[1])], {"x": x}, {"y": y}, {"opset": 13})
            for name, x, y in [("ReduceL2", n * [2, 3, 6], 7 * abs(n)), ("ReduceLogSumExp", n, n)]
        ]
    )


def test_an_empty_list_of_axes_can_leave_only_the_elementwise_step():
    x = np.float32([[2, 3]])
    results = {"SumSquare": x * x, "LogSum": np.log(x), "LogSumExp": x, "L2": x, "Mean": x}
    check(
        [
            ([node(f"Reduce{name}", ["x"], ["y"], noop_with_empty_axes=1)], {"x": x}, {"y": y})
            for name, y in results.items()
        ]
    )


def test_indices_in_both_storage_orders(rng, torch):
    cases = []
    for trial in range(18):
        axes, storage_order = 1 + trial % 3, trial % 2
        plane, kernel = rng.integers(2, 6, axes), rng.integers(1, 3, axes).tolist()
        plane[0] = kernel[0] if trial > 11 else plane[0]
        x = rng.integers(0, 3, (2, 3, *plane)).astype(np.float32)  # with many ties
        pool = getattr(torch.nn.functional, f"max_pool{axes}d")
        y, offsets = (
            each.numpy() for each in pool(torch.tensor(x), kernel, 1, return_indices=True)
        )
        offsets = np.ravel_multi_index(
            np.unravel_index(offsets, plane), plane, order="CF"[trial % 2]
        )
        offsets += np.arange(6).reshape(2, 3, *[1] * axes) * plane.prod()
        nodes = [
            node("MaxPool", ["x"], ["y", "i"], kernel_shape=kernel, storage_order=storage_order)
        ]
        cases.append((nodes, {"x": x}, {"y": y, "i": offsets}, {"opset": 8 + trial % 15}))
    check(cases)


def test_the_forms_of_old_opsets(rng):
    x = rng.normal(size=(2, 3, 4)).astype(np.float32)
    cubes = np.float32((abs(np.float64(x)) ** 3).sum(-1, keepdims=True) ** (1 / 3))
    forms = [
        (1, "LpPool", {"kernel_shape": [4], "p": 3.0}, cubes),
        (2, "GlobalLpPool", {"p": 3}, cubes),
        (1, "AveragePool", {"kernel_shape": [4], "auto_pad": "VALID"}, x.mean(-1, keepdims=True)),
        (1, "ArgMax", {}, x.argmax(0)[None]),
        (1, "Reshape", {"shape": [0, -1]}, x.reshape(2, 12)),
        (11, "Unsqueeze", {"axes": [0, -1]}, x[None, ..., None]),
        (6, "Clip", {"min": -0.5}, x.clip(-0.5)),
        (1, "TopK", {"k": 2}, -np.sort(-x)[..., :2]),
        (11, "Softmax", {}, np.exp(x) / np.exp(x).sum((1, 2), keepdims=True)),
    ]
    check(
        [
            ([node(name, ["x"], ["y"], **options)], {"x": x}, {"y": y}, {"opset": opset})
            for opset, name, options, y in forms
        ]
    )


def test_graphs_as_exporters_write_them(rng):
    x = rng.normal(size=(2, 4, 6, 3)).astype(np.float32)
    view = [
        node("Shape", ["x"], ["shape"]),
        node("Constant", [], ["zero"], value_int=0),
        node("Gather", ["shape", "zero"], ["batch"]),
        node("Constant", [], ["first"], value=helper.make_tensor("", 7, [1], [0])),
        node("Unsqueeze", ["batch", "first"], ["head"]),
        node("Constant", [], ["rest"], value_ints=[-1]),
        node("Concat", ["head", "rest"], ["wanted"], axis=0),
        node("Reshape", ["x", "wanted"], ["y"]),
    ]
    channels_last = [
        node("Transpose", ["x"], ["planes"], perm=[0, 3, 1, 2]),
        node("MaxPool", ["planes"], ["pooled"], kernel_shape=[2, 3], strides=[2, 3]),
        node("Transpose", ["pooled"], ["y"], perm=[0, 2, 3, 1]),
    ]
    y = x.reshape(2, 2, 2, 2, 3, 3).max((2, 4))
    twins = [node("Neg", ["x"], ["a"]), node("Identity", ["a"], ["b"])]
    check(
        [
            (view, {"x": x}, {"y": x.reshape(2, -1), "wanted": np.int64([2, -1])}),
            (view[::-1], {"x": x}, {"y": x.reshape(2, -1)}),
            (channels_last, {"x": x}, {"y": y, "pooled": y.transpose(0, 3, 1, 2)}),
            (twins, {"x": x}, {"a": -x, "b": -x, "x": x}),
            ([node("Relu", ["x" * 900], ["größe:0"])], {"x" * 900: x}, {"größe:0": x.clip(0)}),
        ]
    )


def test_shapes_are_computed_as_exporters_do_it():
    x = np.arange(72, dtype=np.float32).reshape(2, 3, 4, 3)
    numbers = {str(i): np.int64([i]) for i in range(-2, 4)}
    torch_view = [  # x.view(n, c * h // 2, -1)
        node("Shape", ["x"], ["shape"]),
        *[node("Gather", ["shape", str(i)], [name]) for i, name in enumerate("nch")],
        node("Mul", ["c", "h"], ["area"]),
        node("Div", ["area", "2"], ["half"]),
        node("Concat", ["n", "half", "-1"], ["wanted"], axis=0),
        node("Reshape", ["x", "wanted"], ["y"]),
    ]
    tf_reshape = [  # which computes in int32
        node("Shape", ["x"], ["shape"]),
        node("Cast", ["shape"], ["narrow"], to=onnx.TensorProto.INT32),
        node("Slice", ["narrow", "0", "-2", "0"], ["head"]),
        node("Concat", ["head", "rest"], ["joined"], axis=0),
        node("Cast", ["joined"], ["wanted"], to=onnx.TensorProto.INT64),
        node("Reshape", ["x", "wanted"], ["y"]),
    ]
    options = {"constants": numbers | {"rest": np.int32([-1])}}
    check(
        [
            (torch_view, {"x": x}, {"y": x.reshape(2, 6, 6)}, options),
            (tf_reshape, {"x": x}, {"y": x.reshape(2, 3, 12), "head": np.int32([2, 3])}, options),
        ]
    )


def test_folded_arithmetic_agrees_with_the_backends(rng):
    cases = []
    for name in ("Add", "Sub", "Mul", "Div"):
        for dtype in (np.int32, np.int64):
            edges = dtype([np.iinfo(dtype).min, np.iinfo(dtype).max, -7, -1, 0, 2, 7])
            for size in (1, 10):
                a, b = rng.choice(edges, 10), rng.choice(edges, size)
                nodes = [
                    node(name, ["a", "b"], ["folded"]),
                    node(name, ["x", "b"], ["run"]),
                    node("Equal", ["folded", "run"], ["y"]),
                ]
                constants = {"constants": {"a": a, "b": b}}
                cases.append((nodes, {"x": a}, {"y": np.ones(10, bool)}, constants))
    check(cases)


def test_long_lists_in_constant_nodes():
    x, values = np.zeros(1, np.float32), range(-50, 50)
    lists = [
        node("Constant", [], ["a"], value_ints=values),
        node("Constant", [], ["b"], value_floats=map(float, values)),
    ]
    check([(lists, {"x": x}, {"a": np.int64(values), "b": np.float32(values)})])


def test_each_request_has_its_own_shapes_and_axes(rng):
    x, axes = np.zeros((1, 1, 1), np.float32), np.int64([0])
    model = onnx_model([node("ReduceSum", ["x", "axes"], ["y"])], {"x": x, "axes": axes}, {"y": x})
    with Served({"sum.onnx": model}, runtime=False) as served:
        for _ in range(200):
            x = rng.integers(9, size=rng.integers(0, 4, 3)).astype(np.float32)
            axes = rng.permutation(3)[: rng.integers(1, 4)]
            y = served.infer("sum", {"axes": axes, "x": x})["y"]
            assert_close(y, x.sum(tuple(axes), keepdims=True))

        for inputs, phrase in [
            ({"x": x}, 'input "axes" is missing; the model expects int64 (-1,)'),
            ({"x": x, "axis": axes}, 'no input "axis"; it has "x", "axes"'),
            ({"x": np.float64(x), "axes": axes}, "type float64; the model expects float32 (-1, -1"),
            ({"x": x[None], "axes": axes}, "the model expects float32 (-1, -1, -1)"),
            ({"x": x, "axes": np.int64([3])}, 'ReduceSum node "y": reduce.axes[0] is 3'),
            ({"x": x, "axes": np.zeros(99, np.int64)}, "at most 10 values"),
        ]:
            with pytest.raises(Exception, match=re.escape(phrase)):
                served.infer("sum", inputs)
