"""What a loop's work came to: its figures, its reverts, and pausing when nobody wants it."""

import json

import pytest

from loopd.store.tables import AuditEntry, Notice
from tests.support.team import HARMLESS, PAYMENTS

pytestmark = pytest.mark.long

NEW_FILE = "echo $LOOPD_RUN > $LOOPD_RUN.txt"


def figures(team, *args):
    (found,) = team.json("stats", "job", *args)
    return found


@pytest.fixture
def landed(team, shop):
    """A run whose branch adds a line to the README. Later ticks find nothing new."""
    team.loop(detect="echo one", worker=HARMLESS)
    return team.tick()


def squash(shop, run):
    """As a forge may: on a branch that has moved on, and without the commit's message."""
    shop.commit({"other.txt": "Other work.\n"})
    shop.git("merge", "--squash", run.result)
    return shop.commit({}, "Open daily (#7)")


@pytest.mark.parametrize("how", ["git revert", "by hand", "mended and reverted", "merge commit"])
def test_a_revert_is_found(team, shop, landed, how):
    if how == "merge commit":
        shop.git("merge", "--no-ff", "-m", "Merge", landed.result)
        shop.git("revert", "-m", "1", "HEAD")
    elif how == "by hand":
        squash(shop, landed)
        assert team.tick().merged and not team.tick().reverted
        shop.commit({"README.md": shop.git("show", f"{landed.base}:README.md") + "\n", "more.txt": "x"})
    elif how == "git revert":
        shop.git("revert", squash(shop, landed))
    else:
        commit = squash(shop, landed)
        shop.commit({"README.md": "Closed.\n"}, f"Revert\n\n    This reverts commit {commit}.")
    assert team.tick().reverted == shop.git("rev-parse", "HEAD")
    assert [figures(team)[key] for key in ("landed", "merged", "reverted")] == [1, 1, 1]


def test_a_revert_that_is_taken_back_no_longer_counts(team, shop, landed):
    shop.git("revert", squash(shop, landed))
    assert team.tick().reverted
    shop.git("revert", "HEAD")
    assert not team.tick().reverted
    assert [each for each in team.events() if each.startswith("change.")] == [
        "change.reverted",
        "change.restored",
    ]


def test_other_reverts_and_edits_are_none(team, shop):
    shop.commit({"note.txt": "Fine.\n"})
    shop.commit({"note.txt": "Broken.\n"})
    team.loop(detect="echo one", worker="echo Fine. > note.txt")
    squash(shop, team.tick())
    shop.git("revert", "HEAD~1")
    shop.commit({"note.txt": "Better.\n"}, f"Reword\n\nThis reverts commit {'0' * 39}1.")
    run = team.tick()
    assert run.merged and not run.reverted


def test_five_unwanted_proposals_pause_the_loop_until_it_is_resumed(team, shop, clock):
    def reject():
        clock.advance(minutes=1)
        assert team.tick().state == "waiting"
        team.decide("reject")

    shop.git("checkout", "-q", "--detach")
    team.loop(worker=NEW_FILE, apply="merge", branch="main")
    team.tick()
    first = team.decide()
    for _ in range(4):
        reject()
    assert team.json("status")["loops"][0]["health"] == "ok"

    people = {"owner": {"login": "owner", "slack": "U0123456789"}}
    team.settings(slack={"channel": "C0123456789"}, people=people, approvers={"default": {"who": ["owner"]}})
    shop.git("checkout", "-q", "main")
    shop.git("revert", first.result)
    shop.git("checkout", "-q", "--detach")
    clock.advance(minutes=1)
    team.tick()
    why = "none of its last 5 proposals was wanted (4 rejected, 1 reverted)"
    (entry,) = team.rows(AuditEntry, AuditEntry.event == "loop.paused")
    assert why in json.loads(entry.data)["detail"] and why in team.cli("status").stdout
    assert [each for each in team.rows(Notice) if why in each.text and "loopd resume job" in each.text]
    assert len(team.runs()) == 5
    assert team.cli("audit", "report", "-o", team.root / "report.html").stdout

    assert team.cli("resume", "job").returncode == 0
    for _ in range(4):
        reject()
    assert "paused" not in team.cli("status").stdout
    reject()
    assert "(5 rejected)" in team.cli("status").stdout


def test_stats_say_what_stopped_a_loop_and_how_long_people_took(team, clock):
    team.policy(catalogue={"no-print": {"message": "Use the logger.", "forbid": "print"}})
    team.loop(worker=f"{PAYMENTS}; echo 'print(1)' > a.py; [ $LOOPD_ATTEMPT = 1 ] || rm a.py")
    team.tick()
    clock.advance(hours=3)
    team.decide()
    team.loop(worker=HARMLESS)
    second = team.tick()
    with team.engine.db.write() as session:
        session.merge(second).dollars = 3
    found = figures(team)
    assert (found["runs"], found["landed"], found["merged"], found["dollars_per_landed"]) == (2, 2, 0, 1.5)
    assert (found["first_attempt_passes"], found["verified"]) == (1, 2)
    assert (found["rules"], found["domains"]) == ({"no-print": 1}, {"payments": 1})
    assert "1 decision, in a median of 3 h" in team.cli("stats").stdout
    assert figures(team, "--since", second.created.isoformat())["runs"] == 1
    assert figures(team, "--since", "2999-01-01")["dollars_per_landed"] is None
    for args, cause in (["jobb"], "Did you mean job?"), (["--since", "May"], "is not a time"):
        assert cause in team.cli("stats", *args).stderr
