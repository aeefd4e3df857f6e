import sqlite3
from datetime import UTC, datetime

import pytest

from loopd.audit.report import document
from loopd.audit.report.log import Log
from loopd.audit.report.versions import Versions
from loopd.clock import now
from loopd.engine.gate.quorum import Voter
from loopd.engine.state import ticks
from loopd.errors import Refused
from loopd.store.tables import AuditEntry, Finding
from tests.support.cli import loopd
from tests.support.report import report
from tests.support.team import PAYMENTS

pytestmark = pytest.mark.long

RULE = {"message": "No.", "forbid": "print", "control": "CC1"}
MARCH = datetime(2027, 3, 1, tzinfo=UTC)
MARKUP = "<script>alert(1)</script>"


@pytest.fixture
def go_to(team, clock):
    """Moves to a time in March, where the daemon is up."""

    def go(day, hour=2, minute=1, up=True):
        clock.move_to(datetime(2027, 3, day, hour, minute, tzinfo=UTC))
        if up:
            team.work()
            ticks.record_due(team.engine, ["scan"])
            team.work()

    return go


def scan(team, schedule="0 2 * * *", **keys):
    team.loop("scan", schedule=schedule, detect={"catalogue": ["no-print"]}, **keys)


def contents(team, since=None, until=None):
    start, end = (day and datetime.fromisoformat(f"2027-03-{day:02}") for day in (since, until))
    with team.engine.db.read() as session:
        return document.make(session, start, end)[0]


def days(team, control="CC1", **period):
    """Each day's mark or, for a gap, its cause."""
    (places,) = [each for key, each in contents(team, **period).calendars.items() if key.name == control]
    (results,) = places.values()
    return [each.trouble.cause if each.mark == "gap" else each.mark for each in results.values()]


def test_the_report_says_when_each_monitor_was_added(team, shop):
    team.policy(catalogue={"no-print": RULE})
    team.work()
    scan(team)
    team.work()
    team.loop(worker=PAYMENTS)
    team.work()
    said = report(team)
    assert (said.count("began to watch"), f"scan began to watch {shop.path}." in said) == (1, True)


def test_a_night_is_clean_only_if_it_was_examined(team, shop, go_to):
    team.policy(catalogue={"no-print": RULE})
    scan(team)
    go_to(2, hour=9)
    go_to(3)
    go_to(5)
    team.cli("pause", "scan")
    go_to(6)
    team.cli("resume", "scan")
    shop.path.rename(shop.path.with_name("away"))
    go_to(7)
    shop.path.with_name("away").rename(shop.path)
    team.policy(catalogue={"no-print": RULE | {"paths": "*.rb"}})
    go_to(8, hour=0)
    go_to(8)
    shop.commit({"a.rb": "print 1\n"})
    go_to(9)
    (team.root / "loops/scan.yaml").unlink()
    go_to(9, hour=12)
    go_to(10, hour=12)
    assert days(team, since=1) == [
        *("not-yet", "not-yet", "clean", "down", "clean"),
        *("skipped", "failed", "inconclusive", "findings", "removed"),
    ]
    assert "There is a gap on 7 of 10 days" in report(team, "--since", "2027-03-01")
    assert "CC1, in shop, was removed before the period" in report(team, "--since", "2027-03-10")


def test_neither_silence_nor_catching_up_fills_a_night(team, go_to):
    team.policy(catalogue={"no-print": RULE})
    scan(team)
    go_to(1, hour=0)
    go_to(1)
    go_to(3, hour=1)
    go_to(3)
    go_to(5, hour=12, up=False)
    assert days(team) == ["clean", "down", "clean", "missed", "missed"]
    go_to(7, hour=12)
    assert days(team, until=6) == ["clean", "down", "clean", "down", "down"]
    assert "Missed, because loopd was not running." in report(team)


def test_days_are_the_teams_and_one_that_was_not_due_is_neither_clean_nor_a_gap(team, go_to):
    team.settings(timezone="Asia/Tokyo")
    team.policy(catalogue={"no-print": RULE})
    scan(team, "0 2,3 * * wed,fri")
    go_to(1)
    go_to(2, hour=17)
    go_to(2, hour=18)
    go_to(4, hour=18)
    assert days(team, since=2) == ["not-due", "clean", "not-due", "interrupted"]


def test_a_broken_scanner_is_a_gap_in_its_own_control_alone(team, go_to):
    broken = {"message": "No.", "run": "exit 9", "control": "CC2"}
    team.policy(catalogue={"no-print": RULE, "scanner": broken})
    team.loop("scan", schedule="0 2 * * *", detect={"catalogue": []})
    go_to(1, hour=0)
    go_to(1)
    assert days(team, "CC2") == ["inconclusive"]
    assert days(team, "CC1") == days(team, "SOC 2 CC6.1") == ["clean"]
    assert days(team, "SOC 2 CC8.1") == ["inconclusive"]


