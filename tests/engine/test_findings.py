import pytest

from loopd.engine import control
from loopd.store.tables import AuditEntry, Finding, Notice, Tick
from tests.support.repo import Repo
from tests.support.team import HARMLESS, PAYMENTS

pytestmark = pytest.mark.long

SLACK = {
    "slack": {"channel": "C1", "api_url": "http://127.0.0.1:9/"},
    "approvers": {"default": {"who": ["U1"]}},
}


def report(team, text):
    team.write({"found": text})
    return team.tick()


def test_findings_open_and_close_as_the_detector_says(team):
    team.loop(detect="cat found")
    report(team, b'\xef\xbb\xbfa\r\n\r\n{"key": 7, "title": "Seven"}\r\n[WARN] b\r\na\r\n')
    assert team.findings() == {"a": "open", "7": "open", "[WARN] b": "open"}
    report(team, "7\n")
    assert team.findings() == {"a": "closed", "7": "open", "[WARN] b": "closed"}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("echo b; exit 1", "exited 1"),
        ("""printf 'b\\n{"key": "c'""", "line 2"),
        ("""echo '{"title": "x"}'""", "no key"),
        ("""echo '[{"key": "b"}]'""", "JSON list"),
        (f"""echo '{{"key": "b", "x": {"[" * 900}{"]" * 900}}}'""", "nested over 100|recursion"),
        ("seq 1000000", "over 10,000"),
        pytest.param("yes", "16 MiB|timeout", marks=pytest.mark.slow),
        pytest.param("echo b; sleep 30", "timeout", marks=pytest.mark.slow),
    ],
)
def test_a_failed_detection_opens_and_closes_nothing(team, command, cause):
    team.loop(detect="echo a")
    team.tick()
    team.loop(detect=command, limits={"timeout": "2s"})
    team.tick()
    tick = team.rows(Tick)[-1]
    assert tick.state == "failed" and any(each in tick.detail for each in cause.split("|"))
    assert team.findings() == {"a": "open"}


def test_a_credential_that_the_detector_quotes_is_masked_and_its_finding_keeps_its_key(team):
    secret, word = "AKIA" + "Q7W3E5R2T6Y4U2PL", "Zk39dkq0" + "Plm2xx8Q"
    team.loop(detect="cat found")
    lines = f'a.py:{secret}\n{{"key": "b", "title": "{secret}", "{secret}": [{{"password": "{word}"}}]}}\n'
    for _ in range(2):
        report(team, lines)
        assert team.findings() == {"a.py:[secret]": "open", "b": "open"}
    stored = repr([team.rows(table) for table in (Finding, Notice, Tick, AuditEntry)])
    assert secret not in stored and word not in stored


def test_an_unknown_key_stays_as_it_is(team):
    team.loop(detect="cat found")
    report(team, "a\nb\n")
    report(team, '{"key": "a", "state": "unknown"}\n{"key": "c", "state": "unknown"}\n')
    assert team.findings() == {"a": "open", "b": "closed"}
    assert team.rows(Tick)[-1].state == "inconclusive"


def test_the_detector_sees_a_checkout_and_only_the_variables_that_it_names(team, monkeypatch):
    monkeypatch.setenv("COLOUR", "green")
    monkeypatch.setenv("OTHER", "hidden")
    team.loop(
        detect={"run": 'echo "$COLOUR$OTHER$HOME $(cat "$LOOPD_CHECKOUT/README.md")"', "env": ["COLOUR"]}
    )
    team.tick()
    assert team.findings() == {"green A shop.": "open"}


def test_one_run_for_each_opening_and_each_revision(team):
    team.loop(detect="cat found", worker=HARMLESS, limits={"cooldown": "0s"})
    for text in ['{"key": "a", "revision": 1}'] * 2 + ['{"key": "a", "revision": 2}', "", "a", "a"]:
        report(team, text)
    assert [run.data["revision"] for run in team.runs()] == ["1", "2", ""]


def test_a_reopening_waits_out_the_cooldown(team):
    team.loop(detect="cat found", worker=HARMLESS)
    for text in ("a", "", "a"):
        report(team, text)
    assert len(team.runs()) == 1


def test_closing_or_revising_a_finding_cancels_its_waiting_run(team):
    team.loop(detect="cat found", worker=PAYMENTS)
    for text in ("a", '{"key": "a", "revision": 2}', ""):
        report(team, text)
    assert [run.state for run in team.runs()] == ["cancelled", "cancelled"]
    assert not team.pending()


@pytest.mark.parametrize("then", [['{"key": "a", "revision": 2}'], ["", "a"], "retry"])
def test_a_no_covers_one_opening_and_revision(team, then):
    team.loop(detect="cat found", worker=PAYMENTS, limits={"cooldown": "0s"})
    report(team, "a")
    rejected = team.decide("reject")
    assert report(team, "a").id == rejected.id
    if then == "retry":
        control.retry(team.engine, rejected.id, "test")
        team.work()
    else:
        for text in then:
            report(team, text)
    assert [run.state for run in team.runs()] == ["rejected", "waiting"]


def test_with_no_detector_a_no_covers_that_content(team, shop):
    team.loop(worker=PAYMENTS, reviewer="true")
    team.tick()
    team.decide("reject", reason="Not ours.")
    shop.commit({"elsewhere.txt": "new"})
    again = team.tick()
    assert (again.state, "Not ours." in again.detail, team.pending()) == ("unchanged", True, [])
    control.retry(team.engine, again.id, "test")
    team.work()
    assert team.runs()[-1].state == "waiting"


