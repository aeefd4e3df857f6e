"""An agent's Markdown as one quotation in Slack's rich text.

The bar beside a quotation sets it apart from loopd's own words. It holds nothing but styled text, so it
mentions nobody, and a link is its words and then its address.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from loopd.slack.api import Json
from loopd.slack.blocks import fit, paragraph, size, styled
from loopd.text import inert, plural

_MAX_NESTING = 20
_STYLES = {"strong": "bold", "em": "italic", "s": "strike"}
# Slack has no place for these, so they stay as typed. Parsed, some of their text would be seen by nobody.
_PARSER = MarkdownIt("js-default", {"maxNesting": _MAX_NESTING}).disable(["reference", "image", "table"])


class Quotation(NamedTuple):
    block: Json
    is_whole: bool


def quote(text: str, limit: int) -> Quotation:
    """About `limit` bytes of it. What does not fit is counted."""
    whole = text.strip()
    kept = whole[:limit]
    while True:
        spans = _spans(kept)
        if len(kept) < len(whole):
            spans.append(_span(f"… ({plural(len(whole) - len(kept), 'more character')})", ["italic"]))
        block = paragraph([spans], "quote")
        if size(spans) <= limit or len(kept) <= 1:
            return Quotation(block, kept == whole)
        kept = kept[: len(kept) * 3 // 4]


def _spans(text: str) -> list[str | Json]:
    tokens = _PARSER.parse(text)
    # The parser drops what is nested deeper.
    if any(token.level >= _MAX_NESTING - 1 for token in tokens):
        return [inert(text)]
    spans = list(_blocks(tokens))
    while spans and isinstance(spans[-1], str) and not spans[-1].strip():
        spans.pop()
    return spans or [fit(text, 100) or " "]


def _blocks(tokens: Sequence[Token]) -> Iterator[str | Json]:
    depth = 0
    styles: list[str] = []
    for token in tokens:
        if token.type in ("bullet_list_open", "bullet_list_close", "ordered_list_open", "ordered_list_close"):
            depth += token.nesting
        elif token.type == "list_item_open":
            bullet = f"{token.info}." if token.info else "•"
            yield f"{'    ' * (depth - 1)}{bullet} "
        elif token.type in ("heading_open", "heading_close"):
            styles = ["bold"] if token.nesting > 0 else []
        elif token.type == "inline":
            yield from _inline(token.children or [], styles)
            yield "\n"
        elif token.type in ("fence", "code_block"):
            yield from _code(token)
        if token.level == 0 and token.nesting <= 0 and token.type != "heading_close":
            yield "\n"


def _code(token: Token) -> Iterator[str | Json]:
    # What follows the fence is a language, unless it is more than a word.
    if " " in token.info.strip():
        yield f"{inert(token.info)}\n"
    for line in token.content.removesuffix("\n").split("\n"):
        yield _span(line, ["code"])
        yield "\n"


def _inline(tokens: Sequence[Token], around: list[str]) -> Iterator[str | Json]:
    styles = Counter(around)
    address = ""
    for token in tokens:
        name = token.type.rpartition("_")[0]
        if name in _STYLES and token.markup.startswith("_"):
            # Underscores are more often part of a name, such as __init__.py, than emphasis.
            yield _span(token.markup, list(+styles))
        elif name in _STYLES:
            styles[_STYLES[name]] += token.nesting
        elif token.type == "link_open":
            address = "" if token.markup == "autolink" else " ".join(map(str, token.attrs.values()))
        elif token.type == "link_close":
            yield f" ({inert(address)})" if address else ""
        elif token.type in ("softbreak", "hardbreak"):
            yield "\n"
        elif token.type == "code_inline":
            yield _span(token.content, [*+styles, "code"])
        else:
            yield _span(token.content, list(+styles))


def _span(text: str, styles: list[str]) -> str | Json:
    # An entity such as &#x202e; has only now become a character.
    text = inert(text)
    return styled(text, *styles) if text and styles else text
