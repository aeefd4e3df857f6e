"""show: one run, whole."""

import textwrap
from pathlib import Path
from typing import Any

import click

from loopd.cli.history import run_json
from loopd.cli.logs import Printer
from loopd.cli.output import ago, colour, json_option, print_json, say, table
from loopd.engine.context import Engine
from loopd.engine.queries import briefing, history, steps
from loopd.engine.queries.briefing import Briefing, Test
from loopd.engine.queries.excerpts import Reason, Selection
from loopd.engine.queries.history import Story
from loopd.store.tables import Proposal
from loopd.text import one_line, plural

_TEST_COLOURS = {"passed": "green", "did not run": "yellow", "inconclusive": "yellow", "skipped": "yellow"}
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
_LINES_AT_EACH_END = 4


@click.command("show")
@click.argument("run_id", metavar="ID")
@click.option("--transcript", is_flag=True, help="Print each step as `loopd logs` does, too.")
@json_option
@click.pass_obj
def show_command(root: Path, run_id: str, transcript: bool, as_json: bool) -> None:
    """Show a run, by its id or its approval's: attempts, objections, steps, votes and the diff."""
    engine = Engine(root)
    with engine.db.read() as session:
        story = history.story(session, run_id)
        told = briefing.of_story(session, engine.config(session), story)
    if as_json:
        print_json(_json(story))
        return
    _head(story)
    if told:
        _briefing(told)
    for proposal in story.proposals:
        _proposal(proposal, briefing.summary_label(story.run), is_last=proposal is story.proposals[-1])
    _steps(story, transcript)
    _approvals(story, run_id)
    if told and told.approval:
        for option in told.options:
            say(f"  {option.label}: {option.command(told.approval, root)}")
    say()
    _diff(story.diff.split("\n")[:-1])


def _json(story: Story) -> dict[str, Any]:
    return run_json(story.run) | {
        "commit": story.proposals[-1].commit if story.proposals else None,
        "proposals": [each.model_dump() for each in story.proposals],
        "diff": story.diff,
        "steps": [each.model_dump() for each in story.steps],
        "approvals": [
            each.model_dump() | {"votes": [v.model_dump() for v in votes]} for each, votes in story.approvals
        ],
        "events": story.events,
    }


def _head(story: Story) -> None:
    run = story.run
    say(f"{run.loop}: {run.title}", bold=True)
    # Why it waits for a person is told below.
    detail = "" if run.waits_for == "person" else run.detail
    say(f"Run {run.id} is {run.state}. {detail}".strip(), fg=colour(run.state))
    where = f"{run.repo} ({run.branch} at {run.base[:10]})" if run.base else run.repo
    for label, value in {
        "Repository": where,
        "Pull request" if run.pull_request else "Landed as": run.result,
        "Reverted by": run.reverted,
        "Started": ago(run.created),
    }.items():
        if value:
            say(f"{label}: {value}")


def _indented(label: str, text: str, **style: Any) -> None:
    say(f"  {label}: " + text.strip().replace("\n", "\n    "), **style)


def _diff(rows: list[str], indent: str = "") -> None:
    for row in rows:
        say(indent + row, fg=_DIFF_COLOURS.get(row[:1]))


def _briefing(told: Briefing) -> None:
    say(f"\n{told.what}", bold=True)
    if told.pull_request:
        say(f"Open pull request: {told.pull_request}")
    for sentence in told.why:
        say(sentence)
    _reasons(told.other_reasons)
    if told.question:
        _indented("The worker asks", told.question)
    if told.consequence:
        say(told.consequence)
    for test in told.on_the_pull_request:
        _test(test)
    if told.revision:
        say()
        _indented(told.revision.request, told.revision.words)
        say(f"  {told.revision.outcome}")
        _selection(told.revision.lines())
        say("\nThe change as it now stands:", bold=True)
    _selection(told.lines())
    if told.untested:
        say(f"\n{told.untested}")


def _reasons(reasons: list[Reason]) -> None:
    for reason in reasons:
        who = ", says the classifier" if reason.by_classifier else ""
        say(f"  {reason.domain}{who}: {one_line(reason.text, 1000) or 'as above'}", fg="yellow")


def _selection(selection: Selection) -> None:
    for excerpt in selection.excerpts:
        note = f" ({excerpt.note})" if excerpt.note else ""
        say(f"\n  {excerpt.place}{note}", bold=True)
        _reasons(excerpt.reasons)
        _diff(excerpt.rows, "    ")
    if selection.left_out:
        say(f"\n  Not shown here: {selection.rest}. The whole diff is at the end.")
        for each in selection.left_out:
            if each.domains:
                say(f"    {each}", fg="yellow")


def _proposal(proposal: Proposal, summary_label: str, is_last: bool) -> None:
    commit = f", commit {proposal.commit[:10]}" if proposal.files else ""
    say(f"\nAttempt {proposal.attempt}: {plural(len(proposal.files), 'file')}{commit}", bold=True)
    if proposal.unfinished:
        _indented("Unfinished", proposal.unfinished, fg="yellow")
    if proposal.left_out:
        _indented("Left out, since the repository ignores them", ", ".join(proposal.left_out))
    for test in briefing.tests_of(proposal):
        if test.outcome == "failed" and not is_last:
            test = test._replace(printed=_both_ends(test.printed, proposal.run_id))
        _test(test)
    for label, text in {summary_label: proposal.summary, "Output": proposal.output}.items():
        if text:
            _indented(label, text)


def _both_ends(printed: str, run_id: str) -> str:
    """What an earlier attempt's check printed would bury the latest."""
    lines = printed.strip().split("\n")
    if len(lines) <= 3 * _LINES_AT_EACH_END:
        return printed
    gap = f"… `loopd logs {run_id}` has the lines between."
    return "\n".join([*lines[:_LINES_AT_EACH_END], gap, *lines[-_LINES_AT_EACH_END:]])


def _test(test: Test) -> None:
    say(f"  {test._replace(name=one_line(test.name)).heading}", fg=_TEST_COLOURS.get(test.outcome, "red"))
    if words := test.printed or test.said:
        say(textwrap.indent(words.strip(), "      "))


def _steps(story: Story, transcript: bool) -> None:
    say()
    rows = [
        (
            step.attempt,
            step.role,
            one_line(step.name, 50),
            f"exit {step.exit_code}" if step.outcome == "done" and step.exit_code else step.outcome,
            f"{step.seconds:.1f}s",
            f"{step.tokens:,}" if step.tokens else "",
            "" if not step.tokens else "unknown" if step.cost is None else f"${step.cost:.4f}",
        )
        for step in story.steps
    ]
    table(["attempt", "step", "what", "outcome", "time", "tokens", "cost"], rows, "No step has ended yet.")
    for step in story.steps:
        for command in step.denied:
            _indented("The guard denied", command, fg="red")
    if story.run.state == "running":
        say(f"`loopd logs {story.run.id} --follow` shows the step that is running.")
    if transcript:
        printer = Printer()
        for step in story.steps:
            printer.print(steps.ended(step))


def _approvals(story: Story, asked_for: str) -> None:
    for approval, votes in story.approvals:
        why = one_line(approval.why, 300)
        say(f"\nApproval {approval.id} is {approval.state}. {why}", fg=colour(approval.state))
        for vote in votes:
            _indented(vote.person, f"{vote.choice}, {ago(vote.at)}. {vote.reason}")
        if approval.id == asked_for and approval.proposal_id != story.proposals[-1].id:
            say("  It was about an earlier proposal than the diff below.")
