"""What a changed file is: that decides how much of the vocabulary applies to it."""

import re
from typing import Literal

from loopd.change import Change
from loopd.policy.markup import PAGE, working_parts
from loopd.policy.outline import IMPORT

Kind = Literal["prose", "listing", "test", "code"]
"""In prose only a team's own paths and words count; in a listing, packages too."""

_PROSE = re.compile(
    r"\.(md|mdx|markdown|rst|adoc|pot?|xlf|xliff|resx|css|scss|sass|less|svg|png|jpe?g|gif|webp|ico|woff2?)$"
    r"|\.(js|css)\.map$|(^|/)(readme|license|licence|notice|authors|changelog|changes|copying|notes)(\.txt)?$"
)
_PROSE_FOLDER = re.compile(r"(^|/)(docs?|locales?|i18n|l10n|lang|languages?|translations?)/")
_DATA = (".json", ".yml", ".yaml", ".xml", ".txt", ".properties")
_MANIFEST = re.compile(r"requirements|(package|composer)\.json$|pom\.xml$")
# Lock files name every indirect dependency, and CI workflows, which are controls anyway, all name secrets.
_LISTING = re.compile(
    r"\.(lock|lockfile|feature|snap)$|(^|/)((packages?|pnpm)[.-]lock\.(json|yaml)|go\.sum)$"
    r"|^\.github/workflows/[^/]*\.ya?ml$"
)
_TESTS = "(tests?|specs?|e2e|behat|cypress)"
_TEST = re.compile(rf"(^|[/._-]){_TESTS}[/._-]")
_TEST_MODULE = re.compile(rf"\b_*{_TESTS}[./_\\;]|[._](test|spec)\b", re.IGNORECASE)
# Literals, keys and punctuation, with no call, variable or interpolation: nothing in it can run.
_TABLE = re.compile(
    r"""
    (?: return | export\ default | module\.exports\ = | declare\(strict_types=1\) | array\ ?\( | => | \w++:
      | [\s\[\]{}),:;] | '(?:[^'\\]|\\.)*+' | "(?:[^"\\$]|\\.)*+"
      | /\*(?:[^*]|\*(?!/))*+\*/ | //[^\r\n?\u2028\u2029]*+(?=[\r\n])
    )*+
    """,
    re.VERBOSE,
)
_TEST_CASE = re.compile(
    r"(def|function|func) (test|Test)|\b(it|test|describe)[ (]['\"`]|@Test|\[(Fact|Test)"
    r"|[@\[](Given|When|Then)\b|@pytest\.fixture|FactoryBot\.define|RSpec\.|\bcy\.\w+\(|org\.junit"
)
_FREE_FORM = re.compile(r"\.(rb|sh|[cm]?[jt]sx?|java|cs|go|php)$|^#!.*\b(ba)?sh$")
# A word in capitals, alone on its line, may end a here-document: there the indentation matters.
_INDENT = re.compile(r"^[ \t]++(?![A-Z_]++;?\r?$)", re.MULTILINE)


def kind(change: Change) -> Kind:
    """Neither a folder's name nor a suffix makes prose of a file that can do something."""
    path = change.path.casefold()
    if _LISTING.search(path):
        return "code" if _runs(change) else "listing"
    is_data = path.endswith(_DATA) and not _MANIFEST.search(path)
    if _PROSE.search(path) or (is_data and _PROSE_FOLDER.search(path)):
        return "code" if _runs(change) else "prose"
    if _PROSE_FOLDER.search(path) and path.endswith((".php", ".js", ".ts")) and _only_literals(change):
        return "prose"
    if _TEST.search(path) and (is_data or _TEST_CASE.search(change.old or change.new or "")):
        return "test"
    return "prose" if PAGE.search(path) and _only_layout(change) else "code"


def _only_literals(change: Change) -> bool:
    if change.opaque or _becomes_executable(change):
        return False
    # A PHP file that does not start with its tag could open one inside what looks like a string.
    texts = [(text or "").lstrip("\ufeff").removeprefix("<?php") for text in (change.old, change.new)]
    return all(_TABLE.fullmatch(text) and "<?" not in text for text in texts)


def _only_layout(change: Change) -> bool:
    """Is the markup the same but for layout tags, literal classes and styles, and wording?"""
    if not (change.old and change.new and change.added + change.removed):
        return False
    return _content(change.old) == _content(change.new)


def _content(markup: str) -> list[str]:
    return [content for line in working_parts(markup).split("\n") if (content := line.strip())]


def only_reindented(change: Change) -> bool:
    """Has only the indentation changed, in a language where it means nothing?"""
    old, new = change.old or "", change.new or ""
    free = _FREE_FORM.search(change.path) or _FREE_FORM.match(old.partition("\n")[0])
    return bool(free) and _INDENT.sub("", old) == _INDENT.sub("", new)


def _runs(change: Change) -> bool:
    text = change.new or ""
    scripted = change.path.lower().endswith(".svg") and "<script" in text.lower()
    return _becomes_executable(change) or scripted or text.startswith(("#!", "<?php"))


def _becomes_executable(change: Change) -> bool:
    was, now = (blob.startswith("100755") for blob in change.blobs)
    return now > was


def loads_tests(change: Change) -> bool:
    """Does the product start to import from the tests? Then they are part of it."""
    lines = (change.new or "").split("\n")
    imports = filter(IMPORT.match, (lines[number - 1] for number in change.added))
    return any(map(_TEST_MODULE.search, imports)) and kind(change) == "code"
