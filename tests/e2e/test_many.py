"""Batches of files, streams of frames, and what a person at a terminal sees of long work."""

import contextlib
import json
import os
import pty
import select
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from harness import (
    PATIENCE,
    TENSORCTL,
    assert_saved,
    environment,
    pb,
    pb_grpc,
    tensor,
    tensorctl,
    wait_until,
)
from inference import pooled, pooler
from reading import read
from samples import png, save
from stand_in import serving

GRAPH = {
    "inputs": ["x", "offset"],
    "steps": [{"op": "add", "outputs": "moved"}, {"op": "reduce", "mode": "max", "outputs": "top"}],
    "outputs": ["moved", "top"],
}


@pytest.fixture
def arrays(rng):
    Path("in").mkdir()
    made = {f"in/{i}.npy": rng.random((1 + i % 5, 4), np.float32) for i in range(40)}
    for path, array in made.items():
        np.save(path, array)
    return made


@pytest.mark.parametrize("way", ["address", "tcp_address"])
def test_a_folder_goes_into_a_folder(daemon, arrays, way):
    save("in/notes.md", "not a tensor")
    line = ["pool", "max", "in", "--kernel=4", "-o", "out", "--indices", "at"]
    assert tensorctl("--server", getattr(daemon, way), *line).stdout == ""
    assert len(os.listdir("out")) == len(arrays)
    for path, array in arrays.items():
        assert_saved(path.replace("in", "out"), array.max(1, keepdims=True))
        assert_saved(path.replace("in", "out"), array.flat[np.load(path.replace("in", "at"))])


def test_each_file_implies_its_own_layout_and_one_file_is_a_batch_too(daemon):
    x = np.arange(48, dtype=np.uint8).reshape(4, 4, 3)
    np.savez("b.npz", x=x[..., 0])
    line = ["pool", "max", "--kernel=2", "--out-format=png", "-o", "out/"]
    daemon.ctl(*line, save("a.png", png(x)), "b.npz:x")
    daemon.ctl(*line, save("c.png", png(x)))
    shapes = {name: read(f"out/{name}").shape for name in os.listdir("out")}
    assert shapes == {"a.png": (2, 2, 3), "b.x.png": (4, 2, 1), "c.png": (2, 2, 3)}


def test_a_bad_input_stops_no_other(daemon, arrays):
    save("in/3.npy", "junk")
    np.save("in/20.npy", np.float32(1))
    done = daemon.ctl("reduce", "max", *arrays, "--axes=1", "--json", status=1)
    results = [json.loads(line) for line in done.stdout.splitlines()]
    assert [r["input"] for r in results] == [
        p for p in arrays if p not in {"in/3.npy", "in/20.npy"}
    ]
    for result in results:
        assert np.array_equal(
            np.float32(result["outputs"][0]["data"]), arrays[result["input"]].max(1)
        )
    first, second, summary = done.stderr.splitlines()
    assert first.startswith("tensorctl: in/3.npy: it is not a .npy")
    assert second.startswith("tensorctl: in/20.npy: reduce.axes[0]")
    assert summary == "tensorctl: 2 of 40 inputs failed"


def test_a_batch_loses_no_file(daemon, arrays):
    line = ["reduce", "sum", "in/0.npy", save("0.csv", "1"), "-o", "out"]
    assert "would both be saved" in daemon.ctl(*line, status=1).stderr
    assert not Path("out").exists()
    assert "would replace it" in daemon.ctl("reduce", "sum", "in", "-o", "in", status=1).stderr
    assert_saved("in/7.npy", arrays["in/7.npy"])
    unreachable = tensorctl("--server=unix:absent", "reduce", "sum", "in", status=3).stderr
    assert unreachable.count("cannot reach") == 1


def test_no_output_takes_the_place_of_an_input_or_of_another_output(daemon):
    for name in "a", "moved", "x":
        np.save(name, np.float32([1, 2]))
    Path("out").mkdir()
    np.save("out/a.npy", np.float32([1, 2]))
    Path("link.npy").symlink_to("out/a.npy")
    save("x.json", json.dumps(GRAPH))
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    for line in (
        f"reduce sum {save('out/x.csv', '1,2')} --mask x.npy -o .",
        "run x.json x=moved.npy offset=a.npy -o .",
        "run x.json x.npy out/a.npy offset=a.npy -o . --out-format json",
        "reduce sum a.npy link.npy -o out",
    ):
        assert "would replace it" in daemon.ctl(*line.split(), status=1).stderr
    line = ["pool", "max", "a.npy", "--kernel=2", "-o", "x.npy"]
    assert "both be saved" in daemon.ctl(*line, "--indices=out/../x.npy", status=1).stderr
    line = ["pool", "max", "a.npy", "--kernel=2", "-o", "new/"]
    assert "both be saved" in daemon.ctl(*line, "--indices=./new", status=1).stderr
    assert "of its own" in daemon.ctl(*line, "--indices=new", "--out-format=json", status=1).stderr
    assert before == {path: path.read_bytes() for path in before}
    daemon.ctl("reduce", "sum", "x.npy", "-o", "x.npy")
    assert_saved("x.npy", np.float32(3))


