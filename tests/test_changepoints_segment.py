"""`segment` and `refine` on curves whose answer is known."""

from dataclasses import replace

import numpy as np
import pytest

from tests.changepoint_curves import (
    KIB,
    MIB,
    Level,
    Memory,
    rates,
    sweep,
    with_drift,
)
from vkbench.analysis.changepoints import refine, segment

SIZES = 2 ** np.arange(10.05, 28, 1 / 6)
COARSE = 2 ** np.arange(10.05, 28, 1 / 2)


def memory(*levels, **settings):
    return Memory(levels, KIB, 256 * MIB, **settings)


def steps(sizes, *edges):
    """A latency of 10 that each (capacity, factor) multiplies at a stroke."""
    return 10 * np.prod([np.where(sizes > at, by, 1.0) for at, by in [(0, 1), *edges]], axis=0)


def test_a_cliff_lies_between_its_two_neighbours():
    result = segment(SIZES, steps(SIZES, (MIB, 3)))
    (edge,) = result.edges
    assert (edge.low, edge.high) == (SIZES[SIZES < MIB][-1], SIZES[SIZES > MIB][0])
    assert (edge.before, edge.after) == pytest.approx((10, 30))
    assert edge.complete and edge.confidence > 0.99
    assert [plateau.points for plateau in result.plateaus] == [60, 48]
    assert result.drifts == result.outliers == ()


@pytest.mark.parametrize(
    "level",
    [
        Level(MIB, 2.5, "lru", 1),
        Level(MIB, 1.25, "lru", 16),
        Level(MIB, 3, "random"),
        Level(MIB, 1.6, "random"),
        Level(MIB, 3, "hashed", 1.5),
        Level(MIB, 2, "lru", 16, overshoot=0.3),
        Level(MIB, 2, "lru", 64, overshoot=-0.25),
    ],
    ids=["ramp", "small", "tail", "small-tail", "s-shape", "overshoot", "dip"],
)
def test_one_transition_of_any_shape_is_one_edge(level):
    result = segment(SIZES, memory(level).latency(SIZES))
    (edge,) = result.edges
    assert edge.low <= MIB <= edge.high
    assert edge.value == pytest.approx(MIB, rel=0.25)
    assert edge.after / edge.before == pytest.approx(level.factor, rel=0.05)


def test_bandwidth_falls_at_the_same_edges():
    latency = memory(Level(32 * KIB, 3, "random"), Level(4 * MIB, 2, "lru")).latency(SIZES)
    rising, falling = segment(SIZES, latency).edges, segment(SIZES, 1 / latency).edges
    assert len(falling) == 2
    assert [edge.value for edge in falling] == pytest.approx([edge.value for edge in rising])
    assert all(edge.after < edge.before for edge in falling)


def test_a_curve_may_rise_and_then_fall():
    edges = segment(SIZES, steps(SIZES, (16 * KIB, 2), (8 * MIB, 0.2))).edges
    assert [edge.after / edge.before for edge in edges] == pytest.approx([2, 0.2])


def test_a_plateau_of_half_an_octave_parts_two_edges():
    curve = memory(Level(4 * MIB, 2, "lru"), Level(6 * MIB, 1.4, "lru"))
    result, _ = sweep(curve.latency, COARSE, 0.0)
    assert [edge.value / MIB for edge in result.edges] == pytest.approx([4, 6], rel=0.06)
    assert result.plateaus[1].level == pytest.approx(60, rel=0.02)


def test_a_drift_is_a_note():
    curve = memory(Level(32 * KIB, 3, "lru"), drift=0.35, drift_start=4 * MIB, drift_octaves=3)
    result = segment(SIZES, curve.latency(SIZES))
    (drift,) = result.drifts
    assert len(result.edges) == 1
    assert drift.ratio == pytest.approx(1.35, rel=0.03)
    assert (drift.start, drift.end) == pytest.approx((4 * MIB, 32 * MIB), rel=0.3)


def test_a_small_tail_is_a_cache_only_ahead_of_every_other_edge():
    tail, cliff = Level(16 * KIB, 1.35, "random"), Level(2 * MIB, 2, "lru")
    assert len(segment(SIZES, memory(tail, cliff).latency(SIZES)).edges) == 2
    late = memory(replace(cliff, capacity=16 * KIB), replace(tail, capacity=2 * MIB))
    result = segment(SIZES, late.latency(SIZES))
    assert (len(result.edges), len(result.drifts)) == (1, 1)


def test_min_step_decides_what_is_an_edge():
    latency = steps(SIZES, (MIB, 1.12))
    assert segment(SIZES, latency).edges == ()
    assert len(segment(SIZES, latency, min_step=0.1).edges) == 1


