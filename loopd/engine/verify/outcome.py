"""What VERIFY found, and storing it: on the proposal, for the next attempt, and for lessons."""

import re
from collections import Counter, defaultdict
from dataclasses import asdict, dataclass, field, replace

from sqlmodel import Session

from loopd.engine.gate import overruling
from loopd.engine.open_run import OpenRun
from loopd.engine.state import runs, snapshots
from loopd.results import CheckResult, Hit, Measurement, Objection, Verdict
from loopd.store.tables import Content, Proposal, Remark
from loopd.text import inert

MAX_FEEDBACK = 30
MAX_HITS_A_DOMAIN = 5000
LEAVE_THE_BASE_ALONE = "Change nothing for a failure that is neither your doing nor your task."


@dataclass
class Examination:
    hits: list[Hit] = field(default_factory=list)
    checks: list[CheckResult] = field(default_factory=list)
    measurements: list[Measurement] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)
    objections: list[Objection] = field(default_factory=list)
    not_run: list[str] = field(default_factory=list)

    def add(self, other: "Examination") -> None:
        self.hits += other.hits
        self.checks = other.checks or self.checks
        self.measurements += other.measurements
        self.verdicts += other.verdicts
        self.objections += other.objections
        self.not_run += other.not_run


def standing(opened: OpenRun, found: Examination) -> list[Objection]:
    """The objections that no person has overruled."""
    assert opened.proposal
    if not found.objections:
        return []
    with opened.claim.engine.db.read() as session:
        approval = overruling.latest_yes(session, opened.proposal)
    return overruling.standing(found.objections, approval, opened.runner.policy)


def to_mend(opened: OpenRun, found: Examination) -> list[Objection]:
    return [each for each in standing(opened, found) if not each.is_for_a_person]


def goes_back(opened: OpenRun, found: Examination) -> bool:
    """Whether the worker has something to mend, and an attempt left for it."""
    has_attempts = opened.run.attempts < opened.run.attempt_limit
    return has_attempts and bool(to_mend(opened, found))


def keep(opened: OpenRun, result: Examination) -> None:
    """Store what one examiner has just said, in place of what it said before."""
    reviewers = {each.reviewer for each in result.verdicts}
    replaced = {("reviewer", name) for name in reviewers}
    replaced |= {("check", each.command) for each in result.checks if not each.put_back}
    with opened.saving() as session:
        proposal = session.get_one(Proposal, opened.run.proposal_id)
        _keep_remarks(session, opened, proposal, result.objections)
        verdicts = [each for each in proposal.verdicts if each.reviewer not in reviewers]
        objections = [each for each in proposal.objections if (each.source, each.name) not in replaced]
        proposal.checks = result.checks or proposal.checks
        proposal.measurements = proposal.measurements + result.measurements
        proposal.verdicts = verdicts + result.verdicts
        proposal.objections = objections + result.objections
        # The gate takes nothing that is half examined.
        proposal.judged_under = ""
    opened.proposal = proposal


def store(session: Session, opened: OpenRun, found: Examination) -> None:
    run = opened.run
    proposal = session.get_one(Proposal, run.proposal_id)
    _keep_remarks(session, opened, proposal, found.objections)
    proposal.hits = _shared_out(found.hits)
    proposal.checks = found.checks
    proposal.measurements = found.measurements
    proposal.verdicts = found.verdicts
    proposal.objections = found.objections
    proposal.not_run = found.not_run
    proposal.judged_under = opened.policy_stamp
    if any(each.is_secret for each in found.objections):
        session.get_one(Content, proposal.id).holds_secret = True
    run.domains = sorted({*run.domains, *(hit.domain for hit in found.hits)})
    run.feedback = feedback(found.objections)
    if run.passed_at_once is None:
        run.passed_at_once = proposal.attempt <= 1 and not found.objections
    runs.record(
        session,
        run,
        "proposal.verified",
        proposal=proposal.id,
        checks=[asdict(each) for each in found.checks],
        measurements=[asdict(each) for each in found.measurements],
        verdicts=[asdict(each) for each in found.verdicts],
        objections=_texts(found.objections),
        not_run=found.not_run,
        domains=run.domains,
        paths=list(dict.fromkeys(hit.path for hit in proposal.hits)),
        policies=[snapshots.keep(session, policy.text) for policy in opened.policies],
    )


def feedback(objections: list[Objection]) -> list[str]:
    """A worker also hears of old dependencies, which may be why a check failed."""
    mendable = [each for each in objections if not each.is_for_a_person]
    if mendable:
        mendable += [each for each in objections if each.source == "dependencies"]
    texts = _texts(mendable)
    if any(each.fails_on_base for each in mendable):
        texts.append(LEAVE_THE_BASE_ALONE)
    return texts


def _texts(objections: list[Objection]) -> list[str]:
    texts = [each.text for each in objections[:MAX_FEEDBACK]]
    more = len(objections) - len(texts)
    if more > 0:
        texts.append(f"…and {more:,} more.")
    return texts


def _shared_out(hits: list[Hit]) -> list[Hit]:
    """Where a domain has too many hits, each file keeps a like share, and says that it has more."""
    sizes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for hit in hits:
        if hit.source == "rule":
            sizes[hit.domain][hit.path] += 1
    shares = {domain: _share(list(files.values())) for domain, files in sizes.items()}

    seen: Counter[tuple[str, str]] = Counter()
    kept = []
    for hit in hits:
        if hit.source != "rule":
            kept.append(hit)
            continue
        share = shares[hit.domain]
        seen[hit.domain, hit.path] += 1
        if seen[hit.domain, hit.path] <= share:
            kept.append(hit)
        elif seen[hit.domain, hit.path] == share + 1:
            reason = f"more lines are sensitive than the {share:,} that are marked"
            kept.append(Hit(hit.domain, hit.path, 0, reason))
    return [replace(hit, path=inert(hit.path)) for hit in kept]


def _share(sizes: list[int]) -> int:
    """The most hits that one file may keep. What small files do not use goes to the others."""
    left = MAX_HITS_A_DOMAIN
    for index, size in enumerate(sorted(sizes)):
        share = left // (len(sizes) - index)
        if size > share:
            return max(share, 1)
        left -= size
    return MAX_HITS_A_DOMAIN


def _keep_remarks(session: Session, opened: OpenRun, proposal: Proposal, objections: list[Objection]) -> None:
    run = opened.run
    already_kept = {each.text for each in proposal.objections}
    for each in objections[:MAX_FEEDBACK]:
        if each.source in ("catalogue", "reviewer") and each.text not in already_kept:
            remark = Remark(source=each.source, origin=run.id, loop=run.loop, text=each.text)
            remark.proposal_id = proposal.id
            remark.rule = _rule_behind(opened, each)
            session.add(remark)


def _rule_behind(opened: OpenRun, objection: Objection) -> str:
    """The catalogue entry that was violated, or whose question a reviewer answered."""
    if objection.source == "catalogue":
        return objection.name.partition(":")[0]
    asked = re.match(r"\[([\w.-]+)\]", objection.text)
    # A reviewer may also start with a label of its own, such as [P1].
    if asked and any(asked[1] in policy.catalogue for policy in opened.policies):
        return asked[1]
    return ""
