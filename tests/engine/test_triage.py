"""Dismissing findings, their deadlines, and finding them."""

import json
from datetime import timedelta

import pytest

from loopd.clock import now
from loopd.store.tables import AuditEntry, Finding, Notice
from tests.support.team import PAYMENTS

pytestmark = pytest.mark.long


@pytest.fixture
def report(team):
    """One tick of a loop whose detector reports these findings."""
    file = team.root / "found"

    def tick(*found, **loop):
        team.loop(detect=f"cat {file}", **loop)
        file.write_text(
            "".join(f"{json.dumps(each) if isinstance(each, dict) else each}\n" for each in found)
        )
        return team.tick()

    return tick


def dismiss(team, *more, finding="1", kind="accepted"):
    return team.cli("dismiss", finding, "--as", kind, "--reason", "Behind the VPN", *more)


def logged(team, event):
    [entry] = team.rows(AuditEntry, AuditEntry.event == f"findings.{event}")
    [finding] = json.loads(entry.data)["findings"]
    return entry.actor, finding


def states(team):
    return [each.resolution or each.state for each in team.rows(Finding)]


def test_a_dismissal_is_audited_holds_through_its_last_day_and_then_reopens(team, report, clock):
    report("a", "b")
    last_day = str(now().date() + timedelta(days=2))
    row = json.loads(dismiss(team, "--until", last_day, "--json").stdout)
    assert (row["resolution"], row["dismissed_as"], row["next"]) == ("dismissed", "accepted", None)
    actor, said = logged(team, "dismissed")
    assert (said["by"], said["reason"], said["until"]) == (actor, "Behind the VPN", last_day)
    clock.move_to(now() + timedelta(days=2))
    report("a", "b")
    assert states(team) == ["dismissed", "open"]
    clock.move_to(now() + timedelta(days=1))
    team.work()
    assert states(team) == ["open", "open"]
    assert logged(team, "expired") == ("loopd", said)
    assert team.rows(Finding)[0].opened.isoformat() == row["opened"]


def test_what_was_fixed_while_dismissed_does_not_reopen(team, report, clock):
    report("a")
    dismiss(team, "--until", str(now().date()))
    report()
    clock.move_to(now() + timedelta(days=1))
    team.work()
    assert states(team) == ["fixed"]


def test_a_dismissal_covers_one_opening_and_revision(team, report):
    report("a", "b", "c")
    for finding in "123":
        dismiss(team, finding=finding)
    report({"key": "a", "revision": "2"}, "c")
    report({"key": "a", "revision": "2"}, "b", "c")
    assert states(team) == ["open", "open", "dismissed"]


def test_dismissing_cancels_the_run_and_reopening_starts_another(team, report):
    run = report("a", worker=PAYMENTS)
    assert dismiss(team).returncode == 0
    report("a", worker=PAYMENTS)
    assert ([each.state for each in team.runs()], team.pending()) == (["cancelled"], [])
    assert "loopd reopen 1" in team.cli("retry", run.id).stderr
    assert team.json("reopen", "1")["state"] == "open"
    team.work()
    assert [each.state for each in team.runs()] == ["cancelled", "waiting"]


def test_only_an_approver_dismisses(team, report):
    team.settings(people={"aiko": {"login": "not-this-account"}}, approvers={"default": {"who": ["aiko"]}})
    report("a")
    assert "Only an approver" in dismiss(team).stderr
    assert (states(team), team.events()[-1]) == (["open"], "dismissal.refused")


def test_a_bad_dismissal_changes_nothing(team, report):
    report("a", "b")
    report("a")
    refusals = {
        "from today": dismiss(team, "--until", "2001-01-01"),
        "ten years": dismiss(team, "--until", "9999-12-31"),
        "is no secret": dismiss(team, kind="rotated"),
        "Give a reason": dismiss(team, "--reason", " "),
        "already closed": dismiss(team, finding="2"),
        "no finding 3": dismiss(team, finding="3"),
        "not dismissed": team.cli("reopen", "2"),
    }
    for words, done in refusals.items():
        assert done.returncode and words in done.stderr
    assert states(team) == ["open", "fixed"]


def test_the_digest_leads_with_the_worst_and_deadlines_go_by_severity(team, report, clock):
    team.settings(slack={"channel": "C1"}, approvers={"default": {"who": ["U1"]}})
    found = [
        *({"key": f"minor-{n}", "severity": "low"} for n in range(20)),
        {"key": "hole", "severity": "HIGH"},
    ]
    report(*found)
    clock.move_to(now() + timedelta(days=4))
    report(*found)
    opened, overdue = team.rows(Notice, Notice.kind == "digest")
    assert opened.title == "job: 21 opened (1 high)"
    assert opened.text.startswith("Opened:\n• high #21 hole\n")
    assert overdue.text == "Overdue:\n• high #21 hole"
    report(*found, limits={"overdue": {"low": "2d"}})
    assert team.rows(Notice, Notice.kind == "digest")[-1].title == "job: 21 overdue (1 high)"


def test_findings_are_filtered_searched_and_counted(team, shop):
    shop.commit({"a.py": "get(url, verify=False)", "test_100%.py": "@skip"})
    team.loop(detect={"catalogue": ["tls", "tests"]})
    team.tick()

    def rules(*options):
        return [each["rule"] for each in team.json("findings", *options)]

    assert rules("--repo", shop.path.name) == ["tls-off", "skipped-test"]
    assert rules("--severity", "low") == rules("--search", "% SKIP") == ["skipped-test"]
    assert rules("--rule", "deleted-test") == []
    assert "By severity: 1 high, 1 low" in team.cli("findings").stdout
    assert team.cli("findings", "--rule", "tls-of").returncode == 2
    assert team.cli("findings", "--repo", "nowhere").returncode == 2
