"""Right answers while things go wrong. TENSORD_SOAK is the number of requests in the soak."""

import collections
import concurrent.futures
import contextlib
import itertools
import os
import random
import resource
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path

import data_path
import grpc
import inference
import numpy as np
import pytest
import workload
from harness import BUILD, PATIENCE, Daemon, plugin_folder, request, to_array, wait_until
from mimic import Mimic, children

SOAK = int(os.environ.get("TENSORD_SOAK", "12000"))


@pytest.fixture
def models():
    for name, content in workload.MODELS.items():
        inference.save(f"models/{name}", content)
    return "--models", Path("models").resolve()


def holdings(daemon):
    """Descriptors, threads and mappings."""
    process = Path(f"/proc/{daemon.process.pid}")
    shared = (process / "maps").read_text().count("memfd:")
    return len(os.listdir(process / "fd")), len(os.listdir(process / "task")), shared


def play(players, requests):
    """Until so many more have ended. Gives the count of each ending so far."""

    def go_on(player):
        end = player.endings.total() + requests / len(players)
        while player.endings.total() < end:
            player.play()

    with concurrent.futures.ThreadPoolExecutor(len(players)) as threads:
        list(threads.map(go_on, players))
    return sum((player.endings for player in players), collections.Counter())


class Saboteur(contextlib.AbstractContextManager):
    """Does each kind of harm in turn, on a thread of its own."""

    def __init__(self, mimic):
        self.mimic, self.daemon, self.random = mimic, mimic.daemon, random.Random(1)
        self.rounds, self._ending = 0, threading.Event()
        self._done = concurrent.futures.ThreadPoolExecutor(1).submit(self._go_on)

    def __exit__(self, *_):
        self._ending.set()
        self._done.result()

    def _go_on(self):
        harms = self.die_in_upload, self.freeze_reading, self.cancel, self.kill_backend, self.reload
        while not (self._ending.is_set() and self.rounds):
            for harm in harms:
                harm()
                time.sleep(0.02)
            self.rounds += 1

    @contextlib.contextmanager
    def _severed_connection(self):
        """A stub whose bytes pass a relay, which is killed as a client would be."""
        with socket.socket(socket.AF_UNIX) as listener, socket.socket(socket.AF_UNIX) as far:
            Path("relay").unlink(missing_ok=True)
            listener.bind("relay")
            listener.listen()
            far.connect(str(self.daemon.path))
            with self.daemon.channel(f"unix:{Path('relay').resolve()}") as channel:
                connected = grpc.channel_ready_future(channel)
                with listener.accept()[0] as near:
                    ends = (near, far), (far, near)
                    relays = [
                        subprocess.Popen("cat", stdin=a, stdout=b, stderr=subprocess.DEVNULL)
                        for a, b in ends
                    ]
                far.close()
                try:
                    connected.result(PATIENCE)
                    yield self.daemon.connect(channel=channel), relays
                finally:
                    for relay in relays:
                        relay.kill()
                        relay.wait()

    def die_in_upload(self):
        feed = data_path.Feed(*data_path.upload("half", np.ones(3 << 20, np.uint8))[:-1])
        with self._severed_connection() as (stub, relays):
            upload = stub.Put.future(iter(feed))
            time.sleep(self.random.random() / 100)
            for relay in relays:
                relay.kill()
            assert upload.exception(PATIENCE).code().name in ("UNAVAILABLE", "CANCELLED")
        feed.close()
        assert "half" not in data_path.names(self.daemon.stub)

    def freeze_reading(self):
        with self._severed_connection() as (stub, relays):
            relays[1].send_signal(signal.SIGSTOP)
            calls = [stub.Execute.future(data_path.spread(4 << 20, 1)) for _ in range(3)]
            time.sleep(0.05)
            assert not any(call.done() for call in calls)

    def cancel(self):
        cards = self.random.choices(workload.CARDS[:-2], k=40)
        execute = self.daemon.stub.Execute.future
        calls = [execute(card.message, timeout=self.random.random() / 200) for card in cards]
        for call in calls[::2]:
            call.cancel()
        for card, call in zip(cards, calls, strict=True):
            if call.code().name == "OK":
                assert np.array_equal(to_array(call.result().outputs[0]), card.answer)
            else:
                assert call.code().name in ("CANCELLED", "DEADLINE_EXCEEDED")

    def kill_backend(self):
        self.mimic.entry()
        for pid in children(self.daemon):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def reload(self):
        name = self.random.choice(list(workload.MODELS))
        inference.save(f"models/{name}", workload.MODELS[name])
        self.daemon.process.send_signal(signal.SIGHUP)


