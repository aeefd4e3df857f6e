"""WORK: the worker's steps, and the proposal made from what they leave."""

from dataclasses import dataclass

from sqlmodel import Session

from loopd.change import Change
from loopd.config.step import Step
from loopd.engine import prompts
from loopd.engine.open_run import Case
from loopd.engine.state import runs
from loopd.errors import LoopdError
from loopd.git import proposal as git_proposal
from loopd.git import tree
from loopd.git.diff import changes
from loopd.git.proposal import Unproposable
from loopd.policy.catalogue import entries as catalogue
from loopd.steps.task import Result
from loopd.store.tables import Content, Proposal
from loopd.text import clip, digest, inert, one_line, redact, scrub, secret_values, unlinked

MAX_DIFF = 5_000_000


@dataclass(frozen=True)
class Draft:
    """A proposal that is not stored yet."""

    commit: str
    changes: list[Change]
    output: str
    summary: str


def work(case: Case) -> Draft:
    """Run the worker. Raises Unproposable, with an objection for it, if no proposal comes of that."""
    bench, space, last = case.bench, case.space, case.proposal
    for step in case.loop.worker:
        if step.agent:
            bench.ready(step)
    bench.checkout(last.commit if last else space.base)
    handoff = space.root / "handoff"
    tree.remove(handoff)
    handoff.mkdir()
    briefing, output, summary = _briefing(case), "", ""
    for index, step in enumerate(case.loop.worker):
        if index:
            space.renew_git()
        result = bench.step(
            "worker", step, prompt=_prompt(case, step, briefing), output=output, handoff=handoff
        )
        _require_success(step, result)
        output, summary = result.output, (result.record.text if step.agent else result.stdout).strip()
    if case.loop.apply == "report" and case.loop.worker[-1].agent:
        output = output or summary
    message = (
        f"{unlinked(one_line(case.run.title, 72))}\n\nLoopd-Loop: {case.run.loop}\nLoopd-Run: {case.run.id}\n"
    )
    # An attempt that writes no output stands by the last one's, as it does by the last one's files.
    return draft(case, git_proposal.build(space, message), output or (last.output if last else ""), summary)


def draft(case: Case, commit: str, output: str, summary: str) -> Draft:
    space = case.space
    changed = changes(space.git, space.base_tree, commit) if commit != space.base else []
    secrets = secret_values(case.config.settings.sandbox_for(case.loop.sandbox).env)
    for change in changed:
        if any(secret in (change.new or "") and secret not in (change.old or "") for secret in secrets):
            raise Unproposable(f"{inert(change.path)} holds the value of a secret variable. Leave it out.")
    return Draft(commit, changed, case.bench.masked(output), clip(case.bench.masked(summary), 2000))


def _briefing(case: Case) -> str:
    entries = catalogue.for_proposals(case.config.policy, case.tags)
    return catalogue.briefing(entries, prompts.paths_in_mind(case.run.data, case.space.tracked()))


def _prompt(case: Case, step: Step, briefing: str) -> str:
    run = case.run
    text = prompts.task(step, run.loop, run.data, case.bench.attempt)
    feedback = [*(f"A person asked: {each}" for each in run.requests), *run.feedback]
    return prompts.for_worker(case.loop, step, text, run.data, briefing, feedback)


def _require_success(step: Step, result: Result) -> None:
    if result.outcome == "error":
        raise LoopdError(f"The worker could not run. {result.detail}")
    if result.outcome != "done":
        raise Unproposable(
            f"The worker was stopped ({result.outcome}), and its files were dropped. {result.detail}"
        )
    if result.exit_code:
        said = clip(result.stdout + result.stderr, 2000).strip()
        raise Unproposable(
            f"`{one_line(step.label, 80)}` exited {result.exit_code}, so its files were dropped. {said}"
        )


def content_of(case: Case, made: Draft) -> Content:
    diff = case.bench.masked(redact("".join(each.patch for each in made.changes)))
    bundle = git_proposal.bundle(case.space, made.commit) if made.changes else b""
    return Content(proposal_id=0, bundle=bundle, diff=clip(inert(diff), MAX_DIFF))


def _counts(change: Change) -> dict[str, object]:
    lines = {"added": len(change.added), "removed": len(change.removed)}
    return {"path": scrub(change.path), **lines, "opaque": change.opaque}


def store(session: Session, case: Case, made: Draft, content: Content) -> Proposal:
    run = case.run
    proposal = Proposal(
        run_id=run.id,
        attempt=run.attempts,
        base=case.space.base,
        commit=made.commit,
        digest=digest(repr([[(each.path, each.blobs) for each in made.changes], made.output])),
        files=[_counts(each) for each in made.changes],
        output=made.output,
        summary=made.summary,
    )
    session.add(proposal)
    session.flush()
    content.proposal_id = run.proposal_id = proposal.id
    run.base = proposal.base
    session.add(content)
    facts = {key: getattr(proposal, key) for key in ("attempt", "base", "commit", "digest")}
    runs.record(session, run, "proposal.made", proposal=proposal.id, diff=digest(content.diff), **facts)
    return proposal
