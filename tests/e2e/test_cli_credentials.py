"""tensorctl's options for TLS and tokens."""

from pathlib import Path

import pytest
from harness import tensorctl
from pki import Certificate, serve_tls
from samples import save


@pytest.fixture
def status(start_daemon):
    authority, flags = serve_tls()
    Certificate("alice", authority)
    Certificate("other")
    Path(save("tokens", f"bob = {'b' * 32}\n")).chmod(0o600)
    save("token", f"\ufeff{'b' * 32}\r\n")
    server = start_daemon(*flags, "--tls-client-ca=ca.pem", "--tokens=tokens").tcp_address
    return lambda line, **options: tensorctl(
        "status", "--server", server, "--retry=0", *line.split(), **options
    )


def test_options_and_variables_name_the_caller(status):
    assert "alice" in status("--tls-ca=ca.pem --tls-cert=alice.pem --tls-key=alice.key").stdout
    assert "bob" in status("--tls-ca=ca.pem --tls-name=localhost --token-file=token").stdout
    assert "bob" in status("", env={"TENSORD_TLS_CA": "ca.pem", "TENSORD_TOKEN": "b" * 32}).stdout


def test_refusals(status):
    assert "--token-file" in status("--tls-ca=ca.pem", status=1).stderr
    for line in "--tls", "--tls-ca=other.pem", "--tls-ca=ca.pem --tls-name=other.invalid", "":
        assert "cannot reach" in status(f"{line} --token-file=token", status=3).stderr
    assert "absent" in status("--tls-ca=absent", status=1).stderr
