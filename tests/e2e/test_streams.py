"""The Stream method: order, errors, chunks, back-pressure and endings."""

import signal

import numpy as np
from data_path import HALVE, MAX, MIB, Stream, catch_up, halved, pieces
from harness import PATIENCE, pb, refused, request, tensor, to_array, wait_until

INVALID_ARGUMENT, DEADLINE_EXCEEDED, RESOURCE_EXHAUSTED, INTERNAL = 3, 4, 8, 13


def tiny(value=1):
    return request(np.int32([value]), reduce=MAX, backend="cpu")


def announce(x, **step):
    """A request whose data is to follow."""
    message = request(tensor(x, data=b""), **step)
    message.chunked = True
    return message


def chunks(x, size):
    return [pb.ExecuteRequest(chunk=piece) for piece in pieces(x, size)]


def test_every_request_is_answered_before_the_stream_ends(daemon):
    requests = [tiny(value) for value in range(1000)]
    for value, message in enumerate(requests):
        message.id = value
    replies = daemon.stub.Stream(iter(requests), timeout=PATIENCE)
    answers = sorted((reply.id, int(to_array(reply.outputs[0]))) for reply in replies)
    assert answers == [(value, value) for value in range(1000)]
    assert list(daemon.stub.Stream(iter([]), timeout=PATIENCE)) == []


def test_replies_overtake_and_errors_end_one_request(start_gated, gate):
    with Stream(start_gated("--threads", 2, "--max-message", "64K").stub) as stream:
        stream.submit(1, gate.request())
        slow = gate.next_job()
        stream.submit(2, gate.request())
        gate.next_job().fail()
        assert stream.next() == pb.ExecuteResponse(
            id=2, error={"code": INTERNAL, "message": "backend gate: the gate slammed"}
        )
        for request_id, message, code in [
            (3, pb.ExecuteRequest(), INVALID_ARGUMENT),
            (4, request(np.ones(MIB, np.uint8), reduce=MAX), RESOURCE_EXHAUSTED),
            (2**64 - 1, tiny(), 0),
        ]:
            stream.submit(request_id, message)
            reply = stream.next()
            assert (reply.id, reply.error.code) == (request_id, code)
        slow.release()
        assert stream.next().id == 1


def test_a_damaged_message_ends_only_itself(daemon):
    method = daemon.channel().stream_stream(
        "/tensord.v1.Tensord/Stream", response_deserializer=pb.ExecuteResponse.FromString
    )
    damaged = pb.ExecuteRequest(id=7).SerializeToString() + b"\x0a\x7f"
    first, second = method(iter([damaged, tiny().SerializeToString()]), timeout=PATIENCE)
    assert (first.id, first.error.code) == (7, INVALID_ARGUMENT)
    assert to_array(second.outputs[0]) == 1


def test_chunks_both_ways(daemon, rng):
    x = rng.integers(0, 256, 5 * MIB + 2, np.uint8)
    with Stream(daemon.stub) as stream:
        stream.send(announce(x, pool=HALVE), *chunks(x[:MIB], MIB), *chunks(x[MIB:], 777_777))
        stream.close()
        first, *rest = stream.replies
    assert first.outputs[0] == tensor(halved(x), data=b"")
    assert [reply.chunk for reply in rest] == pieces(halved(x))


def test_bad_chunks_end_only_their_request(daemon):
    x, large = np.arange(8, dtype=np.uint8), np.zeros(2 * MIB, np.uint8)
    with Stream(daemon.stub) as stream:
        for messages, phrase in [
            ([announce(x, reduce=MAX), chunks(x, 5)[0]], "3 bytes short"),
            ([announce(x[:7], reduce=MAX), *chunks(x, 2)], "lack only 1"),
            ([announce(large, reduce=MAX), *chunks(large, MIB + 1)], f"at most {MIB}"),
            ([announce(x, reduce={"mode": 99}), *chunks(x, 2)], "mode is 99"),
            (chunks(x, 2), "after a request that lacks data"),
        ]:
            stream.send(*messages, announce(x, reduce=MAX), *chunks(x, 3))
            assert phrase in stream.next().error.message
            assert to_array(stream.next().outputs[0]) == 7
    with refused("INVALID_ARGUMENT", "only a request on a stream"):
        daemon.execute(announce(x, reduce=MAX))


def test_a_full_stream_is_held_back_alone(start_gated, gate):
    daemon = start_gated("--max-in-flight", 2, "--threads", 4)
    with Stream(daemon.stub) as stream, Stream(daemon.stub) as other:
        for tag in 1, 2, 3:
            stream.submit(tag, gate.request(tag))
        jobs = [gate.next_job(), gate.next_job()]
        catch_up(daemon.stub)
        other.submit(4, gate.request(4))
        jobs.append(gate.next_job())
        jobs[0].release()
        jobs.append(gate.next_job())
        assert [job.tag for job in jobs[2:]] == [4, 3]
        for job in jobs:
            job.release()
        assert {stream.next().id for _ in range(3)} == {1, 2, 3}


def test_a_request_past_its_timeout_never_runs(start_gated, gate):
    with Stream(start_gated("--threads", 1).stub) as stream:
        stream.submit(1, gate.request(1))
        job = gate.next_job()
        late = gate.request(2)
        late.timeout_seconds = 1e-9
        stream.submit(2, late)
        reply = stream.next()
        assert (reply.id, reply.error.code) == (2, DEADLINE_EXCEEDED)
        job.release()
        assert stream.next().id == 1


def test_cancelling_a_stream_cancels_its_work(start_gated, gate):
    daemon = start_gated("--threads", 2)
    with Stream(daemon.stub) as stream:
        for tag in range(5):
            stream.submit(tag, gate.request(tag))
        jobs = [gate.next_job(), gate.next_job()]
    for job in jobs:
        job.wait_for_cancel()
    daemon.assert_serves()


def test_draining_answers_what_has_started_and_ends_idle_streams(start_gated, gate):
    daemon = start_gated("--drain-seconds", 2 * PATIENCE)
    with Stream(daemon.stub) as busy, Stream(daemon.stub) as used, Stream(daemon.stub) as unused:
        used.submit(1, tiny())
        used.next()
        busy.submit(2, gate.request())
        job = gate.next_job()
        catch_up(daemon.stub)
        daemon.process.send_signal(signal.SIGTERM)
        wait_until(lambda: "draining" in daemon.log)
        for idle in used, unused:
            with refused("UNAVAILABLE", "stopping"):
                idle.next()
        job.release()
        assert busy.next().id == 2
        with refused("UNAVAILABLE"):
            busy.next()
        assert daemon.process.wait(PATIENCE) == 0
