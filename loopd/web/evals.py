"""The pages on evals."""

from typing import Any, NamedTuple

from sqlmodel import col, select

from loopd.errors import LoopdError, choices
from loopd.store.eval_tables import Evaluation
from loopd.web.visit import Page, Visit

SUITES_SHOWN, CHARTED = 8, 24
# A smoke test is one trial of one fixture, which is no rate.
_MEASURED = Evaluation.verdict != "", Evaluation.mode != "smoke"


class Suite(NamedTuple):
    name: str
    points: list[Any]
    """Its latest evaluations, oldest first: started, mode, verdict, and each variant's totals."""
    variants: list[str]
    """The newest evaluation's come first."""


def suites(visit: Visit) -> Page:
    visit.rows = SUITES_SHOWN
    return Page("evals", suites=[_suite(visit, name) for name in visit.window(_names(visit))])


def suite(visit: Visit) -> Page:
    name = visit.given["suite"]
    newest = select(Evaluation).where(Evaluation.suite == name, *_MEASURED)
    latest = visit.session.exec(newest.order_by(col(Evaluation.started).desc()).limit(1)).first()
    if latest is None:
        raise LoopdError(f"No suite named {name} has been measured here. {choices(name, _names(visit))}")
    fixtures: dict[str, dict[str, Any]] = {}
    for result in latest.report["results"]:
        fixtures.setdefault(result["fixture"], {})[result["variant"]] = result
    return Page("suite", suite=_suite(visit, name), report=latest.report, fixtures=list(fixtures.items()))


def _names(visit: Visit) -> list[str]:
    return sorted(visit.session.exec(select(Evaluation.suite).where(*_MEASURED).distinct()))


def _suite(visit: Visit, name: str) -> Suite:
    latest = select(Evaluation.id).where(Evaluation.suite == name, *_MEASURED)
    latest = latest.order_by(col(Evaluation.started).desc()).limit(CHARTED)
    totals = col(Evaluation.report)["variants"].label("variants")
    query = select(Evaluation.started, Evaluation.mode, Evaluation.verdict, totals)
    rows = visit.session.exec(query.where(col(Evaluation.id).in_(latest)))
    points = sorted(rows, key=lambda row: row[0])
    return Suite(name, points, list({each["variant"]: None for row in points[::-1] for each in row[3]}))