def test_a_batch_through_a_graph_and_a_model(start_daemon, arrays):
    Path("models").mkdir()
    save("models/shift.json", json.dumps(GRAPH))
    np.save("two.npy", np.float32(2))
    daemon = start_daemon("--models=models")
    daemon.ctl("run", "models/shift.json", "offset=two.npy", "in", "-o", "folders")
    daemon.ctl("infer", "shift", "in", "offset=two.npy", "-o", "files", "--out-format=safetensors")
    daemon.ctl("run", "models/shift.json", "offset=two.npy", "in/8.npy", "in/9.npy", "-o", "@kept")
    expected = arrays["in/9.npy"] + np.float32(2)
    assert_saved("folders/9/moved.npy", expected)
    assert np.array_equal(read("files/9.safetensors:moved"), expected)
    assert np.array_equal(read("@kept/9/moved", "--server", daemon.address), expected)


@contextlib.contextmanager
def started(daemon, line, **options):
    # A background job inherits an ignored SIGINT.
    command = ["env", "--default-signal=INT", TENSORCTL, "--server", daemon.address, *line.split()]
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0} | options
    with subprocess.Popen(command, env=environment(TERM="xterm"), **options) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_batch_is_pipelined_on_one_stream_and_keeps_its_order():
    class Backwards(pb_grpc.TensordServicer):
        """Answers nothing until it has three requests, and then gives back their inputs."""

        def Stream(self, requests, _context):
            for each in reversed([next(requests) for _ in range(3)]):
                yield pb.ExecuteResponse(id=each.id, outputs=each.inputs)

    with serving(Backwards()) as address:
        names = [save(f"{i}.json", str(i)) for i in range(3)]
        printed = tensorctl("--server", address, "reduce", "max", *names).stdout
    assert printed == "".join(f"{i}.json: int64 ()\n{i}\n" for i in range(3))


