"""The pages on evals."""

from typing import Any, NamedTuple

from sqlmodel import col, select

from loopd.errors import LoopdError, choices
from loopd.store.eval_tables import Evaluation
from loopd.web.page_request import Page, PageRequest

SUITES_SHOWN, CHARTED = 8, 24
# A smoke test is one trial of one fixture, and a proof has no worker. Neither is a rate.
_MEASURED = Evaluation.verdict != "", col(Evaluation.mode).not_in(["smoke", "prove"])


class Suite(NamedTuple):
    name: str
    points: list[Any]
    """Its latest evaluations, oldest first: started, mode, verdict, and each variant's totals."""
    variants: list[str]
    """The newest evaluation's come first."""


def suites(request: PageRequest) -> Page:
    request.rows = SUITES_SHOWN
    return Page("evals", suites=[_suite(request, name) for name in request.window(_names(request))])


def suite(request: PageRequest) -> Page:
    name = request.given["suite"]
    newest = select(Evaluation).where(Evaluation.suite == name, *_MEASURED)
    latest = request.session.exec(newest.order_by(col(Evaluation.started).desc()).limit(1)).first()
    if latest is None:
        raise LoopdError(f"No suite named {name} has been measured here. {choices(name, _names(request))}")
    fixtures: dict[str, dict[str, Any]] = {}
    for result in latest.report["results"]:
        fixtures.setdefault(result["fixture"], {})[result["variant"]] = result
    return Page("suite", suite=_suite(request, name), report=latest.report, fixtures=list(fixtures.items()))


def _names(request: PageRequest) -> list[str]:
    return sorted(request.session.exec(select(Evaluation.suite).where(*_MEASURED).distinct()))


def _suite(request: PageRequest, name: str) -> Suite:
    latest = select(Evaluation.id).where(Evaluation.suite == name, *_MEASURED)
    latest = latest.order_by(col(Evaluation.started).desc()).limit(CHARTED)
    totals = col(Evaluation.report)["variants"].label("variants")
    query = select(Evaluation.started, Evaluation.mode, Evaluation.verdict, totals)
    rows = request.session.exec(query.where(col(Evaluation.id).in_(latest)))
    points = sorted(rows, key=lambda row: row[0])
    return Suite(name, points, list({each["variant"]: None for row in points[::-1] for each in row[3]}))
