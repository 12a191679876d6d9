"""`first_step`, `find_staircase` and `find_bend`: curves over a count of threads or groups."""

import numpy as np
import pytest

from vkbench.analysis.changepoints import find_bend, find_staircase, first_step

COUNTS = np.arange(1, 65)


def noisy(y, noise, seed):
    return y * np.exp(np.random.default_rng(seed).normal(0, noise, len(y)))


def probes(period, treads=4):
    """Uneven counts, with both sides of the first two risers."""
    spread = np.geomspace(1, max(period * treads, 12), 30).round()
    return np.unique([*spread, period, period + 1, 2 * period, 2 * period + 1])


def test_the_first_step_wins_over_a_larger_later_one():
    step = first_step(COUNTS, np.select([COUNTS > 23, COUNTS > 20], [50, 12], 10))
    assert (step.value, step.low, step.high) == (20, 20, 21)
    assert (step.before, step.after) == pytest.approx((10, 12))
    assert step.complete and step.confidence > 0.99


@pytest.mark.parametrize(
    "y",
    [
        np.ones(64),
        1.0 * COUNTS,
        1.04 ** (COUNTS // 8),
        np.maximum(1, 1 + 0.04 * (COUNTS - 30)),
        np.where(COUNTS == 30, 3.0, 1),
        np.where((COUNTS > 20) & (COUNTS < 30), 2.0, 1),
        np.where(COUNTS > 30, 0.5, 1),
    ],
    ids=["flat", "line", "small-stairs", "bend", "spike", "episode", "fall"],
)
def test_what_is_no_step(y):
    assert first_step(COUNTS, y) is None


def test_a_step_is_measured_over_the_creep_before_it():
    step = first_step(COUNTS, (1 + 0.02 * COUNTS) * np.where(COUNTS > 40, 1.2, 1))
    assert step.low == 40
    assert step.after / step.before == pytest.approx(1.2, rel=0.02)


def test_a_step_after_a_spike_and_with_an_overshoot():
    y = np.where(COUNTS > 40, 2.0, 1)
    y[[10, 40]] = 3
    step = first_step(COUNTS, y, 0.01)
    assert (step.low, step.high) == (40, 41)


def test_one_point_before_a_step_needs_its_error():
    x, y = [1, 2, 3, 4], [1, 2, 2, 2]
    assert first_step(x, y) is None
    assert first_step(x, y, 0.01).low == 1


def test_one_point_after_a_step_is_unconfirmed_without_its_error():
    y = np.where(COUNTS == 64, 1.5, 1)
    bare, trusted = first_step(COUNTS, y), first_step(COUNTS, y, 0.01)
    assert bare.low == trusted.low == 63
    assert (bare.complete, trusted.complete) == (False, True)
    assert bare.confidence <= 0.9 < trusted.confidence


def test_steps_in_noise():
    for seed in range(50):
        at = 5 + seed
        assert first_step(COUNTS, noisy(np.where(at < COUNTS, 1.6, 1), 0.05, seed), 0.05).low == at
        assert first_step(COUNTS, noisy(np.ones(64), 0.02, seed)) is None


@pytest.mark.parametrize("period", [1, 2, 3, 7, 32, 46, 132, 304])
@pytest.mark.parametrize("first_riser", [0.5, 1, 2])
def test_the_period_of_noisy_uneven_stairs(period, first_riser):
    x = probes(period)
    tread = np.ceil(x / period)
    y = noisy(np.where(tread > 1, tread - 1 + first_riser, 1), 0.02, period)
    stairs = find_staircase(x, 5 * y, 0.02)
    assert (stairs.period, stairs.low, stairs.high) == (period, period, period)
    assert (stairs.floor, stairs.rise) == pytest.approx((5, 5), rel=0.1)
    assert stairs.steps == len(set(tread)) - 1


def test_a_floor_may_hide_the_first_treads():
    x = np.arange(1, 400)
    stairs = find_staircase(x, np.maximum(4, np.ceil(x / 32)))
    assert (stairs.period, stairs.floor, stairs.steps) == (32, 4, 9)


def test_unmeasured_risers_leave_a_range_of_periods():
    x = np.array([1, 10, 50, 100, 120, 140, 180, 220, 300])
    stairs = find_staircase(x, np.ceil(x / 132), 0.01)
    assert stairs.low <= 120 and 139 <= stairs.high < 150
    assert find_staircase(x, np.ceil(x / 132), 0.01, candidates=[32, 64, 128, 256]).period == 128


@pytest.mark.parametrize("spiked", [3, 20, -1])
def test_a_spike_leaves_the_period_alone(spiked):
    x = probes(20)
    y = np.ceil(x / 20)
    y[spiked] *= 3
    assert find_staircase(x, y).period == 20


@pytest.mark.parametrize(
    "y",
    [noisy(np.ones(64), 0.05, 0), COUNTS**0.5, COUNTS**2, 1 / COUNTS, np.where(COUNTS > 8, 2, 1)],
    ids=["flat", "root", "square", "falling", "one-step"],
)
def test_what_is_no_staircase(y):
    assert find_staircase(COUNTS, y) is None


@pytest.mark.parametrize("noise", [0, 0.03])
@pytest.mark.parametrize(
    ("shape", "clip"), [("flat-rising", np.maximum), ("rising-flat", np.minimum)]
)
def test_a_knee_lies_in_its_interval(shape, clip, noise):
    x = np.unique(np.geomspace(1, 1024, 40).round())
    for knee in range(5, 300, 21):
        bend = find_bend(x, noisy(clip(x, knee), noise, knee), shape=shape)
        assert bend.low / 1.06 <= knee <= bend.high * 1.06
        assert bend.value == pytest.approx(knee, rel=0.25)
        assert bend.before < bend.after


@pytest.mark.parametrize("log_x", [False, True])
def test_rising_flat_gives_the_first_x_from_which_nothing_changes(log_x):
    strides = 2 ** np.arange(2, 11)
    y = 10.0 + np.minimum(strides, 64)
    y[-1] *= 3
    bend = find_bend(strides, y, 0.01, shape="rising-flat", log_x=log_x)
    assert (bend.value, bend.low, bend.high) == (64, 32, 64)


@pytest.mark.parametrize("shape", ["flat-rising", "rising-flat"])
@pytest.mark.parametrize("y", [noisy(np.ones(64), 0.05, 0), COUNTS + 3.0, 1 / COUNTS])
def test_what_is_no_bend(shape, y):
    assert find_bend(COUNTS, y, shape=shape) is None
