"""The model folder: its layouts, reloads, and the repository methods."""

import concurrent.futures
import contextlib
import json
import shutil
import signal
import threading
from pathlib import Path

import numpy as np
import onnx
import pytest
import tritonclient.grpc as triton
from harness import failed_start, wait_until
from inference import Server, adder, failing, save
from mimic import is_asleep

ZERO = np.zeros(1, np.float32)
READY = ("READY", "")


@pytest.fixture
def serve():
    """serve(files, *flags) gives a daemon for the folder `models`."""
    with contextlib.ExitStack() as stack:
        yield lambda *given: stack.enter_context(contextlib.closing(Server("models", *given)))


def amount(server, name, version=""):
    return server.infer(name, version, x=ZERO)["y"][0]


def pipeline(name):
    """Gives what the model `name` gives."""
    steps = [{"op": "model", "model": name, "inputs": ["x"], "outputs": ["y"]}]
    return json.dumps({"inputs": ["x"], "steps": steps, "outputs": ["y"]}).encode()


def test_layouts_and_versions(serve):
    files = {
        "flat-v1.2.onnx": adder(1),
        "deep/2/model.onnx": adder(2),
        "deep/10/model.onnx": adder(10),
        "deep/11/model.onnx": b"junk",
        "deep/config.pbtxt": b"max_batch_size: 8",
        "deep/old/model.onnx": adder(0),
        "nested/1/model.onnx/model.onnx": adder(3),
        "a-pipeline.json": pipeline("deep"),
        "twice.onnx": adder(0),
        "twice/1/model.onnx": adder(0),
        ".hidden.onnx": adder(0),
        "bad name.onnx": adder(0),
        "notes.txt": b"",
    }
    server = serve(files)
    index = server.index()
    assert "claim the same name and version" in index.pop(("twice", "1"))[1]
    assert index.pop(("deep", "11"))[0] == "UNAVAILABLE"
    served = {
        ("a-pipeline", "1"): 10,
        ("deep", "10"): 10,
        ("deep", "2"): 2,
        ("flat-v1.2", "1"): 1,
        ("nested", "1"): 3,
    }
    assert index == dict.fromkeys(served, READY)
    assert {key: amount(server, *key) for key in served} == served
    assert amount(server, "deep") == 10
    assert server.client.get_model_metadata("deep").versions == ["2", "10"]
    with failing("FAILED_PRECONDITION", "is not ready"):
        amount(server, "deep", "11")
    assert "deep/11/model.onnx" in server.log
    assert "bad name" in server.log


def test_files_are_noticed_as_they_come_and_go(serve):
    server = serve({})
    Path("models/m.onnx").write_bytes(adder(1))
    wait_until(lambda: server.client.is_model_ready("m"))
    save("models/m/2/model.onnx", adder(2))
    wait_until(lambda: amount(server, "m") == 2)
    Path("models/m/2/model.onnx").write_bytes(adder(3))
    wait_until(lambda: amount(server, "m") == 3)
    shutil.rmtree("models/m")
    wait_until(lambda: amount(server, "m") == 1)
    Path("models/m.onnx").unlink()
    wait_until(lambda: not server.index())
    wait_until(lambda: is_asleep(server.process.pid, "td-loader", 0.5))


def test_a_model_that_is_a_folder_is_watched(serve):
    server = serve({"m/1/model.onnx/model.onnx": adder(1)})
    save("models/m/1/model.onnx/model.onnx", adder(2))
    wait_until(lambda: amount(server, "m") == 2)


def test_the_log_says_why_a_folder_is_not_served(serve):
    server = serve({"named/1/resnet.onnx": adder(1), "bare/model.onnx": adder(1)})
    assert server.index() == {}
    assert "named/1; a version needs a model.onnx" in server.log
    assert "bare/model.onnx: it must be in a version's folder" in server.log


def test_a_signal_finds_what_no_watch_sees(serve):
    save("elsewhere/m.onnx", adder(1))
    Path("models").mkdir()
    Path("models/m.onnx").symlink_to("../elsewhere/m.onnx")
    server = serve({"same.onnx": adder(0)})
    amount(server, "same")
    save("elsewhere/m.onnx", adder(2))
    server.process.send_signal(signal.SIGHUP)
    wait_until(lambda: amount(server, "m") == 2)
    assert server.client.get_inference_statistics("same").model_stats[0].inference_count == 1


