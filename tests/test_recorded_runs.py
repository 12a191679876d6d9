"""What format 1 saved on a real H200 still opens, and still reads as that card's known answers."""

import json
from pathlib import Path

import pytest

import vkbench
from vkbench.formats.heatmap_json import load_sweeps
from vkbench.formats.loading import load_report
from vkbench.model.units import KIB, MIB

FORMAT_1 = Path(__file__).parent / "fixtures" / "format1"
BUFFER = "BufferCacheHierarchyPChase"


@pytest.fixture(scope="module")
def h200():
    return load_report(FORMAT_1 / "run")


def test_a_saved_run_opens_whole(h200):
    saved = json.loads((FORMAT_1 / "run" / "report.json").read_bytes())
    assert saved["format"] == 1
    assert (h200.device.name, h200.pending) == ("NVIDIA H200", ())
    for name, aspect in saved["aspects"].items():
        assert h200.aspects[name].status == "measured"
        assert set(aspect["findings"]) <= set(h200.aspects[name].findings)


@pytest.mark.parametrize(
    ("aspect", "name", "low", "high"),
    [
        ("WarpSizeMethodA", "warp_size", 32, 32),
        ("WarpSizeMethodB", "warp_size", 32, 32),
        ("CoreCount", "cores", 132, 132),
        ("AluCount", "fp32_lanes_per_core", 128, 128),
        ("Occupancy", "threads_per_core", 2048, 2048),
        ("RegCount", "registers_per_thread", 248, 255),
        ("RegCount", "registers_per_core", 0.88 * 65536, 1.12 * 65536),
        ("BufferVecWidth", "vector_width_words", 4, 4),
        ("BufferCachelineSize", "sector_bytes", 32, 32),
        ("BufferCachelineSize", "line_bytes", 128, 128),
        ("LocalMemBanks", "banks", 32, 32),
        (BUFFER, "cache_levels", 3, 3),
        (BUFFER, "level1_size_bytes", 180 * KIB, 300 * KIB),
        (BUFFER, "level2_size_bytes", 19 * MIB, 33 * MIB),
        (BUFFER, "level3_size_bytes", 44 * MIB, 66 * MIB),
        (BUFFER, "dram_latency_ns", 0.85 * 345, 1.15 * 345),
        ("ConstCacheHierarchyPChase", "level1_size_bytes", 2 * KIB, 2.5 * KIB),
        ("Gflops", "fp32_gflops", 65_500, 66_900),
        ("BufferBandwidth", "dram_read_gbps", 0.92 * 4800, 4800),
        ("Atomics", "merge_contention", 32, 32),
    ],
)
def test_the_tables_give_the_known_answers(h200, aspect, name, low, high):
    finding = h200.finding(aspect, name)
    assert low <= finding.value <= high
    assert finding.warning is None


def test_a_saved_run_is_drawn_again(tmp_path):
    vkbench.report(FORMAT_1 / "run", out=tmp_path / "again")
    assert "132 cores" in (tmp_path / "again" / "plots" / "chip.svg").read_text(encoding="utf-8")


def test_a_saved_heatmap_opens_whole_from_both_of_its_files(tmp_path):
    folder = FORMAT_1 / "heatmap"
    (record,), (text,) = (
        load_sweeps(folder / name) for name in ("atomic_heatmap.json", "result.txt")
    )
    assert len(record.measured) == len(text.measured) == 121
    for ours, theirs in zip(record.measured, text.measured, strict=True):
        assert ours.estimate.value == pytest.approx(theirs.estimate.value, abs=0.1)
    vkbench.heatmap(folder / "atomic_heatmap.json", out=tmp_path)
    assert (tmp_path / "atomic_heatmap.png").read_bytes().startswith(b"\x89PNG")


def test_a_shelf_in_one_ramp_is_no_level():
    found = load_report(FORMAT_1.parent / "h100-image-latency.csv").aspects[BUFFER]
    count = found.findings["cache_levels"]
    assert count.value == 3
    assert count.high > 3
    assert 19 * MIB <= found.findings["level2_size_bytes"].value <= 33 * MIB
