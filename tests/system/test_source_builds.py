"""A build from a git URL, under another prefix and against conda-forge's gRPC."""

import itertools
import re
import shutil
import socket
from pathlib import Path

import numpy as np
import pytest
from tools import PATIENCE, ROOT, TENSORCTL, data_of, run, running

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
def grpc():
    if not shutil.which("micromamba"):
        pytest.skip("micromamba is not installed")
    folder = ROOT / "build/checks/grpc"
    if not (folder / "lib/pkgconfig/grpc.pc").exists():
        run("micromamba", "create", "--yes", "--prefix", folder, "-c", "conda-forge", "libgrpc")
    return folder


@pytest.fixture(scope="module")
def prefix(clone, grpc, same_build, tmp_path_factory):
    """An installed tree whose checkout is gone."""
    folder = tmp_path_factory.mktemp("source")
    checkout, prefix = clone(folder / "checkout"), folder / "opt"

    # ccache has every object that does not use gRPC, and the others need no optimising. C needs
    # nothing of Abseil's either, whose web of modules costs pkg-config seconds at each question.
    for name in "grpc.pc", "gpr.pc":
        module = re.sub(
            r"absl_\w+|Requires.private:.*", "", (grpc / "lib/pkgconfig" / name).read_text()
        )
        (folder / name).write_text(module.replace("Cflags:", "Cflags: -O0 -g0 -U_FORTIFY_SOURCE"))
    env = {
        "CFLAGS": same_build.c_flags,
        "LDFLAGS": f"-Wl,-rpath,{grpc}/lib",
        "PKG_CONFIG_PATH": f"{folder}:{grpc}/lib/pkgconfig",
    }
    options = [f"--prefix={prefix}", "--auto-features=disabled", same_build.werror]
    run("meson", "setup", same_build.folder, *options, cwd=checkout, env=env)
    install = ["meson", "install", "-C", same_build.folder]
    run(*install, cwd=checkout, env=env)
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


def test_it_serves_old_and_new_clients_with_a_current_grpc(grpc, prefix, sample, secrets, tmp_path):
    tensord, tensorctl = prefix / "bin/tensord", prefix / "bin/tensorctl"
    for program in tensord, tensorctl:
        assert f"{grpc}/lib/libgrpc.so" in run("ldd", program)

    tls = ["--tls-cert", secrets.folder / "tls.crt", "--tls-key", secrets.folder / "tls.key"]
    daemon = [tensord, *tls, "--tokens", secrets.folder / "tokens"]
    env = secrets.env | {"TENSORD_RETRY_SECONDS": str(PATIENCE)}  # also while the daemon starts
    with socket.socket() as holder:  # which keeps the port from all who do not name it
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        addresses = f"unix:{tmp_path}/socket", f"127.0.0.1:{holder.getsockname()[1]}"
        with running(*daemon, *(f"--listen={each}" for each in addresses)) as process:
            for client, address in itertools.product([tensorctl, TENSORCTL], addresses):
                assert pooled(client, "--server", address, sample=sample, env=env) == [5, 7, 13, 15]
            process.terminate()
            assert process.wait(PATIENCE) == 0
