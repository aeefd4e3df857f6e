"""What a changed file is: that decides how much of the vocabulary applies to it."""

import re
from typing import Literal

from loopd.change import Change
from loopd.policy.domains.outline import IMPORT

Kind = Literal["document", "listing", "manifest", "test", "code"]
"""From least to most of the vocabulary: docs/domains.md has the table."""

_PROSE = re.compile(
    r"\.(md|mdx|markdown|rst|adoc|apib|textile|rdoc|pot?|xlf|xliff|resx|css|scss|sass|less|styl|wxss"
    r"|(js|css)\.map|md5|sha\d*sums?|svg|png|jpe?g|gif|webp|avif|ico|psd|pdf|woff2?|ttf|eot)$"
    r"|(^|/)(readme|licen[sc]e|notice(-\w+)?|authors|changelog|changes|copying|todo"
    r"|(release_?)?notes)(\.txt)?$"
    r"|(^|/)\.(all-contributorsrc|gitkeep|keep|rubocop\w*\.yml)$|(^|/)(mkdocs\.yml|install\.txt)$"
    r"|^licen[sc]e\.html$"
)
_PROSE_PLACE = re.compile(
    r"(^|/)(docs?|locales?|intl/messages|i18n|l10n|langs?|languages?|translations?)/"
    r"|[/_](lang|translations)\.php$"
)
_LANGUAGE = re.compile(r"/(en|de|fr|es|nl|pt|ru|ja|zh|ar|sv|ko)([-_][a-z]{2})?\.js(on)?$")
_DATA = (".json", ".yml", ".yaml", ".xml", ".txt", ".properties", ".csv")
_MANIFEST = re.compile(
    r"(^|/)((dev-)?requirements[\w./-]{0,99}\.txt|(package|composer)\.json|pom\.xml|go\.mod)$"
    r"|(^|/)(gemfile|cargo\.toml|__manifest__\.py)$|\.csproj$|dockerfile(\.\w+)?$"
)
# Lock files name every indirect dependency, linters' baselines name every file, and CI workflows, which are
# controls anyway, all name secrets.
_LISTING = re.compile(
    r"\.(lock|lockfile|feature|snap|storyshot|sln|d\.ts)$"
    r"|(^|/)((packages?|pnpm)[.-]lock\.(json|yaml)|go\.sum)$"
    r"|(^|/)(\.gitignore|codeowners|\.changeset/pre\.json|phpstan[\w.-]*\.neon|psalm-baseline\.xml)$"
    r"|(^|/)\.github/workflows/[^/]*\.ya?ml$|(^|/)\.(circleci/config|travis|drone|gitlab-ci)\.yml$"
)
_TESTS = "(tests?|specs?|e2e|behat|cypress|playwright)"
_TEST = re.compile(rf"(^|[/._-]){_TESTS}[/._-]")
_TEST_FOLDER = re.compile(
    r"(^|/)(_*tests?_*|[^/]*\.tests(\.\w+)?|e2e|behat|cypress|playwright|__mocks__)/"
    r"|(^|/)(unit|integration|acceptance|automated)[_-]?tests?/"
    r"|(^|/)(database/factories/|testing_support/|step_definitions/|spec/.*\.(rb|php)$|conftest\.py$)"
    r"|(^|/)phpunit[\w.-]*\.xml(\.dist)?$|(^|[/_]|e2e-)test[_-]utils/|\.stories\.[jt]sx?$|_test\.go$"
)
_TEST_DATA = re.compile(
    r"(^|[/._-])(tests?|e2e|behat|cypress|playwright)[._-][^/]*(json|ya?ml|xml|csv|properties)$|(^|/)spec/fixtures/"
)
# A school or a laboratory has pages about tests.
_TESTS_AS_A_PRODUCT = re.compile(r"(^|/)(app/api|routes|views|pages)/tests?/")
_TEST_MODULE = re.compile(rf"\b_*{_TESTS}[./_\\;]|[._](test|spec)\b", re.IGNORECASE)
# Literals, keys and punctuation, with no call, variable or interpolation: nothing in it can run.
_TABLE = re.compile(
    r"""
    (?: return | export\ (?:default|const\ \w++) | module\.exports\ = | declare\(strict_types=1\) | array\ ?\(
      | define\( | const\ [A-Z_\d]++ | =>? | \w++: | \$\w++ | \?>(?=\s*+\Z)
      | (?<=['"])\ *+\.\s*+(?=['"]) | [\s\[\]{}),:;]
      | '(?:[^'\\]|\\.)*+' | "(?:[^"\\$]|\\.|\$(?![\w{]))*+"
      | /\*(?:[^*]|\*(?!/))*+\*/ | //[^\r\n?\u2028\u2029]*+(?=[\r\n])
    )*+
    """,
    re.VERBOSE,
)
TEST_CASE = re.compile(
    r"(def|function|func|void|Task) [Tt]est|class \w*Test\w*[ (:]*(extends )?[\w.]*Test"
    r"|(?<![.\w])(it|test|describe)(\.\w+)?[ (]['\"`]|@Test|\[(Fact|Test)"
    r"|[@\[](Given|When|Then)\b|@pytest\.fixture|FactoryBot\.define|RSpec\.|\bcy\.\w+\(|org\.junit"
)


def kind(change: Change) -> Kind:
    """Neither a folder's name nor a suffix makes prose of a file that can do something."""
    path = change.path.casefold()
    if _LISTING.search(path):
        return "code" if _runs(change) else "listing"
    if _MANIFEST.search(path):
        return "code" if _runs(change) else "manifest"
    is_data = path.endswith(_DATA) and not re.search(
        r"requirements|(package|composer)\.json$|pom\.xml$", path
    )
    if _PROSE.search(path) or (is_data and _PROSE_PLACE.search(path)):
        return "code" if _runs(change) else "document"
    if _PROSE_PLACE.search(path) and path.endswith((".php", ".js", ".ts")) and _only_literals(change):
        return "document"
    if _LANGUAGE.search(path) and _only_literals(change) and not _changes_a_number(change):
        return "document"
    if _is_test(path, change.old or change.new or ""):
        return "test"
    return "code"


def _is_test(path: str, text: str) -> bool:
    in_folder = _TEST_FOLDER.search(path) and not _TESTS_AS_A_PRODUCT.search(path)
    if _TEST_DATA.search(path) or (in_folder and path.endswith(_DATA)):
        return True
    return bool((in_folder or _TEST.search(path)) and TEST_CASE.search(text))


def _only_literals(change: Change) -> bool:
    if change.opaque or _becomes_executable(change):
        return False
    # A PHP file that does not start with its tag could open one inside what looks like a string.
    texts = [(text or "").lstrip("\ufeff").removeprefix("<?php") for text in (change.old, change.new)]
    return all(_TABLE.fullmatch(text) and "<?" not in text for text in texts)


def _changes_a_number(change: Change) -> bool:
    before, after = (set(re.findall(r"\d{2,}", text or "")) for text in (change.old, change.new))
    return before != after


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
