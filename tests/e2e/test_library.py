"""Runs the C tests of libtensord, which are in library.c."""

import subprocess

import pytest
from harness import BUILD, PATIENCE, SANITIZER_REPORT, TENSORD, environment


@pytest.mark.parametrize("way", ["shared", "inline"])
def test_library(way):
    done = subprocess.run(
        [BUILD / "tests/e2e/test-library", TENSORD, way],
        env=environment(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=5 * PATIENCE,
        check=False,
    )
    assert done.returncode == 0, done.stdout
    assert not SANITIZER_REPORT.search(done.stdout), done.stdout
