"""Each fuzz target, on its seeds, on inputs that once made it fail, and on their corruptions."""

import subprocess

import fuzz_seeds
import pytest
from harness import BUILD, ROOT, environment

TARGETS = sorted({path.stem for path in (ROOT / "tests/fuzz").glob("*.c")} - {"replay"})


@pytest.mark.parametrize("target", TARGETS)
def test_replay(target):
    inputs = [*fuzz_seeds.write(target, "seeds"), *(ROOT / "tests/fuzz/found").glob(f"{target}-*")]
    command = [BUILD / f"tests/fuzz/fuzz-{target}", *inputs]
    env = environment(FUZZ_MODELS="models")
    done = subprocess.run(command, env=env, capture_output=True, timeout=600, check=False)
    assert done.returncode == 0, (done.stdout[-500:] + done.stderr).decode(errors="replace")
    assert done.stdout.count(b"\n") >= len(inputs) > 0
