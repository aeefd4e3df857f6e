"""What a person needs in order to decide. Slack, `loopd show` and the run's page all tell it from here."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from sqlmodel import Session, col, select

from loopd.config.folder import Config
from loopd.config.loop import ApplyCommand
from loopd.engine.apply.destinations import effect_of
from loopd.engine.gate import overruling
from loopd.engine.queries import excerpts, options, patches, sent_back
from loopd.engine.queries.excerpts import Reason, Selection
from loopd.engine.queries.history import Story
from loopd.engine.queries.options import Option
from loopd.engine.queries.patches import Patch
from loopd.engine.state import pulls, snapshots
from loopd.results import Measurement, Objection
from loopd.store.tables import Approval, Content, Proposal, Run
from loopd.store.words import LIVE, TO_LAND
from loopd.text import plural, scrub

MARKS = {
    "passed": "✓",
    "failed": "✗",
    "objected": "✗",
    "did not run": "○",
    "inconclusive": "○",
    "skipped": "○",
}
_PLACES = {"did not run": 1, "passed": 2, "skipped": 3}


class Test(NamedTuple):
    """What came of one check, reviewer or catalogue entry."""

    name: str
    outcome: Literal["passed", "failed", "objected", "did not run", "inconclusive", "skipped"]
    printed: str = ""
    """By a check that failed. Its end says the most."""
    said: str = ""
    """By a reviewer or an eval, in Markdown."""
    page: str = ""
    """The path of a page that has more."""

    @property
    def heading(self) -> str:
        return f"{MARKS[self.outcome]} {self.name}: {self.outcome}"


@dataclass(frozen=True)
class Revision:
    """An earlier proposal was sent back, by an approver or from its pull request."""

    request: str
    """Who did, and how, as in "lead asked for changes"."""
    words: str
    patches: list[Patch]
    is_same: bool

    @property
    def outcome(self) -> str:
        if self.is_same:
            return "Nothing has changed since."
        if not self.patches:
            return "It adds and removes the same lines. Their place, the output or a binary file differs."
        return f"Since then, {plural(len(self.patches), 'file')} changed:"

    def lines(self, room: int = excerpts.ROOM // 3) -> Selection:
        return excerpts.select(self.patches, [], {each.path: each.size for each in self.patches}, room)


@dataclass(frozen=True)
class Briefing:
    run: Run
    proposal: Proposal
    diff: str
    effect: str
    approval: Approval | None = None
    earlier: list[Proposal] = field(default_factory=list)
    revision: Revision | None = None
    barred: str = ""
    """Why nobody may approve it."""
    output_is_data: bool = False
    """A command will read it, so every character counts. Otherwise it is Markdown."""
    pull_request: str = ""
    """The URL of the open one that it would be pushed to."""

    @cached_property
    def patches(self) -> list[Patch]:
        return patches.parse(self.diff)

    @property
    def is_pending(self) -> bool:
        return bool(self.approval and self.approval.state == "pending")

    @property
    def what(self) -> str:
        files = self.proposal.files
        where = f" in {scrub(self.run.repo)} ({self.run.branch})" if self.run.repo else ""
        if not files:
            return f"Changes no file{where}."
        added = sum(each.added for each in files)
        removed = sum(each.removed for each in files)
        return f"Changes {plural(len(files), 'file')} (+{added:,} -{removed:,}){where}."

    @property
    def question(self) -> str:
        """The worker's own words, in Markdown."""
        return self.approval.why if self.approval and self.approval.reason == "question" else ""

    @property
    def why(self) -> list[str]:
        """Why it needs a person, in loopd's words."""
        sentences = []
        approval = self.approval
        if self._secret_is_excepted:
            sentences.append("It was stopped for a secret, which an exception now lets through.")
        elif approval and not self.question:
            sentences.append(approval.why)
        if approval and approval.reason in ("retry-limit", "unverified") and approval.domains:
            sentences.append(f"It also touches {', '.join(approval.domains)}.")
        if self.barred and self.barred not in sentences:
            sentences.append(self.barred)
        if self.proposal.unfinished:
            sentences.append(f"The work is unfinished, and cannot land as it is. {self.proposal.unfinished}")
        if later := self._later_objections:
            sentences.append(f"{plural(len(later), 'objection')} below came after this decision.")
        return sentences

    @property
    def to_overrule(self) -> list[Objection]:
        return self.approval.shown if self.approval else []

    @property
    def _secret_is_excepted(self) -> bool:
        return not self.barred and any(each.is_secret for each in self.to_overrule)

    @property
    def _later_objections(self) -> list[Objection]:
        """From what ran only once the others were overruled."""
        if not (self.approval and self.approval.state == "approved" and self.approval.reason in TO_LAND):
            return []
        shown = set(self.to_overrule)
        return [each for each in self.proposal.objections if each not in shown]

    @property
    def consequence(self) -> str:
        """What saying yes does."""
        if self.approval is None or not self.is_pending:
            return ""
        if self.approval.reason == "unknown-outcome":
            return f"loopd tried to {self.effect}."
        if self.approval.reason == "max-rounds":
            return "If it goes on, it gets as many rounds again. Each push still meets the gate."
        if self.approval.reason == "over-budget":
            return "If it goes on, it may spend that limit again. It then meets the gate like any other run."
        if self.approval.reason not in TO_LAND or self.barred:
            return ""
        if self.run.their_head:
            return f"{self._if_approved} A reason for saying no is shown on the pull request."
        return self._if_approved

    @property
    def _if_approved(self) -> str:
        if not self.proposal.objections:
            return f"If approved, loopd will {self.effect}."
        overruled = f"Approving overrules {plural(len(self.proposal.objections), 'objection')}."
        if self.proposal.not_run:
            return f"{overruled} What did not run then runs and, if it passes, loopd will {self.effect}."
        return f"{overruled} loopd will then {self.effect}."

    @property
    def options(self) -> list[Option]:
        if self.approval is None or not self.is_pending:
            return []
        offered = options.for_reason(self.approval.reason)
        return [each for each in offered if not (self.barred and each.action == "approve")]

    @property
    def other_reasons(self) -> list[Reason]:
        """Why it has the domains that no file in the diff explains."""
        paths = {each.path for each in self.patches}
        hits = self.proposal.hits
        found = excerpts.reasons([hit for hit in hits if patches.spelled(hit.path) not in paths], set())
        touched = {hit.domain for hit in hits}
        domains = self.approval.domains if self.approval else self.run.domains
        return found + [Reason(each, self._carried_over(each)) for each in domains if each not in touched]

    def _carried_over(self, domain: str) -> str:
        kept = "A run keeps every domain that it has touched."
        for proposal in reversed(self.earlier):
            for hit in proposal.hits:
                if hit.domain == domain:
                    place = f" in {hit.path}" if hit.path else ""
                    return f"attempt {proposal.attempt} touched it{place}. {kept}"
        return f"found when the run was judged earlier. {kept}"

    def lines(self, room: int = excerpts.ROOM) -> Selection:
        sizes = {patches.spelled(each.path): each.added + each.removed for each in self.proposal.files}
        return excerpts.select(self.patches, self.proposal.hits, sizes, room)

    @property
    def tests(self) -> list[Test]:
        return self.on_the_pull_request + tests_of(self.proposal)

    @property
    def on_the_pull_request(self) -> list[Test]:
        """What another round would answer."""
        if not (self.approval and self.is_pending and self.approval.reason == "max-rounds"):
            return []
        return [Test("On the pull request", "objected", printed=each) for each in self.run.feedback]

    @property
    def untested(self) -> str:
        """Silence must not pass for a pass."""
        proposal = self.proposal
        missing = []
        if not proposal.checks and all(each.outcome == "skipped" for each in proposal.measurements):
            missing.append("No check ran.")
        if not proposal.verdicts:
            missing.append("No reviewer read it.")
        return " ".join(missing)


