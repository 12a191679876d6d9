"""The real core, sweeps and readers, on chips whose truth is known. Seeds fix every result."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from tests.simulation.caches import Tlb
from tests.simulation.chips import PLAIN, random_chip
from tests.simulation.conditions import CONDITIONS, QUIET
from tests.simulation.gpu import run_aspects, simulated
from tests.simulation.kernels import Kernels
from tests.simulation.scoring import RIGHT, WRONG, score
from vkbench.model.units import MIB

BUFFER = "BufferCacheHierarchyPChase"
ADRENO, MALI, AMD, INTEL, APPLE, NVIDIA = range(6)


def found_on(chip, *names, conditions=QUIET, seed=0):
    with simulated(chip, conditions, seed) as bench:
        return run_aspects(bench, names)


def test_a_limit_that_ends_the_sweep_is_named_and_its_plateau_is_not_dram():
    chip = replace(PLAIN, info=replace(PLAIN.info, max_storage_bytes=128 * MIB))
    results = found_on(chip, "BufferBandwidth")
    assert "maxStorageBufferRange" in results[BUFFER].unknown["dram_latency_ns"]
    assert "maxStorageBufferRange" in results["BufferBandwidth"].unknown["dram_read_gbps"]
    assert not [name for each in results.values() for name in each.findings if "dram" in name]
    assert results[BUFFER].findings["cache_levels"].high is None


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


def test_a_device_that_stays_disturbed_gives_no_edges():
    with simulated(PLAIN) as bench:
        bench.busy_threads()
        bench.gpu.slowness = lambda now: 1 + now % 0.02 * 50
        results = run_aspects(bench, ["CoreCount", BUFFER])
    for name in ("CoreCount", BUFFER):
        assert results[name].status == "inconclusive"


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
