"""The packages in a clean Debian under systemd. The tests follow one machine's life, in order."""

import contextlib
import json
import shutil

import numpy as np
import onnx
import pytest
from machine import DRIVERS, boot, bootstrap
from test_packages import GPU_LIBRARY
from tools import data_of, under_load, wait_until

CONFIG = "/etc/tensord/tensord.conf"
SUM = "tensorctl --json reduce sum /public/sample.npy"
INSTALL = "cd /public; DEBIAN_FRONTEND=noninteractive apt-get install --yes"


@pytest.fixture(scope="module")
def _booted(_as_root, debs, public, sample, secrets, tmp_path_factory):
    root = tmp_path_factory.mktemp("machine") / "root"
    bootstrap(root, debs.values())
    with boot(root, {"/public": public, "/secrets": secrets.folder}) as machine:
        machine(f"{INSTALL} ./tensord_*.deb ./tensorctl_*.deb")
        machine("useradd --create-home --groups tensord member; useradd --create-home outsider")
        yield machine
    shutil.rmtree(root)


@pytest.fixture
def machine(_booted):
    # These tests restart the service more often than systemd would let it.
    _booted("systemctl reset-failed")
    yield _booted
    print(_booted("journalctl --cursor-file=/run/cursor --unit=tensord.service", status=None))


@contextlib.contextmanager
def overridden(machine, unit="", settings=""):
    """Restarts the service with more lines in its unit and its config, and again without."""
    folder = "/run/systemd/system/tensord.service.d"
    apply = "systemctl daemon-reload; systemctl restart tensord.service"
    machine(f"mkdir {folder}; cat >{folder}/test.conf", input=f"[Service]\n{unit}\n")
    machine(f"cp {CONFIG} /run/saved; cat >>{CONFIG}", input=settings)
    try:
        machine(apply)
        yield
    finally:
        machine(f"rm -r {folder}; cp /run/saved {CONFIG}; {apply}")


def assert_serves(machine, user="member"):
    assert data_of(machine(SUM, user)) == 120


def test_a_cpu_only_install_has_no_gpu_stack(machine):
    assert "tensord" in machine.installed()
    assert not list(filter(GPU_LIBRARY.search, machine.installed()))


def test_the_socket_starts_the_service(machine):
    assert machine("cat /proc/1/comm") == "systemd"
    assert machine.show("ActiveState") == "inactive"
    assert_serves(machine)
    assert machine.show("ActiveState") == "active"
    assert machine(f"stat --format=%U /proc/{machine.show('MainPID')}") == "_tensord"


def test_only_the_group_may_call(machine):
    assert "Permission denied" in machine(SUM, "outsider", status=3)
    modes = machine("stat --format='%a %G' /run/tensord/tensord.sock /run/tensord/tensord.sock.fd")
    assert modes.splitlines() == ["660 tensord"] * 2


def test_shared_memory_crosses_the_sandbox(machine):
    bench = "tensorctl --json bench --input shared --seconds 0.1 reduce sum /public/sample.npy"
    assert json.loads(machine(bench, "member"))["input"] == "shared"


def test_the_sandbox_still_tells_users_apart(machine):
    machine("useradd --groups tensord second")
    machine("tensorctl put mine /public/sample.npy", "member")
    assert "mine" in machine("tensorctl ls", "member")
    assert "mine" not in machine("tensorctl ls", "second")


def test_a_reload_keeps_the_daemon_and_fails_on_a_bad_file(machine):
    with overridden(machine):
        daemon = machine.show("MainPID")
        machine(f"echo 'max-tensors = 1' >>{CONFIG}; systemctl reload tensord")
        fill = "for name in a b; do tensorctl put $name /public/sample.npy; done"
        wait_until(lambda: "max-tensors" in machine(fill, "member", status=None))

        machine(f"echo 'thread = 1' >>{CONFIG}; systemctl reload tensord", status=1)
        # journald cannot always tell the unit of a process that has already ended.
        wait_until(lambda: "the nearest is threads" in machine("journalctl --identifier=tensord"))
        assert_serves(machine)
        assert machine.show("MainPID") == daemon


@pytest.mark.parametrize(
    "action", ["systemctl restart tensord.service", "dpkg --install /public/tensord_*.deb"]
)
def test_a_restart_or_an_upgrade_under_load_fails_no_request(machine, action):
    machine("systemctl stop tensord.service")
    since = "systemctl show --property=ActiveEnterTimestampMonotonic tensord.socket"
    opened = machine(since)
    client = machine.command('exec tensorctl "$@"', "member")
    with under_load(*client, sample="/public/sample.npy"):
        wait_until(lambda: machine.show("ActiveState") == "active")
        first = machine.show("MainPID")
        machine(action)
        wait_until(lambda: machine.show("MainPID") not in (first, "0"))
    assert machine(since) == opened


