"""Limits from both sides, and small requests that ask for a great deal."""

import contextlib
import os
import re
import socket
import subprocess
from pathlib import Path

import numpy as np
import pytest
from data_path import (
    KIB,
    MAX,
    MIB,
    Feed,
    Registrar,
    extent,
    get,
    memory_file,
    names,
    put,
    remove,
    spread,
    status,
)
from harness import (
    PATIENCE,
    TENSORD,
    Daemon,
    assert_saved,
    failed_start,
    pb,
    refused,
    request,
    tensorctl,
    wait_until,
)
from operating import Clock, fetch, figures, http_address

ONE = np.float32([1])
VAST = 1 << 40
DESCRIPTION = 256 * KIB
SUM = pb.Step(reduce={"mode": "SUM"})


@pytest.fixture(scope="module")
def frugal():
    with contextlib.closing(Daemon("--memory=64M", "--max-work=2")) as daemon:
        daemon.assert_serves()
        before = status(daemon, "VmHWM")
        yield daemon
        assert status(daemon, "VmHWM") < before + 128 * MIB


def on_cpu(message):
    for step in message.steps:
        step.backend = "cpu"
    return message


def empty(*shape):
    return pb.Tensor(dtype="FLOAT32", shape=shape)


def pool(x, **fields):
    return request(x, pool={"mode": "AVG"} | fields)


@pytest.mark.parametrize(
    ("message", "setting"),
    [
        (pool(ONE, kernel=[1], pad_end=[VAST]), "max-work"),
        (pool(ONE, kernel=[VAST], stride=[1], pad_begin=[VAST], pad_end=[VAST]), "max-work"),
        (pool(ONE, adaptive=[VAST]), "max-work"),
        (request(empty(VAST, 0), reduce={"mode": "SUM", "axes": [1]}), "max-work"),
        (spread(8 * MIB, 1, *[pb.Step(softmax={"axes": [0]})] * 256), "max-steps"),
        (spread(256 * MIB, 1, SUM), "memory setting"),
        (spread(2 * MIB, 1, pb.Step(top_k={"k": 2 * MIB, "axes": [0, 1]}), SUM), "memory"),
    ],
    ids=["pad", "window", "adaptive", "empty axis", "graph", "broadcast", "top-k"],
)
def test_a_small_request_buys_no_great_work(frugal, message, setting):
    with refused("RESOURCE_EXHAUSTED", setting):
        frugal.execute(on_cpu(message))


@pytest.mark.parametrize(
    ("message", "shape"),
    [
        (pool(ONE, kernel=[VAST], pad_begin=[VAST - 1], count_pad=True), [1]),
        (pool(ONE, kernel=[1 << 15], dilation=[1 << 15], padding="SAME"), [1]),
        (pool(empty(0, 1), adaptive=[VAST]), [0, VAST]),
        (pool(empty(VAST, 0, 4, 4), kernel=[2, 2]), [VAST, 0, 2, 2]),
        (request(empty(VAST, 0), ONE, binary={"mode": "ADD"}), [VAST, 0]),
        (request(empty(VAST, 2, 0), reduce={"mode": "VAR", "axes": [0, 2]}), [2]),
        (request(empty(VAST, 0), softmax={"axes": [0]}), [VAST, 0]),
        (request(empty(VAST, 0, 2), transpose={}), [2, 0, VAST]),
        (request(empty(0, VAST), top_k={"k": VAST}), [0, VAST]),
    ],
    ids=lambda each: each.steps[0].WhichOneof("op") if hasattr(each, "steps") else "",
)
def test_padding_and_empty_axes_cost_nothing(frugal, message, shape):
    assert list(frugal.execute(on_cpu(message)).outputs[0].shape) == shape


