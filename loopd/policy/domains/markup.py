"""Which parts of a page or component do something, and which only lay it out or word it."""

import re
from collections.abc import Iterator, Sequence

from loopd.policy.domains.wording import without_sentences

COMPONENT = re.compile(r"\.(vue|svelte|[jt]sx)$")
PAGE = re.compile(
    r"(html?|\.(erb|haml|slim|twig|jinja2?|hbs|handlebars|mustache|ejs|njk|liquid|tm?pl|ftl|latte|jsp|razor"
    rf"|wxml|[hl]?eex|blade\.php|phtml|html5|ss)|(^|/)([Vv]iews?|[Tt]emplates?)/.*\.php)$|{COMPONENT.pattern}"
)
TAG = re.compile(r"\s*+(</?[A-Za-z]|/?>|%[a-z]|[\w:.-]++=[\"{]|\{[\w.?]++\}$)")
"""A line of markup, rather than of the program around it."""
SETTLES = re.compile(
    r"<(script|form)\b|form_(with|for|tag)|type=.hidden|hidden(_field|_input|\()|^(value|currency)="
    r"|[:\"']//|\d{4}|(?<![\w-])(action|min|max|price|(data-)?amount)=|\.(post|put|patch|delete)\("
    r"|[\w)] [*+=] [\w($]|[a-z)] [-/] [\w$][\w.]*+ ?[|})]|<\?php (?!echo|end|else|\})[^?;]{0,500}+;",
    re.IGNORECASE,
)
"""Scripts, other hosts, account numbers, sums and statements: what settles where things go, and how much."""
DECIDES = re.compile(
    r"\b(if|unless|else|els?if|form[_:(]|required|disabled|readonly|checked)|&&|@(click|submit)|^\w++=[\"{]"
    r"|(?<![\w-])(method|pattern|m(in|ax)length|name|value|on[a-z]{4,}|roles?|level|allow\w*+|access) *+=",
    re.IGNORECASE,
)
"""Conditions and the fields of forms: what a visitor sees, and may enter."""
_SCRIPTS = [
    ("<script", "</script"),
    ("<?php", "?>"),
    ("<%", "%>"),
    ("@php", "@endphp"),
    ("\n@code", "\n}"),
    ("\n@{", "\n}"),
]
_BROWSER = re.compile(
    rf"{COMPONENT.pattern}|\.component\.ts$|(^|/)(assets|static|public|w(eb|ww)root)/.*\.js$"
)
_SERVER_FOLDER = re.compile(r"(^|/)(api|server|controllers)/|(^|/)routes/.*\.js$")
_SERVES = re.compile(
    r"use server|^export (default async|.{0,20}\b(action|loader|POST|getServerSideProps)\b)", re.MULTILINE
)
_ENDS_A_BLOCK = re.compile(r"^[ \t]*+</(div|td|tr|form|p)>", re.MULTILINE)

_STYLE = r"[\w :;!#%./\[\]-]*+"
_LOOKS = (
    r" (?:(?:class(?:Name)?|style|title|alt|placeholder|aria-\w++|data-test[\w-]*+|tabindex|icon"
    r"|spellcheck|(?:col|row)span|width|height|align|color|d|fill|stroke[\w-]*+|viewBox)=|class: )"
    rf"""(?:"{_STYLE}"|'{_STYLE}')| id="[A-Za-z_-]++"| target="_blank\""""
    r'|(?<=<label) (?:for|htmlFor)="[\w-]++"'
)
_LINK = r""" href="(?:/[a-z][\w/-]*+|#[\w-]*+|\{[{%] ?(?:url|path|route)[ (]['"][\w:.-]++['"]\)? ?[}%]\})\""""
_TAGS = (
    "div|span|p|h[1-6]|section|nav|label|strong|small|em|[bi]|[bh]r|[uod]l|li|d[td]|table|t[rdh]|thead|tbody"
    "|center|svg|path"
)
# Text with digits or an @ is kept: it may be an account number or an address.
_TEXT = r"(?<=[\w\"/]>)(?:[A-Za-z\s,.:!?'-]|(?<= )/(?= ))++(?=</(?!script|option|textarea)\w)"
_PROSE = r"^[ \t]*+[A-Z][a-z]*+(?:[,.:!?'\u2019-]*+ [A-Za-z'\u2019-]++){4,}+[,.:!?]?$"
_ASIDE = (
    r"\{# [^#\n]*+#\}|\{\{-- [^\n{}]*?--\}\}|<!-- (?!/?ko\b)[^\n<>{}@]*+>"
    r"|<style[\w =\"/]*+>(?:[^<{]|\{(?![%{]))*+</style>"
)
_INERT = re.compile(rf"(?m){_PROSE}|</?(?:{_TAGS})(?:{_LOOKS})*+ ?/?>|{_LOOKS}|{_LINK}|{_TEXT}|{_ASIDE}")


def working_parts(page: str) -> str:
    """The page without layout tags, literal classes and styles, and wording. Lines keep their numbers."""
    return _INERT.sub(lambda inert: "\n" * inert[0].count("\n"), without_sentences(page))


def in_script(lines: Sequence[str]) -> Iterator[tuple[int, bool]]:
    """The lines that are inside a block of code, with whether the browser runs it or the server."""
    closer = ""
    for number, line in enumerate(lines, 1):
        if closer:
            yield number, closer == "</script"
        line = f"\n{line}"
        for start, end in _SCRIPTS:
            if not closer and line.rfind(start) > line.rfind(end):
                closer = end
            elif closer == end and line.rfind(end) > line.rfind(start):
                closer = ""


def runs_in_browser(path: str, text: str) -> bool:
    is_script = _BROWSER.search(path) or (path.endswith(".js") and is_page(path, text))
    return bool(is_script) and not (_SERVER_FOLDER.search(path) or _SERVES.search(text))


def parts(line: str) -> list[str]:
    """Each tag, and the text between tags."""
    return re.split(r"(?=<[A-Za-z/])|(?<=[\w\"'/}]>)", line)


def is_page(path: str, text: str) -> bool:
    """A template, or a program that holds markup."""
    if path.endswith(".js"):
        return bool(re.search(r"from ['\"]react['\"]", text))
    return bool(PAGE.search(path) or (path.endswith(".php") and _ENDS_A_BLOCK.search(text)))
