"""Asking one reviewer, an agent or a command. Anything but a clear pass is no pass."""

from pydantic import ValidationError

from loopd.config.step import Step
from loopd.engine.open_run import OpenRun
from loopd.engine.state import budgets
from loopd.engine.state.jobs import Wait
from loopd.engine.step_runner import StepInput, StepRunner
from loopd.engine.verify import answers, rubric
from loopd.engine.verify.answers import Answer
from loopd.engine.verify.outcome import Examination
from loopd.errors import LoopdError
from loopd.results import Hit, Objection, Verdict
from loopd.steps.task import Result
from loopd.store.tables import Proposal
from loopd.text import clip, one_line

TRIES = 2
MAX_SUMMARY = 1000


def review(
    opened: OpenRun, step: Step, proposal: Proposal, diff: str, questions: dict[str, str]
) -> Examination:
    runner = opened.runner
    runner.checkout(proposal.commit)
    domains = list(opened.config.policy.domains)
    prompt = rubric.prompt(opened, step, proposal, diff, questions)
    given = StepInput(prompt=prompt, files={"LOOPD_DIFF": diff}, output=proposal.output)
    if step.run:
        answer = answers.from_command(_run(runner, step, given), domains)
    else:
        answer = _ask_agent(runner, step, given, domains)

    summary = clip(runner.masked(answer.summary), MAX_SUMMARY)
    return Examination(
        verdicts=[Verdict(step.label, answer.passed, summary, questions)],
        hits=[Hit(name, "", 0, "the reviewer says so") for name in answer.domains],
        objections=[Objection("reviewer", step.label, runner.masked(each)) for each in answer.faults],
    )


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
    if result.outcome == "over-budget":
        raise Wait("budget", "Today's tokens ran out during the review.", budgets.tomorrow(runner.config))
    if result.outcome != "done":
        raise LoopdError(f"The reviewer gave no verdict ({result.outcome}). {result.detail}")
    return result
