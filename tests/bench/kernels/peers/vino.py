"""OpenVINO, set for latency at full precision, with both tensors shared."""

import sys
from collections.abc import Iterator

# Its model converter, which nothing here needs, reports usage over the network when imported.
sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]

import openvino  # noqa: E402

from ..case import Array, Case  # noqa: E402
from . import Call, Form, graphs  # noqa: E402

VERSION = openvino.__version__.partition("-")[0]
core = openvino.Core()


def forms(case: Case, x: Array, y: Array, threads: int) -> Iterator[Form]:
    def load(graph: graphs.Graph) -> Call:
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "EXECUTION_MODE_HINT": "ACCURACY",
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,
        }
        model = core.compile_model(core.read_model(graph.serialize()), "CPU", settings)
        request = model.create_infer_request()
        for port, tensor in (model.input(), x), (model.output(), y):
            shared = openvino.Tensor(
                tensor.view(f"u{tensor.itemsize}"), port.shape, port.element_type
            )
            request.set_tensor(port, shared)
        # The wrapper's own `infer` spends tens of microseconds sorting out its arguments.
        infer = super(openvino.InferRequest, request).infer
        return Call(lambda: infer({}, True, False), y)

    return graphs.forms(case, load)
