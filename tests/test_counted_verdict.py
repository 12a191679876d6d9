"""Verdicts from real counts, on a made-up device and at times worked out by hand."""

import json
from dataclasses import asdict, replace
from functools import cache

import pytest

from benchmarks.verdicts import REAL, SHADERS, TWELVE, judge_saved
from tests.counting_support import count, recorded, workspace_of
from tests.profile_support import EXAMPLES
from tests.released import FIXTURES
from vkbench.model.device import DeviceInfo
from vkbench.model.findings import AspectResult, Finding, Report
from vkbench.model.units import KIB
from vkbench.profiling.assessment import Observed, assess, geometry_of
from vkbench.profiling.counting.counted import Counted
from vkbench.profiling.counting.tally import tally
from vkbench.profiling.roofs import Work

FP32, INTEGER, SPECIAL, NEAREST, LEVEL2, DRAM = 128, 64, 8, 64, 20, 8  # in a nanosecond
BUSY = 0.9
FINDINGS = {
    "CoreCount": {"cores": 2},
    "AluCount": {"fp32_lanes_per_core": 32, "fma_latency_cycles": 4},
    "Occupancy": {"threads_per_core": 1024},
    "RegCount": {"registers_per_core": 32768, "register_file": "pooled"},
    "SharedCapacity": {"shared_bytes_per_core": 64 * KIB, "workgroups_per_core": 16},
    "Gflops": {"fp32_gflops": FP32},
    "Instructions": {
        "int32_fma_gops": INTEGER,
        "int32_div_gops": 2,
        "subgroup_reduce_gops": 2,
        **{f"fp32_{name}_gops": SPECIAL for name in ("div", "rsqrt", "exp", "sin")},
    },
    "BufferCacheHierarchyPChase": {
        "level1_size_bytes": 2 * KIB,
        "level2_size_bytes": 128 * KIB,
        "level1_latency_ns": 30,
        "level2_latency_ns": 200,
        "dram_latency_ns": 400,
    },
    "BufferBandwidth": {
        "level1_read_gbps": NEAREST,
        "level2_read_gbps": LEVEL2,
        "dram_read_gbps": DRAM,
    },
    "LocalMemBandwidth": {"max_read_gbps": NEAREST},
    "LocalMemBanks": {"banks": 8, "latency_ns": 20},
    "BufferCachelineSize": {"sector_bytes": 8, "line_bytes": 32},
}
# By name: a shader, its buffers, workgroups of so many threads, and the rest of its launch.
KERNELS = {
    "fp32": (EXAMPLES / "fma_loop.comp", ["8KiB"] * 2, 16, 128, {"push": [16, 0.5, 1]}),
    "hash": (SHADERS / "hash.comp", ["16KiB"], 16, 128, {"push": [32]}),
    "nbody": (SHADERS / "nbody.comp", ["32KiB", "8KiB"], 8, 256, {"push": [256]}),
    "stream": (SHADERS / "sweep.comp", ["1MiB", "16KiB"], 16, 256, {"push": [16]}),
    "saxpy": (EXAMPLES / "saxpy.comp", ["256KiB"] * 2, 256, 256, {"push": [2]}),
    "reread": (SHADERS / "sweep.comp", ["64KiB", "16KiB"], 16, 256, {"push": [61]}),
    "columns": (SHADERS / "columns.comp", ["8KiB"], 16, 128, {"push": [256]}),
    "histogram": (SHADERS / "histogram.comp", ["16KiB", "256:zeros"], 16, 256, {}),
    "half": (SHADERS / "branches.comp", ["32KiB"], 16, 128, {"push": [64, 1], "spec": {0: True}}),
    "field": (SHADERS / "field.comp", ["1MiB", "128KiB"], 128, 256, {}),
    "staged": (SHADERS / "staged.comp", ["1MiB", "16KiB"], 64, 64, {"push": [64]}),
    "gemm": (
        EXAMPLES / "matmul_tiled.comp",
        ["64KiB"] * 3,
        16,
        256,
        {"push": [128], "spec": {0: 2}},
    ),
    "matvec": (SHADERS / "matvec.comp", ["64KiB", "16KiB", "1KiB", "2KiB"], 32, 128, {}),
}
FMA_NS = 2048 * 16 * 256 / FP32
HALF_NS = 2048 * 64 * 8 * 8 / FP32  # with the idle lanes


