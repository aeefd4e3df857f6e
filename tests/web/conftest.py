import pytest

from tests.support.repo import Repo
from tests.support.team import Team
from tests.web.support import dashboard, fill


@pytest.fixture
def database(request):
    wanted = getattr(request, "param", "") == "postgres"
    return request.getfixturevalue("postgres").new_database() if wanted else None


@pytest.fixture
def site(team):
    with dashboard(team) as client:
        yield client


@pytest.fixture(scope="session")
def full(tmp_path_factory):
    """A client, with `run` beside it. Tests only read this history."""
    folder = tmp_path_factory.mktemp("full")
    team = Team(folder / "team", Repo(folder / "shop", {"catalog.py": "ITEMS = []\n"}))
    run = fill(team)
    with dashboard(team) as client:
        client.run = run
        yield client
    team.engine.db.engine.dispose()
