"""Archives, ONNX tensors, JSON and raw bytes, and how a file's format is found."""

import itertools
import json
import os
import pickle
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
from harness import tensorctl
from reading import assert_same, read, read_all, refusal
from samples import safetensors, save, small_files, written

TYPES = ["bool", *(f"{k}{n}" for k in "iu" for n in "1248"), "f2", "f4", "f8"]
FILES = small_files()


def any_bits(rng, dtype, shape):
    if dtype == "bool":
        return rng.random(shape) < 0.5
    return np.frombuffer(rng.bytes(np.prod(shape) * np.dtype(dtype).itemsize), dtype).reshape(shape)


@pytest.mark.parametrize("dtype", TYPES)
def test_every_writer_keeps_every_value(daemon, rng, dtype):
    x = any_bits(rng, dtype, (200, 3))
    np.save("x.npy", x)
    names = ["a.safetensors", "b.csv", "c.json", "d.raw"] + ["e.tsv"] * (dtype == "f4")
    for name in names:
        tensorctl("convert", "x.npy", name)
    for got in read_all(daemon, names, "--dtype", x.dtype.name, "--shape", "-1,3"):
        assert_same(got, x)
    assert Path("d.raw").read_bytes() == x.tobytes()
    assert_same(np.array(json.loads(Path("c.json").read_text()), object).astype(dtype), x)
    if dtype != "bool":
        assert_same(np.loadtxt("b.csv", dtype, delimiter=","), x)


def test_floats_are_written_with_the_fewest_digits(rng):
    x = (rng.normal(size=3000) * 10.0 ** rng.integers(-12, 12, 3000)).astype(np.float32)
    x = x[(abs(x) < 1e7) | (abs(x) > 1e9)]  # between those, all whole digits are kept
    np.save("x.npy", x)
    tensorctl("convert", "x.npy", "y.csv")
    assert np.loadtxt("y.csv").tolist() == [float(str(value)) for value in x]


@pytest.mark.parametrize("name", FILES)
def test_a_pipe_is_read_like_a_file_and_a_cut_file_is_refused(name):
    content = FILES[name]
    told = ["--format", "pb"] if name.endswith(".pb") else []
    assert_same(read("-", *told, input=content), read(save(name, content)))
    if not name.endswith("sv"):
        assert refusal(save(name, content[:-5])).startswith(f"tensorctl: {name}: ")
        assert not Path("unwritten.npy").exists()


def test_damaged_files_are_read_or_refused_one_by_one(daemon, rng):
    """As a batch, so that one process, which CI runs under sanitizers, meets them all."""
    Path("damaged").mkdir()
    for trial, (name, content) in itertools.product(range(60), FILES.items()):
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[rng.integers(0, damaged.size, 2)] = rng.choice(damaged, 2)
        save(f"damaged/{trial}-{name}", damaged.tobytes())
    done = daemon.ctl("reduce", "any", "damaged", "--json", "--max-decoded=1M", status=1)
    *refused, _summary = done.stderr.splitlines()
    assert len(refused) + len(done.stdout.splitlines()) == 60 * len(FILES)
    assert all(line.isascii() and line.isprintable() for line in refused)


def test_a_name_cannot_steer_the_terminal():
    assert refusal(save("\033[2J\n.npy", "junk")).startswith("tensorctl: ?[2J?.npy: ")


def test_bytes_count_for_more_than_a_name():
    assert read(save("really-png.JPG", FILES["deep.png"])).dtype == np.uint16
    assert read(save("no extension", "1 2\n3 4\n")).shape == (2, 2)
    assert read(save("a:b.npy", FILES["plain.npy"])).shape == (2, 2)
    assert "leave out the :KEY" in refusal("a:b.npy:x")


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
def test_npz(rng, write):
    arrays = {
        "a": rng.random((700, 500)).round(1),
        "layer:0/w": np.arange(6, dtype=">i4").reshape(2, 3).T,
        "scalar": np.bool_(True),
        "empty": np.ones((0, 2), np.float16),
    }
    write("x.npz", **arrays, objects=np.array([None]))
    for key, array in arrays.items():
        assert_same(read(f"x.npz:{key}"), array.astype(array.dtype.name))
    assert tensorctl("ls", "x.npz").stdout.split() == [*arrays, "objects"]
    assert 'write FILE:KEY with one of "a", "layer:0/w"' in refusal("x.npz")
    assert 'no tensor "b"' in refusal("x.npz:b")
    assert "pickled" in refusal("x.npz:objects")


