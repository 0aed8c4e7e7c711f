"""tensorctl's ops, options and exit statuses."""

import json
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import numpy as np
import pytest
from harness import (
    PATIENCE,
    ROOT,
    TENSORCTL,
    assert_saved,
    request,
    tensor,
    tensorctl,
    to_array,
    wait_until,
)


@pytest.fixture
def x(rng):
    array = rng.normal(size=(2, 3, 7, 8)).astype(np.float32)
    array[0, 0, 0, 0] = np.nan
    array[1, 1, 1] = 9
    np.save("x.npy", array)
    return array


def pool(mode, **options):
    return {"pool": {"mode": mode} | options}


K33 = {"kernel": [3, 3]}

# Each command line, and the step that it means. Each option changes the result.
MEANINGS = {
    "pool max --kernel 3": pool("MAX", kernel=[3]),
    "pool MAX --kernel 3x2 --skip-nan": pool("MAX", kernel=[3, 2], skip_nan=True),
    "pool avg --kernel 2,2,2 --stride 1": pool("AVG", kernel=[2, 2, 2], stride=[1]),
    "pool max --kernel 3,3 --stride 1,2 --dilation 2,1": pool(
        "MAX", **K33, stride=[1, 2], dilation=[2, 1]
    ),
    "pool avg --kernel 3,3 --pad 1": pool("AVG", **K33, pad_begin=[1], pad_end=[1]),
    "pool avg --kernel 3,3 --pad 1,2 --count-pad": pool(
        "AVG", **K33, pad_begin=[1, 2], pad_end=[1, 2], count_pad=True
    ),
    "pool l2 --kernel 3,3 --pad 0,1,2,0": pool("L2", **K33, pad_begin=[0, 1], pad_end=[2, 0]),
    "pool avg --kernel 3,3 --pad same": pool("AVG", **K33, padding="SAME"),
    "pool avg --kernel 3,3 --pad same-lower": pool("AVG", **K33, padding="SAME_LOWER"),
    "pool max --kernel 3,3 --ceil": pool("MAX", **K33, rounding="CEIL"),
    "pool max --kernel 1 --stride 4 --ceil=keep": pool(
        "MAX", kernel=[1], stride=[4], rounding="CEIL_KEEP"
    ),
    "pool lp --kernel 3,3 --p 3": pool("LP", **K33, p=3),
    "pool avg --kernel 3,3 --layout NHWC": pool("AVG", **K33, layout="NHWC"),
    "pool avg --global": pool("AVG", is_global=True),
    "pool avg --global=3": pool("AVG", is_global=True, global_axes=3),
    "pool avg --adaptive 2,5 --backend cpu": pool("AVG", adaptive=[2, 5]),
    "reduce mean --skip-nan": {"reduce": {"mode": "MEAN", "skip_nan": True}},
    "reduce std --axes 1,-1 --keep-dims": {
        "reduce": {"mode": "STD", "axes": [1, 3], "keep_dims": True}
    },
    "reduce argmax --axes -1 --last": {"reduce": {"mode": "ARGMAX", "axes": [3], "last": True}},
    "reduce sum --axes 2 --out-dtype float64": {
        "reduce": {"mode": "SUM", "axes": [2], "out_dtype": "FLOAT64"}
    },
    "contract max --axes 2 --skip-nan": {
        "contract": {"mode": "MAX", "axes": [2], "skip_nan": True}
    },
    "contract any --axes 0,3 --out-dtype int8": {
        "contract": {"mode": "ANY", "axes": [0, 3], "out_dtype": "INT8"}
    },
}


@pytest.mark.parametrize("line", MEANINGS)
def test_options_mean_what_the_message_does(daemon, x, line):
    assert daemon.ctl(*line.split(), "x.npy", "-o", "y.npy").stdout == ""
    assert_saved("y.npy", daemon.compute(x, **MEANINGS[line]))


def test_indices(daemon, x):
    daemon.ctl("pool", "max", "x.npy", "--kernel=2,2", "-o", "y.npy", "--indices", "i.npy")
    assert_saved("y.npy", x.flat[np.load("i.npy")])


