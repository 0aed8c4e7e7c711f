"""ONNX Runtime, with every optimisation on and both tensors bound."""

import functools
from collections.abc import Iterator

import onnxruntime

from ..case import Array, Case
from . import Call, Form, graphs

VERSION = onnxruntime.__version__
onnxruntime.set_default_logger_severity(4)


def forms(case: Case, x: Array, y: Array, threads: int) -> Iterator[Form]:
    def load(graph: graphs.Graph) -> Call:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        session = onnxruntime.InferenceSession(graph.serialize(), options, ["CPUExecutionProvider"])
        bound = session.io_binding()
        shapes = graph.case.shape, graph.case.output_shape
        bound.bind_input("x", "cpu", 0, graphs.element_type(x.dtype), shapes[0], x.ctypes.data)
        bound.bind_output("y", "cpu", 0, graphs.element_type(y.dtype), shapes[1], y.ctypes.data)
        return Call(functools.partial(session.run_with_iobinding, bound), y)

    return graphs.forms(case, load)
