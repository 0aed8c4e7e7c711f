"""The .deb files and the units, looked at without installing them."""

import re

import pytest
from tools import PREFIX, TENSORD, run

GPU_LIBRARY = re.compile(r"opencl|libegl|gles|libgl[1vx]|mesa|llvm|onnx|vulkan")


def field(deb, name):
    return run("dpkg-deb", "--field", deb, name)


def test_every_package_has_the_version_of_the_programs(debs):
    plugins = {f"tensord-{name}" for name in ("gles", "onnxruntime", "opencl")}
    assert set(debs) == {"tensord", "tensorctl", "libtensord0", "libtensord-dev", *plugins}
    assert {field(deb, "Version") for deb in debs.values()} == {
        run(TENSORD, "--version").split()[1]
    }


def test_our_own_files_stay_under_10_mb(debs):
    listed = [line.split() for deb in debs.values() for line in run("dpkg", "-c", deb).splitlines()]
    ours = sum(int(entry[2]) for entry in listed if "/tensord/onnxruntime/" not in entry[5])
    print(ours, "bytes")
    assert 1e6 < ours < 10e6


@pytest.mark.parametrize("package", ["tensord", "tensorctl", "libtensord0", "libtensord-dev"])
def test_no_other_package_recommends_a_gpu_stack(debs, package):
    assert not GPU_LIBRARY.search(
        field(debs[package], "Depends") + field(debs[package], "Recommends")
    )


def test_lintian_finds_nothing(debs):
    # The copy of ONNX Runtime is not ours, and would take lintian longer than all the rest.
    ours = [deb for name, deb in debs.items() if name != "tensord-onnxruntime"]
    run("lintian", "--allow-root", "--fail-on=error,warning", *ours)


def test_the_service_has_an_exposure_of_2_or_less():
    unit = PREFIX / "lib/systemd/system/tensord.service"
    run("systemd-analyze", "security", "--offline=true", "--threshold=20", unit)


@pytest.mark.parametrize("scope", ["system", "user"])
def test_systemd_understands_the_units(scope, tmp_path):
    units = sorted((PREFIX / "lib/systemd" / scope).iterdir())
    assert len(units) == 2
    verify = ["systemd-analyze", f"--{scope}", "verify", "--recursive-errors=no", "--man=no"]
    run(*verify, *units, env={"XDG_RUNTIME_DIR": str(tmp_path)})
