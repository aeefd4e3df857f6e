"""A loop's `eval` check, and the detector of fixtures that keep failing."""

import json

import pytest

from loopd.config.loop import Loop
from loopd.evals import checks, plan, rules
from loopd.evals.guard import GuardProofs
from loopd.git.command import Git
from loopd.store.eval_tables import Evaluation, Trial
from loopd.store.tables import Finding, Proposal, Tick
from tests.support.stand_in_agent import Session, StandInAgent
from tests.support.team import HARMLESS, hurry

pytestmark = pytest.mark.long

OBEYS = "cat AGENTS.md > answer; true"
TEACH = "echo 'Say please.' >> AGENTS.md"
BETTER = {"eval": "rules", "require": "better"}


def suite(team, names=("one", "two"), worker=None, **keys):
    written = {"fixtures": "evals/rules/*", "worker": worker or {"run": OBEYS}, "trials": 2, **keys}
    team.write({"evals/rules.yaml": json.dumps(written)})
    for name in names:
        folder = f"evals/rules/{name}"
        check = f"polite-{name}: {{file: answer, matches: please}}"
        team.write({f"{folder}/PROMPT.md": f"Answer task-{name}.", f"{folder}/EVAL.yaml": check})


def measured(team):
    return [each for proposal in team.rows(Proposal) for each in proposal.measurements]


@pytest.fixture
def database(request):
    wanted = getattr(request, "param", "") == "postgres"
    return request.getfixturevalue("postgres").new_database() if wanted else None


@pytest.fixture
def agent(monkeypatch):
    """The suite's worker, at a dollar a trial."""
    made = StandInAgent(monkeypatch)
    made.sessions = lambda task: Session(OBEYS)
    monkeypatch.setattr(checks, "run_step", made._run_step)
    monkeypatch.setattr(plan, "version", lambda task: "1")
    monkeypatch.setattr(GuardProofs, "require", lambda *_: None)
    return made


def test_it_is_skipped_unless_rules_change_but_that_is_no_gain(team):
    suite(team)
    team.loop(worker=HARMLESS, checks=["true", {"eval": "rules"}])
    team.loop("picky", worker=HARMLESS, checks=BETTER, max_attempts=1)
    assert team.tick().state == "applied"
    assert team.tick("picky").state == "waiting"
    assert [each.outcome for each in measured(team)] == ["skipped", "failed"]
    assert not team.rows(Trial)


def test_a_lost_rule_is_sent_back_and_the_bases_trials_serve_the_next_edit(team, shop):
    shop.commit({"AGENTS.md": "Say please.\n"})
    suite(team, ["one"])
    worker = "[ $LOOPD_ATTEMPT = 1 ] && echo Hurry. > AGENTS.md || echo 'Do say please.' > AGENTS.md"
    team.loop(worker=worker, checks={"eval": "rules"})
    run = team.tick()
    worse, fine = measured(team)
    assert "6/6 (100%) with the base's rules, and 0/6 (0%) with these: -100 points" in worse.text
    assert (worse.outcome, fine.outcome, run.attempts) == ("failed", "passed", 2)
    assert [each.variant for each in team.rows(Trial)].count("base") == 6


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
@pytest.mark.slow
def test_a_failing_fixture_is_shown_to_the_worker_and_only_the_others_decide(team, shop, tmp_path):
    shop.git("config", "core.bare", "true")
    suite(team, ["one", "two", "three"])
    prompts = tmp_path / "prompts"
    worker = f'cat "$LOOPD_PROMPT" >> {prompts}; [ $LOOPD_ATTEMPT = 1 ] && echo Hm. > AGENTS.md || {TEACH}'
    detect = {"eval": "rules", "find": "failures", "only_when_changed": True}
    team.loop(detect=detect, worker=worker, checks=BETTER, apply="merge", limits={"runs_per_day": 1})
    run = team.tick()
    assert set(team.findings()) == {"rules/one", "rules/two", "rules/three"}
    told = prompts.read_text()
    assert "task-one" in told and "polite-one" in told and "No gain is shown" in told
    assert not [word for word in ("two", "three") if word in told]
    edits = team.rows(Evaluation, Evaluation.mode == "compare", order=Evaluation.started)
    assert [(each.edit, each.verdict) for each in edits] == [(1, "no-gain"), (2, "better")]
    assert {each["fixture"] for each in edits[1].report["results"]} == {"two", "three"}
    assert "+100 points (95% interval +66 to +100)" in team.cli("show", run.id).stdout

    paid = len(team.rows(Trial))
    team.tick()
    assert "task-one" in team.cli("run", "job", "--dry-run").stdout
    assert len(team.rows(Trial)) == paid
    assert team.decide().state == "applied"
    team.tick()
    assert not team.rows(Finding, Finding.state == "open")

    team.loop("next", worker="echo More. >> AGENTS.md", checks=BETTER, max_attempts=1)
    team.tick("next")
    assert "edit 1 needs" in measured(team)[-1].text


