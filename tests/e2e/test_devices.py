"""Where tensors lie when a device has memory of its own."""

import os
import signal

import numpy as np
import pytest
from data_path import HALVE, KIB, MIB, get, halved, put, remove
from harness import pb, refused, request, tensor, to_array, wait_until
from mimic import Mimic


def halve(daemon, source, store=None):
    message = request(source, pool=HALVE, backend="mimic")
    if store:
        message.destinations.add(resident=store)
    (output,) = daemon.execute(message).outputs
    return None if store else to_array(output)


def resident(name, *views):
    return pb.Tensor(resident=name, views=views)


def copies(mimic):
    return mimic.calls("upload"), mimic.calls("download")


def buffers(mimic):
    return mimic.calls("allocate") - mimic.calls("release-buffer")


@pytest.fixture
def x(rng):
    return rng.integers(0, 256, MIB, np.uint8)


@pytest.mark.parametrize(("memory", "expected"), [("own", (1, 1)), ("host", (0, 0))])
def test_a_graph_crosses_over_once_or_never(start_daemon, x, memory, expected):
    mimic = Mimic(start_daemon, MEMORY=memory)
    steps = [
        pb.Step(pool=HALVE, backend="mimic"),
        pb.Step(reshape={"shape": [2, -1]}),
        pb.Step(pool=HALVE, backend="mimic"),
        pb.Step(binary={"mode": "MAX", "scalar": 200}, backend="mimic"),
    ]
    reply = mimic.daemon.execute(pb.ExecuteRequest(inputs=[tensor(x)], steps=steps))
    assert np.array_equal(to_array(reply.outputs[0]).ravel(), np.maximum(halved(halved(x)), 200))
    assert copies(mimic) == expected
    wait_until(lambda: buffers(mimic) == 0)


def random_graph(rng):
    """Steps on either backend that read any earlier values, and what they should give."""
    length = int(rng.choice([0, 8, 20 * KIB, 300 * KIB]))
    values = {f"in{i}": rng.integers(0, 256, length, np.uint8) for i in range(2)}
    message = pb.ExecuteRequest(inputs=[tensor(array, name) for name, array in values.items()])
    for index in range(rng.integers(1, 10)):
        a, b = rng.choice(list(values)[-4:], 2)
        step = {"outputs": [f"v{index}"], "backend": rng.choice(["cpu", "mimic", "mimic"])}
        if rng.integers(4) == 0:
            message.steps.add(reshape={"shape": [-1]}, inputs=[a], **step)
            values[f"v{index}"] = values[a]
        else:
            mode, function = [("ADD", np.add), ("SUB", np.subtract)][rng.integers(2)]
            message.steps.add(binary={"mode": mode}, inputs=[a, b], **step)
            values[f"v{index}"] = function(values[a], values[b])
    message.outputs.extend(rng.choice(list(values), 2, replace=False))
    return message, values


def test_any_mix_of_backends_gives_the_same_results(start_daemon, rng):
    mimic = Mimic(start_daemon)
    for _ in range(80):
        message, values = random_graph(rng)
        for output in mimic.daemon.execute(message).outputs:
            assert np.array_equal(to_array(output), values[output.name]), message.steps
    wait_until(lambda: buffers(mimic) == 0)


def test_a_resident_tensor_is_uploaded_once_until_it_changes(start_daemon, x):
    mimic = Mimic(start_daemon)
    for version, data in enumerate([x, x[::-1]], 1):
        put(mimic.daemon.stub, "x", data)
        for _ in range(3):
            assert np.array_equal(halve(mimic.daemon, resident("x")), halved(data))
        assert mimic.calls("upload") == version
        wait_until(lambda: buffers(mimic) == 1)
    remove(mimic.daemon.stub, "x")
    wait_until(lambda: buffers(mimic) == 0)


def test_each_view_has_its_own_copy(start_daemon, x):
    mimic = Mimic(start_daemon)
    rows = x.reshape(4, -1)
    put(mimic.daemon.stub, "rows", rows)
    for row in (0, 3, 0, 3):
        result = halve(mimic.daemon, resident("rows", {"index": row}))
        assert np.array_equal(result, halved(rows[row]))
    assert mimic.calls("upload") == 2


def test_a_stored_output_stays_on_the_device_and_outlives_it(start_daemon, x):
    mimic = Mimic(start_daemon)
    halve(mimic.daemon, x, store="half")
    assert copies(mimic) == (1, 1)
    assert np.array_equal(halve(mimic.daemon, resident("half")), halved(halved(x)))
    assert mimic.calls("upload") == 1

    os.kill(mimic.await_ready(), signal.SIGKILL)
    assert np.array_equal(get(mimic.daemon.stub, "half"), halved(x))
    wait_until(lambda: mimic.calls("open") == 2)
    assert np.array_equal(halve(mimic.daemon, resident("half")), halved(halved(x)))
    assert mimic.calls("upload") == 2


def test_copies_give_way_to_requests(start_daemon):
    mimic = Mimic(start_daemon, "--memory", "64M")
    put(mimic.daemon.stub, "x", np.ones(12 * MIB, np.uint8))
    halve(mimic.daemon, resident("x"), store="half")
    wait_until(lambda: buffers(mimic) == 2)
    put(mimic.daemon.stub, "y", np.ones(28 * MIB, np.uint8))
    wait_until(lambda: buffers(mimic) == 0)


def test_a_full_device_drops_its_oldest_copy(start_daemon, x):
    mimic = Mimic(start_daemon, CAPACITY=3 * MIB - 1)
    for name in "abc":
        put(mimic.daemon.stub, name, x)
    for name, uploads in zip("abacab", [1, 2, 2, 3, 3, 4], strict=True):
        assert np.array_equal(halve(mimic.daemon, resident(name)), halved(x))
        assert mimic.calls("upload") == uploads
    with refused("RESOURCE_EXHAUSTED", "backend mimic"):
        halve(mimic.daemon, np.tile(x, 3))


def test_copies_give_way_to_what_a_run_allocates_itself(start_daemon, x):
    mimic = Mimic(start_daemon, CAPACITY=MIB + 20 * KIB)
    put(mimic.daemon.stub, "x", x)
    mimic.daemon.compute(resident("x"), reduce={"mode": "MAX"}, backend="mimic")
    carried = x[: 16 * KIB]
    assert np.array_equal(halve(mimic.daemon, carried), halved(carried))
