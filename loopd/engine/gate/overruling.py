"""What an approval overrules: the objections that it showed, and never a secret."""

import re

from sqlmodel import Session, col, select

from loopd.config.policy import Policy
from loopd.engine.state import runs
from loopd.results import Objection
from loopd.store.tables import Approval, Proposal, Run
from loopd.store.words import TO_LAND
from loopd.text import one_line

_DURATION = re.compile(r"\b\d+(?:\.\d+)? ?(?:ms|s|secs?|seconds)\b")


def latest_yes(session: Session, proposal: Proposal) -> Approval | None:
    """The run's newest approval, if it is a yes to this very content."""
    run = session.get_one(Run, proposal.run_id)
    asked = select(Approval).where(
        Approval.run_id == Run.id, runs.same_work_as(run), col(Approval.reason).in_(TO_LAND)
    )
    newest_first = asked.order_by(col(Approval.proposal_id).desc(), col(Approval.created).desc())
    approval = session.exec(newest_first).first()
    if approval and approval.state == "approved" and approval.digest == proposal.digest:
        return approval
    return None


def standing(objections: list[Objection], approval: Approval | None, policy: Policy) -> list[Objection]:
    """Those that the approval does not overrule."""
    shown = {_substance(each) for each in approval.shown} if approval else set()
    return [each for each in objections if _is_barred(each, policy) or _substance(each) not in shown]


def refusal(objections: list[Objection], policy: Policy) -> str | None:
    """Why nobody may approve a proposal with these objections."""
    for each in objections:
        if _is_barred(each, policy):
            rule, path = _rule_and_path(each)
            why = (
                f"{one_line(path)} holds a secret, which nobody can overrule. Ask for changes, or reject it."
            )
            if each.commit:
                why = (
                    f"Commit {each.commit[:10]} put a secret in {one_line(path)}, which nobody can overrule. "
                    "Rotate it, and push the branch without that commit."
                )
            return f"{why} If it is no secret, add an exception to {rule} for that path, and then approve."
    return None


def _is_barred(objection: Objection, policy: Policy) -> bool:
    return objection.is_secret and not policy.excepts(*_rule_and_path(objection))


def _rule_and_path(violation: Objection) -> tuple[str, str]:
    rule, _, rest = violation.name.partition(":")
    return rule, rest.rpartition(":")[0]


def _substance(objection: Objection) -> tuple[str, str, str]:
    """A check that fails alike after a replay is the same objection, however long it took."""
    text = objection.text
    if objection.source == "check":
        text = _DURATION.sub("", text)
    if objection.source == "dependencies":
        text = ""  # What was accepted is the old dependencies, whatever `setup` printed.
    return objection.source, objection.name, text
