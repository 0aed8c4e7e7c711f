""".npy files in all their forms, and outputs that are whole or absent."""

import io
import os
from pathlib import Path

import numpy as np
import pytest
from harness import tensorctl
from reading import assert_same, read_all
from samples import save

COPY = ["pool", "max", "--kernel", "1"]


def npy_bytes(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, np.asanyarray(array), version)
    return stream.getvalue()


def with_header(text, data=b""):
    return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text.encode() + data


def with_shape(shape):
    return with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}")


def assert_copies(daemon, content, expected):
    Path("x.npy").write_bytes(content)
    daemon.ctl(*COPY, "x.npy", "-o", "y.npy")
    copy = np.load("y.npy")
    assert (copy.dtype.name, copy.shape) == (expected.dtype.name, expected.shape)
    np.testing.assert_array_equal(copy, expected)


def assert_all_read(daemon, arrays):
    names = [save(f"{i}.npy", npy_bytes(array)) for i, array in enumerate(arrays)]
    for got, array in zip(read_all(daemon, names), arrays, strict=True):
        assert_same(got, array.astype(array.dtype.name))


def test_every_type_in_either_byte_order_and_axis_order(daemon, rng):
    values = rng.integers(0, 100, (2, 3, 4)) * rng.integers(0, 2, (2, 3, 4))
    codes = ["b1", *(f"{k}{n}" for k in "iu" for n in "1248"), "f2", "f4", "f8"]
    types = [byte_order + code for code in codes for byte_order in "<>"]
    assert_all_read(daemon, [values.astype(t, order=order) for t in types for order in "CF"])


def test_fortran_order_in_any_shape(daemon, rng):
    arrays = []
    for _ in range(30):
        shape = rng.integers(1, 5, rng.integers(2, 6))
        shape[[0, -1]] = rng.choice([1, 2, 63, 64, 65, 130], 2)
        dtype = rng.choice(["u1", ">i2", "<i4", ">i4", ">f8"])
        arrays.append(rng.integers(0, 1 << 15, shape).astype(dtype, order="F"))
    assert_all_read(daemon, arrays)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_version(daemon, version):
    array = np.float32([[1, 2], [3, 4]])
    assert_copies(daemon, npy_bytes(array, version), array)


@pytest.mark.parametrize(
    "header",
    [
        "{'descr': '<f8', 'fortran_order': False, 'shape': (2L, 1L), }\n",
        '{"shape":(2,1),"fortran_order":False,"descr":"f8"}',
    ],
)
def test_headers_from_other_writers_with_unaligned_data(daemon, header):
    array = np.float64([[1.5], [-2]])
    assert_copies(daemon, with_header(header, array.tobytes()), array)


@pytest.mark.parametrize("shape", [(0, 3), (1,) * 10])
def test_extreme_shapes(daemon, shape):
    array = np.ones(shape, np.float32)
    assert_copies(daemon, npy_bytes(array), array)


@pytest.mark.parametrize("file_size", [200, (128 << 10) - 1, 128 << 10, (128 << 10) + 1, 800_000])
def test_pipes(daemon, rng, file_size):
    array = rng.integers(0, 256, file_size - 128, np.uint8)
    content = npy_bytes(array)
    done = daemon.ctl(*COPY, "-", "-o", "-", input=content, text=False)
    np.testing.assert_array_equal(np.load(io.BytesIO(done.stdout)), array)
    for wrong, phrase in (content[:-1], b"truncated"), (content + b"\0", b"does not match"):
        assert phrase in daemon.ctl(*COPY, "-", input=wrong, text=False, status=1).stderr


def test_an_endless_input_is_refused():
    assert "not a .npy file" in tensorctl("show", "/dev/zero", status=1).stderr
    assert "too large" in tensorctl("run", "/dev/zero", "x=y", status=1).stderr


