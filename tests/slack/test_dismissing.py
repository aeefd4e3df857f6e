from datetime import timedelta

import pytest

from loopd.clock import now
from loopd.store.tables import Finding
from tests.support.slack import AIKO, CARA, DAN, GROUP
from tests.support.team import eventually


@pytest.mark.slow
def test_an_approver_dismisses_one_finding_from_the_digest(team, slack, serving):
    team.settings(**slack.settings(payments={"who": [GROUP]}))
    team.loop(detect="echo a; echo b")
    team.tick()
    last_day = now().date() + timedelta(days=30)
    with serving():
        [digest] = eventually(lambda: [each for each in slack.posted() if "dismiss" in each.buttons])
        assert "Only a listed approver" in slack.click(DAN, digest, "dismiss")
        form = slack.click(CARA, digest, "dismiss")
        choice = {"finding": "2", "kind": "accepted"}
        assert "from today" in slack.submit(CARA, form, "Known", **choice, until="2001-01-01")
        assert "by cara" in slack.submit(CARA, form, "Known", **choice, until=str(last_day))
        assert "already closed" in slack.submit(AIKO, form, "Mine", **choice)
        eventually(lambda: any("finding 2 dismissed" in each.text for each in slack.posted()))
        offered = slack.click(AIKO, digest, "dismiss")["blocks"][0]["element"]["options"]
        assert [each["value"] for each in offered] == ["1"]
    assert team.events().count("dismissal.refused") == 1
    settled = [(each.resolution, each.resolved_by, each.until) for each in team.rows(Finding)]
    assert settled == [(None, "", None), ("dismissed", "cara", last_day)]
