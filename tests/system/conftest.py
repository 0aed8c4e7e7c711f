"""Fixtures. Builds here repeat TENSORD_BUILD's flags and folder name, so that ccache can serve."""

import os
import shlex
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

pytest.register_assert_rewrite("machine", "tools")

from tools import BUILD, ROOT, build_option, run  # noqa: E402


@pytest.fixture(scope="session")
def _as_root():
    if os.geteuid() != 0:
        pytest.skip("only root can make namespaces")


@pytest.fixture(scope="session")
def public(tmp_path_factory):
    """A folder for the inputs of every test."""
    folder = tmp_path_factory.mktemp("public")
    folder.chmod(0o755)
    return folder


@pytest.fixture(scope="session")
def sample(public):
    """0 to 15 as an image. Its sum is 120, and the maxima of its quarters are 5, 7, 13 and 15."""
    np.save(public / "sample.npy", np.arange(16, dtype=np.float32).reshape(1, 1, 4, 4))
    return public / "sample.npy"


@pytest.fixture(scope="session")
def clone(tmp_path_factory):
    """clone(folder) clones a git URL that holds the working tree, committed or not."""
    repository = tmp_path_factory.mktemp("origin")
    git = ["git", f"--git-dir={repository}", "-c", "user.name=test", "-c", "user.email=test@test"]
    run(*git, "init", "--bare")
    run(*git, f"--work-tree={ROOT}", "add", "--all", cwd=ROOT)
    run(*git, f"--work-tree={ROOT}", "commit", "--message=Test", cwd=ROOT)

    def into(folder):
        run("git", "clone", repository.as_uri(), folder)
        return folder

    return into


@pytest.fixture(scope="session")
def same_build():
    return SimpleNamespace(
        folder=str(BUILD.relative_to(ROOT)),
        c_flags=shlex.join(build_option("c_args")),
        werror=f"-Dwerror={str(build_option('werror')).lower()}",
    )


@pytest.fixture(scope="session")
def debs(clone, same_build, public, tmp_path_factory):
    """The packages' files, by their names."""
    if "TENSORD_ONNXRUNTIME" not in os.environ:
        pytest.skip("TENSORD_ONNXRUNTIME names no ONNX Runtime")
    checkout = clone(tmp_path_factory.mktemp("debian"))
    env = {
        "BUILD_FOLDER": same_build.folder,
        "MESON_OPTIONS": same_build.werror,
        "DEB_CFLAGS_SET": same_build.c_flags,
        "DEB_CPPFLAGS_SET": "",
        "DEB_BUILD_OPTIONS": "noautodbgsym",
        "DPKG_DEB_COMPRESSOR_TYPE": "gzip",
        "DPKG_DEB_COMPRESSOR_LEVEL": "1",
    }
    onnxruntime = os.environ["TENSORD_ONNXRUNTIME"]
    run(checkout / "packaging/build-debs", "--onnxruntime", onnxruntime, env=env)
    built = [shutil.move(file, public) for file in checkout.glob("build/debs/*.deb")]
    shutil.rmtree(checkout)
    return {os.path.basename(file).split("_")[0]: file for file in built}


@pytest.fixture(scope="session")
def secrets(tmp_path_factory):
    """An authority, its certificate for the name tensord and for 127.0.0.1, and a token."""
    folder = tmp_path_factory.mktemp("secrets")
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2"
    run(*f"{new} -subj /CN=authority -keyout ca.key -out ca.crt".split(), cwd=folder)
    run(
        *f"{new} -subj /CN=tensord -keyout tls.key -out tls.crt -CA ca.crt -CAkey ca.key".split(),
        *("-addext", "subjectAltName=DNS:tensord,IP:127.0.0.1"),
        *("-addext", "basicConstraints=CA:FALSE"),
        cwd=folder,
    )
    token = os.urandom(16).hex()
    (folder / "tokens").write_text(f"tester = {token}\n")
    return SimpleNamespace(
        folder=folder,
        token=token,
        env={"TENSORD_TLS_CA": str(folder / "ca.crt"), "TENSORD_TOKEN": token},
    )
