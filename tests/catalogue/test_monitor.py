"""A catalogue monitor never calls a night clean, or a finding fixed, without cause."""

from datetime import UTC, datetime

import pytest
from sqlmodel import delete

from loopd.change import MAX_FILE_BYTES
from loopd.store.tables import AuditEntry, Fact, Finding, Tick
from tests.catalogue.support import PASSWORD, TOKEN, exception
from tests.support.repo import Repo

pytestmark = pytest.mark.long

TLS_OFF = "requests.get(url, verify=False)\n"
OTHER_TOKEN = TOKEN[:4] + TOKEN[:3:-1]


@pytest.fixture
def monitor(team):
    team.loop(detect={"catalogue": ["secrets", "tls"]})
    return team


def tick(team):
    """Gives the evidence."""
    team.tick()
    return team.rows(Tick)[-1].evidence[0]


def states(team):
    return [each.resolution or each.state for each in team.rows(Finding)]


@pytest.mark.parametrize(
    ("why", "tail"), [("binary", "# \0"), ("oversized", "\n" * MAX_FILE_BYTES)], ids=[0, 1]
)
def test_a_finding_stays_open_while_its_file_cannot_be_read(monitor, shop, why, tail):
    for text, state, skipped in (TLS_OFF, "open", {}), (TLS_OFF + tail, "open", {why: 1}), ("", "fixed", {}):
        shop.commit({"a.py": text})
        assert tick(monitor)["skipped"] == skipped
        assert states(monitor) == [state]


def test_a_secret_between_two_ticks_is_found_and_stays_open_until_it_is_rotated(monitor, shop):
    assert tick(monitor)["result"] == "clean"
    leak = shop.commit({"a.py": TOKEN})
    shop.commit({"a.py": None})
    assert tick(monitor)["history"]["commits"] == 2
    later = tick(monitor)
    assert (later["history"]["commits"], later["result"]) == (0, "findings")
    assert later["rules"]["secret-token"]["violations"] == 1
    [finding] = monitor.json("findings")
    assert (finding["data"]["commit"], finding["severity"]) == (leak, "critical")
    assert "--as rotated" in finding["next"]
    monitor.json("dismiss", str(finding["id"]), "--as", "rotated", "--reason", f"Revoked {TOKEN}")
    assert (tick(monitor)["result"], states(monitor)) == ("clean", ["dismissed"])
    assert TOKEN not in repr([monitor.rows(Finding), monitor.rows(AuditEntry)])


@pytest.mark.slow
def test_an_unrotated_secret_comes_back_with_its_repository(monitor, shop, tmp_path):
    shop.commit({"a.py": TOKEN})
    shop.commit({"a.py": None})
    tick(monitor)
    monitor.loop(repo=str(Repo(tmp_path / "other").path), detect={"catalogue": ["secrets", "tls"]})
    tick(monitor)
    assert states(monitor) == ["dropped"]
    monitor.loop(detect={"catalogue": ["secrets", "tls"]})
    assert (tick(monitor)["result"], states(monitor)) == ("findings", ["open"])


def test_the_first_tick_reads_all_history(monitor, shop):
    shop.commit({"a.py": TOKEN})
    shop.commit({"a.py": f"# Moved down.\n{TOKEN}"})
    shop.commit({"a.py": None})
    assert (tick(monitor)["history"]["commits"], states(monitor)) == (4, ["open"])


def test_a_merge_brings_its_old_commits_and_its_own_edits(monitor, shop):
    shop.git("checkout", "-q", "-b", "side")
    shop.commit({"old.py": TOKEN})
    shop.commit({"old.py": None})
    shop.git("checkout", "-q", "main")
    shop.commit({"b.py": ""})
    assert tick(monitor)["result"] == "clean"
    shop.git("merge", "-q", "--no-commit", "side")
    shop.commit({"merged.py": OTHER_TOKEN})
    shop.commit({"merged.py": None})
    assert tick(monitor)["history"]["commits"] == 4
    assert {each.data["path"] for each in monitor.rows(Finding)} == {"old.py", "merged.py"}


@pytest.mark.parametrize("mirror_is_lost", [False, True])
def test_a_rewritten_branch_is_read_and_does_not_unleak_a_secret(monitor, shop, mirror_is_lost):
    shop.commit({"a.py": TOKEN})
    monitor.tick()
    shop.git("reset", "-q", "--hard", "HEAD^")
    shop.commit({"b.py": OTHER_TOKEN})
    shop.commit({"b.py": None})
    if mirror_is_lost:
        (monitor.engine.state / "mirrors").rename(monitor.engine.state / "lost")
    assert tick(monitor)["history"]["commits"] == (3 if mirror_is_lost else 2)
    assert states(monitor) == ["open", "open"]


