"""tensorctl show, of files and of resident tensors."""

import contextlib
import json
import select
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness import PATIENCE, Daemon, tensorctl
from PIL import Image


@pytest.fixture(scope="module")
def daemon():
    """Of its own, since what is shown stays on it."""
    with contextlib.closing(Daemon("--listen=127.0.0.1:0")) as started:
        yield started


def both_ways(daemon, x, *words):
    """What is printed for a file, and for the same tensor on the daemon."""
    np.save("x.npy", x)
    daemon.ctl("put", "shown", "x.npy")
    return tensorctl("show", "x.npy", *words).stdout, daemon.ctl("show", "@shown", *words).stdout


@pytest.mark.parametrize("dtype", ["bool", "i1", "u2", "i4", "u4", "i8", "f2", "f4", "f8"])
def test_statistics(daemon, rng, dtype):
    x = (rng.random(600_001) * 100).astype(dtype) if dtype != "bool" else rng.random(999) < 0.3
    if x.dtype.kind == "f":
        x[rng.integers(0, x.size, 5)] = x[2000:5000] = np.nan
    wide = x.astype(np.float64)
    for printed in both_ways(daemon, x, "--json"):
        found = json.loads(printed)["statistics"]
        assert [x.dtype.type(found[end]) for end in ("min", "max")] == [np.nanmin(x), np.nanmax(x)]
        assert found["nans"] == np.isnan(wide).sum()
        assert [found["mean"], found["std"]] == pytest.approx([np.nanmean(wide), np.nanstd(wide)])


@pytest.mark.parametrize(
    ("x", "expected"),
    [
        (np.uint64([2**64 - 1, 2**64 - 2]), f"min {2**64 - 2}, max {2**64 - 1},"),
        (np.int64([-(2**63), 2**62 + 1]), f"min {-(2**63)}, max {2**62 + 1},"),
        (np.float64([1e308, -1e308, 3e307]), "mean 1e+307, std 8.28654e+307\n"),
        (1e9 + np.float64([1, 2, 3]), "mean 1e+09, std 0.816497\n"),
        (np.float32([1, np.inf, np.nan]), "min 1, max inf, mean inf, std nan, 1 NaN\n"),
        (np.float32([np.nan, np.nan]), "(2,)\n2 NaN\n[nan nan]\n"),
        (np.float32(7), "float32 ()\n7\n"),
        (np.ones((0, 3)), "float64 (0, 3)\n[]\n"),
    ],
)
def test_extremes(daemon, x, expected):
    for printed in both_ways(daemon, x):
        assert expected in printed


@pytest.mark.parametrize("shape", [(1000,), (1001,), (7, 200), (9, 2, 8, 11), (3, 6, 6, 6, 6)])
def test_the_excerpt_is_numpys(daemon, shape):
    x = np.arange(np.prod(shape)).reshape(shape)
    for printed in both_ways(daemon, x):
        assert printed.split("\n", 2)[2].split() == str(x).split()


def lightness(path):
    return np.asarray(Image.open(path)).astype(float) @ [0.3, 0.59, 0.11]


@pytest.mark.parametrize(
    ("shape", "words", "plane"),
    [
        ((2, 3, 4, 5), [], np.s_[0, 0]),
        ((5, 4, 3), [], np.s_[..., 0]),
        ((2, 3, 4, 5), ["--slice=1,-1"], np.s_[1, -1]),
        ((4, 3, 5, 2), ["--slice=[:, 1, :, 1]"], np.s_[:, 1, :, 1]),
        ((20,), [], np.s_[None]),
    ],
)
def test_a_heat_map_is_lighter_where_the_plane_is_higher(daemon, rng, shape, words, plane):
    x = np.full(shape, 1e6, np.float32)
    x[plane] = rng.permutation(20).reshape(x[plane].shape)
    here, there = both_ways(daemon, x, "-o", "map.png", *words)
    assert here.endswith("0 is darkest, 19 is lightest\n")
    assert here == there
    tensorctl("show", "x.npy", "-o", "here.png", *words)
    np.testing.assert_array_equal(lightness("here.png"), lightness("map.png"))
    zoom = 512 // max(x[plane].shape)
    ranks = lightness("map.png")[::zoom, ::zoom].ravel().argsort().argsort()
    np.testing.assert_array_equal(ranks, x[plane].ravel())


def test_nan_has_a_colour_of_its_own_and_a_bad_slice_is_explained():
    np.save("x.npy", np.float32([[[np.nan, -np.inf, 0, 1, np.inf]]]))
    tensorctl("show", "x.npy", "-o", "map.png")
    nan, *others = map(tuple, np.asarray(Image.open("map.png"))[0, ::102])
    assert nan not in others
    assert others[0] == others[1] != others[2] == others[3]
    refusals = {"1": "(1, 1, 5)", "0,0,0,0": "--slice is", "0]0": "--slice is", ":,:": "leaves 3"}
    for text, phrase in refusals.items():
        assert phrase in tensorctl("show", "x.npy", "--slice", text, "-o", "y.png", status=1).stderr


@contextlib.contextmanager
def relay(address):
    """Forwards one connection. Gives its address, and the sizes of what passes either way."""
    host, port = address.split(":")
    sizes = []

    def forward(listener):
        client, server = listener.accept()[0], socket.create_connection((host, int(port)))
        with client, server, contextlib.suppress(ConnectionError):
            while ready := select.select([client, server], [], [], PATIENCE)[0]:
                if not (data := ready[0].recv(1 << 16)):
                    return
                sizes.append(len(data))
                (server if ready[0] is client else client).sendall(data)

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        listener.settimeout(PATIENCE)
        forwarding = pool.submit(forward, listener)
        yield f"127.0.0.1:{listener.getsockname()[1]}", sizes
        forwarding.result()


def test_a_resident_tensor_is_not_fetched(daemon):
    x = np.zeros((100, 100_000), np.uint8)
    x[-1, -1] = x[3, 49 * 7] = 9
    np.save("x.npy", x)
    tensorctl("--server", daemon.tcp_address, "put", "x", "x.npy")
    with relay(daemon.tcp_address) as (address, sizes):
        printed = tensorctl("--server", address, "show", "@x", "-o", "map.png").stdout
    assert "0 0 9]]\nheat map of [:, :] in steps of 1 by 49" in printed
    assert np.argwhere(lightness("map.png") > 100).tolist() == [[3, 7]]
    assert 0 < sum(sizes) < x.nbytes / 20
