"""The search on a made-up space of the example's shape, through the benchmark's replay."""

import math
import random
from itertools import product
from types import SimpleNamespace

import pytest

from benchmarks import tuning as benchmark
from vkbench.tuning import suggestions
from vkbench.tuning.result import Trial, effects_of
from vkbench.tuning.space import Space

SOURCE = benchmark.case_source(benchmark.GEMM)
SPACE = Space(SOURCE.space)
PEAK = (1, 2, 2, 2, 1, 2, 1)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """Slower with each step from one peak, rugged, and with some valid points that fail."""
    chance, trials = random.Random(1), []
    for point in product(*map(range, SPACE.sides)):
        if SOURCE.build(params := {**SPACE.params(point), "n": 512}):
            del params["n"]
            time_ns = 1e6 * (1 + 0.1 * math.dist(point, PEAK) ** 2) * chance.uniform(1, 1.08)
            ran = point == PEAK or chance.random() > 0.1
            found = SimpleNamespace(value=time_ns) if ran else None
            trials.append(Trial(params, "ok" if ran else "wrong", found, seconds=1))
    table = tmp_path_factory.mktemp("space") / "space.csv"
    benchmark.write_space(trials, table)
    return benchmark.read_space(table)


def test_the_example_has_over_two_thousand_valid_configurations(recorded):
    assert len(recorded.times_ns) > 2000


def test_it_finds_the_peak_in_a_tenth_of_the_space_where_chance_does_not(recorded):
    def bests(**how):
        return [min(benchmark.searched(recorded, 300, seed, **how).tried) for seed in range(5)]

    assert sum(best <= benchmark.NEAR for best in bests(at_random=False)) >= 4
    assert sum(best <= benchmark.NEAR for best in bests(at_random=True)) <= 2


def test_on_a_gpus_recorded_space_it_ends_nearer_the_best_than_chance():
    real = benchmark.read_space(benchmark.SPACES / "gemm-h200.csv")
    guided, by_chance = (
        [min(benchmark.searched(real, 12, seed, at_random=how).tried) for seed in range(5)]
        for how in (False, True)
    )
    assert sum(best <= benchmark.NEAR for best in guided) >= 4
    assert sum(guided) < sum(by_chance)


def test_with_time_to_spare_it_tries_each_valid_point_once():
    space = Space({"a": range(20), "b": range(20), "fixed": [1]})
    times = {(a, b, 0): 1.0 + a * b for a in range(20) for b in range(20) if (a + b) % 3}
    small = benchmark.Recorded(space, times, dict.fromkeys(times, 1), (0, 0, 0))
    tried = benchmark.searched(small, math.inf, 0, at_random=False).tried
    assert sorted(tried) == sorted(times.values())


def test_advice_sets_the_parameters_that_are_named_after_it():
    start = suggestions.by_name(SPACE, SOURCE.defaults, {"thread_tile": 7, "shared_tile": 128})
    assert start == {**SOURCE.defaults, "thread_tile_m": 8, "thread_tile_n": 8}


def test_a_parameter_matters_by_what_its_worst_value_loses_at_best():
    times = {(1, 1): 10, (1, 2): 30, (2, 1): 40, (2, 2): 11}
    times |= {(3, 1): 20, (3, 2): 50}
    trials = [
        Trial({"a": a, "b": b}, "ok", SimpleNamespace(value=ns)) for (a, b), ns in times.items()
    ]
    found = effects_of({"b": [1, 2], "a": [1, 2, 3]}, trials)
    assert [(each.parameter, round(each.loss, 2)) for each in found] == [("a", 1.0), ("b", 0.1)]
