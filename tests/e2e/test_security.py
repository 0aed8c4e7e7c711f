"""TLS, tokens, client certificates, and what each identity can reach."""

import contextlib
import os
import queue
import re
import socket
import struct
import subprocess
from pathlib import Path

import grpc
import numpy as np
import pytest
from cryptography import x509
from data_path import MIB, status
from harness import (
    PATIENCE,
    ROOT,
    TENSORD,
    failed_start,
    pb,
    pb_grpc,
    refused,
    request,
    tensor,
    tensorctl,
    to_array,
    wait_until,
)
from operating import HEALTH, SERVING, Clock, reload
from pki import HOUR, THIS_MACHINE, Certificate, serve_tls

ALICE, ALICE_NEXT, BOB, OLD = (letter * 32 for letter in "abcd")
SUM = request(np.float32([1, 2]), reduce={"mode": "SUM"})


class Caller:
    def __init__(self, channel, token=None):
        self.stub = pb_grpc.TensordStub(channel)
        self.options = {"metadata": [("authorization", f"Bearer {token}")] if token else []}
        self.options["timeout"] = PATIENCE

    def __getattr__(self, method):
        return lambda message: getattr(self.stub, method)(message, **self.options)

    def name(self):
        return self.Status(pb.StatusRequest()).caller

    def put(self, value):
        self.Put(iter([pb.PutRequest(tensor=tensor(np.int32(value), "x"))]))

    def get(self):
        return to_array(next(self.Get(pb.GetRequest(name="x"))).tensor)

    @contextlib.contextmanager
    def stream(self):
        """Gives a function that runs one request on an open stream."""
        requests = queue.SimpleQueue()
        replies = self.Stream(iter(requests.get, None))
        try:
            yield lambda: (requests.put(SUM), next(replies))
        finally:
            requests.put(None)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def secure(request, start_daemon):
    """A daemon that takes both tokens and certificates. `connect_as` gives a TLS connection."""
    authority, flags = serve_tls()
    Path("tokens").write_text(
        f"alice = {ALICE}\nalice = {ALICE_NEXT} 2999-01-01\nbob = {BOB}\nold = {OLD} 2020-01-01\n"
    )
    env = request.getfixturevalue("clock").env if "clock" in request.fixturenames else {}
    daemon = start_daemon(*flags, "--tokens=tokens", "--tls-client-ca=ca.pem", env=env)
    daemon.authority = authority
    with contextlib.ExitStack() as stack:
        daemon.connect_as = lambda client=None: stack.enter_context(
            authority.channel(daemon.tcp_address, client)
        )
        yield daemon


def knock(daemon):
    host, port = daemon.tcp_address.split(":")
    return socket.create_connection((host, port), PATIENCE)


def test_an_open_address_must_be_guarded():
    """Nothing listens here: the settings are only checked."""
    _, (_, *tls) = serve_tls()
    Path("tokens").write_text(f"alice = {ALICE}")

    def check(*flags):
        command = [TENSORD, "--check-config", *flags]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == (2 if done.stderr else 0)
        return done.stderr

    for address in "--listen=0.0.0.0:8001", "--listen=[::]:8001":
        assert "set tls-cert and tls-key, and tokens or tls-client-ca" in check(address)
        assert "allow-plaintext" in check(address, "--tokens=tokens")
        assert "anyone could call" in check(address, *tls)
        assert "anyone could call" in check(address, *tls, "--allow-plaintext")
        for guard in [*tls, "--tokens=tokens"], [*tls, "--tls-client-ca=ca.pem"]:
            assert not check(address, *guard)
        assert not check(address, "--allow-plaintext")
    assert not check("--listen=localhost:8001", "--listen=[::1]:8001")


