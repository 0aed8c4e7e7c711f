"""One client, and several daemons."""

import contextlib
import subprocess
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from harness import PATIENCE, TENSORCTL, Daemon, environment, pb, tensorctl, wait_until
from mimic import Mimic
from operating import figures, reserved_address
from pki import serve_tls

ANY_PORT = "--listen=127.0.0.1:0"


def answered(daemon):
    return sum(outcome.count for each in figures(daemon).requests for outcome in each.outcomes)


@pytest.fixture
def address():
    with reserved_address() as reserved:
        yield reserved


def crash(daemon):
    daemon.process.kill()
    with pytest.raises(AssertionError):
        daemon.close()


@contextlib.contextmanager
def load(server, length, **env):
    """Calls until a request fails. Gives a function that waits for daemons to be busy."""
    np.save("x", np.ones(length, np.uint8))
    bench = [TENSORCTL, "bench", "--concurrency=2", "--seconds=600", "reduce", "sum", "x.npy"]
    env |= {"TENSORD_SERVER": server, "TENSORD_RETRY_SECONDS": str(PATIENCE)}

    def await_traffic(*daemons):
        enough = {daemon: answered(daemon) + 3 for daemon in daemons}
        wait_until(
            lambda: client.poll() is not None or all(answered(d) > enough[d] for d in daemons)
        )
        assert client.poll() is None, client.stderr.read()

    with subprocess.Popen(bench, env=environment(**env), stderr=subprocess.PIPE) as client:
        try:
            yield await_traffic
        finally:
            client.kill()


@pytest.mark.parametrize("length", [8, 200_000, 2_000_000])
def test_the_loss_of_daemons_fails_no_request(start_daemon, address, length):
    doomed, staying = Daemon("--listen", address), start_daemon(ANY_PORT)
    leaving = start_daemon(ANY_PORT)
    daemons = doomed, leaving, staying
    with load(", ".join(each.tcp_address for each in daemons), length) as await_traffic:
        await_traffic(*daemons)
        crash(doomed)
        await_traffic(leaving, staying)
        leaving.process.terminate()
        leaving.process.wait(PATIENCE)
        await_traffic(staying)


def test_a_client_waits_for_a_tls_daemon_that_restarts(start_daemon, address):
    _, (_, *tls) = serve_tls()
    first = Daemon("--listen", address, *tls)
    with load(
        address.replace("127.0.0.1", "localhost"), 8, TENSORD_TLS_CA="ca.pem"
    ) as await_traffic:
        await_traffic(first)
        crash(first)
        await_traffic(start_daemon("--listen", address, *tls))


def test_resident_tensors_stay_with_the_first_daemon_that_answers(start_daemon, address):
    first, second = start_daemon(ANY_PORT), start_daemon(ANY_PORT)
    env = {"TENSORD_SERVER": f"{address},{first.tcp_address},{second.tcp_address}"}
    np.save("x", np.int32([20, 22]))
    tensorctl("put", "x", "x.npy", env=env)
    for _ in range(4):
        assert "42" in tensorctl("reduce", "sum", "@x", env=env).stdout
    tensorctl("rm", "x", env=env)
    assert (answered(first), answered(second)) == (5, 0)


def test_grpc_itself_retries_a_small_stateless_call(daemon):
    attempts = []

    def relay(message, context):
        attempts.append(dict(context.invocation_metadata()).get("grpc-previous-rpc-attempts"))
        if len(attempts) < 3:
            context.abort(grpc.StatusCode.UNAVAILABLE, "no daemon yet")
        return daemon.execute(pb.ExecuteRequest.FromString(message)).SerializeToString()

    methods = {"Execute": grpc.unary_unary_rpc_method_handler(relay)}
    proxy = grpc.server(
        ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler("tensord.v1.Tensord", methods)]
    )
    server = f"--server=127.0.0.1:{proxy.add_insecure_port('127.0.0.1:0')}"
    proxy.start()
    try:
        np.save("x", np.int32([20, 22]))
        assert "42" in tensorctl(server, "reduce", "sum", "x.npy").stdout
        assert attempts == [None, "1", "2"]
        attempts.clear()
        tensorctl(server, "put", "x", "x.npy", status=3)
        assert attempts == [None]
    finally:
        proxy.stop(None)


def test_a_request_that_crashes_a_backend_is_not_tried_again(start_daemon):
    mimic = Mimic(start_daemon, ANY_PORT)
    daemon = mimic.daemon
    mimic.await_ready()
    mimic.break_("run", "crash")
    np.save("x", np.int32([20, 22]))
    done = tensorctl(
        "--server", daemon.tcp_address, "reduce", "sum", "x.npy", "--backend=mimic", status=3
    )
    assert "cannot reach" not in done.stderr
    assert answered(daemon) == 1

    mimic.mend()
    mimic.await_ready()
    status = daemon.ctl_json("status")
    assert [each["restarts"] for each in status["backends"] if each["name"] == "mimic"] == [1]
    assert [(each["backend"], each["errors"]) for each in status["traffic"]] == [("mimic", 1)]


def test_a_list_has_only_hosts_and_ports():
    assert "each HOST:PORT" in tensorctl("--server=127.0.0.1:1,unix:x", "ls", status=1).stderr
