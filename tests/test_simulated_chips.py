"""The real sweeps and readers, on chips whose truth is known."""

from dataclasses import replace

import pytest

from tests.simulation.chips import random_chip
from tests.simulation.gpu import SimulatedBench
from tests.simulation.scoring import run_aspects, score
from vkbench.model.units import MIB

BUFFER = "BufferCacheHierarchyPChase"
ADRENO, MALI, AMD, INTEL, APPLE, NVIDIA = range(6)


def quiet_chip(seed, **changes):
    return replace(random_chip(seed), noise=0.005, throttles=False, **changes)


def test_a_share_of_the_random_chips_is_read_rightly():
    counts, misses = score(range(200, 224))
    assert counts["right"] >= 0.95 * counts.total(), misses
    assert counts["wrong"] <= 0.01 * counts.total(), misses


def test_a_limit_that_ends_the_sweep_is_named_and_its_plateau_is_not_dram():
    chip = quiet_chip(NVIDIA)
    chip = replace(chip, info=replace(chip.info, max_storage_bytes=128 * MIB))
    results = run_aspects(SimulatedBench(chip), ["BufferBandwidth"])
    assert "maxStorageBufferRange" in results[BUFFER].unknown["dram_latency_ns"]
    assert "maxStorageBufferRange" in results["BufferBandwidth"].unknown["dram_read_gbps"]
    assert not [name for each in results.values() for name in each.findings if "dram" in name]
    assert results[BUFFER].findings["cache_levels"].high is None


def test_a_sharp_step_from_address_translation_is_no_cache():
    class PagedBench(SimulatedBench):
        def _latency_ns(self, path, held_bytes, span_bytes):
            return super()._latency_ns(path, held_bytes, span_bytes) + 90 * (span_bytes > 200 * MIB)

    chip = quiet_chip(NVIDIA, translation=(MIB, 0), dram_ns=300)
    near = replace(
        chip.caches["buffer"][0], size_bytes=64 * 1024, latency_ns=20, miss_curve="cliff"
    )
    far = replace(near, size_bytes=40 * MIB, latency_ns=120)
    chip = replace(chip, caches={"buffer": (near, far)})
    found = run_aspects(PagedBench(chip), [BUFFER])[BUFFER]
    assert found.findings["cache_levels"].value == 2
    assert any("address translation, not a cache" in note for note in found.notes)


def test_shared_memory_that_is_a_cache_has_no_banks():
    found = run_aspects(SimulatedBench(quiet_chip(MALI)), ["LocalMemBanks"])["LocalMemBanks"]
    assert "banks" in found.unknown
    assert found.findings["faster_than_cache"].value == "no"
    assert found.findings["shared_bytes"].source == "driver"


@pytest.mark.parametrize("fma_cycles", [4, 8])
def test_half_width_engines_without_a_shader_clock_give_no_sure_lane_count(fma_cycles):
    chip = quiet_chip(NVIDIA, issue_cycles=2, fma_cycles=fma_cycles)
    chip = replace(chip, info=replace(chip.info, features=()))
    found = run_aspects(SimulatedBench(chip), ["AluCount"])["AluCount"]
    lanes = found.findings.get("fp32_lanes_per_core")
    assert "fp32_lanes_per_core" in found.unknown or lanes.low <= chip.lanes < lanes.high


def test_a_device_that_stays_disturbed_gives_no_edges():
    bench = SimulatedBench(random_chip(AMD))
    bench.episode = range(10**6)
    results = run_aspects(bench, ["CoreCount", BUFFER])
    for name in ("CoreCount", BUFFER):
        assert results[name].status == "inconclusive"
        assert "throttled or shared" in results[name].reason


def test_noise_that_the_reference_kernel_misses_gives_no_core_count():
    class JumpyBench(SimulatedBench):
        def _busy(self, *launch):
            return super()._busy(*launch)[0] * self._rng.lognormvariate(0, 0.5), ()

    chip = quiet_chip(NVIDIA)
    for seed in range(10):
        found = run_aspects(JumpyBench(chip, seed), ["CoreCount"])["CoreCount"].findings.get(
            "cores"
        )
        assert found is None or found.low <= chip.cores <= found.high


@pytest.mark.parametrize(("times", "cores"), [(lambda n: n, 1), (lambda n: max(1.7, n), None)])
def test_one_core_is_claimed_only_if_a_second_workgroup_doubles_the_time(times, cores):
    class SlopedBench(SimulatedBench):
        def _busy(self, _, constants, groups, push):
            return 1000 * times(groups), ()

    found = run_aspects(SlopedBench(quiet_chip(MALI)), ["CoreCount"])["CoreCount"].findings
    assert (found["cores"].value if found else None) == cores


def test_the_drivers_claim_never_stands_in_for_a_finding():
    chip = quiet_chip(APPLE)
    chip = replace(chip, info=replace(chip.info, subgroup_size=128))
    for result in run_aspects(
        SimulatedBench(chip), ["WarpSizeMethodA", "WarpSizeMethodB"]
    ).values():
        warp = result.findings["warp_size"]
        assert (warp.value, warp.claim) == (32, 128)