def test_npz_is_checked_and_bounded():
    np.savez_compressed("zeros.npz", x=np.zeros(1 << 21, np.uint8))
    assert "raise --max-decoded" in refusal("zeros.npz", "--max-decoded=1M")
    damaged = FILES["stored.npz"].replace(np.float32(1.5).tobytes(), np.float32(2.5).tobytes())
    assert "CRC" in refusal(save("damaged.npz", damaged))


@pytest.mark.parametrize("padding", [b"", b" "])
def test_safetensors_however_it_is_aligned(rng, padding):
    arrays = {dtype: any_bits(rng, dtype, (3, 1)) for dtype in ("u1", "f8", "bool", "i2")}
    arrays |= {"scalar": np.array(2, np.float16), "empty": np.ones((0, 3), np.int64)}
    save("x.safetensors", safetensors(arrays, padding))
    for key, array in arrays.items():
        assert_same(read(f"x.safetensors:{key}"), array)
    assert json.loads(tensorctl("ls", "x.safetensors", "--json").stdout) == {"keys": [*arrays]}


def test_safetensors_names_bfloat16():
    save("x.safetensors", safetensors({"x": np.uint16([0x3FC0])}, dtype="BF16"))
    tensorctl("convert", "x.safetensors", "y.safetensors")
    assert tensorctl("show", "y.safetensors").stdout == "bfloat16 (1,)\n[1.5]\n"


@pytest.mark.parametrize(
    ("changes", "phrase"),
    [
        ({"dtype": "F8_E4M3"}, '"F8_E4M3"'),
        ({"shape": [3]}, "data_offsets do not span"),
        ({"data_offsets": [2**62, 2**62 + 8]}, "truncated"),
        ({"data_offsets": [-8, 0]}, "data_offsets do not span"),
    ],
)
def test_a_bad_safetensors_header(changes, phrase):
    content = safetensors({"x": np.float32([1, 2])}, **changes)
    assert phrase in refusal(save("x.safetensors", content))


def test_several_outputs_share_a_file_that_can_hold_them(daemon):
    steps = [
        {"op": "reduce", "mode": mode, "inputs": "x", "outputs": mode} for mode in ("any", "sum")
    ]
    graph = {"inputs": ["x"], "steps": steps, "outputs": ["any", "sum"]}
    save("g.json", json.dumps(graph).encode("utf-16"))
    line = ["run", "g.json", save("x.csv", "1.5\n2.5\n"), "-o"]
    daemon.ctl(*line, "y.json")
    assert Path("y.json").read_text() == '{"any": true, "sum": 4.0}\n'

    daemon.ctl(*line, "y.safetensors")
    content = Path("y.safetensors").read_bytes()
    (length,) = struct.unpack_from("<Q", content)
    assert length % 8 == 0
    assert json.loads(content[8 : 8 + length]) == {
        "sum": {"dtype": "F64", "shape": [], "data_offsets": [0, 8]},
        "any": {"dtype": "BOOL", "shape": [], "data_offsets": [8, 9]},
    }
    assert content[8 + length :] == struct.pack("<d?", 4, True)
    assert "cannot hold 2 outputs" in daemon.ctl(*line, "y.npy", status=1).stderr


