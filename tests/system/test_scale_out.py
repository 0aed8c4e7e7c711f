"""The shipped HAProxy and Kubernetes files, with real daemons, in network namespaces of our own."""

import contextlib
import os
import re
import signal
import time

import pytest
import yaml
from tools import PATIENCE, ROOT, TENSORCTL, TENSORD, data_of, run, running, under_load, wait_until


@pytest.fixture
def start():
    with contextlib.ExitStack() as stack:
        yield lambda *command: stack.enter_context(running(*command))


@pytest.fixture
def host(_as_root, start):
    """host() makes a namespace, and gives the start of a command line that runs in it."""

    def make():
        holder = start("unshare", "--net", "sleep", "infinity").pid
        wait_until(
            lambda: os.readlink(f"/proc/{holder}/ns/net") != os.readlink("/proc/self/ns/net")
        )
        inside = ["nsenter", "--net", "--target", holder]
        run(*inside, "ip", "link", "set", "lo", "up")
        return inside

    return make


def fetch(inside, url):
    """The page, or nothing if it does not come with status 200."""
    return run(*inside, "curl", "--silent", "--fail", "--noproxy", "*", url, status=None)


def requests_served(inside, address):
    page = fetch(inside, f"http://{address}:8002/metrics")
    return sum(map(float, re.findall(r"^tensord_requests_total\b.* (\S+)$", page, re.MULTILINE)))


class Cluster:
    """Three replicas and HAProxy on one loopback."""

    ADDRESSES = ("127.0.1.1", "127.0.1.2", "127.0.1.3")

    def __init__(self, inside, start, secrets, folder):
        self.inside, self.env = inside, secrets.env
        certificate, key = secrets.folder / "tls.crt", secrets.folder / "tls.key"
        tls = ["--tls-cert", certificate, "--tls-key", key, "--tokens", secrets.folder / "tokens"]
        self.replicas = [
            start(*inside, TENSORD, "--listen", f"{at}:8001", "--http", f"{at}:8002", *tls)
            for at in self.ADDRESSES
        ]
        wait_until(lambda: all(fetch(inside, f"http://{at}:8002/healthz") for at in self.ADDRESSES))

        (folder / "tensord.pem").write_text(certificate.read_text() + key.read_text())
        (folder / "tensord-ca.pem").symlink_to(secrets.folder / "ca.crt")
        config = (ROOT / "packaging/haproxy/haproxy.cfg").read_text()
        config = config.replace("10.0.0.", "127.0.1.").replace("/etc/haproxy", str(folder))
        (folder / "haproxy.cfg").write_text(config.replace("bind :", "bind 127.0.0.1:"))
        start(*inside, "haproxy", "-db", "-dW", "-f", folder / "haproxy.cfg")
        wait_until(lambda: ":8003" in run(*inside, "ss", "--listening", "--tcp", "--numeric"))

    def tensorctl(self, server):
        return [*self.inside, TENSORCTL, "--server", server]

    def served(self):
        return [requests_served(self.inside, at) for at in self.ADDRESSES]


@pytest.fixture
def cluster(host, start, secrets, tmp_path):
    return Cluster(host(), start, secrets, tmp_path)


@pytest.mark.parametrize(
    "server",
    ["127.0.0.1:8001", ",".join(f"{at}:8001" for at in Cluster.ADDRESSES)],
    ids=["haproxy", "client"],
)
def test_no_request_fails_when_a_replica_is_killed(cluster, server, sample):
    env = cluster.env | {"TENSORD_TLS_NAME": "tensord"}
    with under_load(*cluster.tensorctl(server), sample=sample, env=env):
        wait_until(lambda: min(cluster.served()) > 50)
        # The pause lets calls pile up there, so that the kill is sure to cut some.
        cluster.replicas[0].send_signal(signal.SIGSTOP)
        time.sleep(0.3)
        cluster.replicas[0].kill()
        cluster.replicas[0].wait(PATIENCE)
        before = max(cluster.served())
        wait_until(lambda: min(cluster.served()[1:]) > before + 50)


def test_the_second_port_keeps_a_caller_with_its_resident_tensors(cluster, sample):
    sticky, spread = cluster.tensorctl("127.0.0.1:8003"), cluster.tensorctl("127.0.0.1:8001")
    run(*sticky, "put", "kept", sample, env=cluster.env)
    for _ in range(6):
        assert data_of(run(*sticky, "--json", "reduce", "sum", "@kept", env=cluster.env)) == 120
    assert sum("kept" in run(*spread, "ls", env=cluster.env) for _ in range(3)) == 1


def test_a_pod_s_config_serves_another_host_over_tls(host, start, secrets, sample, tmp_path):
    text = (ROOT / "packaging/kubernetes/tensord.yaml").read_text()
    objects = {each["kind"]: each for each in yaml.safe_load_all(text)}
    (container,) = objects["Deployment"]["spec"]["template"]["spec"]["containers"]
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}

    config = objects["ConfigMap"]["data"]["tensord.conf"]
    for mount in container["volumeMounts"]:
        config = config.replace(mount["mountPath"], str(secrets.folder))
    (tmp_path / "tensord.conf").write_text(config)
    (tmp_path / "models").mkdir()

    pod, caller = host(), host()
    run(*pod, "ip", "link", "add", "wire", "type", "veth", "peer", "wire", "netns", caller[-1])
    for inside, address in (pod, "192.0.2.1/24"), (caller, "192.0.2.2/24"):
        run(*inside, "ip", "address", "add", address, "dev", "wire")
        run(*inside, "ip", "link", "set", "wire", "up")
    start(*pod, TENSORD, "--config", tmp_path / "tensord.conf", "--models", tmp_path / "models")

    for probe in "startupProbe", "readinessProbe", "livenessProbe":
        get = container[probe]["httpGet"]
        url = f"http://192.0.2.1:{ports[get['port']]}{get['path']}"
        wait_until(lambda url=url: fetch(caller, url))

    call = [*caller, TENSORCTL, "--server", f"192.0.2.1:{ports['grpc']}"]
    call += ["--json", "reduce", "sum", sample]
    env = secrets.env | {"TENSORD_TLS_NAME": "tensord", "TENSORD_RETRY_SECONDS": "0"}
    assert data_of(run(*call, env=env)) == 120
    run(*call, env=env | {"TENSORD_TOKEN": secrets.token[::-1]}, status=1)
    run(*call, env=env | {"TENSORD_TLS_NAME": "another"}, status=3)
    run(*call, env={"TENSORD_RETRY_SECONDS": "0"}, status=3)
