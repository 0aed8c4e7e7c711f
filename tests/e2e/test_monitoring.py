"""Health, reflection, /healthz, /metrics and tensorctl status."""

import contextlib
import re
from pathlib import Path

import numpy as np
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, empty_pb2, unknown_fields
from harness import PATIENCE, failed_start, pb, plugin_folder, refused, request, wait_until
from inference import Server, adder, failing
from operating import HEALTH, NOT_SERVING, SERVICE_UNKNOWN, SERVING, fetch, http_address

HTTP = "--http=127.0.0.1:0"
SERVICES = {
    "grpc.health.v1.Health",
    "grpc.reflection.v1.ServerReflection",
    "grpc.reflection.v1alpha.ServerReflection",
    "inference.GRPCInferenceService",
    "tensord.v1.Tensord",
}
LABEL = r'\w+="(?:[^"\\\n]|\\["\\])*"'


def field(number, text):
    return bytes([number << 3 | 2, len(text)]) + text.encode()


def values(message, number):
    found = unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(message))
    return [each.data for each in found if each.field_number == number]


def scrape(daemon):
    """Checks the format, and gives the samples by their whole name."""
    status, page = fetch(daemon, "/metrics")
    assert status == 200
    samples, metric = {}, None
    for line in page.splitlines():
        if line.startswith("#"):
            metric = line.split()[2]
            continue
        parts = re.fullmatch(
            rf"({metric}(?:_bucket|_sum|_count)?(?:{{{LABEL}(?:,{LABEL})*}})?) (\S+)", line
        )
        assert parts, line
        assert parts[1] not in samples
        samples[parts[1]] = float(parts[2])
    return samples


def test_health_knows_each_service(daemon):
    channel = daemon.channel()
    check, watch = channel.unary_unary(HEALTH + "Check"), channel.unary_stream(HEALTH + "Watch")
    for service in "", *SERVICES:
        assert check(field(1, service), timeout=PATIENCE) == SERVING
    for service in "tensord.v1", "tensord.v1.Tensor", "tensord.v1.Tensord.Put":
        with refused("NOT_FOUND"):
            check(field(1, service), timeout=PATIENCE)
        assert next(watch(field(1, service), timeout=PATIENCE)) == SERVICE_UNKNOWN


def test_a_draining_daemon_is_not_healthy(start_gated, gate):
    daemon = start_gated(HTTP, "--drain-seconds=3600")
    watch = daemon.channel().unary_stream(HEALTH + "Watch")(b"", timeout=PATIENCE)
    assert next(watch) == SERVING
    assert fetch(daemon, "/healthz") == (200, "ok\n")
    call = daemon.stub.Execute.future(gate.request())
    job = gate.next_job()
    daemon.process.terminate()
    assert next(watch) == NOT_SERVING
    assert fetch(daemon, "/healthz") == (503, "draining\n")
    job.release()
    call.result()
    daemon.process.wait(PATIENCE)


@pytest.mark.parametrize("version", ["v1", "v1alpha"])
def test_reflection_describes_every_service(daemon, version):
    path = f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo"

    def ask(number, *texts):
        questions = (field(number, text) for text in texts)
        return list(daemon.channel().stream_stream(path)(questions, timeout=PATIENCE))

    def file_in(answer):
        return descriptor_pb2.FileDescriptorProto.FromString(values(values(answer, 4)[0], 1)[0])

    (listed,) = values(ask(7, "")[0], 6)
    assert {values(each, 1)[0].decode() for each in values(listed, 1)} == SERVICES
    pool = descriptor_pool.DescriptorPool()
    for service, answer in zip(SERVICES, ask(4, *SERVICES), strict=True):
        pool.Add(file_in(answer))
        assert pool.FindServiceByName(service).methods

    native = file_in(ask(3, "tensord.proto")[0])
    assert [each.name for each in native.message_type] == list(pb.DESCRIPTOR.message_types_by_name)
    inner = ["Tensord.Execute", "Tensor.shape", "Pool.Mode", "DataType"]
    assert all(
        file_in(each) == native for each in ask(4, *(f"tensord.v1.{name}" for name in inner))
    )
    for answer in ask(4, "", "tensord.v1", "tensord.v1.Tensord.Dance", "tensord.v1.Tensors"):
        assert values(values(answer, 7)[0], 1) == [5]


