"""The installed programs, and a gRPC client generated from tensord.proto.

TENSORD_PREFIX names the installed tree, and TENSORD_BUILD the build folder.
"""

import contextlib
import importlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import grpc
import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TENSORD_BUILD", ROOT / "build")).resolve()
PREFIX = Path(os.environ.get("TENSORD_PREFIX", BUILD / "prefix")).resolve()
TENSORD = PREFIX / "bin/tensord"
TENSORCTL = PREFIX / "bin/tensorctl"
GATE_PLUGIN = BUILD / "tests/e2e/gate.so"

# Seconds after which a test gives up on something that should take an instant.
PATIENCE = 60

SANITIZER_REPORT = re.compile(r"Sanitizer|runtime error:")


def _generate_client():
    with tempfile.TemporaryDirectory() as folder:
        protoc = [sys.executable, "-m", "grpc_tools.protoc", f"-I{ROOT}/proto/tensord/v1"]
        outputs = [f"--python_out={folder}", f"--grpc_python_out={folder}"]
        subprocess.run([*protoc, *outputs, "tensord.proto"], check=True)
        sys.path.insert(0, folder)
        modules = [importlib.import_module(name) for name in ("tensord_pb2", "tensord_pb2_grpc")]
        sys.path.remove(folder)
    return modules


pb, pb_grpc = _generate_client()


def tensor(array, name="", **fields):
    """A Tensor message. `fields` override what the array says."""
    array = np.asarray(array)
    described = {
        "dtype": array.dtype.name.upper(),
        "shape": array.shape,
        "data": array.tobytes(),
    }
    return pb.Tensor(name=name, **(described | fields))


def to_array(message):
    """A Tensor message's elements; bfloat16 comes as uint16."""
    dtype = pb.DataType.Name(message.dtype).lower().replace("bfloat16", "uint16")
    return np.frombuffer(message.data, dtype).reshape(message.shape)


def request(*inputs, **step):
    """A request of one step, such as request(x, reduce={"mode": "SUM"})."""
    tensors = [each if isinstance(each, pb.Tensor) else tensor(each) for each in inputs]
    return pb.ExecuteRequest(inputs=tensors, steps=[pb.Step(**step)])


@contextlib.contextmanager
def refused(code, *phrases):
    """Expects a gRPC error with this code's name, and these phrases in its message."""
    with pytest.raises(grpc.RpcError) as caught:
        yield
    assert caught.value.code().name == code, caught.value.details()
    for phrase in phrases:
        assert phrase in caught.value.details()


def assert_saved(path, expected):
    saved = np.load(path)
    assert (saved.dtype, saved.shape) == (expected.dtype, expected.shape)
    np.testing.assert_array_equal(saved, expected)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.005)


