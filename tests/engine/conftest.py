import pytest

from tests.support.stand_in_agent import StandInAgent


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    """Every test of the engine runs on both."""
    return request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None


@pytest.fixture
def agent(monkeypatch):
    return StandInAgent(monkeypatch)