def tests_of(proposal: Proposal) -> list[Test]:
    """What went wrong comes first, then what did not run, and then what passed."""
    failed = {each.command for each in proposal.checks if not each.passed}
    reviewers = {each.reviewer for each in proposal.verdicts}
    measured = {each.check for each in proposal.measurements}
    tests = [_measured(each) for each in proposal.measurements]
    for objection in proposal.objections:
        is_told_below = objection.name in (reviewers if objection.source == "reviewer" else failed | measured)
        if objection.source == "classifier":
            tests.append(Test("Classifier", "failed", printed=objection.text))
        elif objection.source == "ask":
            tests.append(Test(f"Question {objection.name}", "did not run", printed=objection.text))
        elif objection.source == "fork":
            tests.append(Test("Code from a fork", "did not run", printed=objection.text))
        elif not is_told_below:
            tests.append(Test(objection.source.capitalize(), "objected", printed=objection.text))
    for check in proposal.checks:
        name = check.command
        if check.on_old_dependencies:
            name += " (on the old dependencies)"
        if check.passed:
            tests.append(Test(name, "passed"))
        else:
            printed = _faults(proposal.objections, "check", check.command)
            text = "\n".join(each.removeprefix(f"`{check.command}` ") for each in printed)
            tests.append(Test(name, "failed", printed=text))
        if check.needs_its_edits:
            tests.append(Test(f"With the base's tests and settings, {check.command}", "failed"))
    for verdict in proposal.verdicts:
        faults = _faults(proposal.objections, "reviewer", verdict.reviewer)
        notes = [f"Note: {note}" for note in verdict.notes]
        said = "\n\n".join(dict.fromkeys(each.strip() for each in [*faults, verdict.summary, *notes]))
        outcome: Literal["passed", "objected"] = "passed" if verdict.passed else "objected"
        tests.append(Test(f"Reviewer {verdict.reviewer}", outcome, said=said.strip()))
    # Where it names a domain, its reason stands beside the line.
    sources = {hit.source for hit in proposal.hits} | {each.source for each in proposal.objections}
    if proposal.readings and "classifier" not in sources:
        tests.append(Test("Classifier", "passed"))
    tests += [Test(name, "did not run") for name in proposal.not_run]
    return sorted(tests, key=lambda test: _PLACES.get(test.outcome, 0))


