"""Curves and tables that leave something open must say so, in an interval or a reason."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from tests.simulation.chips import PLAIN
from tests.simulation.gpu import run_aspects, simulated
from vkbench.aspects.dram import fitting
from vkbench.aspects.registry import ASPECTS
from vkbench.formats.archprobe_tables import COLUMNS, convert, convert_latency
from vkbench.kernels.streams import TileShape
from vkbench.model.device import DeviceInfo
from vkbench.model.units import GIB, KIB, MIB
from vkbench.probe.running import read_aspect

BUFFER = "BufferCacheHierarchyPChase"
SIZES = np.geomspace(KIB, GIB, 81)


def read(name, table, device=None, earlier=None):
    aspect = ASPECTS[name]
    return read_aspect(aspect, table, aspect.context(device or DeviceInfo("made"), earlier or {}))


def read_curve(latencies_ns, sizes=SIZES):
    return read(BUFFER, convert_latency(sizes, latencies_ns))


def cliff(capacity, sizes=SIZES):
    return 1.0 * (sizes > capacity)


def tail(capacity):
    return np.maximum(0, 1 - capacity / SIZES)


def holds(finding, truth):
    return finding.low <= truth <= finding.high


def test_a_clean_curve_leaves_no_doubt():
    result = read_curve(20 + 80 * cliff(64 * KIB) + 200 * cliff(4 * MIB))
    assert (result.findings["cache_levels"].low, result.findings["cache_levels"].high) == (2, 2)
    assert result.findings["level2_latency_ns"].high == pytest.approx(100, rel=0.01)
    assert not result.notes


def test_a_level_taken_for_a_drift_shows_in_every_interval():
    found = read_curve(20 + 30 * cliff(8 * KIB) + 18 * tail(MIB) + 140 * cliff(32 * MIB)).findings
    assert (found["cache_levels"].value, found["cache_levels"].high) == (2, 3)
    assert holds(found["level2_size_bytes"], MIB) and holds(found["level2_size_bytes"], 32 * MIB)
    assert found["level2_latency_ns"].value == pytest.approx(50, rel=0.03)
    assert holds(found["level2_latency_ns"], 66)


def test_a_latency_read_on_a_ramp_reaches_up_to_the_level():
    found = read_curve(40 + 100 * tail(32 * KIB) + 300 * cliff(160 * KIB)).findings
    assert found["level2_latency_ns"].value < 125
    assert found["level2_latency_ns"].high == pytest.approx(140, rel=0.1)


def test_a_climb_with_no_plateau_may_be_several_levels():
    result = read_curve(np.interp(np.log2(SIZES), [14, 26], [50, 400]))
    assert result.findings["cache_levels"].high > result.findings["cache_levels"].value
    assert any("merged" in note for note in result.notes)


def test_a_late_small_step_in_a_plain_curve_may_be_address_translation():
    levels = read_curve(20 + 280 * cliff(64 * KIB) + 150 * cliff(64 * MIB)).findings["cache_levels"]
    assert (levels.value, levels.low) == (2, 1)


def test_a_slow_start_hides_no_level():
    found = read_curve(20 + 80 * cliff(64 * KIB) + 60 * (SIZES < 5 * KIB)).findings
    assert found["level1_size_bytes"].value == pytest.approx(64 * KIB, rel=0.2)
    assert found["level1_latency_ns"].value == pytest.approx(20)


def test_a_curve_that_starts_late_may_have_missed_a_cache():
    sizes = SIZES[SIZES > MIB]
    result = read_curve(100 + 300 * cliff(6 * MIB, sizes), sizes)
    assert result.findings["cache_levels"].high is None
    assert any("smaller cache" in note for note in result.notes)


@pytest.mark.parametrize("name", [name for name in COLUMNS if name != "Gflops"])
@pytest.mark.parametrize("value", [0.0, 4.0])
def test_one_row_of_archprobes_tells_nothing(name, value):
    frame = pd.DataFrame({column: [value] for column in COLUMNS[name]})
    result = read(name, convert(name, frame, {}))
    assert result.status == "inconclusive" and result.reason


@pytest.fixture(scope="module")
def chip_run():
    """Tables and results of a quiet chip with 32 B sectors, 2 x 2 patches and pooled registers."""
    chip, tables = PLAIN, {}
    names = ["Occupancy", "RegCount", "BufferVecWidth", "LocalMemBanks", "BufferBandwidth"]
    with simulated(chip) as bench:
        names += ["BufferCachelineSize", "ImageCachelineSize"]
        results = run_aspects(bench, names, tables=tables)
    return SimpleNamespace(
        tables=tables,
        results=results,
        read=lambda name, table, **changes: read(
            name, table, replace(chip.info, **changes), results
        ),
    )


@pytest.mark.parametrize(
    ("name", "kept", "lost"),
    [
        ("AluCount", "series != 'issue'", "clock_mhz"),
        ("Occupancy", "series != 'census'", "resident_threads"),
        ("RegCount", "series != 'census'", "register_file"),
        ("RegCount", "series != 'census' or live_values > 30", "full_occupancy_registers"),
        ("LocalMemBanks", "stride_words > 1", "latency_ns"),
        ("BufferVecWidth", "width_words < 4", "vector_width_words"),
        ("BufferCachelineSize", "series != 'scattered'", "line_bytes"),
        (BUFFER, "series != 'chase'", "cache_levels"),
        ("BufferBandwidth", "series == 'curve' and size_bytes < 300000", "level2_read_gbps"),
    ],
)
def test_a_partial_table_loses_the_finding_and_says_why(chip_run, name, kept, lost):
    assert lost in chip_run.results[name].findings
    result = chip_run.read(name, chip_run.tables[name].query(kept))
    assert lost not in result.findings
    assert result.unknown.get(lost) or result.reason


def test_tickets_that_break_in_one_place_give_only_a_bound():
    table = pd.DataFrame({"series": ["breaks"], "thread": [64], "workgroups": [90]})
    assert read("WarpSizeMethodA", table).findings["warp_size"].low is None


def test_widths_that_all_tie_have_no_best(chip_run):
    table = chip_run.tables["BufferVecWidth"].assign(time_ns=1e6, iterations=1)
    table = table.assign(base_time_ns=0, base_iterations=0)
    result = chip_run.read("BufferVecWidth", table.assign(work_per_iteration=1))
    assert result.status == "inconclusive"


def test_one_slow_round_does_not_move_an_image_line(chip_run):
    table = chip_run.tables["ImageCachelineSize"].copy()
    first = table.query("axis == 'y' and span_texels == 2")["measurement"].min()
    table.loc[table["measurement"] == first, "time_ns"] *= 2
    assert "two separate passes" in chip_run.read("ImageCachelineSize", table).unknown["line_bytes"]
    again = table.query("axis == 'y' and span_texels == 2 and round == 1")
    table = pd.concat([table, again.assign(measurement=10**6, round=2)], ignore_index=True)
    assert chip_run.read("ImageCachelineSize", table).findings["line_bytes"].value == 64


def test_a_dip_in_occupancy_is_named_and_lies_in_the_interval(chip_run):
    table = chip_run.tables["RegCount"].copy()
    table.loc[table["live_values"] == 17, "resident_workgroups"] *= 0.75
    result = chip_run.read("RegCount", table)
    full = result.findings["full_occupancy_registers"]
    assert full.low == 12 and full.value > 17
    assert any("75% with fewer (17)" in note for note in result.notes)


def test_a_cpu_has_no_registers_to_count(chip_run):
    result = chip_run.read("RegCount", chip_run.tables["RegCount"], kind="cpu")
    assert result.status == "inconclusive" and "CPU" in result.reason


def test_one_core_is_not_believed_of_a_shared_device():
    table = convert_latency(range(1, 13), [100 * count for count in range(1, 13)])
    table = table.assign(series="workgroups", workgroups=table["size_bytes"])
    assert read("CoreCount", table).findings["cores"].value == 1
    table.loc[5, "flagged"] = 1
    assert "shared" in read("CoreCount", table).reason


@pytest.mark.parametrize(("limit", "size"), [(384, 256), (896, 512), (1024, 1024)])
def test_streaming_workgroups_are_powers_of_two(limit, size):
    probe = SimpleNamespace(device=DeviceInfo("made", max_workgroup_size=limit), quick=False)
    assert fitting((TileShape(1024, 4),), probe) == [TileShape(size, 4)]


@pytest.mark.parametrize(
    ("workgroups", "low", "high"),
    [
        ((32, 16, 8, 4, 2), 2048, 2048),  # a limit on threads
        ((2, 2, 2, 2, 2), 2048, 2048),  # a limit on workgroups
        ((2, 2, 2, 1, 1), 1024, None),  # a core was busy with something else
        ((1, 1, 1, 1, 1), 1024, None),
    ],
)
def test_occupancy_is_exact_only_where_it_shows_a_limit(workgroups, low, high):
    columns = {"workgroup_size": (64, 128, 256, 512, 1024), "resident_workgroups": workgroups}
    table = pd.DataFrame({"series": "census", **columns})
    found = read("Occupancy", table).findings["resident_threads"]
    assert (found.low, found.high) == (low, high)


def test_a_cpus_occupancy_is_only_a_bound():
    columns = {"workgroup_size": (64, 128, 256, 512, 1024), "resident_workgroups": (2, 2, 2, 2, 1)}
    table = pd.DataFrame({"series": "census", **columns})
    found = read("Occupancy", table, DeviceInfo("made", kind="cpu")).findings["resident_threads"]
    assert (found.low, found.high) == (1024, None)


@pytest.mark.parametrize(("ratio", "fewest"), [(1.45, 2), (2.1, 3)])
def test_two_edges_close_together_may_be_one_cache(ratio, fewest):
    sizes = np.geomspace(KIB, GIB, 201)
    steps = [sizes <= 32 * KIB, sizes <= 8 * MIB, sizes <= 8 * MIB * ratio]
    found = read_curve(np.select(steps, [30, 100, 200], 450), sizes).findings
    assert (found["cache_levels"].value, found["cache_levels"].low) == (3, fewest)
    assert bool(found["level2_size_bytes"].warning) == (fewest == 2)
