"""Each reader and writer, and the quickest ways that we know to do the same in Python."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import safetensors.numpy
import soundfile
from PIL import Image

from cli import data

Maker = Callable[[str, int], object]  # of a path and a scale


@dataclass
class Peer:
    name: str
    imports: str  # besides numpy, as np
    work: str  # an expression of `path` and `out`


@dataclass
class Case:
    """Unless it has an `out`, the command and the peers give the input's maximum."""

    name: str
    file: str
    make: Maker
    command: str  # with {} for the file, or - to have it piped in
    peers: list[Peer]
    out: str = ""


def reader(name: str, file: str, make: Maker, *loaders: Peer, words: str = "") -> Case:
    top = "np.nanmax" if "--skip-nan" in words else "np.max"
    peers = [Peer(each.name, each.imports, f"{top}({each.work})") for each in loaders]
    return Case(name, file, make, f"reduce max {{}}{words}", peers)


def many(name: str, file: str, make: Maker, loader: Peer) -> Case:
    work = f"max(pool.map(lambda path: ({loader.work}).max(), glob.glob(path + '/*')))"
    imports = f"{loader.imports}; import glob, multiprocessing.pool as p"
    peers = [
        Peer(loader.name, f"{imports}; import builtins as pool", work),
        Peer(f"{loader.name} in threads", f"{imports}; pool = p.ThreadPool()", work),
    ]
    return Case(name, file, make, "reduce max {}", peers)


def writer(name: str, source: tuple[str, Maker], out: str, *savers: Peer) -> Case:
    load = "(lambda x: {})(np.asarray(np.load(path, mmap_mode='r')))"
    peers = [Peer(each.name, each.imports, load.format(each.work)) for each in savers]
    return Case(name, *source, f"convert {{}} {out}", peers, out)


def npy(file: str, make: Callable[[int], object]) -> tuple[str, Maker]:
    return f"{file}.npy", lambda path, scale: np.save(path, np.asarray(make(scale)))


def text(make: Callable[[int], str]) -> Maker:
    return lambda path, scale: Path(path).write_text(make(scale))


def rows(make: Callable[[int], object], form: str, delimiter: str = ",") -> Maker:
    return lambda path, scale: np.savetxt(path, np.asarray(make(scale)), form, delimiter)


def tables(delimiter: str = ",", *, is_log: bool = False) -> list[Peer]:
    names = [f"sensor{i}" for i in range(12)] if is_log else None
    arrow = (
        f"c.read_csv(path, c.ReadOptions(autogenerate_column_names={not is_log}), "
        f"c.ParseOptions(delimiter={delimiter!r}), "
        f"c.ConvertOptions(include_columns={names})).columns"
    )
    polars = f"pl.read_csv(path, has_header={is_log}, separator={delimiter!r}, columns={names})"
    return [
        Peer("Polars", "import polars as pl", f"{polars}.to_numpy()"),
        Peer("PyArrow", "import pyarrow.csv as c", f"np.stack([x.to_numpy() for x in {arrow}])"),
    ]


def save_image(path: str, scale: int) -> None:
    exif = Image.Exif()
    exif[0x0112] = 6 if "turned" in path else 1
    data.picture(scale).save(path, quality=90, exif=exif)


def save_sound(path: str, scale: int) -> None:
    soundfile.write(path, data.sound(scale), 48000, "PCM_16")


def save_jpegs(path: str, scale: int) -> None:
    data.folder(path, 30 * scale, "jpg", lambda file: data.photo(480, 640).save(file, quality=90))


def save_vectors(path: str, scale: int) -> None:
    data.folder(path, 300 * scale, "npy", lambda file: np.save(file, data.normal(768)))


def frames(name: str, words: str, work: str, *, piped: bool = False) -> Case:
    each, imports = f"np.memmap(path, 'u1', 'r').reshape(-1, *{data.FRAME})", "import cv2"
    if piped:
        imports += f", subprocess as s; x = np.empty({data.FRAME}, 'u1')"
        pipe = "s.Popen(['cat', path], stdout=s.PIPE, pipesize=1 << 20).stdout"
        each = f"(x for pipe in [{pipe}] for _ in iter(lambda: pipe.readinto(x), 0))"
    peer = Peer("OpenCV", imports, f"open(out, 'wb').writelines({work} for x in {each})")
    shape = ",".join(map(str, data.FRAME))
    command = f"{words} {'-' if piped else '{}'} --frames --shape {shape} -o y.raw"
    return Case(name, "frames.raw", data.frames, command, [peer], "y.raw")


ARRAY = npy("array", data.array)
DOUBLES = npy("doubles", data.numbers)
SINGLES = npy("singles", lambda scale: data.numbers(scale).astype(np.float32))
COUNTS = npy("counts", data.counts)
PICTURE = npy("picture", data.picture)

MAPPED = Peer("NumPy, mapped", "pass", "np.load(path, mmap_mode='r')")
NPZ = Peer("NumPy", "pass", "np.load(path)['x']")
OPENCV = Peer("OpenCV", "import cv2", "cv2.imread(path)")
PILLOW = Peer(
    "Pillow",
    "from PIL import Image, ImageOps",
    "np.asarray((i := Image.open(path), ImageOps.exif_transpose(i, in_place=True))[0])",
)
SOUND = Peer("soundfile", "import soundfile", "soundfile.read(path, dtype='float32')[0]")
ORJSON = "orjson.loads(open(path, 'rb').read())"
TO_CSV = Peer(
    "Polars", "import polars as pl", "pl.DataFrame(x).write_csv(out, include_header=False)"
)
TO_JSON = Peer(
    "orjson",
    "import orjson",
    "open(out, 'wb').write(orjson.dumps(x, option=orjson.OPT_SERIALIZE_NUMPY))",
)
DESCRIBE = "(lambda x: (x.min(), x.mean(), x.std(), x.max())[-1])(np.load(path, mmap_mode='r'))"
DRAW = (
    "(lambda x: cv2.imwrite(out, cv2.applyColorMap(cv2.normalize(x, None, 0, 255, cv2.NORM_MINMAX,"
    " cv2.CV_8U), cv2.COLORMAP_INFERNO)) and (x.min(), x.mean(), x.std()))"
    "(np.load(path, mmap_mode='r'))"
)