def test_a_cancelled_op_stops_short(start_daemon):
    """Its output is in shared memory, which shows how far it came. The whole would take minutes."""
    daemon, size = start_daemon("--threads=1", "--max-work=1000000", "--max-shared=4G"), 4096 * MIB
    message = on_cpu(pool(np.uint8([7]), mode="LP", p=3, adaptive=[size]))
    with Registrar(daemon) as registrar, memory_file(size) as output:
        message.destinations.add(shared=extent(registrar.register(output), 0, size))
        call = daemon.stub.Execute.future(message)
        wait_until(lambda: os.pread(output, 1, 0) == b"\7" or call.done())
        assert call.cancel()
        wait_until(lambda: figures(daemon).requests)
        assert os.pread(output, 1, size // 2) == b"\0"


@pytest.mark.parametrize(("beyond", "step"), [(0, -1), (2**60, 1)], ids=["least", "most"])
def test_the_daemon_serves_with_every_number_at_its_bound(start_daemon, beyond, step):
    def complaint(*flags):
        command = [TENSORD, "--check-config", *flags]
        return subprocess.run(command, capture_output=True, text=True, check=False).stderr

    manual = subprocess.check_output([TENSORD, "--help"], text=True).split("Options:")[0]
    flags = []
    for name in re.findall(r"--(\S+) (?:N|SIZE)\b", manual):
        found = re.search(rf"{name} is .* at (?:least|most) (\d+)", complaint(f"--{name}={beyond}"))
        bound = int(found[1]) if found else beyond
        assert not found or f"{name} is" in complaint(f"--{name}={bound + step}")
        flags.append(f"--{name}={bound}")
    assert len(flags) > 15
    daemon = start_daemon(*flags, "--threads=2")
    daemon.assert_serves()
    assert figures(daemon).memory.limit > 0


def test_receive_slots(start_daemon):
    """A connection can have half. A new one may be sending anything, so it cannot have the last."""
    daemon = start_daemon("--receive-slots=4", "--max-wait=0")
    message = request(ONE, reduce=MAX)
    daemon.execute(message)
    with contextlib.ExitStack() as stack:

        def silent_call(channel):
            feed = stack.enter_context(contextlib.closing(Feed()))
            call = channel.stream_unary("/tensord.v1.Tensord/Execute").future(iter(feed), PATIENCE)
            stack.callback(call.cancel)
            return call

        def intake():
            """Its size is declared, or it would compete for the slots itself."""
            declared = [("tensord-bytes", "0")]
            return daemon.stub.Status(pb.StatusRequest(), PATIENCE, declared).memory.intake

        def take_slot(channel):
            before = intake()
            silent_call(channel)
            wait_until(lambda: intake() > before + MIB)

        greedy = daemon.channel()
        for _ in range(2):
            take_slot(greedy)
        with refused("RESOURCE_EXHAUSTED", "4 receive-slots"):
            silent_call(greedy).result()
        take_slot(daemon.channel())
        with refused("RESOURCE_EXHAUSTED", "4 receive-slots"):
            daemon.connect().Execute(message)
        daemon.execute(message)


def test_max_work_counts_a_whole_graph(start_gated, gate):
    daemon = start_gated("--max-work", 6, GATE_SECONDS="3")
    message = gate.request()
    message.steps.append(message.steps[0])
    call = daemon.stub.Execute.future(message)
    for _ in message.steps:
        gate.next_job().release()
    call.result()
    message.steps.append(message.steps[0])
    with refused("RESOURCE_EXHAUSTED", "about 9 processor seconds; max-work allows 6"):
        daemon.execute(message)


def test_max_message_to_the_byte(start_daemon):
    def sized(total):
        message = request(np.zeros(total, np.uint8), reduce=MAX)
        return request(np.zeros(2 * total - message.ByteSize(), np.uint8), reduce=MAX)

    daemon = start_daemon("--max-message", "4K")
    for metadata in [], [("tensord-bytes", "4096")]:
        daemon.stub.Execute(sized(4096), metadata=metadata)
        with refused("RESOURCE_EXHAUSTED", "4097 bytes; max-message allows 4096"):
            daemon.stub.Execute(sized(4097), metadata=metadata)


def test_a_description_has_a_limit_of_its_own(daemon):
    with refused("INVALID_ARGUMENT", "name"):
        daemon.execute(pb.ExecuteRequest(model="x" * (DESCRIPTION - 4)))
    with refused(
        "RESOURCE_EXHAUSTED", f"apart from tensor data, a message can have at most {DESCRIPTION}"
    ):
        daemon.execute(pb.ExecuteRequest(model="x" * (DESCRIPTION - 3)))


def test_libtensord_needs_a_max_message_of_2m(start_daemon, rng):
    server = start_daemon("--listen=127.0.0.1:0", "--max-message=2M").tcp_address
    for size in MIB, MIB + 1:
        x = rng.integers(0, 256, size, np.uint8)
        np.save("x", x)
        tensorctl("--server", server, "pool", "max", "x.npy", "--kernel=1", "-o", "y.npy")
        assert_saved("y.npy", x)


def test_the_limits_of_the_store_to_the_byte(start_daemon):
    stub = start_daemon("--max-store", "1M").stub
    with refused("RESOURCE_EXHAUSTED", "max-store allows 1048576"):
        put(stub, "x", np.zeros(MIB + 1, np.uint8))
    put(stub, "x", np.zeros(MIB, np.uint8))
    remove(stub, "x")

    put(stub, "x" * 128, ONE)
    assert get(stub, "x" * 128, *[{"as_vector": True}] * 16) == ONE
    with refused("INVALID_ARGUMENT", "at most 16"):
        get(stub, "x" * 128, *[{"as_vector": True}] * 17)


def test_a_list_has_512_names_at_a_time(start_daemon):
    stub = start_daemon().stub
    for count, more in (512, False), (513, True):
        for number in range(len(names(stub)), count):
            put(stub, f"{number:03}", ONE)
        page = stub.List(pb.ListRequest())
        assert (len(page.residents), page.more) == (512, more)


def test_max_shared_to_the_byte(start_daemon):
    daemon = start_daemon("--max-shared", "1M")
    with Registrar(daemon) as registrar, memory_file(MIB) as fits, memory_file(MIB + 1) as over:
        assert "max-shared allows 1048576" in registrar.offer(over)[2]
        registrar.register(fits)


def test_max_connections_bounds_descriptor_sockets(start_daemon):
    daemon = start_daemon("--max-connections", 1)
    with Registrar(daemon) as only, Registrar(daemon) as extra, memory_file(1) as memory:
        assert extra.socket.recv(1) == b""
        only.register(memory)
    wait_until(lambda: "max-connections" in daemon.log)


class HttpPort(contextlib.ExitStack):
    def __init__(self, daemon):
        super().__init__()
        self._address = tuple(http_address(daemon).split(":"))

    def connect(self, host=2):
        source = f"127.0.0.{host}", 0
        return self.enter_context(socket.create_connection(self._address, PATIENCE, source))

    @staticmethod
    def answers(connection):
        with contextlib.suppress(ConnectionError):
            connection.send(b"GET /healthz HTTP/1.0\r\n\r\n")
            return b" 200 " in connection.recv(100)
        return False


@pytest.mark.parametrize(("most", "next_host"), [(32, 2), (256, 10)], ids=["one host", "all"])
def test_the_connections_of_the_http_port(start_daemon, most, next_host):
    daemon = start_daemon("--http=127.0.0.1:0", env=Clock().env)
    with HttpPort(daemon) as port:
        *_, last = (port.connect(2 + number // 32) for number in range(most))
        assert port.connect(next_host).recv(1) == b""
        assert port.answers(last)
        wait_until(lambda: port.answers(port.connect(next_host)))
    assert ("the HTTP port has 256" in daemon.log) == (most == 256)


def test_an_http_connection_may_idle_for_10_seconds(start_daemon):
    clock = Clock()
    daemon = start_daemon("--http=127.0.0.1:0", env=clock.env)

    def skip_to(seconds):
        """Each page is a turn of the port's loop, which begins by accepting and ends by closing."""
        fetch(daemon, "/")
        clock.skip_to(seconds)
        for _ in range(2):
            fetch(daemon, "/")

    with HttpPort(daemon) as port:
        patient, idle = port.connect(), port.connect()
        skip_to(9)
        assert port.answers(patient)
        skip_to(11)
        assert not port.answers(idle)


def test_the_limits_of_text_files():
    comments = ("#" * 4095 + "\n") * 4096
    lines = {
        "--config=file": ("#" * 8191, "#" * 8192, "more than 8191 bytes"),
        "--tokens=file": (f"a = {'a' * 4096}", f"a = {'a' * 4097}", "16 to 4096"),
        "--tokens=./file": (f"{'a' * 64} = {'a' * 16}", f"{'a' * 65} = {'a' * 16}", "1 to 64"),
        "--config=./file": (comments[1:], comments, "smaller than 16 MiB"),
    }
    for flag, (fits, over, phrase) in lines.items():
        Path("file").write_text(fits)
        failed_start("--check-config", flag, status=0)
        Path("file").write_text(over)
        assert phrase in failed_start(flag, status=2)


def test_the_longest_token_gets_through(start_daemon):
    Path("tokens").write_text(f"long = {'a' * 4096}")
    server = start_daemon("--listen=127.0.0.1:0", "--tokens=tokens").tcp_address
    done = tensorctl("--server", server, "status", env={"TENSORD_TOKEN": "a" * 4096})
    assert "token long" in done.stdout


def test_a_client_takes_48_addresses(daemon):
    tensorctl("--server", ",".join([daemon.tcp_address] * 48), "ls")
    done = tensorctl("--server", ",".join([daemon.tcp_address] * 49), "ls", status=1)
    assert "up to 48" in done.stderr