def test_waiting_runs_count_as_open(team):
    team.loop(detect="seq 5", worker=PAYMENTS, limits={"open_runs": 2})
    team.tick()
    assert [run.finding for run in team.runs()] == ["1", "2"]
    assert "open_runs" in team.rows(Tick)[-1].detail
    control.cancel(team.engine, team.runs()[0].id, "test")
    team.work()
    assert [run.finding for run in team.runs()] == ["1", "2", "3"]


def test_runs_a_day_are_bounded_for_each_loop_and_overall(team):
    team.settings(limits={"runs_per_day": 3})
    for name in ("one", "two"):
        team.loop(name, detect="seq 5", worker="true", limits={"runs_per_day": 2})
        team.tick(name)
    assert [run.loop for run in team.runs()] == ["one", "one", "two"]


def test_with_no_detector_a_tick_is_skipped_while_its_last_run_is_live(team):
    team.loop(worker=PAYMENTS)
    team.tick()
    team.tick()
    team.decide()
    team.tick()
    assert [tick.state for tick in team.rows(Tick)] == ["done", "skipped", "done"]
    assert len(team.runs()) == 2


def test_a_check_is_one_finding_while_it_fails(team, shop):
    team.loop(detect={"check": "test -f fixed"})
    team.tick()
    assert team.findings() == {"check": "open"}
    shop.commit({"fixed": ""})
    team.tick()
    assert team.findings() == {"check": "closed"}


def test_a_monitor_sends_one_digest_for_a_change_and_is_otherwise_silent(team):
    team.settings(**SLACK)
    team.loop(detect="cat found")
    for text in ("a\nb", "a\nb", "b\nc"):
        report(team, text)
    team.loop(detect="cat found", limits={"overdue": "0s"})
    team.tick()
    team.tick()
    titles = [each.title for each in team.rows(Notice)]
    assert titles == ["job: 2 opened", "job: 1 opened, 1 fixed", "job: 2 overdue"]


def test_a_failing_monitor_alerts_once_and_again_when_it_recovers(team):
    team.settings(**SLACK)
    team.loop(detect="cat found")
    team.tick()
    team.tick()
    report(team, "")
    assert [each.title for each in team.rows(Notice)] == [
        "job: its ticks are failing",
        "job: its ticks work again",
    ]


RULE = {
    "no-print": {"message": "Use the logger.", "forbid": r"print\(", "paths": ["**/*.py"], "control": "CC8.1"}
}


def test_a_scan_covers_each_repository_and_its_keys_survive_moved_lines(team, shop, tmp_path):
    other = Repo(tmp_path / "other", {"a.py": "print(1)\n"})
    team.policy(catalogue=RULE)
    team.loop(repo=[str(shop.path), str(other.path), "../gone"], detect={"catalogue": ["no-print"]})
    team.tick()
    other.commit({"a.py": "import os\n\nprint(1)\n"})
    team.tick()
    assert [(each.state, each.title) for each in team.rows(Finding)] == [("open", "a.py:3: Use the logger.")]
    clean, dirty, gone = team.rows(Tick)[-1].evidence
    assert [each["result"] for each in (clean, dirty, gone)] == ["clean", "findings", "failed"]
    assert (clean["commit"], clean["rules"]["no-print"]["files"]) == (shop.git("rev-parse", "main"), 1)


def test_a_rule_that_examined_no_file_is_inconclusive(team):
    team.policy(catalogue={"no-panic": {"message": "No.", "forbid": "panic", "paths": ["**/*.go"]}})
    team.loop(detect={"catalogue": ["no-panic"]})
    team.tick()
    assert team.rows(Tick)[0].state == "inconclusive"


def test_adding_a_worker_turns_a_monitor_into_a_fixer(team, shop):
    shop.commit({"a.py": "print(1)\n"})
    team.policy(catalogue=RULE)
    team.loop(detect={"catalogue": ["no-print"]})
    assert team.tick() is None
    team.loop(detect={"catalogue": ["no-print"]}, worker="sed -i s/print/log/ a.py")
    assert shop.git("show", f"{team.tick().result}:a.py") == "log(1)"


def test_a_number_that_json_cannot_hold_stays_text(team):
    team.loop(detect="""echo '{"key": "a", "size": 1e999, "mean": NaN, "share": 0.5}'""")
    team.tick()
    (finding,) = team.json("findings")
    assert [finding["data"][key] for key in ("size", "mean", "share")] == ["1e999", "NaN", 0.5]


def test_a_tick_that_is_skipped_for_a_live_run_says_how_to_start_afresh(team):
    team.loop(worker=PAYMENTS)
    first = team.tick()
    assert f"`loopd cancel {first.id}`" in team.cli("run", "job").stdout
    team.cli("pause", "job")
    assert "afresh" not in team.cli("run", "job").stdout
    team.cli("resume", "job")
    team.cli("cancel", first.id)
    assert "afresh" not in team.cli("run", "job").stdout
    assert [run.state for run in team.runs()] == ["cancelled", "waiting"]


def test_status_says_that_findings_wait_for_room_only_while_they_do(team):
    team.loop(detect="echo a; echo b", worker=PAYMENTS, limits={"open_runs": 1})
    team.tick()
    assert "wait for room" in team.cli("status").stdout
    team.decide("reject")
    assert len(team.runs()) == 2
    assert "wait for room" not in team.cli("status").stdout
