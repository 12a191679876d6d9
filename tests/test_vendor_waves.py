"""Warps, lanes and occupancy on chips whose compilers choose among wave widths."""

from dataclasses import replace

import pytest

from tests.simulation.chips import PLAIN
from tests.simulation.conditions import QUIET
from tests.simulation.gpu import simulated
from tests.simulation.scoring import RIGHT, WRONG, run_chip, score
from tests.simulation.vendors import ADRENO_640, CLOCK, RDNA2, RDNA3, VENDOR_CHIPS
from vkbench.aspects.registry import ASPECTS
from vkbench.aspects.warp_tickets import draw_tickets
from vkbench.probe import Probe
from vkbench.probe.running import read_aspect, sweep_aspect

A, B = "WarpSizeMethodA", "WarpSizeMethodB"
THREADS = ("AluCount", "Occupancy")


def with_driver(chip, **changes):
    return replace(chip, info=replace(chip.info, **changes))


def ends(finding):
    return finding.low, finding.high


def test_each_width_is_reported_by_its_own_name():
    results = run_chip(VENDOR_CHIPS["xe-hpg"], QUIET, THREADS)
    for method in (A, B):
        found = {name: (*ends(each), each.claim) for name, each in results[method].findings.items()}
        assert found == {
            "warp_size": (32, 32, 32),
            "warp_size_at_8": (8, 8, 8),
            "warp_size_at_16": (16, 16, 16),
        }
    resident = results["Occupancy"].findings
    assert [resident[f"threads_per_core{end}"].value for end in ("_at_8", "")] == [1024, 4096]


def test_a_device_with_one_width_gets_no_more_points_or_columns():
    def labels(chip):
        tables = {}
        run_chip(chip, QUIET, THREADS, tables=tables)
        assert not any("wave_width" in table for table in tables.values())
        return {
            name: (set(each["series"]), each["point"].nunique()) for name, each in tables.items()
        }

    found = labels(with_driver(PLAIN, subgroup_size=32, subgroup_sizes=(32,)))
    assert found == labels(PLAIN)
    assert found[A] == ({"draw", "breaks"}, 1)
    assert found[B] == ({"full_chip"}, 22)


@pytest.mark.parametrize("name", ["rdna3", "xe-lp", "adreno740"])
def test_without_size_control_the_warp_is_that_of_large_workgroups(name):
    chip = with_driver(VENDOR_CHIPS[name], subgroup_sizes=())
    outcomes = list(score(0, ["quiet"], ["AluCount"], chip))
    assert {each.verdict for each in outcomes if each.aspect in (A, B)} == {RIGHT}
    assert WRONG not in {each.verdict for each in outcomes}


@pytest.mark.parametrize("sizes", [(32, 64), ()])
def test_a_wave_whose_idle_half_is_skipped_is_not_taken_for_half_a_wave(sizes):
    chip = with_driver(RDNA2, subgroup_sizes=sizes)
    assert ends(run_chip(chip, QUIET, [B])[B].findings["warp_size"]) == (32, None)
    results = run_chip(chip, QUIET, ["AluCount"])
    assert ends(results[A].findings["warp_size"]) == (64, 64)
    assert ends(results["AluCount"].findings["fp32_lanes_per_core"]) == (128, 128)


def test_the_lanes_come_from_the_width_that_fills_them():
    found = run_chip(RDNA3, QUIET, ["AluCount"])["AluCount"].findings
    assert ends(found["fp32_lanes_per_core"]) == (256, 256)
    assert found["clock_mhz"].value == pytest.approx(2400, rel=0.02)


@pytest.mark.parametrize("claim", [64, 128])
@pytest.mark.parametrize("habit", [{"warps_in_step": 2}, {"ticket_lanes": 16}, {"warp_jitter": 0}])
def test_warps_that_draw_in_step_are_made_to_arrive_apart(habit, claim):
    chip = with_driver(replace(ADRENO_640, **habit), subgroup_size=claim)
    assert ends(run_chip(chip, QUIET, [A])[A].findings["warp_size"]) == (64, 64)


def test_a_saved_draw_above_the_drivers_size_is_only_a_bound():
    tables, aspect = {}, ASPECTS[A]
    run_chip(ADRENO_640, QUIET, [A], tables=tables)
    first_draw = tables[A][~tables[A]["series"].str.startswith("staggered")]
    result = read_aspect(aspect, first_draw, aspect.context(ADRENO_640.info, {}), 0)
    assert ends(result.findings["warp_size"]) == (None, 128)


@pytest.mark.parametrize("features", [(), CLOCK])
@pytest.mark.parametrize("engines", [1, 2, 4, 6])
def test_lanes_and_the_clock_outlive_methods_that_differ(engines, features):
    """A driver that names no size gives method A no cause to draw again, so it reads two warps."""
    chip = with_driver(replace(ADRENO_640, engines=engines), subgroup_size=0, features=features)
    results = run_chip(chip, QUIET, ["AluCount"])
    assert [results[method].findings["warp_size"].value for method in (A, B)] == [128, 64]
    found = results["AluCount"].findings
    truths = {"engines_per_core": engines, "fp32_lanes_per_core": chip.lanes, "clock_mhz": 585}
    for name, truth in truths.items():
        assert found[name].low <= truth <= found[name].high
    if features:
        assert ends(found["fp32_lanes_per_core"]) == (chip.lanes, chip.lanes)


def test_a_lower_bound_alone_still_gives_the_lanes():
    chip = with_driver(RDNA2, subgroup_sizes=())
    aspect, results = ASPECTS["AluCount"], run_chip(chip, QUIET, [B])
    with simulated(chip) as bench:
        context = aspect.context(chip.info, results)
        found = read_aspect(aspect, sweep_aspect(aspect, bench, context), context, 0).findings
    assert ends(found["fp32_lanes_per_core"]) == (128, 128)
    assert ends(found["engines_per_core"]) == (4, 8)


def test_a_grid_fills_a_core_that_holds_more_threads_than_usual():
    results = run_chip(RDNA2, QUIET, ["Occupancy"])
    with simulated(RDNA2) as bench:
        probe = Probe(bench, ASPECTS["Gflops"].context(RDNA2.info, results))
        assert probe.filling_groups(256) * 256 == RDNA2.cores * RDNA2.threads_per_core


def test_a_staggered_draw_gives_out_every_ticket_once_on_a_real_driver(bench):
    probe = Probe(bench, ASPECTS[A].context(bench.device, {}))
    draw_tickets(probe, 0, staggered=True)  # whose proof of work raises if it does not
    assert "staggered_draw" in set(probe.table()["series"])


def test_a_shared_device_that_only_the_host_can_time_gets_no_clock():
    tables, aspect, chip = {}, ASPECTS["AluCount"], VENDOR_CHIPS["valhall"]
    assert "clock_mhz" in run_chip(chip, QUIET, ["AluCount"], tables=tables)["AluCount"].findings
    table = tables["AluCount"]
    table.loc[(table["series"] == "issue") & (table["round"] == 0), "flagged"] = 1
    result = read_aspect(aspect, table, aspect.context(chip.info, {}), 0)
    assert "shared" in result.unknown["clock_mhz"]
