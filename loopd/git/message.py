"""A commit's message, in which outside text can be searched for, and orders nothing."""

import re
from collections.abc import Mapping
from typing import Any

from loopd.config import prompt
from loopd.config.commit import Commit
from loopd.errors import LoopdError
from loopd.text import one_line

MAX_TITLE = 72
MAX_FIELD = 2000

_VERB = r"(?:clos|fix|resolv|reopen|implement)(?:e|es|ed|s|ing)?"
_CLOSES = rf"\b{_VERB}:?\s+(?:issues?\s+)?"
_ISSUE = r"[\w./-]{0,200}[#!]\d|https?:|gh-\d"
_SKIPS_CI = r"\[((?:[\w -]{1,30}[ _-])?(?:skip|no)(?:[ _-][\w -]{1,30})?)\]"
_TRAILER = r"\b(\w+-by|loopd-\w+|skip-checks)\s*:"
_NO_CI = r"\*{3}(no_ci)\*{3}"
_DEFUSED = {
    rf"({_CLOSES})(?={_ISSUE})": r"\1- ",
    _SKIPS_CI: r"(\1)",
    _NO_CI: r"(\1)",
    _TRAILER: r"\1 -",
}
_ORDERS = rf"{_CLOSES}[\w./-]*#|{_SKIPS_CI}|{_NO_CI}|{_TRAILER}"
_MARK = "\0"


def compose(style: Commit, title: str, finding: Mapping[str, Any], loop: str, run: str) -> str:
    # An order can form where two pieces meet, as in "fix: " and "#12". So the whole
    # text is defused, and a mark hides from that the orders of the template itself.
    template = re.sub(_ORDERS, _marked, style.message, flags=re.IGNORECASE)
    text = prompt.fill(
        "commit.message",
        template,
        title=one_line(_plain(title), MAX_TITLE),
        finding=_plain(dict(finding)),
        loop=loop,
        run=run,
    )
    text = _defused(text).replace(_MARK, "").strip()
    if not text:
        raise LoopdError("commit.message came out empty. Give it words of its own.")

    lines = [text]
    if not _ends_in_trailers(style.message):
        lines.append("")
    lines += [f"Loopd-Loop: {loop}", f"Loopd-Run: {run}"]
    if style.sign_off:
        lines.append(f"Signed-off-by: {style.author}")
    return "\n".join(lines) + "\n"


def subject(title: str) -> str:
    """For a pull request, from whose title a forge makes a commit's message."""
    return _defused(one_line(_plain(title)))


def _defused(text: str) -> str:
    """Visibly break what would close an issue, skip CI or pass for a trailer."""
    for pattern, replacement in _DEFUSED.items():
        text = re.sub(pattern, replacement, text, flags=re.IGNORECASE)
    return text


def _marked(order: re.Match[str]) -> str:
    return _MARK.join(order[0])


def _plain(value: Any) -> Any:
    """With each text on one line, and no character that cannot be seen."""
    if isinstance(value, str):
        line = " ".join(value.split())
        return one_line("".join(filter(str.isprintable, line)), MAX_FIELD)
    if isinstance(value, list):
        return [_plain(each) for each in value]
    if isinstance(value, dict):
        return {_plain(name): _plain(each) for name, each in value.items()}
    return value


def _ends_in_trailers(template: str) -> bool:
    """Git reads trailers in the last paragraph only, so loopd's must join those."""
    before, _, last = template.strip().rpartition("\n\n")
    return bool(before) and all(re.match(r"[\w-]+: ", line) for line in last.split("\n"))
