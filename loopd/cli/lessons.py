"""lessons, lessons add and lessons group."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TextIO

import click

from loopd.cli import session as here
from loopd.cli.output import json_option, print_json, say, table
from loopd.config.folder import own_state
from loopd.engine.state import jobs
from loopd.errors import Unavailable
from loopd.forges import hosting
from loopd.lessons import recurring as lessons
from loopd.store.columns import new_id
from loopd.text import digest, one_line, plural


@click.group("lessons", invoke_without_command=True)
@click.option("--all", "everything", is_flag=True, help="Also those raised only once.")
@json_option
@click.pass_context
def lessons_command(ctx: click.Context, everything: bool, as_json: bool) -> None:
    """List objections that recur, and how often each came up before and after its rule."""
    if ctx.invoked_subcommand:
        return
    engine, config = here.open_engine(ctx.obj)
    with engine.db.read() as session:
        found = lessons.lessons(session, config, 1 if everything else 2)
        waiting = lessons.ungrouped(session, config)
    if as_json:
        print_json([asdict(each) for each in found])
    else:
        headers = ["objection", "raised", "rule", "raised since", "caught by rule"]
        table(headers, map(_row, found), "No objection has recurred.")
    if waiting:
        fix = "`loopd lessons group` has an agent do that, as does each tick of a lessons loop."
        say(f"Not yet grouped: {plural(waiting, 'remark')}. {fix}", err=True)


@lessons_command.command("group")
@json_option
@click.pass_obj
def group_command(root: Path, as_json: bool) -> None:
    """Have an agent sort the new remarks into lessons. It runs here, and needs the agent's key."""
    from loopd.engine.detect.lessons import group
    from loopd.lessons.by_agent import take_up_again

    engine, config = here.open_engine(root)
    own_state(root)
    take_up_again(engine.db)
    try:
        grouped = group(jobs.unlisted(engine, "lessons"), config)
    except jobs.Wait as wait:
        raise Unavailable(str(wait)) from None
    if as_json:
        print_json({"grouped": grouped})
    else:
        say(f"Grouped {plural(grouped, 'remark')}. `loopd lessons` shows those that recur.")


def _row(lesson: lessons.Lesson) -> tuple[object, ...]:
    answer = (lesson.rule, lesson.after, lesson.caught) if lesson.rule else ("none yet", "", "")
    return one_line(lesson.text, 70), lesson.before, *answer


@lessons_command.command("add")
@click.argument("comments", nargs=-1)
@click.option("--file", type=click.File(encoding="utf-8-sig"), help="A comment a line; - for standard input.")
@click.option("--repo", metavar="URL", help="Take the review comments of this repository's pull requests.")
@json_option
@click.pass_obj
def add_command(
    root: Path, comments: tuple[str, ...], file: TextIO | None, repo: str | None, as_json: bool
) -> None:
    """Feed in people's review comments. Each COMMENT counts as one time that it was raised."""
    if not (comments or file or repo):
        raise click.UsageError("Give a comment, --file or --repo.")
    engine, config = here.open_engine(root)
    found: list[tuple[str, ...]] = [(new_id(), text) for text in comments]
    found += _lines(file) if file else []
    if repo:
        found += reversed(list(hosting.require(repo, config.settings).review_comments()))
    added = lessons.add(engine.db, config.policy, found, here.actor(engine, config))
    if as_json:
        print_json({"added": added})
    else:
        say(f"Added {plural(added, 'comment')}. `loopd lessons` shows those that recur.")


def _lines(file: TextIO) -> Iterator[tuple[str, str]]:
    """An origin holds no line number, so a file that is edited and fed in again adds only its new lines."""
    try:
        counts = Counter(map(str.strip, file))
    except UnicodeDecodeError:
        raise click.BadParameter("This is not UTF-8 text. Save it as UTF-8.", param_hint="--file") from None
    for text, count in counts.items():
        yield from ((f"{Path(file.name).name}:{digest(text)[:8]}:{nth}", text) for nth in range(count))
