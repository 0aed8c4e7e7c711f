"""How `auto` chooses. The cpu here is a mimic too, which sleeps, so that a device can be faster.

Load on the machine can delay a move to a faster device, so tests wait for that. What must never
happen does not depend on it."""

import os
import signal
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import pytest
from data_path import KIB, get, put
from harness import PATIENCE, pb, refused, request, tensor, to_array, wait_until
from mimic import Mimic, children, waiting

CPU_SECONDS = 0.02
X = (np.arange(300 * KIB) % 251).astype(np.uint8)
RESIDENT = pb.Tensor(resident="x")


@pytest.fixture
def start_rivals(start_daemon):
    """Keywords are the variables of the mimic that poses as a GPU."""

    def start(*flags, **variables):
        Path("cpu-controls").mkdir()
        slow = {
            "KIND": "cpu",
            "MEMORY": "host",
            "CONCURRENCY": 0,
            "SECONDS": CPU_SECONDS,
            "run": CPU_SECONDS,
            "FOLDER": Path("cpu-controls").resolve(),
        }
        variables = {f"mimic_{key}": value for key, value in variables.items()}
        return Mimic(start_daemon, "--threads", 1, *flags, as_cpu=slow, **variables)

    return start


def add(amount, **step):
    return pb.Step(binary={"mode": "ADD", "scalar": amount}, **step)


def backends_of(daemon, *steps, source=X):
    """Runs additions, checks their sum, and says where they ran."""
    steps = steps or [add(1)]
    source = source if isinstance(source, pb.Tensor) else tensor(source)
    reply = daemon.execute(pb.ExecuteRequest(inputs=[source], steps=steps))
    total = sum(int(step.binary.scalar) for step in steps)
    assert np.array_equal(to_array(reply.outputs[0]), X + np.uint8(total))
    return " ".join(step.backend for step in reply.steps)


def await_choice(expected, daemon, *steps, **options):
    wait_until(lambda: backends_of(daemon, *steps, **options) == expected)


def test_work_moves_to_a_faster_device_and_never_waits_for_it(start_rivals):
    gpu = start_rivals()
    for call in ("open", "prepare", "run"):
        gpu.break_(call, "hang")
    for call in ("open", "prepare", "run"):
        wait_until(lambda call=call: backends_of(gpu.daemon) == "cpu" and gpu.calls(call) == 1)
        assert backends_of(gpu.daemon) == "cpu"
        (gpu.folder / f"{call}.hang").unlink()
    await_choice("mimic", gpu.daemon)
    assert gpu.calls("open") == 1


def test_work_comes_back_when_the_device_slows_down(start_rivals):
    gpu = start_rivals()
    await_choice("mimic", gpu.daemon)
    gpu.break_("run", "dawdle")
    await_choice("cpu", gpu.daemon)


def test_a_slower_device_gets_a_few_trials_and_no_request(start_rivals):
    gpu = start_rivals(run=25 * CPU_SECONDS)
    gpu.await_ready()

    def is_tried():
        assert backends_of(gpu.daemon) == "cpu"
        return gpu.calls("run") > 0

    wait_until(is_tried)
    assert {backends_of(gpu.daemon) for _ in range(20)} == {"cpu"}
    assert gpu.calls("run") < 10


def test_a_stuck_trial_does_not_hold_up_an_exit(start_rivals):
    gpu = start_rivals()
    gpu.await_ready()
    gpu.break_("run", "hang")
    wait_until(lambda: backends_of(gpu.daemon) == "cpu" and gpu.calls("run") == 1)
    gpu.daemon.process.terminate()
    assert gpu.daemon.process.wait(PATIENCE) == 0


def test_a_software_renderer_runs_only_what_is_pinned_to_it(start_rivals):
    gpu = start_rivals(KIND="emulated")
    for _ in range(3):
        assert backends_of(gpu.daemon, add(1, backend="mimic")) == "mimic"
    assert {backends_of(gpu.daemon) for _ in range(10)} == {"cpu"}
    assert gpu.calls("run") == 3


def test_light_work_starts_no_driver(start_daemon):
    daemon = Mimic(start_daemon).daemon
    for _ in range(50):
        daemon.assert_serves()
    assert children(daemon) == []


def test_a_slow_link_pays_only_for_resident_data_and_long_graphs(start_rivals):
    gpu = start_rivals(upload=3 * CPU_SECONDS)
    for _ in range(3):
        backends_of(gpu.daemon, add(1, backend="mimic"))
    assert backends_of(gpu.daemon) == "cpu"
    await_choice(" ".join(["mimic"] * 8), gpu.daemon, *[add(1)] * 8)
    put(gpu.daemon.stub, "x", X)
    await_choice("mimic", gpu.daemon, source=RESIDENT)


def test_a_backlog_spills_over_to_the_slower_device(start_rivals):
    gpu = start_rivals(run=CPU_SECONDS / 4)
    await_choice("mimic", gpu.daemon)
    gpu.break_("run", "hang")
    pinned = pb.ExecuteRequest(inputs=[tensor(X[:1])], steps=[add(1, backend="mimic")])
    runs = gpu.calls("run")
    held = [gpu.daemon.stub.Execute.future(pinned, timeout=PATIENCE) for _ in range(20)]
    wait_until(lambda: gpu.calls("run") > runs and waiting(gpu.daemon) >= len(held) - 1)
    assert backends_of(gpu.daemon) == "cpu"
    gpu.mend()
    assert {call.result().steps[0].backend for call in held} == {"mimic"}