@pytest.mark.parametrize("spiked", [[0], [30], [30, 31, 32, 33, 34], [len(SIZES) - 1]])
def test_spikes_and_slow_episodes_are_outliers(spiked):
    latency = steps(SIZES, (MIB, 2))
    latency[spiked] *= 3
    result = segment(SIZES, latency)
    assert [edge.after for edge in result.edges] == pytest.approx([20])
    assert result.outliers == tuple(SIZES[spiked])


def test_a_curve_that_ends_on_its_edge_gives_a_bound():
    sizes = SIZES[SIZES < 1.5 * MIB]
    latency = memory(Level(MIB, 4, "lru", 1)).latency(sizes)
    result = segment(sizes, latency)
    (edge,) = result.edges
    assert not edge.complete and len(result.plateaus) == 1
    assert edge.after == pytest.approx(latency[-1])


def test_one_last_point_proves_an_edge_only_with_its_error():
    latency = steps(COARSE, (COARSE[-2], 2))
    assert segment(COARSE, latency).edges == ()
    (edge,) = segment(COARSE, latency, 0.01).edges
    assert not edge.complete and edge.confidence <= 0.9


def test_a_step_inside_the_stated_error_is_no_edge():
    latency = steps(SIZES, (MIB, 1.3))
    assert len(segment(SIZES, latency, 0.01).edges) == 1
    assert segment(SIZES, latency, 0.5).edges == ()


def test_fifty_thousand_noisy_rows():
    curve = memory(Level(48 * KIB, 3, "lru"), Level(6 * MIB, 1.3, "lru"), noise=0.05)
    sizes = np.geomspace(KIB, 256 * MIB, 50_000)
    result = segment(sizes, curve.measure(sizes, np.random.default_rng(0)))
    assert [edge.value for edge in result.edges] == pytest.approx([48 * KIB, 6 * MIB], rel=0.04)
    assert sum(plateau.points for plateau in result.plateaus) > 48_000


def test_refining_resolves_a_cliff_and_then_stops():
    def measure(sizes):
        return steps(sizes, (3 * MIB, 2))

    result, sizes = sweep(measure, COARSE, 0.01)
    (edge,) = result.edges
    assert edge.low <= 3 * MIB < edge.high <= 1.06 * edge.low
    assert len(sizes) - len(COARSE) <= 10
    assert refine(sizes, measure(sizes), 0.01) == []


def test_refining_looks_beside_a_suspicious_point_and_nowhere_else():
    latency = steps(COARSE)
    assert refine(COARSE, latency) == []
    latency[12] *= 2
    assert refine(COARSE, latency) == pytest.approx([COARSE[12]], rel=0.06)


def test_refining_refutes_a_spike_in_the_last_point():
    def measure(sizes):
        return np.where(sizes == COARSE[-1], 30.0, 10.0)

    result, _ = sweep(measure, COARSE, 0.01)
    assert (result.edges, result.outliers) == ((), (COARSE[-1],))


@pytest.mark.parametrize(("noise", "right", "wrong"), [(0, 0.98, 0.02), (0.05, 0.94, 0.04)])
def test_rates_over_every_family(noise, right, wrong):
    found, false, _ = rates(noise, range(40))
    assert found >= right and false <= wrong


@pytest.mark.parametrize("noise", [0, 0.02, 0.05, 0.2])
def test_noise_outliers_and_drift_alone_give_no_edge(noise):
    for seed in range(25):
        rng = np.random.default_rng(seed)
        curve = with_drift(memory(noise=noise, outlier_rate=0.03), rng)
        sizes = curve.sizes(rng.choice([2, 4, 8]), rng)
        assert segment(sizes, curve.measure(sizes, rng)).edges == (), seed


def test_an_edge_with_a_foot_is_not_placed_as_a_tail():
    """Scattered words in an H100's L1, which holds about 1,640 lines."""
    points = [
        *((205, 23.6, 31), (259, 23.64, 8), (326, 23.65, 21), (410, 23.68, 23), (517, 23.65, 20)),
        *((652, 23.63, 11), (821, 24.09, 67), (921, 26.47, 72), (1034, 27.92, 28)),
        *((1161, 31.41, 105), (1303, 35.03, 10), (1407, 39.79, 3), (1520, 43.79, 61)),
        *((1580, 51.13, 39), (1642, 59.34, 8), (1707, 66.66, 2), (1774, 73.96, 155)),
        *((1916, 94.46, 13), (2069, 103.41, 49), (2322, 119.33, 84), (2606, 131.57, 121)),
        *((2925, 142.03, 46), (3284, 144.78, 61), (4138, 146.81, 2), (5213, 146.78, 16)),
        *((6568, 147.17, 14), (8275, 147.28, 61), (10426, 146.69, 6), (13136, 146.62, 13)),
        *((16550, 146.75, 7), (20852, 147.08, 22), (26271, 150.07, 10)),
    ]
    words, latency_ns, error = np.array(points).T
    (edge,) = segment(words, latency_ns, error / 10_000).edges
    assert edge.value == pytest.approx(1640, rel=0.05)
