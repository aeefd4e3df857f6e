import os
import re

import pytest

from loopd.clock import injected
from tests.support.clock import Clock
from tests.support.needs import DOCKER_HOST
from tests.support.repo import Repo

for name in list(os.environ):
    if re.match(
        "ANTHROPIC|CLAUDE|OPENAI|CODEX|GEMINI|GOOGLE|SLACK|GITHUB_(TOKEN|APP)|GITEA|GITLAB|LOOPD_DATABASE",
        name,
    ):
        del os.environ[name]
os.environ["DOCKER_HOST"] = DOCKER_HOST


@pytest.fixture
def shop(tmp_path):
    return Repo(tmp_path / "shop", {"README.md": "A shop.\n", "shop/catalog.py": "ITEMS = ['tea']\n"})


@pytest.fixture
def clock():
    movable = Clock()
    with injected(movable):
        yield movable


@pytest.fixture
def database():
    """The URL of the team's database; None for SQLite."""
    return


@pytest.fixture
def team(tmp_path, shop, database):
    from tests.support.team import Team

    made = Team(tmp_path / "team", shop, database)
    yield made
    if "engine" in vars(made):
        made.engine.db.engine.dispose()


@pytest.fixture(scope="session")
def postgres_server():
    from tests.support import servers

    with servers.postgres() as server:
        yield server


@pytest.fixture
def postgres(postgres_server):
    yield postgres_server
    postgres_server.drop_databases()


@pytest.fixture(scope="session")
def gitea_server():
    from tests.support import servers

    with servers.gitea() as server:
        yield server


@pytest.fixture(scope="session")
def emulate_server():
    from tests.support.forges import emulated

    with emulated.server() as url:
        yield url


@pytest.fixture(params=["github", "gitlab", pytest.param("gitea", marks=pytest.mark.slow)])
def hosted(request, tmp_path, monkeypatch):
    """A driver for each forge in turn. Choose some with `parametrize("hosted", [...], indirect=True)`."""
    from tests.support.forges.back_ends import STAND_INS, driving

    server = None
    if request.param not in STAND_INS:
        server = request.getfixturevalue(f"{request.param}_server")
    with driving(request.param, tmp_path, monkeypatch, server) as driver:
        yield driver
