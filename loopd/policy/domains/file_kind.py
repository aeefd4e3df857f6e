"""What a changed file is: that decides how much of the vocabulary applies to it."""

import re
from fnmatch import translate
from typing import Literal

from loopd.change import Change
from loopd.policy.domains.outline import IMPORT

Kind = Literal["document", "test", "listing", "code"]
"""Settings and data are code. docs/reference/domains.md says how each kind is judged."""


def _globs(text: str) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, text.split())), re.IGNORECASE)


_DOCUMENT = _globs("""
    *.md *.mdx *.markdown *.rst *.adoc *.apib *.textile *.rdoc
    *.po *.pot *.xlf *.xliff *.resx
    *.css *.scss *.sass *.less *.styl *.wxss *.js.map *.css.map
    *.svg *.png *.jpg *.jpeg *.gif *.webp *.avif *.ico *.psd *.pdf
    *.woff *.woff2 *.ttf *.eot *.md5 *.sha*sum *.sha*sums
    readme readme.txt licen[sc]e licen[sc]e.txt notice notice.txt copying
    authors authors.txt changelog changelog.txt changes changes.txt
    .all-contributorsrc .gitkeep .keep
""")
# Lock files name every indirect dependency, and linters' baselines every file.
_LISTING = _globs("""
    *.lock *.lockfile package-lock.json packages.lock.json pnpm-lock.yaml go.sum
    *.sln *.d.ts .gitignore codeowners mkdocs.yml
    .rubocop*.yml phpstan*.neon psalm-baseline.xml
""")
# These all name secrets, and are controls anyway.
_CI_WORKFLOW = _globs("""
    .github/workflows/*.y*ml .circleci/config.yml .travis.yml .drone.yml .gitlab-ci.yml
""")
_TEST_NAME = _globs("""
    test tests _test _tests __tests__ __mocks__ spec specs unittests integrationtests
    e2e behat cypress playwright step_definitions conftest.py
    test[._-]* tests[._-]* *[._-]test *[._-]tests
    *[._-]test.* *[._-]tests.* *[._-]spec.* *.e2e.* *.cy.*
""")
_DATA = _globs("""
    *.json *.jsonl *.y*ml *.toml *.ini *.xml *.properties *.csv *.tsv *.sql *.txt .env*
""")
_ALWAYS_A_TEST = _globs("*.feature *.snap *.storyshot *_test.go")
_TEST_CASE = re.compile(
    r"""
      \b(def|function|func|fun|void|Task)\ ([Tt]est|it_)      # test_total()
    | (?<![.\w])(it|test|describe|scenario)(\.\w+)?[ (]['"`]  # it("adds up")
    | (?<![.\w])(it|test|describe)\.each\b
    | [@\[]([Tt]est|ParameterizedTest|Fact|Theory|Given|When|Then|tokio::test)\b
    | \bclass\ [^\n]{0,200}Test(Case)?\b
    | @pytest\.fixture | FactoryBot\.define | RSpec\. | org\.junit | use\ Test::
    """,
    re.VERBOSE,
)
_TEST_MODULE = re.compile(
    r"\b_*(tests?|specs?|e2e|behat|cypress|playwright)[./_\\;]|[._](test|spec)\b",
    re.IGNORECASE,
)


def kind(change: Change) -> Kind:
    if _is_test(change):
        return "test"
    if _runs(change):
        return "code"
    if _LISTING.match(_name(change)) or _CI_WORKFLOW.match(change.path):
        return "listing"
    if _DOCUMENT.match(_name(change)):
        return "document"
    return "code"


def is_product(change: Change) -> bool:
    """Is it a program, a setting or data, and not kept among the tests?"""
    return kind(change) == "code" and not among_tests(change)


def loads_tests(change: Change) -> bool:
    """Does the product start to import from the tests? Then they are part of it."""
    lines = (change.new or "").split("\n")
    added = [lines[number - 1] for number in change.added if change.new]
    imports = filter(IMPORT.match, added)
    return any(map(_TEST_MODULE.search, imports)) and is_product(change)


def _is_test(change: Change) -> bool:
    """A folder's name is not enough: settings and data are kept there too."""
    if _ALWAYS_A_TEST.match(_name(change)):
        return True
    if _DATA.match(_name(change)) or not among_tests(change):
        return False
    # The old text decides, so that a test case cannot be added as a disguise.
    text = change.old or change.new
    if not text:
        return not change.opaque  # such as __init__.py
    return bool(_TEST_CASE.search(text))


def _runs(change: Change) -> bool:
    """No suffix makes a document of a file that can do something."""
    text = change.new or ""
    if text.startswith(("#!", "<?php")):
        return True
    if change.path.lower().endswith(".svg") and "<script" in text.lower():
        return True
    before, after = change.blobs
    return after.startswith("100755") and not before.startswith("100755")


def among_tests(change: Change) -> bool:
    return any(map(_TEST_NAME.match, change.path.split("/")))


def _name(change: Change) -> str:
    return change.path.rpartition("/")[2]
