"""What the tests of model files share."""

import itertools
import tempfile
from pathlib import Path

import inference
import numpy as np
import pytest
from harness import PREFIX
from onnx import helper, numpy_helper

PLUGINS = next(PREFIX.rglob("tensord/cpu.so")).parent
X = np.float32([[1, 2], [3, 4]])


def onnx_model(nodes, inputs, outputs, opset=18, constants=None):
    """The ports have the types and ranks of these arrays, with every dimension left open."""

    def ports(arrays):
        return [inference.port(name, [None] * x.ndim, x.dtype) for name, x in arrays.items()]

    weights = [numpy_helper.from_array(x, name) for name, x in (constants or {}).items()]
    graph = helper.make_graph(nodes, "test", ports(inputs), ports(outputs), weights)
    opsets = [helper.make_opsetid("", opset)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()


def model_of(*nodes, y=X, **options):
    return onnx_model(nodes, {"x": X}, {"y": y}, **options)


def field(number, payload):
    """A field of protobuf's wire format, for what its library will not write."""
    length = bytes(len(payload) >> 7 * i & 0x7F | 0x80 * (i < 3) for i in range(4))
    return bytes([number << 3 | 2]) + length + payload


def negations(count):
    names = ["x", *map(str, range(count - 1)), "y"]
    return [helper.make_node("Neg", [a], [b]) for a, b in itertools.pairwise(names)]


def sparse_file(path, size=3 << 30):
    with path.open("wb") as file:
        file.truncate(size)


class Served(inference.Server):
    """A daemon with the cpu plugin, and with onnxruntime if `runtime` is set.

    Each of `files` is bytes, or a function that makes something at a path.
    """

    def __init__(self, files, runtime=True):
        models, plugins = (Path(tempfile.mkdtemp(dir=Path.cwd())) for _ in range(2))
        for name in ["cpu.so", "isolated/onnxruntime.so"][: 1 + runtime]:
            if not (PLUGINS / name).exists():
                pytest.skip(f"the plugin {name} is not built")
            (plugins / name).parent.mkdir(exist_ok=True)
            (plugins / name).symlink_to(PLUGINS / name)
        for name, content in files.items():
            (models / name).parent.mkdir(parents=True, exist_ok=True)
            content(models / name) if callable(content) else (models / name).write_bytes(content)
        super().__init__(models, {}, "--plugin-dir", plugins)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def infer(self, name, inputs):
        return super().infer(name, **inputs)

    def ports(self, name):
        metadata = self.client.get_model_metadata(name)
        ports = (*metadata.inputs, *metadata.outputs)
        return {port.name: (port.datatype, list(port.shape)) for port in ports}


def assert_close(actual, expected, rtol=1e-5, atol=1e-6, err_msg=""):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), err_msg
    if expected.dtype.name == "bfloat16":
        np.testing.assert_array_equal(np.float32(actual), np.float32(expected), err_msg)
    elif expected.dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected, err_msg)
    else:
        rtol = rtol and max(rtol, np.finfo(expected.dtype).eps)
        np.testing.assert_allclose(actual, expected, rtol, atol, err_msg=err_msg)


def assert_refused(cases, beside=None, runtime=True):
    """Each case is a file's content, and phrases of the reason. A good model must still serve."""
    files = {name: content for name, (content, *_) in cases.items()}
    with Served(files | (beside or {}) | {"good.onnx": inference.adder(1)}, runtime) as served:
        index = served.index()
        for name, (_, *phrases) in cases.items():
            state, reason = index[Path(name).stem, "1"]
            assert state == "UNAVAILABLE", name
            assert all(phrase in reason for phrase in phrases), f"{name}: {reason}"
        assert served.infer("good", {"x": np.float32([1])})["y"] == 2


def assert_survives_damage(rng, sample, ending, x, beside=None):
    """Replaces bytes by others of the sample, which gets further into a reader than noise does."""
    files = {f"whole{ending}": sample}
    for i in range(400):
        damaged = np.frombuffer(sample, np.uint8).copy()
        changes = rng.integers(1, 3)
        damaged[rng.integers(len(sample), size=changes)] = rng.choice(damaged, changes)
        files[f"{i}{ending}"] = damaged[
            : rng.integers(len(sample)) if i % 8 == 0 else None
        ].tobytes()
    answered, refusals = 0, set()
    with Served(files | (beside or {}), runtime=False) as served:
        for (name, _), (state, reason) in served.index().items():
            assert (state == "READY") != bool(reason)
            assert reason.isprintable()
            try:
                answered += state == "READY" and bool(served.infer(name, {"x": x}))
            except inference.InferenceServerException as refusal:
                refusals.add(refusal.status())
        served.infer("whole", {"x": x})
    assert not refusals & {"StatusCode.INTERNAL", "StatusCode.UNAVAILABLE"}
    assert 5 < answered < 300
