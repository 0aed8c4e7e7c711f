"""The onnxruntime plugin, through the daemon."""

import contextlib
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from data_path import MIB
from harness import PATIENCE, PREFIX, wait_until
from inference import Server, failing, model, port, raw_request, save
from mimic import children, is_asleep, is_sanitized, processor_seconds, resident_bytes
from onnx.helper import make_graph, make_node
from onnx.numpy_helper import from_array

if not any(PREFIX.glob("lib*/**/isolated/onnxruntime.so")):
    pytest.skip("the onnxruntime plugin is not built", allow_module_level=True)

WEIGHTS = np.random.default_rng(1).integers(-3, 4, (64, 32)).astype(np.float32)
TYPES = [np.dtype(f"{kind}{size}") for kind in "fiu" for size in (2, 4, 8)]
TYPES += [np.dtype(name) for name in ("int8", "uint8", "bool")]
MANY = 40


def dense(weights):
    rows, columns = weights.shape
    nodes = [make_node("MatMul", ["x", "w"], ["y"])]
    return model(nodes, [port("x", ["n", rows])], [port("y", ["n", columns])], w=weights)


def finder():
    """Outputs whose shapes depend on the data, and one whose shape does not."""
    nodes = [
        make_node("NonZero", ["x"], ["where"]),
        make_node("Neg", ["x"], ["negated"]),
        make_node("Compress", ["x", "wanted"], ["kept"]),
    ]
    outputs = [port("where", [1, "k"], np.int64), port("negated", ["n"]), port("kept", ["m"])]
    return model(nodes, [port("x", ["n"]), port("wanted", ["n"], bool)], outputs)


def doubler():
    """Many inputs of all types, each joined to itself."""
    types = [TYPES[i % len(TYPES)] for i in range(MANY)]
    return model(
        [make_node("Concat", [f"x{i}"] * 2, [f"y{i}"], axis=0) for i in range(MANY)],
        [port(f"x{i}", [f"n{i}"], dtype) for i, dtype in enumerate(types)],
        [port(f"y{i}", [f"m{i}"], dtype) for i, dtype in enumerate(types)],
    )


def looper():
    """Takes as long as `turns` says."""
    steps = [make_node("Identity", ["go"], ["on"]), make_node("Sin", ["a"], ["b"])]
    body = make_graph(
        steps,
        "body",
        [port("i", [], np.int64), port("go", [], bool), port("a", [1])],
        [port("on", [], bool), port("b", [1])],
    )
    nodes = [make_node("Loop", ["turns", "yes", "x"], ["y"], body=body)]
    inputs = [port("turns", [1], np.int64), port("x", [1])]
    return model(nodes, inputs, [port("y", [1])], yes=np.array(True))


def picker():
    nodes = [make_node("GatherElements", ["x", "i"], ["y"])]
    return model(nodes, [port("x", ["n"]), port("i", ["k"], np.int64)], [port("y", ["k"])])


def echo():
    """With fixed shapes, and outputs that no node writes."""
    nodes = [make_node("Floor", ["x"], ["y"]), make_node("Identity", ["x"], ["same"])]
    outputs = [port(name, [3]) for name in ("y", "x", "same", "w")]
    return model(nodes, [port("x", [3])], outputs, w=np.float32([7, 8, 9]))


def filler():
    """Counts as many ones as it is asked to make."""
    one = from_array(np.float32([1]))
    nodes = [
        make_node("ConstantOfShape", ["shape"], ["ones"], value=one),
        make_node("ReduceSum", ["ones"], ["y"]),
    ]
    return model(nodes, [port("shape", [1], np.int64)], [port("y", [1])])


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    models = {"dense.onnx": dense(WEIGHTS)}
    models |= {f"{make.__name__}.onnx": make() for make in (finder, doubler, looper, picker, echo)}
    folder = tmp_path_factory.mktemp("models")
    with contextlib.closing(Server(folder, models, "--threads", 2)) as started:
        assert {state for state, _ in started.index().values()} == {"READY"}, started.log
        yield started


def assert_dense_works(server, rows=3):
    x = np.random.default_rng(rows).integers(-9, 10, (rows, 64)).astype(np.float32)
    np.testing.assert_array_equal(server.infer("dense", x=x)["y"], x @ WEIGHTS)


def begin_endless_run(server):
    (pid,) = children(server)
    before = processor_seconds(pid)
    message = raw_request("looper", turns=np.int64([1 << 62]), x=np.float32([1]))
    call = server.raw.ModelInfer.future(message, timeout=PATIENCE)
    wait_until(lambda: processor_seconds(pid) > before + 0.05)
    return call, pid


def test_runs_of_many_shapes_at_once(server):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda rows: assert_dense_works(server, rows), [0, 5000, *range(1, 40)]))


@pytest.mark.parametrize("length", [0, 7, 50_000, 300_000])
@pytest.mark.parametrize("density", [0, 0.5, 1])
def test_output_shapes_that_depend_on_the_data(server, rng, length, density):
    wanted = rng.random(length) < density
    x = (wanted * rng.uniform(1, 2, length)).astype(np.float32)
    outputs = server.infer("finder", x=x, wanted=wanted)
    np.testing.assert_array_equal(outputs["where"], np.nonzero(x))
    np.testing.assert_array_equal(outputs["negated"], -x)
    np.testing.assert_array_equal(outputs["kept"], x[wanted])


