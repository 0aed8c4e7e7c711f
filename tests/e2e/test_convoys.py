"""Quick runs of models cross to their process together. A mimic stands in for ONNX Runtime, and its
estimate makes any run count as quick until the model has been timed."""

import os
import signal

import numpy as np
import pytest
from harness import PATIENCE, wait_until
from inference import model, oip_grpc, port, raw_request, save
from mimic import Mimic, waiting
from onnx.helper import make_node

RIDERS = 40  # more than one convoy takes


def copier(length):
    """The mimic gives `x` as it is, or without its zeros if the length is open."""
    return model([make_node("Erf", ["x"], ["y"])], [port("x", [length])], [port("y", [length])])


class Queue:
    """Requests that wait behind a run which does not end."""

    def __init__(self, start_daemon, rng):
        for name, length in {"first": 1, "fixed": 5, "open": "n"}.items():
            save(f"models/{name}.onnx", copier(length))
        self.mimic = Mimic(start_daemon, "--models=models", name="onnxruntime", MEMORY="host")
        self._stub = oip_grpc.GRPCInferenceServiceStub(self.mimic.daemon.channel())
        self.mimic.break_("run", "spin")
        self.first = self._call("first", np.float32([1]))
        wait_until(lambda: self.mimic.calls("spinning"))

        self.calls, self._expected = [], []
        for i in range(RIDERS):
            name, length = ("open", rng.choice([0, 3, 1000])) if i % 3 else ("fixed", 5)
            x = rng.integers(0, 9, 50_000 if i == 35 else length).astype(np.float32)
            self.calls.append(self._call(name, x))
            self._expected.append(x[x != 0] if name == "open" else x)
            wait_until(lambda: waiting(self.mimic.daemon) == len(self.calls))

    def _call(self, name, x):
        return self._stub.ModelInfer.future(raw_request(name, x=x), timeout=PATIENCE)

    def assert_served(self):
        for call, expected in zip(self.calls, self._expected, strict=True):
            assert call.result().raw_output_contents == [expected.tobytes()]


@pytest.fixture
def queue(start_daemon, rng):
    return Queue(start_daemon, rng)


def test_each_request_gets_its_own_result(queue):
    queue.mimic.mend()
    queue.assert_served()


def test_a_late_convoy_is_cancelled_and_its_riders_run_alone(queue):
    queue.first.cancel()
    wait_until(lambda: queue.mimic.calls("cancelled") > 1)
    queue.mimic.mend()
    queue.assert_served()


def test_the_riders_of_a_stuck_convoy_do_not_wait_for_it(queue):
    """Nor do they keep their model, which the stuck run must not lose."""
    mimic = queue.mimic
    mimic.break_("run", "hang")
    queue.first.cancel()
    wait_until(lambda: mimic.calls("run") == 2 and waiting(mimic.daemon) == RIDERS)
    for call in queue.calls:
        call.cancel()
    wait_until(lambda: waiting(mimic.daemon) == 0)
    for name in "fixed", "open", "first":
        mimic.daemon.ctl("models", "--unload", name)
    wait_until(lambda: mimic.calls("release-plan") > 0)
    assert mimic.calls("release-plan") == 1
    mimic.mend()
    wait_until(lambda: mimic.calls("release-plan") == 3)


def test_the_riders_outlive_the_process(queue):
    mimic = queue.mimic
    mimic.break_("run", "hang")
    queue.first.cancel()
    wait_until(lambda: mimic.calls("run") == 2)
    os.kill(mimic.await_ready(), signal.SIGKILL)
    mimic.mend()
    queue.assert_served()
