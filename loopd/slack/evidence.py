"""The middle of an approval's message: the lines that matter, what ran, and what the agents say."""

from dataclasses import dataclass

from loopd.engine.queries.briefing import Briefing, Test
from loopd.engine.queries.excerpts import Excerpt, Reason, Selection
from loopd.results import STDERR
from loopd.slack import markdown
from loopd.slack.api import Json
from loopd.slack.blocks import Line, bold, code, fit, italic, paragraph, preformatted, short, some
from loopd.text import clip, plural


@dataclass(frozen=True)
class Room:
    rows: int
    """Of diff."""
    items: int
    """Of any list."""
    text: int
    """Bytes of one line. An agent's words get several times as many."""


def quoted(who: str, text: str, limit: int) -> list[Json]:
    if not text.strip():
        return []
    return [paragraph([[bold(who)]]), markdown.quote(text, limit).block]


def output(briefing: Briefing, room: Room) -> list[Json]:
    who = "The worker's output"
    text = briefing.proposal.output.strip()
    limit = room.text * 10
    if not (text and briefing.output_is_data):
        return quoted(who, text, limit)
    shown = fit(text, limit)
    if len(shown) < len(text):
        shown += f" ({plural(len(text) - len(shown) + 1, 'more character')})"
    return [paragraph([[bold(who)]]), preformatted(shown)]


def reasons(found: list[Reason], room: Room) -> list[Line]:
    lines: list[Line] = []
    for reason in found[: room.items]:
        line: Line = ["⚠️ ", bold(short(reason.domain, 40))]
        text = short(reason.text, room.text * 2)
        if text and reason.by_classifier:
            lines.append([*line, ", says the classifier: ", italic(f"“{text}”")])
        else:
            lines.append([*line, f": {text}" if text else ""])
    if len(found) > room.items:
        lines.append([f"…and {plural(len(found) - room.items, 'more reason')}"])
    return lines


def revision(briefing: Briefing, room: Room) -> list[Json]:
    if (asked := briefing.revision) is None:
        return []
    request: Line = [bold(f"{short(asked.request, 100)}: "), short(asked.words, room.text * 3)]
    blocks = [paragraph([request, [asked.outcome]]), *_selection(asked.lines(room.rows // 3), room)]
    if briefing.proposal.files:
        blocks.append(paragraph([[bold("The change as it now stands")]]))
    return blocks


def change(briefing: Briefing, room: Room) -> list[Json]:
    blocks = _selection(briefing.lines(room.rows), room)
    if ignored := briefing.proposal.left_out:
        paths = ", ".join(some(ignored, room.items, room.text // 2))
        blocks.append(paragraph([[bold("Left out, since the repository ignores them: "), paths]]))
    return blocks


def _selection(selection: Selection, room: Room) -> list[Json]:
    blocks = [_excerpt(each, room) for each in selection.excerpts]
    if selection.left_out:
        files = some([str(each) for each in selection.left_out], room.items, room.text)
        heading: Line = [bold("Not shown: "), f"{selection.rest}. The whole diff is in the thread."]
        blocks.append(paragraph([heading, *([f"• {each}"] for each in files)]))
    return blocks


def _excerpt(excerpt: Excerpt, room: Room) -> Json:
    note = f" ({short(excerpt.note, room.text)})" if excerpt.note else ""
    block = paragraph([[code(short(excerpt.place, room.text)), note], *reasons(excerpt.reasons, room)])
    if excerpt.rows:
        block["elements"] += preformatted("\n".join(excerpt.rows))["elements"]
    return block


def tests(briefing: Briefing, room: Room) -> list[Json]:
    found = briefing.tests
    blocks = []
    lines: list[Line] = [[bold("Checks and review")]]
    for test in found[: room.items]:
        lines.append([test._replace(name=short(test.name, room.text // 2)).heading])
        if detail := _detail(test, room):
            blocks += [paragraph(lines), detail]
            lines = []
    if rest := found[room.items :]:
        unpassed = sum(test.outcome != "passed" for test in rest)
        lines.append([f"…and {len(rest):,} more, of which {unpassed:,} did not pass"])
    if objections := briefing.to_overrule:
        lines.append([f"The thread has {plural(len(objections), 'objection')} in full."])
    if briefing.untested:
        lines.append([briefing.untested])
    if lines:
        blocks.append(paragraph(lines))
    return blocks


def _detail(test: Test, room: Room) -> Json | None:
    if test.said:
        times = 2 if test.outcome == "passed" else 6
        return markdown.quote(test.said, room.text * times).block
    if not test.printed.strip():
        return None
    how, _, printed = test.printed.strip().partition("\n")
    streams = printed.split(STDERR, 1)
    most = max(room.items // len(streams), 1)
    ends = STDERR.join(_end(each, most, room.text) for each in streams)
    return preformatted(f"{fit(how, room.text * 2)}\n{ends}".strip())


def _end(text: str, most: int, width: int) -> str:
    lines = text.split("\n")
    kept = [clip(line, width).replace("\n", " ") for line in lines[-most:]]
    if len(lines) > most:
        kept.insert(0, f"⋯ {plural(len(lines) - most, 'earlier line')}")
    return "\n".join(kept)
