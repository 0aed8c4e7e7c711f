"""tensorctl's put, get, rm and ls, @NAME, and files too large for a message."""

import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
from harness import assert_saved, tensorctl, wait_until

X = np.arange(120, dtype=np.int32).reshape(5, 4, 6)


@pytest.fixture
def store(start_daemon):
    """A daemon that holds only @x."""
    daemon = start_daemon()
    np.save("x.npy", X)
    assert daemon.ctl("put", "x", "x.npy").stdout == ""
    return daemon


def listed(daemon):
    return {entry.pop("name"): entry for entry in daemon.ctl_json("ls")["residents"]}


def test_put_get_and_rm(store):
    assert store.ctl("get", "x", "-o", "y.npy").stdout == ""
    assert_saved("y.npy", X)
    printed = tensorctl("show", "x.npy").stdout
    assert store.ctl("show", "@x").stdout == printed
    kind, _statistics, elements = printed.split("\n", 2)
    assert store.ctl("get", "@x").stdout == f"{kind}\n{elements}"
    assert store.ctl_json("get", "x")["data"] == X.tolist()

    assert store.ctl_json("rm", "@x") == {"removed": "x"}
    for line in "get x -o y.npy", "rm x", "reduce sum @x":
        assert '"x"' in store.ctl(*line.split(), status=1).stderr
    assert_saved("y.npy", X)


def test_ls(store):
    np.save("big.npy", np.zeros(1536, np.uint8))
    stored = store.ctl_json("put", "maps/big.v2", "big.npy", "--ttl", "100h")
    assert stored == {"dtype": "uint8", "shape": [1536], "resident": "maps/big.v2"}
    entries = listed(store)
    assert entries["x"] == {"dtype": "int32", "shape": [5, 4, 6], "bytes": 480, "ttl_seconds": None}
    assert 99 * 3600 < entries["maps/big.v2"]["ttl_seconds"] <= 100 * 3600

    _, big, x = (line.split() for line in store.ctl("ls").stdout.splitlines())
    assert re.fullmatch(r"100:00:00|99:[0-5]\d:[0-5]\d", big.pop(3))
    assert big == ["maps/big.v2", "1.5", "KiB", "uint8", "(1536,)"]
    assert x == ["x", "480", "B", "never", "int32", "(5,", "4,", "6)"]


def test_everything_that_stores_takes_a_time_to_live(store):
    for line in "put a x.npy", "put b @x", "get x -o @c", "reduce sum @x -o @d", "convert @x @e":
        store.ctl(*line.split(), "--ttl", "1h")
    assert [name for name, entry in listed(store).items() if entry["ttl_seconds"]] == list("abcde")
    store.ctl("put", "x", "x.npy", "--ttl", "10ms")
    wait_until(lambda: "x" not in listed(store))


VIEWS = {
    "[3]": X[3],
    "[-1]": X[-1],
    "[1:4]": X[1:4],
    "[:-2]": X[:-2],
    "[2:]": X[2:],
    "[2:2]": X[2:2],
    "[:]": X[:],
    "[3][1]": X[3][1],
    "[3, 1, 5]": X[3, 1, 5],
    "[2, 1:3, :]": X[2, 1:3, :],
    "[1::1, ...]": X[1::1, ...],
    ".ravel()[7:9]": X.ravel()[7:9],
    "[1].flatten()": X[1].flatten(),
    ".matrix()[4]": X.reshape(5, -1)[4],
    ".reshape(-1, 10)[2]": X.reshape(-1, 10)[2],
    "[0].reshape((24,))": X[0].reshape((24,)),
}


def test_views_select_what_numpy_does(store):
    store.ctl("put", "a.b", "@x")
    words = [f"@a.b{view}" for view in VIEWS]
    lines = store.ctl("reduce", "sum", *words, "--json").stdout.splitlines()
    assert [json.loads(line)["outputs"][0]["data"] for line in lines] == [
        expected.sum() for expected in VIEWS.values()
    ]
    for word, expected in zip(words, VIEWS.values(), strict=True):
        store.ctl("get", word, "-o", "y.npy")
        assert_saved("y.npy", expected)


