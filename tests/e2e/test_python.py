"""The Python package, as installed from a wheel."""

import array
import asyncio
import concurrent.futures
import gc
import importlib
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import grpc
import inference
import numpy as np
import pki
import pytest
from harness import PATIENCE, ROOT, Daemon, environment, pb, pb_grpc, wait_until
from stand_in import serving


def pip(*arguments):
    options = ["--quiet", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    subprocess.run([sys.executable, "-m", "pip", *map(str, arguments), *options], check=True)


@pytest.fixture(scope="module")
def tensord(tmp_path_factory):
    """By way of a git URL, which needs all that a checkout does."""
    folder = tmp_path_factory.mktemp("package")
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost"]
    git += [f"--git-dir={folder}/repo", f"--work-tree={ROOT}"]
    for command in ("init -q", "add client/python proto meson.build", "commit -qm test"):
        subprocess.run([*git, *command.split()], cwd=ROOT, check=True)
    pip("wheel", f"git+file://{folder}/repo#subdirectory=client/python", "--wheel-dir", folder)
    pip("install", *folder.glob("*.whl"), "--target", folder / "site")
    sys.path.insert(0, str(folder / "site"))
    return importlib.import_module("tensord")


@pytest.fixture(params=["unix", "tcp"])
def client(request, tensord, daemon):
    server = daemon.address if request.param == "unix" else daemon.tcp_address
    with tensord.Client(server, timeout=PATIENCE) as opened:
        yield opened


def halved(x):
    return x.reshape(*x.shape[:-1], -1, 2).max(-1)


def assert_same(got, expected):
    np.testing.assert_array_equal(got, expected, strict=True)


def blocks_of(pid):
    with open(f"/proc/{pid}/maps") as maps:
        return sum("memfd:tensord-python" in line for line in maps)


@pytest.mark.parametrize("size", [0, 2, 1 << 12, 1 << 16, 3 << 19])
def test_any_size_and_arrangement_in_memory(tensord, client, rng, size):
    x = rng.integers(-999, 999, (3, size), np.int32)
    for given in (x, np.asfortranarray(x), x.astype(">i4"), np.repeat(x, 2, 1)[:, ::2]):
        (got,) = client.run(tensord.Step("add", scalar=1), given)
        assert_same(got, x + 1)
        assert got.flags.writeable


@pytest.mark.parametrize("dtype", "?bBhHiIlLefd")
def test_every_type_comes_back_as_it_went(client, rng, dtype):
    for shape in ((), (5, 4000)):
        x = rng.integers(0, 100, shape).astype(dtype)
        client.put("python/x", x)
        assert_same(client.get("python/x"), x)
    client.remove("python/x")


def test_takes_buffers_and_dlpack(client):
    class OnlyDlpack:
        def __dlpack__(self, **options):
            return np.float32([1, 2, 3]).__dlpack__(**options)

        def __dlpack_device__(self):
            return 1, 0

    sources = [
        OnlyDlpack(),
        array.array("h", [1, 2, 3]),
        b"\1\2\3",
        memoryview(b"\1\2\3"),
        [1, 2, 3],
    ]
    assert [client.reduce(each, "sum") for each in sources] == [6] * len(sources)


def test_pools_as_pytorch_does(client, torch):
    x = torch.randn(2, 8, 41, 40, generator=torch.Generator().manual_seed(1))
    functional = torch.nn.functional
    got = client.pool(x, "max", (3, 3), stride=2, pad=(1, 0), ceil=True)
    assert_same(got, functional.max_pool2d(x, 3, 2, (1, 0), ceil_mode=True).numpy())
    got = client.pool(x, "avg", (3, 3), stride=1, pad=(0, 1, 2, 0), count_pad=True)
    np.testing.assert_allclose(
        got, functional.avg_pool2d(functional.pad(x, (1, 0, 0, 2)), 3, 1), atol=1e-6
    )
    np.testing.assert_allclose(
        client.pool(x, "avg", adaptive=(7, 5)), functional.adaptive_avg_pool2d(x, (7, 5)), atol=1e-6
    )
    assert_same(client.pool(x, "max", global_=1), x.amax(-1, True).numpy())
    assert client.pool(x, "max", (4, 4), stride=1, pad="same-lower").shape == x.shape


def test_reduces_and_contracts(client, rng):
    x = rng.integers(-9, 9, (4, 50, 6, 70), np.int8)
    mask = rng.random((50, 1, 70)) < 0.5
    assert_same(client.reduce(x, "sum", (1, -1), mask=mask), x.sum((1, 3), where=mask))
    assert_same(client.reduce(x, "ARGMAX", 2, keep_dims=True), x.argmax(2)[:, :, None])
    assert_same(client.contract(x, "sum", 2, out_dtype=np.int16), x.sum(2, np.int16)[None])


def test_types_that_numpy_cannot_name(tensord, client):
    codes = tensord.Typed(np.uint8([10, 12, 14]), quant=(0.5, 10))
    assert client.reduce(codes, "sum") == 3
    halves = tensord.Typed(np.uint16([0x3F80, 0x4000]), "bfloat16")
    assert client.reduce(halves, "sum").view(np.uint16) == 0x4040


def test_runs_a_graph_file_as_tensorctl_does(tensord, client, daemon, rng):
    heat = rng.random((2, 3, 64, 64), np.float32)
    np.save("heat.npy", heat)
    daemon.ctl("run", ROOT / "examples/peaks.json", "heat=heat.npy", "-o", "out")
    graph = json.loads((ROOT / "examples/peaks.json").read_text())
    steps = [tensord.Step(**step) for step in graph["steps"]]
    results = client.run(steps, {"heat": heat}, outputs=graph["outputs"])
    for name in graph["outputs"]:
        assert_same(results[name], np.load(f"out/{name}.npy"))
    assert [step.backend for step in results.steps] == ["cpu"] * len(steps)


@pytest.mark.parametrize("shared_memory", [True, False])
def test_runs_models(tensord, start_daemon, rng, shared_memory):
    inference.save("models/pool.onnx", inference.pooler())
    inference.save("models/sum.onnx", inference.summer())
    x = rng.random((2, 3, 100, 60), np.float32)
    daemon = start_daemon("--models", "models")
    with tensord.Client(daemon.address, shared_memory=shared_memory) as client:
        results = client.infer("pool", x)
        assert results.names == ["peaks", "means"]
        assert_same(results["peaks"], inference.pooled(x))
        (y,) = client.infer("sum:1", {"axes": [1], "x": np.ones((3, 90_000), np.float32)})
        assert_same(y, np.full((3, 1), 90_000, np.float32))
        with pytest.raises(tensord.Error, match="NOT_FOUND"):
            client.infer("none", x)


def test_resident_tensors_and_their_views(tensord, start_daemon, rng):
    x = rng.random((6, 100, 200), np.float32)
    with tensord.Client(start_daemon().address) as client:
        frames = client.put("frames", x)
        assert_same(client.get(frames[1:-1][2].reshape(-1, 4)), x[3].reshape(-1, 4))
        step = tensord.Step("pool", mode="max", kernel=2, indices=True)
        (indices,) = client.run(step, frames[-2:], store="peaks", ttl=900)
        assert_same(client.get("peaks"), x[-2:].ravel()[indices])
        for i in range(600):
            client.put(f"t{i:03}", i)
        listed = client.tensors()
        assert len(listed) == 602
        assert listed[0] == tensord.Stored("frames", "float32", x.shape, None)
        assert 0 < listed[1].ttl <= 900
        assert "cpu" in [backend.name for backend in client.backends() if not backend.problem]


@pytest.mark.parametrize("shared_memory", [True, False])
def test_a_small_request_may_have_a_reply_past_max_message(tensord, start_daemon, shared_memory):
    column, row = np.arange(900)[:, None], np.arange(1000)
    steps = [tensord.Step("add", outputs="sum"), tensord.Step("gt", scalar=999, outputs="high")]
    daemon = start_daemon("--max-message", "2M")
    with tensord.Client(daemon.address, shared_memory=shared_memory) as client:
        for _ in range(2):
            high, total = client.run(steps, {"a": column, "b": row}, outputs=["high", "sum"])
            assert_same(total, column + row)
            assert_same(high, column + row > 999)
        assert (blocks_of(daemon.process.pid) > 0) == shared_memory


def test_its_own_arrays_are_read_in_place_and_let_go(tensord, start_daemon, rng):
    daemon = start_daemon()
    with tensord.Client(daemon.address) as client:
        x = client.empty((8, 1 << 14))
        x[:] = rng.random(x.shape)
        for view in (x, x[3], x[:, ::2], x.T):
            assert_same(client.pool(view, "max", 2), halved(view))
        before = blocks_of(daemon.process.pid)
        del x, view
        gc.collect()
        wait_until(lambda: blocks_of(daemon.process.pid) == before - 1)


def test_uses_the_socket_when_sharing_is_refused(tensord, start_daemon, rng):
    x = rng.random((2, 1 << 18), np.float32)
    with tensord.Client(start_daemon("--max-regions", 0).address) as client:
        assert_same(client.pool(x, "max", 2), halved(x))


def test_threads_share_a_client(client):
    def work(seed):
        rng = np.random.default_rng(seed)
        x = rng.random((2, 2 * rng.integers(1, 1 << 17)), np.float32)
        assert_same(client.pool(x, "max", 2), halved(x))

    with concurrent.futures.ThreadPoolExecutor(8) as threads:
        list(threads.map(work, range(40)))


def test_goes_on_after_a_restart(tensord, start_daemon, rng):
    x = rng.random((2, 1 << 16), np.float32)
    address = f"unix:{os.path.relpath('a b%.sock')}"
    with tensord.Client(address, timeout=PATIENCE, retry_seconds=PATIENCE) as client:
        in_place = client.empty(x.shape)
        in_place[...] = x
        for _ in range(3):
            daemon = Daemon("--listen", address)
            for each in x, in_place:
                assert_same(client.pool(each, "max", 2), halved(x))
            daemon.close()


def test_spreads_calls_over_replicas_but_keeps_tensors_on_one(tensord, start_daemon, rng):
    replicas = [Daemon("--listen", "127.0.0.1:0"), start_daemon("--listen", "127.0.0.1:0")]
    x = rng.random((2, 1 << 18), np.float32)
    servers = ",".join(each.tcp_address for each in replicas)
    with tensord.Client(servers, retry_seconds=PATIENCE) as client:
        client.put("x", x[0, :9])
        for _ in range(8):
            assert_same(client.pool(x, "max", 2), halved(x))
            assert_same(client.get("x"), x[0, :9])
        replicas[0].close()
        for _ in range(8):
            assert_same(client.pool(x, "max", 2), halved(x))


def test_credentials(tensord, start_daemon, monkeypatch):
    authority, flags = pki.serve_tls()
    pki.Certificate("alice", authority)
    Path("tokens").write_text(f"bob = {'b' * 32}\n")
    Path("tokens").chmod(0o600)
    Path("token").write_text(f"{'b' * 32}\r\n")
    server = start_daemon(*flags, "--tls-client-ca=ca.pem", "--tokens=tokens").tcp_address

    def names(server=server, **given):
        credentials = tensord.Credentials(tls_ca="ca.pem", **given) if given else None
        with tensord.Client(server, credentials=credentials, retry_seconds=0) as client:
            client.put(next(iter(given), "environment"), 1)
            return [each.name for each in client.tensors()]

    assert names(tls_cert="alice.pem", tls_key="alice.key") == ["tls_cert"]
    assert names(f"{server},{server}", token_file="token", tls_name="localhost") == ["token_file"]
    with pytest.raises(tensord.Error, match="UNAUTHENTICATED"):
        names(token="c" * 32)
    with pytest.raises(tensord.Error, match="UNAVAILABLE"):
        names(token="b" * 32, tls_name="other.invalid")
    monkeypatch.setenv("TENSORD_TLS_CA", "ca.pem")
    monkeypatch.setenv("TENSORD_TOKEN", "b" * 32)
    assert names() == ["environment", "token_file"]


def test_the_manual_runs(tensord, daemon):
    env = environment(TENSORD_SERVER=daemon.address)
    env["PYTHONPATH"] = str(Path(tensord.__file__).parents[1])
    scripts = re.findall(
        r"^```python\n(.*?)^```", (ROOT / "docs/python.md").read_text(), re.M | re.S
    )
    assert scripts
    for script in scripts:
        subprocess.run([sys.executable, "-c", script], env=env, check=True)
    with tensord.Client(daemon.address) as client:
        client.remove("images")


def test_keeps_a_token_off_plain_networks(tensord, daemon):
    credentials = tensord.Credentials(token="secret")
    assert "secret" not in repr(credentials)
    with pytest.raises(ValueError, match="in the clear"):
        tensord.Client(daemon.tcp_address.replace("127.0.0.1", "0.0.0.0"), credentials=credentials)


def test_errors_name_their_cause(tensord, client):
    x, large = np.zeros((4, 4), np.float32), np.zeros(1 << 20)
    with pytest.raises(tensord.Error, match=r"INVALID_ARGUMENT: .*stride\[0\] is 0"):
        client.pool(x, "max", 2, stride=0)
    with pytest.raises(tensord.Error, match=r"INVALID_ARGUMENT: .*axes"):
        client.reduce(large, "sum", 3)
    with pytest.raises(tensord.Error, match="NOT_FOUND"):
        client.get("python/none")
    with pytest.raises(ValueError, match="mode is 'average'; it must be one of max, avg"):
        client.pool(x, "average", 2)
    with pytest.raises(ValueError, match=r"kernel is 2\.5"):
        client.pool(x, "max", 2.5)
    with pytest.raises(ValueError, match="axes is empty"):
        client.reduce(x, "sum", ())
    with pytest.raises(TypeError, match="pool has no option 'strides'"):
        tensord.Step("pool", strides=2)
    with pytest.raises(TypeError, match="dtype is complex64"):
        client.reduce(x.astype(np.complex64), "sum")
    with pytest.raises(TypeError, match="masked array"):
        client.reduce(np.ma.masked_less(x, 1), "sum")


def test_says_when_no_daemon_answers(tensord):
    with tensord.Client("unix:none") as client, pytest.raises(tensord.Error, match="start tensord"):
        client.backends()


def test_a_frozen_daemon_costs_the_timeout(tensord, start_daemon):
    daemon = start_daemon()
    with tensord.Client(daemon.address, timeout=0.1) as client:
        daemon.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, daemon.process.pid, os.WSTOPPED)
        with pytest.raises(tensord.Error, match="DEADLINE_EXCEEDED"):
            client.reduce(np.zeros(1 << 16), "sum")
        daemon.process.send_signal(signal.SIGCONT)
        client._session.timeout = PATIENCE
        assert client.reduce(np.ones(1 << 16), "sum") == 1 << 16


