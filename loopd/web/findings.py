"""The list of findings, and each one's page."""

from typing import get_args

from sqlmodel import col, select

from loopd.config.severity import SEVERITIES
from loopd.engine.queries import findings as queries
from loopd.engine.queries import next_steps
from loopd.engine.state.findings import find, how_it_closed
from loopd.errors import LoopdError, choices
from loopd.store.tables import Run
from loopd.store.words import Resolution
from loopd.web.page_request import Page, PageRequest

RUNS_SHOWN = 20


def listing(request: PageRequest) -> Page:
    state = request.state("open", "closed") or "open"
    chosen = queries.Filter(
        loop=request.loop,
        repo=request.given.get("repo", ""),
        rule=request.given.get("rule", ""),
        severity=_word(request, "severity", SEVERITIES),
        resolution=_word(request, "resolution", get_args(Resolution)),
        words=request.given.get("q", ""),
    )
    session = request.session
    found = queries.listing(session, request.config, state, chosen)
    rows = found.rows(request.rows + 1, request.offset)
    counts = {column: found.alternatives(column) for column in ("severity", "resolution", "rule", "repo")}
    return Page(
        "findings",
        findings=rows,
        state=state,
        counts=counts,
        is_filtered=chosen != queries.Filter(loop=chosen.loop),
        next_steps=next_steps.of_findings(session, request.config, rows),
        deadlines={each.id: queries.deadline(request.config, each) for each in rows},
        how_it_closed=how_it_closed,
    )


def _word(request: PageRequest, name: str, known: tuple[str, ...]) -> str:
    word = request.given.get(name, "")
    if word and word not in known:
        raise LoopdError(f"There is no {name} {word}. {choices(word, known)}")
    return word


def one(request: PageRequest) -> Page:
    session = request.session
    finding = find(session, int(request.given["id"]))
    runs = select(Run).where(Run.loop == finding.loop, Run.finding_id == finding.id)
    return Page(
        "finding",
        finding=finding,
        entry=request.config.policy.catalogue.get(finding.rule),
        step=next_steps.of_findings(session, request.config, [finding]).get(finding.id),
        due=queries.deadline(request.config, finding),
        ending=how_it_closed(finding),
        events=queries.events(session, finding),
        runs=session.exec(runs.order_by(col(Run.created).desc()).limit(RUNS_SHOWN)).all(),
    )
