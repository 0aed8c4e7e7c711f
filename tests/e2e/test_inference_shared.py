"""The system shared memory extension."""

import concurrent.futures
import contextlib
import os
import subprocess
import sys
import uuid
from pathlib import Path

import numpy as np
import pytest
import tritonclient.grpc as triton
from harness import PATIENCE
from inference import Server, adder, failing, inputs, pooled, pooler, summer
from numpy.testing import assert_allclose, assert_array_equal
from tritonclient.utils import InferenceServerException, shared_memory

ONES = np.ones(4, np.float32)


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    files = {"add.onnx": adder(1), "pool.onnx": pooler(), "sum.onnx": summer()}
    folder = tmp_path_factory.mktemp("models")
    with contextlib.closing(
        Server(folder, files, "--listen=127.0.0.1:0", "--max-regions=4")
    ) as server:
        yield server


@pytest.fixture
def client(started):
    yield started.client
    started.client.unregister_system_shared_memory()


@pytest.fixture
def shm():
    """The path of an object with 64 bytes."""
    path = Path(f"/dev/shm/tensord-test-{uuid.uuid4()}")
    path.write_bytes(np.arange(16, dtype=np.float32).tobytes())
    yield path
    path.unlink()


def shared_input(name, shape, region, size, offset=0, datatype="FP32"):
    return triton.InferInput(name, shape, datatype).set_shared_memory(region, size, offset)


def shared_output(name, region, size, offset=0):
    wish = triton.InferRequestedOutput(name)
    wish.set_shared_memory(region, size, offset)
    return wish


def test_with_tritons_own_regions(client, rng):
    x = rng.random((2, 3, 64, 64), np.float32)
    key = f"/tensord-test-{uuid.uuid4()}"
    region = shared_memory.create_shared_memory_region("both", key, 2 * x.nbytes)
    try:
        shared_memory.set_shared_memory_region(region, [x])
        client.unregister_cuda_shared_memory()
        client.register_system_shared_memory("in", key, x.nbytes)
        client.register_system_shared_memory("out", key, x.nbytes, x.nbytes)
        wishes = [
            shared_output("peaks", "out", x.nbytes - 8, 8),
            triton.InferRequestedOutput("means"),
        ]
        result = client.infer("pool", [shared_input("x", x.shape, "in", x.nbytes)], outputs=wishes)
        shape = list(result.get_output("peaks").shape)
        peaks = shared_memory.get_contents_as_numpy(region, np.float32, shape, x.nbytes + 8).copy()
    finally:
        shared_memory.destroy_shared_memory_region(region)
    assert_array_equal(peaks, pooled(x))
    assert_allclose(result.as_numpy("means"), x.mean((2, 3)), rtol=1e-5)
    assert result.get_response().raw_output_contents[0] == b""

    status = client.get_system_shared_memory_status().regions
    assert (status["out"].key, status["out"].offset, status["out"].byte_size) == (
        key,
        *[x.nbytes] * 2,
    )
    client.unregister_system_shared_memory("in")
    assert list(client.get_system_shared_memory_status().regions) == ["out"]
    with failing("NOT_FOUND", '"in"'):
        client.get_system_shared_memory_status("in")


def test_raw_contents_skip_shared_inputs_which_may_steer(started, client, shm):
    client.register_system_shared_memory("r", shm.name, 64)
    given = [shared_input("x", [2, 2], "r", 16), *inputs(axes=np.int64([1]))]
    assert client.infer("sum", given).as_numpy("y").tolist() == [[1], [5]]
    with shm.open("r+b") as file:
        file.write(np.int64([-2]).tobytes())
    given = [shared_input("axes", [1], "r", 8, datatype="INT64"), *inputs(x=ONES.reshape(2, 2))]
    with triton.InferenceServerClient(started.address) as other_connection:
        assert other_connection.infer("sum", given).as_numpy("y").tolist() == [[2, 2]]


