"""An ONNX model on Triton's Python backend, the only one in the build that PyPI has."""

import json
from typing import Any

import numpy as np
import onnxruntime
import triton_python_backend_utils as backend


class TritonPythonModel:
    def initialize(self, arguments: dict[str, str]) -> None:
        given = json.loads(arguments["model_config"])["parameters"]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = int(given["threads"]["string_value"])
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self.session = onnxruntime.InferenceSession(given["path"]["string_value"], options)
        self.input = self.session.get_inputs()[0].name
        self.output = self.session.get_outputs()[0].name

    def execute(self, requests: list[Any]) -> list[Any]:
        """Each request is a batch of one, and they run together."""
        rows = [each.inputs()[0].as_numpy() for each in requests]
        batch = np.concatenate(rows) if len(rows) > 1 else rows[0]
        (result,) = self.session.run(None, {self.input: batch})
        outputs = (backend.Tensor(self.output, result[i : i + 1]) for i in range(len(rows)))
        return [backend.InferenceResponse([each]) for each in outputs]
