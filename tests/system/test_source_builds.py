"""Builds from a git URL: under another prefix, and against conda-forge's gRPC."""

import shutil
import socket
from pathlib import Path

import numpy as np
import pytest
from tools import PATIENCE, PREFIX, ROOT, data_of, run, running, wait_until

CLIENT = """
#include <tensord/client.h>
int main(void)
{
    td_client *client;
    td_error error;
    if (td_client_open(NULL, &client, &error) != TD_OK)
        return 1;
    td_client_close(client);
}
"""


@pytest.fixture(scope="module")
def prefix(clone, same_build, tmp_path_factory):
    """An installed tree whose checkout is gone."""
    folder = tmp_path_factory.mktemp("source")
    checkout, prefix = clone(folder / "checkout"), folder / "opt"
    setup = ["meson", "setup", same_build.folder, f"--prefix={prefix}", "-Dtests=disabled"]
    run(*setup, same_build.werror, cwd=checkout, env={"CFLAGS": same_build.c_flags})
    install = ["meson", "install", "-C", same_build.folder]
    run(*install, cwd=checkout)
    (prefix / "etc/tensord/tensord.conf").write_text("threads = 1\n")
    run(*install, "--no-rebuild", cwd=checkout)
    shutil.rmtree(checkout)
    return prefix


def pooled(*tensorctl, sample, env=None):
    reply = run(*tensorctl, "--json", "pool", "max", sample, "--kernel", "2,2", env=env)
    return np.ravel(data_of(reply)).tolist()


def test_it_runs_without_its_checkout(prefix, sample):
    assert pooled(prefix / "bin/tensorctl", "--standalone", sample=sample) == [5, 7, 13, 15]


def test_installing_again_keeps_the_settings(prefix):
    assert (prefix / "etc/tensord/tensord.conf").read_text() == "threads = 1\n"


def pkg_config(prefix, *arguments):
    (folder,) = prefix.glob("lib*/**/pkgconfig")
    return run("pkg-config", *arguments, env={"PKG_CONFIG_PATH": str(folder)}).split()


def test_pkg_config_builds_a_client(prefix, tmp_path):
    flags = pkg_config(prefix, "--cflags", "--libs", "tensord")
    (libdir,) = pkg_config(prefix, "--variable=libdir", "tensord")
    run("cc", "-xc", "-", "-o", tmp_path / "client", *flags, input=CLIENT)
    run(tmp_path / "client", env={"LD_LIBRARY_PATH": libdir})


@pytest.mark.parametrize("variable", ["plugindir", "isolatedplugindir"])
def test_pkg_config_builds_and_places_a_plugin(prefix, variable):
    (folder,) = pkg_config(prefix, f"--variable={variable}", "tensord-plugin")
    plugin = Path(folder, "rowsum.so")
    flags = pkg_config(prefix, "--cflags", "tensord-plugin")
    run("cc", "-shared", "-fPIC", *flags, ROOT / "examples/plugin/rowsum.c", "-o", plugin)
    assert "rowsum" in run(prefix / "bin/tensorctl", "--standalone", "backends")
    plugin.unlink()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def test_it_builds_and_serves_with_a_current_grpc(sample, secrets, tmp_path):
    if not shutil.which("micromamba"):
        pytest.skip("micromamba is not installed")
    grpc = ROOT / "build/checks/grpc"
    if not (grpc / "lib/pkgconfig/grpc.pc").exists():
        run("micromamba", "create", "--yes", "--prefix", grpc, "-c", "conda-forge", "libgrpc")

    # Only the two programs that use gRPC, unoptimised; the plugins are those already built.
    build = tmp_path / "build"
    env = {"PKG_CONFIG_PATH": f"{grpc}/lib/pkgconfig", "LDFLAGS": f"-Wl,-rpath,{grpc}/lib"}
    options = ["--buildtype=plain", "--auto-features=disabled", "--werror"]
    run("meson", "setup", build, ROOT, *options, env=env)
    tensord, tensorctl = "daemon/tensord", "client/cli/tensorctl"
    run("ninja", "-C", build, tensord, tensorctl)
    for program in tensord, tensorctl:
        assert f"{grpc}/lib/libgrpc.so" in run("ldd", build / program)

    (tmp_path / "plugins").mkdir()
    (tmp_path / "plugins/cpu.so").symlink_to(PREFIX / "lib/tensord/cpu.so")
    tls = ["--tls-cert", secrets.folder / "tls.crt", "--tls-key", secrets.folder / "tls.key"]
    daemon = [build / tensord, "--plugin-dir", tmp_path / "plugins", *tls]
    daemon += ["--tokens", secrets.folder / "tokens"]
    local, remote = f"unix:{tmp_path}/socket", f"127.0.0.1:{free_port()}"
    with running(*daemon, "--listen", remote, "--listen", local) as process:
        wait_until(lambda: (tmp_path / "socket").exists() or process.poll() is not None)
        for client in build / tensorctl, PREFIX / "bin/tensorctl":
            assert pooled(client, "--server", local, sample=sample) == [5, 7, 13, 15]
            assert pooled(client, "--server", remote, sample=sample, env=secrets.env) == [
                5,
                7,
                13,
                15,
            ]
        process.terminate()
        assert process.wait(PATIENCE) == 0
