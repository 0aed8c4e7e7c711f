"""Writes FFmpeg's native models, and runs them in ffmpeg. The end-to-end tests use it too."""

import struct
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

VALID, SAME, CLAMP = range(3)
RELU, TANH, SIGMOID, NONE, LEAKY = range(5)
SUB, ADD, MUL, DIV, MINIMUM, FLOORMOD = range(6)


def integers(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}i", *values)


@dataclass(frozen=True)
class Layer:
    """A layer's bytes before its operands, and the same in the layout of 4.2 if that has it."""

    fields: bytes
    old_fields: bytes = b""
    has_input: bool = True


def conv(
    weights: Floats, bias: Floats | None, padding: int, activation: int, dilation: int = 1
) -> Layer:
    """`weights` is (output channel, y, x, input channel)."""
    outputs, size, _, inputs = weights.shape
    head = integers(1, dilation, padding, activation, inputs, outputs, size)
    numbers = weights.tobytes() + (b"" if bias is None else bias.tobytes())
    return Layer(head + integers(bias is not None) + numbers, head + numbers)


def depth_to_space(block: int) -> Layer:
    return Layer(integers(2, block), integers(2, block))


def pad(mode: int, pads: Sequence[int]) -> Layer:
    return Layer(integers(3, mode, *pads))


def maximum(scalar: float) -> Layer:
    return Layer(integers(4) + struct.pack("<f", scalar))


def binary(op: int, first: int | float, second: int | float) -> Layer:
    """An int is an operand, where layer i writes operand i + 1. A float is a scalar."""
    sides = [
        integers(0, side) if isinstance(side, int) else struct.pack("<if", 1, side)
        for side in (first, second)
    ]
    return Layer(integers(5, op) + b"".join(sides), has_input=False)


def unary(op: int) -> Layer:
    return Layer(integers(6, op))


def avg_pool(size: int, stride: int, padding: int) -> Layer:
    return Layer(integers(7, stride, padding, size))


def dense(weights: Floats, bias: Floats | None, activation: int) -> Layer:
    head = integers(8, activation, weights.shape[1], weights.shape[0], bias is not None)
    return Layer(head + weights.tobytes() + (b"" if bias is None else bias.tobytes()))


def model(layers: Sequence[Layer], channels: int = 1) -> bytes:
    """A chain from x to y, in the layout of FFmpeg 5.1."""
    count = len(layers)
    parts = [b"FFMPEGDNNNATIVE", integers(1, 23)]
    for i, layer in enumerate(layers):
        parts += [layer.fields, integers(i, i + 1) if layer.has_input else integers(i + 1)]
    for i in range(count + 1):
        name, role = (b"x", 1) if i == 0 else (b"y", 2) if i == count else (b"t%d" % i, 3)
        parts += [integers(i, len(name)), name, integers(role, 1, 1, -1, -1, channels)]
    return b"".join([*parts, integers(count, count + 1)])


def old_model(layers: Sequence[Layer]) -> bytes:
    """The same in the layout of FFmpeg 4.2."""
    return integers(len(layers)) + b"".join(layer.old_fields for layer in layers)


def random_conv(
    rng: np.random.Generator, inputs: int, outputs: int, size: int, *options: int
) -> Layer:
    weights = rng.normal(0, (size * size * inputs) ** -0.5, (outputs, size, size, inputs))
    return conv(weights.astype("<f4"), rng.normal(0, 0.1, outputs).astype("<f4"), *options)


def espcn(rng: np.random.Generator) -> list[Layer]:
    """The shape of the ESPCN model for FFmpeg's sr filter, which doubles a frame's size."""
    return [
        random_conv(rng, 1, 64, 5, CLAMP, TANH),
        random_conv(rng, 64, 32, 3, CLAMP, TANH),
        random_conv(rng, 32, 4, 3, CLAMP, SIGMOID),
        depth_to_space(2),
    ]


def run_ffmpeg(models: Sequence[Path], frames: Floats) -> list[Floats]:
    """Each model's output for grey frames of (N, H, W, 1), flattened."""
    raw = ["-f", "rawvideo", "-pix_fmt", "grayf32le"]
    command = ["ffmpeg", "-y", "-v", "error", *raw, "-s", f"{frames.shape[2]}x{frames.shape[1]}"]
    command += ["-i", "-"]
    outputs = [path.with_suffix(".raw") for path in models]
    for path, output in zip(models, outputs, strict=True):
        options = f"dnn_backend=native:model={path}:input=x:output=y"
        command += ["-vf", f"dnn_processing={options}", *raw, str(output)]
    subprocess.run(command, input=frames.tobytes(), check=True)
    return [np.fromfile(output, "<f4") for output in outputs]
