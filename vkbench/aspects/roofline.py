"""Roofline: do kernels that both read and compute reach the roofs that were measured apart?

One kernel does ever more FMAs on each word that it reads from one level of memory. Its rate should
climb with slope 1 along that level's bandwidth, then flatten at the fp32 peak. Near the ridge it
falls short of both, because loads and FMAs compete for issue slots.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import pandas as pd

from vkbench.aspects.levels import memory_levels
from vkbench.kernels.chains import float_words
from vkbench.kernels.paths import VECTOR_BYTES
from vkbench.kernels.pattern import fill_pattern
from vkbench.model.errors import ProofError
from vkbench.model.units import GIB, KIB, format_bytes
from vkbench.probe import (
    FIGURES,
    MAX_LOOP_TURNS,
    NO_ROWS,
    ONCE,
    Aspect,
    Axis,
    Buffer,
    Checksum,
    Context,
    Curve,
    Dispatch,
    Fault,
    InconclusiveError,
    Job,
    Kernel,
    Point,
    Probe,
    Reading,
    at_most,
    estimated,
    flagged_warning,
    halvings,
    points,
    rate_estimate,
    select,
    upper_bound,
)

PLOT = "roofline_sweep"
WORKGROUP_SIZE = 128
FMAS_PER_WORD = (1, 2, 4, 8, 16, 32, 64, 128, 256)  # 0.5 to 128 FLOP/B, past any ridge
BRIEF_FMAS_PER_WORD = (1, 4, 16, 256)  # the same ends, where compiling takes too long
MAX_LOADS = 8
BODY_FMAS = 1024  # enough to hide the loop, few enough for an instruction cache
TILE_BYTES = WORKGROUP_SIZE * MAX_LOADS * VECTOR_BYTES
PASS_BYTES = 2 * GIB  # a set of only a few times the last cache still hits it
COUNT_START = 2.0**23  # from here on, fp32 holds only whole numbers
RANDOM_BITS, ONE_BITS = 0x001FFFFF, 0x3F800000  # floats from 1 to 1.25
NEAR_BYTES = 16 * KIB  # where no level is known


def intensity_job(
    data: Buffer, size_bytes: int, fmas: int, groups: int, one_pass: bool
) -> tuple[Job, float]:
    """The job, and the FLOP in an iteration."""
    loads = min(MAX_LOADS, BODY_FMAS // (4 * fmas))
    tiles = size_bytes // (WORKGROUP_SIZE * loads * VECTOR_BYTES)
    groups = min(groups, tiles) if one_pass else groups
    proof = Checksum(groups * WORKGROUP_SIZE, lambda count: 4 * loads * fmas * count)
    kernel = Kernel("intensity", (WORKGROUP_SIZE, loads, fmas), read_only=(1,))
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


def sweep(probe: Probe) -> None:
    def trial(size_bytes: int) -> Job:
        return intensity_job(_storage(size_bytes), TILE_BYTES, 1, 1, True)[0]

    wanted = min(PASS_BYTES, probe.device.buffer_limit()[0])
    data = _storage(probe.largest_allocation(halvings(wanted, TILE_BYTES), trial))
    *cached, (key, label, size_bytes) = _working_sets(probe.context, data.size_bytes)
    _sweep_levels(probe, [_kernels(probe, data, *level, one_pass=False) for level in cached])
    groups, refilled = probe.filling_groups(WORKGROUP_SIZE), set[Point]()
    filling, _ = intensity_job(data, size_bytes, FMAS_PER_WORD[0], groups, True)

    def refill(point: Point, fault: Fault) -> bool:
        """A pass's data is filled once for all points, and lost with a worker that was replaced."""
        if point in refilled or not isinstance(fault, ProofError):
            raise fault
        refilled.add(point)
        probe.try_out(filling)
        return True

    probe.try_out(filling)
    _sweep_levels(probe, [_kernels(probe, data, key, label, size_bytes, one_pass=True)], refill)


def _storage(size_bytes: int) -> Buffer:
    return Buffer("intensity", size_bytes, "private")


def _kernels(
    probe: Probe, data: Buffer, key: str, label: str, size_bytes: int, *, one_pass: bool
) -> list[Point]:
    groups, brief = probe.filling_groups(WORKGROUP_SIZE), probe.device.is_software or probe.quick

    def job(fmas: int, number: int) -> Job:
        if one_pass:
            return replace(intensity_job(data, size_bytes, fmas, groups, True)[0], setup=())
        fresh = Buffer(f"intensity {number}", size_bytes, "private")  # where it lands matters
        return intensity_job(fresh, size_bytes, fmas, groups, False)[0]

    return [
        Point(
            partial(job, fmas),
            key,
            intensity_job(data, size_bytes, fmas, groups, one_pass)[1],
            level=label,
            size_bytes=size_bytes,
            flop_per_byte=fmas / 2,
        )
        for fmas in (BRIEF_FMAS_PER_WORD if brief else FMAS_PER_WORD)
    ]


def _sweep_levels(
    probe: Probe, levels: list[list[Point]], recover: Callable[[Point, Fault], bool] | None = None
) -> None:
    """Side by side, which saves round trips. The two ends of each are findings."""
    probe.run([point for kernels in levels for point in kernels], ONCE, recover)
    probe.run([kernels[end] for kernels in levels for end in (0, -1)], FIGURES, recover)


def read(table: pd.DataFrame, context: Context) -> Reading:
    if "flop_per_byte" not in table:
        raise InconclusiveError(NO_ROWS)
    reading, curves = Reading(), []
    swept = table[table["flop_per_byte"].notna()].sort_values("size_bytes", kind="stable")
    for key in swept["series"].unique():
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
            reading.findings[f"{key}_kernel_{suffix}"] = at_most(found, ceiling, "Gflops found")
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