def report(*without):
    def finding(value):
        return Finding(value, "") if isinstance(value, str) else Finding(value, "", value, value)

    aspects = {
        aspect: AspectResult("measured", findings={k: finding(v) for k, v in each.items()})
        for aspect, each in FINDINGS.items()
        if aspect not in without
    }
    return Report(DeviceInfo("made up"), aspects)


@pytest.fixture(scope="module")
def assessed(bench):
    if bench.device.subgroup_size != 8:
        pytest.skip("the made-up device has warps of 8, and this lavapipe does not")

    @cache
    def counted(name):
        shader, buffers, workgroups, _, rest = KERNELS[name]
        return count(bench, shader, buffers, workgroups, **rest)

    def run(name, time_ns, findings=report(), **changes):  # noqa: B008 - frozen
        observed = Observed(
            time_ns=time_ns,
            empty_grid_ns=10,
            workgroups=KERNELS[name][2],
            workgroup_threads=KERNELS[name][3],
            shared_bytes=0,
            statistics={},
            given=Work(None, None, "fp32", 2 * KIB),
            counted=counted(name),
        )
        return assess(replace(observed, **changes), findings)

    run.counted = counted
    return run


@pytest.mark.parametrize(
    ("name", "at_roof_ns", "bound", "words"),
    [
        ("fp32", FMA_NS, "compute", "fp32 compute"),
        ("hash", 2048 * 32 * 8 * 8 / INTEGER, "compute", "integer compute"),
        ("nbody", 2048 * 256 / SPECIAL, "special", "inversesqrt"),
        ("stream", 2**20 / DRAM, "memory", "DRAM bandwidth"),
        ("reread", 4096 * 61 * 16 / LEVEL2, "memory", "level 2 cache's bandwidth"),
        (
            "columns",
            2048 * 256 * 4 * 8 / NEAREST,
            "shared",
            "bank conflicts in shared memory, at tile on line 15",
        ),
        (
            "half",
            HALF_NS,
            "divergence",
            "50% of the lanes idle in fp32 compute, most from the branch on line 12",
        ),
        ("field", 32768 * (8 + 4) / DRAM, "memory", "DRAM"),  # its sectors are half used
    ],
)
def test_a_kernel_near_a_roof_is_bound_by_it(assessed, name, at_roof_ns, bound, words):
    verdict = assessed(name, at_roof_ns / BUSY).verdict
    assert verdict.bound == bound and words in verdict.summary
    assert f"at most {verdict.max_gain:.2g}"[:9] in verdict.advice


def test_scattered_loads_are_uncoalesced_where_they_waste_most_of_each_sector(bench, assessed):
    shader, buffers, workgroups, *_ = KERNELS["field"]
    wide = replace(geometry_of(report()), sector_bytes=32, line_bytes=128)
    counted = tally([recorded(bench, workspace_of(shader, buffers, workgroups))], wide)
    time_ns = 32768 * (32 + 4) / DRAM / BUSY
    for counters in ({}, {"dram_percent": 88}):
        verdict = assessed("field", time_ns, counted=counted, counters=counters).verdict
        assert (verdict.bound, verdict.level) == ("uncoalesced", "DRAM")
        assert "loads of records on line 9 of field.comp" in verdict.summary
        assert verdict.max_gain == pytest.approx(36 / 8 / BUSY, rel=0.02)


def test_filling_the_idle_half_gains_at_most_its_share(assessed):
    found = assessed("half", HALF_NS / BUSY, counters={"fp32_percent": 91})
    assert (found.verdict.bound, found.verdict.cause) == ("divergence", "branch")
    assert found.verdict.max_gain == pytest.approx(2 / BUSY, rel=0.02)


