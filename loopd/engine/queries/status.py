"""How things stand, for the command line, Slack and the dashboard."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

from sqlalchemy.orm import aliased
from sqlmodel import Session, col, func, select

from loopd.clock import now
from loopd.config import schedule
from loopd.config.folder import Config
from loopd.engine.context import Engine
from loopd.engine.gate import quorum
from loopd.engine.state import budgets, nodes
from loopd.errors import Problem
from loopd.git.remote import Remote
from loopd.store import facts
from loopd.store.tables import Approval, Fact, Finding, LoopState, Notice, Run, Spend, Tick, Vote


@dataclass(frozen=True)
class LoopStatus:
    name: str
    description: str
    health: str
    """ok, paused, failing or broken (its file is)."""
    detail: str
    schedule: str | None
    next: datetime | None
    last_tick: datetime | None
    last_result: str
    open_runs: int
    open_findings: int
    runs_today: int
    tokens_today: int


@dataclass(frozen=True)
class Status:
    daemons: int
    paused: bool
    loops: list[LoopStatus]
    errors: list[Problem]
    warnings: list[str]
    """Whatever else keeps a safeguard or a message from working."""
    approvals: int
    spend: Spend


@dataclass(frozen=True)
class Pending:
    approval: Approval
    run: Run
    needs: list[quorum.Need]


def status(engine: Engine) -> Status:
    daemons = len(nodes.alive(engine))
    with engine.db.read() as session:
        config, paused = engine.config(session), bool(facts.get(session, "paused"))
        waiting = session.exec(select(func.count()).where(Approval.state == "pending")).one()
        spend = budgets.spent(session, config, budgets.OVERALL)
        loops, warnings = _loops(session, config, paused), _warnings(session, config)
    return Status(daemons, paused, loops, config.problems, warnings, waiting, spend)


def pending(engine: Engine, limit: int | None = None) -> list[Pending]:
    with engine.db.read() as session:
        settings = engine.config(session).settings
        waiting = select(Approval, Run).where(Approval.state == "pending", Run.id == Approval.run_id)
        rows = session.exec(waiting.order_by(col(Approval.created)).limit(limit)).all()
        votes = defaultdict(list)
        cast = select(Vote).where(Vote.approval_id == Approval.id, Approval.state == "pending")
        for vote in session.exec(cast.order_by(col(Vote.id))):
            votes[vote.approval_id].append(vote)
    return [Pending(each, run, quorum.tally(settings, each.domains, votes[each.id])) for each, run in rows]


def _loops(session: Session, config: Config, all_paused: bool) -> list[LoopStatus]:
    states = {each.name: each for each in session.exec(select(LoopState))}
    runs = _count_by(session, Run.loop, col(Run.open))
    found = _count_by(session, Finding.loop, Finding.state == "open")
    today = select(Spend).where(Spend.day == budgets.today(config))
    spends = {each.loop: each for each in session.exec(today)}
    ticks = _last_ticks(session)
    broken = {
        Path(each.file).stem: str(each) for each in config.problems if not each.file.startswith("policies/")
    }
    upcoming = cache(lambda text, zone: next(schedule.due_times(text, zone, now()), None))
    rows = []
    for name, loop in sorted(config.loops.items()):
        state, spend = states.get(name) or LoopState(name=name), spends.get(name)
        trouble = state.tick_trouble or state.run_trouble
        signs = {"broken": name in broken, "paused": all_paused or state.paused, "failing": trouble}
        due, result, note = ticks.get(name, (None, "", ""))
        rows.append(
            LoopStatus(
                name=name,
                description=loop.description,
                health=next((word for word, shows in signs.items() if shows), "ok"),
                detail=broken.get(name) or trouble or note,
                schedule=loop.schedule,
                next=upcoming(loop.schedule, config.zone(loop)) if loop.schedule else None,
                last_tick=due,
                last_result=result,
                open_runs=runs.get(name, 0),
                open_findings=found.get(name, 0),
                runs_today=spend.runs if spend else 0,
                tokens_today=spend.tokens if spend else 0,
            )
        )
    return rows


def _count_by(session: Session, loop: Any, wanted: Any) -> dict[str, int]:
    return dict(session.exec(select(loop, func.count()).where(wanted).group_by(loop)).all())


def _last_ticks(session: Session) -> dict[str, tuple[datetime, str, str]]:
    each = aliased(Tick)
    latest = select(each.id).where(each.loop == LoopState.name).order_by(col(each.due).desc()).limit(1)
    ids = select(latest.correlate(LoopState).scalar_subquery()).select_from(LoopState)
    rows = session.exec(select(Tick.loop, Tick.due, Tick.state, Tick.detail).where(col(Tick.id).in_(ids)))
    return {loop: (due, state, detail) for loop, due, state, detail in rows}


def _warnings(session: Session, config: Config) -> list[str]:
    warnings = ["Nothing runs or lands until the policy and settings are fixed."] * bool(config.blockers)
    if config.settings.slack:
        warnings += [f"Slack: {cause}" for cause in facts.get(session, "slack", {}).values() if cause]
        if unsent := session.exec(select(func.count()).select_from(Notice)).one():
            warnings.append(f"Slack: {unsent:,} not yet delivered.")
    warnings += filter(None, [facts.get(session, "dashboard")])
    warnings += _unread_rules(session, config)
    expired = [each for each in config.policy.exceptions if not each.live]
    return warnings + [
        f"The exception for {each.rule} ({each.owner}) expired on {each.expires}." for each in expired
    ]


def _unread_rules(session: Session, config: Config) -> list[str]:
    """What the last proofs found, for the agents and repositories that loops still have."""
    found = []
    for fact in session.exec(select(Fact).where(col(Fact.name).startswith("proof:"))):
        _, name, agent, url = fact.name.split(":", 3)
        if fact.value["problems"] and (loop := config.loops.get(name)):
            urls = [Remote.at(repo, config.root, config.root).url for repo in loop.repo]
            if url in urls and any(step.agent == agent for step in loop.agent_steps):
                found += [f"{name}: {problem}" for problem in fact.value["problems"].values()]
    return found
