"""Making a proposal, from the worker's tree or by replaying an earlier one, and storing it."""

from dataclasses import dataclass, field, replace

from sqlmodel import Session, col, delete

from loopd.change import Change, content_digest
from loopd.config.loop import Loop
from loopd.engine.open_run import OpenRun
from loopd.engine.state import approvals, runs, secrets
from loopd.engine.verify.secrets import holds_a_secret
from loopd.git import proposal as commits
from loopd.git.committer import Committer
from loopd.git.diff import changes
from loopd.git.message import compose
from loopd.git.proposal import Unproposable
from loopd.results import FileSummary
from loopd.steps.signing import committer_for
from loopd.store.tables import Content, Proposal, Run
from loopd.text import clip, digest, inert, redact, scrub, secret_values

MAX_DIFF = 5_000_000
MAX_SUMMARY = 2000
MAX_LEFT_OUT = 1000


@dataclass(frozen=True)
class Draft:
    """A proposal that is not stored yet."""

    commit: str
    changes: list[Change]
    output: str
    summary: str
    left_out: list[str] = field(default_factory=list)

    def is_empty_for(self, loop: Loop) -> bool:
        has_output = loop.applies_output and self.output.strip()
        return not self.changes and not has_output


def from_tree(opened: OpenRun, output: str, summary: str) -> Draft:
    built = commits.build(opened.space, *message_and_committer(opened))
    left_out = [scrub(path) for path in built.left_out[:MAX_LEFT_OUT]]
    return replace(from_commit(opened, built.commit, output, summary), left_out=left_out)


def replay(opened: OpenRun) -> Draft:
    """The last proposal, on the branch's new tip."""
    last = opened.proposal
    commit = None
    if last:
        commit = commits.replay(opened.space, last.commit, last.base, *message_and_committer(opened))
    if last is None or commit is None:
        raise Unproposable("The branch moved on, and the change conflicts with it. Make the change again.")
    return replace(from_commit(opened, commit, last.output, last.summary), left_out=last.left_out)


def message_and_committer(opened: OpenRun) -> tuple[str, Committer]:
    run = opened.run
    style = opened.loop.commit.over(opened.config.settings.commit)
    message = compose(style, run.title, run.data, run.loop, run.id)
    return message, committer_for(opened.config, opened.loop)


def from_commit(opened: OpenRun, commit: str, output: str, summary: str) -> Draft:
    space = opened.space
    changed = [] if commit == space.base else changes(space.git, space.base_tree, commit)
    _refuse_secret_variables(opened, changed)
    masked = opened.runner.masked
    return Draft(commit, changed, masked(output), clip(masked(summary), MAX_SUMMARY))


def _refuse_secret_variables(opened: OpenRun, changed: list[Change]) -> None:
    sandbox = opened.config.settings.sandbox_for(opened.loop.sandbox)
    # With no sandbox, a step can read all of loopd's environment.
    for secret in secret_values(sandbox.env, only_passed=sandbox.kind != "host"):
        for change in changed:
            if secret in (change.new or "") and secret not in (change.old or ""):
                path = inert(change.path)
                raise Unproposable(f"{path} holds the value of a secret variable. Leave it out.")


def content_of(opened: OpenRun, draft: Draft) -> Content:
    """Slow, so it is made before the transaction that stores it."""
    patches = "".join(each.patch for each in draft.changes)
    diff = inert(opened.runner.masked(redact(patches)))
    bundle = commits.bundle(opened.space, draft.commit) if draft.changes else b""
    holds_secret = holds_a_secret(opened, draft.commit, draft.changes)
    return Content(proposal_id=0, bundle=bundle, diff=clip(diff, MAX_DIFF), holds_secret=holds_secret)


def store(session: Session, opened: OpenRun, draft: Draft, content: Content) -> Proposal:
    """As the run's latest proposal, in place of any unfinished work."""
    run = opened.run
    proposal = add(session, opened, draft, content)
    drop_kept(session, run)
    run.proposal_id = proposal.id
    runs.record(
        session,
        run,
        "proposal.made",
        proposal=proposal.id,
        attempt=proposal.attempt,
        base=proposal.base,
        commit=proposal.commit,
        digest=proposal.digest,
        diff=digest(content.diff),
    )
    return proposal


def add(session: Session, opened: OpenRun, draft: Draft, content: Content) -> Proposal:
    proposal = Proposal(
        run_id=opened.run.id,
        attempt=opened.runner.attempt,
        base=opened.space.base,
        commit=draft.commit,
        digest=content_digest(draft.changes, draft.output),
        content_digest=content_digest(draft.changes, "" if draft.changes else draft.output),
        files=[_summarised(each) for each in draft.changes],
        output=draft.output,
        summary=draft.summary,
        left_out=draft.left_out,
    )
    session.add(proposal)
    session.flush()
    content.proposal_id = proposal.id
    session.add(content)
    opened.run.branch = opened.branch
    opened.run.base = proposal.base
    return proposal


def drop_kept(session: Session, run: Run) -> None:
    """Later work holds all that it did. It stays only if a person was shown it."""
    if run.kept_id is None:
        return
    if not any(each.proposal_id == run.kept_id for each in approvals.of_run(session, run)):
        secrets.erase(session, run, col(Proposal.id) == run.kept_id)
        session.exec(delete(Content).where(col(Content.proposal_id) == run.kept_id))
        session.exec(delete(Proposal).where(col(Proposal.id) == run.kept_id))
    run.kept_id = None
    run.next_step = 0


def _summarised(change: Change) -> FileSummary:
    return FileSummary(scrub(change.path), len(change.added), len(change.removed), change.opaque)