def test_onnx_tensors(rng):
    onnx = pytest.importorskip("onnx", reason="onnx is not installed")
    x = rng.random((2, 3), np.float32)
    assert_same(read(save("raw.pb", onnx.numpy_helper.from_array(x).SerializeToString())), x)
    typed = onnx.helper.make_tensor("x", onnx.TensorProto.INT64, [2], [-1, 2**40])
    assert_same(read(save("typed.pb", typed.SerializeToString())), np.int64([-1, 2**40]))


JSON_FILES = {
    "[[1, 2], [3, 4]]": np.int64([[1, 2], [3, 4]]),
    "\ufeff[1, 2.0]\r\n": np.float64([1, 2]),
    "[true, false]": np.array([True, False]),
    '{"x": [[1, 2], [3, 4e0]]}': np.float64([[1, 2], [3, 4]]),
    "2.5": np.float64(2.5),
    "[[], []]": np.ones((2, 0)),
    '[NaN, -Infinity, null, "inf"]': np.float64([np.nan, -np.inf, np.nan, np.inf]),
    "[18446744073709551615, 0]": np.uint64([2**64 - 1, 0]),
    "[true, -1, 18446744073709551615, 0.5]": np.float64([1, -1, 2**64, 0.5]),
    '{"NaN \\" NaN": [NaN]}': np.float64([np.nan]),
    '{"dtype": "int8", "shape": [2, 1], "data": [1, 2]}': np.int8([[1], [2]]),
}


def test_json(daemon):
    names = [save(f"{i}.json", text) for i, text in enumerate(JSON_FILES)]
    for got, expected in zip(read_all(daemon, names), JSON_FILES.values(), strict=True):
        assert_same(got, expected)


def test_a_member_of_json_is_found_among_any_others():
    members = {"a]": ['"}\\', {"b": [None] * 9}], "\u00e9": {"shape": [2, 1], "data": [1.5, 2]}}
    save("x.json", json.dumps(members | {"n": -1}, indent=1))
    assert_same(read("x.json:\u00e9"), np.float64([[1.5], [2]]))
    with open("x.json") as file:
        listed = tensorctl("ls", "-", "--format=json", stdin=file).stdout
    assert listed.splitlines() == [*members, "n"]


def test_long_text_is_written_in_order(rng):
    x = rng.normal(size=(7, 3, 1001))
    x[0, 0, :3] = np.nan, -np.inf, -2
    np.save("x.npy", x)
    for name in "y.json", "y.csv":
        tensorctl("convert", "x.npy", name)
    named = json.dumps(x.tolist()).replace("NaN", '"nan"').replace("-Infinity", '"-inf"')
    assert Path("y.json").read_text() == named + "\n"
    assert_same(np.loadtxt("y.csv", delimiter=","), x.reshape(21, -1))


def archive(name):
    def write(stream):
        with zipfile.ZipFile(stream, "w") as opened:
            opened.writestr(name, "")

    return written(write)


REFUSALS = {
    "data[1]: it must be a list of 2": ("x.json", "[[1, 2], [3]]"),
    'data[0][1]: it is "a"': ("x.json", '[[1, "a"]]'),
    "data[1]: it is a list": ("x.json", "[1, [2]]"),
    "line 2 is not valid JSON": ("x.json", "[1,\n2,]"),
    "end of file expected": ("x.json", "[1] [2]"),
    'a value expected at "// a': ("x.json", '// a comment\n{"x": [1]}'),
    "a new name": ("x.json", '{"x": [1], "x": [2]}'),
    "may be truncated": ("x.json", "[[1, 2], [3, 4"),
    "uint64 cannot hold -1": ("x.json", "[-1, 18446744073709551615]"),
    "pickled Python objects": ("x.npy", pickle.dumps(np.ones(2))),
    "PyTorch pickle": ("x.pt", archive("x/data.pkl")),
    "save the sheet as CSV": ("x.xlsx", archive("xl/workbook.xml")),
    "zcat": ("x.csv.gz", b"\x1f\x8b\x08"),
    "give --shape and --dtype": ("x.gif", b"GIF89a\0\0"),
    "raw bytes need --dtype": ("x.raw", b"1234"),
}


