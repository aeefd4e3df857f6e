import random
from functools import cache
from math import comb
from statistics import mean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopd.evals.gate import MAX_TRIALS, Gate
from loopd.evals.statistics import Rate, chance_of_difference, chance_of_fall, interval

rates = st.integers(1, 40).flatmap(lambda trials: st.builds(Rate, st.integers(0, trials), st.just(trials)))
judge = cache(Gate.judge)


def simulate(baseline, truth, runs=4000):
    """The share of alarms, and the mean number of trials."""
    chance, gate, ends = random.Random(6), Gate(fixtures=1), []
    for _ in range(runs):
        saved, now = baseline(chance), Rate(0, 0)
        while not (verdict := judge(gate, saved, now)):
            now = Rate(now.passed + (chance.random() < truth), now.trials + 1)
        ends.append((verdict.word == "regressed", now.trials))
    return mean(alarm for alarm, _ in ends), mean(trials for _, trials in ends)


def drawn(rate):
    return lambda chance: Rate(sum(chance.random() < rate for _ in range(MAX_TRIALS)), MAX_TRIALS)


def binomial(passed, trials, rate):
    return comb(trials, passed) * rate**passed * (1 - rate) ** (trials - passed)


@pytest.mark.parametrize(
    ("baseline", "truth", "alarms", "trials"),
    [
        (lambda _: Rate(20, 20), 0.4, 0.999, 4.1),
        (drawn(0.9), 0.9, 0.022, 12.3),
        (drawn(0.9), 0.6, 0.747, 14.5),
    ],
)
def test_the_gate_has_its_published_error_rates(baseline, truth, alarms, trials):
    found = simulate(baseline, truth)
    assert found[0] == pytest.approx(alarms, abs=0.02)
    assert found[1] == pytest.approx(trials, abs=0.4)


def test_a_large_fall_is_caught_in_under_a_third_of_a_fixed_tests_trials():
    def power(trials):
        alarming = [n for n in range(trials + 1) if chance_of_fall(Rate(20, 20), Rate(n, trials)) <= 0.05]
        return sum(binomial(passed, trials, 0.4) for passed in alarming)

    alarms, trials = simulate(lambda _: Rate(20, 20), 0.4)
    assert trials < next(size for size in range(1, 100) if power(size) >= min(alarms, 0.999)) / 3


def false_alarms(gate, saved, rate):
    """Exactly, over every baseline and every order of passes and failures."""
    total = 0.0
    for before in range(saved + 1):
        paths = {0: binomial(before, saved, rate)}
        for trials in range(1, MAX_TRIALS + 1):
            reached = {
                passed: paths.get(passed - 1, 0) * rate + paths.get(passed, 0) * (1 - rate)
                for passed in {*paths, *(each + 1 for each in paths)}
            }
            verdicts = {passed: judge(gate, Rate(before, saved), Rate(passed, trials)) for passed in reached}
            total += sum(
                reached[passed] for passed, end in verdicts.items() if end and end.word == "regressed"
            )
            paths = {passed: chance for passed, chance in reached.items() if not verdicts[passed]}
    return total


@pytest.mark.parametrize("fixtures", [1, 5, 20])
@pytest.mark.parametrize("saved", [10, 30, 90])
def test_looking_after_every_trial_keeps_false_alarms_under_five_percent(fixtures, saved):
    worst = max(
        false_alarms(Gate(fixtures), saved, rate) for rate in (0.2, 0.35, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97)
    )
    assert 0 < 1 - (1 - worst) ** fixtures < 0.05


def test_a_floor_fails_a_rate_that_the_baseline_would_let_through():
    baseline, floored = Rate(15, 30), Gate(1, floor=0.8)
    assert Gate(1).judge(baseline, Rate(8, 14)).word == "passed"
    assert "min_pass_rate" in floored.judge(baseline, Rate(7, 14)).why
    assert floored.judge(baseline, Rate(9, 12)) is None
    assert floored.judge(baseline, Rate(23, 30)).word == "regressed"
    assert floored.judge(baseline, Rate(24, 30)).word == "passed"


def test_a_result_is_green_only_if_it_would_be_with_its_errors_as_failures():
    gate, baseline = Gate(1), Rate(30, 30)
    assert gate.judge(baseline, Rate(9, 9)).word == "passed"
    assert gate.judge(baseline, Rate(9, 9), errors=2) is None
    assert gate.judge(baseline, Rate(21, 21), errors=2).word == "passed"
    assert gate.judge(baseline, Rate(27, 30), errors=1).word == "undecided"
    assert gate.judge(baseline, Rate(27, 30), errors=7).word == "inconclusive"
    assert Gate(1, floor=0.8).judge(Rate(24, 30), Rate(24, 30), errors=1).word == "inconclusive"
    assert Gate(1).judge(Rate(90, 90), Rate(0, 0), errors=2) is None


@pytest.mark.parametrize(
    ("gate", "baseline", "now", "word"),
    [
        (Gate(1, trials=3), Rate(5, 5), Rate(0, 3), "inconclusive"),
        (Gate(1, trials=3), Rate(5, 5), Rate(3, 3), "undecided"),
        (Gate(20, trials=10), Rate(30, 30), Rate(7, 10), "inconclusive"),
        (Gate(1), Rate(1, 1), Rate(0, 30), "inconclusive"),
        (Gate(20), Rate(5, 5), Rate(9, 30), "inconclusive"),
    ],
)
def test_too_few_trials_on_either_side_do_not_turn_a_large_fall_green(gate, baseline, now, word):
    assert gate.judge(baseline, now).word == word


def test_known_values():
    assert interval(Rate(8, 10)) == (0.4902, 0.9433)
    assert chance_of_fall(Rate(3, 4), Rate(1, 4)) == pytest.approx(17 / 70)
    assert chance_of_difference([(Rate(5, 5), Rate(0, 5))]) == pytest.approx(2 / 252)


def test_fixtures_too_small_alone_show_a_difference_together():
    pair = Rate(2, 2), Rate(0, 2)
    assert chance_of_difference([pair]) > 0.3
    assert chance_of_difference([pair] * 3) == pytest.approx(2 / 6**3)


def test_more_trials_of_an_easy_fixture_are_no_difference():
    assert chance_of_difference([(Rate(30, 30), Rate(3, 3)), (Rate(0, 3), Rate(0, 30))]) == 1


@given(rates, rates)
def test_a_difference_is_the_same_both_ways_and_an_interval_holds_its_rate(one, other):
    assert chance_of_difference([(one, other)]) == pytest.approx(chance_of_difference([(other, one)]))
    low, high = interval(one)
    assert 0 <= low <= one.passed / one.trials <= high <= 1
