"""What holds for every detector on any input."""

import numpy as np
import pytest

from tests.changepoint_curves import FAMILIES, random_memory
from vkbench.analysis.changepoints import find_bend, find_staircase, first_step, refine, segment
from vkbench.model.errors import UsageError

pytestmark = pytest.mark.filterwarnings("error")

DETECTORS = [segment, refine, first_step, find_staircase, find_bend]
X = np.arange(1.0, 37)
Y = np.ceil(X / 9)


def wild_curve(seed):
    rng = np.random.default_rng(seed)
    n = rng.choice([0, 1, 2, 3, 5, 8, 20, 60])
    x = [np.arange(1, n + 1), np.exp(rng.uniform(0, 20, n)), rng.integers(0, 9, n)][seed % 3]
    y = [
        np.ones(n),
        np.exp(rng.normal(0, 1, n)),
        np.exp(np.cumsum(rng.normal(0, 0.3, n))),
        10 ** rng.uniform(-300, 300, n),
        rng.integers(0, 3, n),
        np.exp(np.cumsum(rng.exponential(1, n) * (rng.random(n) < 0.3))),
    ][rng.integers(6)]
    return np.sort(x), y, [None, 0, 0.01, rng.random(n), np.full(n, np.nan)][rng.integers(5)]


def test_any_curve_gives_a_coherent_answer():
    for seed in range(250):
        x, y, error = wild_curve(seed)
        result, stairs = segment(x, y, error), find_staircase(x, y, error)
        bends = [find_bend(x, y, error, shape=shape) for shape in ("flat-rising", "rising-flat")]
        for edge in filter(None, [*result.edges, first_step(x, y, error), *bends]):
            assert edge.low <= edge.value <= edge.high and edge.low < edge.high, seed
            assert 0 <= edge.confidence <= 1 and edge.before > 0 and edge.after > 0, seed
        if result.plateaus:
            unfinished = bool(result.edges) and not result.edges[-1].complete
            assert len(result.plateaus) == len(result.edges) + 1 - unfinished, seed
        for plateau, edge in zip(result.plateaus, result.edges, strict=False):
            assert plateau.start <= plateau.end == edge.low, seed
            assert plateau.low <= plateau.level <= plateau.high, seed
        assert stairs is None or stairs.low <= stairs.period <= stairs.high, seed
        assert all(min(x) < size < max(x) and size not in x for size in refine(x, y, error)), seed


@pytest.mark.parametrize("detect", DETECTORS)
def test_order_and_unusable_rows_change_nothing(detect):
    x = np.append(X, [np.nan, 5.5, 6.5, 7.5, 0, -1, np.inf])
    y = np.append(Y, [1, np.nan, 0, np.inf, 1, 1, 1])
    order = np.random.default_rng(0).permutation(len(x))
    assert detect(X, Y)
    assert detect(x[order].tolist(), y[order].tolist()) == detect(X, Y)


def test_repeated_x_are_merged_by_their_median():
    assert first_step(np.tile(X, 3), np.concatenate([Y, 9 * Y[::-1], Y])) == first_step(X, Y, 0)


@pytest.mark.parametrize("family", FAMILIES)
def test_units_change_nothing(family):
    rng = np.random.default_rng(0)
    memory = random_memory(family, rng, 0.02)
    sizes = memory.sizes(5, rng)
    latency = memory.measure(sizes, rng)
    plain, scaled = segment(sizes, latency).edges, segment(sizes / 1024, latency * 1e-9).edges
    assert plain
    assert [e.value * 1024 for e in scaled] == pytest.approx([e.value for e in plain], rel=0.01)


@pytest.mark.parametrize("detect", DETECTORS)
@pytest.mark.parametrize(
    "curve",
    [(X, Y[1:]), (X, Y, [0.1, 0.1]), ([X], [Y]), (["a"], [1]), ([1, 1e99], [1, 2])],
    ids=["lengths", "errors", "nested", "text", "range"],
)
def test_a_malformed_curve_is_refused(detect, curve):
    with pytest.raises(UsageError, match="curve"):
        detect(*curve)


@pytest.mark.parametrize(
    ("detect", "setting", "named"),
    [
        (segment, {"min_step": 0}, "min_step"),
        (first_step, {"min_step": np.nan}, "min_step"),
        (refine, {"resolution": -1}, "resolution"),
        (find_staircase, {"candidates": [1.5]}, "periods"),
        (find_bend, {"shape": "round"}, "round"),
    ],
)
def test_a_bad_setting_is_named(detect, setting, named):
    with pytest.raises(UsageError, match=named):
        detect(X, Y, **setting)
