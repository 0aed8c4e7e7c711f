"""The models, each with one input and the result that ONNX Runtime gives for it."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import helper

Array = NDArray[np.float32]
RESNET = "resnet18"


@dataclasses.dataclass(frozen=True)
class Case:
    name: str
    title: str
    path: Path
    shape: tuple[int, ...]
    also_shared: bool = False

    @functools.cached_property
    def input(self) -> tuple[str, Array]:
        name = onnx.load(self.path).graph.input[0].name
        return name, np.random.default_rng(0).standard_normal(self.shape, np.float32)

    @functools.cached_property
    def output(self) -> tuple[str, Array]:
        session = onnxruntime.InferenceSession(self.path)
        return session.get_outputs()[0].name, session.run(None, dict([self.input]))[0]


def save(path: Path, shape: tuple[int, ...], nodes: list[Any], **constants: NDArray[Any]) -> Path:
    x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["n", *shape[1:]])
    y = helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)
    arrays = [onnx.numpy_helper.from_array(value, name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, path.stem, [x], [y], arrays)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(onnx.shape_inference.infer_shapes(model), path)
    return path


def make_cases(folder: Path, resnet: Path) -> list[Case]:
    def single(name: str, title: str, shape: tuple[int, ...], op: str, **attributes: Any) -> Case:
        nodes = [helper.make_node(op, ["x"], ["y"], **attributes)]
        path = save(folder / f"{name}.onnx", shape, nodes)
        return Case(name, title, path, shape, also_shared=np.prod(shape).item() > 1 << 18)

    layers = [
        helper.make_node("MatMul", ["x", "first"], ["hidden"]),
        helper.make_node("Relu", ["hidden"], ["active"]),
        helper.make_node("MatMul", ["active", "second"], ["y"]),
    ]
    rng = np.random.default_rng(1)
    first, second = (rng.standard_normal(each, np.float32) / 8 for each in [(32, 64), (64, 10)])
    perceptron = save(folder / "mlp.onnx", (1, 32), layers, first=first, second=second)
    halving = {"kernel_shape": [2, 2], "strides": [2, 2]}
    stem = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}
    return [
        single("tiny", "Max pool, 1 KiB", (1, 4, 8, 8), "MaxPool", **halving),
        single("global", "Global average pool, 98 KiB", (1, 512, 7, 7), "GlobalAveragePool"),
        single("mean", "Mean of tokens, 192 KiB", (1, 128, 384), "ReduceMean", axes=[1]),
        single("stem", "Max pool, 3.1 MiB", (1, 64, 112, 112), "MaxPool", **stem),
        Case("mlp", "Perceptron, 32-64-10", perceptron, (1, 32)),
        Case(RESNET, "ResNet-18", resnet, (1, 3, 224, 224), also_shared=True),
    ]