GOOD = npy_bytes(np.float32([1, 2, 3]))
BAD_FILES = {
    "the file is empty": b"",
    "not a .npy file": b"1,2,3\n",
    "format version is 4": GOOD[:6] + b"\x04" + GOOD[7:],
    "it must have at most 65536": b"\x93NUMPY\x02\x00\xff\xff\xff\xff",
    "does not match its shape": GOOD + b"\0",
    "pickled Python objects": npy_bytes(np.array([None])),
    "record type": npy_bytes(np.zeros(1, "i4,f4")),
    'descr is "<c8"': npy_bytes(np.complex64([1])),
    'descr is "<U1"': npy_bytes(np.array(["a"])),
    "none negative": with_shape((-1,)),
    "overflows 64 bits": with_shape((2**64,)),
    "its size overflows": with_shape((2**32, 2**32)),
    "has no shape": with_header("{'descr': '<f4', 'fortran_order': False}"),
    "True or False": with_header("{'descr': '<f4', 'shape': ()}"),
}


@pytest.mark.parametrize("phrase", BAD_FILES)
def test_a_bad_file_is_explained(phrase):
    Path("bad.npy").write_bytes(BAD_FILES[phrase])
    complaint = tensorctl("show", "bad.npy", status=1).stderr
    assert complaint.startswith("tensorctl: bad.npy: ")
    assert phrase in complaint


@pytest.mark.parametrize("length", [1, 6, 7, 9, 10, 60, 127, 128, len(GOOD) - 1])
def test_a_truncated_file(daemon, length):
    Path("cut.npy").write_bytes(GOOD[:length])
    assert "truncated" in daemon.ctl(*COPY, "cut.npy", "-o", "y.npy", status=1).stderr
    assert b"truncated" in tensorctl("show", "-", input=GOOD[:length], text=False, status=1).stderr
    assert os.listdir() == ["cut.npy"]


def test_an_unreadable_input():
    assert "cannot read absent: No such file" in tensorctl("show", "absent", status=1).stderr
    assert "Is a directory" in tensorctl("show", ".", status=1).stderr


@pytest.fixture
def old_output():
    """Checks that the test leaves y.npy as it was, and adds no file."""
    np.save("x.npy", np.ones(3000, np.uint8))
    Path("y.npy").write_text("old")
    yield
    assert sorted(os.listdir()) == ["x.npy", "y.npy"]
    assert Path("y.npy").read_text() == "old"


@pytest.mark.usefixtures("old_output")
@pytest.mark.parametrize("folder", ["absent/", "."])
def test_a_folder_is_no_file(folder):
    assert "names a folder" in tensorctl("convert", "x.npy", folder, status=1).stderr


@pytest.mark.usefixtures("old_output")
def test_a_refusal_writes_nothing(daemon):
    daemon.ctl(*COPY, "x.npy", "-o", "y.npy", "--stride", 0, status=1)


@pytest.mark.usefixtures("old_output")
def test_one_unwritable_output_stops_the_other(daemon):
    done = daemon.ctl(*COPY, "x.npy", "-o", "y.npy", "--indices", "absent/i.npy", status=1)
    assert "cannot write absent/i.npy" in done.stderr


@pytest.mark.usefixtures("old_output")
@pytest.mark.parametrize("limit", [1000, 10000])
def test_running_out_of_room_leaves_no_part_of_a_file(daemon, limit):
    done = daemon.ctl(
        *[*COPY, "x.npy", "-o", "y.npy", "--indices", "i.npy"],
        through=["prlimit", f"--fsize={limit}"],
        status=1,
    )
    assert "File too large" in done.stderr


def test_a_full_standard_output_is_a_failure():
    Path("x.npy").write_bytes(GOOD)
    with Path("/dev/full").open("w") as full:
        assert "No space left" in tensorctl("show", "x.npy", stdout=full, status=1).stderr


def test_text_that_cannot_be_written_gives_the_cause():
    np.save("x.npy", np.arange(50_000))
    assert (
        "No space left"
        in tensorctl("convert", "x.npy", "/dev/full", "--out-format=csv", status=1).stderr
    )


def test_a_replaced_file_keeps_its_mode_and_its_links(daemon):
    np.save("x.npy", np.float32([1, 2]))
    Path("x.npy").chmod(0o640)
    Path("link.npy").symlink_to("x.npy")
    daemon.ctl("reduce", "sum", "x.npy", "-o", "link.npy")
    assert np.load("x.npy") == 3
    assert Path("link.npy").is_symlink()
    assert Path("x.npy").stat().st_mode & 0o777 == 0o640