@pytest.mark.parametrize("shape", [(4, 6, 3), (720, 1000, 1)])
def test_frames_to_every_kind_of_output(daemon, rng, shape):
    frames = rng.integers(0, 256, (11, *shape), np.uint8)
    height, width, channels = shape
    expected = frames.reshape(11, 2, height // 2, 2, width // 2, channels).max((2, 4))

    def pool(*words):
        line = f"pool max - --frames --shape {height},{width},{channels} --adaptive 2".split()
        return daemon.ctl(*line, *words, input=frames.tobytes(), text=False).stdout

    assert pool().decode().splitlines() == [f"{i}: {x.tolist()}" for i, x in enumerate(expected)]
    lines = [json.loads(line) for line in pool("--json").splitlines()]
    assert [(r["frame"], r["outputs"][0]["data"]) for r in lines] == list(
        enumerate(expected.tolist())
    )
    assert pool("-o", "-") == expected.tobytes()
    for place in "all.npy", "all.csv", "each":
        pool("-o", place)
    assert_saved("all.npy", expected)
    assert np.array_equal(np.loadtxt("all.csv", delimiter=","), expected.reshape(11, -1))
    assert_saved("each/000010.npy", expected[10])

    line = f"pool max --frames --shape {height},{width},{channels} --adaptive 2 -o -".split()
    done = daemon.ctl(*line, save("x.raw", frames.tobytes()[:-1]), text=False, status=1)
    assert done.stdout == expected[:-1].tobytes()
    assert b"into frame 10" in done.stderr


def test_frames_through_a_model(start_daemon, rng):
    Path("models").mkdir()
    save("models/shift.json", json.dumps(GRAPH))
    save("models/pool.onnx", pooler())
    daemon = start_daemon("--models=models")
    frames = rng.random((5, 3, 4, 6), np.float32)
    raw = save("frames.raw", frames.tobytes())
    words = ["--frames", "--shape=3,4,6", "--dtype=float32"]
    daemon.ctl("infer", "pool", f"x={raw}", *words, "-o", "out")
    assert_saved("out/000004/peaks.npy", pooled(frames[4:]))
    np.save("two.npy", np.float32(2))
    line = ["infer", "shift", "-", "offset=two.npy", *words, "--json"]
    printed = daemon.ctl(*line, input=frames.tobytes(), text=False).stdout.splitlines()
    tops = np.float32([json.loads(each)["outputs"][1]["data"] for each in printed])
    assert np.array_equal(tops, frames.max((1, 2, 3)) + np.float32(2))


def test_frames_are_raw_and_may_go_to_a_device(daemon):
    np.save("x.npy", np.zeros(64, np.uint8))
    line = ["reduce", "max", "--frames", "--shape=16"]
    assert "takes raw bytes" in daemon.ctl(*line, "x.npy", status=1).stderr
    with open("x.npy", "rb") as file:
        assert "takes raw bytes" in daemon.ctl(*line, "-", stdin=file, status=1).stderr
    assert daemon.ctl(*line, "-", "-o", "/dev/stdout", input="a" * 16 + "b" * 16).stdout == "ab"


def test_results_of_different_shapes_make_no_array():
    class Growing(pb_grpc.TensordServicer):
        def Stream(self, requests, _context):
            for size, each in enumerate(requests, 1):
                yield pb.ExecuteResponse(id=each.id, outputs=[tensor(np.zeros(size))])

    with serving(Growing()) as address:
        line = ["--server", address, "reduce", "max", "-", "--frames", "--shape=1", "-o", "y.npy"]
        assert "frame 1 gives the shape (2,)" in tensorctl(*line, input="ab", status=1).stderr
    assert os.listdir() == []


def test_a_result_does_not_wait_for_the_next_frame(daemon):
    save("g.json", json.dumps(GRAPH))
    line = f"run g.json x=- offset={save('o.json', '10')} --frames --shape 2 --dtype int8"
    with started(daemon, line) as process:
        for sent, printed in (
            (b"\1\2\3", b"0: moved [11, 12] top 12\n"),
            (b"\4", b"1: moved [13, 14]"),
        ):
            process.stdin.write(sent)
            assert select.select([process.stdout], [], [], PATIENCE)[0]
            assert process.stdout.readline().startswith(printed)
        process.stdin.close()
        assert process.wait(PATIENCE) == 0


def test_a_partial_frame_is_an_error_after_the_whole_ones(daemon):
    line = ["reduce", "sum", "-", "--frames", "--shape=4"]
    done = daemon.ctl(*line, input="\1" * 9, status=1)
    assert done.stdout == "0: 4\n1: 4\n"
    assert "ends 1 bytes into frame 2" in done.stderr
    daemon.ctl(*line, "-o", "y.npy", input="\1" * 9, status=1)
    assert "frame 0: reduce.axes" in daemon.ctl(*line, "--axes=1", input="\1" * 8, status=1).stderr
    assert os.listdir() == []


@pytest.mark.parametrize(
    ("line", "left"),
    [
        ("convert x.raw - --shape -1 --dtype uint8 --out-format csv", 0),
        # The rest of its last page would read as zeros.
        ("pool max x.raw --kernel 1 --frames --shape 524288 -o -", (4 << 20) - 1),
    ],
    ids=["whole", "frames"],
)
def test_a_file_that_shrinks_under_the_reader_is_an_error(daemon, line, left):
    save("x.raw", b"\1" * (4 << 20))  # far more than a pipe holds
    with started(daemon, line, stderr=subprocess.PIPE) as process:
        assert select.select([process.stdout], [], [], PATIENCE)[0]
        os.truncate("x.raw", left)
        assert b"truncated while" in process.communicate(timeout=PATIENCE)[1]
        assert process.returncode == 1


@pytest.mark.parametrize("words", ["-o y.npy", "-o y.npy --frames --shape 1 --format raw"])
def test_ctrl_c_cancels_the_call_and_leaves_no_file(start_gated, gate, words):
    save("x.raw", b"\0")
    line = f"reduce max x.raw --dtype uint8 --backend gate {words}"
    with started(start_gated(), line) as process:
        job = gate.next_job()
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == -signal.SIGINT
        job.wait_for_cancel()
    assert os.listdir() == ["x.raw"]


@pytest.fixture
def terminal():
    """Its descriptor, and a function that gives all that has been written to it."""
    ours, theirs = pty.openpty()
    drawn = bytearray()

    def screen():
        while select.select([ours], [], [], 0)[0]:
            drawn.extend(os.read(ours, 4096))
        return drawn

    yield theirs, screen
    os.close(ours)
    os.close(theirs)


def test_long_work_draws_a_bar_on_a_terminal_and_erases_it(start_gated, gate, terminal):
    for tag in range(2):
        np.save(f"{tag}.npy", np.uint8([tag]))
    fd, screen = terminal
    line = "reduce max 0.npy 1.npy --backend gate -o out"
    with started(start_gated("--threads=2"), line, stderr=fd) as process:
        # They reach the gate in either order, and the bar counts them in that of the inputs.
        jobs = {job.tag: job for job in (gate.next_job(), gate.next_job())}
        jobs[0].release()
        wait_until(lambda: b"=" * 15 + b" " * 15 + b"] " in screen())
        jobs[1].release()
        assert process.wait(PATIENCE) == 0
    wait_until(lambda: b"1/2 inputs" in screen() and screen().endswith(b"\r\033[K"))


def test_the_bar_is_erased_before_a_file_goes_to_the_terminal(daemon, terminal):
    fd, screen = terminal
    with started(daemon, "convert - - --out-format csv", stdout=fd, stderr=fd) as process:
        wait_until(lambda: b"] 0:" in screen())
        process.stdin.write(b"[7]")
        process.stdin.close()
        assert process.wait(PATIENCE) == 0
    wait_until(lambda: screen().endswith(b"\r\033[K7\r\n"))