def test_mask(daemon):
    np.save("x.npy", np.int32([[1, 2, 4], [8, 16, 32]]))
    np.save("mask.npy", [True, False, True])
    printed = daemon.ctl("reduce", "sum", "x.npy", "--axes", 1, "--mask", "mask.npy").stdout
    assert printed == "int64 (2,)\n[ 5 40]\n"


def test_quantization(daemon, rng):
    codes = rng.integers(0, 256, (4, 6), np.uint8)
    np.save("q.npy", codes)
    line = "pool avg q.npy --kernel 2,2 --quant 0.5,128 --out-quant 0.3,3"
    (output,) = daemon.ctl_json(*line.split())["outputs"]
    message = request(
        tensor(codes, quant={"scale": 0.5, "zero_point": 128}),
        **pool("AVG", kernel=[2, 2], out_quant={"scale": 0.3, "zero_point": 3}),
    )
    assert output["quant"] == {"scale": 0.3, "zero_point": 3}
    assert output["data"] == to_array(daemon.execute(message).outputs[0]).tolist()


def test_bfloat16_travels_as_uint16(daemon):
    np.save("b.npy", np.uint16([0x3FC0, 0x4020]))
    shown = tensorctl("show", "b.npy", "--dtype", "bfloat16").stdout
    assert shown == "bfloat16 (2,)\nmin 1.5, max 2.5, mean 2, std 0.5\n[1.5 2.5]\n"
    daemon.ctl("reduce", "sum", "b.npy", "--dtype", "bfloat16", "-o", "y.npy")
    assert_saved("y.npy", np.uint16(0x4080))
    assert "holds uint16" in tensorctl("show", "b.npy", "--dtype", "int8", status=1).stderr


def test_json_results(daemon):
    np.save("x.npy", np.float32([[0.1, np.nan], [np.inf, -2]]))
    result = daemon.ctl_json("pool", "max", "x.npy", "--kernel", 1)
    assert result["outputs"] == [
        {"dtype": "float32", "shape": [2, 2], "data": [[0.1, "nan"], ["inf", -2]]}
    ]
    (step,) = result["steps"]
    assert step["backend"] == "cpu"
    assert step["compute_us"] > 0
    saved = daemon.ctl_json("reduce", "max", "x.npy", "-o", "y.npy")
    assert saved["outputs"] == [{"dtype": "float32", "shape": []}]


@pytest.mark.usefixtures("x")
def test_validate(start_gated):
    daemon = start_gated()
    line = ["validate", "pool", "max", "x.npy", "--kernel", "2,2"]
    printed = daemon.ctl(*line).stdout
    assert "float32 (2, 3, 3, 4)" in printed
    assert "gate (door) declines: the gate takes only" in printed
    result = daemon.ctl_json(*line)
    assert result["outputs"] == [{"dtype": "float32", "shape": [2, 3, 3, 4]}]
    assert [(v["backend"], v["accepted"]) for v in result["verdicts"]] == [
        ("cpu", True),
        ("gate", False),
    ]
    assert "no backend accepts" in daemon.ctl(*line, "--backend", "gate", status=1).stderr


def test_backends(start_gated):
    daemon = start_gated(GATE_FAULT="open")
    assert re.search(
        r"^gate.so +unavailable +the gate is stuck$", daemon.ctl("backends").stdout, re.M
    )
    cpu, gate = daemon.ctl_json("backends")["backends"]
    assert (cpu["name"], cpu["available"]) == ("cpu", True)
    assert (gate["available"], gate["problem"]) == (False, "the gate is stuck")


def test_ways_to_name_the_server(daemon):
    expected = daemon.ctl("backends").stdout
    assert tensorctl("backends", "--server", daemon.tcp_address).stdout == expected
    assert tensorctl("backends", env={"TENSORD_SERVER": daemon.address}).stdout == expected


def test_an_unreachable_daemon_is_status_3():
    complaint = tensorctl("--server", "unix:absent", "backends", status=3).stderr
    assert "unix:absent" in complaint
    assert "--standalone" in complaint


def test_a_socket_without_permission_says_whom_to_join():
    """Root may use any socket, unless it gives up that power."""
    powerless = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("socket")
        listener.listen()
        Path("socket").chmod(0)
        done = tensorctl("--server=unix:socket", "backends", through=powerless, status=3)
    assert "Permission denied" in done.stderr
    assert "usermod -aG" in done.stderr


