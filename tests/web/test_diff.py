import difflib
from html import unescape
from re import sub

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markupsafe import escape

from loopd.results import Hit
from loopd.text import clip, inert
from loopd.web import diff


def patch(path, new, old=()):
    lines = difflib.unified_diff(old, new, f"a/{path}", f"b/{path}", lineterm="")
    return inert(f"diff --git a/{path} b/{path}\n" + "".join(f"{line}\n" for line in lines))


def hit(path, line, removed=False):
    return Hit("auth", path, line, "says login", removed)


def marked(file):
    return [(line.kind, line.text) for line in file.lines if line.hits]


def test_a_mark_lands_on_its_own_side_of_the_change():
    text = patch("a b/c.txt", ["same", "after"], ["same", "before"])
    (file,) = diff.files(text, [hit("a b/c.txt", 2, removed=True), hit("a b/c.txt", 0)])
    assert (file.path, marked(file)) == ("a b/c.txt", [("removed", "before")])
    assert file.hits == [hit("a b/c.txt", 0)]


def test_padding_cannot_push_a_sensitive_line_off_the_page():
    padding = "".join(patch(f"{number}.txt", ["x"]) for number in range(diff.MAX_FILES))
    first, *rest = diff.files(padding + patch("z.txt", ["x"] * 5000 + ["login"]), [hit("z.txt", 5001)])
    assert marked(first) == [("added", "login")]
    assert len(first.lines) + first.hidden == 5002 and len(rest) == diff.MAX_FILES - 1


@pytest.mark.parametrize("padding", [2000, 100_000])
def test_a_long_line_keeps_what_was_flagged(padding):
    line = f"{'x' * padding} login() {'y' * padding}"
    (file,) = diff.files(patch("a.txt", [line, line]), [hit("a.txt", 1)])
    assert "login()" in file.lines[1].text and len(file.lines[1].text) < diff.MAX_MARKED_WIDTH
    assert len(file.lines[2].text) <= diff.MAX_WIDTH


def test_a_file_cannot_pose_as_another():
    (file,) = diff.files(patch("a.txt", ["diff --git a/b b/b", "++ b/b", "[9 characters cut]", "end"]), [])
    assert [line.text for line in file.lines][-1] == "end"


def test_lines_past_a_cut_are_not_given_to_the_wrong_file():
    (file,) = diff.files(clip(patch("a.txt", ["a"] * 500) + patch("b.txt", ["b"] * 500), 400), [])
    assert "b" not in [line.text for line in file.lines]


def test_added_code_is_not_painted_as_part_of_a_removed_comment():
    (file,) = diff.files(patch("a.js", ["return 1;", "*/"], ["/*", "*/"]), [])
    assert '<span class="k">return</span>' in file.lines[2].text


@given(
    st.sampled_from(sorted(diff._LEXERS)),
    st.lists(st.text("<>&\"'`/*#\\{}$ \ta1=\ufeff\u2028\x0c", max_size=20), min_size=1, max_size=6),
)
def test_highlighting_changes_no_text(suffix, lines):
    (file,) = diff.files(patch(f"a.{suffix}", lines), [])
    html = [sub(r'<span class="[\w -]+">|</span>', "", str(escape(line.text))) for line in file.lines[1:]]
    assert "<" not in "".join(html)
    assert [unescape(each) for each in html] == [inert(line) for line in lines]


def test_a_sensitive_file_that_was_cut_from_the_stored_diff_still_shows_its_reasons():
    whole = "".join(patch(f"{name}.txt", ["x"] * 500) for name in "abc")
    first, _ = diff.files(clip(whole, 400), [hit("b.txt", 7)])
    assert (first.path, first.hits, first.lines) == ("b.txt", [hit("b.txt", 7)], [])
    assert "cut before this file" in first.notes[0]
