"""Inputs of the kinds that users have. `scale` is 1 for a usual size, or 10."""

import itertools
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image

FRAME = (1080, 1920, 3)


def normal(*shape: int) -> NDArray[np.float32]:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def array(scale: int) -> NDArray[np.float32]:
    """About 20 MB for each of scale."""
    return normal(2003 * scale, 2497)


def numbers(scale: int) -> NDArray[np.float64]:
    """For text: 300,000 for each of scale, which need all their digits."""
    return np.random.default_rng(0).standard_normal((25_000 * scale, 12))


def counts(scale: int) -> NDArray[np.int64]:
    return np.asarray(np.exp(numbers(scale) * 3) * 100, np.int64)


def readings(scale: int) -> pd.DataFrame:
    """A logger's table: names, a column of times, a few digits, and some gaps."""
    values = (numbers(scale) * 40).round(2)
    values[np.random.default_rng(1).random(values.shape) < 0.02] = np.nan
    table = pd.DataFrame(values, columns=[f"sensor{i}" for i in range(12)])
    table.insert(0, "time", pd.date_range("2024-01-01", periods=len(table), freq="s"))
    return table


def photo(height: int, width: int) -> Image.Image:
    """Smooth shapes with some grain, which compress about as a photograph does."""
    rng = np.random.default_rng(0)
    shapes = Image.fromarray(rng.integers(0, 240, (height // 16, width // 16, 3), np.uint8))
    smooth = np.asarray(shapes.resize((width, height), Image.Resampling.BILINEAR))
    return Image.fromarray(smooth + rng.integers(0, 8, smooth.shape, np.uint8))


def picture(scale: int) -> Image.Image:
    """1.2 million pixels for each of scale."""
    return photo(round(949 * scale**0.5), round(1265 * scale**0.5))


def sound(scale: int) -> NDArray[np.float32]:
    """Half a minute of stereo at 48 kHz for each of scale."""
    count = 30 * 48000 * scale
    tone = np.sin(np.arange(count, dtype=np.float32) / 30)[:, None] / 2
    return np.asarray(normal(count, 2) / 200 + tone)


def folder(path: str, count: int, extension: str, save: Callable[[str], object]) -> None:
    Path(path).mkdir()
    save(f"{path}/0.{extension}")
    for i in range(1, count):
        Path(path, f"{i}.{extension}").hardlink_to(f"{path}/0.{extension}")


def frames(path: str, scale: int) -> None:
    with Path(path).open("wb") as file:
        file.writelines(itertools.repeat(photo(*FRAME[:2]).tobytes(), 10 * scale))