@pytest.mark.parametrize("address", ["address", "tcp_address"])
def test_asyncio(tensord, daemon, rng, address):
    inputs = [rng.random((2, 2 << bits), np.float32) for bits in range(19)]

    async def main():
        async with tensord.AsyncClient(getattr(daemon, address)) as client:
            for x in (inputs[0], inputs[-1]):
                with pytest.raises(tensord.Error, match="INVALID_ARGUMENT"):
                    await client.pool(x, "max", 0)
            return await asyncio.gather(*(client.pool(x, "max", 2) for x in inputs))

    for x, got in zip(inputs, asyncio.run(main()), strict=True):
        assert_same(got, halved(x))


def test_a_crowd_of_calls_takes_few_blocks(tensord, daemon):
    async def main():
        async with tensord.AsyncClient(daemon.address) as client:
            calls = [client.reduce(np.full(1 << 15, i, np.uint8), "max") for i in range(200)]
            tasks = list(map(asyncio.create_task, calls))
            await asyncio.sleep(0)  # each has now begun
            assert 0 < blocks_of("self") - before <= 64
            assert await asyncio.gather(*tasks) == list(range(200))

    gc.collect()
    before = blocks_of("self")
    asyncio.run(main())


def test_cancelling_a_task_cancels_its_op(tensord, gate, start_gated):
    async def main(address):
        async with tensord.AsyncClient(address) as client:
            task = asyncio.create_task(client.reduce(np.uint8([1]), "max", backend="gate"))
            job = await asyncio.to_thread(gate.next_job)
            task.cancel()
            await asyncio.to_thread(job.wait_for_cancel)
            with pytest.raises(asyncio.CancelledError):
                await task

    asyncio.run(main(start_gated().address))


