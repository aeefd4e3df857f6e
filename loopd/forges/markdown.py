"""Outside text on a forge: rendered as Markdown, yet unable to mention, close, command or hide anything.

Forges act on these even inside code, so each is broken with a zero-width space wherever it stands.
"""

import re
import unicodedata

from loopd.text import clip, inert

_BREAK_AFTER = [
    r"(?<![A-Za-z0-9])@",  # a mention
    r"[#!](?=[\d*_`~\\\[<&])",  # a reference, which a word before it may close; an image
    r"(?i:\bgh-)(?=\d)",
    r"/(?:issues|pulls?|merge_requests|work_items)(?=/)",
    r"<(?=[A-Za-z/!?])",  # HTML, and so comments
    r"&(?=#?\w+;)",  # any of the above, spelt as an entity
    r"(?m:^[ \t>]*/)(?=[A-Za-z])",  # GitLab's quick actions
    r"\[(?=(?i:skip|no|ci|actions)[ -]\w+\])",  # CI is not to be skipped
]
_ACTIVE = re.compile("|".join(_BREAK_AFTER))
_FENCE = re.compile(r" {0,3}(`{3,}(?!.*`)|~{3,})(.*)")
_MARK = "<!-- loopd:"
_COMMAND = re.compile(r"\s*/loopd\b[:,]?", re.IGNORECASE)
_HTML_COMMENT = re.compile(r"<!--.*?(-->|$)", re.DOTALL)
# Blanks that Unicode counts as letters or marks: fillers, and variation selectors.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0000-\U000e0fff]"
)


def harmless(text: str, limit: int = 10_000) -> str:
    text = _ACTIVE.sub("\\g<0>\u200b", inert(clip(text, limit))).strip()
    return text + _closing_fence(text)


def code(text: str) -> str:
    """On one line."""
    return f"`{harmless(' '.join(text.replace('`', chr(39)).split()), 200)}`"


def visible(text: str) -> str:
    """What the page does not show, its author's colleagues have not read."""
    text = _BLANK.sub("", _HTML_COMMENT.sub("", text))
    return "".join(each for each in text if each in "\n\t" or unicodedata.category(each) not in ("Cc", "Cf"))


def mark(name: str) -> str:
    """The last line of a comment by loopd."""
    return f"{_MARK}{name} -->"


def is_loopds(text: str) -> bool:
    """By its mark and not its author, since the token may be that of a person who also reviews."""
    return text.rstrip().rpartition("\n")[2].startswith(_MARK)


def is_command(text: str) -> bool:
    return _COMMAND.match(text) is not None


def without_command(text: str) -> str:
    command = _COMMAND.match(text)
    return text[command.end() :] if command else text


def _closing_fence(text: str) -> str:
    """A code block that is left open would swallow what loopd writes after it."""
    opening = ""
    for line in text.splitlines():
        fence = _FENCE.fullmatch(line)
        if fence and not opening:
            opening = fence[1]
        elif fence and fence[1].startswith(opening) and not fence[2].strip():
            opening = ""
    return f"\n{opening}" if opening else ""
