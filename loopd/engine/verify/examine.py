"""VERIFY: the catalogue, then the checks, then the reviewers, then evals, and last the classifier.

Each runs only while the worker has nothing to mend. What it says is stored as it arrives, so VERIFY may be
entered any number of times, and goes on from where it was.
"""

from typing import Protocol

from loopd.change import Change
from loopd.engine.open_run import OpenRun
from loopd.engine.verify import classifier, forks, outcome, policy
from loopd.engine.verify.base_checks import BaseChecks
from loopd.engine.verify.checks import Checks
from loopd.engine.verify.outcome import Examination
from loopd.engine.verify.reviewers import reviewers_of


class Examiner(Protocol):
    @property
    def names(self) -> list[str]:
        """What a person is told has not run."""

    def recall(self) -> Examination | None:
        """What it has already said of this content."""

    def run(self) -> Examination: ...


def verify(opened: OpenRun, changes: list[Change]) -> Examination:
    assert opened.proposal
    found = policy.judge(opened, opened.proposal, changes)
    if not opened.may_run_code:
        found.objections += forks.objections(opened)
    for examiner in _examiners(opened, changes):
        result = examiner.recall()
        if result is None and not outcome.to_mend(opened, found):
            result = examiner.run()
            outcome.keep(opened, result)
        if result is None:
            found.not_run += examiner.names
        else:
            found.add(result)
    found.add(classifier.examine(opened, changes, found))
    return found


def _examiners(opened: OpenRun, changes: list[Change]) -> list[Examiner]:
    """The cheapest first."""
    if not opened.may_run_code:
        return []
    diff = "".join(each.patch for each in changes)
    questions = policy.questions(opened, changes)
    examiners: list[Examiner] = [
        Checks(opened, changes, diff),
        BaseChecks(opened, changes, diff),
        *reviewers_of(opened, diff, questions),
    ]
    if opened.loop.eval_checks:
        from loopd.engine.verify.evals import Eval

        examiners += [Eval(opened, check) for check in opened.loop.eval_checks]
    return examiners