CASES = [
    reader("start: .npy of 3 KB", *npy("tiny", lambda _: data.normal(768)), MAPPED),
    reader("read .npy", *ARRAY, MAPPED),
    reader("read .npy, Fortran order", *npy("fortran", lambda s: data.array(s).T), MAPPED),
    reader("read .npy, big-endian", *npy("big", lambda s: data.array(s).astype(">f4")), MAPPED),
    reader("read .npz", "stored.npz", lambda path, s: np.savez(path, x=data.array(s)), NPZ),
    reader(
        "read .npz, deflated",
        "deflated.npz",
        lambda path, s: np.savez_compressed(path, x=data.counts(s)),
        NPZ,
    ),
    reader(
        "read safetensors",
        "x.safetensors",
        lambda path, s: safetensors.numpy.save_file({"x": data.array(s)}, path),
        Peer("safetensors", "import safetensors.numpy as s", "s.load_file(path)['x']"),
    ),
    reader(
        "read ONNX .pb",
        "x.pb",
        lambda path, s: onnx.save_tensor(onnx.numpy_helper.from_array(data.array(s)), path),
        Peer("onnx", "import onnx", "onnx.numpy_helper.to_array(onnx.load_tensor(path))"),
    ),
    reader(
        "read raw",
        "x.raw",
        lambda path, s: data.array(s).tofile(path),
        Peer("NumPy, mapped", "pass", "np.memmap(path, 'f4', 'r')"),
        words=" --dtype float32",
    ),
    reader("read PNG", "x.png", save_image, OPENCV, PILLOW),
    reader("read JPEG", "x.jpg", save_image, OPENCV, PILLOW),
    reader("read JPEG, turned", "turned.jpg", save_image, OPENCV, PILLOW),
    reader("read WAV", "x.wav", save_sound, SOUND),
    reader("read FLAC", "x.flac", save_sound, SOUND),
    reader("read CSV, 17 digits", "doubles.csv", rows(data.numbers, "%.17g"), *tables()),
    reader("read TSV, integers", "counts.tsv", rows(data.counts, "%d", "\t"), *tables("\t")),
    reader("read CSV, quoted", "quoted.csv", rows(data.numbers, '"%.4f"'), *tables()),
    reader(
        "read CSV, times and gaps",
        "log.csv",
        lambda path, s: data.readings(s).to_csv(path, index=False),
        *tables(is_log=True),
        words=":2- --skip-nan",
    ),
    reader(
        "read JSON",
        "lists.json",
        text(lambda s: json.dumps(data.numbers(s).tolist())),
        Peer("orjson", "import orjson", f"np.array({ORJSON})"),
    ),
    reader(
        "read JSON, a member",
        "object.json",
        text(lambda s: json.dumps({"unit": "V", "x": data.numbers(s).round(4).ravel().tolist()})),
        Peer("orjson", "import orjson", f"np.array({ORJSON}['x'])"),
        words=":x",
    ),
    many("many JPEGs", "jpegs", save_jpegs, OPENCV),
    many("many .npy", "vectors", save_vectors, Peer("NumPy", "pass", "np.load(path)")),
    frames(
        "frames, mean, from a pipe",
        "reduce mean --axes 0,1",
        "np.array(cv2.mean(x)[:3])",
        piped=True,
    ),
    frames("frames, mean", "reduce mean --axes 0,1", "np.array(cv2.mean(x)[:3])"),
    frames(
        "frames, 4x4 average",
        "pool avg --kernel 4",
        "cv2.resize(x, (480, 270), interpolation=cv2.INTER_AREA)",
    ),
    writer("write .npy", ARRAY, "y.npy", Peer("NumPy", "pass", "np.save(out, x)")),
    writer(
        "write .npy, from Fortran order",
        npy("fortran", lambda s: data.array(s).T),
        "y.npy",
        Peer("NumPy", "pass", "np.save(out, np.ascontiguousarray(x))"),
    ),
    writer(
        "write .npy, from Fortran planes",
        npy("planes", lambda s: np.asfortranarray(np.moveaxis(np.asarray(data.picture(s)), 2, 0))),
        "y.npy",
        Peer("NumPy", "pass", "np.save(out, np.ascontiguousarray(x))"),
    ),
    writer(
        "write safetensors",
        ARRAY,
        "y.safetensors",
        Peer("safetensors", "import safetensors.numpy as s", "s.save_file({'x': x}, out)"),
    ),
    writer("write raw", ARRAY, "y.raw", Peer("NumPy", "pass", "x.tofile(out)")),
    writer("write PNG", PICTURE, "y.png", Peer("OpenCV", "import cv2", "cv2.imwrite(out, x)")),
    writer("write CSV, float64", DOUBLES, "y.csv", TO_CSV),
    writer("write CSV, integers", COUNTS, "y.csv", TO_CSV),
    writer("write JSON, float32", SINGLES, "y.json", TO_JSON),
    Case("show", *ARRAY, "show {}", [Peer("NumPy, mapped", "pass", DESCRIBE)]),
    Case(
        "show, heat map",
        *npy("plane", lambda s: data.photo(1999, 201 * s).convert("F")),
        "show {} -o y.png",
        [Peer("OpenCV", "import cv2", DRAW)],
        "y.png",
    ),
]