def _measured(measurement: Measurement) -> Test:
    page = f"evals/{measurement.suite}/{measurement.evaluation}" if measurement.evaluation else ""
    return Test(measurement.check, measurement.outcome, said=measurement.text, page=page)


def summary_label(run: Run) -> str:
    """Somebody else's pull request has no worker, and its summary is its address."""
    return "The pull request" if run.their_head else "The worker says"


def _faults(objections: list[Objection], source: str, name: str) -> list[str]:
    return [each.text for each in objections if (each.source, each.name) == (source, name)]


def of_approval(session: Session, config: Config, approval: Approval) -> Briefing:
    run = session.get_one(Run, approval.run_id)
    return _read(session, config, run, session.get_one(Proposal, approval.proposal_id), approval)


def of_story(session: Session, config: Config, story: Story) -> Briefing | None:
    """About the run's last proposal, if it has made one."""
    if not story.proposals:
        return None
    last = story.proposals[-1]
    about_it = [approval for approval, _ in story.approvals if approval.proposal_id == last.id]
    return _read(session, config, story.run, last, about_it[-1] if about_it else None)


def _read(
    session: Session, config: Config, run: Run, proposal: Proposal, approval: Approval | None
) -> Briefing:
    before = select(Proposal).where(Proposal.run_id == run.id, Proposal.id < proposal.id)
    earlier = list(session.exec(before.order_by(col(Proposal.id))))
    diff = _diff(session, proposal)
    loop = snapshots.loop_of(session, run)
    barred = None
    if approval and approval.reason in TO_LAND:
        barred = overruling.refusal(proposal.objections, config.policy_in(run.repo))
    return Briefing(
        run,
        proposal,
        diff,
        effect=scrub(effect_of(loop).description),
        approval=approval,
        earlier=earlier,
        revision=_revision(session, proposal, diff),
        barred=barred or "",
        output_is_data=isinstance(loop.apply, ApplyCommand),
        pull_request=_open_pull_request(session, run),
    )


def _open_pull_request(session: Session, run: Run) -> str:
    pull = pulls.open_for(session, run.finding_id) if run.state in LIVE else None
    return pull.url if pull else ""


def _diff(session: Session, proposal: Proposal) -> str:
    return session.exec(select(Content.diff).where(Content.proposal_id == proposal.id)).first() or ""


def _revision(session: Session, proposal: Proposal, diff: str) -> Revision | None:
    request = sent_back.latest(session, proposal)
    if request is None:
        return None
    then = request.proposal
    changed = patches.between(
        patches.parse(_diff(session, then)), patches.parse(diff), then.base == proposal.base
    )
    return Revision(request.heading, request.words, changed, then.digest == proposal.digest)
