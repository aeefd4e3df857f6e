"""Polling a loop's pull requests. One request tells which have changed, however many there are."""

from datetime import datetime

from sqlmodel import Session, col, select

from loopd.clock import now
from loopd.config.folder import Config
from loopd.engine.apply.pull_requests import leftovers
from loopd.engine.apply.pull_requests.endings import WATCH_EVERY
from loopd.engine.state import holds, jobs, pulls
from loopd.engine.state.jobs import Claim
from loopd.errors import LoopdError
from loopd.forges import hosting
from loopd.store import facts
from loopd.store.pull_tables import Pull
from loopd.store.tables import Run


def watch_job(claim: Claim) -> None:
    name = claim.job.subject
    with claim.engine.db.read() as session:
        config = claim.engine.config(session)
        repos = session.exec(select(Pull.repo).where(*_unmerged(name)).distinct()).all()
    failures = []
    for repo in repos:
        try:
            _poll(claim, config, repo)
        except LoopdError as failure:
            failures.append(failure)
    if failures:
        raise failures[0]
    # A closed one may be reopened, but the loop's ticks are often enough to see that.
    with claim.commit() as session:
        leftovers.look_for(session, name)
        if _open_pulls(session, name):
            jobs.enqueue(session, "watch", name, name, now() + WATCH_EVERY)


def _unmerged(loop: str) -> tuple[bool, ...]:
    return Pull.loop == loop, Pull.state != "merged", Pull.url != ""


def _open_pulls(session: Session, loop: str) -> list[tuple[Pull, Run]]:
    found = select(Pull, Run).where(*_unmerged(loop), Pull.state == "open", Run.id == Pull.run_id)
    return list(session.exec(found))


def _poll(claim: Claim, config: Config, repo: str) -> None:
    name = claim.job.subject
    fact = f"watermark:{name}:{repo}"
    with claim.engine.db.read() as session:
        since = _watermark(session, fact, name, repo)
        watched = [(pull, run) for pull, run in _open_pulls(session, name) if pull.repo == repo]
        # These stay due until the loop goes on. Meanwhile it is enough to see what is merged or closed.
        if holds.reason(session, config, name):
            watched = []
    remote = claim.engine.remote(repo, claim.stop)
    with claim.waiting_on_remote():
        changes = hosting.require(repo, config.settings).changes(since)
        # A conflict is no change to a pull request, but it takes a move of the branch that it is for.
        targets = {run.branch for _, run in watched}
        # One that has gone may be the default branch, renamed.
        tips = {target: remote.tip(target)[1] or remote.tip(None)[1] for target in targets}

    branches = [each.branch for each in changes.pulls if not each.is_fork]
    with claim.transaction() as session:
        changed = select(Pull).where(*_unmerged(name), Pull.repo == repo, col(Pull.branch).in_(branches))
        for pull in session.exec(changed).all():
            pulls.follow(session, pull)
        for pull, run in watched:
            if pull.next_look <= now() or (tips[run.branch] or "") != pull.target_seen:
                session.get_one(Pull, pull.id).target_seen = tips[run.branch] or ""
                pulls.follow(session, pull)
        facts.put(session, fact, changes.watermark.isoformat())


def _watermark(session: Session, fact: str, loop: str, repo: str) -> datetime:
    if stored := facts.get(session, fact):
        return datetime.fromisoformat(stored)
    opened = select(Pull.created).where(*_unmerged(loop), Pull.repo == repo)
    return session.exec(opened.order_by(col(Pull.created))).first() or now()
