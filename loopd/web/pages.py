"""What each page shows."""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from functools import partial

from sqlalchemy import bindparam
from sqlmodel import col, func, select

from loopd.engine.gate import quorum
from loopd.engine.queries import briefing, history, stats, status, steps
from loopd.engine.queries.loops import loop_statuses
from loopd.engine.state import budgets
from loopd.engine.state.runs import find as find_run
from loopd.errors import LoopdError
from loopd.lessons.recurring import lessons as recurring
from loopd.lessons.recurring import ungrouped
from loopd.store.tables import Remark, Spend, StepLog, Tick
from loopd.store.words import ENDED, LIVE
from loopd.web import diff, evals, findings
from loopd.web.page_request import Page, PageRequest, View

WAITING_SHOWN, TICKS_SHOWN, DAYS_SHOWN = 6, 20, 14
WORST_FIRST = ("broken", "failing", "paused", "ok")
_TICKS = (
    select(Tick.state, Tick.findings).where(Tick.loop == bindparam("loop")).order_by(col(Tick.due).desc())
)


def overview(request: PageRequest) -> Page:
    found, words = status.status(request.engine), request.given.get("q", "").casefold()
    matching = [each for each in found.loops if words in f"{each.name} {each.description}".casefold()]
    loops = request.window(sorted(matching, key=lambda each: WORST_FIRST.index(each.health)))
    # The status already tells of the files, the loops and Slack.
    faults = [
        cause
        for part, cause in request.health().items()
        if cause and part not in ("config", "loops", "slack")
    ]
    return Page(
        "overview",
        status=found,
        waiting=status.pending(request.engine, WAITING_SHOWN),
        troubles=[*faults, *found.warnings, *map(str, found.errors)],
        tally=Counter(each.health for each in found.loops),
        loops=loops,
        ticks={each.name: _last_ticks(request, each.name) for each in loops},
        days=_days(request, budgets.OVERALL),
    )


def _last_ticks(request: PageRequest, name: str) -> Sequence[object]:
    return request.session.connection().execute(_TICKS.limit(TICKS_SHOWN), {"loop": name}).all()[::-1]


def _days(request: PageRequest, name: str) -> list[Spend]:
    today = budgets.today(request.config)
    days = [str(today - timedelta(back)) for back in reversed(range(DAYS_SHOWN))]
    rows = request.session.exec(select(Spend).where(col(Spend.day).in_(days), Spend.loop == name))
    spent = {each.day: each for each in rows}
    return [spent.get(day) or Spend(day=day, loop=name) for day in days]


def loop(request: PageRequest) -> Page:
    name = request.given["loop"]
    statuses = loop_statuses(request.session, request.config)
    found = next((each for each in statuses if each.name == name), None)
    if found is None:
        history.require_loop(request.session, name)
    ticks = select(Tick).where(Tick.loop == name).order_by(col(Tick.due).desc())
    return Page(
        "loop",
        name=name,
        spec=request.config.loops.get(name),
        status=found,
        worth=stats.recent(request.session, name).get(name),
        worth_days=stats.RECENT.days,
        ticks=request.session.exec(ticks.offset(request.offset).limit(request.rows + 1)).all(),
        runs=history.recent_runs(request.session, name, None, 5),
        days=_days(request, name),
    )


def runs(request: PageRequest) -> Page:
    state = request.state(*LIVE, *ENDED)
    rows = history.recent_runs(request.session, request.loop, state, request.rows + 1, request.offset)
    return Page("runs", runs=rows, state=state, states=[*LIVE, *ENDED])


def run(request: PageRequest) -> Page:
    story = history.story(request.session, request.given["id"])
    last = story.proposals[-1] if story.proposals else None
    waiting = [
        status.Pending(each, story.run, quorum.tally(request.config.settings, each.domains, votes))
        for each, votes in story.approvals
        if each.state == "pending"
    ]
    told = briefing.of_story(request.session, request.config, story)
    files = diff.files(story.diff, last.hits if last else [])
    live = steps.of_run(request.session, story.run.id, [each.id for each in story.steps])
    return Page(
        "run",
        story=story,
        run=story.run,
        last=last,
        waiting=waiting,
        still_may=partial(quorum.still_may, request.config.settings, story.run),
        files=files,
        told=told,
        steps=[*map(steps.ended, story.steps), *live],
        is_live=story.run.state in LIVE,
    )


def whole_diff(request: PageRequest) -> str:
    return history.story(request.session, request.given["id"]).diff


def whole_step(request: PageRequest) -> str:
    return steps.ended(_step_log(request)).text


def whole_transcript(request: PageRequest) -> str:
    return _step_log(request).transcript


def _step_log(request: PageRequest) -> StepLog:
    run_id = find_run(request.session, request.given["id"]).id
    step = request.session.get(StepLog, int(request.given["step"]))
    if step is None or step.run_id != run_id:
        raise LoopdError(f"Run {run_id} has no such step.")
    return step


def lessons(request: PageRequest) -> Page:
    """Grouping is slow on a long history, so it is done again only after a new remark or rule."""
    waiting = ungrouped(request.session, request.config)
    latest = request.session.exec(select(func.max(Remark.id))).one()
    inputs = latest, waiting, request.config.policy.hash
    seen, found = request.memory.get("lessons", (None, []))
    if seen != inputs:
        found = recurring(request.session, request.config)
        request.memory["lessons"] = inputs, found
    return Page("lessons", lessons=request.window(found), waiting=waiting)


def missing(_: PageRequest) -> Page:
    raise LoopdError("There is no page at this address.")


ROUTES: dict[str, View] = {
    "/": overview,
    "/loops/{loop}": loop,
    "/runs": runs,
    "/runs/{id}": run,
    "/runs/{id}/diff": whole_diff,
    "/runs/{id}/steps/{step:[0-9]{1,9}}": whole_transcript,
    "/runs/{id}/steps/{step:[0-9]{1,9}}/readable": whole_step,
    "/findings": findings.listing,
    "/findings/{id:[0-9]{1,9}}": findings.one,
    "/evals": evals.suites,
    "/evals/{suite}": evals.suite,
    "/evals/{suite}/{evaluation}": evals.evaluation,
    "/trials/{trial}": evals.trial,
    "/lessons": lessons,
    "/{rest:.*}": missing,
}