@pytest.mark.parametrize(
    ("size", "offset", "phrase"),
    [
        (16, 20, 'the region "r" has 32 bytes'),
        (16, -16, "shared_memory_offset is -16"),
        (-16, 16, "shared_memory_byte_size -16"),
        (16, 2**63 - 1, "has 32 bytes"),
        (12, 0, "has 12 bytes"),
        (16, 2, "a multiple of 4"),
    ],
)
def test_extents_stay_within_what_was_registered(client, shm, size, offset, phrase):
    client.register_system_shared_memory("r", shm.name, 32, 16)
    before = shm.read_bytes()
    with failing("INVALID_ARGUMENT", phrase):
        client.infer("add", [shared_input("x", [4], "r", size, offset)])
    with failing("INVALID_ARGUMENT", phrase):
        client.infer("add", inputs(x=ONES), outputs=[shared_output("y", "r", size, offset)])
    assert shm.read_bytes() == before


def test_bad_registrations(client, shm):
    for size, offset in (65, 0), (1, 64), (2**64 - 1, 2):
        with failing("INVALID_ARGUMENT", "has 64 bytes"):
            client.register_system_shared_memory("r", shm.name, size, offset)
    Path("own").write_bytes(bytes(8))
    for key in "", f"../..{Path.cwd()}/own", str(shm):
        with failing("INVALID_ARGUMENT", "not a path"):
            client.register_system_shared_memory("r", key, 8)
    with failing("NOT_FOUND", "No such file"):
        client.register_system_shared_memory("r", f"{shm.name}-absent", 8)
    for name in "abcd":
        client.register_system_shared_memory(name, shm.name, 8)
    with failing("ALREADY_EXISTS"):
        client.register_system_shared_memory("a", shm.name, 8)
    with failing("RESOURCE_EXHAUSTED", "max-regions"):
        client.register_system_shared_memory("e", shm.name, 8)


def test_only_plain_objects(client, shm):
    Path("own").write_bytes(bytes(8))
    shm.unlink()
    shm.symlink_to(Path("own").resolve())
    with failing("NOT_FOUND", "symbolic links"):
        client.register_system_shared_memory("r", shm.name, 8)
    shm.unlink()
    os.mkfifo(shm)
    with failing("INVALID_ARGUMENT", "regular file"):
        client.register_system_shared_memory("r", shm.name, 0)


def test_not_over_tcp(started, client, shm):
    client.register_system_shared_memory("r", shm.name, 64)
    with triton.InferenceServerClient(started.tcp_address) as remote:
        with failing("PERMISSION_DENIED", "unix socket"):
            remote.register_system_shared_memory("s", shm.name, 64)
        with failing("PERMISSION_DENIED", "unix socket"):
            remote.infer("add", [shared_input("x", [4], "r", 16)])
        assert not remote.get_system_shared_memory_status().regions
        remote.unregister_system_shared_memory()
    assert list(client.get_system_shared_memory_status().regions) == ["r"]


AS_NOBODY = """
import os, sys, tritonclient.grpc as triton
os.seteuid(65534)
client = triton.InferenceServerClient(sys.argv[1])
assert not client.get_system_shared_memory_status().regions
client.unregister_system_shared_memory()
client.register_system_shared_memory("r", sys.argv[2], 8)
"""


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_objects_and_regions_are_their_users_own(started, client, shm):
    client.register_system_shared_memory("r", shm.name, 64)
    started.folder.chmod(0o711)
    started.path.chmod(0o666)
    command = [sys.executable, "-c", AS_NOBODY, started.address, shm.name]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=False)
    assert "is not the caller's own" in done.stderr
    assert list(client.get_system_shared_memory_status().regions) == ["r"]


def test_a_client_that_shrinks_or_unregisters_harms_only_itself(started, client, shm):
    size = 1 << 20
    given = {
        "inputs": [shared_input("x", [size // 4], "r", size)],
        "outputs": [shared_output("y", "r", size, size)],
    }

    def call():
        with contextlib.suppress(InferenceServerException):
            client.infer("add", **given)

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        for turn in range(20):
            os.truncate(shm, 2 * size)
            client.register_system_shared_memory("r", shm.name, 2 * size)
            calls = [pool.submit(call) for _ in range(4)]
            calls[0].result()
            if turn % 2:
                os.truncate(shm, 0)
                with failing("FAILED_PRECONDITION", "truncated"):
                    client.infer("add", **given)
            client.unregister_system_shared_memory("r")
            concurrent.futures.wait(calls)
    with failing("NOT_FOUND", '"r"'):
        client.infer("add", **given)
    assert_array_equal(started.infer("add", x=ONES)["y"], ONES * 2)
