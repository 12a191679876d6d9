"""The detectors on curves recorded from an H100, an H200 and a Pixel 4."""

from pathlib import Path

import numpy as np
import pytest

from tests.changepoint_curves import KIB, MIB, sweep
from vkbench.analysis.changepoints import first_step, segment

DATA = Path(__file__).parents[2] / "shared" / "data"
CALIBRATION_ROWS = 3

pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="../shared/data is absent")
cards = pytest.mark.parametrize("card", ["h100", "h200"])


def table(name):
    return np.loadtxt(DATA / name, delimiter=",", skiprows=1)


def pixel(aspect):
    return table(f"archprobe-pixel4/{aspect}.csv")


def has_hopper_edges(card, result):
    near_half = 35 if card == "h200" else 33
    ranges = [(180 * KIB, 300 * KIB), (19 * MIB, near_half * MIB), (44 * MIB, 66 * MIB)]
    return len(result.edges) == 3 and all(
        low <= edge.value <= high for edge, (low, high) in zip(result.edges, ranges, strict=True)
    )


def swept_again(card, per_octave, noise, seed):
    """A coarse sweep of the recorded curve, from a random first size, and its refinement."""
    sizes, latency = table(f"hopper/{card}-buffer-latency.csv").T
    rng = np.random.default_rng(seed)

    def measure(at):
        return np.interp(np.log(at), np.log(sizes), latency) * rng.lognormal(0, noise, len(at))

    coarse = 2 ** np.arange(12 + rng.random() / per_octave, 28, 1 / per_octave)
    return sweep(measure, coarse, None)[0]


@pytest.mark.parametrize(("card", "dram"), [("h100", 354), ("h200", 345)])
def test_hopper_has_three_edges(card, dram):
    result = segment(*table(f"hopper/{card}-buffer-latency.csv").T)
    assert has_hopper_edges(card, result)
    assert [p.level for p in result.plateaus] == pytest.approx([24, 150, 273, dram], rel=0.02)
    assert all(edge.complete and edge.confidence > 0.99 for edge in result.edges)
    assert result.drifts == result.outliers == ()


@cards
@pytest.mark.parametrize("per_octave", [2, 3, 4])
def test_hopper_thinned_and_refined(card, per_octave):
    for seed in range(4):
        assert has_hopper_edges(card, swept_again(card, per_octave, 0, seed)), seed


@cards
def test_hopper_thinned_and_refined_in_five_percent_noise(card):
    results = [swept_again(card, 2 + seed % 3, 0.05, seed) for seed in range(18)]
    assert sum(has_hopper_edges(card, result) for result in results) >= 15
    assert max(len(result.edges) for result in results) == 3


@pytest.mark.parametrize(
    ("path", "capacities", "complete"),
    [("Buffer", [128 * KIB], False), ("Image", [KIB, 128 * KIB], True)],
)
def test_pixel_cache_levels(path, capacities, complete):
    rows = pixel(f"{path}CacheHierarchyPChase")[CALIBRATION_ROWS:]
    size, _, loads, time = rows[rows[:, 1] == 16].T
    edges = segment(size, time / loads).edges
    assert [edge.value for edge in edges] == pytest.approx(capacities, rel=0.03)
    assert all(edge.low <= at <= edge.high for edge, at in zip(edges, capacities, strict=True))
    assert edges[-1].complete == complete


def test_pixel_warp_and_cache_lines():
    assert first_step(*pixel("WarpSizeMethodB").T).low == 64
    rows = pixel("BufferCachelineSize")[CALIBRATION_ROWS:]
    assert first_step(rows[:, 1], rows[:, 4]).high == 64
    for dimension, threads in enumerate([64, 32]):
        rows = pixel("ImageCachelineSize")
        rows = rows[rows[:, 1] == dimension][CALIBRATION_ROWS:]
        assert first_step(rows[:, 0], rows[:, 3]).low == threads


def test_pixel_registers():
    _, groups, registers, _, time = pixel("RegCount")[CALIBRATION_ROWS:].T
    alone = (groups == 1) & (registers >= 8)
    assert 180 <= first_step(registers[alone], (time / registers)[alone]).low <= 183
    for used, resident in [(183, 12), (91, 24)]:
        assert first_step(groups[registers == used], time[registers == used]).low == resident