def test_unusable_secrets_stop_the_start():
    authority, _ = serve_tls()
    Certificate("stale", authority, lasts=-HOUR)
    Path("cut.pem").write_bytes(authority.chain + authority.chain[:200])
    pair = "--tls-cert=server.pem --tls-key=server.key"
    for flags, phrase in {
        "--tls-cert=server.pem": "must be set together",
        "--tls-client-ca=ca.pem": "needs tls-cert",
        "--tls-cert=server.pem --tls-key=ca.key": "not the key of the first certificate",
        "--tls-cert=server.key --tls-key=server.key": "tls-cert must hold PEM certificates",
        "--tls-cert=server.pem --tls-key=server.pem": "tls-key must hold a PEM private key",
        "--tls-cert=stale.pem --tls-key=stale.key": "tls-cert expired at",
        f"{pair} --tls-client-ca=cut.pem": "tls-client-ca must hold PEM certificates",
        "--tokens=missing": 'cannot read tokens "missing": No such file',
    }.items():
        assert phrase in failed_start(*flags.split(), status=2)


@pytest.mark.parametrize(
    ("line", "phrase"),
    [
        (BOB, "a line must be NAME = VALUE"),
        (f"{BOB}==", "a line must be NAME = TOKEN"),
        (f"bob = {BOB[:15]}", "a token must have 16 to"),
        (f"bob = {ALICE}", "on an earlier line too"),
        (f"bob = {BOB} 01/02/2030", "such as 2030-01-31"),
        (f"bob = {BOB} 2030-02-30", "such as 2030-01-31"),
        (f"b b = {BOB}", "a name must have"),
    ],
)
def test_a_bad_tokens_line_is_named_but_not_shown(line, phrase):
    Path("tokens").write_text(f"alice = {ALICE}\n{line}\n")
    log = failed_start("--tokens=tokens", status=2)
    assert "tokens:2: " in log
    assert phrase in log
    assert not re.search(f"{ALICE[:8]}|{BOB[:8]}", log)


def test_every_method_but_health_needs_credentials(secure):
    channel = secure.connect_as()
    methods = [
        "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
        "/inference.GRPCInferenceService/ModelInfer",
        "/inference.GRPCInferenceService/RepositoryModelLoad",
        "/no.Such/Method",
    ]
    methods += [
        f"/tensord.v1.Tensord/{m.name}" for m in pb.DESCRIPTOR.services_by_name["Tensord"].methods
    ]
    for method in methods:
        with refused("UNAUTHENTICATED", "no credentials", "a client certificate or a bearer token"):
            channel.unary_unary(method)(b"", timeout=PATIENCE)
    assert channel.unary_unary(HEALTH + "Check")(b"", timeout=PATIENCE) == SERVING
    assert next(channel.unary_stream(HEALTH + "Watch")(b"", timeout=PATIENCE)) == SERVING
    wait_until(lambda: secure.ctl_json("status")["refused_calls"] == len(methods))
    seconds = secure.stub.Status(pb.StatusRequest(), timeout=PATIENCE).uptime_seconds
    assert 1 <= secure.log.count("refused a call from") <= 1 + seconds


def test_a_strangers_health_request_is_never_read(secure):
    check = secure.connect_as().unary_unary(HEALTH + "Check")
    unknown = b"\x0a\x01x"
    assert check(unknown, timeout=PATIENCE) == SERVING
    with refused("NOT_FOUND"):
        check(unknown, metadata=[("authorization", f"Bearer {BOB}")], timeout=PATIENCE)
    before = status(secure, "VmHWM")
    assert check(bytes(64 * MIB), timeout=PATIENCE) == SERVING
    assert status(secure, "VmHWM") < before + 16 * MIB


def test_strangers_cannot_fill_the_log(secure):
    before = secure.log
    for _ in range(3):
        with knock(secure) as stranger, contextlib.suppress(ConnectionError):
            stranger.send(b"GET / HTTP/1.0\r\n\r\n")
            stranger.recv(100)
    assert secure.log == before


