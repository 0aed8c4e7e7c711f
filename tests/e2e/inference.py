"""Small ONNX models, and a daemon that serves a folder of them to Triton's client."""

import contextlib
import os
from pathlib import Path

import numpy as np
import onnx
import pytest
import tritonclient.grpc as triton
from harness import PATIENCE, Daemon
from onnx import helper
from tritonclient.grpc import service_pb2 as oip
from tritonclient.grpc import service_pb2_grpc as oip_grpc
from tritonclient.utils import InferenceServerException, np_to_triton_dtype


def port(name, shape, dtype=np.float32):
    """A dimension that is a string is dynamic."""
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
    )


def model(nodes, inputs, outputs, **constants):
    arrays = [onnx.numpy_helper.from_array(value, name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "test", inputs, outputs, arrays)
    made = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    return made.SerializeToString()


def adder(amount):
    """y = x + amount, which may be an array, for x of any length."""
    nodes = [helper.make_node("Add", ["x", "amount"], ["y"])]
    return model(nodes, [port("x", ["n"])], [port("y", ["n"])], amount=np.float32(amount))


def pooler():
    """The 2 by 2 maxima of `x`, and the mean of each of its channels."""
    nodes = [
        helper.make_node("MaxPool", ["x"], ["peaks"], kernel_shape=[2, 2], strides=[2, 2]),
        helper.make_node("ReduceMean", ["x", "axes"], ["means"], keepdims=0),
    ]
    outputs = [port("peaks", ["n", 3, "y", "x"]), port("means", ["n", 3])]
    return model(nodes, [port("x", ["n", 3, "h", "w"])], outputs, axes=np.int64([2, 3]))


def pooled(x):
    n, c, h, w = x.shape
    return x.reshape(n, c, h // 2, 2, w // 2, 2).max((3, 5))


def summer():
    """Sums `x` over the axes that come with the request."""
    nodes = [helper.make_node("ReduceSum", ["x", "axes"], ["y"])]
    inputs = [port("x", ["a", "b"]), port("axes", ["k"], np.int64)]
    return model(nodes, inputs, [port("y", ["c", "d"])])


def transposer(dtype, shape=("a", "b")):
    nodes = [helper.make_node("Transpose", ["x"], ["y"])]
    return model(nodes, [port("x", shape, dtype)], [port("y", shape[::-1], dtype)])


def save(path, content):
    """Puts a file in place in one step, as a deployment would."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(".draft")
    draft.write_bytes(content)
    os.replace(draft, path)


def inputs(**arrays):
    return [
        triton.InferInput(name, x.shape, np_to_triton_dtype(x.dtype)).set_data_from_numpy(x)
        for name, x in arrays.items()
    ]


def raw_request(name, fields=None, **arrays):
    """A ModelInferRequest, for what Triton's client would not send."""
    described = [
        {"name": key, "datatype": np_to_triton_dtype(x.dtype), "shape": x.shape}
        for key, x in arrays.items()
    ]
    data = [x.tobytes() for x in arrays.values()]
    return oip.ModelInferRequest(
        model_name=name, inputs=described, raw_input_contents=data, **fields or {}
    )


@contextlib.contextmanager
def failing(code, *phrases):
    """Expects Triton's client to raise with this code's name, and these phrases."""
    with pytest.raises(InferenceServerException) as caught:
        yield
    assert caught.value.status() == f"StatusCode.{code}", caught.value.message()
    for phrase in phrases:
        assert phrase in caught.value.message()


class Server(Daemon):
    """Serves `folder`, after saving `files` in it."""

    def __init__(self, folder, files, *arguments):
        self.models = Path(folder).resolve()
        self.models.mkdir(exist_ok=True)
        for name, content in files.items():
            save(self.models / name, content)
        super().__init__("--models", self.models, *arguments)
        self.client = triton.InferenceServerClient(self.address)
        self.raw = oip_grpc.GRPCInferenceServiceStub(self.channel())

    def infer(self, name, version="", **arrays):
        """All outputs, by name."""
        result = self.client.infer(name, inputs(**arrays), version, client_timeout=PATIENCE)
        return {each.name: result.as_numpy(each.name) for each in result.get_response().outputs}

    def index(self):
        listed = self.client.get_model_repository_index().models
        return {(each.name, each.version): (each.state, each.reason) for each in listed}

    def close(self):
        self.client.close()
        super().close()
