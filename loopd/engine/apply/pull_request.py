"""`apply: pull-request`, and watching what becomes of one."""

import re
from datetime import timedelta

from sqlmodel import Session

from loopd.clock import now
from loopd.config.folder import Config
from loopd.engine.apply import landing
from loopd.engine.gate import gate
from loopd.engine.open_run import Case
from loopd.engine.state import jobs, runs
from loopd.engine.state.jobs import Claim
from loopd.forges import forge, hosting
from loopd.store.tables import Run
from loopd.text import clip, one_line, unlinked

WATCH_EVERY = timedelta(minutes=10)


def land(case: Case) -> None:
    host, branch = hosting.require(case.run.repo, case.config.settings), landing.branch_name(case)
    pull = host.find(branch, case.run.created) if case.run.intent else None
    if not pull:
        if not landing.begin(case):
            return
        landing.push_branch(case)
        title = unlinked(one_line(case.run.title))
        pull = forge.ensure(host, branch, case.run.created, case.run.branch or "", title, _body(case))
    with landing.landed(case, pull.url) as session:
        _follow(session, case.config, case.run, pull.state)


def watch(claim: Claim) -> None:
    with claim.engine.db.read() as session:
        config, run = claim.engine.config(session), session.get_one(Run, claim.job.subject)
    state = hosting.require(run.repo, config.settings).get(run.result).state
    with claim.commit() as session:
        _follow(session, config, session.get_one(Run, claim.job.subject), state)


def _follow(session: Session, config: Config, run: Run, state: str) -> None:
    run.open = state == "open"
    if state == "open":
        jobs.enqueue(session, "watch", run.id, run.loop, now() + WATCH_EVERY)
    elif state == "closed":
        runs.end(session, config, run, "rejected", "Its pull request was closed without merging.")
    else:
        runs.record(session, run, "pull-request.merged", result=run.result)
        jobs.enqueue(session, "admit", run.loop, run.loop)


def _body(case: Case) -> str:
    run, proposal, settings = case.run, landing.parts(case)[1], case.config.settings
    with case.bench.engine.db.read() as session:
        approval = gate.granted(session, case.config, run, proposal)
        needs = gate.needs(session, case.config, approval) if approval else []
    sections = {
        "What changed": [proposal.output or proposal.summary],
        "Checks": [
            f"{'passed' if each['passed'] else 'FAILED'}: {each['command']}" for each in proposal.checks
        ],
        "Review": [
            f"{each['reviewer']} {'passed' if each['passed'] else 'objected'}. {each['summary']}"
            for each in proposal.verdicts
        ],
        "Objections that were overruled": [each["text"] for each in proposal.objections],
        "Approved by": [f"{need.domain}: {', '.join(need.approved_by)}" for need in needs]
        or ["No approval was needed."],
    }
    link = f" [Details]({settings.public_url.rstrip('/')}/runs/{run.id})" if settings.public_url else ""
    head = f"Run `{run.id}` of the loop `{run.loop}` made commit {proposal.commit}.{link}"
    return "\n\n".join(
        [head, *(f"### {name}\n{_fenced(lines)}" for name, lines in sections.items() if any(lines))]
    )


def _fenced(lines: list[str]) -> str:
    """Gitea acts on mentions and closing keywords even in a code block."""
    text = unlinked(re.sub("`{3,}", "``", clip("\n".join(lines), 10_000)))
    return f"```text\n{text}\n```"
