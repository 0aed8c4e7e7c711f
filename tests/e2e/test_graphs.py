"""Graphs: intermediates in reused buffers, and refusals that come before any work."""

import numpy as np
import pytest
from data_path import MAX, MIB, put, spread, stretch
from harness import pb, refused, tensor, to_array

BINARY = {"ADD": np.add, "SUB": np.subtract, "MIN": np.minimum, "MAX": np.maximum}


def random_step(rng, values):
    """A step's inputs and op, and what it gives."""
    name = rng.choice(list(values))
    x = values[name]
    kind = rng.integers(5)
    if kind == 0:
        other = rng.choice([each for each, y in values.items() if y.shape == x.shape])
        mode = rng.choice(list(BINARY))
        return [name, other], {"binary": {"mode": mode}}, BINARY[mode](x, values[other])
    if kind == 1:
        return [name], {"transpose": {}}, x.T
    if kind == 2:
        return [name], {"reshape": {"shape": [-1, len(x)]}}, x.reshape(-1, len(x))
    if kind == 3 and x.shape[1] % 2 == 0:
        step = {"pool": {"mode": "MAX", "kernel": [2]}}
        return [name], step, np.maximum(x[:, ::2], x[:, 1::2])
    step = {"pool": {"mode": "MAX", "adaptive": [2 * x.shape[1]]}}
    return [name], step, np.repeat(x, 2, 1)


def test_random_graphs_agree_with_numpy(daemon, rng):
    for _ in range(150):
        values = {name: rng.integers(-99, 99, (4, 8)) for name in "ab"}
        message = pb.ExecuteRequest(inputs=[tensor(x, name) for name, x in values.items()])
        for index in range(rng.integers(1, 25)):
            inputs, op, values[f"v{index}"] = random_step(rng, values)
            message.steps.add(inputs=inputs, outputs=[f"v{index}"], **op)
        message.outputs.extend(rng.choice(list(values), rng.integers(1, 4), replace=False))
        reply = daemon.execute(message)
        assert [output.name for output in reply.outputs] == message.outputs
        assert len(reply.steps) == len(message.steps)
        for output in reply.outputs:
            np.testing.assert_array_equal(to_array(output), values[output.name], strict=True)


def test_a_long_chain_needs_two_buffers(start_daemon):
    daemon = start_daemon("--memory", "10M")
    add_one = pb.Step(binary={"mode": "ADD", "scalar": 1})
    message = spread(4 * MIB, 0, *[add_one] * 100)
    assert (to_array(daemon.execute(message).outputs[0]) == 100).all()


def test_a_reshape_between_steps_needs_no_buffer(start_daemon):
    daemon = start_daemon("--memory", "10M")
    message = spread(
        8 * MIB, 3, pb.Step(reshape={"shape": [2, -1]}), pb.Step(reduce=MAX | {"axes": [1]})
    )
    assert list(to_array(daemon.execute(message).outputs[0])) == [3, 3]


def reading(*inputs, outputs=()):
    return pb.Step(inputs=inputs, outputs=outputs, reduce=MAX)


def given(**fields):
    return {"inputs": [pb.Tensor(name="y", **fields)], "steps": [reading("y")]}


BAD_ENDINGS = {
    "a cycle": (
        {"steps": [reading("q", outputs=["p"]), reading("p", outputs=["q"])]},
        ("INVALID_ARGUMENT", 'steps[1]: inputs[0] is "q"', "steps[2] writes it", "cycles"),
    ),
    "a step that reads itself": (
        {"steps": [reading("p", outputs=["p"])]},
        ("INVALID_ARGUMENT", 'steps[1]: inputs[0] is "p"', "cycles"),
    ),
    "an unknown name": (
        {"steps": [reading("nobody")]},
        ("INVALID_ARGUMENT", 'steps[1]: inputs[0] is "nobody"'),
    ),
    "a name given twice": (
        {"steps": [reading("x", outputs=["x"])]},
        ("INVALID_ARGUMENT", "steps[1]", "given twice"),
    ),
    "an unknown resident": (given(resident="nobody"), ("NOT_FOUND", "steps[1]", '"nobody"')),
    "a view out of range": (
        given(resident="kept", views=[{"index": 2}]),
        ("OUT_OF_RANGE", "steps[1]", "inputs[1]", "index is 2"),
    ),
    "short data": (
        given(dtype="UINT8", shape=[3], data=b"12"),
        ("INVALID_ARGUMENT", "steps[1]", "inputs[1].data has 2 bytes"),
    ),
    "a short destination": (
        {"steps": [stretch(9, inputs=["x"])], "destinations": [{"capacity": 8}]},
        ("INVALID_ARGUMENT", "steps[1]: destinations[0]", "needs 9"),
    ),
    "too many destinations": (
        {"destinations": [{}, {}]},
        ("INVALID_ARGUMENT", "destinations has 2 entries"),
    ),
    "intermediates beyond the budget": (
        {"steps": [stretch(5 * MIB, inputs=["x"]), stretch(4 * MIB), reading()]},
        ("RESOURCE_EXHAUSTED", "steps[2]", "(4194304,)", "memory setting"),
    ),
}


@pytest.mark.parametrize("fault", BAD_ENDINGS)
def test_a_bad_graph_is_refused_before_its_first_step(start_gated, fault):
    """That step is the gate's, which nobody opens."""
    daemon = start_gated("--memory", "8M")
    put(daemon.stub, "kept", np.uint8([1, 2]))
    ending, refusal = BAD_ENDINGS[fault]
    message = pb.ExecuteRequest(
        inputs=[tensor(np.uint8([1]), "x")],
        steps=[pb.Step(inputs=["x"], reduce=MAX, backend="gate")],
    )
    message.MergeFrom(pb.ExecuteRequest(**ending))
    with refused(*refusal):
        daemon.execute(message)
