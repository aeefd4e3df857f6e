import re

import pytest
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.histories import Size, seed
from benchmarks.pages import PAGES
from loopd.engine.gate.quorum import Voter
from loopd.engine.queries.loops import loop_statuses
from loopd.lessons import recurring as lessons
from tests.support.team import HARMLESS, PAYMENTS, Team
from tests.web.support import dashboard

on_both_databases = pytest.mark.parametrize("database", ["sqlite", "postgres"], indirect=True)


def words(html):
    return " ".join(re.sub(r"<[^>]*>", " ", html).split())


def samples(site):
    families = text_string_to_metric_families(site.text("/metrics"))
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


@on_both_databases
def test_a_run_is_followed_from_waiting_to_landed(team, site):
    team.loop(worker=PAYMENTS, schedule="@yearly")
    run = team.tick()
    (approval,) = team.pending()
    overview = words(site.text("/"))
    assert (
        overview.index("1 run waits for a person")
        < overview.index("payments 0 of 1")
        < overview.index("Loops")
    )
    assert f"loopd -C {team.root} approve {approval.id}" in site.text(f"/runs/{approval.id}")
    assert samples(site)["loopd_approvals_pending",] == samples(site)["loopd_runs_live", "waiting"] == 1

    team.decide(reason="Checked against the ledger.")
    assert "Nothing waits for a person" in site.text("/")
    timeline = words(site.text(f"/runs/{run.id}")).partition("Timeline")[2]
    assert re.search("Started.*proposed.*Verified.*requested.*approved.*the ledger.*Applied", timeline)
    assert samples(site)["loopd_runs_ended_total", "applied"] == 1
    assert samples(site)["loopd_loop_recent_stops_by_domain", "payments", "job"] == 1
    assert re.search("Landed 1 .*first attempt 1 of 1 .*payments 1", words(site.text("/loops/job")))
    for path in "/loops/job", "/runs?loop=job&state=applied", "/findings?state=closed":
        assert run.id in site.text(path)


def test_a_run_that_made_no_proposal_shows_why(team, site):
    team.loop(worker="echo 'The compiler is missing.'; exit 7", max_attempts=1)
    text = words(site.text(f"/runs/{team.tick().id}"))
    assert "no proposal" in text and "exit 7" in text and "The compiler is missing." in text


def test_a_broken_file_is_on_the_overview_and_in_the_metrics(team, site):
    team.loop("a-good", worker=HARMLESS)
    team.loop("z-bad", worker=HARMLESS)
    team.work()
    team.loop("z-bad", wroker=HARMLESS)
    team.work()
    text = words(site.text("/"))
    assert "loops/z-bad.yaml" in text and text.index("z-bad loops/") < text.index("a-good")
    assert (samples(site)["loopd_loop_broken", "z-bad"], samples(site)["loopd_loop_broken", "a-good"]) == (
        1,
        0,
    )


def test_a_broken_loop_says_whether_it_runs(team, site):
    team.loop("was-good", worker=HARMLESS)
    team.work()
    for name in "was-good", "never-good":
        team.loop(name, wroker=HARMLESS)
    team.work()
    assert "2 broken" in words(site.text("/"))
    for name, fate in ("was-good", "Its last good version runs."), ("never-good", "so it does not run."):
        for text in words(site.text("/")), words(site.text(f"/loops/{name}")), team.cli("status").stdout:
            assert fate in text and "Did you mean worker?" in text


def test_a_detectors_failure_shows_its_command_and_the_whole_advice(team, site):
    command = f"grep -r {'a-long-word' * 9} loopd.yaml"
    team.loop(detect=command)
    team.tick()
    for path in "/", "/loops/job":
        text = words(site.text(path))
        assert command in text and "grep exits 1 when it finds nothing" in text and "|| test $? = 1" in text


def test_the_box_says_who_has_approved_and_who_still_may(team, site):
    people = {name: {"login": name} for name in ("lead", "second", "third")}
    team.settings(people=people, approvers={"default": {"who": list(people), "quorum": 2}})
    team.loop(worker=PAYMENTS)
    run = team.tick()
    team.decide(voter=Voter(login="second"))
    assert "Approved by second. Who still may: lead, third." in words(site.text(f"/runs/{run.id}"))


def test_evidence_names_the_file_that_was_not_read(team, shop, site):
    shop.commit({"logo.bin": b"\0\1"})
    team.loop(detect={"catalogue": ["secrets"]})
    team.tick()
    text = words(site.text("/loops/job"))
    assert "Not read: logo.bin (binary)" in text and "{" not in text