@pytest.mark.parametrize("size", [16, 120_000])
def test_many_operands_of_every_type(server, rng, size):
    """At the larger size they are all on the heap, and too much for a channel's own memory."""
    types = [TYPES[i % len(TYPES)] for i in range(MANY)]
    arrays = [rng.integers(0, 100, size // each.itemsize).astype(each) for each in types]
    outputs = server.infer("doubler", **{f"x{i}": x for i, x in enumerate(arrays)})
    for i, x in enumerate(arrays):
        assert outputs[f"y{i}"].dtype == x.dtype
        np.testing.assert_array_equal(outputs[f"y{i}"], np.tile(x, 2))


def test_outputs_that_are_inputs_or_constants(server):
    x = np.float32([1.5, 2.5, 3.5])
    outputs = {name: y.tolist() for name, y in server.infer("echo", x=x).items()}
    assert outputs == {"y": [1, 2, 3], "x": [*x], "same": [*x], "w": [7, 8, 9]}


def test_a_run_that_fails_says_why_and_is_not_logged(server):
    log = server.log
    with failing("INVALID_ARGUMENT", "GatherElements", "Out of range"):
        server.infer("picker", x=np.float32([1, 2]), i=np.int64([2]))
    assert server.infer("picker", x=np.float32([1, 2]), i=np.int64([1]))["y"] == [2]
    assert server.log == log


def test_a_run_is_cancelled_and_then_nothing_spins(server):
    call, pid = begin_endless_run(server)
    assert_dense_works(server, 5000)
    call.cancel()
    wait_until(lambda: is_asleep(pid))
    assert children(server) == [pid]


def test_long_runs_of_one_model_get_past_one_that_does_not_end(server):
    def settle(_=None):
        return server.infer("looper", turns=np.int64([5000]), x=np.float32([1]))["y"]

    expected = settle()
    np.testing.assert_allclose(expected, np.sqrt(3 / 5000), rtol=0.01)
    call, pid = begin_endless_run(server)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(settle, range(6))) == [expected] * 6
    call.cancel()
    wait_until(lambda: is_asleep(pid))


def test_quick_runs_do_not_depend_on_what_else_is_in_flight(server, rng):
    def any_request():
        x, i = rng.normal(size=64).astype(np.float32), rng.integers(0, 70, 3)
        return [
            raw_request("dense", x=x[None]),
            raw_request("picker", x=x, i=i),  # of which some fail
            raw_request("finder", x=np.floor(x), wanted=x > 0),
            raw_request("echo", x=x[:3]),
            raw_request("looper", turns=np.int64([1]), x=x[:1]),
        ][rng.integers(5)]

    def begin(message):
        return server.raw.ModelInfer.future(message, timeout=PATIENCE)

    def outcome(call):
        return call.details() if call.exception() else call.result()

    messages = [any_request() for _ in range(100)]
    alone = [outcome(begin(each)) for each in messages]
    calls = [begin(each) for each in messages[:50]]
    endless = begin(raw_request("looper", turns=np.int64([1 << 62]), x=np.float32([1])))
    calls += [begin(each) for each in messages[50:]]
    assert [outcome(call) for call in calls] == alone
    assert endless.cancel()
    wait_until(lambda: is_asleep(*children(server)))


def test_models_are_loaded_again_after_a_crash(server):
    call, pid = begin_endless_run(server)
    os.kill(pid, signal.SIGKILL)
    assert call.exception().code().name == "UNAVAILABLE"
    assert_dense_works(server)


def test_a_model_that_the_runtime_refuses_leaves_the_last_good_one(server):
    nodes = [make_node("NoSuchOperator", ["x"], ["y"])]
    save(server.models / "dense.onnx", model(nodes, [port("x", [1])], [port("y", [1])]))
    wait_until(lambda: "NoSuchOperator" in server.log)
    assert_dense_works(server)


def await_shrinking(pid, most):
    if not is_sanitized(pid):
        wait_until(lambda: resident_bytes(pid) < most)


def test_a_model_is_loaded_once_and_freed_when_it_is_unloaded():
    weights = np.ones((2048, 3072), np.float32)
    with contextlib.closing(Server("models", {"wide.onnx": dense(weights)})) as server:
        (pid,) = children(server)
        loaded = resident_bytes(pid)
        for rows in range(1, 5):
            assert (server.infer("wide", x=np.ones((rows, 2048), np.float32))["y"] == 2048).all()
        assert resident_bytes(pid) < loaded + weights.nbytes / 2
        server.client.unload_model("wide")
        await_shrinking(pid, loaded - weights.nbytes / 2)


def test_working_memory_is_bounded_and_goes_back():
    with contextlib.closing(Server("models", {"fill.onnx": filler()}, "--memory=48M")) as server:
        (pid,) = children(server)
        idle = resident_bytes(pid)

        def fill(size):
            assert server.infer("fill", shape=np.int64([size // 4]))["y"] == size // 4

        for size in 48 * MIB, 1 << 50:
            with failing("RESOURCE_EXHAUSTED", f"{48 * MIB} bytes that the memory setting allows"):
                fill(size)
        fill(12 * MIB)
        fill(46 * MIB)  # only once the last one's region has gone
        await_shrinking(pid, idle + 16 * MIB)

        fill(46 * MIB)
        save(server.models / "dense.onnx", dense(np.ones((512, 512), np.float32)))
        server.client.load_model("dense")  # whose weights come on top of a full arena
        with failing("RESOURCE_EXHAUSTED", "the memory setting allows"):
            fill(48 * MIB)
        assert children(server) == [pid]