def test_the_watchdog_restarts_a_frozen_daemon(machine):
    with overridden(machine, unit="WatchdogSec=4\nLimitCORE=0"):
        frozen, fed = machine.show("MainPID"), machine.show("WatchdogTimestampMonotonic")
        wait_until(lambda: machine.show("WatchdogTimestampMonotonic") != fed)
        assert machine.show("MainPID") == frozen, "the watchdog ended a healthy daemon"
        machine(f"kill -STOP {frozen}")
        wait_until(lambda: machine.show("MainPID") not in (frozen, "0"))
        assert_serves(machine)
        wait_until(lambda: "Watchdog timeout" in machine("journalctl --unit=tensord.service"))


def test_it_serves_tls_and_http_with_credentials_that_only_root_can_read(machine, secrets):
    lines = """
        LoadCredential=tls-cert:/secrets/tls.crt
        LoadCredential=tls-key:/secrets/tls.key
        LoadCredential=tokens:/secrets/tokens
    """
    call = f"TENSORD_TLS_CA=/secrets/ca.crt {SUM} --server 127.0.0.1:8001"
    settings = "listen = 0.0.0.0:8001\nhttp = 127.0.0.1:8002\n"
    with overridden(machine, unit=lines, settings=settings):
        machine("systemctl reload tensord")
        assert data_of(machine(f"TENSORD_TOKEN={secrets.token} {call}")) == 120
        assert "token" in machine(call, status=1)
        probe = r"exec <>/dev/tcp/127.0.0.1/8002; printf 'GET /healthz HTTP/1.0\r\n\r\n' >&0; cat"
        assert "200 OK" in machine(f'bash -c "{probe}"')


def test_a_user_runs_a_daemon_of_their_own(machine):
    uid = machine("id -u outsider")
    machine(f"systemctl start user@{uid}.service")
    session = f"export HOME=/home/outsider XDG_RUNTIME_DIR=/run/user/{uid};"
    machine(f"{session} systemctl --user enable --now tensord.socket", "outsider")
    assert data_of(machine(f"{session} {SUM}", "outsider")) == 120
    machine(f"{session} systemctl --user reload tensord.service", "outsider")
    machine(f"systemctl stop user@{uid}.service")


@pytest.fixture(scope="module")
def _plugins(_booted, public):
    """They come while the daemon runs, and it must find them."""
    graph = "angles (float[1,1,4,4] x) => (float[1,1,4,4] y) { y = Atan(x) }"
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {graph}')
    onnx.save(model, _booted.root / "var/lib/tensord/models/angles.onnx")
    assert_serves(_booted)
    _booted(f"systemctl reset-failed; {INSTALL} ./tensord-*.deb {' '.join(DRIVERS)}")


@pytest.mark.usefixtures("_plugins")
@pytest.mark.parametrize("backend", ["cpu", "opencl", "gles"])
def test_each_backend_pools_inside_the_sandbox(machine, backend):
    pool = f"tensorctl --json pool max /public/sample.npy --kernel 2,2 --backend {backend}"
    reply = machine(pool, "member")
    assert np.ravel(data_of(reply)).tolist() == [5, 7, 13, 15]
    assert json.loads(reply)["steps"][0]["backend"] == backend


@pytest.mark.usefixtures("_plugins")
def test_onnx_runtime_runs_a_model_inside_the_sandbox(machine):
    reply = machine("tensorctl --json infer angles /public/sample.npy", "member")
    np.testing.assert_allclose(np.ravel(data_of(reply)), np.arctan(np.arange(16)), rtol=1e-5)
    assert "/tensord/onnxruntime/libonnxruntime.so.1" in machine("cat /proc/*/maps || true")


def test_the_development_package_checks_the_packaged_plugin(machine):
    machine(f"{INSTALL} ./libtensord*.deb")
    assert "passed" in machine("tensord-check /usr/lib/*/tensord/cpu.so --suite random --count 50")


def test_removing_keeps_the_settings_for_the_next_install(machine):
    assert_serves(machine)
    machine(f"echo 'max-steps = 7' >>{CONFIG}; apt-get remove --yes tensord")
    assert machine.show("ActiveState") == "inactive"
    machine("test ! -e /run/tensord/tensord.sock; dpkg --install /public/tensord_*.deb")
    assert_serves(machine)
    assert "max-steps = 7" in machine(f"cat {CONFIG}")


def test_purging_stops_the_daemon_and_keeps_only_the_models(machine):
    assert_serves(machine)
    machine("touch /var/lib/tensord/models/notes; systemctl enable tensord; dpkg --purge tensord")
    assert machine.show("ActiveState") == "inactive"
    left = machine("find /etc /run/tensord /var/cache -path '*tensord*' ! -path /run/tensord")
    assert left == ""
    machine("test -e /var/lib/tensord/models/notes")
