"""Rates for one core in one cycle, which set chips of any size and clock side by side."""

from collections.abc import Iterator
from dataclasses import dataclass

from vkbench.aspects.levels import PATHS, memory_levels
from vkbench.model.findings import Finding, Report
from vkbench.reporting.trusted import clock_key, trusted

AMBIGUOUS_CLOCK = 1.5  # its interval then spans one cycle and two for each instruction
_DOUBT = "No shader clock confirms the clock; if it is faster, this rate is lower."
# A name, what is counted, the finding, and how many of its operations make one of these.
_OPERATIONS = (
    ("fp32_fmas", "fp32 FMAs", "Gflops.fp32_gflops", 2),
    ("fp16_fmas", "fp16 FMAs", "Gflops.fp16_gflops", 2),
    ("fp64_fmas", "fp64 FMAs", "Instructions.fp64_fma_gops", 2),
    ("int32_fmas", "int32 multiply-adds", "Instructions.int32_fma_gops", 2),
    ("int8_dot_fmas", "int8 multiply-adds, in dot products", "Instructions.int8_dot_gops", 2),
    ("fp32_rsqrts", "fp32 reciprocal square roots", "Instructions.fp32_rsqrt_gops", 1),
    ("fp16_matrix_fmas", "fp16 FMAs, in matrices", "Matrix.fp16_matrix_gflops", 2),
    ("bf16_matrix_fmas", "bf16 FMAs, in matrices", "Matrix.bf16_matrix_gflops", 2),
    ("fp8_matrix_fmas", "fp8 FMAs, in matrices", "Matrix.fp8_matrix_gflops", 2),
    ("int8_matrix_fmas", "int8 multiply-adds, in matrices", "Matrix.int8_matrix_gops", 2),
    ("nearest_texels", "Texels, nearest", "TextureRate.nearest_gtexels", 1),
    ("bilinear_texels", "Texels, bilinear", "TextureRate.bilinear_gtexels", 1),
    ("shared_bytes", "Bytes from shared memory", "LocalMemBandwidth.max_read_gbps", 1),
)


@dataclass(frozen=True)
class Rate:
    name: str
    label: str
    per_clock: Finding  # for one core
    whole: Finding  # the chip's rate that it comes from


def core_rates(report: Report) -> list[Rate]:
    """None without the cores and the clock."""
    cores, clock = trusted(report, "CoreCount.cores"), trusted(report, clock_key(report))
    if not (cores and clock):
        return []
    cycles_per_ns = cores.estimate.times(clock.estimate).scaled(1e-3)
    doubt = _DOUBT if clock.high > AMBIGUOUS_CLOCK * clock.low else None
    rates = []
    for name, label, key, operations in (*_OPERATIONS, *_levels(report)):
        if (rate := trusted(report, key)) and (whole := report.finding(*key.split("."))):
            each = rate.estimate.over(cycles_per_ns).scaled(1 / operations)
            found = Finding(each.value, "", each.low, each.high, "derived", label, warning=doubt)
            rates.append(Rate(name, label, found, whole))
    return rates


def _levels(report: Report) -> Iterator[tuple[str, str, str, int]]:
    for path, levels in memory_levels(report.aspects).items():
        for level in (each for each in levels if each.key != "last"):
            name = (
                f"far part of level {level.far_part_of[5:]}" if level.far_part_of else level.label
            )
            key = f"{PATHS[path][1]}.{level.key}_read_gbps"
            yield f"{path}_{level.key}_bytes", f"Bytes from {name}, {path} path", key, 1
