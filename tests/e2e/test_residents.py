"""Resident tensors: Put, Get, List and Remove, views, and their use by ops."""

import numpy as np
import pytest
from data_path import HALVE, KIB, MAX, MIB, Feed, catch_up, get, halved, names, put, remove, upload
from harness import PATIENCE, pb, refused, request, tensor, to_array, wait_until


@pytest.fixture
def stub(daemon):
    def empty():
        for name in names(daemon.stub):
            remove(daemon.stub, name)

    empty()
    yield daemon.stub
    empty()


def resident(stored, *views, **fields):
    return pb.Tensor(resident=stored, views=views, **fields)


def storing(message, *stored):
    message.destinations.extend(pb.Destination(resident=name) for name in stored)
    return message


@pytest.mark.parametrize(
    ("shape", "chunk"),
    [((), 1), ((0, 3), 1), ((5, 7), 3), ((MIB // 4,), MIB), ((3, 300_001), 999_999)],
)
def test_a_tensor_comes_back_as_it_was_put(stub, rng, shape, chunk):
    x = rng.integers(-99, 99, shape, np.int32)
    assert put(stub, "x", x, size=chunk).tensor == tensor(x, "x", data=b"", resident="x")
    np.testing.assert_array_equal(get(stub, "x"), x, strict=True)


def test_chunks_carry_more_than_max_message(start_daemon, rng):
    stub = start_daemon("--max-message", "64K").stub
    x = rng.integers(0, 256, 5 * MIB, np.uint8)
    put(stub, "x", x)
    assert np.array_equal(get(stub, "x"), x)


def test_a_put_may_have_its_data_at_once_and_keeps_quantization(stub):
    given = tensor(np.int8([1, 2]), "q", quant={"scale": 0.5, "zero_point": -3})
    stub.Put(iter([pb.PutRequest(tensor=given), pb.PutRequest(chunk=b"")]))
    assert [reply.tensor for reply in stub.Get(pb.GetRequest(name="q"))] == [given]


def random_view(rng, x):
    """A View, and what it makes of x."""
    kind = rng.integers(5) if x.ndim and x.size else 0
    if kind == 1:
        index = rng.integers(-len(x), len(x))
        return {"index": index}, x[index]
    if kind == 2:
        begin, end = sorted(rng.integers(0, len(x), 2))
        if rng.integers(2):
            return {"range": {"begin": begin - len(x)}}, x[begin:]
        return {"range": {"begin": begin, "end": end}}, x[begin:end]
    if kind == 3:
        return {"as_matrix": True}, x.reshape(len(x), -1)
    if kind == 4:
        return {"reshape": {"dims": [x.shape[-1], 1, -1]}}, x.reshape(x.shape[-1], 1, -1)
    return {"as_vector": True}, x.reshape(-1)


def test_views_select_what_numpy_does(daemon, stub, rng):
    whole = rng.integers(-999, 999, (6, 5, 4, 3), np.int16)
    put(stub, "whole", whole)
    for _ in range(150):
        views, expected = [], whole
        for _ in range(rng.integers(1, 4)):
            view, expected = random_view(rng, expected)
            views.append(view)
        np.testing.assert_array_equal(get(stub, "whole", *views), expected, strict=True)
        assert daemon.compute(resident("whole", *views), reduce={"mode": "SUM"}) == expected.sum()


@pytest.mark.parametrize(
    ("given", "code", "phrase"),
    [
        (resident("x", {"index": 4}), "OUT_OF_RANGE", "index is 4; the first axis has 4 items"),
        (resident("x", {"index": -(2**63)}), "OUT_OF_RANGE", "the first axis has 4 items"),
        (resident("x", {"range": {"end": 5}}), "OUT_OF_RANGE", "end is 5"),
        (resident("x", {"range": {"begin": 3, "end": 2}}), "OUT_OF_RANGE", "before begin"),
        (resident("x", {"reshape": {"dims": [5]}}), "INVALID_ARGUMENT", "(5,)"),
        (resident("x", {"reshape": {"dims": [1] * 11}}), "INVALID_ARGUMENT", " 11"),
        (resident("x", {}), "INVALID_ARGUMENT", "views[0]"),
        (resident("x", *[{"as_vector": True}] * 17), "INVALID_ARGUMENT", "at most 16"),
        (resident("x", dtype="UINT8"), "INVALID_ARGUMENT", "no dtype"),
        (resident("x", data=b"1"), "INVALID_ARGUMENT", "must have none"),
        (resident("x y"), "INVALID_ARGUMENT", "letters, digits"),
        (resident("y"), "NOT_FOUND", "in memory only"),
        (tensor(np.uint8([1]), views=[{"index": 0}]), "INVALID_ARGUMENT", "only a resident input"),
    ],
)
def test_a_bad_reference_is_explained(daemon, stub, given, code, phrase):
    put(stub, "x", np.zeros((4, 2), np.uint8))
    with refused(code, phrase):
        daemon.compute(given, reduce=MAX)


def test_an_output_can_replace_its_own_input(daemon, stub, rng):
    x = rng.integers(0, 256, 2 * MIB, np.uint8)
    put(stub, "x", x)
    for _ in range(4):
        (output,) = daemon.execute(storing(request(resident("x"), pool=HALVE), "x")).outputs
        x = halved(x)
        assert output == tensor(x, data=b"", resident="x")
    assert np.array_equal(get(stub, "x"), x)


def test_a_stored_view_outlives_its_source(stub):
    put(stub, "rows", np.arange(6).reshape(3, 2))
    stub.Put(iter([pb.PutRequest(tensor=resident("rows", {"index": 1}, name="row"))]))
    remove(stub, "rows")
    assert list(get(stub, "row")) == [2, 3]


def test_a_failed_put_changes_nothing(stub):
    put(stub, "x", np.uint8([1]))
    first, *chunks = upload("x", np.zeros(8, np.uint8), 4)
    for messages, phrase in [
        ([], "no message"),
        (chunks, "tensor is not set"),
        ([first, chunks[0]], "4 bytes short"),
        ([first, *chunks, chunks[0]], "lack only 0"),
        ([first, pb.PutRequest(chunk=bytes(9))], "a chunk has 9 bytes"),
        ([first, *chunks, first], "must be a chunk"),
        (upload("x", np.uint8([2]), ttl=-1), "ttl_seconds is -1"),
        (upload("x", np.uint8([2]), ttl=np.nan), "ttl_seconds is nan"),
        (upload("", np.uint8([2])), "resident name"),
        (upload("x" * 129, np.uint8([2])), "resident name"),
    ]:
        with refused("INVALID_ARGUMENT", phrase):
            stub.Put(iter(messages), timeout=PATIENCE)

    feed = Feed(first, chunks[0])
    call = stub.Put.future(iter(feed))
    catch_up(stub)
    assert list(get(stub, "x")) == [1]
    call.cancel()
    feed.close()
    catch_up(stub)
    assert (names(stub), list(get(stub, "x"))) == (["x"], [1])


def test_a_full_store_refuses_and_evicts_nothing(start_daemon):
    daemon = start_daemon("--max-store", "100K", "--max-tensors", 3)
    stub, block = daemon.stub, np.ones(40 * KIB, np.uint8)
    for name in "aba":
        put(stub, name, block)
    with refused("RESOURCE_EXHAUSTED", "the store is full", "max-store allows 102400"):
        put(stub, "c", block)

    values_and_indices = request(np.uint8([1, 2]), pool=HALVE | {"indices": True})
    with refused("RESOURCE_EXHAUSTED", "max-tensors allows 3"):
        daemon.execute(storing(values_and_indices, "c", "d"))
    assert names(stub) == ["a", "b"]
    remove(stub, "b")
    daemon.execute(values_and_indices)
    assert [list(get(stub, name)) for name in "cd"] == [[2], [1]]


def test_time_to_live(stub):
    for name, ttl in ("brief", 0.05), ("long", 1000), ("renewed", 0.1), ("renewed", 0):
        put(stub, name, np.uint8(1), ttl=ttl)
    put(stub, "witness", np.uint8(1), ttl=0.1)
    wait_until(lambda: names(stub) == ["long", "renewed"])
    long, renewed = stub.List(pb.ListRequest()).residents
    assert 0 < long.ttl_seconds <= 1000
    assert renewed.ttl_seconds == 0
    with refused("NOT_FOUND", "time to live"):
        get(stub, "brief")


def test_tensors_expire_whatever_order_they_came_in(stub, rng):
    lives = {}
    for _ in range(120):
        name = f"t{rng.integers(40):02}"
        lives[name] = rng.choice([0, 0.1 * rng.random() + 0.01, 1000 + rng.random()])
        put(stub, name, np.uint8(1), ttl=lives[name])
    lasting = sorted(name for name, ttl in lives.items() if not 0 < ttl < 1)
    wait_until(lambda: names(stub) == lasting)


def test_names_are_private_to_an_identity(daemon, stub):
    stranger = daemon.connect(daemon.tcp_address)
    put(stub, "x", np.uint8([1]))
    assert names(stranger) == []
    for attempt in get, remove:
        with refused("NOT_FOUND"):
            attempt(stranger, "x")
    put(stranger, "x", np.uint8([2]))
    assert [list(get(each, "x")) for each in (daemon.connect(), stranger)] == [[1], [2]]
    remove(stranger, "x")


def test_a_tensor_in_use_can_be_removed_and_replaced(start_gated, gate):
    daemon = start_gated()
    put(daemon.stub, "x", np.full(MIB, 5, np.uint8))
    steps = [pb.Step(reduce=MAX, backend="gate"), pb.Step(inputs=["x"], reduce=MAX, backend="cpu")]
    message = pb.ExecuteRequest(inputs=[resident("x", name="x")], steps=steps)
    call = daemon.stub.Execute.future(message, timeout=PATIENCE)
    job = gate.next_job()
    remove(daemon.stub, "x")
    put(daemon.stub, "x", np.full(MIB, 6, np.uint8))
    job.release()
    assert to_array(call.result().outputs[0]) == 5


def test_a_request_that_fails_stores_nothing(start_gated, gate):
    daemon = start_gated()
    call = daemon.stub.Execute.future(storing(gate.request(), "y"), timeout=PATIENCE)
    gate.next_job().fail()
    assert call.code().name == "INTERNAL"
    assert names(daemon.stub) == []
