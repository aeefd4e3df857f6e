"""A pull request's description: the worker's account of the change, then loopd's of its checks."""

from loopd.engine.gate import rules
from loopd.engine.gate.quorum import DEFAULT
from loopd.engine.open_run import OpenRun
from loopd.engine.state import issues
from loopd.forges.markdown import code, harmless
from loopd.git.message import subject
from loopd.results import Verdict
from loopd.store.tables import Proposal
from loopd.text import one_line

MAX_LISTED = 20
SINCE_THE_EDIT = "---\n\n**loopd has pushed since the text above was written. This is the change now:**"


def title(opened: OpenRun) -> str:
    return subject(opened.run.title)


def body(opened: OpenRun) -> str:
    proposal = opened.proposal
    assert proposal
    facts = [_checks(proposal)]
    facts += [f"**Eval {code(each.suite)}:** {_line(each.text)}" for each in proposal.measurements]
    facts += [_verdict(each) for each in proposal.verdicts]
    facts += [f"**Overruled:** {_line(each.text)}" for each in proposal.objections[:MAX_LISTED]]
    facts.append(_approvers(opened, proposal))
    parts = [
        harmless(proposal.output or proposal.summary),
        _closes(opened),
        "---",
        "\n".join(f"- {fact}" for fact in facts),
        _origin(opened, proposal),
    ]
    return "\n\n".join(part for part in parts if part)


def around_edits(shown: str, last_written: str, new: str) -> str:
    """Replaces loopd's text if that is still whole, and otherwise adds to what a person has made of it."""
    shown = _as_stored(shown)
    last_written = _as_stored(last_written)
    new = _as_stored(new)
    if last_written and last_written in shown:
        return shown.replace(last_written, new, 1)
    if new in shown:
        return shown
    if not shown:
        return new
    return f"{shown}\n\n{SINCE_THE_EDIT}\n\n{new}"


def _as_stored(text: str) -> str:
    """A browser sends other line endings, and a forge may trim."""
    return text.replace("\r\n", "\n").strip()


def _closes(opened: OpenRun) -> str:
    with opened.claim.engine.db.read() as session:
        issue = issues.behind(session, opened.run)
    return f"Closes #{issue.number}" if issue else ""


def _line(text: str) -> str:
    return harmless(one_line(text, 1000).lstrip("`~"))


def _checks(proposal: Proposal) -> str:
    results = []
    for check in proposal.checks:
        word = "passed" if check.passed else "**failed**"
        if check.on_old_dependencies:
            word += " **on the old dependencies**"
        results.append(f"{code(check.command)} {word}")
    results += [f"{code(each.check)} {each.outcome}" for each in proposal.measurements]
    return f"**Checks:** {', '.join(results) or 'the loop has none'}."


def _verdict(verdict: Verdict) -> str:
    word = "passed it" if verdict.passed else "**objected**"
    notes = [f"\n  - Note: {_line(note)}" for note in verdict.notes[:MAX_LISTED]]
    return f"**Review:** {code(verdict.reviewer)} {word}. {_line(verdict.summary)}{''.join(notes)}"


def _approvers(opened: OpenRun, proposal: Proposal) -> str:
    with opened.claim.engine.db.read() as session:
        approval = rules.granted(session, opened.config, opened.run, proposal)
        if approval is None:
            return "**Approval:** none was needed."
        needs = rules.needs(session, opened.config, approval)
    quorums = []
    for need in needs:
        people = ", ".join(need.approved_by)
        quorums.append(people if need.domain == DEFAULT else f"{people} ({need.domain})")
    return f"**Approved by** {_line('; '.join(quorums))}."


def _origin(opened: OpenRun, proposal: Proposal) -> str:
    run = opened.run
    name = f"`{run.id}`"
    if dashboard := opened.config.settings.public_url:
        name = f"[{run.id}]({dashboard.rstrip('/')}/runs/{run.id})"
    return (
        f"Run {name} of the loop `{run.loop}` made commit {proposal.commit}. "
        "To have it changed, request changes, or start a comment with `/loopd`. "
        "If you push to this branch, loopd leaves it to you."
    )
