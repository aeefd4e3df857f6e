"""Asking one reviewer, an agent or a command. Anything but a clear pass is no pass."""

from collections import Counter
from dataclasses import dataclass

from pydantic import ValidationError
from sqlmodel import col, select

from loopd.config.step import Step
from loopd.engine.open_run import OpenRun
from loopd.engine.step_runner import StepInput, StepRunner
from loopd.engine.verify import answers, rubric
from loopd.engine.verify.answers import Answer
from loopd.engine.verify.outcome import Examination
from loopd.errors import LoopdError
from loopd.results import Hit, Objection, Verdict
from loopd.steps.task import Result
from loopd.store.tables import Proposal
from loopd.text import clip, digest, one_line

TRIES = 2
MAX_SUMMARY = 1000


@dataclass(frozen=True)
class Reviewer:
    opened: OpenRun
    name: str
    step: Step
    diff: str
    questions: dict[str, str]

    @property
    def names(self) -> list[str]:
        return [self.name]

    def recall(self) -> Examination | None:
        this = self.opened.proposal
        assert this
        given = self._given()
        for proposal in reversed(self._proposals()):
            for verdict in proposal.verdicts:
                is_alike = verdict.given == given if verdict.given else proposal.id == this.id
                has_answered = self.questions.items() <= verdict.asked.items()
                if verdict.reviewer == self.name and is_alike and has_answered:
                    return _examination(verdict, self._objections_to(proposal))
        return None

    def run(self) -> Examination:
        runner = self.opened.runner
        answer = self._ask()
        verdict = Verdict(
            reviewer=self.name,
            passed=answer.passed,
            summary=clip(runner.masked(answer.summary), MAX_SUMMARY),
            asked=self.questions,
            notes=[runner.masked(each) for each in answer.remarks],
            domains=answer.domains,
            given=self._given(),
        )
        objections = [Objection("reviewer", self.name, runner.masked(each)) for each in answer.faults]
        return _examination(verdict, objections)

    def _ask(self) -> Answer:
        opened = self.opened
        assert opened.proposal
        opened.runner.checkout(opened.proposal.commit)
        domains = list(opened.config.policy.domains)
        earlier = [each.text for proposal in self._proposals() for each in self._objections_to(proposal)]
        prompt = rubric.prompt(opened, self.step, self.diff, self.questions, domains, earlier)
        given = StepInput(prompt=prompt, files={"LOOPD_DIFF": self.diff}, output=opened.proposal.output)
        if self.step.run:
            return answers.from_command(_run(opened.runner, self.step, given), domains)
        return _ask_agent(opened.runner, self.step, given, domains)

    def _given(self) -> str:
        """A digest of what its verdict rests on, but for the policy and the reviewer's earlier words."""
        opened = self.opened
        assert opened.proposal
        prompt = rubric.prompt(opened, self.step, "", {}, [], [])
        parts = [opened.proposal.digest, self.step.model, prompt]
        if self.step.run:
            # Like a check, a command may test the whole tree.
            parts.append(opened.proposal.base)
            if "LOOPD_ATTEMPT" in self.step.run:
                parts.append(str(opened.proposal.attempt))
        return digest(repr(parts))

    def _proposals(self) -> list[Proposal]:
        """The run's, oldest first."""
        of_run = select(Proposal).where(Proposal.run_id == self.opened.run.id)
        with self.opened.claim.engine.db.read() as session:
            return list(session.exec(of_run.order_by(col(Proposal.id))))

    def _objections_to(self, proposal: Proposal) -> list[Objection]:
        return [each for each in proposal.objections if each.source == "reviewer" and each.name == self.name]


def reviewers_of(opened: OpenRun, diff: str, questions: dict[str, str]) -> list[Reviewer]:
    """A loop's second claude-code is named "claude-code (2)"."""
    seen: Counter[str] = Counter()
    reviewers = []
    for step in opened.loop.reviewer:
        name = step.label
        seen[name] += 1
        if seen[name] > 1:
            name = f"{name} ({seen[name]})"
        reviewers.append(Reviewer(opened, name, step, diff, questions))
    return reviewers


def _examination(verdict: Verdict, objections: list[Objection]) -> Examination:
    hits = [Hit(name, "", 0, "the reviewer says so", source="reviewer") for name in verdict.domains]
    return Examination(hits=hits, verdicts=[verdict], objections=objections)


def _ask_agent(runner: StepRunner, step: Step, given: StepInput, domains: list[str]) -> Answer:
    given = given | StepInput(read_only=True, answer_schema=answers.schema(domains))
    for _ in range(TRIES):
        result = _run(runner, step, given)
        try:
            return answers.from_agent(result, domains)
        except (ValidationError, LoopdError):
            continue
    said = one_line(result.record.text)
    raise LoopdError(f"The reviewer gave no readable verdict in {TRIES} tries. It said: {said}")


def _run(runner: StepRunner, step: Step, given: StepInput) -> Result:
    result = runner.run("reviewer", step, **given)
    if result.outcome != "done":
        raise LoopdError(f"The reviewer gave no verdict ({result.outcome}). {result.detail}")
    return result
