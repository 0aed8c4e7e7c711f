"""What the servers are asked to compute: as ONNX models, as tensord's steps, and in NumPy."""

import dataclasses
import functools
import math
import os
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

import baseline_pb2
import numpy as np
import tensord_pb2 as td
from numpy.typing import NDArray
from onnx import TensorProto, helper

Array = NDArray[np.float32]


@dataclasses.dataclass
class Model:
    """A float32 tensor "x" of rank 4 gives one called "y"."""

    name: str
    nodes: list[Any]
    steps: list[Any]
    reference: Callable[[Array], Array]
    tolerance: float = 0

    def save(self, folder: Path) -> Path:
        x = helper.make_tensor_value_info("x", TensorProto.FLOAT, list("nchw"))
        y = helper.make_tensor_value_info("y", TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, self.name, [x], [y])
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
        path = folder / f"{self.name}.onnx"
        path.write_bytes(model.SerializeToString())
        return path


def max_pool(x: Array) -> Array:
    padded = np.pad(x, [(0, 0), (0, 0), (1, 0), (1, 0)], constant_values=-np.inf)
    taps = (np.s_[:-2:2], np.s_[1::2], np.s_[2::2])
    return functools.reduce(
        np.maximum, (padded[..., down, across] for down in taps for across in taps)
    )


def soft_peak_of_products(x: Array) -> Array:
    line = x.ravel().astype(np.float64)
    return np.array(math.log(sum(np.exp(line * value).sum() for value in line)), np.float32)


# ResNet's first pooling, of planes with even sides.
POOL = Model(
    "pool",
    [helper.make_node("MaxPool", ["x"], ["y"], kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)],
    [td.Step(pool=td.Pool(mode="MAX", kernel=[3, 3], stride=[2], pad_begin=[1], pad_end=[1]))],
    max_pool,
)

# Takes as long as one likes on an input of a few KiB, since it works on all pairs.
SLOW = Model(
    "slow",
    [
        helper.make_node("Transpose", ["x"], ["t"]),
        helper.make_node("Mul", ["t", "x"], ["products"]),
        helper.make_node("ReduceLogSumExp", ["products"], ["y"]),
    ],
    [
        td.Step(transpose=td.Transpose(), outputs=["t"]),
        td.Step(binary=td.Binary(mode="MUL"), inputs=["t", "x"]),
        td.Step(reduce=td.Reduce(mode="LOGSUMEXP")),
    ],
    soft_peak_of_products,
    tolerance=0.01,
)


class MemoryFile:
    """A file for the load generator that never reaches a disk."""

    def __init__(self, content: bytes = b"") -> None:
        descriptor = os.memfd_create("bench")
        weakref.finalize(self, os.close, descriptor)
        self.path = Path(f"/proc/{os.getpid()}/fd/{descriptor}")
        self.path.write_bytes(content)


class Job:
    """A model and an input: as tensord's request and as the baselines'."""

    def __init__(self, model: Model, shape: tuple[int, int, int, int]) -> None:
        x = np.random.default_rng(0).random(shape, np.float32)
        self.model, self.shape, self.bytes, self.expected = (
            model,
            shape,
            x.nbytes,
            model.reference(x),
        )
        data = x.tobytes()
        inputs = [td.Tensor(name="x", dtype="FLOAT32", shape=shape, data=data)]
        self.ours = MemoryFile(
            td.ExecuteRequest(inputs=inputs, steps=model.steps).SerializeToString()
        )
        self.theirs = MemoryFile(
            baseline_pb2.Tensor(model=model.name, shape=shape, data=data).SerializeToString()
        )

    def is_result(self, data: bytes) -> bool:
        result = np.frombuffer(data, np.float32)
        return result.size == self.expected.size and np.allclose(
            result, self.expected.ravel(), self.model.tolerance, 0
        )


def data_of_reply(message: bytes, ours: bool) -> bytes:
    if ours:
        return b"".join(output.data for output in td.ExecuteResponse.FromString(message).outputs)
    return bytes(baseline_pb2.Tensor.FromString(message).data)
