"""Verdicts and warnings, from the figures of a made-up device."""

from dataclasses import replace

import pytest

from tests.profile_support import EXAMPLES, glsl, plan, plans
from vkbench.measure.bench import tidy_statistics
from vkbench.model.device import DeviceInfo
from vkbench.model.errors import UsageError
from vkbench.model.findings import AspectResult, Finding, Report
from vkbench.model.notices import Notices
from vkbench.model.units import KIB, MIB
from vkbench.profiling import cautions, roofs
from vkbench.profiling.result import KernelCounters
from vkbench.profiling.verdict import Facts, judge

FINDINGS = {
    "WarpSizeMethodB": {"warp_size": 32},
    "CoreCount": {"cores": 100},
    "Gflops": {"fp32_gflops": 10_000},
    "BufferCacheHierarchyPChase": {"level1_size_bytes": 128 * KIB, "level2_size_bytes": 32 * MIB},
    "BufferBandwidth": {"level1_read_gbps": 20e3, "level2_read_gbps": 4e3, "dram_read_gbps": 1e3},
}
REPORT = Report(
    DeviceInfo("made up", uuid="1"),
    {
        aspect: AspectResult(
            "measured", findings={k: Finding(v, "", v, v) for k, v in each.items()}
        )
        for aspect, each in FINDINGS.items()
    },
)
TIME_NS = 1e6


def verdict(gflops=1.0, gbps=1.0, size=None, report=REPORT, time_ns=TIME_NS, **changes):
    flops, moved = gflops and gflops * time_ns, gbps and gbps * time_ns
    work = roofs.Work(flops, moved, "fp32", size or moved or MIB)
    position = roofs.locate(work, time_ns, report, None)
    facts = Facts(
        time_ns=time_ns,
        empty_grid_ns=5e3,
        workgroups=10_000,
        threads=2_560_000,
        work=work,
        position=position,
        cached_share=roofs.cached_share(work, position.memory_level, report),
        cores=100,
        lanes_per_core=64,
    )
    return judge(replace(facts, **changes))


@pytest.mark.parametrize(
    ("given", "bound", "level"),
    [
        ({"gflops": 9000}, "compute", None),
        ({"gbps": 900}, "memory", "DRAM"),
        ({"gbps": 650, "empty_grid_ns": 0.7 * TIME_NS}, "memory", "DRAM"),
        ({"gbps": 650, "empty_grid_ns": 0.9 * TIME_NS}, "launch", None),
        ({"gbps": 900, "counters": {"dram_percent": 85}}, "memory", "DRAM"),
        ({"gbps": 3500, "time_ns": 9e3, "empty_grid_ns": 2e3}, "memory", "level 2"),
        ({"gbps": 16_000, "size": 200 * MIB}, "memory", "level 1"),
        ({"gbps": 1400, "time_ns": 50e3}, "memory", "DRAM"),  # half of it may be cached
        ({"time_ns": 6e3, "workgroups": 1, "threads": 64}, "launch", None),
        ({"workgroups": 4}, "parallelism", None),
        ({"workgroups": 100, "threads": 800}, "parallelism", None),
        ({"counters": {"cores_active_percent": 20}}, "parallelism", None),
        ({"gflops": None, "gbps": None, "counters": {"integer_percent": 90}}, "compute", None),
        ({"gflops": None, "gbps": None, "counters": {"dram_percent": 80}}, "memory", "DRAM"),
    ],
)
def test_bounds(given, bound, level):
    found = verdict(**given)
    assert (found.bound, found.level) == (bound, level)
    assert found.evidence and found.advice


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ({"gflops": 2000, "gbps": 300}, "near no roof"),
        ({"gbps": 900, "size": 8 * MIB}, "near no roof"),  # DRAM's rate, but it fits a cache
        ({"gbps": None}, "without --bytes"),
        ({"gflops": 30_000}, "3.0 times as fast as the device's peak"),
        ({"gbps": 3000}, "3.0 times as fast as DRAM"),
        ({"gflops": 9000, "counters": {"fp32_percent": 10}}, "fp32 counter shows 10%"),
        ({"gbps": 900, "counters": {"dram_percent": 5}}, "DRAM counter shows 5%"),
        ({"gflops": 9000, "report": replace(REPORT, aspects={})}, "not known"),
        ({"flagged": True}, "ran slow"),
    ],
)
def test_unclear_says_why(given, reason):
    found = verdict(**given)
    assert found.bound == "unclear"
    assert reason in found.summary


