"""`detect.eval` with `find: failures`: each fixture that keeps failing under the repository's own rules."""

import re
from pathlib import PurePosixPath
from typing import Any

from loopd.clock import now
from loopd.config import suite as suites
from loopd.config.folder import Config
from loopd.engine.context import Engine
from loopd.engine.detect.detection import Detection, Found
from loopd.engine.state.jobs import Wait
from loopd.engine.step_runner import StepRunner
from loopd.errors import LoopdError
from loopd.evals import history, rules, run
from loopd.evals.report import Json
from loopd.evals.request import Request
from loopd.policy.catalogue.entries import mask_secrets
from loopd.store import facts
from loopd.store.eval_tables import Evaluation, Trial
from loopd.text import clip, digest, scrub

MIN_FAILURES = 2
FAILING = 0.5
MENDED = 0.2
"""Shares of trials that fail. Between the two a finding stays as it is, so that chance does not flap it."""
TRIALS_SHOWN = 3
MAX_TASK = 4000
MAX_PART = 1200
"""Of each thing that is told of a trial. The whole finding must fit into $LOOPD_FINDING."""


def detect(runner: StepRunner) -> Detection:
    how = runner.loop.detect
    assert how and how.eval
    if how.eval not in [path.stem for path in suites.paths(runner.config.root)]:
        fix = f"Make one of a rejected run, with `loopd eval {how.eval} --add-run ID`."
        return Detection(inconclusive=f"There is no suite evals/{how.eval}.yaml. {fix}")
    db = runner.engine.db
    loaded = _with_its_rules(runner, suites.load(runner.config.root, how.eval))
    inputs = run.inputs_of(runner.config, loaded, Request("survey"))
    fact = _fact(runner.loop_name, runner.repo)
    evaluation = _still_good(runner.engine, fact, inputs) if how.only_when_changed else None
    is_repeat = evaluation is not None
    if evaluation is None:
        evaluation = _survey(runner, loaded)
        with db.write() as session:
            if unpriced := evaluation.report["unpriced"]:
                runner.account.report_unpriced(session, unpriced)
            facts.put(session, fact, {"inputs": inputs, "id": evaluation.id})
    runner.claim.check()
    detection = _detection(runner.engine, runner.config, loaded, evaluation)
    detection.evidence["unchanged"] = is_repeat
    return detection


def last_detection(engine: Engine, config: Config, loop: str, repo: str, suite: str) -> Detection:
    """Without running the suite."""
    with engine.db.read() as session:
        last = facts.get(session, _fact(loop, repo))
        evaluation = session.get(Evaluation, last["id"]) if last else None
    if evaluation is None:
        return Detection()
    return _detection(engine, config, suites.load(config.root, suite), evaluation)


def _fact(loop: str, repo: str) -> str:
    return f"failing-fixtures:{loop}:{repo}"


def _with_its_rules(runner: StepRunner, loaded: suites.Loaded) -> suites.Loaded:
    """As one variant, which has the repository's name."""
    name = re.sub(r"[^\w.-]", "-", PurePosixPath(runner.repo).name.removesuffix(".git")) or "repository"
    sides = rules.read(runner.space.git, {name: runner.space.base_tree})
    return rules.laid_over(loaded, sides, loaded.fixtures)


def _still_good(engine: Engine, fact: str, inputs: str) -> Evaluation | None:
    """The last evaluation, unless something has changed. Errors are tried again once a day."""
    with engine.db.read() as session:
        last = facts.get(session, fact, {})
        if last.get("inputs") != inputs:
            return None
        evaluation = session.get_one(Evaluation, last["id"])
    is_old = evaluation.started < now() - history.RESUME_WITHIN
    if evaluation.resumes or (evaluation.verdict == "inconclusive" and is_old):
        return None
    return evaluation if history.trials(engine.db, evaluation.id) else None


def _survey(runner: StepRunner, loaded: suites.Loaded) -> Evaluation:
    try:
        allowance = runner.account.allowance()
    except Wait as wait:
        raise LoopdError(f"{wait} The suite was not run.") from None
    request = Request("survey", allowance=allowance, pay=runner.account.pay)
    return run.evaluate(runner.engine.db, runner.config, loaded, request, runner.claim.stop)


def _detection(engine: Engine, config: Config, loaded: suites.Loaded, evaluation: Evaluation) -> Detection:
    detection = Detection(evidence={"evaluation": evaluation.id, "verdict": evaluation.verdict})
    fixtures = {each.name: each for each in loaded.fixtures}
    trials = history.trials(engine.db, evaluation.id)
    causes = []
    if loaded.suite.trials < MIN_FAILURES:
        causes.append(f"One trial cannot show that a fixture keeps failing. Raise trials in {loaded.name}.")
    for result in evaluation.report["results"]:
        name = result["fixture"]
        key = f"{loaded.name}/{name}"
        graded = result["passed"] + result["failed"]
        if result["verdict"] == "inconclusive":
            detection.unknown.add(key)
            causes.append(f"{key}: {result['why']}")
        elif name in fixtures and result["failed"] >= max(MIN_FAILURES, FAILING * graded):
            failed = [each for each in trials if each.fixture == name and each.outcome == "failed"]
            shown = [history.trial(engine.db, each.id) for each in failed[:TRIALS_SHOWN]]
            data = {
                "fixture": name,
                "task": _quoted(config, fixtures[name].prompt, MAX_TASK),
                "trials": [_told(config, each) for each in shown],
            }
            title = f"Improve the rules for {key}, which fails {result['failed']} of {graded} trials"
            detection.found.append(Found(key, title, _revision(result, fixtures[name].checker), data))
        elif result["failed"] > MENDED * graded:
            detection.unknown.add(key)
    detection.inconclusive = "\n".join(causes)
    return detection


def _revision(result: Json, checker: str) -> str:
    """Under other rules or another checker, a failure is news."""
    return digest(repr([sorted(result["inputs"]["rules"].items()), checker]))[:12]


def _told(config: Config, trial: Trial) -> dict[str, Any]:
    parts = {
        "failed": "\n".join(f"{name}: {why}" for name, why in trial.checks.items() if why),
        "commands": "\n".join(trial.record["commands"]),
        "diff": trial.diff,
        "said": trial.record["text"],
    }
    return {name: _quoted(config, text, MAX_PART) for name, text in parts.items()}


def _quoted(config: Config, text: str, limit: int) -> str:
    return clip(mask_secrets(scrub(text), config.policy), limit).strip()
