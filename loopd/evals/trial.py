"""One trial: a fresh workspace, the worker, and then the checkers."""

from dataclasses import asdict, replace
from typing import NamedTuple

from loopd.agents.record import Record
from loopd.config.fixture import Fixture
from loopd.errors import LoopdError
from loopd.evals import watch, work
from loopd.evals.checks import Scene, StepError, by_python, by_yaml, said
from loopd.evals.plan import Cell
from loopd.evals.vitest import by_vitest
from loopd.store.eval_tables import Trial
from loopd.text import clip, inert, scrub

MAX_DIFF = 1_000_000


class Ended(NamedTuple):
    trial: Trial
    ends_suite: bool = False
    """No other trial can do better for now: the quota or the budget is spent."""


def run_trial(cell: Cell, max_tokens: int, earlier: Trial | None = None) -> Ended:
    """With `earlier`, its work is put back and graded again, and no worker runs."""
    trial = Trial(evaluation_id="", variant=cell.variant, fixture=cell.fixture.name)
    trial.inputs = earlier.inputs if earlier else cell.inputs.model_dump()
    try:
        with cell.spaces.fresh() as space:
            scene = Scene(space, replace(cell.task, tree=space.tree, max_tokens=max_tokens))
            _run(trial, cell, scene, earlier)
    except (LoopdError, OSError, ValueError) as error:
        trial.outcome, trial.detail = "error", scrub(str(error), cell.task.sandbox.env)
        return Ended(trial, isinstance(error, StepError) and error.ends_suite)
    return Ended(trial)


def _run(trial: Trial, cell: Cell, scene: Scene, earlier: Trial | None) -> None:
    try:
        _replay(scene, cell, earlier) if earlier else _work(scene, cell.fixture)
        scene.changed, trial.work = work.capture(scene.space, cell.start)
        scene.diff = work.diff(cell.start, scene.changed)
        trial.checks = _grade(scene, cell)
        trial.outcome = "failed" if any(trial.checks.values()) else "passed"
    finally:
        trial.tokens, trial.cost, trial.model = scene.tokens, scene.cost, scene.record.model
        trial.record, trial.transcript = asdict(scene.record), scene.transcript
        trial.diff = clip(scrub(scene.diff, cell.task.sandbox.env), MAX_DIFF)


def _work(scene: Scene, fixture: Fixture) -> None:
    step, notes = scene.task.step, scene.space.root / "watch"
    if step.run and watch.is_needed(fixture):
        result = scene.step("worker", **watch.prepare(step.run, fixture, notes))
        ran = list(watch.commands(notes, scene.task.sandbox.env))
        scene.record = Record(
            ran, exit_codes=[None] * len(ran), tools={"shell": len(ran)}, text=result.output
        )
    else:
        result = scene.step("worker", step)
        if step.run:
            scene.record = Record([scrub(step.run)], exit_codes=[result.exit_code], text=result.output)
    if result.exit_code:
        raise StepError(f"The worker exited {result.exit_code}. {said(result)}".strip())


def _replay(scene: Scene, cell: Cell, earlier: Trial) -> None:
    if earlier.work is None:
        raise StepError(earlier.detail or "The worker changed over 20 MiB, so its files were not kept.")
    if earlier.inputs != cell.inputs.model_dump():
        raise StepError("More than the checker has changed since this trial. Run the suite again.")
    if cell.task.step.run and watch.is_needed(cell.fixture) and not earlier.record["tools"]:
        raise StepError("The worker was not watched, as no checker read its commands. Run the suite again.")
    work.restore(scene.space, earlier.work)
    scene.record, scene.transcript = Record(**earlier.record), earlier.transcript


def _grade(scene: Scene, cell: Cell) -> dict[str, str]:
    fixture, passed = cell.fixture, cell.task.sandbox.env
    found: dict[str, str] = {}
    for checks in by_yaml(scene, fixture), by_python(scene, fixture), by_vitest(scene, fixture, cell.judge):
        for name, why in checks.items():
            found[inert(name)] = found.get(inert(name)) or scrub(why, passed)
    return found