def test_a_cache_of_unknown_speed_is_not_taken_for_dram():
    only_dram = AspectResult("measured", findings={"dram_read_gbps": Finding(1e3, "", 1e3, 1e3)})
    report = replace(REPORT, aspects={**REPORT.aspects, "BufferBandwidth": only_dram})
    assert verdict(gbps=900, size=8 * MIB, report=report).bound == "unclear"


def test_no_bound_is_named_from_a_roof_with_a_wide_interval():
    vague = AspectResult("measured", findings={"fp32_gflops": Finding(10e3, "", 9e3, 20e3)})
    report = replace(REPORT, aspects={**REPORT.aspects, "Gflops": vague})
    assert "not known" in verdict(gflops=7000, report=report).summary


def test_the_share_of_the_roof_is_of_the_lower_one():
    place = roofs.locate(roofs.Work(200e6, 800e6, "fp32", 800e6), TIME_NS, REPORT, None)
    assert (place.gflops, place.gbps, place.flops_per_byte) == (200, 800, 0.25)
    assert (place.compute_share, place.share_of_roof) == (0.02, 0.8)


def test_a_run_of_another_device_is_refused_and_of_another_card_noted():
    notices = Notices()
    roofs.require_same_device(REPORT, REPORT.device, notices)
    assert not notices
    roofs.require_same_device(REPORT, replace(REPORT.device, uuid="2"), notices)
    assert "another card" in notices[0].seen
    with pytest.raises(UsageError, match="is of made up, and this is other"):
        roofs.require_same_device(REPORT, DeviceInfo("other"), notices)


def test_warnings_on_the_grid():
    spec = {"local_size_x": [48, 64]}
    made = plans(
        EXAMPLES / "saxpy.comp", workgroups=None, threads=4752, buffers=[4, 4], push=1, spec=spec
    )
    partial, few = cautions.shape_warnings(made[0].launches[0], REPORT, driver_warp=16)
    assert "48 is no multiple of the warp of 32. That leaves 25%" in str(partial)
    assert "99 workgroups for 100 cores" in few.seen
    assert not list(
        cautions.shape_warnings(replace(made[1].launches[0], grid=(100, 1, 1)), REPORT, 0)
    )
    narrower = replace(REPORT, device=replace(REPORT.device, subgroup_sizes=(16, 32)))
    assert list(cautions.shape_warnings(made[0].launches[0], narrower, 32)) == [few]


@pytest.mark.parametrize(
    ("statistics", "spills"),
    [
        ({"Register Count": 40, "Local Memory Size": 1 << 36}, False),
        ({"Local Memory Size": (1 << 36) + 96}, True),
        ({"Spilled VGPRs": 3}, True),
        ({"Spilled VGPRs": 0, "Scratch size": 0, "LDS size": 1024}, False),
    ],
)
def test_spills(statistics, spills):
    assert len(list(cautions.spill_warnings(tidy_statistics(statistics)))) == spills


def test_counters_of_other_work_are_distrusted():
    counters = KernelCounters(time_ns=TIME_NS, duty=0.5, while_running={"fp32_percent": 90})
    assert cautions.distrust(counters, TIME_NS) is None
    assert cautions.distrust(counters, 3 * TIME_NS).kind == "counters-drift"
    shared = replace(counters, while_running={"fp32_percent": 170})
    assert cautions.distrust(shared, TIME_NS).kind == "counters-shared"


@pytest.mark.parametrize(("block", "warned"), [("64", True), ("64:zeros", False)])
def test_random_counts_in_a_block_of_parameters_are_pointed_out(tmp_path, block, warned):
    body = """
    layout(binding = 0) uniform P { float step; int count; } p;
    layout(binding = 1) buffer B { float x[]; };
    void main() { for (int i = 0; i < p.count; i++) x[i] += p.step; }"""
    inputs = plan(glsl(tmp_path, body), buffers=[block, 64]).inputs
    seen = [each.seen for each in cautions.input_warnings(inputs)]
    assert seen == ["The shader reads random values from binding 0 (p)."] * warned