def test_max_connections_bounds_tls_ports_apart(start_daemon):
    authority, flags = serve_tls()
    daemon = start_daemon(*flags, "--max-connections=2")

    def answers():
        with authority.channel(daemon.tcp_address) as channel:
            return not channel.unary_unary(HEALTH + "Check").future(b"").exception()

    with knock(daemon), authority.channel(daemon.tcp_address) as second:
        assert Caller(second).name() == "anonymous"
        for _ in range(2):
            with knock(daemon) as third:
                assert third.recv(1) == b""
        daemon.assert_serves()
    wait_until(answers)
    assert "max-connections" in daemon.log


def test_max_connections_bounds_strangers_watches(start_daemon):
    Path("tokens").write_text(f"bob = {BOB}")
    daemon = start_daemon("--listen=127.0.0.1:0", "--tokens=tokens", "--max-connections=2")
    channel = daemon.channel(daemon.tcp_address)
    watch = channel.unary_stream(HEALTH + "Watch")
    held = [watch(b"", timeout=PATIENCE) for _ in range(2)]
    assert [next(each) for each in held] == [SERVING] * 2
    with refused("RESOURCE_EXHAUSTED", "max-connections allows 2"):
        next(watch(b""))
    assert next(watch(b"", metadata=[("authorization", f"Bearer {BOB}")])) == SERVING
    assert channel.unary_unary(HEALTH + "Check")(b"") == SERVING

    def admits_another():
        with contextlib.suppress(grpc.RpcError):
            return next(watch(b""))

    held[0].cancel()
    wait_until(admits_another)


def test_wrong_and_expired_credentials_are_refused(secure):
    trusted = secure.connect_as(Certificate("carol", secure.authority))
    assert Caller(trusted).name() == "certificate /CN=carol"
    for channel in secure.connect_as(), trusted, secure.channel():
        assert Caller(channel, BOB).name() == "token bob"
        for token in ALICE[:-1], ALICE + "a", ALICE.upper(), "alice":
            with refused("UNAUTHENTICATED", "not one that this daemon knows"):
                Caller(channel, token).name()
        with refused("UNAUTHENTICATED", "token old expired at 2020-01-01T00:00:00Z"):
            Caller(channel, OLD).name()
        with refused("UNAUTHENTICATED", "Bearer TOKEN"):
            pb_grpc.TensordStub(channel).Execute(SUM, metadata=[("authorization", "Basic")])

    forged = Certificate("forged", Certificate("other", name="ca"), name="carol")
    for client in forged, Certificate("stale", secure.authority, lasts=-HOUR):
        with refused("UNAVAILABLE"):
            Caller(secure.connect_as(client)).name()
    with refused("UNAVAILABLE"):
        Caller(secure.channel(secure.tcp_address), BOB).name()
    assert BOB not in secure.log


def test_tokens_guard_a_plaintext_port_too(start_daemon):
    Path("tokens").write_text(f"bob = {BOB}")
    daemon = start_daemon("--listen=127.0.0.1:0", "--tokens=tokens")
    with refused("UNAUTHENTICATED", "needs a bearer token"):
        Caller(daemon.channel(daemon.tcp_address)).name()
    assert (
        "token bob"
        in tensorctl("--server", daemon.tcp_address, "status", env={"TENSORD_TOKEN": BOB}).stdout
    )
    assert Caller(daemon.channel()).name() == f"uid {os.geteuid()}"


def assert_kept_apart(callers):
    for number, caller in enumerate(callers):
        assert not caller.List(pb.ListRequest()).residents
        with refused("NOT_FOUND"):
            caller.get()
        with refused("NOT_FOUND"):
            caller.Execute(request(pb.Tensor(resident="x"), reduce={"mode": "SUM"}))
        with refused("NOT_FOUND"):
            caller.Remove(pb.RemoveRequest(name="x"))
        caller.put(number)
    assert [caller.get() for caller in callers] == list(range(len(callers)))


