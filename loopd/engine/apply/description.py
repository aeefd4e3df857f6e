"""A pull request's description."""

import re

from loopd.engine.gate import rules
from loopd.engine.open_run import OpenRun
from loopd.results import CheckResult, Verdict
from loopd.store.tables import Proposal
from loopd.text import clip, unlinked

MAX_SECTION = 10_000


def describe(opened: OpenRun) -> str:
    proposal = opened.proposal
    assert proposal
    sections = {
        "What changed": [proposal.output or proposal.summary],
        "Checks": [_check(each) for each in proposal.checks],
        "Review": [_verdict(each) for each in proposal.verdicts],
        "Objections that were overruled": [each.text for each in proposal.objections],
        "Approved by": _approvers(opened, proposal),
    }
    parts = [_origin(opened, proposal)]
    for heading, lines in sections.items():
        if any(lines):
            parts.append(f"### {heading}\n{_fenced(lines)}")
    return "\n\n".join(parts)


def _origin(opened: OpenRun, proposal: Proposal) -> str:
    run = opened.run
    text = f"Run `{run.id}` of the loop `{run.loop}` made commit {proposal.commit}."
    if dashboard := opened.config.settings.public_url:
        text += f" [Details]({dashboard.rstrip('/')}/runs/{run.id})"
    return text


def _check(check: CheckResult) -> str:
    word = "passed" if check.passed else "FAILED"
    return f"{word}: {check.command}"


def _verdict(verdict: Verdict) -> str:
    word = "passed" if verdict.passed else "objected"
    return f"{verdict.reviewer} {word}. {verdict.summary}"


def _approvers(opened: OpenRun, proposal: Proposal) -> list[str]:
    with opened.claim.engine.db.read() as session:
        approval = rules.granted(session, opened.config, opened.run, proposal)
        if approval is None:
            return ["No approval was needed."]
        needs = rules.needs(session, opened.config, approval)
    return [f"{need.domain}: {', '.join(need.approved_by)}" for need in needs]


def _fenced(lines: list[str]) -> str:
    """Gitea acts on mentions and closing keywords even in a code block."""
    text = clip("\n".join(lines), MAX_SECTION)
    text = unlinked(re.sub("`{3,}", "``", text))
    return f"```text\n{text}\n```"
