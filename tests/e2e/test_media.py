"""Images and sound, and the layouts that they imply."""

import os
import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from harness import tensorctl
from PIL import Image, ImageOps
from reading import assert_same, read, read_all, refusal
from samples import oriented, png, save, wav, written


@pytest.fixture
def photo(rng):
    return Image.fromarray(rng.integers(0, 256, (70, 131, 3), np.uint8))


def pixels(image):
    return np.atleast_3d(np.asarray(image))


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_png_of_every_depth_in_and_out(rng, dtype, channels):
    x = rng.integers(0, np.iinfo(dtype).max, (11, 13, channels), dtype)
    for interlaced in False, True:
        assert_same(read(save("x.png", png(x, interlaced=interlaced))), x)
    assert_same(read("x.png:rgb"), x[..., [0, 1, 2] if channels > 2 else [0, 0, 0]])
    tensorctl("convert", "x.png", "y.png")
    assert_same(read("y.png"), x)
    if dtype == np.uint8:
        assert_same(pixels(Image.open("y.png")), x)


def test_palettes_transparency_and_single_bits(photo):
    for image, options, mode in [
        (photo.quantize(7), {}, "RGB"),
        (photo.quantize(200), {"transparency": 3}, "RGBA"),
        (photo, {"transparency": photo.getpixel((0, 0))}, "RGBA"),
        (photo.convert("1"), {}, "L"),
    ]:
        image.save("x.png", **options)
        assert_same(read("x.png"), pixels(Image.open("x.png").convert(mode)))


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
@pytest.mark.parametrize("progressive", [False, True])
def test_jpeg(photo, mode, progressive):
    photo.convert(mode).save("x.jpg", progressive=progressive)
    rgb = pixels(Image.open("x.jpg").convert("RGB"))
    np.testing.assert_allclose(read("x.jpg:rgb").astype(int), rgb, atol=mode == "CMYK")
    assert read("x.jpg").shape == (70, 131, 1 if mode == "L" else 3)


def test_images_are_turned_upright(daemon, photo):
    names = [
        save(f"{kind}-{orientation}", oriented(image, kind, orientation))
        for kind, image in (("JPEG", photo), ("PNG", photo.convert("LA")))
        for orientation in range(10)
    ]
    for name, got in zip(names, read_all(daemon, names), strict=True):
        assert_same(got, pixels(ImageOps.exif_transpose(Image.open(name))))


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_no_pixel_is_made_up(photo, kind):
    content = written(photo.save, kind)
    for length in 2, 30, len(content) // 2, len(content) - 9:
        assert "truncated" in refusal(save("x", content[:length]))
    middle = len(content) // 2
    assert "not valid" in refusal(save("x", content[:middle] + b"\xff\xd9" + content[middle + 2 :]))


def test_bombs_are_refused_before_they_are_decoded(photo):
    bomb = png(np.zeros((1, 1, 3), np.uint8), claimed_size=(10**6, 10**6))
    assert "3000000000000 bytes" in refusal(save("x.png", bomb))
    jpeg = written(photo.save, "JPEG")
    huge = jpeg.replace(struct.pack(">BHH", 8, 70, 131), struct.pack(">BHH", 8, 65000, 65000))
    assert "raise --max-decoded" in refusal(save("x.jpg", huge))
    assert "limit is 1024" in refusal(save("x.jpg", jpeg), "--max-decoded=1K")


def test_an_image_implies_its_layout(daemon, rng):
    x = rng.integers(0, 256, (8, 12, 3), np.uint8)
    save("x.png", png(x))
    np.save("x.npy", x)
    for implied, spelt_out in {
        "--kernel 4": "--kernel 4,4 --layout nhwc",
        "--kernel 2x3": "--kernel 2,3 --layout nhwc",
        "--kernel 3 --pad 0,1": "--kernel 3,3 --pad 0,1 --layout nhwc",
        "--adaptive 2": "--adaptive 2,2 --layout nhwc",
        "--global": "--global=2 --layout nhwc",
        "--kernel 2 --layout nchw": "--kernel 2,2",
    }.items():
        daemon.ctl("pool", "avg", "x.png", *implied.split(), "-o", "got.npy")
        daemon.ctl("pool", "avg", "x.npy", *spelt_out.split(), "-o", "expected.npy")
        assert_same(np.load("got.npy"), np.load("expected.npy"))
    daemon.ctl("pool", "max", "x.png", "--kernel", "4,4", "-o", "small.png")
    assert_same(pixels(Image.open("small.png")), x.reshape(2, 4, 3, 4, 3).max((1, 3)))


def test_what_a_png_can_hold():
    np.save("mask.npy", np.eye(5, dtype=bool)[None, None])
    tensorctl("convert", "mask.npy", "mask.png")
    assert_same(np.asarray(Image.open("mask.png")), np.eye(5, dtype=np.uint8) * 255)
    for array, phrase in (
        (np.ones((2, 2)), "--out-dtype uint8"),
        (np.ones((3, 8, 8), "u1"), "(3, 8, 8)"),
    ):
        np.save("x.npy", array)
        assert phrase in tensorctl("convert", "x.npy", "y.png", status=1).stderr
    assert sorted(os.listdir()) == ["mask.npy", "mask.png", "x.npy"]


@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_wav_of_every_width(rng, width):
    samples = rng.integers(-(2 ** (8 * width - 1)), 2 ** (8 * width - 1), (70000, 2))
    stored = (samples + 128 * (width == 1)).astype("<i8")[..., None].view(np.uint8)[..., :width]
    save("x.wav", wav(stored.tobytes(), width, 2))
    real = samples / 2 ** (8 * width - 1)
    assert_same(read("x.wav"), real.astype(np.float32))
    assert_same(read("x.wav", "--dtype=float64"), real)
    assert_same(read("x.wav", "--dtype=int32"), (real * 2**31).astype(np.int32))


def test_a_wav_is_whole_unless_it_says_that_its_length_is_unknown():
    content = wav(bytes(400), 2, 1)
    assert "truncated" in refusal(save("x.wav", content[:-2]))
    piped = content[:4] + b"\xff" * 4 + content[8:40] + b"\xff" * 4 + content[44:]
    assert read("-", input=piped).shape == (200, 1)


def test_sound_is_pooled_along_time(daemon, rng):
    samples = rng.integers(-999, 999, (12, 2), np.int16)
    Path("x.wav").write_bytes(wav(samples.tobytes(), 2, 2))
    for window, groups in ("--kernel=4", 3), ("--global", 1):
        daemon.ctl("pool", "max", "x.wav", window, "--dtype=int16", "-o", "y.npy")
        assert_same(np.load("y.npy"), samples.reshape(groups, -1, 2).max(1))


@pytest.mark.parametrize("form", ["-f aiff", "-f wav -rf64 always", "-f flac", "-f ogg"])
def test_other_sound_files_are_whole_too(form):
    if not shutil.which("ffmpeg"):
        pytest.skip("there is no ffmpeg")
    command = f"ffmpeg -v error -f lavfi -i sine=d=1 {form} sound".split()
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL)
    assert read("sound", f"--max-decoded={44100 * 4}").shape == (44100, 1)
    if form in {"-f flac", "-f ogg"}:
        assert "raise --max-decoded" in refusal("sound", f"--max-decoded={44100 * 4 - 1}")
    assert "truncated" in refusal(save("cut", Path("sound").read_bytes()[:-100]))
