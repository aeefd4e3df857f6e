"""Real components that a machine may lack. A test skips without one, except in CI."""

import os
from pathlib import Path

import pytest

TOOLS = Path(os.environ.get("LOOPD_TEST_TOOLS", "/opt/loopd-ci"))
AGENTS_BIN = TOOLS / "agents/node_modules/.bin"
DOCKER_HOST = f"unix://{TOOLS}/docker/docker.sock"
"""The engine that .ci/steps/20-docker.sh starts. Tests use no other."""


def need(present, what):
    if not present:
        report = pytest.fail if os.environ.get("LOOPD_TEST_EVERYTHING") else pytest.skip
        report(f"{what} is missing; .ci/run installs it")
