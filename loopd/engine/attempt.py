"""One attempt: WORK, VERIFY, and then back to the worker or on to the gate."""

import re
from typing import Any

from sqlmodel import Session

from loopd.change import Change
from loopd.config.loop import ApplyCommand
from loopd.engine.gate import gate
from loopd.engine.open_run import Case, open_case
from loopd.engine.state import holds, jobs, runs, snapshots
from loopd.engine.state.jobs import Claim
from loopd.engine.verify import examine as verify
from loopd.engine.work import worker as work
from loopd.git import proposal as git_proposal
from loopd.git.diff import changes
from loopd.git.proposal import Unproposable
from loopd.policy.domains.detect import Hit
from loopd.store.tables import Objection, Proposal, Remark, Run
from loopd.text import inert, plural

MAX_FEEDBACK = 30
MAX_HITS = 500


def attempt(claim: Claim) -> None:
    if not _begin(claim):
        return
    with open_case(claim) as case:
        if case.run.stage in ("work", "replay"):
            changed = _propose(case)
        else:
            assert case.proposal
            base = case.space.base_tree
            changed = changes(case.space.git, base, case.proposal.commit or base)
        if changed is not None and case.proposal:
            examine = verify.recheck if case.run.stage == "recheck" else verify.verify
            _conclude(case, case.proposal.id, examine(case, case.proposal, changed))


def _begin(claim: Claim) -> bool:
    with claim.transaction() as session:
        return _enter(session, claim, session.get_one(Run, claim.job.subject))


def _enter(session: Session, claim: Claim, run: Run, stage: str | None = None) -> bool:
    """Start a stage or, if the loop is held, end the job and leave the run waiting there."""
    if held := holds.reason(session, claim.engine.config(session), run.loop):
        runs.wait(session, run, held, jobs.HELD, stage)
        claim.finish(session)
    else:
        runs.move(session, run, "running", stage)
    return not held


def _propose(case: Case) -> list[Change] | None:
    """Make and store a proposal. Gives its changes, or None if the job has ended."""
    replaying, branch = case.run.stage == "replay", case.run.branch
    case.number(case.run.attempts + (not replaying))
    try:
        made = _replay(case) if replaying else work.work(case)
    except Unproposable as objection:
        with case.saving(last=True) as session:
            case.run.attempts = case.bench.attempt
            _send_back(session, case, case.bench.masked(str(objection)), None if replaying else case.proposal)
        return None
    takes_output = case.loop.apply == "report" or isinstance(case.loop.apply, ApplyCommand)
    unchanged = not made.changes and not (takes_output and made.output.strip())
    content = work.content_of(case, made)
    with case.saving(last=unchanged) as session:
        case.run.attempts, case.run.branch = case.bench.attempt, branch
        case.proposal = work.store(session, case, made, content)
        if unchanged:
            runs.end(session, case.config, case.run, "unchanged", "The worker changed nothing.")
            return None
        return made.changes if _enter(session, case.bench.claim, case.run, "verify") else None


def _replay(case: Case) -> work.Draft:
    last = case.proposal
    assert last
    commit = git_proposal.replay(case.space, last.commit, last.base)
    if commit is None:
        raise Unproposable("The branch moved on, and the change conflicts with it. Make the change again.")
    return work.draft(case, commit, last.output, last.summary)


def _send_back(session: Session, case: Case, objection: str, standing: Proposal | None) -> None:
    """The attempt left no proposal. `standing` is an earlier one that is still good to build on."""
    run = case.run
    run.proposal_id = standing.id if standing else None
    run.feedback = [*_feedback(standing.objections if standing else []), inert(objection)]
    runs.record(session, run, "attempt.failed", attempt=run.attempts, detail=run.feedback[-1])
    if run.attempts < run.attempt_limit:
        runs.schedule(session, run, "work")
    elif standing:
        gate.send_on(session, case.bench.engine.config(session), run)
    else:
        detail = f"No proposal after {plural(run.attempts, 'attempt')}. {objection}"
        runs.end(session, case.config, run, "failed", detail)


def _conclude(case: Case, proposal_id: int, found: verify.Examination) -> None:
    with case.saving(last=True) as session:
        run, proposal = case.run, session.get_one(Proposal, proposal_id)
        known = {each["text"] for each in proposal.objections}
        session.add_all(
            _remark(run, each)
            for each in found.objections[:MAX_FEEDBACK]
            if each["source"] != "check" and each["text"] not in known
        )
        proposal.hits = [hit._replace(path=inert(hit.path))._asdict() for hit in _some_of_each(found)]
        proposal.checks, proposal.verdicts = found.checks, found.verdicts
        proposal.objections, proposal.judged_under = found.objections, case.stamp
        run.domains = sorted({*run.domains, *(hit.domain for hit in found.hits)})
        run.feedback = _feedback(found.objections)
        policies = [snapshots.keep(session, policy.text) for policy in case.policies]
        results: dict[str, Any] = proposal.model_dump(include={"checks", "verdicts"})
        results |= {"objections": run.feedback, "domains": run.domains, "policies": policies}
        runs.record(session, run, "proposal.verified", proposal=proposal.id, **results)
        if found.objections and run.attempts < run.attempt_limit:
            runs.schedule(session, run, "work")
        else:
            gate.send_on(session, case.bench.engine.config(session), run)


def _some_of_each(found: verify.Examination) -> list[Hit]:
    by_domain: dict[str, list[Hit]] = {}
    for hit in found.hits:
        by_domain.setdefault(hit.domain, []).append(hit)
    return [hit for hits in by_domain.values() for hit in hits[:MAX_HITS]]


def _feedback(objections: list[Objection]) -> list[str]:
    more = len(objections) - MAX_FEEDBACK
    return [each["text"] for each in objections[:MAX_FEEDBACK]] + [f"…and {more:,} more."] * (more > 0)


def _remark(run: Run, objection: Objection) -> Remark:
    if objection["source"] == "catalogue":
        rule = objection["name"].partition(":")[0]
    else:
        rule = asked[1] if (asked := re.match(r"\[([\w.-]+)\]", objection["text"])) else ""
    return Remark(source=objection["source"], origin=run.id, loop=run.loop, text=objection["text"], rule=rule)