def environment(**extra):
    """Ours, without anything that could lead a program to a daemon that we did not start."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("TENSORD_")}
    ours = {"TENSORD_SERVER": "unix:/dev/null/none", "XDG_CACHE_HOME": str(BUILD / "cache")}
    return kept | ours | extra


def tensorctl(*arguments, status=0, env=None, through=(), **options):
    """Runs tensorctl and checks its exit status. Output is text unless text=False is given.

    `through` is a command that sets the process up. preexec_fn would run grpcio's fork handlers,
    which can abort the child.
    """
    options = {"text": True, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run(
        [*through, TENSORCTL, *map(str, arguments)],
        env=environment(**env or {}),
        timeout=PATIENCE,
        check=False,
        **options,
    )
    complaints = os.fsdecode(done.stderr)
    assert not SANITIZER_REPORT.search(complaints), complaints
    assert done.returncode == status, complaints
    assert bool(complaints) == (status != 0), complaints
    return done


class Daemon:
    """A tensord on a unix socket of its own. It leaves with this process, however that ends."""

    def __init__(self, *arguments, env=None, program=TENSORD):
        # Not under pytest's folders, whose paths can be too long for a socket.
        self.folder = Path(tempfile.mkdtemp(prefix="tensord-"))
        self.path = self.folder / "socket"
        self.address = f"unix:{self.path}"
        self._channels = []
        self._lifeline, theirs = socket.socketpair()
        with theirs, (self.folder / "log").open("wb") as log:
            ours = ["--listen", self.address, f"--owner-fd={theirs.fileno()}"]
            self.process = subprocess.Popen(
                [program, *ours, *map(str, arguments)],
                env=environment(**env or {}),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
            )
        self._lifeline.settimeout(PATIENCE)
        assert self._lifeline.recv(1), self.log
        self.stub = self.connect()

    @property
    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    @property
    def tcp_address(self):
        """The port that `--listen 127.0.0.1:0` was given."""
        return re.search(r"listening on (127\.0\.0\.1:\d+)", self.log)[1]

    def channel(self, address=None):
        """A new connection, made on first use."""
        options = {
            "grpc.max_receive_message_length": -1,
            "grpc.use_local_subchannel_pool": 1,
            "grpc.enable_http_proxy": 0,
            "grpc.enable_retries": 0,
        }
        self._channels.append(grpc.insecure_channel(address or self.address, list(options.items())))
        return self._channels[-1]

    def connect(self, address=None, channel=None):
        return pb_grpc.TensordStub(channel or self.channel(address))

    def execute(self, message):
        return self.stub.Execute(message, timeout=PATIENCE)

    def compute(self, *inputs, **step):
        """The only output of request(*inputs, **step), as an array."""
        (output,) = self.execute(request(*inputs, **step)).outputs
        return to_array(output)

    def assert_serves(self):
        assert self.compute(np.float32([1, 2, 3]), reduce={"mode": "SUM"}) == 6

    def ctl(self, *arguments, **options):
        return tensorctl("--server", self.address, *arguments, **options)

    def ctl_json(self, *arguments, **options):
        return json.loads(self.ctl("--json", *arguments, **options).stdout)

    def close(self):
        """Stops the daemon, and checks that it ended well and left nothing behind."""
        for channel in self._channels:
            channel.close()
        self.process.send_signal(signal.SIGTERM)
        try:
            status = self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            self._lifeline.close()
            log, files = self.log, os.listdir(self.folder)
            shutil.rmtree(self.folder)
        assert status == 0, log
        assert not SANITIZER_REPORT.search(log), log
        assert files == ["log"]


def failed_start(*arguments, status=1):
    """Runs a tensord that must refuse to start, and gives its log."""
    command = [TENSORD, "--listen", "unix:socket", *arguments]
    done = subprocess.run(
        command, env=environment(), capture_output=True, text=True, timeout=PATIENCE, check=False
    )
    assert done.returncode == status, done.stderr
    assert not SANITIZER_REPORT.search(done.stderr), done.stderr
    return done.stderr


def plugin_folder(folder):
    """Makes a plugin-dir that holds the cpu plugin."""
    folder.mkdir()
    (folder / "cpu.so").symlink_to(next(PREFIX.glob("lib*/**/tensord/cpu.so")))
    return folder


class Job:
    """A run of the gate backend, which goes on until it is released or cancelled."""

    def __init__(self, connection):
        self._connection = connection
        connection.settimeout(PATIENCE)
        self.tag = connection.recv(1)[0]

    def release(self):
        """Lets it succeed, with zeros."""
        self._connection.close()

    def fail(self):
        self._connection.send(b"f")
        self._connection.close()

    def wait_for_cancel(self):
        assert self._connection.recv(1) == b""
        self._connection.close()


class Gate:
    """The test's end of the backend in gate.c, with which order needs no clock."""

    def __init__(self):
        self._folder = tempfile.TemporaryDirectory(prefix="gate-")
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.settimeout(PATIENCE)
        self._listener.bind(f"{self._folder.name}/socket")
        self._listener.listen(128)
        plugins = plugin_folder(Path(self._folder.name, "plugins"))
        (plugins / "gate.so").symlink_to(GATE_PLUGIN)
        self.arguments = ["--plugin-dir", plugins]
        self.env = {"GATE_SOCKET": self._listener.getsockname()}

    @staticmethod
    def request(tag=0, size=1):
        """A request for this backend, with an input of `size` bytes."""
        return request(np.full(size, tag, np.uint8), backend="gate", reduce={"mode": "MAX"})

    def next_job(self):
        """Waits for a run to start. Its tag is the first byte of its input."""
        return Job(self._listener.accept()[0])

    def close(self):
        self._listener.close()
        self._folder.cleanup()
