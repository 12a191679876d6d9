"""The simulator's mechanisms against what is known of them, so that its score means something."""

import random
from dataclasses import replace

import pytest

from tests.simulation.caches import Cache, CacheSet, lap_miss_rate, set_loads, set_miss_rate
from tests.simulation.chips import PLAIN
from tests.simulation.conditions import CONDITIONS
from tests.simulation.gpu import SimulatedGpu
from vkbench.kernels.ring import Ring, Warming, chase_job, dense_ring
from vkbench.measure.busy import busy_job
from vkbench.model.samples import Measurement, Sample
from vkbench.model.units import KIB, MIB


@pytest.mark.parametrize(
    ("policy", "lines", "foreign", "rate"),
    [
        ("lru", 16, 0, 0),
        ("lru", 17, 0, 1),
        ("lru", 12, 4, 0),
        ("lru", 12, 5, 1),
        ("random", 32, 0, 0.8),  # solves rate = 1 - exp(-rate * lines / ways)
        ("bimodal", 32, 0, 0.53),  # all ways but one keep their lines
    ],
)
def test_a_set_of_16_ways(policy, lines, foreign, rate):
    assert set_miss_rate(policy, 16, lines, foreign) == pytest.approx(rate, abs=0.03)


@pytest.mark.parametrize("index", ["linear", "hashed"])
@pytest.mark.parametrize("policy", ["lru", "random", "bimodal"])
@pytest.mark.parametrize(("blocks", "pitch_bytes"), [(1800, 64), (2600, 64), (1500, 288)])
def test_running_one_set_agrees_with_running_the_whole_cache(index, policy, blocks, pitch_bytes):
    level = Cache(128 * KIB, 1, 1, 64, 8, policy, index)
    stride, traces = Ring("buffer", blocks, pitch_bytes).stride, [[] for _ in range(level.sets)]
    rng = random.Random(0)
    for turn in range(blocks):
        line = turn * stride % blocks * pitch_bytes // level.line_bytes
        traces[line % level.sets if index == "linear" else rng.randrange(level.sets)].append(line)
    missed = 0
    for trace in traces:
        one = CacheSet(policy, level.ways)
        one.rng = rng
        one.misses(trace * 8)
        missed += one.misses(trace * 4)
    loads = set_loads(level, blocks, pitch_bytes, (0,), 2 * MIB, "ring")
    assert lap_miss_rate(level, loads) == pytest.approx(missed / 4 / blocks, abs=0.05)


def times_ns(gpu, step, count=40):
    return [each.end_ticks - each.start_ticks for each in gpu.run([step] * count, "native")]


def warm_gpu(monkeypatch, condition):
    gpu = SimulatedGpu(monkeypatch, replace(PLAIN, start_ns=0), CONDITIONS[condition])
    times_ns(gpu, busy_job(128, 1).with_iterations(60_000), 250)
    return gpu


def test_a_neighbour_stretches_only_a_dispatch_that_outlasts_its_slice(monkeypatch):
    short, long = (busy_job(128, 1).with_iterations(count) for count in (5_000, 60_000))
    alone, shared = (warm_gpu(monkeypatch, each) for each in ("quiet", "heavy"))
    assert max(times_ns(shared, short)) < 1.02 * min(times_ns(alone, short))
    assert sum(times_ns(shared, long)) > 1.3 * sum(times_ns(alone, long))


@pytest.mark.parametrize(("warmed_inside", "low", "high"), [(True, 1, 1.1), (False, 2, 2.6)])
def test_a_light_neighbour_evicts_a_ring_between_dispatches(monkeypatch, warmed_inside, low, high):
    warming = Warming(1 << 20 if warmed_inside else 0)
    job, _ = chase_job(dense_ring("buffer", 2 * MIB), PLAIN.info, 2 * MIB, warming)
    step = job.with_iterations(100)
    alone, shared = (
        times_ns(warm_gpu(monkeypatch, each), step, 200)[100:] for each in ("quiet", "light")
    )
    assert low < max(shared) / max(alone) < high


def test_a_ring_that_takes_longer_to_warm_is_chased_for_longer():
    pilot = Measurement((Sample(64, 64 * 3000 + 300_000, 16, 16 * 3000 + 300_000),), "native")
    warming = Warming().after(pilot, 200)
    small, large = (
        chase_job(dense_ring("image", size * MIB), PLAIN.info, size * MIB, warming)[0].iterations
        for size in (10, 48)
    )
    assert (small, large) == (64, pytest.approx(200, abs=1))
