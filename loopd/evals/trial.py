"""One trial: a fresh workspace, the worker, and then the checkers."""

from dataclasses import asdict, replace
from functools import partial
from typing import NamedTuple

from loopd.agents.record import Record
from loopd.config.fixture import Fixture
from loopd.errors import LoopdError, Unavailable
from loopd.evals import archive, watch
from loopd.evals.budget import Budget
from loopd.evals.checks import Scene, StepError, Trouble, by_commands, by_looking, by_python, said
from loopd.evals.judge import by_judge
from loopd.evals.plan import Cell
from loopd.evals.start import fresh_workspace
from loopd.evals.vitest import by_vitest
from loopd.git import contents, diff, staging
from loopd.steps.task import Result
from loopd.store.eval_tables import Trial
from loopd.text import REDACTED, clip, inert, scrub, secret_values

MAX_DIFF = 1_000_000
_NOT_KEPT = "Its files were not kept: they were over 20 MiB, or could hold a secret variable."


class Ended(NamedTuple):
    trial: Trial
    ends_suite: bool = False
    """No other trial can do better for now: a quota or budget is spent, or something is down."""
    trouble: Trouble | None = None


def run_trial(cell: Cell, budget: Budget, earlier: Trial | None = None) -> Ended:
    """With `earlier`, its work is put back and graded again, and no worker runs."""
    trial = Trial(evaluation_id="", variant=cell.variant, fixture=cell.fixture.name)
    trial.inputs = earlier.inputs if earlier else cell.inputs.model_dump()
    try:
        with fresh_workspace(cell.start, cell.task) as space:
            scene = Scene(space, replace(cell.task, tree=space.tree), budget)
            scene.prove_guard = partial(cell.guards.require, cell.start, cell.task)
            _run(trial, cell, scene, earlier)
    except (LoopdError, staging.Unproposable, OSError, ValueError) as error:
        trial.outcome, trial.detail = "error", scrub(str(error), cell.task.sandbox.env)
        if isinstance(error, StepError):
            return Ended(trial, error.ends_suite, error.trouble)
        if isinstance(error, Unavailable):
            return Ended(trial, trouble=Trouble(Result("unavailable", trial.detail)))
    return Ended(trial)


def _run(trial: Trial, cell: Cell, scene: Scene, earlier: Trial | None) -> None:
    try:
        if earlier:
            _replay(scene, cell, earlier)
        else:
            contents.put(scene.space, cell.solved)
            _work(scene, cell.fixture)
        _capture(trial, scene)
        _conclude(trial, scene, cell)
    finally:
        trial.tokens, trial.cost, trial.model = scene.tokens, scene.cost, scene.record.model
        trial.record, trial.transcript = asdict(scene.record), scene.transcript
        trial.diff = clip(_without_secrets(scene.diff, cell.task.sandbox.env), MAX_DIFF)


def _without_secrets(patch: str, passed: list[str]) -> str:
    """A diff puts a + before each line of a secret that has several."""
    for secret in secret_values(passed):
        patch = patch.replace(secret.strip().replace("\n", "\n+"), REDACTED)
    return scrub(patch, passed)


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
        raise StepError(earlier.detail or _NOT_KEPT)
    if earlier.inputs != cell.inputs.model_dump():
        raise StepError("More than the checker has changed since this trial. Run the suite again.")
    if cell.task.step.run and watch.is_needed(cell.fixture) and not earlier.record["tools"]:
        raise StepError("The worker was not watched, as no checker read its commands. Run the suite again.")
    archive.restore(scene.space, earlier.work)
    scene.record, scene.transcript = Record(**earlier.record), earlier.transcript


def _capture(trial: Trial, scene: Scene) -> None:
    space = scene.space
    found = staging.survey(space)
    files = found.listing.files
    # Few fixtures have a .gitignore.
    new = {path for path in found.new if "node_modules" not in path.split("/")}
    edits = staging.find_edits(space, found.listing, new)
    scene.changed = dict.fromkeys(sorted(edits.gone))
    for path in sorted(edits.present):
        scene.changed[path] = contents.read(space, path)
    ignored = (found.new - new) | (found.ignored & files)
    trial.work = archive.pack(space, found.listing, scene.changed, ignored, scene.task.sandbox.env)


def _conclude(trial: Trial, scene: Scene, cell: Cell) -> None:
    """A diff costs two git processes, so it is made only for a checker, or to explain what did not pass."""
    is_read = cell.fixture.needs_diff
    if is_read:
        _make_diff(scene)
    try:
        trial.checks = _grade(scene, cell)
        trial.outcome = "failed" if any(trial.checks.values()) else "passed"
    finally:
        if trial.outcome != "passed" and not is_read:
            contents.put(scene.space, scene.changed)  # A check may have changed them again.
            _make_diff(scene)


def _make_diff(scene: Scene) -> None:
    """Also forgets the files that were touched but not changed."""
    present = {path for path, file in scene.changed.items() if file}
    edits = staging.Edits(present, scene.changed.keys() - present)
    paths, scene.diff = diff.staged(staging.stage_edits(scene.space, edits), scene.space.base)
    differing = set(paths)
    scene.changed = {path: file for path, file in scene.changed.items() if path in differing}


def _grade(scene: Scene, cell: Cell) -> dict[str, str]:
    """What only reads goes first, since a command may change the files."""
    fixture = cell.fixture
    graded = [
        by_looking(scene, fixture),
        by_judge(scene, fixture, cell.judge),
        by_commands(scene, fixture),
        by_python(scene, fixture),
        by_vitest(scene, fixture, cell.judge),
    ]
    found = dict.fromkeys(map(inert, fixture.checks), "")
    for checks in graded:
        for name, why in checks.items():
            found[inert(name)] = found.get(inert(name)) or scrub(why, cell.task.sandbox.env)
    return found
