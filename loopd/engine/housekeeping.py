"""Once a day: old transcripts and caches go, and Slack hears of the audit log's head and stopped loops."""

import time
from contextlib import suppress
from datetime import datetime, timedelta

from sqlmodel import Session, col, delete, update

from loopd.clock import now
from loopd.config.folder import Config
from loopd.engine.context import Engine
from loopd.engine.state import budgets, jobs, notices, unwanted
from loopd.engine.state.jobs import Claim
from loopd.git import tree
from loopd.git.checkouts import clear_abandoned
from loopd.sandbox.sweep import sweep
from loopd.store import audit, facts
from loopd.store.tables import LiveStep, StepLog

EXPIRED = "[This transcript has expired.]"
CACHE_SECONDS = 30 * 86400


def plan(session: Session, config: Config) -> None:
    jobs.enqueue(session, "housekeeping", "daily", at=budgets.tomorrow(config))


def daily_job(claim: Claim) -> None:
    with claim.commit() as session:
        config = claim.engine.config(session)
        _expire_transcripts(session, now() - timedelta(seconds=config.settings.keep_transcripts))
        _post_audit_head(session, config)
        unwanted.remind(session, config)
        plan(session, config)


def _post_audit_head(session: Session, config: Config) -> None:
    seq, head = audit.head(session)
    text = f"To prove that nothing up to here was rewritten:\nloopd audit verify --head {seq}:{head}"
    notices.send(session, config, f"The audit log has {seq:,} entries", text)
    audit.record(session, "audit.posted", head=f"{seq}:{head}")


def _expire_transcripts(session: Session, before: datetime) -> None:
    done = datetime.fromisoformat(facts.get(session, "expired", jobs.AT_ONCE.isoformat()))
    old = col(StepLog.ended).between(min(done, before), before)
    expired = update(StepLog).values(transcript=EXPIRED, readable="", lines_cut=0)
    session.exec(expired.where(old, col(StepLog.transcript) != ""))
    session.exec(delete(LiveStep).where(col(LiveStep.started) < before))
    facts.put(session, "expired", before.isoformat())


def tidy_node(engine: Engine) -> None:
    """Clear what a crash left on this machine, and the caches that nothing has used for a month."""
    sweep()
    clear_abandoned(engine.state / "work")
    in_use = set()
    for loop in engine.config().loops.values():
        in_use |= {engine.remote(repo).mirror for repo in loop.repo}
    for cache in ("mirrors", "setups", "scans"):
        for path in set(engine.state.glob(f"{cache}/*")) - in_use:
            with suppress(FileNotFoundError):
                if time.time() - path.stat().st_mtime > CACHE_SECONDS:
                    tree.remove(path)
