"""The graphs in examples/ against PyTorch and NumPy, and the commands that the manual shows."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from harness import PATIENCE, ROOT, TENSORCTL, environment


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


@pytest.mark.parametrize("page", ["examples.md", "cli.md"])
def test_the_manual_prints_what_it_says(start_daemon, page):
    Path("examples").symlink_to(ROOT / "examples")
    for script in blocks(page, "python"):
        subprocess.run([sys.executable, "-c", script], check=True)
    env = environment(TENSORD_SERVER=start_daemon().address)
    env["PATH"] = f"{TENSORCTL.parent}:{env['PATH']}"

    exchanges = re.findall(
        r"^\$ (.*)\n((?:[^$\n].*\n|\n)*)", "".join(blocks(page, "console")), re.M
    )
    assert exchanges
    for command, expected in exchanges:
        done = subprocess.run(
            ["bash", "-c", command], env=env, capture_output=True, text=True, timeout=PATIENCE
        )
        assert done.stdout + done.stderr == expected, command
        assert (done.returncode != 0) == expected.startswith("tensorctl: "), command
