"""Roofline: do kernels that both read and compute reach the roofs that were measured apart?

One kernel does ever more FMAs on each word that it reads from one level of memory. Its rate should
climb with slope 1 along that level's bandwidth, then flatten at the fp32 peak. Near the ridge it
falls short of both, because loads and FMAs compete for issue slots.
"""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from vkbench.aspects.levels import memory_levels
from vkbench.device.steps import Buffer, Dispatch, Kernel
from vkbench.kernels.chains import float_words
from vkbench.kernels.paths import VECTOR_BYTES
from vkbench.kernels.pattern import fill_pattern
from vkbench.measure.checksum import Checksum
from vkbench.measure.job import MAX_LOOP_TURNS, Job
from vkbench.model.errors import AllocationError, ProofError
from vkbench.model.findings import Reading
from vkbench.model.plots import Axis, Curve
from vkbench.model.samples import Measurement
from vkbench.model.units import GIB, KIB, MIB, format_bytes
from vkbench.probe.aspect import Aspect, Context, InconclusiveError, Probe
from vkbench.probe.findings import estimated, widened
from vkbench.probe.peak import at_most, calibrated, flagged_warning, upper_bound
from vkbench.probe.table import NO_ROWS, points, rate_estimate, select

PLOT = "roofline_sweep"
WORKGROUP_SIZE = 128
FMAS_PER_WORD = (1, 2, 4, 8, 16, 32, 64, 128, 256)  # 0.5 to 128 FLOP/B, past any ridge
SOFTWARE_FMAS_PER_WORD = (1, 4, 16, 64)  # a software device compiles slowly
MAX_LOADS = 8
BODY_FMAS = 1024  # enough to hide the loop, few enough for an instruction cache
TILE_BYTES = WORKGROUP_SIZE * MAX_LOADS * VECTOR_BYTES
PASS_BYTES = 2 * GIB  # a set of only a few times the last cache still hits it
COUNT_START = 2.0**23  # from here on, fp32 holds only whole numbers
RANDOM_BITS, ONE_BITS = 0x001FFFFF, 0x3F800000  # floats from 1 to 1.25
NEAR_BYTES = 16 * KIB  # where no level is known
ROUNDS_AT_ENDS = 3  # the two ends are findings, and need intervals