def test_metrics_and_status_count_what_happened(start_gated, gate):
    daemon = start_gated(HTTP, "--memory=64M")
    x = np.float32([1, 2])
    times = [
        daemon.execute(request(x, reduce={"mode": "SUM"})).steps[0].compute_ns for _ in range(3)
    ]
    with refused("INVALID_ARGUMENT"):
        daemon.compute(x, pool={"mode": "MAX", "kernel": [9]})
    doomed = daemon.stub.Execute.future(gate.request())
    gate.next_job().fail()
    graph = request(x, pool={"mode": "MAX", "kernel": [1]})
    graph.steps.add(reduce={"mode": "SUM"})
    graph.destinations.add(resident="kept")
    daemon.execute(graph)

    code = doomed.code().name
    calls = 'tensord_calls_total{method="/tensord.v1.Tensord/Execute",code="OK"}'
    wait_until(lambda: scrape(daemon).get(calls) == 4)
    samples = scrape(daemon)
    sums = 'op="reduce",model="",backend="cpu"'
    expected = {
        f"tensord_requests_total{{{sums}}}": 3,
        f"tensord_queue_seconds_count{{{sums}}}": 3,
        f"tensord_compute_seconds_sum{{{sums}}}": sum(times) / 1e9,
        f'tensord_compute_seconds_bucket{{{sums},le="1e-05"}}': sum(t <= 1e4 for t in times),
        f'tensord_compute_seconds_bucket{{{sums},le="+Inf"}}': 3,
        'tensord_requests_total{op="graph",model="",backend="cpu"}': 1,
        'tensord_errors_total{op="pool",model="",backend="none",code="INVALID_ARGUMENT"}': 1,
        f'tensord_errors_total{{op="reduce",model="",backend="gate",code="{code}"}}': 1,
        'tensord_steps_total{op="reduce",backend="cpu"}': 4,
        'tensord_backend_restarts_total{backend="gate"}': 0,
        "tensord_memory_limit_bytes": 64 << 20,
        "tensord_resident_tensors": 1,
    }
    assert {name: samples[name] for name in expected} == pytest.approx(expected)

    status = daemon.ctl_json("status")
    assert status["memory"]["store"] == samples['tensord_memory_used_bytes{use="store"}'] > 0
    assert [(t["op"], t["backend"], t["requests"], t["errors"]) for t in status["traffic"][:2]] == [
        ("reduce", "cpu", 3, 0),
        ("pool", "none", 1, 1),
    ]
    assert re.search(r"^reduce +- +cpu +3 +0 ", daemon.ctl("status").stdout, re.MULTILINE)


def test_models_are_labels_up_to_a_bound():
    names = [f"m{number}" for number in range(410)]
    files = dict.fromkeys([f"{name}.onnx" for name in names], adder(1))
    with contextlib.closing(Server("models", files, HTTP)) as server:
        with failing("INVALID_ARGUMENT"):
            server.infer("m0", x=np.int8([1]))
        for name in names:
            server.infer(name, x=np.float32([1]))
        samples, status = scrape(server), server.ctl_json("status")
    requests = {key: count for key, count in samples.items() if key.startswith("tensord_requests")}
    assert len(requests) == len(status["traffic"]) == 401
    assert sum(requests.values()) == 411
    assert [count for key, count in requests.items() if 'model="(other)"' in key] == [11]
    assert [count for key, count in samples.items() if re.match('tensord_errors.*"m0"', key)] == [1]


def test_outside_text_stays_text(start_daemon):
    folder = plugin_folder(Path("plugins"))
    (folder / 'a"\\\nforged 1\udcff.so').touch()
    daemon = start_daemon(HTTP, "--plugin-dir", folder)
    for number in range(20):
        with refused("UNIMPLEMENTED"):
            daemon.channel().unary_unary(f"/no.Such/Method{number}")(b"", timeout=PATIENCE)
        with refused("NOT_FOUND"):
            daemon.compute(np.float32(1), reduce={"mode": "SUM"}, backend=f"forged{number}")
        with refused("NOT_FOUND"):
            daemon.execute(pb.ExecuteRequest(model=f"forged{number}"))
    assert {
        re.search(r'backend="(.*?1%FF)', name)[1]
        for name in scrape(daemon)
        if "forged" in name or "Such" in name
    } == {r"a\"\\%0Aforged 1%FF"}
    assert all(line.startswith("tensord: ") for line in daemon.log.splitlines())


def test_the_http_port_has_nothing_else(start_daemon):
    daemon = start_daemon(HTTP)
    assert fetch(daemon, "/")[0] == 404
    assert fetch(daemon, "/metrics", "POST")[0] == 405
    assert fetch(daemon, "/healthz", "HEAD") == (200, "")
    assert "already in use" in failed_start("--http", http_address(daemon))
