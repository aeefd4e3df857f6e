import pytest

from tests.support.agents import in_turn, need_sandbox, scripted, upstreams, use_agents


@pytest.fixture
def model(team, monkeypatch):
    """The team's upstream, for real CLIs under bubblewrap. A test gives it a `script`."""
    use_agents(monkeypatch)
    with scripted(in_turn()) as upstream:
        team.defaults |= {"sandbox": need_sandbox("bubblewrap"), "upstreams": upstreams(upstream)}
        team.settings()
        yield upstream
