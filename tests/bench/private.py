"""A daemon from the build folder, for one benchmark."""

import contextlib
import os
import socket
import subprocess
import tempfile
from collections.abc import Iterator


@contextlib.contextmanager
def private_daemon(*options: str) -> Iterator[str]:
    """Gives its address."""
    build = os.environ["BENCH_BUILD"]
    ours, theirs = socket.socketpair()
    with tempfile.TemporaryDirectory() as folder, theirs:
        address = f"unix:{folder}/socket"
        command = [f"{build}/daemon/tensord", f"--plugin-dir={build}/plugins/cpu", *options]
        command += [f"--listen={address}", f"--owner-fd={theirs.fileno()}", "--log-level=warning"]
        with subprocess.Popen(command, pass_fds=[theirs.fileno()]), ours:
            ours.recv(1)
            yield address
