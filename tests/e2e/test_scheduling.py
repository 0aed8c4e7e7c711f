"""Order, deadlines, cancellation and draining, with a backend that the test holds up."""

import signal
import socket

import grpc
import numpy as np
import pytest
from data_path import catch_up
from harness import PATIENCE, refused, request, to_array, wait_until
from mimic import waiting


def submit(daemon, message, timeout=PATIENCE):
    return daemon.stub.Execute.future(message, timeout=timeout)


def await_queue(daemon, length):
    wait_until(lambda: waiting(daemon) == length)


def start(daemon, gate, **options):
    call = submit(daemon, gate.request(), **options)
    return call, gate.next_job()


def test_quicker_ops_finish_while_slow_ones_hold_every_thread(start_gated, gate):
    daemon = start_gated("--threads", 2)
    held = [start(daemon, gate) for _ in range(2)]
    for length in (4, 1 << 18):
        ones = np.ones(length, np.float32)
        assert daemon.compute(ones, reduce={"mode": "SUM"}) == length
    for call, job in held:
        assert not call.done()
        job.release()
        assert call.result().steps[0].backend == "gate"


def test_replies_come_in_order_of_completion(start_gated, gate):
    daemon = start_gated("--threads", 2)
    (first, first_job), (second, second_job) = start(daemon, gate), start(daemon, gate)
    second_job.release()
    assert to_array(second.result().outputs[0]) == 0
    assert not first.done()
    first_job.release()
    first.result()


@pytest.mark.parametrize("ending", ["cancel", "deadline"])
def test_queued_work_that_nobody_wants_never_runs(start_gated, gate, ending):
    daemon = start_gated("--threads", 1)
    running, job = start(daemon, gate)
    unwanted = submit(daemon, gate.request(tag=1), 0.1 if ending == "deadline" else PATIENCE)
    if ending == "cancel":
        await_queue(daemon, 1)
        assert unwanted.cancel()
    else:
        assert unwanted.code() == grpc.StatusCode.DEADLINE_EXCEEDED
    catch_up(daemon.stub)
    await_queue(daemon, 0)
    wanted = submit(daemon, gate.request(tag=2))
    await_queue(daemon, 1)

    job.release()
    job = gate.next_job()
    assert job.tag == 2
    job.release()
    assert running.result().outputs == wanted.result().outputs


def test_cancel_reaches_running_work(start_gated, gate):
    daemon = start_gated()
    call, job = start(daemon, gate)
    call.cancel()
    job.wait_for_cancel()
    daemon.assert_serves()


def test_closing_the_connection_cancels_running_work(start_gated, gate):
    daemon = start_gated()
    with daemon.channel() as channel:
        call = channel.unary_unary("/tensord.v1.Tensord/Execute").future(
            gate.request().SerializeToString()
        )
        job = gate.next_job()
    job.wait_for_cancel()
    assert call.code() == grpc.StatusCode.CANCELLED


def test_a_backend_failure_ends_only_its_call(start_gated, gate):
    daemon = start_gated()
    call, job = start(daemon, gate)
    job.fail()
    with refused("INTERNAL", "backend gate", "the gate slammed"):
        call.result()
    daemon.assert_serves()


def test_a_storm_of_cancels_leaks_no_memory_budget(start_daemon, rng):
    daemon = start_daemon("--memory", "64M")
    messages = [
        request(np.ones(length, np.float32), reduce={"mode": "LOGSUMEXP"})
        for length in (1, 1 << 12, 1 << 18)
    ]
    for _ in range(20):
        calls = [
            submit(daemon, messages[rng.integers(3)], rng.choice([0.001, 0.005, PATIENCE]))
            for _ in range(15)
        ]
        for index in rng.permutation(len(calls))[:10]:
            calls[index].cancel()
        assert {call.code().name for call in calls} <= {"OK", "CANCELLED", "DEADLINE_EXCEEDED"}

    large = request(np.ones(28 << 20, np.uint8), reduce={"mode": "MAX"})
    wait_until(lambda: submit(daemon, large).code() == grpc.StatusCode.OK)


def test_sigterm_finishes_running_and_queued_work(start_gated, gate):
    daemon = start_gated("--threads", 1)
    running, job = start(daemon, gate)
    queued = submit(daemon, gate.request())
    await_queue(daemon, 1)
    daemon.process.send_signal(signal.SIGTERM)
    wait_until(lambda: "draining" in daemon.log)
    with socket.socket(socket.AF_UNIX) as latecomer, pytest.raises(FileNotFoundError):
        latecomer.connect(str(daemon.path))

    job.release()
    gate.next_job().release()
    assert running.result().outputs == queued.result().outputs
    assert daemon.process.wait(PATIENCE) == 0


@pytest.mark.parametrize("cause", ["drain-seconds", "second signal"])
def test_draining_can_be_cut_short(start_gated, gate, cause):
    daemon = start_gated("--drain-seconds", 0 if cause == "drain-seconds" else 2 * PATIENCE)
    call, job = start(daemon, gate)
    daemon.process.send_signal(signal.SIGTERM)
    if cause == "second signal":
        wait_until(lambda: "draining" in daemon.log)
        daemon.process.send_signal(signal.SIGINT)
    job.wait_for_cancel()
    assert call.code().name in {"UNAVAILABLE", "CANCELLED"}
    assert daemon.process.wait(PATIENCE) == 0