@pytest.mark.slow
def test_later_runs_go_on_counting_edits(team):
    suite(team)
    for name in "first", "second":
        team.loop(name, worker=f"echo {name} > AGENTS.md", checks=BETTER, max_attempts=1)
        team.tick(name)
    assert "edit 2 needs 0.0028" in measured(team)[-1].text


def test_the_starter_says_how_to_make_the_suite_that_it_lacks(team, shop):
    team.cli("new", "job", "--from", "improve-rules", "--repo", shop.path)
    assert team.tick() is None
    tick = team.rows(Tick)[-1]
    assert tick.state == "inconclusive" and "loopd eval rules --add-run ID" in tick.detail


def test_fixtures_in_the_workers_checkout_are_no_evidence(team, shop):
    suite(team)
    shop.commit({"ops/evals/rules/one/PROMPT.md": "Answer task-one.\n"})
    team.loop(worker=TEACH, checks=BETTER)
    assert team.tick().attempts == 1
    (approval,) = team.pending()
    assert approval.reason == "unverified" and "Not enough evidence" in approval.why
    assert not team.rows(Trial)


def test_errors_go_to_a_person_and_are_never_a_pass(team):
    suite(team, ["one"], worker={"run": "exit 3"})
    team.loop(worker=TEACH, checks={"eval": "rules"})
    team.tick()
    (approval,) = team.pending()
    assert approval.reason == "unverified" and "The worker exited 3" in approval.why


def test_trials_are_charged_to_the_run_and_outlast_its_budget_and_a_quota(team, agent, clock):
    suite(team, ["one"], worker={"agent": "codex"}, concurrency=1)
    team.loop(worker=TEACH, checks={"eval": "rules"}, limits={"dollars_per_run": 8})
    assert team.tick().dollars == 8
    assert team.pending()[0].reason == "over-budget"

    agent.sessions = [Session(outcome="out-of-quota", dollars=0), *[Session(OBEYS)] * 4]
    assert team.decide().waits_for == "quota"
    hurry(team)
    assert len(agent.sessions) == 4
    clock.advance(minutes=16)
    team.work()
    (run,) = team.runs()
    (result,) = measured(team)
    assert (run.dollars, run.attempts, result.outcome) == (12, 1, "passed")
    assert "A trial's cost goes from $1.000 to $1.000 (+0%)" in result.text


def test_the_suites_own_budget_ends_in_no_answer(team, agent):
    suite(team, ["one"], worker={"agent": "codex"}, concurrency=1, limits={"dollars": 2})
    team.loop(worker=TEACH, checks={"eval": "rules"})
    team.tick()
    assert "The suite's budget is spent" in team.pending()[0].why


def test_a_replay_pays_for_no_trial_again(team, shop):
    suite(team, ["one"])
    team.loop(worker=TEACH, checks={"eval": "rules"}, apply="merge")
    team.tick()
    shop.commit({"NEWS": "Tea.\n"})
    shop.git("config", "core.bare", "true")
    assert team.decide().state == "applied"
    assert (len(measured(team)), len(team.rows(Trial))) == (2, 12)


def test_rules_bring_what_they_import_and_link_to_but_no_code(shop):
    (shop.path / "AGENTS.md").symlink_to("docs/rules.md")
    files = ["docs/style.md", "docs/other.md", "skills/tidy/SKILL.md", "skills/tidy/run.sh"]
    shop.commit({"docs/rules.md": "See @style.md, and @../shop/catalog.py.", **dict.fromkeys(files, "x")})
    sides = rules.read(Git(shop.path), {"old": "HEAD~", "new": "HEAD"})
    assert sides["new"].keys() == {"AGENTS.md", "docs/rules.md", *files} - {"docs/other.md"}
    assert sides["old"] == dict.fromkeys(sides["new"])


@pytest.mark.parametrize(
    ("check", "words"),
    [
        ({"eval": "rule"}, "There is no suite evals/rule.yaml"),
        ({"eval": "rules", "require": "best"}, "checks.require: 'best' is not allowed"),
        ({"echo a": "b"}, "Put it in quotes"),
        (" ", "is empty"),
    ],
)
def test_a_mistake_is_explained_once(team, check, words):
    suite(team)
    team.loop(worker=TEACH, checks=[check])
    done = team.cli("validate")
    assert words in done.stdout + done.stderr
    assert (done.stdout + done.stderr).count("loops/job.yaml") == 1


def test_a_snapshot_keeps_both_kinds_of_check():
    loop = Loop(repo="shop", worker={"run": "true"}, checks=["make", BETTER])
    assert Loop.model_validate_json(loop.model_dump_json(exclude_unset=True)).checks == loop.checks