def test_dismissing_one_key_hides_no_later_key_on_the_same_line(monitor, shop):
    shop.commit({"a.py": f"key = '{TOKEN}'"})
    monitor.tick()
    monitor.json("dismiss", "1", "--as", "false-positive", "--reason", "A dummy")
    shop.commit({"a.py": f"key = '{OTHER_TOKEN}'"})
    monitor.tick()
    assert states(monitor) == ["dismissed", "open"]


def test_a_secrets_key_cannot_be_worked_out_from_a_guess(monitor, shop):
    shop.commit({"a.py": f"password = '{PASSWORD}'"})
    monitor.loop("twin", detect={"catalogue": ["secrets"]})
    monitor.tick()
    monitor.tick("twin")
    assert len(monitor.findings()) == 2


def test_a_finding_from_the_first_release_keeps_its_age_under_its_new_key(monitor, shop, bench):
    [violation] = bench.tree({"a.py": TOKEN}, ["secrets"]).violations
    monitor.tick()
    with monitor.engine.db.write() as session:
        session.get(Finding, 1).key = violation.key
        session.exec(delete(Fact).where(Fact.name.startswith("scanned:")))
    monitor.tick()
    [finding] = monitor.rows(Finding)
    assert (finding.state, finding.is_gone) == ("open", False)
    assert finding.key != violation.key


def test_an_exception_is_no_fix_holds_in_its_repository_and_runs_out(team, shop, tmp_path, clock):
    other = Repo(tmp_path / "other", {"a.py": TLS_OFF})
    shop.commit({"a.py": TLS_OFF + TOKEN})
    team.loop(repo=[str(shop.path), str(other.path)], detect={"catalogue": ["secrets", "tls"]})
    team.tick()
    here = {"repo": f"{shop.path}/"}
    team.policy(exceptions=[exception(rule, "a.py") | here for rule in ("tls-off", "secret-token")])
    shop.commit({"a.py": TLS_OFF})
    team.tick()
    assert states(team) == ["excepted", "excepted", "open"]
    [row] = team.json("findings", "--resolution", "excepted", "--rule", "tls-off")
    assert (row["resolved_by"], row["reason"], row["until"]) == ("platform", "Console tools", "2999-01-01")
    clock.move_to(datetime(2999, 1, 2, tzinfo=UTC))
    team.tick()
    assert states(team) == ["open", "open", "open"]


def test_validate_warns_of_an_exception_for_a_repository_that_no_loop_names(monitor):
    monitor.policy(exceptions=[exception("tls-off", "a.py") | {"repo": "../shopp"}])
    done = monitor.cli("validate")
    assert "No loop names ../shopp" in done.stdout + done.stderr


def test_a_rule_that_is_taken_away_fixes_nothing(monitor, shop):
    shop.commit({"a.py": TLS_OFF})
    monitor.tick()
    monitor.loop(detect={"catalogue": ["secrets"]})
    monitor.tick()
    assert states(monitor) == ["dropped"]


def test_a_scanners_dismissed_result_does_not_pass_to_its_twin_and_a_crash_fixes_none(team, shop):
    lint = "grep -Hn TODO a.py | sed 's/TODO.*/Unfinished/'; test ! -e crash"
    team.policy(catalogue={"lint": {"message": "Finish it.", "run": lint}})
    team.loop(detect={"catalogue": ["lint"]})
    shop.commit({"a.py": "TODO one\n"})
    team.tick()
    team.json("dismiss", "1", "--as", "accepted", "--reason", "Later")
    shop.commit({"a.py": "TODO two\nTODO one\n"})
    team.tick()
    assert [(each.title, each.state) for each in team.rows(Finding)] == [
        ("a.py:2: Unfinished", "closed"),
        ("a.py:1: Unfinished", "open"),
    ]
    shop.commit({"a.py": None, "crash": ""})
    team.tick()
    assert states(team) == ["dismissed", "open", "open"]


def test_a_worker_removes_a_secret_and_a_person_must_still_rotate_it(team, shop):
    shop.commit({"a.py": TOKEN, "gone.py": OTHER_TOKEN})
    shop.commit({"gone.py": None})
    team.loop(detect={"catalogue": ["secrets"]}, worker="echo 'x = 1' > a.py")
    team.tick()
    run = team.decide()
    assert (len(team.runs()), run.state) == (1, "applied")
    assert all("--as rotated" in each["next"] for each in team.json("findings"))
    shop.git("merge", "-q", *shop.branches())
    team.tick()
    assert [each["next_kind"] for each in team.json("findings")] == ["unrotated", "unrotated"]
    assert len(team.runs()) == 1
