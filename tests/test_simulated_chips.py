"""The real core, sweeps and readers, on chips whose truth is known. Seeds fix every result."""

import math
import random
import time
from collections import Counter
from dataclasses import replace

import pytest

from tests.simulation.caches import Cache, Tlb
from tests.simulation.chips import PLAIN, random_chip
from tests.simulation.conditions import CONDITIONS, QUIET
from tests.simulation.gpu import run_aspects, simulated
from tests.simulation.kernels import Kernels
from tests.simulation.scoring import RIGHT, WRONG, score, truths, verdict
from vkbench.model.units import KIB, MIB

BUFFER, IMAGE = "BufferCacheHierarchyPChase", "ImageCacheHierarchyPChase"
ADRENO, MALI, AMD, INTEL, APPLE, NVIDIA = range(6)


def found_on(chip, *names, conditions=QUIET, seed=0):
    with simulated(chip, conditions, seed) as bench:
        return run_aspects(bench, names)


@pytest.fixture(scope="module")
def outcomes():
    """Each condition on two chips, and each family of chips under two conditions."""
    pairs = zip(range(200, 212), [*CONDITIONS, *reversed(CONDITIONS)], strict=True)
    return [outcome for seed, condition in pairs for outcome in score(seed, [condition])]


def test_random_chips_are_mostly_read_rightly_and_seldom_wrongly(outcomes):
    counts = Counter(each.verdict for each in outcomes if each.condition != "heavy")
    misses = [each for each in outcomes if each.verdict != RIGHT]
    assert counts[RIGHT] >= 0.8 * counts.total(), misses
    assert counts[WRONG] <= 0.04 * counts.total(), misses


def test_no_count_of_a_core_is_wrong_and_nothing_beside_a_heavy_neighbour(outcomes):
    wrong = [each for each in outcomes if each.verdict == WRONG]
    assert not [each for each in wrong if "Cache" not in each.aspect or each.condition == "heavy"]


def test_a_run_depends_on_its_seed_and_on_no_real_clock(monkeypatch):
    def run():
        return found_on(PLAIN, "RegCount", "Gflops", conditions=CONDITIONS["noisy"], seed=3)

    first = run()
    with monkeypatch.context() as patch:
        for name in ("monotonic", "perf_counter", "sleep"):
            patch.delattr(time, name)
        second = run()
    assert first == second


@pytest.mark.parametrize("onset_share", [0.2, 0.5, 0.8])
@pytest.mark.parametrize(("before", "after"), [(1, 1.3), (1.3, 1)])
@pytest.mark.parametrize(
    ("aspect", "name", "truth"),
    [("CoreCount", "cores", 46), ("RegCount", "registers_per_thread", 252)],
)
def test_a_step_of_the_clock_that_the_reference_misses_changes_no_count(
    aspect, name, truth, before, after, onset_share
):
    with simulated(PLAIN) as bench:
        gpu = bench.gpu
        bench.busy_threads()
        seconds = run_aspects(bench, [aspect])[aspect].seconds

        def plan_step(next_aspect):
            onset = gpu.clock.now + onset_share * seconds if next_aspect == aspect else math.inf
            gpu.unseen = lambda now: before if now < onset else after

        found = run_aspects(bench, [aspect], plan_step)[aspect].findings[name]
    assert found.value == pytest.approx(truth, rel=0.02)
    assert found.warning is None


def test_a_spill_too_cheap_to_make_a_step_is_found():
    found = found_on(random_chip(8), "RegCount")["RegCount"].findings["registers_per_thread"]
    assert found.low <= 253 <= found.high < 270


def test_a_lone_low_riser_may_be_the_second():
    """With 8 warps at most, and a warp that issues every other cycle, 3 engines look like 6."""
    chip = replace(PLAIN, warp=128, engines=3, warp_issue_cycles=2)
    engines = found_on(chip, "AluCount")["AluCount"].findings["engines_per_core"]
    assert (engines.low, engines.high) == (3, 6)


@pytest.mark.parametrize(
    ("aspect", "name", "slow"),
    [("WarpSizeMethodB", "warp_size", range(17, 39)), ("CoreCount", "cores", range(20, 60))],
)
def test_a_slow_spell_that_is_over_by_the_end_of_a_sweep_changes_no_count(aspect, name, slow):
    with simulated(PLAIN) as bench:
        expected, measure, taken = run_aspects(bench, [aspect])[aspect], bench.measure, []
        bench.measure = lambda job: taken.append(job) or measure(job)
        bench.gpu.unseen = lambda now: 1.3 if len(taken) in slow else 1
        found = run_aspects(bench, [aspect])[aspect]
    assert found.findings[name].value == expected.findings[name].value


@pytest.mark.parametrize(("stride", "share"), [(16, 1.4), (32, 0.77)])
def test_one_stride_at_another_clock_neither_halves_nor_doubles_the_banks(
    monkeypatch, stride, share
):
    plain = Kernels._shared_chase

    def slowed(self, variant, constants, groups, push):
        return plain(self, variant, constants, groups, push) * (share if push[0] == stride else 1)

    monkeypatch.setattr(Kernels, "_shared_chase", slowed)
    assert "double" in found_on(PLAIN, "LocalMemBanks")["LocalMemBanks"].unknown["banks"]


