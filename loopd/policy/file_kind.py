"""What a changed file is: that decides how much of the vocabulary applies to it."""

import re
from typing import Literal

from loopd.change import Change
from loopd.policy.outline import IMPORT

Kind = Literal["prose", "listing", "test", "code"]
"""In prose only a team's own paths and words count; in a listing, packages too."""

_PROSE = re.compile(
    r"\.(md|mdx|markdown|rst|adoc|pot?|xlf|xliff|resx|css|scss|sass|less|svg|png|jpe?g|gif|webp|ico|woff2?)$"
    r"|(^|/)(readme|license|licence|notice|authors|changelog|changes|copying|notes)(\.txt)?$"
)
_PROSE_FOLDER = re.compile(r"(^|/)(docs?|locales?|i18n|l10n|lang|translations)/")
_DATA = (".json", ".yml", ".yaml", ".xml", ".txt", ".properties")
_MANIFEST = re.compile(r"requirements|(package|composer)\.json$|pom\.xml$")
# Lock files name every indirect dependency, and CI workflows, which are controls anyway, all name secrets.
_LISTING = re.compile(
    r"\.(lock|lockfile|feature|snap)$|(^|/)((packages?|pnpm)[.-]lock\.(json|yaml)|go\.sum)$"
    r"|^\.github/workflows/[^/]*\.ya?ml$"
)
_TEST = re.compile(r"(^|[/._-])(tests?|specs?|e2e)[/._-]")
_TEST_MODULE = re.compile(r"\b(tests?|specs?|e2e)[./_]|_test\b")
_MARKUP = re.compile(r"(html?|\.erb|\.twig|\.jinja2?|\.hbs|\.blade\.php|\.vue|\.svelte|\.[jt]sx)$")
_STYLE = r"""(?:class|className|style)="[\w :;!#%./\[\]-]*+\""""
_LAYOUT = re.compile(rf"</?(?:div|span|p|h[1-6]|section|strong|small|i|br|hr)(?: {_STYLE})*+ ?/?>| {_STYLE}")
_TEST_CASE = re.compile(r"(def|function|func) (test|Test)|\b(it|test|describe)[ (]['\"]|@Test|\[(Fact|Test)")


def kind(change: Change) -> Kind:
    """A folder's name never makes a program prose, and nor does a suffix once the file can be run."""
    path = change.path.casefold()
    if _LISTING.search(path):
        return "code" if _runs(change) else "listing"
    is_data = path.endswith(_DATA) and not _MANIFEST.search(path)
    if _PROSE.search(path) or (is_data and _PROSE_FOLDER.search(path)):
        return "code" if _runs(change) else "prose"
    if _TEST.search(path) and (is_data or _TEST_CASE.search(change.new or change.old or "")):
        return "test"
    return "prose" if _MARKUP.search(path) and _only_layout(change) else "code"


def _only_layout(change: Change) -> bool:
    """Is the markup the same but for layout tags, and literal classes and styles?"""
    if not (change.old and change.new and change.added + change.removed):
        return False
    return _content(change.old) == _content(change.new)


def _content(markup: str) -> list[str]:
    return [content for line in _LAYOUT.sub("", markup).split("\n") if (content := line.strip())]


def _runs(change: Change) -> bool:
    was, now = (blob.startswith("100755") for blob in change.blobs)
    text = change.new or ""
    scripted = change.path.lower().endswith(".svg") and "<script" in text.lower()
    return now > was or scripted or text.startswith(("#!", "<?php"))


def loads_tests(change: Change) -> bool:
    """Does the product start to import from the tests? Then they are part of it."""
    lines = (change.new or "").split("\n")
    imports = filter(IMPORT.match, (lines[number - 1] for number in change.added))
    return any(map(_TEST_MODULE.search, imports)) and kind(change) == "code"
