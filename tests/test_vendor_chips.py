"""Thresholds that were chosen on Hopper, on chips with other sizes, clocks and limits."""

from dataclasses import replace

import pytest

from tests.simulation.conditions import CONDITIONS, QUIET, Clocking
from tests.simulation.gpu import run_aspects, simulated
from tests.simulation.scoring import SCORED, WRONG, run_chip, score, truths, verdict
from tests.simulation.vendors import BIFROST, GCN, RDNA2, VENDOR_CHIPS

BUFFER = "BufferCacheHierarchyPChase"


@pytest.mark.parametrize("name", VENDOR_CHIPS)
def test_an_idle_chip_is_read_in_full(name):
    """Every true figure is stated or bounded, and no other."""
    chip = VENDOR_CHIPS[name]
    with simulated(chip) as bench:
        results = run_aspects(bench, [*SCORED, "Gflops"])
        assert bench.gpu.longest_ms < bench.max_dispatch_ms
        assert "busy" not in bench.gpu.kinds
    found = {truth: results[truth.aspect].findings.get(truth.name) for truth in truths(chip)}
    assert not [truth for truth, each in found.items() if (each is None) != (truth.value is None)]
    assert not [truth for truth, each in found.items() if verdict(each, truth) == WRONG]
    assert not [truth for truth, each in found.items() if each and each.warning]


@pytest.mark.parametrize(
    ("name", "condition", "slice_ms"),
    [
        ("gcn", "light", 0.5),
        ("rdna3", "noisy", 2),
        ("xe-hpg", "heavy", 0.5),
        ("xe-lp", "heavy", 10),
        ("adreno740", "noisy", 2),
        ("bifrost", "light", 10),
    ],
)
def test_a_disturbed_chip_gives_no_wrong_figure(name, condition, slice_ms):
    chip = replace(VENDOR_CHIPS[name], slice_ns=slice_ms * 1e6)
    outcomes = list(score(1, [condition], ["Occupancy", "Gflops", BUFFER], chip))
    assert outcomes
    assert not [each for each in outcomes if each.verdict == WRONG]


@pytest.mark.parametrize("name", ["rdna2", "xe-lp", "adreno640"])
def test_a_heavy_neighbour_is_seen(name):
    with simulated(VENDOR_CHIPS[name], CONDITIONS["heavy"]) as bench:
        run_aspects(bench, ["WarpSizeMethodA"])
        assert "busy" in bench.gpu.kinds


def test_a_large_last_cache_that_saves_little_is_not_taken_for_address_translation():
    image = "ImageCacheHierarchyPChase"
    results = run_chip(RDNA2, QUIET, [BUFFER, image])
    assert RDNA2.dram_ns < 2 * RDNA2.caches["buffer"][-1].latency_ns
    assert [results[name].findings["cache_levels"].value for name in (BUFFER, image)] == [4, 4]


def test_a_dear_loop_widens_the_clock_by_what_it_was_seen_to_cost():
    chip = replace(GCN, loop_instructions=24, clocking=Clocking())
    clock = run_chip(chip, QUIET, ["AluCount"])["AluCount"].findings["clock_mhz"]
    assert 1.03 * clock.value < 1470 < clock.high < 1.03 * 1470


def test_a_level_close_to_the_one_before_says_that_it_shares_its_reads():
    def meaning(chip):
        results = run_chip(chip, QUIET, ["BufferBandwidth"])
        return results["BufferBandwidth"].findings["level2_read_gbps"].meaning

    assert "Level 1 is large enough" in meaning(BIFROST)
    assert "Level 1" not in meaning(GCN)