def test_a_sharp_step_from_address_translation_is_no_cache():
    near, far = PLAIN.caches["buffer"]
    caches = {"buffer": (near, replace(far, size_bytes=40 * MIB))}
    found = found_on(replace(PLAIN, caches=caches, tlb=Tlb(96, 2 * MIB, 90)), BUFFER)[BUFFER]
    assert found.findings["cache_levels"].value == 2
    assert any("address translation" in note for note in found.notes)


def test_shared_memory_that_is_a_cache_has_no_banks():
    found = found_on(random_chip(MALI), "LocalMemBanks")["LocalMemBanks"]
    assert "banks" in found.unknown
    assert found.findings["faster_than_cache"].value == "no"
    assert found.findings["shared_bytes"].source == "driver"


@pytest.mark.parametrize("fma_cycles", [4, 8])
def test_half_width_engines_without_a_shader_clock_give_no_sure_lane_count(fma_cycles):
    info = replace(PLAIN.info, features=())
    chip = replace(PLAIN, info=info, issue_cycles=2, fma_cycles=fma_cycles)
    found = found_on(chip, "AluCount")["AluCount"]
    lanes = found.findings.get("fp32_lanes_per_core")
    assert "fp32_lanes_per_core" in found.unknown or lanes.low <= chip.lanes < lanes.high


def test_latencies_are_in_cycles_of_the_shader_clock():
    results = found_on(PLAIN, BUFFER, "AluCount")
    alu, chase = results["AluCount"].findings, results[BUFFER].findings
    mhz = 1e3 * chase["level1_latency_cycles"].value / chase["level1_latency_ns"].value
    assert mhz == pytest.approx(alu["shader_clock_mhz"].value, rel=1e-9)
    assert mhz != pytest.approx(alu["clock_mhz"].value, rel=1e-9)


def test_a_device_that_stays_shared_gives_no_wrong_edge_and_names_the_cause():
    results = found_on(PLAIN, "CoreCount", BUFFER, conditions=CONDITIONS["heavy"])
    for truth in truths(PLAIN):
        if result := results.get(truth.aspect):
            assert verdict(result.findings.get(truth.name), truth) != WRONG
    for name in ("CoreCount", BUFFER):
        assert results[name].status == "measured" or "shared" in results[name].reason


def test_noise_that_the_reference_kernel_misses_gives_no_wrong_core_count():
    for seed in range(10):
        with simulated(PLAIN, seed=seed) as bench:
            bench.gpu.unseen = lambda now: random.Random(now // 0.01).lognormvariate(0, 0.5)
            found = run_aspects(bench, ["CoreCount"])["CoreCount"].findings.get("cores")
        assert found is None or found.low <= PLAIN.cores <= found.high


@pytest.mark.parametrize(("times", "cores"), [(lambda n: n, 1), (lambda n: max(1.7, n), None)])
def test_one_core_is_claimed_only_if_a_second_workgroup_doubles_the_time(monkeypatch, times, cores):
    monkeypatch.setattr(Kernels, "_busy", lambda _, __, ___, groups, push: 1000 * times(groups))
    found = found_on(PLAIN, "CoreCount")["CoreCount"].findings
    assert (found["cores"].value if found else None) == cores


def test_the_drivers_claim_never_stands_in_for_a_finding():
    chip = replace(PLAIN, info=replace(PLAIN.info, subgroup_size=128))
    for result in found_on(chip, "WarpSizeMethodA", "WarpSizeMethodB").values():
        warp = result.findings["warp_size"]
        assert (warp.value, warp.claim) == (32, 128)


def test_the_tail_of_a_tlb_that_replaces_at_random_is_no_cache():
    near, far = PLAIN.caches["buffer"]
    caches = {"buffer": (near, replace(far, size_bytes=2 * MIB), Cache(96 * MIB, 300, 1000))}
    tlb = Tlb(256, 64 * KIB, 140, "random")
    caches["image"] = caches["buffer"]
    chip = replace(PLAIN, caches=PLAIN.caches | caches, dram_ns=900, tlb=tlb)
    results = found_on(chip, BUFFER, IMAGE)
    for name, said in ((BUFFER, "translation, not a cache"), (IMAGE, "buffers meet no cache")):
        assert results[name].findings["cache_levels"].value == 3
        assert any(said in note for note in results[name].notes)
    assert results[IMAGE].findings["cache_levels"].high == 4


def test_a_cache_whose_sets_are_a_multiple_of_three_has_its_true_line():
    near, far = PLAIN.caches["buffer"]
    caches = {"buffer": (replace(near, size_bytes=48 * KIB), far)}
    results = found_on(replace(PLAIN, caches=PLAIN.caches | caches), "BufferCachelineSize")
    assert results["BufferCachelineSize"].findings["line_bytes"].value == PLAIN.line_bytes


def test_beside_a_heavy_neighbour_every_speed_is_a_bound():
    result = found_on(PLAIN, "ConstMemBandwidth", conditions=CONDITIONS["heavy"])
    findings = result["ConstMemBandwidth"].findings
    assert "max_read_gbps" in findings
    assert "shared" in result["ConstMemBandwidth"].unknown["min_read_gbps"]
    assert all(each.warning and each.high is None for each in findings.values())
