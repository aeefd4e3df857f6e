"""findings, dismiss and reopen."""

from collections import defaultdict
from datetime import datetime
from pathlib import Path
from typing import Any, get_args

import click
from sqlmodel import Session

from loopd.cli.history import chosen_limit, limit_option, mention_rest
from loopd.cli.output import ago, json_option, print_json, say, table
from loopd.clock import now
from loopd.config.folder import Config
from loopd.config.severity import SEVERITIES
from loopd.engine.context import Engine
from loopd.engine.queries import findings as queries
from loopd.engine.queries import history, next_steps
from loopd.engine.queries.next_steps import NextStep
from loopd.engine.state.findings import how_it_closed
from loopd.store.tables import Finding
from loopd.store.words import DismissedAs, Resolution
from loopd.text import one_line

COUNTS_SHOWN = 8

_FIELDS = (
    *("id", "loop", "key", "state", "title", "repo", "revision", "rule", "scanner_rule", "severity"),
    *("opened", "closed", "resolution", "dismissed_as", "resolved_by", "reason", "until"),
    *("quiet", "last_run", "data"),
)

finding_argument = click.argument("finding_id", metavar="ID", type=click.IntRange(1, 2**31 - 1))


@click.command("findings")
@click.argument("loop", default="")
@click.option("--state", type=click.Choice(["open", "closed"]))
@click.option("--repo", default="", help="Its path or URL, or the end of that.")
@click.option("--rule", default="", help="A catalogue entry, or a scanner's own rule.")
@click.option("--severity", type=click.Choice(SEVERITIES))
@click.option("--resolution", type=click.Choice(get_args(Resolution)))
@click.option(
    "--search", "words", default="", metavar="WORDS", help="In the title, key, repository or reason."
)
@limit_option
@json_option
@click.pass_obj
def findings_command(
    root: Path, /, state: str | None, limit: int | None, as_json: bool, **filters: str
) -> None:
    """List every open finding with its next step, worst first, and the latest closed ones."""
    limit = chosen_limit(limit, as_json)
    chosen = queries.Filter(**filters)
    engine = Engine(root)
    with engine.db.read() as session:
        history.require_loop(session, chosen.loop)
        config = engine.config(session)
        still_open = queries.listing(session, config, "open", chosen)
        opened = still_open.rows() if state != "closed" else []
        closed = queries.listing(session, config, "closed", chosen).rows(limit) if state != "open" else []
        if as_json:
            print_json(_as_json(session, config, opened + closed))
        else:
            steps = next_steps.of_findings(session, config, opened)
            _print_table(config, opened + closed, steps)
            _print_next_steps(opened, steps)
            if opened:
                _print_counts(still_open, len(opened))
    mention_rest(len(closed), limit)


def _as_json(session: Session, config: Config, found: list[Finding]) -> list[dict[str, Any]]:
    steps = next_steps.of_findings(session, config, found)
    rows = []
    for finding in found:
        row = {name: getattr(finding, name) for name in _FIELDS}
        row |= {"due": queries.deadline(config, finding), "next": None, "next_kind": None}
        if step := steps.get(finding.id):
            row |= {"next": step.sentence, "next_kind": step.kind}
        rows.append(row)
    return rows


def _print_table(config: Config, found: list[Finding], steps: dict[int, NextStep]) -> None:
    rows = []
    for each in found:
        due = queries.deadline(config, each)
        cells = {
            "id": each.id,
            "severity": each.severity,
            "loop": each.loop,
            "rule": each.rule,
            "finding": each.title,
            "state": "overdue" if due and due < now() else each.resolution or each.state,
            "next": steps[each.id].kind if each.id in steps else "",
            "opened": ago(each.opened),
            "last run": each.last_run or "",
            "repo": each.repo,
        }
        rows.append(cells)
    headers = [name for name in rows[0] if any(row[name] for row in rows)] if rows else []
    # One repository's address on every line would only crowd the rest.
    if len({each.repo for each in found}) == 1 and "repo" in headers:
        headers.remove("repo")
    table(headers, ([row[name] for name in headers] for row in rows), "No findings.")


def _print_next_steps(opened: list[Finding], steps: dict[int, NextStep]) -> None:
    """Findings that wait for the same thing share a sentence."""
    titles: dict[tuple[str, str], list[str]] = defaultdict(list)
    for each in opened:
        if each.id in steps:
            titles[each.loop, steps[each.id].sentence].append(each.title)
    if titles:
        say()
    for (loop, sentence), (first, *others) in titles.items():
        more = f" and {len(others):,} more" if others else ""
        say(f"{loop}: {one_line(first, 60)}{more}", bold=True)
        say(f"  {sentence}")


def _print_counts(still_open: queries.Listing, total: int) -> None:
    say(f"\n{total:,} open", bold=True)
    for column in ("severity", "rule", "repo"):
        counts = [f"{count:,} {value}" for value, count in still_open.counts(column).items()]
        if len(counts) > COUNTS_SHOWN:
            counts[COUNTS_SHOWN:] = ["…"]
        if counts:
            say(f"  By {column}: {', '.join(counts)}")


@click.command("dismiss")
@finding_argument
@click.option(
    "--as", "kind", type=click.Choice(get_args(DismissedAs)), required=True, help="rotated: a secret."
)
@click.option("--reason", required=True, help="Why, for the audit log.")
@click.option(
    "--until",
    type=click.DateTime(["%Y-%m-%d"]),
    metavar="DATE",
    help="Its last day, in UTC. Then it reopens.",
)
@json_option
@click.pass_obj
def dismiss_command(
    root: Path, finding_id: int, kind: DismissedAs, reason: str, until: datetime | None, as_json: bool
) -> None:
    """Settle one finding, as an approver. A run that is at work on it is cancelled."""
    from loopd.cli import session as here
    from loopd.engine.detect import triage

    engine, config = here.open_engine(root)
    dismissal = triage.Dismissal(kind, reason, until.date() if until else None)
    _tell(engine, triage.dismiss(engine, finding_id, here.voter(engine, config), dismissal), as_json)


@click.command("reopen")
@finding_argument
@json_option
@click.pass_obj
def reopen_command(root: Path, finding_id: int, as_json: bool) -> None:
    """Take a dismissal back, as an approver."""
    from loopd.cli import session as here
    from loopd.engine.detect import triage

    engine, config = here.open_engine(root)
    _tell(engine, triage.reopen(engine, finding_id, here.voter(engine, config)), as_json)


def _tell(engine: Engine, finding: Finding, as_json: bool) -> None:
    with engine.db.read() as session:
        [row] = _as_json(session, engine.config(session), [finding])
    if as_json:
        print_json(row)
    else:
        say(f"Finding {finding.id}: {finding.title}", bold=True)
        say(how_it_closed(finding) or f"It is open again. {row['next']}")
