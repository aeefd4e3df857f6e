import os
import shutil
import subprocess
from collections import Counter

import pytest

from loopd import shipped
from tests.cli.test_commands import demo, demo_runs
from tests.support.needs import need

CHECKOUT = shipped.PACKAGE.parent


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.slow
def test_the_demo_works_when_installed_outside_the_checkout(tmp_path, source):
    need(shutil.which("uv") and (CHECKOUT / ".git").exists(), "uv, or this checkout's .git,")
    package = f"git+file://{CHECKOUT}"
    if source == "wheel":
        subprocess.run(["uv", "build", "--quiet", "--out-dir", tmp_path / "dist", CHECKOUT], check=True)
        (package,) = tmp_path.glob("dist/*.whl")
    env = os.environ | {"UV_TOOL_DIR": str(tmp_path / "tools"), "UV_TOOL_BIN_DIR": str(tmp_path / "bin")}
    subprocess.run(["uv", "tool", "install", "--quiet", package], check=True, env=env)
    with demo(tmp_path / "bin/loopd", tmp_path):
        states = Counter(state for state, _, _ in demo_runs(tmp_path).values())
        assert states == {"applied": 3, "waiting": 2}
    subprocess.run(
        [tmp_path / "bin/loopd", "-C", tmp_path / "loopd-demo", "new", "a", "--from", "lessons"], check=True
    )
