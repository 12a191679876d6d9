"""Other people's measurements, against the answers known for their hardware."""

import pytest

from vkbench.formats.loading import load_report
from vkbench.model.units import KIB, MIB


@pytest.fixture(scope="module")
def pixel4(shared_data):
    return load_report(shared_data / "archprobe-pixel4")


@pytest.mark.parametrize(
    ("aspect", "name", "expected"),
    [
        ("WarpSizeMethodA", "warp_size", 128),
        ("WarpSizeMethodB", "warp_size", 64),
        ("RegCount", "registers_per_thread", pytest.approx(181.5, abs=1.5)),
        ("RegCount", "register_file", "pooled"),
        ("RegCount", "workgroups_at_full_use", 12),
        ("RegCount", "workgroups_at_half_use", 24),
        ("BufferVecWidth", "vector_width_words", 4),
        ("BufferCachelineSize", "line_bytes", 64),
        ("ImageCachelineSize", "line_bytes", 32),
        ("ImageCachelineSize", "line_direction", "x"),
        ("Gflops", "fp32_gflops", pytest.approx(890, rel=0.005)),
        ("Gflops", "fp16_gflops", pytest.approx(890, rel=0.005)),
        ("BufferCacheHierarchyPChase", "cache_levels", 1),
        ("BufferCacheHierarchyPChase", "level1_size_bytes", pytest.approx(128 * KIB, rel=0.05)),
        ("ImageCacheHierarchyPChase", "cache_levels", 2),
        ("ImageCacheHierarchyPChase", "level1_size_bytes", pytest.approx(KIB, rel=0.05)),
        ("ImageCacheHierarchyPChase", "level2_size_bytes", pytest.approx(128 * KIB, rel=0.05)),
    ],
)
def test_pixel4(pixel4, aspect, name, expected):
    assert pixel4.finding(aspect, name).value == expected


def test_archprobes_first_run_of_tickets_is_only_an_upper_bound(pixel4):
    assert pixel4.finding("WarpSizeMethodA", "warp_size").low is None


def test_an_imported_device_has_only_the_limits_that_its_files_gave(pixel4):
    device = pixel4.to_json()["device"]
    assert device["max_shared_bytes"] == 32768
    assert "api_version" not in device


def test_reads_past_the_end_of_archprobes_image_are_no_bandwidth(pixel4):
    assert pixel4.finding("ImageBandwidth", "last_read_gbps").value < 70


@pytest.mark.parametrize("card", ["h100", "h200"])
def test_hopper_latency_has_three_levels(shared_data, card):
    report = load_report(shared_data / "hopper" / f"{card}-buffer-latency.csv")
    found = report.aspects["BufferCacheHierarchyPChase"].findings
    assert found["cache_levels"].value == 3
    ranges = [(180 * KIB, 300 * KIB, 24), (19 * MIB, 33 * MIB, 150), (44 * MIB, 66 * MIB, 273)]
    for number, (low, high, latency_ns) in enumerate(ranges, 1):
        assert low <= found[f"level{number}_size_bytes"].value <= high
        assert found[f"level{number}_latency_ns"].value == pytest.approx(latency_ns, rel=0.03)
    assert "dram_latency_ns" not in found  # the curve ends at 256 MiB
