"""The memory budget: admission, fairness between connections, and giving memory back."""

import contextlib
import resource
from pathlib import Path

import numpy as np
import pytest
from data_path import (
    HALVE,
    KIB,
    MAX,
    MIB,
    Feed,
    Registrar,
    Stream,
    catch_up,
    get,
    memory_file,
    put,
    remove,
    spread,
    status,
    upload,
)
from harness import PATIENCE, pb, pb_grpc, refused, request, to_array, wait_until
from operating import figures


def holding(size):
    """A request that holds `size` bytes while it is at the gate."""
    return spread(size, 0, pb.Step(reduce=MAX, backend="gate"))


def needing(size):
    return spread(size, 1, pb.Step(reduce=MAX, backend="cpu"))


def submit(stub, message, timeout=PATIENCE):
    """Calls keep their order only once the channel is connected."""
    stub.ListBackends(pb.ListBackendsRequest(), timeout=PATIENCE)
    call = stub.Execute.future(message, timeout=timeout)
    catch_up(stub)
    return call


def is_sanitized(daemon):
    return "san.so" in Path(f"/proc/{daemon.process.pid}/maps").read_text()


def tensor_pages(daemon):
    return status(daemon, "RssShmem")


def test_a_request_waits_for_memory_and_small_ones_pass_it(start_gated, gate):
    daemon = start_gated("--memory", "16M")
    first = submit(daemon.connect(), holding(10 * MIB))
    job = gate.next_job()
    second = submit(daemon.stub, needing(10 * MIB))
    daemon.assert_serves()
    assert not second.done()
    job.release()
    first.result()
    assert to_array(second.result().outputs[0]) == 1


@pytest.mark.parametrize("ending", ["max-wait", "deadline", "cancel"])
def test_a_wait_for_memory_ends(start_gated, gate, ending):
    daemon = start_gated("--memory", "16M", "--max-wait", 0 if ending == "max-wait" else PATIENCE)
    first = submit(daemon.connect(), holding(10 * MIB))
    job = gate.next_job()
    second = submit(daemon.stub, needing(10 * MIB), 0.1 if ending == "deadline" else PATIENCE)
    if ending == "max-wait":
        with refused("RESOURCE_EXHAUSTED", "max-wait has passed", "memory setting allows 16777216"):
            second.result()
    else:
        assert second.cancel() if ending == "cancel" else second.code().name == "DEADLINE_EXCEEDED"
    catch_up(daemon.stub)
    daemon.execute(needing(4 * MIB))  # which would have waited behind it
    job.release()
    first.result()


def test_resident_tensors_count_against_the_budget(start_daemon):
    daemon = start_daemon("--memory", "16M")
    put(daemon.stub, "x", np.zeros(10 * MIB, np.uint8))
    with refused("RESOURCE_EXHAUSTED", "memory setting leaves"):
        daemon.execute(needing(6 * MIB))
    remove(daemon.stub, "x")
    daemon.execute(needing(14 * MIB))


def test_a_declared_size_that_cannot_fit_is_refused_unread(start_daemon):
    daemon = start_daemon("--memory", "16M", "--max-wait", 2 * PATIENCE)
    silent = Feed()
    method = daemon.channel().stream_unary("/tensord.v1.Tensord/Execute")
    with refused("RESOURCE_EXHAUSTED", f"{16 * MIB} bytes are needed", "memory setting"):
        method(iter(silent), PATIENCE, [("tensord-bytes", str(16 * MIB))])
    silent.close()


def test_a_flood_gets_only_its_share_of_memory(start_gated, gate):
    daemon = start_gated("--memory", "32M", "--threads", 16)
    flooder = daemon.connect()
    flood = [submit(flooder, holding(4 * MIB)) for _ in range(12)]
    jobs = [gate.next_job() for _ in range(3)]
    daemon.execute(needing(16 * MIB))
    for _ in flood:
        (jobs.pop() if jobs else gate.next_job()).release()
    assert {call.code().name for call in flood} == {"OK"}


def test_connections_take_turns_in_a_lane(start_gated, gate):
    daemon = start_gated("--threads", 1, "--max-queue", 6)
    flooder = daemon.connect()
    flood = [submit(flooder, gate.request(1))]
    job = gate.next_job()
    for count in range(1, 7):
        flood.append(flooder.Execute.future(gate.request(1), timeout=PATIENCE))
        wait_until(lambda count=count: figures(daemon).waiting_requests == count)
    others = [daemon.stub.Execute.future(gate.request(2), timeout=PATIENCE) for _ in range(2)]
    assert [call.code().name for call in flood[-2:]] == ["RESOURCE_EXHAUSTED"] * 2
    order = []
    for _ in range(6):
        job.release()
        job = gate.next_job()
        order.append(job.tag)
    job.release()
    assert order == [1, 2, 1, 2, 1, 1]
    assert {call.code().name for call in others + flood[:-2]} == {"OK"}


def test_idle_streams_hold_nothing(start_daemon):
    daemon = start_daemon("--memory", "16M", "--receive-slots", 2, "--max-stall", 2 * PATIENCE)
    with contextlib.ExitStack() as stack:
        for _ in range(3):
            stream = stack.enter_context(Stream(daemon.stub))
            stream.submit(1, request(np.ones(2 * MIB, np.uint8), reduce=MAX))
            assert not stream.next().HasField("error")
        catch_up(daemon.stub)
        daemon.execute(needing(14 * MIB))


