"""Which parts of a page or component do something, and which only lay it out or word it."""

import re
from collections.abc import Iterable, Sequence

COMPONENT = re.compile(r"\.(vue|svelte|[jt]sx)$")
PAGE = re.compile(
    r"(html?|\.(erb|haml|slim|twig|jinja2?|hbs|handlebars|mustache|ejs|njk|liquid|tm?pl|ftl|latte|jsp|razor"
    rf"|wxml|[hl]?eex|blade\.php|phtml|html5|ss)|(views?|templates?)/.*\.php)$|{COMPONENT.pattern}"
)
TAG = re.compile(r"\s*+(</?[A-Za-z]|/?>|%[a-z]|[\w:.-]++=[\"{]|\{[\w.?]++\}$)")
"""A line of markup, rather than of the program around it."""
SENDS = re.compile(
    r"\b(script|form(?!at)|required|disabled|readonly|checked)|://|\d{4}|@(click|submit)"
    r"|(?<![\w-])(action|method|pattern|m(in|ax)(length)?|name|value|on[a-z]{4,}) *+=",
    re.IGNORECASE,
)
"""Forms, scripts, other hosts and account numbers: what settles where things go."""
DECIDES = re.compile(r"\b(if|unless|else|els?if)|&&", re.IGNORECASE)

_LOOKS = r' (?:class|className|style|title|alt|placeholder|aria-\w++|data-test[\w-]*+)="[\w :;!#%./\[\]-]*+"'
_TAGS = "div|span|p|h[1-6]|section|nav|label|strong|small|em|[bi]|[bh]r|[uod]l|li|d[td]|table|t[rdh]"
# Text with digits or an @ is kept: it may be an account number or an address.
_TEXT = r"(?<=[\w\"/]>)[A-Za-z\s,.:!?'-]++(?=</(?!script|option|textarea)\w)"
_PHRASE = r"""(?:"[A-Za-z.][A-Za-z_ ,.:!?'-]*+"|'[A-Za-z.][A-Za-z_ ,.:!?-]*+')"""
_TRANSLATED = rf"\b(?:(?:[tT_]|__|trans|lang|gettext)\(|(?:trans|__) ){_PHRASE}|{_PHRASE}(?= ?\| ?trans)"
_PROSE = r"^[ \t]*+[A-Z][a-z]*+(?:[,.:!?'\u2019-]*+ [A-Za-z'\u2019-]++){4,}+[,.:!?]?$"
_INERT = re.compile(rf"(?m){_PROSE}|</?(?:{_TAGS})(?:{_LOOKS})*+ ?/?>|{_LOOKS}|{_TEXT}|{_TRANSLATED}")


def working_parts(page: str) -> str:
    """The page without layout tags, literal classes and styles, and wording. Lines keep their numbers."""
    return _INERT.sub(lambda inert: "\n" * inert[0].count("\n"), page)


def in_script(lines: Sequence[str], numbers: Iterable[int]) -> bool:
    """Is one of these lines inside a script, or a block of PHP?"""
    wanted, closer = set(numbers), ""
    for number, line in enumerate(lines, 1):
        if closer and number in wanted:
            return True
        for start, end in ("<script", "</script"), ("<?php", "?>"):
            if not closer and line.rfind(start) > line.rfind(end):
                closer = end
            elif closer == end and line.rfind(end) > line.rfind(start):
                closer = ""
    return False
