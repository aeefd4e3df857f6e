"""WORK: the worker's steps, one after another on the same tree."""

from loopd.config.step import Step
from loopd.engine.open_run import OpenRun
from loopd.engine.step_runner import StepInput
from loopd.engine.work import prompts, proposals, unfinished
from loopd.engine.work.proposals import Draft
from loopd.engine.work.unfinished import Progress
from loopd.errors import LoopdError
from loopd.git.proposal import Unproposable
from loopd.policy.catalogue import entries
from loopd.steps.task import Result
from loopd.text import clip, one_line


class Question(Exception):
    """The worker needs a person's answer. Its files are kept."""


def work(opened: OpenRun) -> Draft:
    """Run the worker. Raises Unproposable, with an objection for it, if no proposal comes of that."""
    steps = opened.loop.worker
    first = min(opened.run.next_step, len(steps) - 1) if opened.kept else 0
    # Before anything is run or paid for: the step may have to wait, or the commit may fail.
    if steps[first].agent:
        opened.runner.choose_agent(steps[first])
    proposals.message_and_committer(opened)

    progress = unfinished.lay_out(opened, first)
    briefing = _briefing(opened)
    for index in range(first, len(steps)):
        if index > first:
            opened.space.renew_git()
        progress = _run_step(opened, progress, briefing)
        if steps[index].agent and progress.next_step < len(steps):
            unfinished.keep(opened, progress, "The worker's later steps have yet to run.")

    output = progress.output
    if not output and opened.loop.apply == "report" and steps[-1].agent:
        output = progress.last_words
    # An attempt that writes no output stands by the last one's, as it does by the last one's files.
    if not output and opened.proposal:
        output = opened.proposal.output
    return proposals.from_tree(opened, output, progress.last_words)


def _run_step(opened: OpenRun, before: Progress, briefing: str) -> Progress:
    runner = opened.runner
    step = opened.loop.worker[before.next_step]
    given = StepInput(
        prompt=_prompt(opened, step, briefing),
        output=before.output,
        handoff=unfinished.handoff(opened),
        may_ask=True,
    )
    result = runner.run_to_any_end("worker", step, **given)
    # Its own earlier work may have broken the service, and only it can mend that.
    if result.lacks_service and (opened.proposal or opened.kept or before.next_step):
        given["prompt"] += f"\nYou have no services, since one fails on these files. {result.detail}\n"
        given["with_services"] = False
        result = runner.run_to_any_end("worker", step, **given)
    last_words = (result.record.text if step.agent else result.stdout).strip()
    stopped_here = Progress(before.next_step, result.output, last_words)
    if question := _question(result):
        keeps_files = bool(step.agent) or not result.exit_code
        unfinished.keep(opened, stopped_here, "It asked a person a question.", files=keeps_files)
        raise Question(runner.masked(question))
    if result.outcome != "done" and result.has_begun:
        unfinished.keep(opened, stopped_here, result.detail)
    runner.raise_if_stopped(result)
    _require_success(opened, step, result)
    return Progress(before.next_step + 1, result.output, last_words)


def _question(result: Result) -> str:
    if result.outcome == "refused":
        return f"The model refused this task. How should it go on? It said: {result.record.text}"
    return result.question if result.outcome == "done" else ""


def _briefing(opened: OpenRun) -> str:
    paths = prompts.paths_in_mind(opened.run.data, opened.space.tracked())
    return entries.briefing(opened.catalogue(opened.config.policy), paths)


def _prompt(opened: OpenRun, step: Step, briefing: str) -> str:
    run = opened.run
    task = prompts.task(step, run.loop, run.data, opened.runner.attempt, run.by_hand)
    requests = [f"A person asked: {each}" for each in run.requests]
    requests += [f"Earlier, {each}" for each in run.reviews if each not in run.feedback]
    so_far = prompts.SoFar(requests + run.feedback, run.answers, unfinished.why_stopped(opened))
    reported = None if run.by_hand else run.data
    return prompts.for_worker(opened.loop, step, task, reported, briefing, so_far)


def _require_success(opened: OpenRun, step: Step, result: Result) -> None:
    if result.outcome == "error":
        raise LoopdError(f"The worker could not run. {result.detail}")
    if result.outcome == "timed-out" and step.agent:
        raise Unproposable(f"The worker was stopped (timed-out), and its files are kept. {result.detail}")
    if result.outcome == "done" and not result.exit_code:
        return
    # The command may have failed at what the steps before it made, so they go again too.
    with opened.saving():
        opened.run.next_step = 0
    if result.outcome == "timed-out":
        raise Unproposable(f"The worker was stopped (timed-out), and its files were dropped. {result.detail}")
    command = one_line(step.label, 80)
    printed = clip(result.stdout + result.stderr, 2000).strip()
    raise Unproposable(f"`{command}` exited {result.exit_code}, so its files were dropped. {printed}")
