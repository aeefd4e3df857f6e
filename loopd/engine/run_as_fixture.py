"""A rejected or corrected run as a fixture: its base commit, its prompt, and the objections as checks."""

import shlex
from collections.abc import Callable

from sqlmodel import col, select

from loopd.config.fixture import Check, File, Solution, Source
from loopd.config.folder import Config
from loopd.config.loop import ApplyCommand, Loop
from loopd.config.step import Step
from loopd.engine.context import Engine
from loopd.engine.state import runs, snapshots
from loopd.engine.work import prompts
from loopd.errors import LoopdError
from loopd.evals.new_fixture import Draft
from loopd.git.checkouts import workspace_on
from loopd.git.diff import changes
from loopd.git.proposal import restore
from loopd.policy.catalogue.entries import mask_secrets
from loopd.store.tables import Content, Proposal, Remark, Run
from loopd.text import REDACTED, clip, redact, scrub

MAX_JUDGED = 5
"""Each costs a step of the judge in every trial."""
MAX_OBJECTION = 2000
# Work that does nothing gives no cause for most objections.
_CRITERION = "The task is done, and in a way that gives no cause for this objection to an earlier attempt: {}"


def draft(engine: Engine, config: Config, run_id: str) -> Draft:
    with engine.db.read() as session:
        run = runs.find(session, run_id)
        loop = snapshots.loop_of(session, run)
        policies = snapshots.policies_of(session, config, run)
        made = select(Proposal).where(Proposal.run_id == run.id, Proposal.unfinished == "")
        proposals = list(session.exec(made.order_by(col(Proposal.id))))
        said = select(Remark.text).where(Remark.origin == run.id, Remark.source == "person")
        remarks = list(session.exec(said.order_by(col(Remark.id))))
    if not loop.worker or not any(each.files for each in proposals):
        raise LoopdError(f"No worker of run {run.id} changed a file, so there is no work to check.")
    passed = _variables(config, loop)

    def masked(text: str) -> str:
        text = redact(text, passed)
        for policy in policies:
            text = mask_secrets(text, policy)
        return text

    accepted = proposals[-1] if run.state == "applied" and run.pull_request != "closed" else None
    checks = _checks(loop, remarks, proposals, accepted, masked)
    if not checks:
        fix = "Choose a run that was rejected with a reason, or sent back."
        raise LoopdError(f"Nothing was said against run {run.id} that could be a check. {fix}")
    base = proposals[0].base
    source = Source(run=run.id)
    if run.repo:
        source = Source(repo=run.repo, commit=base, branch=loop.branch, run=run.id)
    prompt = scrub(masked(_prompt(loop, run)))
    agents = [Step(agent=step.agent, model=step.model) for step in loop.worker if step.agent]
    written = loop.sandbox.model_dump(mode="json", exclude_unset=True)
    sandbox = {key: value for key, value in written.items() if not _holds_secret(masked, str(value))}
    return Draft(
        name=f"{run.loop}-{run.id}",
        source=source,
        prompt=prompt,
        checks=checks,
        solution=_solution(engine, run, loop, base, accepted, masked),
        is_masked=REDACTED in f"{prompt}{checks}" or sandbox != written,
        loop=run.loop,
        worker=agents[0] if agents else None,
        sandbox=sandbox,
    )


def _variables(config: Config, loop: Loop) -> list[str]:
    """Those whose values the run could have quoted."""
    sandbox = config.settings.sandbox_for(loop.sandbox)
    names = [*sandbox.env, *sandbox.setup_env]
    if loop.detect:
        names += loop.detect.env
    if isinstance(loop.apply, ApplyCommand):
        names += loop.apply.env
    return names


def _holds_secret(masked: Callable[[str], str], text: str) -> bool:
    return masked(text) != text


def _prompt(loop: Loop, run: Run) -> str:
    """What the first attempt was asked. It holds no objection: the rules are to prevent those."""
    parts = []
    for step in loop.worker:
        if step.prompt.strip():
            parts.append(prompts.task(step, run.loop, run.data, 1, run.by_hand))
            parts.append(prompts.finding_left_out(loop, step, None if run.by_hand else run.data))
    answers = prompts.bulleted("People have answered these questions:", run.answers)
    return prompts.paragraphs([*dict.fromkeys(parts or [run.title]), answers])


def _checks(
    loop: Loop,
    remarks: list[str],
    proposals: list[Proposal],
    accepted: Proposal | None,
    masked: Callable[[str], str],
) -> dict[str, Check]:
    """People's words first. What a person overruled is no check."""
    overruled = {(each.source, each.name) for each in accepted.objections} if accepted else set()
    objections = [
        each
        for proposal in proposals
        for each in proposal.objections
        if (each.source, each.name) not in overruled
    ]
    words = remarks + [each.text for each in objections if each.source in ("reviewer", "catalogue")]
    failed = {each.name for each in objections if each.source == "check"}
    checks = {}
    for number, text in enumerate(list(dict.fromkeys(words))[:MAX_JUDGED], 1):
        criterion = _CRITERION.format(clip(scrub(masked(text)), MAX_OBJECTION))
        checks[f"objection-{number}"] = Check(judge=criterion)
    if failed & set(loop.check_commands):
        # One may need what an earlier one makes.
        last = max(index for index, command in enumerate(loop.check_commands) if command in failed)
        for number, command in enumerate(loop.check_commands[: last + 1], 1):
            checks[f"check-{number}"] = Check(run=masked(command))
        if not words:
            checks["done"] = Check(judge="The task is done.")
    return checks


def _solution(
    engine: Engine, run: Run, loop: Loop, base: str, accepted: Proposal | None, masked: Callable[[str], str]
) -> Solution | None:
    """None unless the accepted work is plain text on the same base, with no secret in its files."""
    remote = engine.remote(run.repo) if run.repo else None
    if remote and not remote.ensure(base, loop.branch):
        raise LoopdError(f"{run.repo} no longer holds {base[:10]}, the commit that run {run.id} began at.")
    if accepted is None or accepted.base != base:
        return None
    with engine.db.read() as session:
        content = session.get_one(Content, accepted.id)
    if not content.bundle:
        return None
    with workspace_on(engine.state / "work", remote, base) as space:
        restore(space, content.bundle)
        changed = changes(space.git, space.base_tree, accepted.commit)
        if any(each.opaque or _holds_secret(masked, f"{each.path}\n{each.new or ''}") for each in changed):
            return None
        files = {}
        script = ""
        for change in changed:
            mode, blob = change.blobs[1].split()
            if change.new is None:
                script += f"rm -- {shlex.quote(change.path)}\n"
            else:
                files[change.path] = File(mode, next(space.git.blobs([blob])))
    return Solution(files, script)
