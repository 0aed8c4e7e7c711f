"""The servers, each in every variant that could be its best."""

import contextlib
import dataclasses
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import machine
import tritonclient.grpc as triton
from tritonclient.utils import InferenceServerException

from .cases import Case

BUILD = Path(os.environ["BENCH_BUILD"])
PEERS = Path(__file__).resolve().parent / "peers"
OURS, MLSERVER, TRITON = "tensord", "MLServer", "Triton"


@dataclasses.dataclass(frozen=True)
class Variant:
    family: str
    workers: int = 1  # processes that run each model, which share the processors among them
    batches: bool = False

    def __str__(self) -> str:
        return f"{self.family}-{self.workers}{'-batching' * self.batches}"

    @property
    def threads(self) -> int:
        return machine.processors() // self.workers


def variants() -> list[Variant]:
    """The first of each family is its leanest."""
    return [Variant(OURS)] + [
        Variant(family, workers, batches)
        for family in (MLSERVER, TRITON)
        for workers in sorted({1, machine.processors()})
        for batches in (False, True)
    ]


@dataclasses.dataclass(frozen=True)
class Server:
    variant: Variant
    address: str
    local_address: str  # from which it takes shared memory
    pid: int


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def set_up_ours(_: Variant, case: Case, folder: Path, port: int) -> list[str]:
    (folder / f"{case.name}.onnx").symlink_to(case.path)
    listen = [f"--listen=127.0.0.1:{port}", f"--listen=unix:{folder}/socket"]
    return [f"{BUILD}/prefix/bin/tensord", f"--models={folder}", *listen]


def set_up_mlserver(variant: Variant, case: Case, folder: Path, port: int) -> list[str]:
    settings = {
        "debug": False,
        "host": "127.0.0.1",
        "grpc_port": port,
        "http_port": free_port(),
        "metrics_endpoint": None,
        "grpc_max_message_length": 1 << 27,
        "parallel_workers": variant.workers if variant.workers > 1 else 0,
    }
    (folder / "settings.json").write_text(json.dumps(settings))
    (folder / case.name).mkdir()
    shutil.copy(PEERS / "mlserver_runtime.py", folder / case.name)
    model = {
        "name": case.name,
        "implementation": "mlserver_runtime.Runtime",
        "parameters": {"uri": str(case.path), "extra": {"threads": variant.threads}},
        **({"max_batch_size": 8, "max_batch_time": 0.001} if variant.batches else {}),
    }
    (folder / case.name / "model-settings.json").write_text(json.dumps(model))
    return [f"{os.environ['BENCH_MLSERVER']}/bin/mlserver", "start", str(folder)]


def set_up_triton(variant: Variant, case: Case, folder: Path, port: int) -> list[str]:
    (packages,) = Path(os.environ["BENCH_TRITON"]).glob("lib/python*/site-packages")
    tree = packages / "pytriton/tritonserver"
    stubs = tree / "python_backend_stubs" / packages.parent.name.removeprefix("python")
    for part in tree / "backends/python", stubs:
        shutil.copytree(part, folder / "backends/python", dirs_exist_ok=True)
    home = folder / "models" / case.name
    (home / "1").mkdir(parents=True)
    shutil.copy(PEERS / "triton_model.py", home / "1/model.py")
    ports = [
        f'{role} {{name: "{name}" data_type: TYPE_FP32 dims: {list(array.shape[1:])}}}'
        for role, (name, array) in {"input": case.input, "output": case.output}.items()
    ]
    lines = [
        'backend: "python" max_batch_size: 16',
        *ports,
        f"instance_group {{count: {variant.workers} kind: KIND_CPU}}",
        f'parameters {{key: "path" value {{string_value: "{case.path}"}}}}',
        f'parameters {{key: "threads" value {{string_value: "{variant.threads}"}}}}',
        "dynamic_batching {}" * variant.batches,
    ]
    (home / "config.pbtxt").write_text("\n".join(lines))
    return [
        "env",
        f"PATH={os.environ['BENCH_TRITON']}/bin:{os.environ['PATH']}",  # for the stub's Python
        f"LD_LIBRARY_PATH={packages}/nvidia_pytriton.libs",
        f"{tree}/bin/tritonserver",
        f"--model-repository={folder}/models",
        f"--backend-directory={folder}/backends",
        "--disable-auto-complete-config",
        "--pinned-memory-pool-byte-size=0",
        "--allow-http=false",
        "--allow-metrics=false",
        "--grpc-address=127.0.0.1",
        f"--grpc-port={port}",
        "--exit-timeout-secs=2",
    ]


SET_UPS = {OURS: set_up_ours, MLSERVER: set_up_mlserver, TRITON: set_up_triton}


def is_ready(address: str, case: Case) -> bool:
    with contextlib.suppress(InferenceServerException), triton.InferenceServerClient(address) as c:
        return bool(c.is_model_ready(case.name))
    return False


@contextlib.contextmanager
def running(variant: Variant, case: Case) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as name, tempfile.TemporaryFile("w+") as log:
        port = free_port()
        address = f"127.0.0.1:{port}"
        command = SET_UPS[variant.family](variant, case, Path(name), port)
        with subprocess.Popen(command, cwd=name, stdout=log, stderr=log) as process:
            try:
                deadline = time.monotonic() + 180
                while not is_ready(address, case):
                    if process.poll() is not None or time.monotonic() > deadline:
                        log.seek(0)
                        raise SystemExit(f"{variant} does not start:\n{log.read()}")
                    time.sleep(0.2)
                local = f"unix:{name}/socket" if variant.family == OURS else address
                yield Server(variant, address, local, process.pid)
            finally:
                process.terminate()
