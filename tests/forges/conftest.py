import pytest

from loopd.slack import card


@pytest.fixture
def people(team, hosted):
    """The people on a forge that the team's loopd is set up for."""
    team.settings(**hosted.settings)
    return hosted


def card_of(team):
    """The message for the one pending approval."""
    (approval,) = team.pending()
    with team.engine.db.read() as session:
        return card.read(session, team.engine.config(session), approval.id)