def test_a_view_out_of_range_is_refused(store):
    for view, phrase in {"[5]": "index is 5", "[:6]": "end is 6", ".reshape(7)": "120"}.items():
        assert phrase in store.ctl("show", f"@x{view}", status=1).stderr


def test_results_can_stay_on_the_daemon(store):
    line = "pool max @x[1] --kernel 2,2 -o @pooled --indices i.npy"
    values, indices = store.ctl_json(*line.split())["outputs"]
    assert values == {"dtype": "int32", "shape": [2, 3], "resident": "pooled"}
    assert indices == {"dtype": "int64", "shape": [2, 3]}
    store.ctl("get", "pooled", "-o", "y.npy")
    assert_saved("y.npy", X[1].flat[np.load("i.npy")])

    store.ctl("put", "mask", "@x[0, 0]")
    store.ctl("reduce", "min", "@x", "--mask", "@mask", "--axes", 2, "-o", "@x")
    assert store.ctl_json("get", "x")["data"] == X[..., 1].tolist()
    assert sorted(os.listdir()) == ["i.npy", "x.npy", "y.npy"]


def test_a_resident_tensor_remembers_what_its_file_could_not_say(store):
    np.save("q.npy", np.uint8([10, 14]))
    store.ctl("put", "q", "q.npy", "--quant", "0.5,10")
    assert store.ctl("reduce", "sum", "@q").stdout == "float32 ()\n2\n"
    np.save("b.npy", np.uint16([0x3FC0]))
    store.ctl("put", "b", "b.npy", "--dtype", "bfloat16")
    assert store.ctl("get", "b").stdout == "bfloat16 (1,)\n[1.5]\n"


def test_a_resident_tensor_does_not_follow_its_file(store):
    mapped = np.lib.format.open_memmap("ones.npy", "w+", np.uint8, (1 << 20,))
    mapped[:] = 1
    store.ctl("put", "ones", "ones.npy")
    mapped[:] = 2
    assert store.ctl_json("reduce", "max", "@ones")["outputs"][0]["data"] == 1


def test_a_bad_file_replaces_nothing(store):
    Path("cut.npy").write_bytes(Path("x.npy").read_bytes()[:-1])
    assert "truncated" in store.ctl("put", "x", "cut.npy", status=1).stderr
    assert store.ctl_json("get", "x")["data"] == X.tolist()


def test_validate_and_bench_take_resident_tensors(store):
    (output,) = store.ctl_json("validate", "reduce", "max", "@x[1:]", "--axes=2", "-o@y")["outputs"]
    assert output["shape"] == [4, 4]
    assert store.ctl_json("bench", "--seconds=10ms", "reduce", "max", "@x")["input"] == "resident"
    assert list(listed(store)) == ["x"]


def test_a_file_is_read_in_place(start_daemon):
    """A copy would fit in neither a message nor the daemon's memory."""
    daemon = start_daemon("--memory", "8M", "--max-message", "1M")
    sparse = np.lib.format.open_memmap("x.npy", "w+", np.uint8, (64 << 20,))
    sparse[-1] = 1
    sparse.flush()
    assert daemon.ctl_json("reduce", "argmax", "x.npy")["outputs"][0]["data"] == (64 << 20) - 1


@pytest.mark.parametrize("transport", ["unix", "tcp"])
def test_tensors_larger_than_a_message(start_daemon, rng, transport):
    daemon = start_daemon("--max-message", "2M", "--listen", "127.0.0.1:0")
    server = ["--server", daemon.tcp_address if transport == "tcp" else daemon.address]
    x = rng.integers(0, 256, (5 << 20) + 3, np.uint8)
    np.save("x.npy", x)
    tensorctl(*server, "put", "x", "-", input=Path("x.npy").read_bytes(), text=False)
    tensorctl(*server, "get", "x[1:]", "-o", "y.npy")
    assert_saved("y.npy", x[1:])
    tensorctl(*server, "pool", "max", "x.npy", "--kernel=2", "--stride=1", "-o", "y.npy")
    assert_saved("y.npy", np.maximum(x[:-1], x[1:]))
    assert json.loads(tensorctl(*server, "ls", "--json").stdout)["residents"][0]["bytes"] == x.size
