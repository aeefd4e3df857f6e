import pytest


@pytest.fixture
def people(team, hosted):
    """The people on a forge that the team's loopd is set up for."""
    team.settings(**hosted.settings)
    return hosted
