"""Real components that a machine may lack. A test skips without one, except in CI."""

import os
from pathlib import Path

import pytest

TOOLS = Path(os.environ.get("LOOPD_TEST_TOOLS", "/opt/loopd-ci"))
AGENTS_BIN = TOOLS / "agents/node_modules/.bin"


def need(present, what):
    if not present:
        report = pytest.fail if os.environ.get("LOOPD_TEST_EVERYTHING") else pytest.skip
        report(f"{what} is missing; .ci/run installs it")
