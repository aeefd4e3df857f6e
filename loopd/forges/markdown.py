"""Outside text on a forge: rendered as Markdown, yet unable to mention, close, command or hide anything.

Forges act on these even inside code, so each is broken with a zero-width space wherever it stands.
"""

import re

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


def harmless(text: str, limit: int = 10_000) -> str:
    text = _ACTIVE.sub("\\g<0>\u200b", inert(clip(text, limit))).strip()
    return text + _closing_fence(text)


def code(text: str) -> str:
    """On one line."""
    return f"`{harmless(' '.join(text.replace('`', chr(39)).split()), 200)}`"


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
