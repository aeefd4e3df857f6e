"""A suite, made ready to run: one cell for each fixture and variant."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Event

from loopd.agents.adapters import is_rule_file
from loopd.config.fixture import File, Fixture
from loopd.config.folder import Config
from loopd.config.step import Sandbox, Step
from loopd.config.suite import Loaded, Suite
from loopd.errors import LoopdError
from loopd.evals import start
from loopd.evals.baseline import Entry, Inputs
from loopd.evals.guard import GuardProofs
from loopd.evals.request import Request
from loopd.evals.statistics import Rate
from loopd.forges import hosting
from loopd.git.checkouts import workspace
from loopd.git.remote import Remote
from loopd.sandbox.scratch import new_scratch
from loopd.steps.run import version
from loopd.steps.task import Task
from loopd.store.database import state_folder
from loopd.store.eval_tables import Trial
from loopd.text import digest, inert, scrub

_NPM_INSTALL = "npm install --no-audit --no-fund"


@dataclass(eq=False)
class Cell:
    variant: str
    fixture: Fixture
    start: start.Start
    task: Task
    """Its tree is the folder that holds the trials' workspaces."""
    judge: Step | None
    checker: str
    """A hash of all that grades its trials."""
    inputs: Inputs
    trials: list[Trial] = field(default_factory=list)
    """Those that have ended, without their transcripts and files."""
    baseline: Entry | None = None
    earlier: list[Trial] = field(default_factory=list)
    """The trials to grade again."""
    solved: dict[str, File] = field(default_factory=dict)
    """A reference solution's files, which count as the worker's doing."""
    guards: GuardProofs = field(default_factory=GuardProofs)

    def own(self, trials: list[Trial]) -> list[Trial]:
        return [trial for trial in trials if (trial.variant, trial.fixture) == self.key]

    @property
    def key(self) -> tuple[str, str]:
        return self.variant, self.fixture.name

    @property
    def names(self) -> dict[str, str]:
        return {"variant": self.variant, "fixture": self.fixture.name}

    @property
    def errors(self) -> int:
        return sum(trial.outcome == "error" for trial in self.trials)

    @property
    def rate(self) -> Rate:
        return Rate(sum(trial.outcome == "passed" for trial in self.trials), len(self.trials) - self.errors)

    @property
    def models(self) -> list[str]:
        return sorted({trial.model for trial in self.trials if trial.model and trial.outcome != "error"})

    @property
    def entry(self) -> Entry:
        """Its trials, as a baseline."""
        counts = self.rate._asdict()
        return Entry(**self.names, **counts, checker=self.checker, models=self.models, inputs=self.inputs)


@contextmanager
def cells(config: Config, loaded: Loaded, request: Request, stop: Event) -> Iterator[list[Cell]]:
    # Workspaces lie outside the loopd folder: on the host, Claude Code reads the rules of every folder above.
    with workspace(state_folder(config.root) / "evals") as store, new_scratch() as scratch:
        made = [
            _cell(config, loaded, variant, fixture, store.root / f"start-{number}", scratch.path, stop)
            for number, (variant, fixture) in enumerate(request.chosen(loaded))
        ]
        guards = GuardProofs()
        yield [replace(cell, guards=guards) for cell in made]


def _cell(
    config: Config, loaded: Loaded, name: str, fixture: Fixture, store: Path, trees: Path, stop: Event
) -> Cell:
    suite, variant = loaded.suite, loaded.suite.variants[name]
    gone = [path for path, source in variant.files.items() if source is None]
    remote = _remote(config, fixture)
    begun = start.build(
        store, fixture, remote, gone, loaded.files[name], keep_rules=not loaded.replaces_rules
    )
    step = Step(**variant.worker.over(suite.worker))
    prompt = "\n\n".join(filter(None, [loaded.preambles[name], step.prompt, fixture.prompt]))
    sandbox = _with_packages(config.settings.sandbox_for(suite.sandbox), fixture, begun)
    task = Task(step, trees, sandbox, config.settings, config.policy, suite.limits.timeout, prompt, stop=stop)
    varied = {path for added in loaded.files.values() for path in added}
    return Cell(
        name, fixture, begun, task, suite.judged_by, _checker(suite, fixture), _inputs(task, begun, varied)
    )


def _checker(suite: Suite, fixture: Fixture) -> str:
    # The default judge is the model under test, which no baseline is keyed by.
    named = suite.judge.model_dump(exclude_defaults=True) if suite.judge and fixture.may_ask_judge else {}
    shared = suite.model_dump_json(include={"checks"}, exclude_defaults=True) if suite.checks else ""
    return digest(f"{fixture.checker} {named}{shared}")[:16]


def _remote(config: Config, fixture: Fixture) -> Remote | None:
    source = fixture.source
    if not (source.repo and source.commit):
        return None
    remote = hosting.remote(source.repo, config.root, state_folder(config.root) / "mirrors", config.settings)
    if not remote.is_mirrored(source.commit):
        branch, _ = remote.fetch(source.branch)
        if not remote.is_mirrored(source.commit):
            raise LoopdError(f"{branch} of {source.repo} does not hold {source.commit}. Name its branch.")
    return remote


def _with_packages(sandbox: Sandbox, fixture: Fixture, begun: start.Start) -> Sandbox:
    """An EVAL.ts fixture expects its packages to be installed, unless the suite has its own `setup`."""
    if sandbox.setup or "setup" in sandbox.model_fields_set or not fixture.vitest_file:
        return sandbox
    try:
        package = json.loads(begun.read("package.json") or b"{}")
        needed = {*package.get("dependencies", ()), *package.get("devDependencies", ())} - {"vitest"}
    except (ValueError, TypeError, AttributeError) as error:
        raise LoopdError(f"The package.json of {fixture.name} cannot be read: {error}.") from None
    return sandbox.model_copy(update={"setup": [_NPM_INSTALL]}) if needed else sandbox


def _inputs(task: Task, begun: start.Start, varied: set[str]) -> Inputs:
    rules = {
        inert(path): blob[:12]
        for path, (_, blob) in begun.blobs.items()
        if path in varied or is_rule_file(path)
    }
    return Inputs(
        rules=rules,
        files=digest(ascii([each for each in begun.blobs.items() if each[0] not in rules]))[:12],
        prompt=digest(task.prompt)[:12],
        agent=scrub(task.step.label),
        model=task.step.model,
        version=version(task),
        sandbox=digest(task.sandbox.model_dump_json())[:12],
    )