def test_marks_that_reorder_text_are_spelled_out(team, site):
    team.loop(worker=HARMLESS, description="safe\u202etxt")
    team.work()
    assert "safe\\u202etxt" in site.text("/")


def test_a_removed_loop_keeps_its_page(team, site):
    team.loop("déjà-vu", worker=HARMLESS)
    run = team.tick("déjà-vu")
    (team.root / "loops/déjà-vu.yaml").unlink()
    team.work()
    (link,) = set(re.findall(r'href="\.(/loops/[^"]+)', site.text("/runs")))
    assert "has been removed" in site.text(link) and run.id in site.text(link)


def test_metrics_still_answer_when_the_database_does_not(team):
    with dashboard(team, lambda: {"database": "It is not usable."}) as site:
        found = samples(site)
    assert found["loopd_healthy", "database"] == 0 and ("loopd_daemons",) not in found


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("/runs/a%00b", "There is no run"),
        ("/runs?state=faild", "Did you mean failed?"),
        ("/findings?loop=jobb", "Did you mean job?"),
        ("/loops/nope", "No loop named nope"),
        ("/evals/rule", "Did you mean rules?"),
        ("/runs?page=0", "There is no page 0"),
        ("/runs?page=" + "9" * 99, "There is no page"),
        ("/runs/RUN/steps/999", "has no such step"),
        ("/a/b/c", "There is no page at this address"),
    ],
)
def test_a_mistyped_address_is_never_an_empty_list(full, path, cause):
    response = full.get(path.replace("RUN", full.run.id))
    assert response.status == 404 and cause in response.text


def test_a_scan_shows_what_it_examined(full):
    assert re.search(
        r"Result clean .*Files 1 .*Commit \w{10} .*Rule Controls", words(full.text("/loops/scan"))
    )


def test_variants_stand_side_by_side_with_their_intervals(full):
    for path in "/evals", "/evals/rules":
        assert "bare 0% 0 of 1 0% to 79% with-rules 100% 1 of 1 21% to 100%" in words(full.text(path))
    assert "says-please failed 1 time" in words(full.text("/evals/rules"))


def test_lessons_follow_new_remarks_and_new_rules(team, site):
    text = "Use the logger, not print."
    for origins, raised in ("ab", 2), ("c", 3):
        lessons.add(
            team.engine.db, team.engine.config().policy, [(origin, text) for origin in origins], "test"
        )
        assert f"{text} no rule yet {raised}" in words(site.text("/lessons"))
    team.policy(catalogue={"no-print": {"message": text, "forbid": "print"}})
    team.work()
    assert f"{text} no-print 3 0 0" in words(site.text("/lessons"))


@on_both_databases
def test_long_lists_come_a_page_at_a_time(team):
    with dashboard(seed(team, Size(runs=120, loops=60, waiting=60))) as site:
        for path in PAGES:
            site.text(f"/{path}")
        listed = [re.findall(r'href="\./runs/(\w+)', site.text(f"/runs?page={page}")) for page in (1, 2, 3)]
        assert [len(each) for each in listed] == [50, 50, 20] and len({*sum(listed, [])}) == 120  # noqa: RUF017
        assert 'rel="next" href="?state=waiting&amp;page=2"' in site.text("/runs?state=waiting")
        assert 'rel="next"' not in site.text("/runs?page=3")
        assert [site.text(f"/?{q}").count('class="lead"') for q in ("", "page=2", "q=LOOP-5")] == [50, 10, 11]
        assert "60 runs wait for a person" in site.text("/")


def test_twice_the_waiting_runs_are_only_twice_the_work_for_the_database(tmp_path):
    def work(waiting):
        engine = seed(Team(tmp_path / str(waiting)), Size(waiting, 2, waiting)).engine
        instructions = []
        with engine.db.read() as session:
            sqlite = session.connection().connection.driver_connection
            sqlite.set_progress_handler(lambda: instructions.append(100), 100)
            loop_statuses(session, engine.config(session))
        return sum(instructions)

    assert work(200) < 2.5 * work(100)


def test_work_that_goes_on_after_an_answer_is_not_called_a_replay(team, site):
    ask = "echo 'Up or down?' > $LOOPD_QUESTION"
    team.loop(worker=f"if grep -q Answer: $LOOPD_PROMPT; then {HARMLESS}; echo All done.; else {ask}; fi")
    team.tick()
    run = team.decide("revise", reason="Down.")
    attempts, _, timeline = words(site.text(f"/runs/{run.id}")).partition("Timeline")
    assert "It asked a person a question. All done." in attempts
    assert "Replayed" not in attempts
    assert "answered" in timeline
    assert "asked for changes" not in timeline
