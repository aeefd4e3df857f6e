"""Block Kit. All text goes out as rich text, where no character means a mention, a link or a style."""

import html
import json
from collections.abc import Iterable, Sequence
from datetime import datetime

from loopd.config.settings import Settings
from loopd.slack.api import Json
from loopd.text import inert, one_line

Line = Sequence[str | Json]


def size(value: object) -> int:
    """As Slack may measure it: in bytes, once encoded."""
    return len(json.dumps(value, ensure_ascii=False).encode())


def fit(text: str, limit: int) -> str:
    """Cut to a size."""
    whole = inert(text)
    kept = whole[:limit]
    while (taken := size(kept)) > limit:
        kept = kept[: len(kept) * limit // taken]
    return kept if kept == whole else f"{kept}…"


def short(text: str, limit: int) -> str:
    """On one line, so that outside text cannot pass for a line of loopd's own."""
    return fit(one_line(text, limit), limit)


def some(lines: Sequence[str], most: int, limit: int) -> list[str]:
    shown = [short(line, limit) for line in lines[:most]]
    if len(lines) > most:
        shown.append(f"…and {len(lines) - most:,} more")
    return shown


def styled(text: str, *styles: str) -> Json:
    """Slack refuses an element with no text."""
    return {"type": "text", "text": text or " ", "style": dict.fromkeys(styles, True)}


def bold(text: str) -> Json:
    return styled(text, "bold")


def italic(text: str) -> Json:
    return styled(text, "italic")


def code(text: str) -> Json:
    return styled(text, "code")


def link(url: str, text: str) -> Json:
    return {"type": "link", "url": url, "text": text}


def date(moment: datetime) -> Json:
    shown = {"format": "{date_short_pretty} at {time}", "fallback": f"{moment:%Y-%m-%d %H:%M %Z}"}
    return {"type": "date", "timestamp": int(moment.timestamp()), **shown}


def mention(settings: Settings, who: str) -> str | Json:
    if settings.is_group(who):
        return {"type": "usergroup", "usergroup_id": who}
    user = settings.people[who].slack if who in settings.people else who
    return {"type": "user", "user_id": user} if user else short(who, 40)


def dashboard(settings: Settings, run_id: str) -> Line:
    if not (settings.public_url and run_id):
        return []
    return [link(f"{settings.public_url.rstrip('/')}/runs/{run_id}", "Open in the dashboard")]


def paragraph(lines: Iterable[Line], kind: str = "section") -> Json:
    parts = [part for line in lines if any(line) for part in ("\n", *line) if part][1:]
    elements: list[Json] = []
    for part in parts:
        if isinstance(part, dict):
            elements.append(part)
        elif elements and elements[-1].keys() == {"type", "text"}:
            elements[-1]["text"] += part
        else:
            elements.append({"type": "text", "text": part})
    return {"type": "rich_text", "elements": [{"type": f"rich_text_{kind}", "elements": elements}]}


def preformatted(text: str) -> Json:
    return paragraph([[inert(text)]], "preformatted")


def label(text: str) -> Json:
    return {"type": "plain_text", "text": text, "emoji": False}


def message(title: str, blocks: Sequence[Json]) -> Json:
    """`text` is what a notification shows, and the one place where Slack reads markup."""
    return {"text": html.escape(one_line(title), quote=False), "blocks": list(blocks)}