def test_reloads_fail_no_request(serve):
    server = serve({"m.onnx": adder(0), "p.json": pipeline("m")})
    is_over = threading.Event()

    def call(name, seen):
        while not is_over.is_set():
            y = server.infer(name, x=np.zeros(50_000, np.float32))["y"]
            assert y.min() == y.max()
            seen.append(y[0])

    def await_all(turn):
        def has_seen(caller):
            return caller.done() or histories[caller][-1:] == [turn]

        wait_until(lambda: all(map(has_seen, histories)))

    with concurrent.futures.ThreadPoolExecutor() as pool:
        callers = [(name, []) for name in "mmp"]
        histories = {pool.submit(call, name, seen): seen for name, seen in callers}
        try:
            await_all(0)
            for turn in range(1, 25):
                save("models/m.onnx", adder(np.full(50_000, turn)))
                server.client.load_model("m")
                assert server.infer("p", x=np.zeros(50_000, np.float32))["y"][0] == turn
            await_all(turn)
        finally:
            is_over.set()
    for caller, seen in histories.items():
        caller.result()
        assert seen == sorted(seen)


def test_the_last_good_file_keeps_serving(serve):
    server = serve({"m.onnx": adder(1), "other.onnx": adder(5)})
    save("models/m.onnx", adder(2)[:40])
    wait_until(lambda: server.index()["m", "1"] != READY)
    state, reason = server.index()["m", "1"]
    assert state == "READY"
    with failing("INVALID_ARGUMENT", reason):
        server.client.load_model("m")
    assert reason in server.log
    assert (amount(server, "m"), amount(server, "other")) == (1, 5)

    Path("models").rename("moved")
    with failing("FAILED_PRECONDITION", "cannot read"):
        server.client.load_model("m")
    assert amount(server, "m") == 1
    Path("moved").rename("models")
    save("models/m.onnx", adder(2))
    server.client.load_model("m")
    assert (amount(server, "m"), server.index()["m", "1"]) == (2, READY)


def test_pipelines_wait_for_their_models_and_cycles_are_refused(serve):
    server = serve({"p.json": pipeline("m"), "a.json": pipeline("b"), "b.json": pipeline("a")})
    assert {state for state, _ in server.index().values()} == {"UNAVAILABLE"}
    assert 'no model "m"' in server.index()["p", "1"][1]
    save("models/m.onnx", adder(1))
    wait_until(lambda: server.client.is_model_ready("p"))
    server.client.unload_model("m")
    assert amount(server, "p") == 1


def test_unload_lasts_until_a_load_or_a_new_file(serve):
    server = serve({"m.onnx": adder(1), "other.onnx": adder(0)})
    server.client.unload_model("m", unload_dependents=True)
    server.client.load_model("other")
    assert server.index()["m", "1"] == ("UNAVAILABLE", "unloaded")
    with failing("FAILED_PRECONDITION", "unloaded"):
        amount(server, "m")
    server.client.load_model("m")
    assert amount(server, "m") == 1
    server.client.unload_model("m")
    save("models/m.onnx", adder(2))
    wait_until(lambda: server.client.is_model_ready("m"))


def test_no_call_names_or_sends_a_file(serve):
    save("outside.onnx", adder(1))
    server = serve({"m.onnx": adder(1)})
    client = server.client
    for name in "../outside", str(Path("outside").resolve()), "m/1", "..", "", "m" * 129:
        for call in client.load_model, client.unload_model, client.get_model_metadata:
            with failing("INVALID_ARGUMENT", "neither a path"):
                call(name)
    for given in {"config": "{}"}, {"files": {"file:1/model.onnx": adder(2)}}:
        with failing("INVALID_ARGUMENT", "loaded from the folder"):
            client.load_model("m", **given)
    with failing("NOT_FOUND", 'no model "outside"'):
        client.load_model("outside")
    assert server.index() == {("m", "1"): READY}


def test_models_count_against_the_budget(serve):
    def weighty(mebibytes):
        return adder(np.ones(mebibytes << 18))

    files = {f"{name}.onnx": weighty(6) for name in "abcdef"} | {"huge.onnx": weighty(9)}
    server = serve(files, "--memory=32M", "--max-model=8M")
    index = server.index()
    assert "max-model allows 8388608" in index["huge", "1"][1]
    assert index["a", "1"] == READY
    assert "memory leaves room for" in index["f", "1"][1]
    for name in "abcde":
        server.client.unload_model(name)
    server.client.load_model("f")
    (stats,) = server.client.get_inference_statistics().model_stats
    assert stats.memory_usage[0].byte_size >= 6 << 20


def test_external_data_stops_at_the_budget(serve):
    Path("models").mkdir()
    large = onnx.load_from_string(adder(np.ones(1 << 21)))
    onnx.save(large, "models/m.onnx", save_as_external_data=True)
    _, reason = serve({}, "--memory=8M").index()["m", "1"]
    assert reason.startswith("memory: the external data")


def test_without_a_folder(daemon):
    assert "cannot read" in failed_start("--models=absent")
    with triton.InferenceServerClient(daemon.address) as client:
        assert not client.get_model_repository_index().models
        with failing("FAILED_PRECONDITION", "--models"):
            client.load_model("m")