def test_idle_lanes_are_mentioned_whatever_the_limit(assessed):
    found = assessed("half", 100 * HALF_NS, report(*FINDINGS))
    assert found.verdict.bound == "unclear"
    assert [each.kind for each in found.warnings] == ["idle-lanes"]
    assert "50% of each warp's lanes are idle" in found.warnings[0].seen


def test_atomics_are_held_against_their_replay(assessed):
    verdict = assessed("histogram", 512 * 100 / BUSY, atomics_ns={"buffer": 100}).verdict
    assert verdict.bound == "atomics" and "at bins on line 8" in verdict.summary
    assert "not known (for atomics in buffers)" in assessed("histogram", 51200).verdict.summary


@pytest.mark.parametrize(
    ("name", "time_ns", "changes", "cause", "share"),
    [
        (
            "gemm",
            8 * 2 * 128**3 / FP32,
            {"statistics": {"Register Count": 128}},
            "registers",
            1 / 4,
        ),
        ("staged", 8 * 2**20 / DRAM / 2, {"shared_bytes": 32 * KIB}, "shared memory", 1 / 8),
        ("staged", 8 * 2**20 / DRAM / 2, {"workgroup_threads": 8}, "workgroup size", 1 / 8),
    ],
)
def test_low_occupancy_is_named_with_its_cause(assessed, name, time_ns, changes, cause, share):
    found = assessed(name, time_ns, **changes)
    assert (found.verdict.bound, found.verdict.cause) == ("latency", cause)
    assert found.facts.occupancy.share == share
    assert 1 < found.verdict.max_gain <= 1 / share


def test_latency_is_not_blamed_for_more_time_than_it_could_take(assessed):
    verdict = assessed("staged", 100 * 2**20 / DRAM, shared_bytes=32 * KIB).verdict
    assert "near no roof" in verdict.summary
    spilling = {"Register Count": 128, "Local Memory Size": 512}
    verdict = assessed("gemm", 100 * 2 * 128**3 / FP32, statistics=spilling).verdict
    assert verdict.summary.endswith("limited by registers, which spill")


def test_latency_is_not_blamed_while_a_roof_is_missing(assessed):
    without = report("LocalMemBandwidth")
    verdict = assessed("staged", 4 * 2**20 / DRAM, without, shared_bytes=32 * KIB).verdict
    assert "not known (for shared memory)" in verdict.summary


def test_rereads_that_outrun_their_level_are_not_taken_for_latency(assessed):
    verdict = assessed("reread", 4096 * 61 * 16 / LEVEL2 / 1.4).verdict
    assert "ask for more than level 2 delivers" in verdict.summary


def test_a_quantized_product_that_stays_in_a_cache_is_named(assessed):
    verdict = assessed("matvec", 2**17 * 6 / (FP32 / 2)).verdict
    assert verdict.bound != "unclear"
    assert any("fit in the level 2 cache" in line for line in verdict.evidence)


def test_a_count_that_passes_its_roof_is_flagged_and_names_nothing(assessed):
    found = assessed("fp32", FMA_NS / 3)
    assert "3.0 times the roof of fp32 compute" in found.verdict.summary
    assert [each.kind for each in found.warnings] == ["count-passes-roof"]


def test_given_counts_override_ours(assessed):
    given = Work(FMA_NS * FP32 / 4, None, "fp32", 2 * KIB)
    found = assessed("fp32", FMA_NS / 3, given=given)
    assert found.position.compute_share == pytest.approx(0.75)
    assert found.position.gbps == pytest.approx(2048 * (8 * 4 + 4) / (FMA_NS / 3))
    assert found.verdict.summary == "bound by fp32 compute"


