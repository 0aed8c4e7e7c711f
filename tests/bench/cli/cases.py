"""A small and a large file of each format, and the usual way to read it in Python."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import safetensors.numpy
import soundfile
from numpy.typing import NDArray
from PIL import Image

MIB = 1 << 18  # of float32


@dataclass
class Case:
    name: str
    file: str
    make: Callable[[str], object]
    peer: str
    imports: str
    load: str  # an array, from `path`


def floats(count: int) -> NDArray[np.float32]:
    columns = 16 if count < 16 * MIB else 8192
    return np.random.default_rng(0).random((count // columns, columns), np.float32)


def photo(width: int, height: int) -> Image.Image:
    """Smooth shapes with some grain, which compress about as a photograph does."""
    rng = np.random.default_rng(0)
    shapes = Image.fromarray(rng.integers(0, 240, (height // 16, width // 16, 3), np.uint8))
    smooth = np.asarray(shapes.resize((width, height), Image.Resampling.BILINEAR))
    return Image.fromarray(smooth + rng.integers(0, 8, smooth.shape, np.uint8))


def save_turned(path: str) -> None:
    exif = Image.Exif()
    exif[0x0112] = 6
    photo(4000, 3000).save(path, quality=90, exif=exif)


def save_many(folder: str) -> None:
    Path(folder).mkdir()
    photo(640, 480).save(f"{folder}/0.jpg", quality=90)
    for i in range(1, 300):
        Path(folder, f"{i}.jpg").hardlink_to(f"{folder}/0.jpg")


NUMPY = "NumPy", "import numpy", "numpy.load(path)"
MAPPED = "NumPy with `mmap_mode`", "import numpy", "numpy.load(path, mmap_mode='r')"
NPZ = "NumPy", "import numpy", "numpy.load(path)['x']"
SAFE = "safetensors", "import safetensors.numpy as s", "s.load_file(path)['x']"
ONNX = "onnx", "import onnx", "onnx.numpy_helper.to_array(onnx.load_tensor(path))"
PILLOW = (
    "Pillow",
    "import numpy; from PIL import Image, ImageOps",
    "numpy.asarray((i := Image.open(path), ImageOps.exif_transpose(i, in_place=True))[0])",
)
SOUND = "soundfile", "import soundfile", "soundfile.read(path, dtype='float32')[0]"
PANDAS = "pandas", "import pandas", "pandas.read_csv(path, header=None).to_numpy()"
LOADTXT = "`numpy.loadtxt`", "import numpy", "numpy.loadtxt(path, delimiter=',')"
JSON = "json, NumPy", "import json, numpy", "numpy.array(json.load(open(path)))"


def sized(small: bool) -> list[Case]:
    count, size = (256, "1 KiB") if small else (64 * MIB, "64 MiB")
    cells, many = (256, "256") if small else (2_000_000, "2 million")
    width, height = (64, 48) if small else (4000, 3000)
    seconds = 1 if small else 300

    def pb(path: str) -> None:
        onnx.save_tensor(onnx.numpy_helper.from_array(floats(count)), path)

    def wav(path: str) -> None:
        soundfile.write(path, floats(96000 * seconds).reshape(-1, 2), 48000, "PCM_16")

    def csv(path: str) -> None:
        np.savetxt(path, floats(cells) * 1000, "%.8g", ",")

    def nested(path: str) -> None:
        Path(path).write_text(json.dumps(floats(cells).astype(float).round(6).tolist()))

    def safe(path: str) -> None:
        safetensors.numpy.save_file({"x": floats(count)}, path)

    def image(path: str) -> None:
        photo(width, height).save(path, quality=90, compress_level=3)

    return [
        Case(f".npz, {size}", "x.npz", lambda path: np.savez(path, x=floats(count)), *NPZ),
        Case(f"safetensors, {size}", "x.safetensors", safe, *SAFE),
        Case(f"ONNX .pb, {size}", "x.pb", pb, *ONNX),
        Case(f"PNG, {width}x{height}", "x.png", image, *PILLOW),
        Case(f"JPEG, {width}x{height}", "x.jpg", image, *PILLOW),
        Case(f"WAV, {seconds} s", "x.wav", wav, *SOUND),
        Case(f"CSV, {many} cells", "x.csv", csv, *PANDAS),
        Case(f"CSV, {many} cells", "x.csv", csv, *LOADTXT),
        Case(f"JSON, {many} numbers", "x.json", nested, *JSON),
    ]


def npy(name: str, array: Callable[[], NDArray[np.float32]], peer: tuple[str, str, str]) -> Case:
    return Case(f".npy, {name}", "x.npy", lambda path: np.save(path, array()), *peer)


CASES = [
    npy("1 KiB", lambda: floats(256), NUMPY),
    npy("1 GiB", lambda: floats(1024 * MIB), NUMPY),
    npy("1 GiB", lambda: floats(1024 * MIB), MAPPED),
    npy("256 MiB, big-endian", lambda: floats(256 * MIB).astype(">f4"), NUMPY),
    npy("256 MiB, Fortran order", lambda: floats(256 * MIB).T, NUMPY),
    *(case for pair in zip(sized(True), sized(False), strict=True) for case in pair),
    Case(
        ".npz, 16 MiB, compressed",
        "x.npz",
        lambda path: np.savez_compressed(path, x=floats(16 * MIB).round(2)),
        *NPZ,
    ),
    Case("JPEG, 4000x3000, turned", "x.jpg", save_turned, *PILLOW),
    Case("300 JPEGs, 640x480", "photos", save_many, *PILLOW),
]