@pytest.mark.parametrize("phrase", REFUSALS)
def test_refusals(phrase):
    assert phrase in refusal(save(*REFUSALS[phrase]))


def test_raw_bytes_are_never_taken_for_another_format():
    content = b"\x89PNG" * 3
    expected = np.frombuffer(content, np.uint16)
    assert_same(read(save("x.raw", content), "--dtype=uint16"), expected)
    assert_same(read("-", "--dtype=uint16", "--shape=2x3", input=content), expected.reshape(2, 3))
    assert "12 bytes do not make uint16 of shape (4,)" in refusal(
        "x.raw", "--dtype=uint16", "--shape=4"
    )


def test_a_pipe_of_unknown_length_is_bounded():
    assert "raise --max-decoded" in refusal("/dev/zero", "--shape=-1", "--max-decoded=3M")
    assert os.listdir() == []


@pytest.mark.parametrize("order", ["<F", ">F"])
def test_reductions_of_fortran_order_need_no_reordering_to_be_right(daemon, rng, order):
    x = rng.integers(0, 4, (3, 4, 5, 2)).astype(np.int32)
    np.save("c.npy", x)
    np.save("f.npy", x.astype(order[0] + "i4", order="F"))
    lines = ["sum", "sum --axes 0", "max --axes 1,-1 --keep-dims", "mean --axes 0,1,3", "argmax"]
    for line in [*lines, "argmin --axes 2 --last", "argmax --axes 0,2"]:
        got, expected = daemon.ctl("reduce", *line.split(), "f.npy", "c.npy").stdout.split("c.npy")
        assert got == f"f.npy{expected}", line
    assert "axes[0] is 4" in daemon.ctl("reduce", "sum", "f.npy", "--axes=4", status=1).stderr


@pytest.mark.parametrize("order", [">C", "<F"])
def test_reordering_in_parallel_into_shared_memory(daemon, rng, order):
    x = rng.integers(0, 1 << 30, (701, 3, 611)).astype(np.int32)
    np.save("x.npy", x.astype(order[0] + "i4", order=order[1]))
    daemon.ctl("pool", "max", "x.npy", "--kernel=1", "-o", "y.npy")
    assert_same(np.load("y.npy"), x)


def test_a_npy_is_never_taken_for_raw_bytes():
    x = np.arange(32, dtype=np.float32)
    np.save("x.npy", x)
    content = Path("x.npy").read_bytes()
    assert_same(read("-", "--shape=-1,4", "--dtype=float32", input=content), x.reshape(-1, 4))
    assert read("x.npy", "--format=raw", "--dtype=uint8").tobytes() == content


def test_the_bfloat16_of_ml_dtypes_keeps_its_type():
    np.save("x.npy", np.uint16([0x3FC0]).view("V2"))
    assert tensorctl("show", "x.npy").stdout == "bfloat16 (1,)\n[1.5]\n"


@pytest.mark.parametrize("limit", [1000, 200000])
def test_a_pipe_is_read_whole_or_refused(limit):
    line = ["-", "--format=raw", "--dtype=uint8", f"--max-decoded={limit}"]
    assert read(*line, input=bytes(limit)).size == limit
    for size in limit + 1, 300000:
        done = tensorctl("show", *line, input="1" * size, status=1)
        assert "raise --max-decoded" in done.stderr
    assert read(save("x.raw", bytes(limit + 1)), *line[1:]).size == limit + 1


def test_standard_input_is_read_from_where_it_stands():
    with open(save("x.csv", "1\n2\n3\n"), "rb", buffering=0) as file:
        file.read(2)
        assert_same(read("-", stdin=file), np.float64([2, 3]))


def test_an_output_may_have_the_longest_name():
    name = "a" * 251 + ".npy"
    tensorctl("convert", save("x.csv", "1"), name)
    assert_same(np.load(name), np.float64([1]))
