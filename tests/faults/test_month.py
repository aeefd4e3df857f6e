"""Two days of `python -m benchmarks.month`, with its troubles packed into them."""

import pytest

from benchmarks.month import story
from benchmarks.month.judge import verdict
from benchmarks.month.record import FORGE_OUTAGE, KILL, VENDOR_OUTAGE
from tests.support.needs import AGENTS_BIN, need


@pytest.mark.slow
def test_a_team_lives_with_the_starter_loops_through_bad_days(tmp_path):
    need((AGENTS_BIN / "claude").exists(), "An agent CLI")
    record = story.live(tmp_path, seed=1, days=2)

    assert [each.offences for each in verdict.figures(record) if not each.is_met] == []
    assert {each.kind for each in record.troubles} >= {FORGE_OUTAGE, VENDOR_OUTAGE, KILL, "rewrite of main"}
    assert any(each.state == "merged" for each in record.views[-1].pulls)
    assert record.landings
    assert "Traceback" not in (tmp_path / "daemon.log").read_text()
