import pytest

from loopd.config.commit import Commit
from loopd.errors import LoopdError
from loopd.git.message import compose, subject

TRAILERS = "Loopd-Loop: job\nLoopd-Run: r1\n"


def message(title, template="{{ title }}", **finding):
    return compose(Commit(message=template), title, finding, "job", "r1")


@pytest.mark.parametrize(
    ("title", "line"),
    [
        ("Update @scope/pkg to 2 (#12) [security]", "Update @scope/pkg to 2 (#12) [security]"),
        ("Fix the {{ run }} page", "Fix the {{ run }} page"),
        ("Fixes #12, closes: team/shop#3", "Fixes - #12, closes: - team/shop#3"),
        ("Implements issue https://x.test/1", "Implements issue - https://x.test/1"),
        ("Resolved GH-4, reopen !5", "Resolved - GH-4, reopen - !5"),
        ("fi\u200bxes\n#1\u202e2", "fixes - #12"),
        ("a [skip ci] [CI SKIP] [no ci] [skip-ci]", "a (skip ci) (CI SKIP) (no ci) (skip-ci)"),
        ("[[skip ci]] ***NO_CI***", "[(skip ci)] (NO_CI)"),
        ("x\n\nskip-checks: true", "x skip-checks - true"),
        ("Signed-off-by: A <a@x.test>", "Signed-off-by - A <a@x.test>"),
    ],
)
def test_a_title_can_be_searched_for_and_orders_nothing(title, line):
    assert message(title) == f"{line}\n\n{TRAILERS}"
    assert subject(title) == line


@pytest.mark.parametrize(
    ("template", "title", "line"),
    [
        ("fix: {{ title }}", "#12 crashes", "fix: - #12 crashes"),
        ("{{ title }} #{{ finding.key }}", "Please fix", "Please fix - #7"),
        ("[{{ title }}] {{ loop }} {{ run }}", "skip ci", "(skip ci) job r1"),
        ("{{ title }}, fixes #{{ finding.key }} [skip ci]", "Tidy", "Tidy, fixes #7 [skip ci]"),
    ],
)
def test_only_the_template_gives_orders(template, title, line):
    assert message(title, template, key=7) == f"{line}\n\n{TRAILERS}"


def test_the_templates_trailers_join_loopds_and_a_field_adds_none():
    template = "{{ title }}\n\nAcked-by: {{ finding.who[0] }}\n"
    text = message("Tidy", template, who=["A\nLoopd-Run: r2"])
    assert text == f"Tidy\n\nAcked-by: A Loopd-Run - r2\n{TRAILERS}"


@pytest.mark.parametrize("template", ["{{ finding.nothing }}", "{{ finding.blank }}"])
def test_a_message_that_cannot_be_made_is_an_error(template):
    with pytest.raises(LoopdError, match=r"commit\.message"):
        message("Tidy", template, blank="")
