"""What VERIFY found, and storing it: on the proposal, for the next attempt, and for lessons."""

import re
from collections import Counter
from dataclasses import asdict, dataclass, field, replace

from sqlmodel import Session

from loopd.engine.open_run import OpenRun
from loopd.engine.state import runs, snapshots
from loopd.results import CheckResult, Hit, Objection, Verdict
from loopd.store.tables import Proposal, Remark, Run
from loopd.text import inert

MAX_FEEDBACK = 30
MAX_HITS_A_DOMAIN = 500


@dataclass
class Examination:
    hits: list[Hit] = field(default_factory=list)
    checks: list[CheckResult] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)
    objections: list[Objection] = field(default_factory=list)

    def add(self, other: "Examination") -> None:
        self.hits += other.hits
        self.checks += other.checks
        self.verdicts += other.verdicts
        self.objections += other.objections


def store(session: Session, opened: OpenRun, found: Examination) -> None:
    run = opened.run
    proposal = session.get_one(Proposal, run.proposal_id)
    _keep_remarks(session, run, proposal, found.objections)
    proposal.hits = _some_of_each_domain(found.hits)
    proposal.checks = found.checks
    proposal.verdicts = found.verdicts
    proposal.objections = found.objections
    proposal.judged_under = opened.policy_stamp
    run.domains = sorted({*run.domains, *(hit.domain for hit in found.hits)})
    run.feedback = feedback(found.objections)
    runs.record(
        session,
        run,
        "proposal.verified",
        proposal=proposal.id,
        checks=[asdict(each) for each in found.checks],
        verdicts=[asdict(each) for each in found.verdicts],
        objections=run.feedback,
        domains=run.domains,
        policies=[snapshots.keep(session, policy.text) for policy in opened.policies],
    )


def feedback(objections: list[Objection]) -> list[str]:
    texts = [each.text for each in objections[:MAX_FEEDBACK]]
    more = len(objections) - len(texts)
    if more > 0:
        texts.append(f"…and {more:,} more.")
    return texts


def _some_of_each_domain(hits: list[Hit]) -> list[Hit]:
    counts: Counter[str] = Counter()
    kept = []
    for hit in hits:
        counts[hit.domain] += 1
        if counts[hit.domain] <= MAX_HITS_A_DOMAIN:
            kept.append(replace(hit, path=inert(hit.path)))
    return kept


def _keep_remarks(session: Session, run: Run, proposal: Proposal, objections: list[Objection]) -> None:
    already_kept = {each.text for each in proposal.objections}
    for each in objections[:MAX_FEEDBACK]:
        if each.source != "check" and each.text not in already_kept:
            remark = Remark(source=each.source, origin=run.id, loop=run.loop, text=each.text)
            remark.rule = _rule_behind(each)
            session.add(remark)


def _rule_behind(objection: Objection) -> str:
    """The catalogue entry that was violated, or whose question a reviewer answered."""
    if objection.source == "catalogue":
        return objection.name.partition(":")[0]
    asked = re.match(r"\[([\w.-]+)\]", objection.text)
    return asked[1] if asked else ""
