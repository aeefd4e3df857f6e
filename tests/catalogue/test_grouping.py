import random
from itertools import combinations

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from loopd.config.schema import Name
from loopd.lessons.by_words import Groups, words
from tests.catalogue.remarks import OTHER_POINTS, POINTS

REMARKS = st.sampled_from([text for point in POINTS for text in point]) | st.text(max_size=40)


def labels(texts):
    return list(map(Groups().add, texts))


@pytest.mark.parametrize(("points", "purity"), [(POINTS, 0.99), (OTHER_POINTS, 0.8)])
def test_most_points_are_noticed_by_their_third_wording_and_few_are_confused(points, purity):
    noticed, together = [], []
    for seed in range(30):
        rows = [(number, text) for number, point in enumerate(points) for text in point]
        random.Random(seed).shuffle(rows)
        placed = list(zip([number for number, _ in rows], labels(text for _, text in rows), strict=True))
        together += [a == b for (a, first), (b, second) in combinations(placed, 2) if first == second]
        for number in range(len(points)):
            groups = [group for point, group in placed if point == number][:3]
            noticed.append(len(set(groups)) < len(groups))
    assert sum(noticed) / len(noticed) > 0.75
    assert sum(together) / len(together) > purity


def test_a_place_praise_or_one_shared_word_makes_no_group():
    place = "shop/orders/refund.py:41: see https://wiki.example/team/review-notes"
    said = [f"{place} Pass a timeout.", f"{place} Round down.", "LGTM, thanks!", "Shorten the timeout value."]
    assert labels(said) == [0, 1, None, 2]


def test_a_name_from_the_code_is_one_word():
    assert labels(["Use select_related.", "select_related, please", "Use select_for_update."]) == [0, 0, 1]


@given(st.lists(REMARKS, max_size=12), REMARKS)
def test_a_remark_repeated_word_for_word_meets_its_twin(before, text):
    *_, first, second = labels([*before, text, f"a/b.py:7: {text}"])
    assert first == second
    assert (first is None) == (not words(text))


@given(st.lists(REMARKS, max_size=12), REMARKS)
def test_finding_a_group_changes_none(texts, other):
    groups = Groups()
    assert [(groups.find(other), groups.add(text))[1] for text in texts] == labels(texts)


@given(st.text())
@example("エラー・ログ")
def test_words_are_fit_to_name_an_entry(text):
    for word in words(text):
        TypeAdapter(Name).validate_python(word[:20])
