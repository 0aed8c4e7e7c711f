"""tensorctl run, and the graph files that it reads."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from harness import assert_saved, pb, request, tensorctl, to_array


def graph(*steps, **fields):
    """From x to y."""
    steps = [*steps[:-1], {"outputs": "y"} | steps[-1]]
    return {"inputs": ["x"], "steps": steps, "outputs": ["y"]} | fields


def write(document):
    Path("g.json").write_text(json.dumps(document))


@pytest.fixture
def x(rng):
    array = rng.normal(0, 100, (2, 1, 7, 8)).astype(np.float32)
    array[0, 0, 0, 0] = np.nan
    array[1, 0, 1] = 999
    np.save("x.npy", array)
    return array


def same(op, **fields):
    """A step whose fields have the names and values of its message."""
    words = {k: v.upper() for k, v in fields.items() if isinstance(v, str)}
    return {"op": op} | fields, {op: fields | words}


def pool(written, **meant):
    base = {"mode": "avg"} | ({} if "global" in written else {"kernel": [3, 3]})
    return {"op": "pool"} | base | written, {"pool": base | {"mode": "AVG"} | meant}


QUANT = {"scale": 0.5, "zero_point": 3}

# Each step as it is written, and the message that it means.
MEANINGS = [
    same("pool", mode="max", kernel=[2, 3], stride=[1, 2], dilation=[2, 1], skip_nan=True),
    same("pool", mode="lp", kernel=[2], p=3, layout="nhwc"),
    same("pool", mode="l2", adaptive=[2, 5]),
    pool({"global": True}, is_global=True),
    pool({"global": 1}, is_global=True, global_axes=1),
    pool({"pad": 1, "count_pad": True}, pad_begin=[1], pad_end=[1], count_pad=True),
    pool({"pad": [0, 1, 2, 0]}, pad_begin=[0, 1], pad_end=[2, 0]),
    pool({"pad": "same-lower"}, padding="SAME_LOWER"),
    pool({"ceil": True}, rounding="CEIL"),
    pool({"ceil": "keep", "stride": 8.0}, rounding="CEIL_KEEP", stride=[8]),
    pool({"ceil": False, "pad": None, "comment": ["any", "thing"]}),
    same("reduce", mode="argmax", axes=[-1], last=True, keep_dims=True, out_dtype="int32"),
    same("reduce", mode="mean", skip_nan=True),
    same("contract", mode="max", axes=[2], skip_nan=True, out_dtype="float64"),
    same("cast", dtype="int16", round=True),
    same("cast", dtype="uint8", quant=QUANT),
    same("transpose", axes=[0, 3, 1, 2]),
    same("reshape", shape=[0, -1]),
    same("squeeze", axes=[1]),
    same("unsqueeze", axes=[0, -1]),
    same("sigmoid"),
    same("softmax", axes=[2, 3]),
    same("top_k", k=3, axes=[2], smallest=True),
    (
        {"op": "div", "scalar": 3, "scalar_first": True, "dtype": "float64"},
        {"binary": {"mode": "DIV", "scalar": 3, "scalar_first": True, "dtype": "FLOAT64"}},
    ),
    ({"op": "GT", "scalar": "-inf"}, {"binary": {"mode": "GT", "scalar": -np.inf}}),
    ({"op": "max", "scalar": 0}, {"binary": {"mode": "MAX", "scalar": 0}}),
]


@pytest.mark.parametrize(("written", "meant"), MEANINGS, ids=[step["op"] for step, _ in MEANINGS])
def test_a_step_means_what_its_message_does(daemon, x, written, meant):
    write(graph(written))
    assert daemon.ctl("run", "g.json", "x=x.npy", "-o", "out").stdout == ""
    assert_saved("out/y.npy", to_array(daemon.execute(request(x, **meant)).outputs[0]))


def test_every_op_can_be_written():
    ops = {field.name for field in pb.Step.DESCRIPTOR.oneofs_by_name["op"].fields}
    assert {op for _, meant in MEANINGS for op in meant} == ops


def test_quantized_steps_and_second_outputs(daemon):
    np.save("x.npy", np.int16([-9, 13, 300, 5]))
    steps = [
        {"op": "cast", "dtype": "uint8", "saturate": True},
        {"op": "cast", "dtype": "uint8", "in_quant": QUANT, "quant": QUANT},
        {"op": "pool", "mode": "max", "kernel": 2, "indices": True, "outputs": ["y", "at"]},
    ]
    steps[-1]["out_quant"] = {"scale": 1}
    write(graph(*steps, outputs=["at", "y"]))
    assert daemon.ctl("run", "g.json", "x=x.npy").stdout == (
        "at: int64 (2,)\n[1 2]\ny: uint8 (2,) scale 1 zero point 0\n[  5 126]\n"
    )


DIFFERENCE = {
    "inputs": ["a", "b"],
    "steps": [{"op": "sub", "outputs": "gap"}, {"op": "reduce", "mode": "sum", "outputs": "total"}],
    "outputs": ["gap", "total"],
}


@pytest.fixture
def difference():
    write(DIFFERENCE)
    np.save("a.npy", np.int32([5, 7]))
    np.save("b.npy", np.int32([1, 2]))
    return ["run", "g.json", "b=b.npy", "a=a.npy"]


def test_inputs_are_bound_by_name(daemon, difference):
    result = daemon.ctl_json(*difference)
    assert result["outputs"] == [
        {"name": "gap", "dtype": "int32", "shape": [2], "data": [4, 5]},
        {"name": "total", "dtype": "int64", "shape": [], "data": 9},
    ]
    assert [step["backend"] for step in result["steps"]] == ["cpu", "cpu"]
    for bindings, phrase in {
        "a=a.npy": 'needs the input "b"',
        "a=a.npy b=b.npy a=b.npy": 'the input "a" is given twice',
        "a=a.npy c=b.npy": 'which are: "a", "b"',
        "a.npy b.npy b.npy": "one input too many",
    }.items():
        assert phrase in daemon.ctl("run", "g.json", *bindings.split(), status=1).stderr


def test_resident_inputs_and_outputs(start_daemon, difference):
    daemon = start_daemon()
    daemon.ctl(*difference, "-o", "@first")
    daemon.ctl("run", "g.json", "a=a.npy", "b=@first/gap[1]", "-o", "out/")
    assert_saved("out/gap.npy", np.int32([0, 2]))
    assert daemon.ctl_json("get", "first/total")["data"] == 9


def test_bfloat16_files(daemon):
    write(graph({"op": "cast", "dtype": "float32"}))
    np.save("x.npy", np.uint16([0x3FC0]))
    assert "[1.5]" in daemon.ctl("run", "g.json", "x=x.npy", "--dtype", "bfloat16").stdout


def test_validate_names_each_step(start_gated, difference):
    daemon = start_gated()
    printed = daemon.ctl("validate", *difference).stdout
    assert printed.startswith("gap: int32 (2,)\ntotal: int64 ()\nsteps[0] sub: cpu (")
    assert "steps[1] reduce: gate (door) accepts" in printed
    done = daemon.ctl("validate", *difference, "--backend", "gate", status=1)
    assert "steps[0]: no backend accepts" in done.stderr

    steps = [DIFFERENCE["steps"][0] | {"backend": "cpu"}, DIFFERENCE["steps"][1]]
    write(DIFFERENCE | {"steps": steps})
    verdicts = daemon.ctl_json("validate", *difference, "--backend", "gate")["verdicts"]
    assert [(v["step"], v["backend"]) for v in verdicts] == [(0, "cpu"), (1, "gate")]


@pytest.mark.parametrize("way", ["inline", "shared", "resident"])
def test_bench(daemon, difference, way):
    result = daemon.ctl_json("bench", "--seconds=10ms", "--input", way, *difference)
    assert result["input"] == way
    assert 0 < result["compute_us"] <= result["p50_us"]


def test_files_as_editors_save_them(daemon, difference):
    expected = daemon.ctl(*difference).stdout
    text = json.dumps(
        DIFFERENCE | {"comment": "a \N{MINUS SIGN} b"}, indent="\t", ensure_ascii=False
    )
    Path("g.json").write_text(text + "\n\n", encoding="utf-8-sig", newline="\r\n")
    assert daemon.ctl(*difference).stdout == expected
    assert daemon.ctl("run", "-", *difference[2:], input=text).stdout == expected


SIGMOID = {"op": "sigmoid"}
MAX_POOL = {"op": "pool", "mode": "max", "kernel": [2, 2]}
BAD_FILES = {
    "the file is empty": "",
    "line 2, column 18": '{\n"inputs": ["x"], }',
    "duplicate object key": '{"inputs": ["x"], "inputs": ["y"]}',
    "maximum parsing depth": "[" * 5000,
    "graph is [1]; it must be an object": [1],
    'graph has no field "nodes"; it takes inputs, steps, outputs': {"nodes": []},
    "graph.inputs is missing": {},
    "graph.steps is []": graph(SIGMOID, steps=[]),
    'graph.outputs is ["../y"]': graph(SIGMOID, outputs=["../y"]),
    'steps[0]: the step is "sigmoid"': graph(SIGMOID, steps=["sigmoid"]),
    "steps[1]: op is missing": graph(SIGMOID, {}),
    'steps[1]: op is "relu"; it must be one of add': graph(SIGMOID, {"op": "relu"}),
    'steps[0]: max has no field "axes"': graph({"op": "max", "axes": [1]}),
    'pool has no field "kernel\\x1b"': graph(MAX_POOL | {"kernel\x1b": 1}),
    "pool.mode is missing; it must be max, avg": graph({"op": "pool"}),
    "pool.kernel is [2.5]": graph(MAX_POOL | {"kernel": [2.5]}),
    'pool.stride is "2,2"': graph(MAX_POOL | {"stride": "2,2"}),
    "pool.dilation is [1, 1, 1, 1]": graph(MAX_POOL | {"dilation": [1] * 4}),
    "pool.pad has 3 values": graph(MAX_POOL | {"pad": [1] * 3}),
    "pool.count_pad is 1; it must be true or false": graph(MAX_POOL | {"count_pad": 1}),
    "pool.p is 0": graph(MAX_POOL | {"p": 0}),
    "pool.out_quant is {": graph(MAX_POOL | {"out_quant": {"scale": 1, "zero": 3}}),
    'cast.dtype is "float"': graph({"op": "cast", "dtype": "float"}),
    "top_k.k is missing": graph({"op": "top_k"}),
    "add.scalar is 9007199254740993": graph({"op": "add", "scalar": 2**53 + 1}),
    "sigmoid.inputs is [3]": graph(SIGMOID | {"inputs": [3]}),
}


@pytest.mark.parametrize("phrase", BAD_FILES)
def test_a_bad_file_is_explained(phrase):
    content = BAD_FILES[phrase]
    Path("g.json").write_text(content if isinstance(content, str) else json.dumps(content))
    complaint = tensorctl("run", "g.json", "x=x.npy", status=1).stderr
    assert complaint.startswith("tensorctl: g.json: ")
    assert phrase in complaint


BAD_GRAPHS = {
    'steps[1]: inputs[0] is "z"': graph(SIGMOID, SIGMOID | {"inputs": "z"}),
    "without cycles": graph(SIGMOID | {"inputs": "y"}, SIGMOID),
    'outputs[0] is "z"': graph(SIGMOID, outputs="z"),
    "steps[1]: pool.stride[0] is 0": graph(SIGMOID, MAX_POOL | {"stride": 0}),
}


@pytest.mark.usefixtures("x")
@pytest.mark.parametrize("phrase", BAD_GRAPHS)
def test_a_bad_graph_writes_nothing(daemon, phrase):
    write(BAD_GRAPHS[phrase])
    assert phrase in daemon.ctl("run", "g.json", "x=x.npy", "-o", "out", status=1).stderr
    assert sorted(os.listdir()) == ["g.json", "x.npy"]


def test_one_unwritable_output_stops_the_others(daemon, difference):
    Path("out/total.npy").mkdir(parents=True)
    assert "out/total.npy" in daemon.ctl(*difference, "-o", "out", status=1).stderr
    assert os.listdir("out") == ["total.npy"]
