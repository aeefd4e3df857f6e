"""The check `{eval: SUITE}`: the suite's pass rate with the proposal's rule files, against the base's."""

import time
from dataclasses import dataclass
from functools import cached_property, partial

from loopd.clock import now
from loopd.config import suite as suites
from loopd.config.eval_check import EvalCheck
from loopd.config.fixture import Fixture, is_hidden
from loopd.config.step import Step
from loopd.config.suite import Loaded
from loopd.engine.open_run import OpenRun
from loopd.engine.state import vendors
from loopd.engine.state.jobs import Wait
from loopd.engine.step_runner import VENDOR_TROUBLE
from loopd.engine.verify.outcome import Examination
from loopd.evals import compare, figures, rules
from loopd.evals.budget import Budget
from loopd.evals.checks import Trouble
from loopd.evals.comparison import MIN_UNSEEN
from loopd.git import files
from loopd.results import Measurement, MeasurementOutcome, Objection
from loopd.steps.run import quota
from loopd.steps.task import Amount
from loopd.store.eval_tables import Evaluation
from loopd.text import plural

_OUTCOMES: dict[str, MeasurementOutcome] = {
    "better": "passed",
    "no-worse": "passed",
    "no-gain": "failed",
    "worse": "failed",
    "inconclusive": "inconclusive",
}


@dataclass(frozen=True)
class Eval:
    opened: OpenRun
    check: EvalCheck

    @property
    def names(self) -> list[str]:
        return [str(self.check)]

    def recall(self) -> Examination | None:
        assert self.opened.proposal
        for each in self.opened.proposal.measurements:
            if each.check == str(self.check):
                return self._examination(each.outcome, each.text, each.evaluation)
        if self._sides[compare.BASE] != self._sides[compare.PROPOSAL]:
            return None
        unchanged = "It changes no rule file or skill"
        if self.check.require == "better":
            return self._examination("failed", f"{unchanged}, so there is no gain to measure.")
        return self._examination("skipped", f"{unchanged}.")

    def run(self) -> Examination:
        loaded = suites.load(self.opened.config.root, self.check.eval)
        fixtures = loaded.fixtures
        if self.check.require == "better":
            fixtures = _unseen(self.opened, fixtures)
            if len(fixtures) < MIN_UNSEEN:
                return self._examination("inconclusive", _too_few(loaded, len(fixtures)))
        return self._compare(rules.laid_over(loaded, self._sides, fixtures))

    @cached_property
    def _sides(self) -> dict[str, rules.Rules]:
        assert self.opened.proposal
        base = self.opened.space.base_tree
        trees = {compare.BASE: base, compare.PROPOSAL: self.opened.proposal.commit or base}
        return rules.read(self.opened.space.git, trees)

    def _budget(self, loaded: Loaded) -> Budget:
        """Raises if the run must wait for a vendor or for money, or ask for more."""
        runner = self.opened.runner
        suite = loaded.suite
        worker = Step(**suite.variants[compare.BASE].worker.over(suite.worker))
        for step in (worker, suite.judge):
            if step and step.agent:
                runner.choose_agent(step)
        return Budget(suite.limits, runner.account.allowance(), runner.account.pay)

    def _compare(self, loaded: Loaded) -> Examination:
        runner = self.opened.runner
        started = time.monotonic()
        paid_before = runner.account.paid
        comparison = compare.Comparison(
            runner.engine.db, runner.config, loaded, self.check.require, self.opened.run.id, runner.claim.stop
        )
        evaluation = comparison.run(partial(self._budget, loaded))
        if budget := comparison.budget:
            runner.claim.wait_for_database()
            budget.settle()
            self._log(evaluation, started, runner.account.paid - paid_before)
            self._report(budget, comparison.troubles)
            runner.claim.check()
            if not evaluation.verdict:
                return self._cut_short(budget, comparison.troubles)
        return self._examination(_OUTCOMES[evaluation.verdict], figures.told(evaluation), evaluation.id)

    def _cut_short(self, budget: Budget, troubles: list[Trouble]) -> Examination:
        """Only the suite's own limits end the check. Anything else is raised, and it goes on later."""
        runner = self.opened.runner
        if budget.is_own_spent:
            return self._examination("inconclusive", f"Not enough evidence. {budget.why_spent()}")
        runner.account.allowance()
        for trouble in troubles:
            runner.raise_if_stopped(trouble.result)
        raise Wait("budget", budget.why_spent(), now())

    def _log(self, evaluation: Evaluation, started: float, paid: Amount) -> None:
        runner = self.opened.runner
        ending = evaluation.verdict or "cut short"
        outcome = "done" if evaluation.verdict else "stopped"
        log = runner.new_log("check", str(self.check), outcome, started, f"{evaluation.id}: {ending}")
        log.tokens = int(paid.tokens)
        log.cost = paid.dollars or None
        with runner.engine.db.write() as session:
            session.add(log)

    def _report(self, budget: Budget, troubles: list[Trouble]) -> None:
        """What other runs, and people, must know."""
        runner = self.opened.runner
        with runner.engine.db.write() as session:
            if budget.unpriced:
                runner.account.report_unpriced(session, sorted(budget.unpriced))
            for result, step in troubles:
                if step and (cause := VENDOR_TROUBLE.get(result.outcome)):
                    vendors.note_down(session, quota(step), cause, result.detail, result.retry_at)

    def _examination(self, outcome: MeasurementOutcome, text: str, evaluation: str = "") -> Examination:
        name = str(self.check)
        text = self.opened.runner.masked(text)
        found = Examination(measurements=[Measurement(name, self.check.eval, outcome, text, evaluation)])
        if outcome == "failed":
            found.objections.append(Objection("eval", name, f"`{name}` failed. {text}"))
        elif outcome == "inconclusive":
            found.objections.append(Objection("unmeasured", name, f"`{name}` gave no answer. {text}"))
        return found


def _unseen(opened: OpenRun, fixtures: list[Fixture]) -> list[Fixture]:
    """Not the finding's own or its like, not one made of this run, and none that is in the checkout."""
    run = opened.run
    shown = [each.task for each in fixtures if each.name == run.data.get("fixture")]
    hidden = files.read(opened.space.git, opened.space.base_tree, is_hidden)
    in_checkout = [each.text.split() for each in hidden if each.path.endswith("PROMPT.md")]
    return [
        each
        for each in fixtures
        if each.task not in shown and each.made_of != run.id and each.prompt.split() not in in_checkout
    ]


def _too_few(loaded: Loaded, unseen: int) -> str:
    return (
        f"Not enough evidence: a gain needs {MIN_UNSEEN} fixtures that the worker never saw, and of "
        f"{plural(len(loaded.fixtures), 'fixture')} it could see {len(loaded.fixtures) - unseen}. Add some "
        f"with `loopd eval {loaded.name} --add-run ID`, and keep them out of the repository that it works in."
    )
