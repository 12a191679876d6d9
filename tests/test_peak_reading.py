"""Searches and readers, on benches whose true rates are known."""

import math
from dataclasses import replace
from itertools import count

import pytest

from tests.peak_support import PLAIN_GPU, RuledBench, found, run_aspect
from vkbench.aspects.matrix import GUARDED, matrix_job
from vkbench.formats.loading import load_report
from vkbench.measure.busy import busy_job
from vkbench.model.device import MatrixShape
from vkbench.model.errors import AllocationError, ProofError
from vkbench.model.units import GIB, KIB, MIB
from vkbench.probe.aspect import Context, Probe
from vkbench.probe.peak import read_peak, search_peak

HALF_GPU = replace(PLAIN_GPU, features=("shaderFloat16",))
TILE = MatrixShape(16, 8, 16, "f16", "f16", "f32", "f32")
MATRIX_GPU = replace(
    PLAIN_GPU,
    features=("shaderFloat16", "cooperativeMatrix", "vulkanMemoryModel"),
    matrix_shapes=(TILE, replace(TILE, m=8), replace(TILE, a="f32", b="f32")),
)
# 4 cores of 64 lanes at 1 GHz: 512 GFLOP/s.
LANES = {
    "CoreCount": found(cores=4),
    "AluCount": found(fp32_lanes_per_core=64, shader_clock_mhz=1000),
}


def search(rule, **marks):
    probe = Probe(RuledBench(rule, **marks), Context(PLAIN_GPU, {}, {}))
    shapes = {f"shape {groups}": (busy_job(128, groups), 1000.0) for groups in (1, 2, 3)}
    winner = search_peak(probe, "test", shapes)
    return winner, read_peak(probe.table(), "test", "GB/s", "")


def fma_ns(job, gflops):
    size, chains, steps = job.step.kernel.constants[:3]
    return 2 * size * job.step.groups * chains * steps * width(job) / gflops


def width(job):
    return int(job.step.kernel.shader[-1])


def test_a_lucky_trial_neither_wins_nor_sets_the_figure():
    def rule(job):
        is_trial = not job.wants_best_clock
        return {1: 20, 2: 9.9 if is_trial else 12, 3: 10}[job.step.groups]

    winner, peak = search(rule)
    assert winner == peak.shape == "shape 3"
    assert peak.low < peak.value == pytest.approx(100) and peak.value < peak.high
    assert (peak.better, peak.warning) == ("higher", None)


def test_a_peak_from_a_slowed_device_says_so_and_leaves_room_above():
    _, peak = search(lambda job: 10 * job.step.groups, flagged=True, slowdown=1.5)
    assert "throttled or shared" in peak.warning
    assert (peak.value, peak.high) == (pytest.approx(100), None)


def test_long_dispatches_that_are_interrupted_give_a_warning_and_no_width():
    bench = RuledBench(lambda job: fma_ns(job, 250 if job.wants_best_clock else 500))
    result = run_aspect("Gflops", bench)
    peak = result.findings["fp32_gflops"]
    assert "shared or throttled" in peak.warning
    assert peak.high is None
    assert "fp32_vector_width" in result.unknown


@pytest.mark.parametrize(("native", "arch"), [(1, "scalar"), (2, "SIMD"), (4, "SIMD")])
def test_gflops_finds_the_native_width(native, arch):
    bench = RuledBench(lambda job: fma_ns(job, 500 * min(1, width(job) / native)), HALF_GPU)
    findings = run_aspect("Gflops", bench, LANES).findings
    for name in ("fp32", "fp16"):
        assert findings[f"{name}_gflops"].value == pytest.approx(500)
        assert findings[f"{name}_gflops"].warning is None
        assert findings[f"{name}_arch"].value == arch
        assert findings[f"{name}_vector_width"].value == native


def test_gflops_ranks_no_widths_from_scattered_times():
    turn = count()

    def rule(job):
        return fma_ns(job, 300 if job.wants_best_clock else 100 * (1 + next(turn) % 3))

    result = run_aspect("Gflops", RuledBench(rule))
    assert "scatter" in result.unknown["fp32_arch"]
    assert "fp32_vector_width" not in result.findings


def test_more_than_the_lanes_allow_is_flagged():
    bench = RuledBench(lambda job: fma_ns(job, 1000), HALF_GPU)
    findings = run_aspect("Gflops", bench, LANES).findings
    assert "Impossible: more than the 512 GFLOP/s" in findings["fp32_gflops"].warning
    assert findings["fp16_gflops"].warning is None


def test_a_missing_type_is_named_and_the_rest_is_measured():
    result = run_aspect("Gflops", RuledBench(lambda job: fma_ns(job, 500)))
    assert result.status == "measured"
    assert result.unknown["fp16_gflops"] == "unsupported: the device lacks shaderFloat16"


