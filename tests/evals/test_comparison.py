"""The decision of the `eval` check, with no sandbox."""

import pytest

from benchmarks.rule_changes import CASES, simulate
from loopd.evals.comparison import LOOKS_FOR_GAIN, Pair, decide, threshold
from loopd.evals.statistics import Rate, interval_of_difference

PASS, FAIL, ERROR = ["passed"], ["failed"], ["error"]


@pytest.mark.parametrize(
    ("case", "least", "most"),
    [
        ("better: useless, 40 %", 0, 0.05),
        ("better: any of 30 useless edits", 0, 0.05),
        ("better: 40 % to 90 %", 0.9, 1),
        ("better: the same, third edit", 0.9, 1),
        ("no-worse: harmless, 90 %", 0.95, 1),
        ("no-worse: 1 fixture of 3 falls to 40 %", 0, 0.15),
    ],
)
def test_how_often_an_edit_passes(case, least, most):
    assert least <= simulate(CASES[case], repeats=100)[0] <= most


def test_all_edits_together_have_one_chance_in_twenty():
    assert sum(threshold(edit) * len(LOOKS_FOR_GAIN) for edit in range(1, 10_000)) < 0.05


def test_a_lead_that_decides_a_first_edit_needs_more_trials_from_a_later_one():
    pairs = [Pair(PASS * 2 + FAIL * 4, PASS * 6)] * 2
    assert decide(pairs, "better", 1).word == "better"
    assert decide(pairs, "better", 5).wanted == [12, 12]


def test_errors_count_against_the_proposal_and_too_many_decide_nothing():
    assert decide([Pair(PASS * 2 + FAIL * 4, ERROR * 2 + PASS * 6)] * 2, "better", 1).word == "open"
    assert decide([Pair(PASS * 6, ERROR * 2 + PASS * 6)], "no-worse", 0).word == "open"
    for require in "better", "no-worse":
        assert decide([Pair(ERROR * 3, PASS * 6)] * 2, require, 1).word == "inconclusive"


def test_a_gain_does_not_hide_a_fixture_that_it_breaks():
    pairs = [Pair(FAIL * 6, PASS * 6)] * 5 + [Pair(PASS * 6, FAIL * 6)]
    assert decide(pairs, "better", 1).word == "worse"


def test_the_interval_is_newcombes():
    assert interval_of_difference(Rate(48, 80), Rate(56, 70)) == pytest.approx((0.0524, 0.3339), abs=2e-4)
