"""A case as ONNX graphs, for the runtimes that read them."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from ..case import Case, Shape
from . import Call, Form

REDUCTIONS = {
    "sum": "Sum", "product": "Prod", "max": "Max", "min": "Min", "mean": "Mean", "l1": "L1",
    "l2": "L2", "sumsq": "SumSquare", "logsum": "LogSum", "logsumexp": "LogSumExp",
    "all": "Min", "any": "Max",
}  # fmt: skip


def element_type(dtype: np.dtype[Any]) -> int:
    return int(helper.np_dtype_to_tensor_dtype(dtype))


class Graph:
    """A chain of nodes from "x" to "y", computed in the type `working`."""

    def __init__(self, case: Case, working: np.dtype[Any], output: np.dtype[Any]) -> None:
        self.case, self.working, self.output = case, working, output
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.last, self.type = "x", case.input_type
        self.cast(working)

    def constant(self, values: object, dtype: np.dtype[Any] | type = np.int64) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.array(values, dtype), name))
        return name

    def add(self, op: str, *others: str, **attributes: Any) -> None:
        name = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, [self.last, *others], [name], **attributes))
        self.last = name

    def cast(self, dtype: np.dtype[Any]) -> None:
        if dtype != self.type:
            self.add("Cast", to=element_type(dtype))
        self.type = dtype

    def serialize(self) -> bytes:
        """Integer averages are cut, not rounded, which is within the tolerance."""
        self.cast(self.output)
        self.nodes[-1].output[0] = "y"
        x = helper.make_tensor_value_info("x", element_type(self.case.input_type), self.case.shape)
        y = helper.make_tensor_value_info("y", element_type(self.output), self.case.output_shape)
        graph = helper.make_graph(self.nodes, self.case.name, [x], [y], self.constants)
        opsets = [helper.make_opsetid("", 20)]
        return bytes(
            helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()
        )


def pool(graph: Graph) -> None:
    case = graph.case
    window: dict[str, Shape] = {
        "kernel_shape": case.kernel,
        "strides": case.stride,
        "pads": case.pad * 2,
    }
    if case.dilated:
        window["dilations"] = case.dilation
    if case.channels_last:
        graph.add("Transpose", perm=case.to_channels_first)
    if case.mode == "l2":
        graph.add("Mul", graph.last)
    graph.add("MaxPool" if case.mode == "max" else "AveragePool", **window)
    if case.mode == "l2":
        graph.add("Sqrt")
    if case.channels_last:
        graph.add("Transpose", perm=case.to_channels_last)


def pool_globally(graph: Graph) -> None:
    graph.add("GlobalMaxPool" if graph.case.mode == "max" else "GlobalAveragePool")


def reduce(graph: Graph) -> None:
    case = graph.case
    if case.mode in ("argmax", "argmin"):
        graph.add("ArgMax" if case.mode == "argmax" else "ArgMin", axis=case.axes[0])
        graph.type = np.dtype(np.int64)
    elif case.mode in ("var", "std"):
        values = graph.last
        graph.add("ReduceMean", graph.constant(case.axes))
        graph.add("Sub", values)
        graph.add("ReduceSumSquare", graph.constant(case.axes))
        graph.add("Mul", graph.constant(1 / case.folded, graph.type))
        if case.mode == "std":
            graph.add("Sqrt")
    else:
        if case.mode in ("all", "any") and graph.type.kind not in "ub":
            graph.add("Abs")
        graph.add(f"Reduce{REDUCTIONS[case.mode]}", graph.constant(case.axes))


def reduce_by_axis(graph: Graph) -> None:
    for axis in graph.case.axes:
        graph.add(f"Reduce{REDUCTIONS[graph.case.mode]}", graph.constant([axis]))


def forms(case: Case, load: Callable[[Graph], Call]) -> Iterator[Form]:
    """Each graph in the input's own type, and through the wider ones that have more kernels."""

    def prepare(build: Callable[[Graph], None], of: Case, working: np.dtype[Any]) -> Call:
        graph = Graph(of, working, case.output_type)
        build(graph)
        return load(graph)

    builders: list[tuple[str, Callable[[Graph], None], Case, bool]] = []
    if case.op == "pool":
        builders.append(("pool", pool, case, False))
    if merged := case.as_reduction():
        builders.append(("reduce", reduce, merged, False))
        if case.op == "pool" and not case.channels_last:
            builders.append(("global", pool_globally, case, False))
        if len(merged.axes) > 1 and case.mode in ("sum", "mean", "max", "min", "product"):
            builders.append(("by axis", reduce_by_axis, merged, True))

    types = [case.input_type]
    if case.dtype not in ("float32", "float64"):
        types.append(np.dtype(np.float32))
    if case.mode == "sum" and not case.is_float:
        types = [np.dtype(np.int32), np.dtype(np.int64)]
    for name, build, of, rewritten in builders:
        for working in types:
            label = name if working == case.input_type else f"{name} as {working}"
            yield Form(label, functools.partial(prepare, build, of, working), rewritten)
