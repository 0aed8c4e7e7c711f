"""Shared memory and files, passed on the descriptor socket."""

import contextlib
import fcntl
import os
import threading
from pathlib import Path

import numpy as np
import pytest
from data_path import (
    HALVE,
    KIB,
    MAX,
    MIB,
    PACKET,
    REGISTER,
    Registrar,
    extent,
    get,
    halved,
    memory_file,
    names,
    shared,
)
from harness import PATIENCE, pb, refused, request, tensor, to_array, wait_until


@pytest.fixture
def registrar(daemon):
    with Registrar(daemon) as connected:
        yield connected


def maps(daemon, name):
    return name in Path(f"/proc/{daemon.process.pid}/maps").read_text()


def into(message, *extents):
    message.destinations.extend(pb.Destination(shared=each) for each in extents)
    return message


def test_inputs_and_outputs_are_used_in_place(daemon, registrar, rng):
    region, memory = registrar.share(4 * MIB)
    for length in (2, 1000, 2 * MIB):
        memory[:] = before = rng.integers(0, 256, memory.size, np.uint8)
        message = request(shared(region, 3, length), pool=HALVE)
        (output,) = daemon.execute(into(message, extent(region, 3 * MIB, MIB))).outputs
        assert output.shared == pb.Extent(**extent(region, 3 * MIB, length // 2))
        assert output.data == b""
        before[3 * MIB :][: length // 2] = halved(before[3:][:length])
        assert np.array_equal(memory, before)


def test_room_takes_the_large_outputs_that_fit(daemon, registrar):
    region, memory = registrar.share(MIB)
    arrays = [np.full(size * KIB, size, np.uint8) for size in (1, 20, 100, 30)]
    message = pb.ExecuteRequest(
        inputs=[tensor(array, name) for array, name in zip(arrays, "abcd", strict=True)],
        outputs="abcd",
        room=extent(region, 1, 60 * KIB),
    )
    outputs = daemon.execute(message).outputs
    assert [output.shared.offset for output in outputs] == [0, 64, 0, 64 + 20 * KIB]
    for output, array in zip(outputs, arrays, strict=True):
        in_room = memory[output.shared.offset :][: output.shared.length]
        assert output.data + in_room.tobytes() == array.tobytes()


def test_a_stored_tensor_does_not_follow_the_memory_it_came_from(daemon, registrar):
    region, memory = registrar.share(MIB)
    memory[:] = 7
    daemon.stub.Put(iter([pb.PutRequest(tensor=shared(region, 0, MIB, name="copied"))]))
    memory[:] = 8
    assert (get(daemon.stub, "copied") == 7).all()
    daemon.stub.Remove(pb.RemoveRequest(name="copied"))


def test_a_file_is_read_and_never_written(daemon, registrar, rng):
    x = rng.standard_normal((300, 200), np.float32)
    np.save("x.npy", x)
    for mode in ("rb", "r+b"):
        with open("x.npy", mode) as file:
            region = registrar.register(file.fileno())
        given = shared(region, 128, x.nbytes, dtype="FLOAT32", shape=x.shape)
        assert np.array_equal(daemon.compute(given, reduce=MAX | {"axes": [0]}), x.max(0))
        with refused("PERMISSION_DENIED", "destinations[0]", "read-only"):
            daemon.execute(into(request(given, reduce=MAX), extent(region, 0, 4)))


def test_bad_extents_are_refused(daemon, registrar):
    region, memory = registrar.share(4096)

    def halve(*destinations, **fields):
        message = request(shared(region, 0, 100, **fields), pool=HALVE)
        return daemon.execute(into(message, *destinations))

    for offset, length in (4000, 100), (2**64 - 50, 100), (100, 2**64 - 50):
        with refused("OUT_OF_RANGE", "inputs[0]", "the region has 4096 bytes"):
            halve(shared=extent(region, offset, length))
    with refused("NOT_FOUND", "no such region"):
        halve(shared=extent(region ^ 1, 0, 100))
    with refused("INVALID_ARGUMENT", "region is 0"):
        halve(shared=extent(0, 0, 100))
    with refused("INVALID_ARGUMENT", "inputs[0]: the buffer has 100 bytes", "needs 101"):
        halve(shape=[101])
    with refused("INVALID_ARGUMENT", "must be a multiple of 4"):
        halve(dtype="FLOAT32", shape=[4], shared=extent(region, 2, 16))
    with refused("INVALID_ARGUMENT", "must have none"):
        halve(data=bytes(100))
    with refused("INVALID_ARGUMENT", "destinations[0]: the buffer has 49 bytes", "needs 50"):
        halve(extent(region, 100, 49))
    with refused("INVALID_ARGUMENT", "overlaps"):
        halve(extent(region, 99, 50))
    memory[:100] = 1
    halve(extent(region, 100, 50))
    assert memory.sum() == 150


def test_bad_packets_and_descriptors_are_refused(registrar):
    command = PACKET.pack(REGISTER, 0)
    reading, writing = os.pipe()
    with memory_file(0) as empty, memory_file(1) as fd, open("out", "wb", 0) as write_only:
        write_only.write(b"x")
        cases = [
            (command, [], "one descriptor"),
            (command, [fd, fd], "one descriptor"),
            (command, [fd] * 9, "one descriptor"),
            (command + b"!", [fd], "16 bytes"),
            (PACKET.pack(9, 0), [fd], "command 1"),
            (command, [reading], "regular file"),
            (command, [empty], "not empty"),
            (command, [write_only.fileno()], "cannot map"),
        ]
        for packet, fds, phrase in cases:
            code, region, message = registrar.ask(packet, fds)
            assert (code, region) == (3, 0)
            assert phrase in message
        assert registrar.register(fd)
    os.close(reading)
    with pytest.raises(BrokenPipeError):  # so the daemon has kept no copy
        os.write(writing, b"x")
    os.close(writing)


def test_limits_on_regions(start_daemon):
    daemon = start_daemon("--max-regions", 2, "--max-shared", "1M")
    with Registrar(daemon) as registrar, memory_file(MIB) as large, memory_file(1) as small:
        first = registrar.register(small)
        assert "max-shared allows 1048576" in registrar.offer(large)[2]
        registrar.register(small)
        assert "max-regions" in registrar.offer(small)[2]
        registrar.unregister(first)
        registrar.register(small)


def test_a_region_is_private(start_daemon):
    daemon = start_daemon("--listen", "127.0.0.1:0")
    with Registrar(daemon) as registrar, Registrar(daemon) as other:
        region, _ = registrar.share(8)
        message = request(shared(region, 0, 8), reduce=MAX)
        with refused("NOT_FOUND"):
            daemon.connect(daemon.tcp_address).Execute(message)
        other.unregister(region)
        daemon.execute(message)
        registrar.unregister(region)
        with refused("NOT_FOUND", "no such region"):
            daemon.execute(message)


def test_a_region_outlasts_its_client_only_while_in_use(start_gated, gate):
    daemon = start_gated()
    with Registrar(daemon) as registrar:
        region, memory = registrar.share(MIB)
        memory[:] = 9
        message = into(
            request(shared(region, 0, 8), reduce=MAX, backend="gate"), extent(region, 8, 1)
        )
        call = daemon.stub.Execute.future(message, timeout=PATIENCE)
        job = gate.next_job()
    probe = request(shared(region, 0, 8), reduce=MAX, backend="cpu")
    wait_until(lambda: daemon.stub.Execute.future(probe).code().name == "NOT_FOUND")
    assert maps(daemon, "client-memory")
    job.release()
    call.result()
    assert list(memory[7:10]) == [9, 0, 9]
    wait_until(lambda: not maps(daemon, "client-memory"))


@pytest.mark.parametrize("size_left", [0, 4 * MIB - 1])
@pytest.mark.parametrize("role", ["file", "input", "output"])
def test_truncation_in_mid_request_fails_only_that_request(start_gated, gate, role, size_left):
    daemon = start_gated()
    with Registrar(daemon) as registrar, memory_file(0) as in_memory, open("f", "w+b") as file:
        fd = file.fileno() if role == "file" else in_memory
        os.ftruncate(fd, 4 * MIB)
        region = registrar.register(fd)
        x, destination = shared(region, 0, 4 * MIB, name="x"), {"resident": "void"}
        if role == "output":
            x, destination = tensor(np.ones(8 * MIB, np.uint8), "x"), {"shared": x.shared}
        message = pb.ExecuteRequest(
            inputs=[tensor(np.uint8([0]), "tag"), x],
            steps=[
                pb.Step(inputs=["tag"], reduce=MAX, backend="gate"),
                pb.Step(inputs=["x"], pool=HALVE, backend="cpu"),
            ],
            destinations=[destination],
        )
        call = daemon.stub.Execute.future(message, timeout=PATIENCE)
        job = gate.next_job()
        bystander = daemon.connect().Execute.future(gate.request(), timeout=PATIENCE)
        os.ftruncate(fd, size_left)
        job.release()
        with refused("FAILED_PRECONDITION", "truncated"):
            call.result()
        gate.next_job().release()
        bystander.result()
        with refused("FAILED_PRECONDITION", "truncated"):
            daemon.execute(message)
    assert names(daemon.stub) == []
    daemon.assert_serves()


def test_memory_that_is_sealed_against_writing_is_read_only(daemon, registrar):
    with memory_file(8) as fd:
        os.write(fd, b"\x05")
        fcntl.fcntl(fd, fcntl.F_ADD_SEALS, fcntl.F_SEAL_WRITE | fcntl.F_SEAL_SHRINK)
        region = registrar.register(fd)
    message = request(shared(region, 0, 4), reduce=MAX)
    assert to_array(daemon.execute(message).outputs[0]) == 5
    with refused("PERMISSION_DENIED"):
        daemon.execute(into(message, extent(region, 4, 4)))


RESTLESS_STEPS = [
    {"pool": {"mode": "MAX", "kernel": [3, 3], "stride": [2], "indices": True}},
    {"pool": {"mode": "L2", "kernel": [2, 2]}},
    *(
        {"reduce": {"mode": mode, "axes": axes}}
        for mode in ("ARGMAX", "STD", "LOGSUMEXP")
        for axes in ([0], [1], [])
    ),
    {"softmax": {}},
    *({"top_k": {"k": k, "axes": axes}} for k in (3, 400) for axes in ([0], [0, 1])),
]


@contextlib.contextmanager
def scribbling(memory, patterns):
    done = threading.Event()

    def scribble():
        for turn in range(1_000_000):
            memory[:] = patterns[turn % len(patterns)]
            if done.is_set():
                return

    scribbler = threading.Thread(target=scribble)
    scribbler.start()
    try:
        yield
    finally:
        done.set()
        scribbler.join()


def test_an_input_that_keeps_changing_harms_nothing(daemon, registrar, rng):
    region, memory = registrar.share(MIB)
    patterns = [
        rng.integers(0, 256, MIB, np.uint8),
        rng.random(MIB // 4, np.float32).view(np.uint8),
        0,
        255,
    ]
    with scribbling(memory, patterns):
        for step in RESTLESS_STEPS * 4:
            given = shared(region, 0, MIB, dtype="FLOAT32", shape=[512, 512])
            assert daemon.execute(request(given, **step)).outputs
    daemon.assert_serves()


def test_positions_that_keep_changing_in_an_output_harm_nothing(daemon, registrar):
    lines = MIB // 8
    source, ones = registrar.share(2 * lines)
    ones[:] = 1
    values = shared(source, 0, 2 * lines, shape=[2, lines])
    mask = shared(source, 0, 2 * lines, dtype="BOOL", shape=[2, lines])
    region, memory = registrar.share(MIB)
    with scribbling(memory, [0x55]):
        for last in (False, True) * 50:
            message = request(values, mask, reduce={"mode": "ARGMAX", "axes": [0], "last": last})
            assert daemon.execute(into(message, extent(region, 0, MIB))).outputs
    daemon.assert_serves()
