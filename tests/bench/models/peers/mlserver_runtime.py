"""An ONNX model in MLServer, which has no runtime of its own for one."""

import onnxruntime
from mlserver import MLModel
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceRequest, InferenceResponse


class Runtime(MLModel):  # type: ignore[misc]
    async def load(self) -> bool:
        given = self.settings.parameters
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = given.extra["threads"]
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self.session = onnxruntime.InferenceSession(given.uri, options)
        self.output = self.session.get_outputs()[0].name
        return True

    async def predict(self, request: InferenceRequest) -> InferenceResponse:
        (given,) = request.inputs
        (result,) = self.session.run(None, {given.name: NumpyCodec.decode_input(given)})
        output = NumpyCodec.encode_output(self.output, result)
        return InferenceResponse(model_name=self.name, outputs=[output])