def intensity_job(
    data: Buffer, size_bytes: int, fmas: int, groups: int, one_pass: bool
) -> tuple[Job, float]:
    """The job, and the FLOP in an iteration."""
    loads = min(MAX_LOADS, BODY_FMAS // (4 * fmas))
    tiles = size_bytes // (WORKGROUP_SIZE * loads * VECTOR_BYTES)
    groups = min(groups, tiles) if one_pass else groups
    proof = Checksum(groups * WORKGROUP_SIZE, lambda count: 4 * loads * fmas * count)
    kernel = Kernel("intensity", (WORKGROUP_SIZE, loads, fmas))
    push = (tiles, one_pass, *float_words(1, COUNT_START))
    most = min(MAX_LOOP_TURNS, int(COUNT_START) // (loads * fmas))
    job = Job(
        Dispatch(kernel, groups, (proof.buffer, data), push),
        proof,
        setup=fill_pattern(data, size_bytes, RANDOM_BITS, ONE_BITS),
        # Each dispatch starts the pass anew, and a short one would find its tiles still cached.
        min_iterations=tiles // groups if one_pass else 1,
        max_iterations=min(most, tiles // groups) if one_pass else most,
        wants_best_clock=True,
        min_samples=3,
        max_seconds=0.0,
    )
    return job, 2.0 * proof.threads * 4 * loads * fmas


def _working_sets(context: Context, largest: int) -> Iterator[tuple[str, str, int]]:
    """The key, label and size of each: midway into every cache, then all that there is."""
    levels = memory_levels(context.earlier).get("buffer", [])
    floor = 0.0
    for level in levels:
        if level.size is not None:
            size = int(floor + (level.size.low or 0)) // 2 // TILE_BYTES * TILE_BYTES
            if floor < size <= largest:
                yield level.key, level.label, size
            floor = float(level.size.value)
    if not floor:
        yield "near", format_bytes(NEAR_BYTES), NEAR_BYTES
    if any(level.key == "dram" for level in levels) and largest >= 8 * floor:
        yield "dram", "DRAM", largest
    else:
        yield "last", format_bytes(largest), largest


def _allocate(probe: Probe) -> Buffer:
    size = min(PASS_BYTES, probe.device.buffer_limit()[0]) // TILE_BYTES * TILE_BYTES
    while True:
        data = Buffer("intensity", size, "private")
        try:
            probe.bench.measure(
                replace(intensity_job(data, TILE_BYTES, 1, 1, True)[0], min_samples=1)
            )
        except AllocationError:
            if size <= MIB:
                raise
            size = size // 2 // TILE_BYTES * TILE_BYTES
        else:
            return data


def sweep(probe: Probe) -> None:
    data, groups = _allocate(probe), probe.filling_groups(WORKGROUP_SIZE)
    brief = probe.device.is_software or probe.quick
    counts = SOFTWARE_FMAS_PER_WORD if brief else FMAS_PER_WORD
    for key, label, size in _working_sets(probe.context, data.size_bytes):
        jobs = {n: intensity_job(data, size, n, groups, key in ("dram", "last")) for n in counts}
        for turn, fmas in enumerate((*counts, *(counts[0], counts[-1]) * (ROUNDS_AT_ENDS - 1))):
            job, work = jobs[fmas]
            taken = _measure_filled(probe, job) if turn else probe.bench.measure(job)
            probe.record(taken, key, work, level=label, size_bytes=size, flop_per_byte=fmas / 2)
            jobs[fmas] = calibrated(job, taken), work


def _measure_filled(probe: Probe, job: Job) -> Measurement:
    """Without filling the data again, unless it was lost with a worker that was replaced."""
    try:
        return probe.bench.measure(replace(job, setup=()))
    except ProofError:
        return probe.bench.measure(job)


def read(table: pd.DataFrame, context: Context) -> Reading:
    if "flop_per_byte" not in table:
        raise InconclusiveError(NO_ROWS)
    reading, curves = Reading(), []
    for key in table[table["flop_per_byte"].notna()]["series"].unique():
        rows = select(table, key)
        label, intensities = str(rows["level"].iloc[0]), rows["flop_per_byte"]
        curves.append(points(rows, "flop_per_byte", rate=True).series(label))
        least, most = float(intensities.min()), float(intensities.max())
        for suffix, intensity, scale, unit, ceiling in (
            ("gbps", least, 1 / least, "GB/s", None),
            ("gflops", most, 1.0, "GFLOP/s", upper_bound(context, "Gflops", "fp32_gflops")),
        ):
            end = rows[intensities == intensity]
            found = estimated(
                rate_estimate(end).scaled(scale),
                unit,
                f"What a kernel reaches that reads from {label} and does {intensity:g} FLOP/B.",
                better="higher",
                plot=PLOT,
                warning=flagged_warning(end),
            )
            reading.findings[f"{key}_kernel_{suffix}"] = at_most(
                widened(found), ceiling, "Gflops found"
            )
    x, y = Axis("arithmetic intensity", "FLOP/B", log=True), Axis("rate", "GFLOP/s", log=True)
    reading.plots.append(Curve(PLOT, "One kernel at rising arithmetic intensity", x, y, curves))
    return reading


ASPECTS = (
    Aspect(
        "Roofline",
        "what kernels reach at each arithmetic intensity, from each level of memory",
        sweep,
        read,
        needs=("CoreCount", "Gflops", "BufferCacheHierarchyPChase"),
        typical_seconds=1.5,
    ),
)