def test_identities_are_kept_apart(secure):
    def holder(file, issuer=secure.authority, **names):
        return Caller(secure.connect_as(Certificate(file, issuer, **names)))

    proxy = secure.connect_as(Certificate("proxy", secure.authority))
    workloads = [
        holder(each, name="mesh", others=[x509.UniformResourceIdentifier(f"spiffe://test/{each}")])
        for each in "ab"
    ]
    tokens = [Caller(proxy, ALICE), Caller(proxy, BOB)]
    assert_kept_apart(
        [holder("alice"), *tokens, Caller(proxy), *workloads, Caller(secure.channel())]
    )

    branch = Certificate("branch", secure.authority, signs=True)
    assert holder("renewed", branch, name="alice").get() == 0
    assert Caller(secure.connect_as(), ALICE_NEXT).get() == 1


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can be two users")
def test_users_are_kept_apart(start_daemon):
    daemon = start_daemon()
    for path in daemon.folder, daemon.path:
        path.chmod(0o777)
    owner, other = Caller(daemon.channel()), Caller(daemon.channel())
    assert owner.name() == "uid 0"
    os.seteuid(65534)
    try:
        assert other.name() == "uid 65534"
    finally:
        os.seteuid(0)
    assert_kept_apart([owner, other])

    with (
        socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as registrar,
        open(os.memfd_create("x"), "wb", 0) as memory,
    ):
        memory.write(b"\x07")
        registrar.connect(f"{daemon.path}.fd")
        socket.send_fds(registrar, [struct.pack("=QQ", 1, 0)], [memory.fileno()])
        _, region = struct.unpack("=QQ", registrar.recv(1024))
        shared = tensor(np.uint8([0]), data=b"", shared={"region": region, "length": 1})
        read = request(shared, reduce={"mode": "MAX"})
        assert to_array(owner.Execute(read).outputs[0]) == 7
        with refused("NOT_FOUND", "region"):
            other.Execute(read)


