"""tensorctl models and infer, and so the native service's calls of models."""

import contextlib
from pathlib import Path

import numpy as np
import pytest
from harness import assert_saved, pb, refused, tensor, tensorctl, to_array
from inference import Server, adder, pooled, pooler, summer


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    files = {"pool.onnx": pooler(), "sum.onnx": summer(), "bad.onnx": b"junk"}
    files |= {"add/1/model.onnx": adder(1), "add/2/model.onnx": adder(2)}
    flags = "--listen=127.0.0.1:0", "--max-message=2M"
    with contextlib.closing(Server(tmp_path_factory.mktemp("models"), files, *flags)) as started:
        yield started


@pytest.fixture
def x(rng):
    x = rng.integers(0, 99, (3, 4, 6)).astype(np.float32)
    np.save("x.npy", x)
    np.save("row.npy", x[0, 0])
    return x


def test_models(server):
    listed = server.ctl_json("models")["models"]
    assert [(each["name"], each["version"], each["ready"]) for each in listed] == [
        ("add", "2", True),
        ("add", "1", True),
        ("bad", "1", False),
        ("pool", "1", True),
        ("sum", "1", True),
    ]
    assert listed[3]["inputs"] == [{"name": "x", "dtype": "float32", "shape": [-1, 3, -1, -1]}]
    assert server.ctl_json("models", "add")["models"] == listed[:1]
    text = server.ctl("models").stdout
    assert '  output  "means" float32 (-1, 3)\n' in text
    assert f"bad:1  not ready\n  problem {listed[2]['problem']}\n" in text

    assert "sum:1  not ready" in server.ctl("models", "--unload=sum").stdout
    assert "sum:1  ready" in server.ctl("models", "--load=sum").stdout
    assert listed[2]["problem"] in server.ctl("models", "--load=bad", status=1).stderr


def test_versions_outputs_and_the_batch_axis(server, x):
    for name, amount in ("add", 2), ("add:1", 1):
        server.ctl("infer", name, "row.npy", "-o", "y.npy")
        assert_saved("y.npy", x[0, 0] + amount)
    server.ctl("infer", "pool", "x=x.npy", "-o", "out")
    assert_saved("out/peaks.npy", pooled(x[None]))
    assert np.load("out/means.npy").shape == (1, 3)
    reply = server.ctl_json("infer", "pool", "x.npy")
    assert [each["name"] for each in reply["outputs"]] == ["peaks", "means"]


@pytest.mark.parametrize("way", ["address", "tcp_address"])
def test_inputs_larger_than_a_message(server, way):
    x = np.ones((1024, 1024), np.float32)
    np.save("x.npy", x)
    np.save("axes.npy", np.int64([0]))
    address = getattr(server, way)
    tensorctl("--server", address, "infer", "sum", "axes=axes.npy", "x.npy", "-o", "y.npy")
    assert_saved("y.npy", x.sum(0, keepdims=True))


def test_resident_inputs_and_outputs(server, x):
    np.save("axes.npy", np.int64([[0], [1]]))
    server.ctl("put", "x", "x.npy")
    server.ctl("put", "axes", "axes.npy")
    server.ctl("infer", "sum", "@x[2]", "@axes[1]", "-o", "@sums")
    server.ctl("get", "sums", "-o", "y.npy")
    assert_saved("y.npy", x[2].sum(1, keepdims=True))
    server.ctl("infer", "pool", "x.npy", "-o", "@both")
    server.ctl("get", "both/peaks", "-o", "y.npy")
    assert_saved("y.npy", pooled(x[None]))


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        (["absent", "x.npy"], 'no model "absent"'),
        (["../add", "x.npy"], "neither a path"),
        (["bad", "x.npy"], "is not ready"),
        (["sum", "x.npy"], 'needs the input "axes"'),
        (["sum", "row.npy", "x.npy", "x.npy"], "one input too many"),
        (["add", "x=row.npy", "x=row.npy"], "given twice"),
        (["add", "z=row.npy"], 'which are: "x"'),
        (["add", "x.npy"], "(3, 4, 6)"),
    ],
)
def test_refusals(server, x, words, phrase):
    assert phrase in server.ctl("infer", *words, status=1).stderr


def test_validate_and_bench(server, x):
    assert "(1, 3, 2, 3)" in server.ctl("validate", "infer", "pool", "x.npy").stdout
    for way in "inline", "shared", "resident":
        figures = server.ctl_json(
            "bench", "--seconds=0.02", "--input", way, "infer", "pool", "x.npy"
        )
        assert figures["input"] == way
        assert figures["compute_us"] > 0


def test_standalone(x):
    Path("add.onnx").write_bytes(adder(1))
    tensorctl("--standalone", "--models=.", "infer", "add", "row.npy", "-o", "y.npy")
    assert_saved("y.npy", x[0, 0] + 1)
    assert "--standalone" in tensorctl("--models=.", "models", status=2).stderr


def test_the_native_message(server, x):
    message = pb.ExecuteRequest(model="pool:1", inputs=[tensor(x[None])], outputs=["peaks"])
    (output,) = server.execute(message).outputs
    assert output.name == "peaks"
    assert np.array_equal(to_array(output), pooled(x[None]))
    message.steps.add(reduce={"mode": "SUM"})
    with refused("INVALID_ARGUMENT", "model and steps are both set"):
        server.execute(message)
