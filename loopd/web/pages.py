"""What each page shows."""

from collections import Counter
from collections.abc import Sequence
from datetime import date, timedelta

from sqlalchemy import bindparam
from sqlmodel import col, func, select

from loopd.engine import control
from loopd.engine.gate import quorum
from loopd.engine.queries import history, status
from loopd.engine.state import budgets
from loopd.errors import LoopdError
from loopd.lessons.recurring import lessons as recurring
from loopd.store.tables import ENDED, LIVE, Remark, Spend, StepLog, Tick
from loopd.web import diff, evals
from loopd.web.visit import Page, View, Visit

WAITING_SHOWN, TICKS_SHOWN, DAYS_SHOWN = 6, 20, 14
WORST_FIRST = ("broken", "failing", "paused", "ok")
_TICKS = (
    select(Tick.state, Tick.findings).where(Tick.loop == bindparam("loop")).order_by(col(Tick.due).desc())
)


def overview(visit: Visit) -> Page:
    found, words = status.status(visit.engine), visit.given.get("q", "").casefold()
    matching = [each for each in found.loops if words in f"{each.name} {each.description}".casefold()]
    loops = visit.window(sorted(matching, key=lambda each: WORST_FIRST.index(each.health)))
    # The status already tells of the files and of Slack.
    faults = [cause for part, cause in visit.health().items() if cause and part not in ("config", "slack")]
    return Page(
        "overview",
        status=found,
        waiting=status.pending(visit.engine, WAITING_SHOWN),
        troubles=[*faults, *found.warnings, *map(str, found.errors)],
        tally=Counter(each.health for each in found.loops),
        loops=loops,
        ticks={each.name: _last_ticks(visit, each.name) for each in loops},
        days=_days(visit, budgets.OVERALL),
    )


def _last_ticks(visit: Visit, name: str) -> Sequence[object]:
    return visit.session.connection().execute(_TICKS.limit(TICKS_SHOWN), {"loop": name}).all()[::-1]


def _days(visit: Visit, name: str) -> list[Spend]:
    today = date.fromisoformat(budgets.today(visit.config))
    days = [str(today - timedelta(back)) for back in reversed(range(DAYS_SHOWN))]
    rows = visit.session.exec(select(Spend).where(col(Spend.day).in_(days), Spend.loop == name))
    spent = {each.day: each for each in rows}
    return [spent.get(day) or Spend(day=day, loop=name) for day in days]


def loop(visit: Visit) -> Page:
    name = visit.loop
    ticks = select(Tick).where(Tick.loop == name).order_by(col(Tick.due).desc())
    return Page(
        "loop",
        name=name,
        spec=visit.config.loops.get(name),
        status=next((each for each in status.status(visit.engine).loops if each.name == name), None),
        ticks=visit.session.exec(ticks.offset(visit.offset).limit(visit.rows + 1)).all(),
        runs=history.recent_runs(visit.session, name, None, 5),
        days=_days(visit, name),
    )


def runs(visit: Visit) -> Page:
    state = visit.state(*LIVE, *ENDED)
    rows = history.recent_runs(visit.session, visit.loop, state, visit.rows + 1, visit.offset)
    return Page("runs", runs=rows, state=state, states=[*LIVE, *ENDED])


def run(visit: Visit) -> Page:
    story = history.story(visit.session, visit.given["id"])
    last = story.proposals[-1] if story.proposals else None
    waiting = [
        status.Pending(each, story.run, quorum.tally(visit.config.settings, each.domains, votes))
        for each, votes in story.approvals
        if each.state == "pending"
    ]
    files = diff.files(story.diff, last.hits if last else [])
    return Page("run", story=story, run=story.run, last=last, waiting=waiting, files=files)


def whole_diff(visit: Visit) -> str:
    return history.story(visit.session, visit.given["id"]).diff


def whole_transcript(visit: Visit) -> str:
    run_id = control.find_run(visit.session, visit.given["id"]).id
    step = visit.session.get(StepLog, int(visit.given["step"]))
    if step is None or step.run_id != run_id:
        raise LoopdError(f"Run {run_id} has no such step.")
    return step.transcript


def findings(visit: Visit) -> Page:
    state = visit.state("open", "closed") or "open"
    rows = history.recent_findings(visit.session, visit.loop, state, visit.rows + 1, visit.offset)
    return Page("findings", findings=rows, state=state)


def lessons(visit: Visit) -> Page:
    """Grouping is slow on a long history, so it is done again only after a new remark or rule."""
    inputs = visit.session.exec(select(func.max(Remark.id))).one(), visit.config.policy.hash
    seen, found = visit.memory.get("lessons", (None, []))
    if seen != inputs:
        found = recurring(visit.session, visit.config)
        visit.memory["lessons"] = inputs, found
    return Page("lessons", lessons=visit.window(found))


def missing(_: Visit) -> Page:
    raise LoopdError("There is no page at this address.")


ROUTES: dict[str, View] = {
    "/": overview,
    "/loops/{loop}": loop,
    "/runs": runs,
    "/runs/{id}": run,
    "/runs/{id}/diff": whole_diff,
    "/runs/{id}/steps/{step:[0-9]{1,9}}": whole_transcript,
    "/findings": findings,
    "/evals": evals.suites,
    "/evals/{suite}": evals.suite,
    "/lessons": lessons,
    "/{rest:.*}": missing,
}