@pytest.mark.usefixtures("x")
def test_a_refusal_is_status_1(daemon):
    done = daemon.ctl("pool", "max", "x.npy", "--kernel", "2,2", "--stride", "1,0", status=1)
    assert done.stderr == "tensorctl: pool.stride[1] is 0; it must be at least 1\n"
    assert done.stdout == ""


@pytest.mark.usefixtures("x")
def test_timeout(start_gated):
    line = ["reduce", "sum", "x.npy", "--backend", "gate", "--timeout", "0.05"]
    assert "Raise --timeout" in start_gated().ctl(*line, status=1).stderr


WRONG_USAGE = {
    "": "a command is needed",
    "dance": 'no command "dance"',
    "pool max": "pool takes",
    "pool max x y --global -o z.npy": "many inputs need a folder",
    "pool mean x --global": "did you mean avg?",
    "reduce maen x": "did you mean mean?",
    "reduce prod x": "did you mean product?",
    "reduce sum x --axis=1": "did you mean --axes?",
    "pool max x --kernal 2": "did you mean --kernel?",
    "show x --dtype flaot32": "did you mean float32?",
    "redcue sum x": "did you mean reduce?",
    "reduce sum x -o y.jpg": "reads .jpeg files, but writes only",
    "reduce sum x --out-format npz": "one of npy safetensors",
    "reduce sum - --frames": "needs the --shape",
    "reduce sum x y --frames --shape 4": "takes one IN",
    "reduce sum - --frames --shape 4 -o y.png": "name a folder",
    "bench reduce sum - --frames --shape 4": "no --frames",
    "show x -o y.npy": "use convert",
    "show x --slice 0": "-o map.png",
    "show x --decimal ;": "point or comma",
    "convert x": "convert takes IN OUT",
    "pool median x --global": "max, avg, l2 or lp",
    "pool max x": "exactly one of --kernel, --global and --adaptive",
    "pool max x --global --kernel 2": "exactly one of",
    "pool max x --kernel": "needs a value",
    "pool max x --kernel 2.5": '--kernel is "2.5"',
    "pool max x --kernel 1,2,3,4": "one to three",
    "pool max x --kernel 2,2 --pad 1,1,1": "it must have 1, 2 or 4",
    "pool max x --global=4": "1, 2 or 3",
    "pool max x --kernel 2 --ceil=yes": "keep",
    "pool max x --global --layout chw": "nchw or nhwc",
    "pool max x --global --quant 0,1": "a scale above 0",
    "pool max x --global --count-pad=1": "takes no value",
    "pool max x --global --axes 1": "pool does not take --axes",
    "pool max x --global -o y --indices y": "the same",
    "reduce median x": "logsumexp",
    "reduce sum x --out-dtype float8": "bfloat16",
    "reduce sum - --mask -": "only one input",
    "reduce sum x -o - --json": "standard output",
    "reduce sum x --seconds 1": "does not take --seconds",
    "contract mean x --axes 1": "sum, product, all, any or max",
    "contract sum x": "needs --axes",
    "validate": "must be followed by",
    "bench backends": "must be followed by",
    "bench --concurrency 0 reduce sum x": "1 to 1024",
    "bench --input fast reduce sum x": "inline, shared or resident",
    "bench --input shared reduce sum @x": "--input shared needs a file",
    "put x": "put takes NAME IN",
    "put x[0] y": 'the resident name is "x[0]"',
    "put x y --ttl 0": "such as 30, 200ms",
    "put x y --standalone": "would be lost at once",
    "rm *": 'the resident name is "*"',
    "ls x y": "one argument too many",
    "get @": 'the resident name is ""',
    "get x[": "expected an index or a range at the end",
    "get x[1.5]": 'expected a comma or ] at ".5]"',
    "get x[::2]": "its step must be 1",
    "get x[:,0]": "only whole axes can follow a range",
    "get x[...,0]": "only whole axes can follow a range",
    "get x.transpose()": ".reshape(...), .ravel() or .matrix()",
    "reduce sum x --ttl 5": "--ttl needs something to store",
    "reduce sum x -o @y[0]": 'the resident name is "y[0]"',
    "reduce sum @x --quant 1,0": "--dtype and --quant to put",
    "run": "run takes GRAPH.json [NAME=]IN...",
    "run g x=": "must be NAME=IN",
    "run - x=-": "only one input",
    "run g x=y --axes 1": "run does not take --axes",
    "backends --colour": 'no option "--colour"',
    "backends -z": 'no option "-z"',
    "backends --timeout nan": "a time above 0",
    "backends --standalone --server unix:x": "exclude each other",
}