def test_the_pixel_4_is_scalar_at_890_gflops(shared_data):
    findings = load_report(shared_data / "archprobe-pixel4").aspects["Gflops"].findings
    for name in ("fp32", "fp16"):
        assert findings[f"{name}_gflops"].value == pytest.approx(890, rel=0.002)
        assert findings[f"{name}_arch"].value == "scalar"
        assert findings[f"{name}_vector_width"].value == 1


def chain_ns(job, step_ns=4.0, gops=100.0):
    size, *rest = job.step.kernel.constants
    chains, steps = rest[:2] if len(rest) > 1 else (1, *rest)
    return steps * (step_ns if job.differential else size * job.step.groups * chains / gops)


def test_instructions_count_operations_and_name_what_is_missing():
    result = run_aspect("Instructions", RuledBench(chain_ns), LANES)
    values = {name: finding.value for name, finding in result.findings.items()}
    assert values["fp32_fma_gops"] == values["int32_fma_gops"] == pytest.approx(200)
    assert values["fp32_sin_gops"] == values["barrier_gops"] == pytest.approx(100)
    assert values["fp32_add_latency_ns"] == values["barrier_latency_ns"] == pytest.approx(4)
    assert not any(finding.warning for finding in result.findings.values())
    for name, feature in {
        "fp64_div_gops": "shaderFloat64",
        "int16_add_latency_ns": "shaderInt16",
        "int8_dot_gops": "shaderIntegerDotProduct",
        "subgroup_reduce_gops": "subgroupArithmetic",
    }.items():
        assert result.unknown[name] == f"unsupported: the device lacks {feature}"
    grid = result.plots[0]
    assert grid.cells[grid.rows.index("fp32")][grid.columns.index("fma")] == pytest.approx(200)
    assert math.isnan(grid.cells[grid.rows.index("fp64")][0])


def test_a_folded_chain_is_flagged():
    bench = RuledBench(lambda job: chain_ns(job, step_ns=0.1, gops=5000))
    findings = run_aspect("Instructions", bench, LANES).findings
    assert "Impossible" in findings["int32_add_gops"].warning
    assert "Impossible" in findings["int32_add_latency_ns"].warning


@pytest.mark.parametrize(("operation", "status"), [(3, "measured"), (0, "failed")])
def test_only_an_approximate_function_may_miss_its_proof(operation, status):
    def rule(job):
        kernel = job.step.kernel
        if kernel.shader == "functions.fp32x1" and kernel.constants[3] == operation:
            raise ProofError("wrong")
        return chain_ns(job)

    result = run_aspect("Instructions", RuledBench(rule))
    assert result.status == status
    assert "fp32_sin_gops" not in result.findings


def matrix_ns(job, unrolling_gain):
    size, rows, columns, steps, m, n, k = job.step.kernel.constants
    flop = 2 * m * n * k * rows * columns * steps * job.step.groups * size / 32
    return flop / (1000 * m * (unrolling_gain if steps > 1 else 1))


def test_matrix_reports_each_shape_and_the_best():
    result = run_aspect("Matrix", RuledBench(lambda job: matrix_ns(job, 1.1), MATRIX_GPU))
    best = result.findings["fp16_matrix_gflops"]
    assert (best.value, best.warning) == (pytest.approx(17_600), None)
    assert best.shape.startswith("f16_f32_16x8x16")
    assert result.findings["f16_f32_8x8x16_gflops"].value == pytest.approx(8_800)
    assert result.unknown["int8_matrix_gops"].startswith("unsupported")


@pytest.mark.parametrize(("step", "wander"), [(0.0075, 0.006), (0.0015, 0.0075)])
def test_a_clock_that_steps_early_in_the_final_earns_the_matrices_more_rounds(step, wander):
    """The small step leaves the rounds close, and is too much only with the clock's doubt."""
    device = replace(MATRIX_GPU, matrix_shapes=(TILE,))
    steady = RuledBench(lambda job: matrix_ns(job, 1.1), device, wander=wander)
    run_aspect("Matrix", steady)
    before_step = len(steady.jobs) - 3  # two of the five final rounds

    def rule(job):
        return matrix_ns(job, 1.1) * (1 - step if len(bench.jobs) <= before_step else 1)

    bench = RuledBench(rule, device, wander=wander)
    best = run_aspect("Matrix", bench).findings["fp16_matrix_gflops"]
    assert len(bench.jobs) > len(steady.jobs)
    assert 0.99 * 17_600 < best.low < 17_600 < best.high < 1.01 * 17_600


def test_matrix_products_that_were_kept_are_not_counted():
    result = run_aspect("Matrix", RuledBench(lambda job: matrix_ns(job, 8), MATRIX_GPU))
    best = result.findings["fp16_matrix_gflops"]
    assert (best.value, best.high) == (pytest.approx(16_000), None)
    assert "8.0 times as fast" in best.warning and GUARDED.label in best.shape


