"""The graphs in examples/ against PyTorch and NumPy, and the commands that the manual shows."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from harness import PATIENCE, ROOT, TENSORCTL, environment, tensorctl
from PIL import Image


def run(daemon, example, **inputs):
    for name, array in inputs.items():
        np.save(name, array)
    bindings = [f"{name}={name}.npy" for name in inputs]
    daemon.ctl("run", ROOT / f"examples/{example}.json", *bindings, "-o", "out")
    return {path.stem: np.load(path) for path in Path("out").iterdir()}


def test_embeddings(daemon, torch, rng):
    tokens = rng.normal(size=(32, 128, 384)).astype(np.float32)
    tokens[5] = 0
    mask = (np.arange(128) < rng.integers(1, 129, (32, 1))).astype(np.int64)
    weights = torch.from_numpy(mask)[..., None].double()
    mean = (torch.from_numpy(tokens) * weights).sum(1) / weights.sum(1)

    tokens[mask == 0] = np.nan
    got = run(daemon, "embeddings", tokens=tokens, mask=mask)["embeddings"]
    assert got.dtype == np.float32
    np.testing.assert_allclose(got, torch.nn.functional.normalize(mean), rtol=0, atol=1e-6)


def test_peaks(daemon, torch, rng):
    noise = torch.from_numpy(rng.random((4, 20, 68, 68), np.float32))
    heat = torch.nn.functional.avg_pool2d(noise, 9, 1) ** 2
    heat[:, 7, 30:32, 30:32] = torch.tensor([[0.9, 0.8], [0.7, 0.6]])
    peaks = heat * (torch.nn.functional.max_pool2d(heat, 3, 1, 1) == heat)
    scores, positions = peaks.flatten(1).topk(3)

    got = run(daemon, "peaks", heat=heat.numpy())
    np.testing.assert_array_equal(got["scores"], scores)
    np.testing.assert_array_equal(got["positions"], positions)


@pytest.mark.parametrize("shape", [(271, 481, 3), (2, 33, 20, 4)])
def test_pyramid(daemon, torch, rng, shape):
    image = rng.integers(rng.integers(0, 50, shape[-1]), rng.integers(200, 257, shape[-1]), shape)
    got = run(daemon, "pyramid", image=image.astype(np.uint8))

    level = torch.from_numpy(image).double().movedim(-1, -3)
    for name in "half", "quarter", "eighth":
        level = (torch.nn.functional.avg_pool2d(level, 2, ceil_mode=True) + 0.5).floor()
        assert got[name].dtype == np.uint8
        np.testing.assert_array_equal(got[name], level.movedim(-3, -1))
    for name in "mean", "std", "min", "max":
        np.testing.assert_allclose(got[name], getattr(image, name)((-3, -2)), rtol=1e-12)


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)


def test_the_manual_shows_the_graphs_as_they_are():
    files = {path.read_text() for path in (ROOT / "examples").glob("*.json")}
    assert set(blocks("examples.md", "json")) == files


def shell(command, daemon):
    env = environment(TENSORD_SERVER=daemon.address)
    env["PATH"] = f"{TENSORCTL.parent}:{Path(sys.executable).parent}:{env['PATH']}"
    return subprocess.run(
        ["bash", "-o", "pipefail", "-c", command],
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=PATIENCE,
        check=False,
    )


# Pages whose examples are run, each with the flags of its daemon.
PAGES = {"docs/cli.md": [], "docs/formats.md": [], "docs/examples.md": []}


@pytest.mark.parametrize("page", PAGES)
def test_the_manual_prints_what_it_says(start_daemon, page):
    """Runs a page's blocks in order, in a folder that holds only examples/.

    A `python` block is a script that must succeed. In a `console` block, each `$ ` line must print
    what follows it, in which `…` stands for anything. A block right below `<!-- not run -->`, and
    one of any other language, is left alone.
    """
    Path("examples").symlink_to(ROOT / "examples")
    daemon = start_daemon(*PAGES[page])
    pattern = r"(?<!<!-- not run -->\n)^```(python|console)\n(.*?)^```"
    found = re.findall(pattern, (ROOT / page).read_text(), re.M | re.S)
    assert found
    for language, text in found:
        if language == "python":
            done = shell(shlex.join([sys.executable, "-c", text]), daemon)
            assert done.returncode == 0, done.stdout
            continue
        if "ffmpeg" in text and not shutil.which("ffmpeg"):
            pytest.skip("FFmpeg is not installed")
        for command, expected in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", text, re.M):
            done = shell(command, daemon)
            if not re.fullmatch(".*".join(map(re.escape, expected.split("…"))), done.stdout, re.S):
                assert done.stdout == expected, command
            assert (done.returncode != 0) == ("tensorctl: " in expected), command


def test_the_example_in_each_commands_help_works(start_daemon):
    Image.new("RGB", (16, 12)).save("photo.jpg")
    Path("table.csv").write_text("a,b\n1,2\n")
    Path("embeddings.json").symlink_to(ROOT / "examples/embeddings.json")
    shapes = {"matrix": (4, 5), "tokens": (2, 3, 4), "mask": (2, 3), "frames": (4, 2, 2)}
    for name, shape in (shapes | {"images": (1, 3, 8, 8), "features": (1, 2, 3, 4)}).items():
        np.save(name, np.ones(shape, np.float32))
    Path("models").mkdir()
    steps = [{"op": "reduce", "mode": "mean", "axes": [2, 3], "outputs": ["scores"]}]
    graph = {"inputs": ["images"], "steps": steps, "outputs": ["scores"]}
    Path("models/resnet18.json").write_text(json.dumps(graph))
    daemon = start_daemon("--models", "models")

    commands = re.findall(r"^  ([a-z]+) ", tensorctl("--help").stdout, re.M)
    assert {"pool", "run", "validate", "bench", "put", "show", "convert"} <= set(commands)
    for command in commands:
        example = re.search(rf"^  (tensorctl {command}\b.*)", tensorctl(command, "-h").stdout, re.M)
        done = shell(example[1], daemon)
        assert done.returncode == 0, (example[1], done.stdout)