def test_takes_the_bfloat16_of_pytorch(client, torch):
    x = torch.tensor([[1.5, 3], [2, 4]], dtype=torch.bfloat16).T
    assert_same(client.reduce(x, "sum", 1, out_dtype="float32"), np.float32([3.5, 7]))


def test_options_are_not_misread(tensord, client):
    x = np.ones((1, 1, 4, 4), np.int64)
    assert client.pool(x, "max", global_=np.True_).shape == (1, 1, 1, 1)
    assert client.get(client.put("misread", x, ttl=900).reshape((2, 8))).shape == (2, 8)
    client.remove("misread")
    with pytest.raises(ValueError, match="axes is empty"):
        client.reduce(x, "sum", np.int64([]))
    with pytest.raises(ValueError, match="must be flat"):
        client.pool(x, "max", (2, 2), pad=((1, 1), (0, 0)))
    with pytest.raises(ValueError, match="would round it"):
        tensord.Step("eq", scalar=2**53 + 1)


def test_steps_that_only_compare_equal_are_not_confused(tensord, client):
    for zero, expected in (0.0, np.inf), (-0.0, -np.inf):
        assert client.run(tensord.Step("div", scalar=zero), np.float32(1))[0] == expected
    axes = [0]
    for axes[0] in 0, 1:
        for given in axes, (each for each in axes):
            (y,) = client.run(tensord.Step("reduce", mode="sum", axes=given), np.ones((2, 3)))
            assert len(y) == 3 - axes[0]


