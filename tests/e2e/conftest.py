"""Fixtures. Each daemon must exit with status 0 and no sanitizer report."""

import contextlib
import os

import numpy as np
import pytest

pytest.register_assert_rewrite("harness")

from harness import Daemon, Gate  # noqa: E402


@pytest.fixture(scope="session")
def daemon():
    """Shared by all tests, with default settings, on a unix socket and on loopback TCP."""
    with contextlib.closing(Daemon("--listen", "127.0.0.1:0")) as shared:
        yield shared


@pytest.fixture
def start_daemon():
    """start_daemon(*flags, env=None) gives a daemon for this test alone."""
    with contextlib.ExitStack() as stack:
        yield lambda *flags, env=None: stack.enter_context(
            contextlib.closing(Daemon(*flags, env=env))
        )


@pytest.fixture
def gate():
    with contextlib.closing(Gate()) as opened:
        yield opened


@pytest.fixture
def start_gated(gate, start_daemon):
    """Like start_daemon, with the gate backend beside cpu. Keywords are gate.c's variables."""
    return lambda *flags, **env: start_daemon(*gate.arguments, *flags, env=gate.env | env)


@pytest.fixture(scope="session")
def torch():
    return pytest.importorskip("torch", reason="PyTorch is not installed")


@pytest.fixture
def rng(request):
    """Seeded by the test's name."""
    return np.random.default_rng(list(request.node.name.encode()))


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    _forbid_skip((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    _forbid_skip((yield).get_result())


def _forbid_skip(report):
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"CI allows no skip: {report.longrepr}"
