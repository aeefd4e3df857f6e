"""The pages on evals: all suites, one suite, one evaluation, and one trial."""

from collections import defaultdict
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement
from sqlmodel import col, select

from loopd.agents.adapters import readable
from loopd.errors import LoopdError, choices
from loopd.evals import figures
from loopd.evals.report import Json, difference, rate_of
from loopd.policy.catalogue.entries import mask_secrets
from loopd.store.eval_tables import Evaluation, Trial
from loopd.text import clip, one_line
from loopd.web.page_request import Page, PageRequest

SUITES_SHOWN = 8
CHARTED = 24
MAX_LAID_OVER = 50
"""Partial evaluations since the last whole one."""
MAX_SHOWN = 200_000
"""Characters of a trial's diff, and of its transcript."""

# A smoke test is one trial of one fixture, and a proof has no worker. Neither is a rate.
_MEASURED = Evaluation.verdict != "", col(Evaluation.mode).not_in(["smoke", "prove"])
_WHOLE = ~col(Evaluation.partial)
_NEWEST_FIRST = col(Evaluation.started).desc()


class Suite(NamedTuple):
    name: str
    points: list[Any]
    """Its latest whole evaluations, oldest first, each with its variants' totals."""
    variants: list[str]
    """The newest one's come first."""
    newest: Any
    """Whole or not."""
    regressed: str | None
    """The id of the gate's last verdict, if that is a regression."""

    @property
    def verdict(self) -> str:
        return "regressed" if self.regressed else str((self.points or [self.newest])[-1].verdict)


class Entry(NamedTuple):
    """One fixture's result under one variant."""

    result: Json
    evaluation: Evaluation
    then: Json | None = None
    """The result that it is compared with."""
    change: Json | None = None


class Matrix(NamedTuple):
    variants: list[str]
    fixtures: list[tuple[str, dict[str, Entry]]]


def suites(request: PageRequest) -> Page:
    request.rows = SUITES_SHOWN
    return Page("evals", suites=[_suite(request, name) for name in request.window(_names(request))])


def suite(request: PageRequest) -> Page:
    name = request.given["suite"]
    known = _names(request)
    if name not in known:
        raise LoopdError(f"No suite named {name} has been measured here. {choices(name, known)}")
    summary = _suite(request, name)
    current = _current(request, summary)
    entries = [Entry(result, each) for each in current for result in each.report["results"]]
    return Page(
        "suite",
        suite=summary,
        latest=current[-1] if current else None,
        matrix=_matrix(entries),
        gate=request.session.get(Evaluation, summary.regressed) if summary.regressed else None,
        evaluations=_listed(request, name, limit=request.rows + 1, offset=request.offset),
    )


def evaluation(request: PageRequest) -> Page:
    shown = _evaluation(request, request.given["evaluation"])
    other = _evaluation(request, request.given["against"]) if request.given.get("against") else None
    earlier = {_key(each): each for each in other.report["results"]} if other else {}
    entries = [_compared(shown, each, earlier.pop(_key(each), None)) for each in shown.report["results"]]
    listed = select(Trial.id, Trial.fixture, Trial.variant, Trial.outcome).where(
        Trial.evaluation_id == shown.id
    )
    listed = listed.order_by(col(Trial.outcome) == "passed", Trial.fixture, Trial.variant, col(Trial.started))
    return Page(
        "evaluation",
        evaluation=shown,
        other=other,
        only_there=list(earlier),
        told=figures.told(shown) if shown.mode == "compare" else "",
        matrix=_matrix(entries),
        trials=request.session.exec(listed.limit(request.rows + 1).offset(request.offset)).all(),
        evaluations=_listed(request, shown.suite, Evaluation.id != shown.id, limit=CHARTED),
    )