def test_unclear_credentials_are_refused(tensord, daemon, monkeypatch):
    Path("empty").touch()
    for given in {"token": "a = b"}, {"token_file": "empty"}, {"token": "a", "token_file": "empty"}:
        with pytest.raises(ValueError, match="token"):
            tensord.Client(daemon.tcp_address, credentials=tensord.Credentials(**given))
    monkeypatch.setenv("TENSORD_TLS", "true")
    with pytest.raises(ValueError, match="must be 0 or 1"):
        tensord.Client(daemon.tcp_address)


class Failing(pb_grpc.TensordServicer):
    """Fails its first call, as the daemon itself would or as an outage does."""

    def __init__(self, is_final, after=0):
        self.is_final, self.after, self.calls = is_final, after, 0

    def answer(self, context, reply):
        self.calls += 1
        if self.calls > 1:
            return reply
        time.sleep(self.after)
        context.set_trailing_metadata([("grpc-retry-pushback-ms", "-1")] * self.is_final)
        return context.abort(grpc.StatusCode.UNAVAILABLE, "gone")

    def Execute(self, request, context):
        return self.answer(context, pb.ExecuteResponse(outputs=request.inputs))

    def List(self, _request, context):
        return self.answer(context, pb.ListResponse())

    def Stream(self, requests, _context):
        self.calls += 1
        yield pb.ExecuteResponse(error={"code": grpc.StatusCode.UNAVAILABLE.value[0]})
        list(requests)  # as the daemon skips the chunks, and does not hang up


def test_an_outage_is_retried_however_late_it_comes(tensord):
    with serving(Failing(False, after=0.6)) as address, tensord.Client(address) as client:
        assert client.reduce(np.int8(7), "max") == 7
    with serving(Failing(False)) as address, tensord.Client(address) as client:
        assert client.tensors() == []


@pytest.mark.parametrize("size", [1, 2 << 20])
def test_what_the_daemon_itself_fails_is_not_retried(tensord, size):
    x = np.zeros(size, np.int8)

    async def awaited(address):
        async with tensord.AsyncClient(address) as client:
            await client.reduce(x, "max")

    def blocking(address):
        with tensord.Client(address) as client:
            client.reduce(x, "max")

    for call in blocking, lambda address: asyncio.run(awaited(address)):
        with serving(server := Failing(True)) as address, pytest.raises(tensord.Error):
            call(address)
        assert server.calls == 1
