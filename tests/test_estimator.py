"""The one estimator, on samples whose truth is known."""

import random
from itertools import combinations

import pytest

from vkbench.analysis.estimator import estimate, is_confirmed, undisturbed
from vkbench.model.samples import Measurement, Sample

ITERATIONS = 1000


def taken(*times_ns, **changes):
    samples = tuple(Sample(ITERATIONS, each * ITERATIONS) for each in times_ns)
    return Measurement(samples, "native", **changes)


def noisy_run(rng, spread, rounds):
    """Samples of one round agree closely, as they share an allocation and a clock."""
    levels = [1000 * rng.lognormvariate(0, spread) for _ in range(rounds)]
    return [taken(*(level * rng.lognormvariate(0, 1e-4) for _ in range(5))) for level in levels]


@pytest.mark.parametrize("rounds", [3, 5, 9])
@pytest.mark.parametrize("spread", [0.002, 0.05])
def test_intervals_hold_the_truth_and_overlap_a_rerun(rounds, spread):
    rng = random.Random(rounds)
    found = [estimate(noisy_run(rng, spread, rounds)) for _ in range(300)]
    assert sum(each.low <= 1000 <= each.high for each in found) >= 0.9 * len(found)
    pairs = list(combinations(found[:100], 2))
    assert sum(max(a.low, b.low) > min(a.high, b.high) for a, b in pairs) <= 0.02 * len(pairs)


def test_the_width_follows_the_spread_of_the_rounds():
    quiet, loud = (estimate(noisy_run(random.Random(0), spread, 5)) for spread in (0.002, 0.02))
    assert (loud.high - loud.low) / (quiet.high - quiet.low) == pytest.approx(10, rel=0.1)
    assert quiet.basis == "rounds"


def test_equal_rounds_leave_the_resolution_of_the_timer():
    found = estimate([taken(10, 10, 10)] * 3)  # dispatches of 10 µs, and a floor of 200 ns
    assert (found.value, found.high) == (10, pytest.approx(10.2))


def test_too_few_rounds_say_that_their_interval_is_assumed():
    found = estimate([taken(1000, 1000, 1000)])
    assert (found.basis, found.high) == ("assumed", pytest.approx(1020))


def test_interrupted_samples_are_left_out_even_if_they_are_most():
    mostly_interrupted = taken(1000, 3000, 1001, 3100, 5000, 2900)
    assert [each.ns_per_iteration for each in undisturbed(mostly_interrupted.samples)] == [
        1000,
        1001,
    ]
    assert estimate([mostly_interrupted] * 3).value == pytest.approx(1000, rel=0.001)


def test_an_interrupted_base_cannot_make_a_difference_look_fast():
    clean = [Sample(4000, 5e6 + jitter, 1000, 2e6) for jitter in (0, 1000, 2000)]
    kept = undisturbed([*clean, Sample(4000, 5e6, 1000, 4e6)])
    assert list(kept) == clean


def test_flagged_rounds_count_only_when_there_are_no_others():
    slow = taken(1500, 1500, 1500, flagged=True, slowdown=1.5)
    assert estimate([slow, slow, taken(1000, 1000, 1000)]).high < 1100
    assert estimate([slow] * 3).low <= 1000


@pytest.mark.parametrize(
    ("times", "confirmed"),
    [((1000,), False), ((1000, 1020), True), ((1000, 1300), False), ((1000, 1300, 1010), True)],
)
def test_a_value_is_confirmed_by_two_rounds_that_agree(times, confirmed):
    assert is_confirmed([taken(each) for each in times]) is confirmed


def test_other_rounds_show_which_samples_of_a_round_were_interrupted():
    found = estimate([taken(1080, 1063, 1000 + number / 10) for number in range(5)])
    assert found.value == pytest.approx(1000, abs=1)


def test_a_round_that_is_slow_throughout_still_counts():
    rounds = [taken(level, level, level) for level in (1000, 1000, 1060, 1060, 1060)]
    assert estimate(rounds).value == 1060


def test_the_interval_covers_how_the_clock_wanders():
    found = estimate([taken(1000, 1000, 1000, wander=0.002)] * 3)
    assert (found.low, found.high) == pytest.approx((998, 1002), abs=0.3)


def test_jitter_in_the_start_of_both_halves_does_not_bias_a_difference():
    """Times from an H100 beside another program, where a dispatch starts in one of two ways."""
    pairs = [(344_100, 93_700), (348_000, 93_700), (347_800, 90_200)]
    taken = Measurement(tuple(Sample(768, long, 192, short) for long, short in pairs), "native")
    assert estimate([taken] * 3).value == pytest.approx((348_000 - 93_700) / 576)


@pytest.mark.parametrize(
    ("times", "slowdowns", "least"),
    [
        ((1000, 1000, 1000), (1.01, 1.01, 1.0), 1000),  # no faster at the best clock
        ((1000, 1000, 1000), (1.01, 1.01, 1.01), 990),
        ((1000, 1000, 1000), (1.04, 1.04, 1.0), 961),  # more than jitter
        ((1000, 1000, 1000, 1000, 1200), (1.01, 1.01, 1.01, 1.01, 1.0), 990),  # an outlier
    ],
)
def test_an_interval_reaches_as_far_as_a_slow_clock_can_have_cost(times, slowdowns, least):
    rounds = [taken(ns, ns, ns, slowdown=it) for ns, it in zip(times, slowdowns, strict=True)]
    assert estimate(rounds).low == pytest.approx(least, abs=1)
