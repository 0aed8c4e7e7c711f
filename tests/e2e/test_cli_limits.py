"""Each limit of docs/cli.md and docs/formats.md, at its value and one past it."""

import json
import struct

import numpy as np
import pytest
from harness import tensorctl
from PIL import Image
from reading import read, refusal
from samples import png, safetensors, save, written

PIXEL = np.zeros((1, 1, 1), np.uint8)


def npy_with_header_of(length):
    text = b"{'descr': '|u1', 'fortran_order': False, 'shape': ()}".ljust(length)
    return b"\x93NUMPY\x02\x00" + struct.pack("<I", length) + text + b"\7"


def jpeg_of_scans(count):
    """Its first scan, repeated."""
    content = written(Image.new("L", (8, 8)).save, "JPEG", progressive=True)
    first = content.index(b"\xff\xda")
    scan = bytearray(content[first : content.index(b"\xff\xc4", first)])
    scan[9] = 0  # with all of its bits, so that it may follow itself
    return content[:first] + scan * count + b"\xff\xd9"


# A file's name, its content for an amount, the limit, and what the refusal says.
FILES = [
    ("axes.npy", lambda n: written(np.save, np.ones((1,) * n)), 10, "more than 10 axes"),
    ("axes.json", lambda n: "[" * n + "1" + "]" * n, 10, "more than 10 deep"),
    ("axes.safetensors", lambda n: safetensors({"x": np.ones((1,) * n)}), 10, "up to 10"),
    ("header.npy", npy_with_header_of, 65536, "at most 65536"),
    ("wide.png", lambda n: png(np.zeros((1, n, 1), np.uint8)), 10**6, "more than 1000000"),
    ("scans.jpg", jpeg_of_scans, 256, "more than 256 scans"),
]


@pytest.mark.parametrize(("name", "make", "limit", "phrase"), FILES, ids=[f[0] for f in FILES])
def test_files(name, make, limit, phrase):
    assert read(save(name, make(limit))).size > 0
    assert phrase in refusal(save(name, make(limit + 1)))


def test_what_a_file_decodes_to():
    zeros = np.zeros((100, 100, 1), np.uint8)
    sizes = {
        save("x.png", png(zeros)): zeros.size,
        save("x.jpg", written(Image.new("L", (100, 100)).save, "JPEG")): zeros.size,
        save("x.npz", written(np.savez_compressed, zeros)): len(written(np.save, zeros)),
    }
    for name, size in sizes.items():
        assert read(name, f"--max-decoded={size}").size == zeros.size
        assert "raise --max-decoded" in refusal(name, f"--max-decoded={size - 1}")
    assert read("-", "--max-decoded=1", input=written(np.save, zeros)).size == zeros.size


def test_a_gibibyte_is_the_default():
    """The file that is let through then runs out of pixels."""
    assert "not valid" in refusal(save("x.png", png(PIXEL, claimed_size=(32768, 32768))))
    assert "--max-decoded" in refusal(save("x.png", png(PIXEL, claimed_size=(32769, 32768))))


@pytest.mark.parametrize(("most", "more"), [((1, 10**6), (1, 10**6 + 1)), ((2, 2, 4), (2, 2, 5))])
def test_what_a_png_is_written_from(most, more):
    np.save("x.npy", np.zeros(most, np.uint8))
    tensorctl("convert", "x.npy", "y.png")
    np.save("x.npy", np.zeros(more, np.uint8))
    complaint = tensorctl("convert", "x.npy", "y.png", status=1).stderr
    assert "1 to 4 channels), with sides of 1 to 1000000" in complaint


def test_graph_files(daemon):
    def graph(name):
        steps = [{"op": "reduce", "mode": "sum", "outputs": name}]
        return json.dumps({"inputs": "x", "steps": steps, "outputs": name})

    save("x.json", "1")
    for text, phrase in (
        (graph("y" * 128).ljust(1 << 20), ""),
        (graph("y" * 129), "1 to 128"),
        (graph("y").ljust((1 << 20) + 1), "at most 1048576"),
    ):
        for path in save("g.json", text), "-":
            done = daemon.ctl("run", path, "x.json", input=text, status=int(bool(phrase)))
            assert phrase in done.stderr


def test_names_and_views_of_resident_tensors(daemon):
    name = "a" * 128
    daemon.ctl("put", name, save("x.json", "[1, 2, 3, 4]"))
    assert "128" in daemon.ctl("put", name + "a", "x.json", status=2).stderr
    most = f"@{name}[1:]" + ".ravel()" * 15
    for command in "get", "show":
        assert daemon.ctl(command, most).stdout.endswith("\n[2 3 4]\n")
    assert "at most 16" in daemon.ctl("show", most + "[0]", status=2).stderr
    daemon.ctl("rm", name)


def test_callers_of_a_benchmark():
    tensorctl("bench", "--concurrency=1024", "--help")
    assert "1 to 1024" in tensorctl("bench", "--concurrency=1025", "--help", status=2).stderr


@pytest.mark.parametrize(("count", "is_cut"), [(1000, False), (1001, True)])
def test_printed_elements(daemon, count, is_cut):
    line = ["pool", "max", "-", "--kernel=1", f"--shape={count}", "--dtype=uint8"]
    for words in [], ["--frames"]:
        printed = daemon.ctl(*line, *words, input="c" * count).stdout
        assert (printed.count("99") < count) == is_cut


@pytest.mark.parametrize(("side", "drawn"), [(256, 512), (257, 257), (2048, 2048), (2049, 1025)])
def test_sides_of_a_heat_map(side, drawn):
    np.save("x.npy", np.arange(side))
    tensorctl("show", "x.npy", "-o", "map.png")
    assert Image.open("map.png").width == drawn
