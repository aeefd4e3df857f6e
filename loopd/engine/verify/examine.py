"""VERIFY: the catalogue, then the checks, then the reviewers. Each is asked only if the last passed."""

from loopd.change import Change
from loopd.engine.open_run import OpenRun
from loopd.engine.verify import checks, policy, reviewers
from loopd.engine.verify.outcome import Examination
from loopd.store.tables import Proposal


def verify(opened: OpenRun, proposal: Proposal, changes: list[Change]) -> Examination:
    found = policy.judge(opened, proposal, changes)
    diff = "".join(each.patch for each in changes)
    if not found.objections:
        found.add(checks.run_all(opened, proposal, diff))
    for step in opened.loop.reviewer:
        if not found.objections:
            questions = policy.questions(opened, changes)
            found.add(reviewers.review(opened, step, proposal, diff, questions))
    return found


def recheck(opened: OpenRun, proposal: Proposal, changes: list[Change]) -> Examination:
    """Judge again under a changed policy. What the checks and reviewers said stands, if they were asked."""
    questions = policy.questions(opened, changes)
    if any(not questions.items() <= verdict.asked.items() for verdict in proposal.verdicts):
        return verify(opened, proposal, changes)

    found = policy.judge(opened, proposal, changes)
    found.checks = proposal.checks
    found.verdicts = proposal.verdicts
    found.hits += [hit for hit in proposal.hits if not hit.path]
    for objection in proposal.objections:
        if objection.source != "catalogue" and objection not in found.objections:
            found.objections.append(objection)

    # The catalogue kept the checks and reviewers from running, and now no longer objects.
    was_stopped = any(each.source == "catalogue" for each in proposal.objections)
    if was_stopped and not found.objections:
        return verify(opened, proposal, changes)
    return found
