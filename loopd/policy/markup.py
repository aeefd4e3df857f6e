"""The parts of a page or component that only lay it out or word it."""

import re

COMPONENT = re.compile(r"\.(vue|svelte|[jt]sx)$")
PAGE = re.compile(
    r"(html?|\.(erb|haml|slim|twig|jinja2?|hbs|handlebars|mustache|ejs|njk|liquid|tm?pl|ftl|latte|jsp|razor"
    rf"|wxml|[hl]?eex|blade\.php))$|{COMPONENT.pattern}"
)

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