def trial(request: PageRequest) -> Page:
    trial_id = one_line(request.given["trial"])
    found = request.session.get(Trial, trial_id)
    if found is None:
        raise LoopdError(
            f"There is no trial {trial_id}. Trials are kept for as long as keep_transcripts says."
        )
    texts = {
        "Diff": found.diff,
        "Transcript": readable(found.inputs.get("agent", ""), found.transcript),
        "Commands": "\n".join(found.record.get("commands", [])),
    }
    policy = request.config.policy
    return Page(
        "trial",
        trial=found,
        evaluation=request.session.get_one(Evaluation, found.evaluation_id),
        sections={
            title: clip(mask_secrets(text, policy), MAX_SHOWN) for title, text in texts.items() if text
        },
    )


def _names(request: PageRequest) -> list[str]:
    return sorted(request.session.exec(select(Evaluation.suite).where(*_MEASURED).distinct()))


def _evaluation(request: PageRequest, evaluation_id: str) -> Evaluation:
    suite = request.given["suite"]
    found = request.session.get(Evaluation, one_line(evaluation_id))
    if found is None or found.suite != suite or not found.verdict:
        raise LoopdError(f"{suite} has no evaluation {evaluation_id} that has ended.")
    return found


def _listed(
    request: PageRequest, name: str, *conditions: ColumnElement[bool] | bool, limit: int, offset: int = 0
) -> list[Any]:
    """Newest first, and of each report only its variants' totals."""
    ids = select(Evaluation.id).where(Evaluation.suite == name, *_MEASURED, *conditions)
    ids = ids.order_by(_NEWEST_FIRST).limit(limit).offset(offset)
    columns = [
        getattr(Evaluation, each) for each in ("id", "started", "mode", "verdict", "partial", "run_id")
    ]
    query = select(*columns, col(Evaluation.report)["variants"].label("variants"))  # type: ignore[call-overload]
    rows = request.session.exec(query.where(col(Evaluation.id).in_(ids)))
    return sorted(rows, key=lambda row: row.started, reverse=True)


def _suite(request: PageRequest, name: str) -> Suite:
    whole = _listed(request, name, _WHOLE, limit=CHARTED)
    variants = dict.fromkeys(each["variant"] for row in whole for each in row.variants)
    (newest,) = _listed(request, name, limit=1)
    judged = _listed(request, name, col(Evaluation.verdict).in_(["passed", "regressed"]), limit=1)
    regressed = next((each.id for each in judged if each.verdict == "regressed"), None)
    return Suite(name, whole[::-1], list(variants), newest, regressed)


def _current(request: PageRequest, suite: Suite) -> list[Evaluation]:
    """The last whole evaluation, and then the partial ones since. A proposal's rules are not the suite's."""
    query = select(Evaluation).where(Evaluation.suite == suite.name, *_MEASURED, Evaluation.mode != "compare")
    whole = []
    if suite.points:
        whole = [request.session.get_one(Evaluation, suite.points[-1].id)]
        query = query.where(Evaluation.started > whole[0].started)
    since = request.session.exec(query.order_by(_NEWEST_FIRST).limit(MAX_LAID_OVER)).all()
    return [*whole, *reversed(since)]


def _matrix(entries: list[Entry]) -> Matrix:
    """A later entry replaces an earlier, unless it has no graded trial."""
    fixtures: dict[str, dict[str, Entry]] = defaultdict(dict)
    for entry in entries:
        fixture, variant = _key(entry.result)
        if variant not in fixtures[fixture] or rate_of(entry.result).trials:
            fixtures[fixture][variant] = entry
    variants = dict.fromkeys(entry.result["variant"] for entry in entries)
    return Matrix(list(variants), list(fixtures.items()))


def _compared(evaluation: Evaluation, result: Json, then: Json | None) -> Entry:
    change = difference("then", [(rate_of(result), rate_of(then))]) if then else None
    return Entry(result, evaluation, then, change)


def _key(result: Json) -> tuple[str, str]:
    return result["fixture"], result["variant"]