def test_who_was_entitled_is_as_it_was_at_the_decision(team, go_to):
    def approvers(*who):
        people = {name: {"login": name} for name in ("first", "second", "third")}
        team.settings(people=people, approvers={"default": {"who": list(who)}})

    approvers("first")
    team.loop(worker=PAYMENTS, description=f"Refund {MARKUP}")
    go_to(1)
    team.tick()
    approvers("first", "second")
    go_to(2)
    with pytest.raises(Refused):
        team.decide(voter=Voter(login="third"))
    team.decide(voter=Voter(login="second"), reason=f"Fine\u202e {MARKUP}")
    approvers("third")
    go_to(3)

    said = report(team)
    assert "Approved by second on 2 Mar 2027" in said
    assert "payments: one of first, second" in said
    assert "loopd refused a vote by third" in said
    assert "Loosened:" in said
    summary = said.partition("How to verify this")[0]
    assert "2 Mar 2027: second was added as an approver" in summary
    assert "3 Mar 2027: first was removed as an approver" in summary
    assert said.count(MARKUP) == 2
    assert "<script" not in (team.root / "report.html").read_text()
    assert "Waiting since 1 Mar 2027" in report(team, "--until", "2027-03-01")
    assert contents(team, since=3).changes == []


def test_findings_are_as_they_stood_when_the_period_ended(team, shop, go_to):
    shop.commit({f"{name}.py": "print(1)\n" for name in ("fixed", "excepted", "dismissed", "left")})
    team.policy(catalogue={"no-print": RULE})
    scan(team)
    go_to(1, hour=0)
    go_to(1)
    (dismissed,) = team.rows(Finding, Finding.key.contains("dismissed"))
    team.cli("dismiss", dismissed.id, "--as", "accepted", "--reason", "For now", "--until", "2027-03-05")
    shop.commit({"fixed.py": "pass\n"})
    exception = {
        "rule": "no-print",
        "paths": "excepted.py",
        "reason": "Old",
        "owner": "Ops",
        "expires": "2027-03-20",
    }
    team.policy(catalogue={"no-print": RULE | {"severity": "high"}}, exceptions=[exception])
    go_to(2)
    go_to(7, up=False)

    def files(findings):
        return [each.title.partition(".")[0] for each in findings]

    early = contents(team, until=3)
    assert (files(early.open), early.overdue) == (["left"], [])
    assert [each.settled.resolution for each in early.settled] == files(early.settled)
    assert len(early.settled) == 3
    late = contents(team, since=4)
    assert (files(late.overdue), late.settled) == (["dismissed", "left"], [])
    said = report(team, "--since", "2027-03-04")
    assert "Ops: “Old”" in said
    assert "as an accepted risk: “For now” From 1 Mar 2027. It ended on 6 Mar 2027" in said


def test_a_report_is_verified_against_the_log_even_as_that_grows(team, go_to):
    team.loop(worker=PAYMENTS)
    go_to(1)
    team.tick()
    report(team)
    go_to(2)
    team.decide()
    file = team.root / "report.html"
    original = file.read_text()
    assert team.json("audit", "verify", file)["ok"]
    for edited in original.replace("Waiting", "Approved"), original + "<p>", original[:-9], original[400:]:
        file.write_text(edited)
        assert not team.json("audit", "verify", file)["ok"]

    with team.engine.db.read() as session:
        log = Log(session, 1)
        stamp = document.Stamp(MARCH, now(), now(), 1, team.rows(AuditEntry)[0].hash, "1")
        file.write_bytes(b"".join(document._write(log, Versions(log), stamp)[1]))
    assert "stops at entry 1" in team.json("audit", "verify", file)["message"]

    file.write_text(original)
    with sqlite3.connect(team.root / ".loopd/loopd.db") as database:
        database.execute("UPDATE snapshot SET text = '{}' WHERE text LIKE '%\"sandbox\"%'")
    assert "removed or edited" in team.json("audit", "verify", file)["message"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--since", "2099-01-01"], "period is empty"),
        (["--since", "1900-01-01"], "at most 10 years"),
        (["--until", "9999-12-31"], "is not a time"),
        (["-o", "report.pdf"], "FILE.html"),
        (["-o", "/no/such/folder/report.html"], "/no/such/folder"),
    ],
)
def test_a_bad_request_writes_nothing(team, options, said):
    team.work()
    done = team.cli("audit", "report", "-o", team.root / "report.html", *options)
    assert (done.returncode != 0, said in done.stderr) == (True, True), done.stderr
    assert not (team.root / "report.html").exists()


def test_a_control_that_no_scan_uses_is_named(team):
    team.policy(catalogue={"no-print": RULE})
    team.loop("scan", detect={"catalogue": ["secrets"]})
    team.tick("scan")
    assert "loopd has rules for CC1;" in report(team)
    assert "That says nothing against the approval of changes" in report(team)
    assert "No scan uses no-print" in str(team.json("validate"))


def test_away_from_its_folder_a_report_says_what_can_be_verified_there(team, tmp_path):
    team.loop(worker=PAYMENTS)
    team.tick()
    report(team)
    (tmp_path / "auditor").mkdir()
    done = loopd("audit", "verify", team.root / "report.html", cwd=tmp_path / "auditor")
    assert done.returncode == 2
    assert "`loopd audit export`" in done.stderr
