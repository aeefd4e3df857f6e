import pytest

from loopd.change import MAX_FILE_BYTES
from loopd.store.tables import Tick
from tests.catalogue.support import TOKEN


@pytest.mark.parametrize(
    ("why", "tail"), [("binary", "# \0"), ("oversized", "\n" * MAX_FILE_BYTES)], ids=[0, 1]
)
def test_a_finding_stays_open_while_its_file_cannot_be_read(team, shop, why, tail):
    team.loop(detect={"catalogue": ["secrets"]})
    for text, state in (TOKEN, "open"), (f"{TOKEN}\n{tail}", "open"), ("", "closed"):
        shop.commit({"a.py": text})
        team.tick()
        assert list(team.findings().values()) == [state]
    assert [tick.evidence[0]["skipped"] for tick in team.rows(Tick)] == [{}, {why: 1}, {}]