def test_expiry_reaches_open_connections_and_streams(secure, clock):
    brief = Certificate("brief", secure.authority, lasts=HOUR // 4)
    Path("tokens").write_text(f"bob = {BOB} {brief.expires:%FT%TZ}")
    reload(secure)
    callers = Caller(secure.connect_as(brief)), Caller(secure.connect_as(), BOB)
    with callers[0].stream() as first, callers[1].stream() as second:
        first()
        second()
        clock.skip_to(HOUR // 4)
        for call in first, second, callers[0].name, callers[1].name:
            with refused("UNAUTHENTICATED", "expired"):
                call()


def test_a_reload_withdraws_tokens_and_authorities(secure):
    carol = Caller(secure.connect_as(Certificate("carol", secure.authority)))
    alice, bob = Caller(secure.connect_as(), ALICE), Caller(secure.connect_as(), BOB)
    with alice.stream() as hers, bob.stream() as his, carol.stream() as certified:
        for call in hers, his, certified:
            call()
        Path("tokens").write_text(f"bob = {BOB}")
        Path("server.key").write_text("half written")
        assert "reload failed" in reload(secure)
        hers()

        successor = Certificate("ca")
        Certificate("server", successor, others=THIS_MACHINE)
        assert "reloaded" in reload(secure)
        his()
        for call in hers, alice.name, certified, carol.name:
            with refused("UNAUTHENTICATED"):
                call()
    with successor.channel(secure.tcp_address, Certificate("dave", successor)) as channel:
        assert Caller(channel).name() == "certificate /CN=dave"
    with refused("UNAVAILABLE"):
        Caller(secure.connect_as(), BOB).name()


def test_a_certificate_too_weak_to_serve_fails_the_reload(secure):
    weak = "openssl req -x509 -newkey rsa:768 -nodes -subj /CN=x -keyout server.key -out server.pem"
    subprocess.run(weak.split(), capture_output=True, check=True)
    assert "OpenSSL refuses tls-cert: ee key too small" in reload(secure)
    assert Caller(secure.connect_as(), BOB).name() == "token bob"


def test_a_certificate_without_a_port_is_not_ignored_in_silence(secure, start_daemon):
    assert "no effect" not in secure.log
    daemon = start_daemon("--tls-cert=server.pem", "--tls-key=server.key")
    assert "tls-cert has no effect" in daemon.log


def test_a_tls_port_has_one_daemon(secure):
    flags = ["--tls-cert=server.pem", "--tls-key=server.key", "--listen", secure.tcp_address]
    assert "another tensord, or another program, is listening" in failed_start(*flags)


def test_tensorctl_speaks_it_all(secure, rng):
    def ctl(*arguments, status=0, **variables):
        env = {"SERVER": secure.tcp_address, "TLS_CA": "ca.pem", "RETRY_SECONDS": "0"} | variables
        done = tensorctl(*arguments, status=status, env={f"TENSORD_{k}": v for k, v in env.items()})
        return done.stderr or done.stdout

    Certificate("carol", secure.authority)
    Certificate("stranger")
    Path("token").write_text(f"\ufeff{ALICE}\r\n")
    assert "certificate /CN=carol" in ctl("status", TLS_CERT="carol.pem", TLS_KEY="carol.key")
    assert "token alice" in ctl("status", TOKEN_FILE="token", TLS_NAME="localhost")
    assert f"uid {os.geteuid()}" in ctl("status", SERVER=secure.address, TOKEN=ALICE)
    np.save("x", rng.integers(0, 256, 3 << 20, np.uint8))
    ctl("put", "x", "x.npy", TOKEN=ALICE)
    ctl("get", "x", "-o", "y.npy", TOKEN=ALICE_NEXT)
    np.testing.assert_array_equal(np.load("y.npy"), np.load("x.npy"))

    assert "no resident tensor" in ctl("get", "x", TOKEN=BOB, status=1)
    assert "no credentials" in ctl("put", "x", "x.npy", status=1)
    assert "expired" in ctl("ls", TOKEN=OLD, status=1)
    assert "cannot reach" in ctl("ls", TOKEN=BOB, TLS_CA="stranger.pem", status=3)
    assert "cannot reach" in ctl("ls", TOKEN=BOB, TLS_NAME="another.test", status=3)
    assert "speaks only TLS" in ctl("ls", TLS_CA="", status=3)
    for phrase, variables in {
        "must be given together": {"TLS_CERT": "carol.pem"},
        "is not PEM text": {"TLS_CA": "token"},
        "one word": {"TOKEN_FILE": "tokens"},
        "it must be 0 or 1": {"TLS": "please"},
    }.items():
        assert phrase in ctl("ls", status=1, **variables)


def test_the_manual_leads_to_a_secured_call(start_daemon):
    manual = (ROOT / "docs/operating.md").read_text().replace("box.example", "localhost")
    server, client, certificates = re.findall(r"```sh\n(.*?)```", manual, re.DOTALL)[:3]
    preparation, flags = server.split("\ntensord ")
    subprocess.run(["sh", "-ec", f"{preparation}\n{certificates}"], capture_output=True, check=True)
    flags = flags.replace("0.0.0.0:8001", "127.0.0.1:0").split()
    port = start_daemon(*flags, "--tls-client-ca=clients.pem").tcp_address.split(":")[1]

    env = dict(re.findall(r"(TENSORD_\w+)=(\S+)", client.replace("8001", port)))
    assert "token alice" in tensorctl("status", env=env).stdout
    del env["TENSORD_TOKEN_FILE"]
    pair = "--tls-cert=camera-1.pem", "--tls-key=camera-1.key"
    assert "/CN=camera-1" in tensorctl("status", *pair, env=env).stdout


def test_a_token_does_not_leave_the_machine_in_the_clear(start_daemon):
    """0.0.0.0 is not a loopback address, though a connection to it stays on loopback."""
    address = start_daemon("--listen=127.0.0.1:0").tcp_address.replace("127.0.0.1", "0.0.0.0")
    env = {"TENSORD_SERVER": address, "TENSORD_TOKEN": BOB}
    assert "unencrypted" in tensorctl("ls", env=env, status=1).stderr
    tensorctl("ls", env=env | {"TENSORD_ALLOW_PLAINTEXT": "1"})
