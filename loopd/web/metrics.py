"""/metrics. It is read from the database at each scrape, so a restart resets nothing."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, get_args

from sqlmodel import col, func, select

from loopd.clock import now
from loopd.engine.queries import stats, status
from loopd.engine.queries.loops import LoopStatus
from loopd.engine.queries.next_steps import Kind
from loopd.engine.queries.stats import LoopStats
from loopd.store.tables import Approval, Job, Run
from loopd.store.words import ENDED, LIVE
from loopd.web.page_request import PageRequest

if TYPE_CHECKING:
    from prometheus_client import Metric

Value = float | datetime | None
_WORTH = [
    "runs",
    *stats.OUTCOMES,
    "verified",
    "first_attempt_passes",
    "dollars",
    "dollars_per_landed",
    "median_decision_seconds",
]


def exposition(request: PageRequest) -> str:
    from prometheus_client import ProcessCollector, generate_latest

    return (generate_latest(_Scrape(request)) + generate_latest(ProcessCollector(registry=None))).decode()


class _Scrape:
    def __init__(self, request: PageRequest) -> None:
        self.request = request

    def collect(self) -> Iterator["Metric"]:
        problems = self.request.health()
        working = {part: not cause for part, cause in problems.items()}
        yield _metric("healthy", "1 if this part of the daemon works.", working, "part")
        if not problems.get("database"):
            found = status.status(self.request.engine)
            yield from _overall(self.request, found)
            yield from _by_loop(found.loops)
            yield from _worth(list(stats.recent(self.request.session).values()))


def _overall(request: PageRequest, found: status.Status) -> Iterator["Metric"]:
    session = request.session
    runs = dict(session.exec(select(Run.state, func.count()).group_by(Run.state)).all())
    created = select(Approval.created).where(Approval.state == "pending").order_by(col(Approval.created))
    oldest = session.exec(created.limit(1)).first()
    due = session.exec(select(func.count()).where(col(Job.not_before) <= now())).one()
    yield _metric("daemons", "Daemons that are up.", found.daemons)
    yield _metric("config_errors", "Problems in the folder's files.", len(found.errors))
    yield _metric("jobs_due", "Jobs that could start, and have not.", due)
    yield _metric("approvals_pending", "Approvals that wait for a person.", found.approvals)
    waited = (now() - oldest).total_seconds() if oldest else 0
    yield _metric("approval_longest_wait_seconds", "How long the oldest of them has waited.", waited)
    yield _metric("runs_live", "Runs that have not ended.", {s: runs.get(s, 0) for s in LIVE}, "state")
    yield _metric("runs_ended_total", "Runs that have ended.", {s: runs.get(s, 0) for s in ENDED}, "state")
    yield _metric("tokens_today", "Tokens spent today.", found.spend.tokens)
    yield _metric("tokens_per_day", "The limit on them.", request.config.settings.limits.tokens_per_day)
    yield _metric("cost_today_dollars", "Today's cost.", found.spend.cost)
    yield _metric("dollars_per_day", "The limit on it.", request.config.settings.limits.dollars_per_day)
    by_kind = {kind: sum(loop.next_steps.get(kind, 0) for loop in found.loops) for kind in get_args(Kind)}
    yield _metric("findings_open", "Open findings, by their next step.", by_kind, "next")


def _by_loop(loops: list[LoopStatus]) -> Iterator["Metric"]:
    for health in "failing", "broken", "paused":
        matching = {loop.name: loop.health == health for loop in loops}
        yield _metric(f"loop_{health}", f"1 if the loop is {health}.", matching, "loop")
    for name, key, about in (
        ("last_tick_timestamp_seconds", "last_tick", "When its latest tick was due."),
        ("next_tick_timestamp_seconds", "next", "When its next tick is due."),
        ("open_runs", "open_runs", "Runs that are live, or whose pull request is open."),
        ("open_findings", "open_findings", "Findings that are open."),
        ("runs_today", "runs_today", "Runs started today."),
        ("tokens_today", "tokens_today", "Tokens spent today."),
        ("cost_today_dollars", "dollars_today", "Today's cost."),
    ):
        yield _metric(f"loop_{name}", about, {loop.name: getattr(loop, key) for loop in loops}, "loop")


def _worth(loops: list[LoopStats]) -> Iterator["Metric"]:
    from prometheus_client.core import GaugeMetricFamily

    period = f"of the runs that started in the last {stats.RECENT.days} days"
    for key in _WORTH:
        values = {each.loop: getattr(each, key) for each in loops}
        yield _metric(f"loop_recent_{key}", f"`{key}` in `loopd stats`, {period}.", values, "loop")
    for label in "rule", "domain":
        about = f"How many this {label} stopped, {period}."
        metric = GaugeMetricFamily(f"loopd_loop_recent_stops_by_{label}", about, labels=["loop", label])
        for each in loops:
            for name, count in getattr(each, f"{label}s").items():
                metric.add_metric([each.loop, name], count)
        yield metric


def _metric(name: str, about: str, values: Value | Mapping[str, Value], label: str = "") -> "Metric":
    from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

    family = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    metric = family(f"loopd_{name}", about, labels=[label] if label else [])
    for key, value in values.items() if isinstance(values, Mapping) else [("", values)]:
        if value is not None:
            metric.add_metric([key], value.timestamp() if isinstance(value, datetime) else value)
    return metric
