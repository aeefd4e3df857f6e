"""audit report, audit verify and audit export."""

import csv
import json
import re
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from loopd.audit import export, sheet
from loopd.audit.report import document as report
from loopd.audit.report import gaps
from loopd.cli import times
from loopd.cli.output import json_option, print_json, say
from loopd.engine.context import Engine, is_loopd_folder
from loopd.engine.queries import history
from loopd.engine.state import runs
from loopd.errors import Exit, LoopdError, Refused
from loopd.text import plural

_HTML = (".html", ".htm")


@click.group("audit")
def audit_command() -> None:
    """Report on the audit log, verify it, or export evidence from it."""


@audit_command.command("report")
@click.option(
    "--since", metavar="TIME", help="A day or an ISO time, in loopd's time zone. Default: the first."
)
@click.option(
    "--until", metavar="TIME", help="The last day, or the time at which the period ends. Default: now."
)
@click.option(
    "-o", "--output", required=True, type=click.Path(dir_okay=False, path_type=Path), metavar="FILE.html"
)
@json_option
@click.pass_obj
def report_command(root: Path, since: str | None, until: str | None, output: Path, as_json: bool) -> None:
    """One HTML file for an auditor: controls and their gaps, approvals, findings and exceptions."""
    if output.suffix.lower() not in _HTML:
        raise LoopdError(
            "A report is HTML, so name the file FILE.html. For a PDF, print that from a browser."
        )
    with Engine(root).db.read() as session:
        contents, parts = report.make(session, times.given(since), times.given(until, end=True))
    with click.open_file(str(output), "wb", atomic=True) as stream:
        stream.writelines(parts)
    gap_days = gaps.days_in(contents.gaps)
    unapproved = sum(each.is_unapproved for each in contents.changes)
    overdue = len(contents.overdue)
    if as_json:
        print_json({"file": str(output), "gaps": gap_days, "unapproved": unapproved, "overdue": overdue})
        return
    figures = [
        f"{plural(len(gap_days), 'day')} with a gap",
        plural(unapproved, "unapproved change"),
        plural(overdue, "overdue finding"),
    ]
    say(f"Wrote {output}: {', '.join(figures)}.")


@audit_command.command("verify")
@click.argument("file", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--head", multiple=True, metavar="N:HASH", help="A head from Slack that the chain must pass through."
)
@json_option
@click.pass_obj
def verify_command(root: Path, file: Path | None, head: tuple[str, ...], as_json: bool) -> None:
    """Find an edited, removed or reordered entry: in the log, a report or, on any machine, an export."""
    heads = [_head(each) for each in head]
    try:
        said = "The chain is whole"
        if file and file.suffix.lower() in _HTML:
            seq, last = _verify_report(root, file, heads)
            said = "The report is what the log says, and the chain is whole"
        elif file:
            seq, last = _verify_file(file, heads)
        else:
            with Engine(root).db.read() as session:
                seq, last = export.verify_log(session, heads)
        found = {"ok": True, "head": f"{seq}:{last}", "message": f"{said}, up to {seq}:{last}."}
    except Refused as error:
        found = {"ok": False, "message": str(error)}
    if as_json:
        print_json(found)
    else:
        say(str(found["message"]), fg="green" if found["ok"] else "red")
    sys.exit(Exit.FINE if found["ok"] else Exit.FAILED)


def _head(text: str) -> tuple[int, str]:
    if not (parts := re.fullmatch(r"(\d{1,18}):([0-9a-f]{64})", text)):
        raise click.BadParameter("Write the entry's number, a colon and its whole hash.", param_hint="--head")
    return int(parts[1]), parts[2]


def _verify_report(root: Path, file: Path, heads: list[tuple[int, str]]) -> tuple[int, str]:
    if not is_loopd_folder(root):
        raise LoopdError(
            "A report is verified against the log that it was made from. Name that loopd folder with "
            "-C FOLDER, or ask its owner for `loopd audit export`, which can be verified anywhere."
        )
    with Engine(root).db.read() as session, file.open("rb") as stream:
        return report.verify(session, stream, heads)


def _verify_file(file: Path, heads: list[tuple[int, str]]) -> tuple[int, str]:
    try:
        text = file.read_bytes().decode("utf-8-sig")
        document: dict[str, Any] = (
            json.loads(text) if text.lstrip().startswith("{") else sheet.read(re.split(r"(?<=\n)", text))
        )
        return export.verify_export(document, heads)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, csv.Error) as error:
        raise Refused(
            f"{file} is not as `loopd audit export` wrote it ({error!r:.200}). "
            "Verify the original, not a copy saved by another program."
        ) from None


@audit_command.command("export")
@click.option("--since", "--from", metavar="TIME", help="A day or an ISO time; UTC unless it says otherwise.")
@click.option("--until", "--to", metavar="TIME", help="The last day, or the time at which the period ends.")
@click.option("--loop", default="")
@click.option("--run", default="", metavar="ID")
@click.option(
    "--csv",
    "as_csv",
    is_flag=True,
    help="Print CSV. The default is JSON, which holds the diffs and policies too.",
)
@json_option
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="A file; .csv implies --csv."
)
@click.pass_obj
def export_command(
    root: Path,
    since: str | None,
    until: str | None,
    loop: str,
    run: str,
    as_csv: bool,
    as_json: bool,
    output: Path | None,
) -> None:
    """Who approved which diff under which policy, and what each tick examined."""
    period = _time(since), _time(until, end=True)
    with Engine(root).db.read() as session:
        history.require_loop(session, loop)
        document = export.export(session, export.Scope(*period, loop, run and runs.find(session, run).id))
    with output.open("w", encoding="utf-8", newline="") if output else nullcontext(sys.stdout) as stream:
        if as_csv or (output and output.suffix.lower() == ".csv" and not as_json):
            sheet.write(document, stream)
        else:
            json.dump(document, stream, indent=1)
            stream.write("\n")


def _time(text: str | None, *, end: bool = False) -> str:
    """As the log writes it."""
    moment = times.given(text, end=end)
    if moment is None:
        return ""
    return times.in_utc(moment).isoformat(timespec="microseconds")