@pytest.mark.parametrize(
    ("counters", "reason"),
    [
        ({"dram_percent": 99}, "DRAM counter shows 99%, and the counted work explains"),
        ({"fp32_percent": 5}, "fp32 counter shows 5%, and the counted work needs 9"),
    ],
)
def test_a_counter_that_contradicts_the_count_is_not_used(assessed, counters, reason):
    found = assessed("fp32", FMA_NS / BUSY, counters={**counters, "occupancy_percent": 80})
    assert found.verdict.summary == "bound by fp32 compute"
    assert [reason in each for each in found.unused_counters.values()] == [True]
    assert found.facts.counters == {"occupancy_percent": 80}
    assert [each.kind for each in found.warnings] == ["counter-contradicts-count"]


def test_a_proven_counter_that_shows_far_less_leaves_the_verdict_unclear(assessed):
    found = assessed("fp32", FMA_NS / BUSY, counters={"fp32_percent": 5}, has_proven_counters=True)
    assert found.verdict.summary.startswith("unclear: the fp32 counter shows 5%")


@pytest.mark.parametrize(
    ("name", "time_ns", "pipes", "summary"),
    [
        ("fp32", FMA_NS / BUSY, {"arithmetic": 93, "special": 1}, "bound by fp32 compute"),
        ("fp32", FMA_NS / 0.5, {"arithmetic": 85}, "bound by instruction issue"),
        ("fp32", FMA_NS / 0.3, {"arithmetic": 30, "load_store": 90}, "bound by the load/store"),
        ("half", HALF_NS / BUSY, {"arithmetic": 91}, "bound by divergence"),
    ],
)
def test_a_busy_pipe_is_named_after_its_work_if_the_count_tells(
    assessed, name, time_ns, pipes, summary
):
    found = assessed(name, time_ns, counters={f"{it}_percent": pipes[it] for it in pipes})
    assert found.verdict.summary.startswith(summary) and not found.unused_counters


@pytest.mark.parametrize(
    ("time_ns", "pipes"),
    [
        (FMA_NS / BUSY, {"arithmetic": 2, "cores_active": 2}),
        (FMA_NS * 100, {"arithmetic": 95, "special": 95}),
        (FMA_NS * 100, {"texture": 95}),
    ],
)
def test_a_misread_pipe_changes_no_verdict(assessed, time_ns, pipes):
    counters = {f"{it}_percent": pipes[it] for it in pipes}
    found = assessed("fp32", time_ns, counters=counters)
    assert found.unused_counters.keys() == counters.keys()
    assert found.verdict == assessed("fp32", time_ns).verdict


def test_a_phones_external_traffic_is_held_against_dram_only_for_large_data(assessed):
    time_ns, gbps = (1 << 20) / DRAM / BUSY, BUSY * DRAM
    counters = assessed("stream", time_ns, external_gbps=gbps).facts.counters
    assert counters == {"dram_percent": pytest.approx(100 * BUSY)}
    assert assessed("reread", time_ns, external_gbps=gbps).facts.counters == {}
    assert assessed("stream", time_ns, external_gbps=3 * DRAM).facts.counters == {}


def test_the_benchmarks_shaders_are_named_from_what_an_h100_gave():
    found = judge_saved(FIXTURES / "h100-verdicts")
    assert {name: outcome for name, (outcome, _) in found.items()} == dict.fromkeys(
        TWELVE | REAL, "right"
    )
    assert found["gemm"][1].summary.startswith("bound by latency at 6% occupancy")
    assert any("fit in the level 2 cache" in line for line in found["matvec"][1].evidence)


def test_counts_come_back_from_json(assessed):
    counted = replace(assessed.counted("gemm"), sources={})
    assert Counted.from_json(json.loads(json.dumps(asdict(counted)))) == counted


def test_a_rate_is_said_beside_the_bytes_that_it_counts(assessed):
    in_place = assessed("saxpy", 768 * KIB / DRAM / BUSY).verdict.evidence[0]
    assert "Its 512 KiB come from DRAM; moving 768 KiB, read and written, takes 7.2" in in_place
    assert "moving them once" in assessed("stream", 1040 * KIB / DRAM / BUSY).verdict.evidence[0]
