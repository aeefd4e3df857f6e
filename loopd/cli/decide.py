"""approvals, approve, reject and revise."""

import sys
from pathlib import Path
from typing import Literal

import click

from loopd.cli import session as here
from loopd.cli.history import run_json
from loopd.cli.output import ago, json_option, print_json, say, table
from loopd.engine.context import Engine
from loopd.engine.gate import decisions
from loopd.engine.queries import status
from loopd.store.words import Choice

approval_argument = click.argument("approval_id", metavar="ID")


@click.command("approvals")
@json_option
@click.pass_obj
def approvals_command(root: Path, as_json: bool) -> None:
    """List what waits for a person."""
    waiting = status.pending(Engine(root))
    if as_json:
        print_json([_json(each) for each in waiting])
        return
    headers = ["id", "loop", "finding", "reason", "approved", "expires"]
    table(headers, map(_row, waiting), "Nothing waits for a person.")
    if waiting:
        hint = "`loopd show ID` shows one. Then `approve ID`, `reject ID` or `revise ID --reason TEXT`."
        say(f"\n{hint}", dim=True)


def _row(pending: status.Pending) -> tuple[str, ...]:
    approval, run, needs = pending.approval, pending.run, ", ".join(map(str, pending.needs))
    return approval.id, run.loop, run.title, approval.reason, needs, ago(approval.expires)


def _json(pending: status.Pending) -> dict[str, object]:
    approval, run = pending.approval, pending.run
    own = approval.model_dump(include={"reason", "why", "domains", "digest", "created", "expires"})
    needs = [
        {"domain": each.domain, "quorum": each.quorum, "approved_by": each.approved_by}
        for each in pending.needs
    ]
    return {"id": approval.id, "run": run.id, "loop": run.loop, "finding": run.finding, **own, "needs": needs}


@click.command("approve")
@approval_argument
@click.option("--reason", default="", help="A note for the audit log.")
@click.option(
    "--outcome",
    type=click.Choice(["done", "again"]),
    help="For an unknown-outcome: it took effect, or run it again.",
)
@json_option
@click.pass_obj
def approve_command(
    root: Path, approval_id: str, reason: str, outcome: Literal["done", "again"] | None, as_json: bool
) -> None:
    """Approve a proposal. With no daemon up, the run is carried on here."""
    _decide(root, approval_id, outcome or "approve", reason, as_json)


@click.command("reject")
@approval_argument
@click.option("--reason", default="", help="Why. Reasons that recur become lessons.")
@json_option
@click.pass_obj
def reject_command(root: Path, approval_id: str, reason: str, as_json: bool) -> None:
    """Reject a proposal, or abandon an unknown-outcome. Its finding stays quiet until `loopd retry`."""
    _decide(root, approval_id, "reject", reason, as_json)


@click.command("revise")
@approval_argument
@click.option("--reason", required=True, help="What the worker should change.")
@json_option
@click.pass_obj
def revise_command(root: Path, approval_id: str, reason: str, as_json: bool) -> None:
    """Send a proposal back to the worker for another attempt."""
    _decide(root, approval_id, "revise", reason, as_json)


def _decide(root: Path, approval_id: str, choice: Choice, reason: str, as_json: bool) -> None:
    engine, config = here.open_engine(root)
    voter = here.voter(engine, config)
    decision = decisions.decide(engine, approval_id, voter, choice, reason, here.directory(config))
    if not as_json:
        say(decision.message)
    run = here.carry_run_on(engine, decision.run_id)
    if as_json:
        print_json({"id": approval_id, "message": decision.message, "run": run_json(run)})
    else:
        here.tell_outcome(run)
    sys.exit(here.exit_code([run]))
