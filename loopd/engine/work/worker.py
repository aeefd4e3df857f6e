"""WORK: the worker's steps, one after another on the same tree."""

from loopd.config.step import Step
from loopd.engine.open_run import OpenRun
from loopd.engine.work import prompts, proposals
from loopd.engine.work.proposals import Draft
from loopd.errors import LoopdError
from loopd.git import tree
from loopd.git.proposal import Unproposable
from loopd.policy.catalogue import entries
from loopd.steps.task import Result
from loopd.text import clip, one_line


def work(opened: OpenRun) -> Draft:
    """Run the worker. Raises Unproposable, with an objection for it, if no proposal comes of that."""
    runner = opened.runner
    steps = opened.loop.worker
    last = opened.proposal
    # Before anything is run or paid for: a later step may have to wait, or the commit may fail.
    for step in steps:
        if step.agent:
            runner.choose_agent(step)
    proposals.message_and_committer(opened)

    runner.checkout(last.commit if last else opened.space.base)
    handoff = opened.space.root / "handoff"
    tree.remove(handoff)
    handoff.mkdir()
    briefing = _briefing(opened)
    output = ""
    last_words = ""
    for index, step in enumerate(steps):
        if index > 0:
            opened.space.renew_git()
        prompt = _prompt(opened, step, briefing)
        result = runner.run("worker", step, prompt=prompt, output=output, handoff=handoff)
        _require_success(step, result)
        output = result.output
        last_words = (result.record.text if step.agent else result.stdout).strip()

    if not output and opened.loop.apply == "report" and steps[-1].agent:
        output = last_words
    # An attempt that writes no output stands by the last one's, as it does by the last one's files.
    if not output and last:
        output = last.output
    return proposals.from_tree(opened, output, last_words)


def _briefing(opened: OpenRun) -> str:
    paths = prompts.paths_in_mind(opened.run.data, opened.space.tracked())
    return entries.briefing(opened.catalogue(opened.config.policy), paths)


def _prompt(opened: OpenRun, step: Step, briefing: str) -> str:
    run = opened.run
    task = prompts.task(step, run.loop, run.data, opened.runner.attempt)
    requests = [f"A person asked: {each}" for each in run.requests]
    return prompts.for_worker(opened.loop, step, task, run.data, briefing, requests + run.feedback)


def _require_success(step: Step, result: Result) -> None:
    if result.outcome == "error":
        raise LoopdError(f"The worker could not run. {result.detail}")
    if result.outcome != "done":
        stopped = f"The worker was stopped ({result.outcome}), and its files were dropped."
        raise Unproposable(f"{stopped} {result.detail}")
    if result.exit_code:
        command = one_line(step.label, 80)
        printed = clip(result.stdout + result.stderr, 2000).strip()
        raise Unproposable(f"`{command}` exited {result.exit_code}, so its files were dropped. {printed}")