def test_matrix_without_the_feature_is_unsupported():
    result = run_aspect("Matrix", RuledBench(None))
    assert result.status == "unsupported"
    assert "cooperativeMatrix" in result.reason


def test_an_fp16_sum_never_counts_past_2048():
    job = matrix_job(replace(TILE, c="f16", result="f16"), replace(GUARDED, steps=8), 128, 1)
    assert job.max_iterations * 8 == 2048


def test_transfer_stops_growing_at_a_slow_copy():
    bench = RuledBench(lambda job: 10_000 + job.step.size_bytes / 0.5)
    peak = run_aspect("Transfer", bench).findings["device_to_host_gbps"]
    assert (peak.shape, peak.value) == ("2 MiB", pytest.approx(0.5, rel=0.01))


@pytest.mark.parametrize("step", [0.001, 0.05])
def test_a_transfer_that_depends_on_its_allocation_is_a_bound(step):
    def rule(job):
        host = next(each for each in (job.step.source, job.step.target) if "host" in each.name)
        return job.step.size_bytes / 20 * (1 + step * int(host.name.split()[-1]))

    peak = run_aspect("Transfer", RuledBench(rule)).findings["host_to_device_gbps"]
    assert (peak.basis, bool(peak.warning)) == (
        ("bound", True) if step > 0.01 else ("rounds", False)
    )


@pytest.mark.parametrize(
    ("slow_rounds", "basis"), [(range(1, 14), "rounds"), (range(1, 999), "bound")]
)
def test_a_transfer_outlasts_a_spell_of_the_host_or_is_a_bound(slow_rounds, basis):
    finals = count()

    def rule(job):
        is_final = job.wants_best_clock and "host" in job.step.source.name
        return job.step.size_bytes / (15 if is_final and next(finals) in slow_rounds else 20)

    peak = run_aspect("Transfer", RuledBench(rule)).findings["host_to_device_gbps"]
    assert peak.basis == basis
    assert peak.value == pytest.approx(20 if basis == "rounds" else 15, rel=0.005)
    assert peak.high is None or peak.high < 1.005 * peak.low


def test_transfer_keeps_what_fitted_in_memory():
    def rule(job):
        if job.step.size_bytes > 8 * MIB:
            raise AllocationError("full")
        return job.step.size_bytes / 20

    result = run_aspect("Transfer", RuledBench(rule))
    assert result.findings["host_to_device_gbps"].shape == "8 MiB"
    assert "There was no memory for a copy of 32 MiB." in result.notes


def test_dispatch_latency_tells_the_two_clocks_apart():
    findings = run_aspect(
        "DispatchLatency", RuledBench(lambda job: 3000 + job.step.groups)
    ).findings
    assert findings["dispatch_gpu_us"].value == pytest.approx(3.001)
    assert findings["dispatch_round_trip_us"].value == pytest.approx(23.001)
    by_host = run_aspect("DispatchLatency", RuledBench(lambda job: 3000, timer="host"))
    assert "timestamps" in by_host.unknown["dispatch_gpu_us"]


def test_an_empty_dispatch_covers_its_time_from_other_command_memory():
    def measured(time_ns):
        result = run_aspect("DispatchLatency", RuledBench(lambda job: time_ns))
        return result.findings["dispatch_gpu_us"]

    fastest, slowest = measured(3420), measured(4000)
    assert slowest.low < fastest.value < slowest.value < fastest.high
    assert fastest.basis == "assumed"


def test_the_roofline_sweep_follows_each_level_to_the_peak():
    def rule(job):
        size, loads, fmas = job.step.kernel.constants
        working_set = job.step.push[0] * size * loads * 16
        gbps = 4000 if working_set <= 64 * KIB else 1000 if working_set <= 4 * MIB else 200
        moved = job.step.groups * size * loads * 16
        return max(moved / gbps, moved * fmas / 2 / 5000)

    device = replace(PLAIN_GPU, max_storage_bytes=GIB, heap_bytes=8 * GIB)
    levels = found(level1_size_bytes=64 * KIB, level2_size_bytes=4 * MIB, dram_latency_ns=300)
    result = run_aspect(
        "Roofline", RuledBench(rule, device), {"BufferCacheHierarchyPChase": levels}
    )
    (plot,) = result.plots
    assert [series.label for series in plot.series] == ["level 1", "level 2", "DRAM"]
    for series, gbps in zip(plot.series, (4000, 1000, 200), strict=True):
        assert series.y == pytest.approx([min(5000, gbps * x) for x in series.x])
    assert result.findings["dram_kernel_gbps"].value == pytest.approx(200)
    assert result.findings["level1_kernel_gflops"].value == pytest.approx(5000)