def test_soak(start_daemon, models):
    # A sanitizer would otherwise keep what is freed.
    env = {"ASAN_OPTIONS": "quarantine_size_mb=1"}
    mimic = Mimic(start_daemon, *models, "--memory", "256M", "--threads", 2, env=env)
    daemon = mimic.daemon
    workload.prepare(daemon)
    players = [workload.Player(daemon, seed) for seed in range(3)]
    began, samples = time.monotonic(), []
    for _ in range(4):
        with Saboteur(mimic):
            endings = play(players, SOAK // 4)
        assert set(endings) == {"right"}
        samples.append((data_path.status(daemon, "RssAnon") >> 20, *holdings(daemon)))
    print(f"{endings} in {time.monotonic() - began:.0f} s; MiB, descriptors, threads, mappings:")
    print(*samples)

    # Threads start on first need, and a few buffers are kept for reuse.
    for first, last, slack in zip(samples[0], samples[-1], (32, 24, 12, 24), strict=True):
        assert last <= first + slack, samples


def test_a_thousand_connections(start_daemon):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    daemon = start_daemon()
    daemon.assert_serves()
    before = holdings(daemon)[0]
    channels = [daemon.channel() for _ in range(1000)]
    stubs = [daemon.connect(channel=channel) for channel in channels]
    for i, stub in enumerate(stubs):
        reply = stub.Execute(request(np.int32([i, 1]), reduce={"mode": "SUM"}), timeout=PATIENCE)
        assert to_array(reply.outputs[0]) == i + 1
    assert holdings(daemon)[0] >= before + 1000
    for channel in channels:
        channel.close()
    wait_until(lambda: holdings(daemon)[0] <= before)


def test_without_descriptors_it_serves_those_it_has_and_then_recovers(start_daemon, models):
    daemon = start_daemon(*models)
    workload.prepare(daemon)
    player = workload.Player(daemon, 0)
    player.play()
    limit = holdings(daemon)[0] + 8
    before = resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (limit, before[1]))
    with contextlib.ExitStack() as idlers:
        for _ in range(30):
            idlers.enter_context(socket.socket(socket.AF_UNIX)).connect(str(daemon.path))
        wait_until(lambda: holdings(daemon)[0] >= limit - 1)
        player.uses_descriptors = False
        assert set(play([player], 1000)) == {"right"}
    assert set(play([workload.Player(daemon, 1)], 500)) == {"right"}
    resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, before)


def test_failing_allocations_fail_only_their_requests(models):
    period = np.memmap("period", np.uint32, "w+", shape=1)
    program = BUILD / "tests/starved/tensord-starved"
    flags = "--plugin-dir", plugin_folder(Path("plugins")), *models
    with contextlib.closing(Daemon(*flags, env={"STARVE": "period"}, program=program)) as daemon:
        workload.prepare(daemon)
        seeds = itertools.count()
        for period[0] in (300, 30, 7):
            for _ in range(max(SOAK // 6000, 1)):
                daemon.process.send_signal(signal.SIGHUP)
                endings = play([workload.Player(daemon, next(seeds)) for _ in range(2)], 500)
                assert set(endings) <= {"right", "RESOURCE_EXHAUSTED", "UNAVAILABLE"}, endings
        assert endings["RESOURCE_EXHAUSTED"] > 0
        period[0] = 0
        assert set(play([workload.Player(daemon, 0)], 500)) == {"right"}
