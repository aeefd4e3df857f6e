"""`apply: pull-request`, and watching what becomes of one."""

from datetime import timedelta

from sqlmodel import Session

from loopd.clock import now
from loopd.config.folder import Config
from loopd.engine.apply import branch, landing
from loopd.engine.apply.description import describe
from loopd.engine.apply.target import target_branch
from loopd.engine.open_run import OpenRun
from loopd.engine.state import jobs, runs
from loopd.engine.state.jobs import Claim
from loopd.forges import forge, hosting
from loopd.forges.values import State
from loopd.store.tables import Run
from loopd.text import one_line, unlinked

WATCH_EVERY = timedelta(minutes=10)


def land(opened: OpenRun) -> None:
    run = opened.run
    host = hosting.require(run.repo, opened.config.settings)
    name = branch.name_for(run)
    pull = host.find(name, run.created) if run.intent else None
    if pull is None:
        if not landing.begin(opened):
            return
        branch.push(opened)
        title = unlinked(one_line(run.title))
        pull = forge.ensure(host, name, run.created, target_branch(opened), title, describe(opened))
    with opened.finishing() as session:
        landing.record_result(session, opened, pull.url)
        _follow(session, opened.config, opened.run, pull.state)


def watch_job(claim: Claim) -> None:
    with claim.engine.db.read() as session:
        config = claim.engine.config(session)
        run = session.get_one(Run, claim.job.subject)
    with claim.waiting_on_remote():
        pull = hosting.require(run.repo, config.settings).get(forge.number_in(run.result))
    with claim.commit() as session:
        _follow(session, config, session.get_one(Run, run.id), pull.state if pull else "closed")


def _follow(session: Session, config: Config, run: Run, state: State) -> None:
    run.open = state == "open"
    if state == "open":
        jobs.enqueue(session, "watch", run.id, run.loop, now() + WATCH_EVERY)
    elif state == "closed":
        runs.end(session, config, run, "rejected", "Its pull request was closed without merging.")
    else:
        runs.record(session, run, "pull-request.merged", result=run.result)
        jobs.enqueue(session, "admit", run.loop, run.loop)
