"""Files of each format that tensorctl reads, made by other writers than its own."""

import io
import json
import struct
import wave
import zlib
from pathlib import Path

import numpy as np
from PIL import Image

SAFETENSORS_TYPES = {"f": "F", "i": "I", "u": "U"}


def written(write, *arguments, **options):
    stream = io.BytesIO()
    write(stream, *arguments, **options)
    return stream.getvalue()


def safetensors(arrays, padding=b"", **changes):
    """`changes` replace fields of every entry."""
    header, data = {"__metadata__": {"format": "np"}}, b""
    for name, array in arrays.items():
        kind = SAFETENSORS_TYPES.get(array.dtype.kind)
        header[name] = {
            "dtype": f"{kind}{array.itemsize * 8}" if kind else "BOOL",
            "shape": array.shape,
            "data_offsets": [len(data), len(data) + array.nbytes],
        } | changes
        data += array.tobytes()
    text = json.dumps(header).encode() + padding
    return struct.pack("<Q", len(text)) + text + data


def png_chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


ADAM7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
ADAM7 += [(1, 0, 2, 1)]


def png(pixels, *, interlaced=False, claimed_size=None):
    """Pillow writes neither 16-bit colour nor interlacing."""
    height, width = claimed_size or pixels.shape[:2]
    colour = [0, 4, 2, 6][pixels.shape[2] - 1]
    header = struct.pack(">IIBBBBB", width, height, pixels.itemsize * 8, colour, 0, 0, interlaced)
    stored = pixels.astype(pixels.dtype.newbyteorder(">"))
    passes = [stored[y::down, x::right] for y, x, down, right in ADAM7] if interlaced else [stored]
    rows = b"".join(b"\0" + row.tobytes() for each in passes if each.size for row in each)
    chunks = [(b"IHDR", header), (b"IDAT", zlib.compress(rows)), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(png_chunk(*chunk) for chunk in chunks)


def wav(frames, width, channels):
    stream = io.BytesIO()
    with wave.open(stream, "wb") as sound:
        sound.setparams((channels, width, 8000, 0, "NONE", ""))
        sound.writeframes(frames)
    return stream.getvalue()


def oriented(image, kind, orientation, **options):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return written(image.save, kind, exif=exif, **options)


def small_files():
    """A valid file or two of each format, by name."""
    array = np.arange(72, dtype=np.uint8).reshape(4, 6, 3)
    floats = np.float32([[1.5, -2], [3, 4]])
    image = Image.fromarray(array)
    return {
        "plain.npy": written(np.save, floats),
        "reordered.npy": written(np.save, array.astype(">i2", order="F")),
        "stored.npz": written(np.savez, x=floats),
        "deflated.npz": written(np.savez_compressed, x=array),
        "x.safetensors": safetensors({"x": floats}),
        "x.pb": b"\x08\x02\x08\x02\x10\x01\x4a\x10" + floats.tobytes(),
        "turned.png": oriented(image.quantize(5), "PNG", 6),
        "deep.png": png(array.astype(np.uint16), interlaced=True),
        "turned.jpg": oriented(image, "JPEG", 8),
        "progressive.jpg": written(image.convert("CMYK").save, "JPEG", progressive=True),
        "x.wav": wav(array.tobytes(), 2, 2),
        "x.csv": b'\xef\xbb\xbfTitle\r\n\r\n"a";b;\r\n1.234,5;-2e3;\r\n;NA;\r\n7;0,25;\r\n',
        "x.tsv": "a\tb\n1\t2.5\n".encode("utf-16"),
        "nested.json": b'{"x": [[1.5, NaN], [null, 18446744073709551615]]}',
        "described.json": b'{"dtype": "int8", "shape": [2, 1], "data": [1, true]}',
    }


def save(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name