@pytest.mark.parametrize("line", WRONG_USAGE)
def test_wrong_usage_is_status_2(line):
    done = tensorctl(*line.split(), status=2)
    assert WRONG_USAGE[line] in done.stderr
    assert done.stdout == ""


@pytest.fixture
def private_tmp():
    Path("tmp").mkdir()
    return {"TMPDIR": "tmp"}


def test_standalone_leaves_nothing_behind(x, private_tmp):
    tensorctl("--standalone", "reduce", "max", "x.npy", "--axes=0", "-o", "y.npy", env=private_tmp)
    assert_saved("y.npy", x.max(0))
    tensorctl("--standalone", "reduce", "max", "x.npy", "--axes=9", env=private_tmp, status=1)
    assert os.listdir("tmp") == []


@pytest.mark.usefixtures("x")
def test_the_standalone_daemon_dies_with_tensorctl(private_tmp):
    line = f"--standalone bench --seconds {PATIENCE} reduce sum x.npy".split()
    with subprocess.Popen([TENSORCTL, *line], env=private_tmp, stderr=subprocess.PIPE) as process:
        wait_until(lambda: os.listdir("tmp"))
        process.send_signal(signal.SIGKILL)
        process.communicate(timeout=PATIENCE)  # the daemon shares the pipe
    assert os.listdir("tmp") == []


@pytest.mark.usefixtures("x")
def test_bench(daemon):
    result = daemon.ctl_json("bench", "--seconds=0.01", "pool", "max", "x.npy", "--kernel=3,3")
    assert result["backend"] == "cpu"
    assert 0 < result["compute_us"] <= result["p50_us"] <= result["p99_us"]
    assert result["requests_per_s"] > 0


@pytest.mark.usefixtures("x")
def test_bench_with_several_callers(daemon):
    line = ["bench", "--seconds", "0.01", "--concurrency", "3", "reduce", "sum", "x.npy"]
    assert daemon.ctl_json(*line)["requests"] >= 3
    assert "requests/s" in daemon.ctl(*line).stdout
    assert "reduce.axes[0]" in daemon.ctl(*line, "--axes", 7, status=1).stderr


@pytest.mark.usefixtures("x")
@pytest.mark.parametrize("way", ["inline", "shared", "resident"])
def test_bench_transports_leave_nothing_behind(start_daemon, way):
    daemon = start_daemon()
    np.save("mask.npy", np.ones(8, bool))
    line = f"bench --seconds 10ms --concurrency 2 --input {way} reduce sum x.npy --mask mask.npy"
    assert daemon.ctl_json(*line.split())["input"] == way
    assert daemon.ctl_json("ls") == {"residents": []}


@pytest.mark.usefixtures("x")
def test_bench_never_calls_a_socket_shared_memory(daemon):
    line = ["bench", "--seconds=10ms", "reduce", "sum", "x.npy"]
    assert daemon.ctl_json(*line)["input"] == "shared"
    remote = ["--server", daemon.tcp_address, *line]
    assert json.loads(tensorctl(*remote, "--json").stdout)["input"] == "inline"
    assert "on this machine" in tensorctl(*remote, "--input=shared", status=1).stderr


def test_the_manual_has_every_option():
    manual = (ROOT / "docs/cli.md").read_text()
    for command in re.findall(r"^  ([a-z]+) ", tensorctl("--help").stdout, re.M):
        assert f"`{command}" in manual
        for option in re.findall(r"^  (--[a-z-]+)", tensorctl(command, "-h").stdout, re.M):
            assert re.search(rf"`{option}\b", manual), option