def test_a_pinned_request_waits_for_its_backend_and_holds_up_nobody(start_daemon):
    gpu = Mimic(start_daemon)
    gpu.break_("open", "hang")
    message = request(X, reduce={"mode": "MAX"}, backend="mimic")
    patient = gpu.daemon.stub.Execute.future(message, timeout=PATIENCE)
    wait_until(lambda: gpu.calls("open") == 1)
    with refused("DEADLINE_EXCEEDED"):
        gpu.daemon.stub.Execute(message, timeout=0.05)
    gpu.daemon.assert_serves()
    gpu.mend()
    assert to_array(patient.result().outputs[0]) == X.max()


@pytest.mark.parametrize(
    ("call", "fault", "code"),
    [
        *[(call, "fail", "INTERNAL") for call in ("allocate", "upload", "run", "download")],
        ("run", "quit", "CANCELLED"),
    ],
)
def test_a_device_that_fails_costs_no_request(start_rivals, call, fault, code):
    gpu = start_rivals()
    steps = [add(1)] * 3
    await_choice("mimic mimic mimic", gpu.daemon, *steps)
    gpu.break_(call, fault)
    assert backends_of(gpu.daemon, *steps) == "cpu cpu cpu"
    with refused(code, "backend mimic", f"{call} failed"):
        backends_of(gpu.daemon, add(1, backend="mimic"))


def test_no_auto_request_waits_behind_a_pinned_one_for_a_restart(start_rivals):
    gpu = start_rivals()
    daemon = gpu.daemon
    await_choice("mimic", daemon)
    pid, runs = gpu.await_ready(), gpu.calls("run")
    gpu.break_("run", "hang")
    gpu.break_("open", "hang")
    with ThreadPoolExecutor() as pool:
        pool.submit(backends_of, daemon, add(1, backend="mimic"))
        wait_until(lambda: gpu.calls("run") > runs)
        pinned = pool.submit(backends_of, daemon, add(1, backend="mimic"))
        wait_until(lambda: waiting(daemon) == 1)
        auto = pool.submit(backends_of, daemon)
        wait_until(lambda: auto.done() or waiting(daemon) == 2)  # under load, the cpu may win
        os.kill(pid, signal.SIGKILL)
        assert auto.result() == "cpu"
        gpu.mend()
        assert pinned.result() == "mimic"


def test_a_driver_that_crashed_in_its_first_start_gets_another(start_rivals):
    gpu = start_rivals()
    gpu.break_("open", "crash")
    wait_until(lambda: backends_of(gpu.daemon) == "cpu" and "signal 9" in gpu.daemon.log)
    gpu.mend()
    await_choice("mimic", gpu.daemon)


@pytest.mark.parametrize("call", ["validate", "prepare"])
def test_a_job_that_kills_the_driver_is_given_up(start_rivals, call):
    gpu = start_rivals()
    gpu.await_ready()
    gpu.break_(call, "crash")
    wait_until(lambda: backends_of(gpu.daemon) == "cpu" and gpu.calls(call) == 3)
    wait_until(lambda: gpu.calls("open") == 4)
    gpu.await_ready()
    assert {backends_of(gpu.daemon) for _ in range(5)} == {"cpu"}
    assert gpu.calls(call) == 3


def test_a_rerun_finds_its_inputs_although_their_cells_could_have_been_reused(start_rivals):
    gpu = start_rivals()
    steps = [add(1), add(2, backend="cpu"), add(4, backend="cpu"), add(1)]
    await_choice("mimic cpu cpu mimic", gpu.daemon, *steps)
    pid, log, hang = gpu.await_ready(), Path("cpu-controls/log"), Path("cpu-controls/run.hang")
    runs = log.read_text().count("run")
    hang.touch()
    with ThreadPoolExecutor() as pool:
        call = pool.submit(backends_of, gpu.daemon, *steps)
        wait_until(lambda: log.read_text().count("run") > runs)
        os.kill(pid, signal.SIGKILL)
        hang.unlink()
        assert call.result().endswith("cpu cpu cpu")  # the first too, unless only it had left


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_losing_the_process_under_load_loses_no_auto_request(start_rivals, blow):
    gpu = start_rivals(run=CPU_SECONDS / 20)
    put(gpu.daemon.stub, "x", X)
    seen, is_over = [], False

    def load(source, backend):
        while not is_over:
            try:
                seen.append(backends_of(gpu.daemon, *[add(3, backend=backend)] * 3, source=source))
            except grpc.RpcError as error:
                if backend == "auto" or error.code() != grpc.StatusCode.UNAVAILABLE:
                    raise

    with ThreadPoolExecutor(4) as pool:
        kinds = [(X, "auto"), (X, "auto"), (RESIDENT, "auto"), (RESIDENT, "mimic")]
        loads = [pool.submit(load, *kind) for kind in kinds]
        try:
            for blows in range(1, 4):
                pid = gpu.await_ready()
                seen.clear()
                wait_until(lambda: "mimic mimic mimic" in seen or any(map(Future.done, loads)))
                await_choice("mimic mimic mimic", gpu.daemon, *[add(3)] * 3)
                os.kill(pid, blow)
                wait_until(lambda blows=blows: gpu.calls("open") > blows)
        finally:
            is_over = True
    for each in loads:
        each.result()
    assert np.array_equal(get(gpu.daemon.stub, "x"), X)