@pytest.mark.parametrize("trickle", [False, True])
def test_a_stalled_upload_gives_way(start_daemon, trickle):
    daemon = start_daemon("--memory", "16M", "--max-stall", 1)
    uploader = daemon.connect()
    feed = Feed(*upload("x", np.zeros(10 * MIB, np.uint8))[:2])
    stalled = uploader.Put.future(iter(feed), timeout=PATIENCE)
    wait_until(lambda: tensor_pages(daemon) >= MIB)
    waiting = daemon.stub.Execute.future(needing(10 * MIB), timeout=PATIENCE)

    def is_served():
        feed.send(*[pb.PutRequest(chunk=b"x")] * trickle)
        return waiting.done()

    wait_until(is_served)
    waiting.result()
    assert stalled.code().name in {"RESOURCE_EXHAUSTED", "CANCELLED"}
    feed.close()


def test_an_unread_reply_gives_way(start_daemon):
    daemon = start_daemon("--memory", "64M", "--max-stall", 1)
    with Stream(daemon.connect()) as deaf:
        message = spread(50 * MIB, 1)
        message.chunked = True
        deaf.send(message)
        wait_until(lambda: tensor_pages(daemon) >= 50 * MIB)
        daemon.execute(needing(50 * MIB))


def test_an_unread_reply_does_not_pin_a_removed_tensor(start_daemon):
    daemon = start_daemon("--memory", "64M", "--max-stall", 1)
    x = np.ones(40 * MIB, np.uint8)
    put(daemon.stub, "x", x)
    unread = daemon.connect().Get(pb.GetRequest(name="x"))
    next(unread)
    remove(daemon.stub, "x")
    put(daemon.stub, "y", x)


def test_tensors_and_regions_leave_descriptors_for_connections(start_daemon):
    daemon = start_daemon()
    resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (128, 128))
    for index in range(150):
        put(daemon.stub, f"t{index}", np.full(256 * KIB, index, np.uint8))
    with Registrar(daemon) as registrar, memory_file(1) as fd:
        assert "limit on open files" in [registrar.offer(fd)[2] for _ in range(150)][-1]
        assert (get(daemon.connect(), "t149") == 149).all()


def test_bursts_stay_within_the_budget_and_are_given_back(start_daemon):
    budget = 128 * MIB
    daemon = start_daemon("--memory", budget, "--max-wait", PATIENCE, "--max-stall", PATIENCE)
    daemon.assert_serves()
    idle = status(daemon, "VmRSS")
    message = request(
        np.ones(8 * MIB, np.uint8), pool={"mode": "MAX", "kernel": [2]}
    ).SerializeToString()
    for metadata in [], [("tensord-bytes", str(len(message)))]:
        channels = [daemon.channel() for _ in range(32)]
        methods = [channel.unary_unary("/tensord.v1.Tensord/Execute") for channel in channels]
        calls = [method.future(message, PATIENCE, metadata) for method in methods]
        assert {call.code().name for call in calls} == {"OK"}
        assert tensor_pages(daemon) <= budget
        for channel in channels:
            channel.close()
    wait_until(lambda: tensor_pages(daemon) == 0)
    if not is_sanitized(daemon):  # whose allocator keeps what is freed
        assert status(daemon, "VmHWM") <= 1.25 * budget
        wait_until(lambda: status(daemon, "VmRSS") <= idle + 8 * MIB)


def test_an_expired_tensor_is_given_back_unasked(start_daemon):
    daemon = start_daemon()
    x = np.ones(512 * KIB, np.uint8)
    put(daemon.stub, "x", x)
    assert tensor_pages(daemon) > 0
    put(daemon.stub, "x", x, ttl=0.05)
    wait_until(lambda: tensor_pages(daemon) == 0)


def start_something(stub, rng):
    """A call of some kind, which may well be refused."""
    x = np.ones(rng.choice([8, 100 * KIB, 3 * MIB]), np.uint8)
    name, timeout = rng.choice(list("abcd")), rng.choice([0.002, 0.02, PATIENCE])
    kind = rng.integers(5)
    if kind == 0:
        return stub.Put.future(iter(upload(name, x, ttl=rng.choice([0, 0.01]))), timeout=timeout)
    if kind == 1:
        return stub.Get(pb.GetRequest(name=name), timeout=timeout)
    if kind == 2:
        return stub.Remove.future(pb.RemoveRequest(name=name), timeout=timeout)
    stored = request(pb.Tensor(resident=name), pool=HALVE)
    stored.destinations.add(resident=rng.choice(list("abcd")))
    requests = [stored, request(x, pool=HALVE), spread(5 * MIB, 1)]
    if kind == 3:
        return stub.Execute.future(requests[rng.integers(3)], timeout=timeout)
    requests[2].chunked = True
    return stub.Stream(iter([requests[i] for i in rng.integers(3, size=6)]), timeout=timeout)


def test_a_storm_of_every_call_leaks_nothing(start_daemon, rng):
    """The daemon also exits with a failure if any of its budget is still held."""
    daemon = start_daemon("--memory", "24M", "--max-in-flight", 3, "--receive-slots", 4)
    for _ in range(12):
        channels = [daemon.channel() for _ in range(3)]
        calls = [start_something(pb_grpc.TensordStub(each), rng) for each in channels * 6]
        for index in rng.permutation(len(calls)):
            if rng.integers(3) == 0:
                calls[index].cancel()
            daemon.stub.List(pb.ListRequest(), timeout=PATIENCE)
        for channel in channels:
            channel.close()

    def has_all_its_memory():
        for name in "abcd":
            daemon.stub.Remove.future(pb.RemoveRequest(name=name)).code()
        return submit(daemon.stub, needing(22 * MIB)).code().name == "OK"

    wait_until(has_all_its_memory)
