"""How many threads run in lockstep? Method B: time against workgroup size.

With the chip full of workgroups, time follows the number of warps and not of threads: it stands
still up to one warp, and doubles with the next thread. A device that packs small workgroups into
one warp shows a slope, and gets no answer.

A compiler may give small workgroups a narrower warp. Where the width can be required, each is
swept by itself. Elsewhere the change shows as a first tread that is shorter than the others.
RDNA skips an idle half of a wave64, so a size below any other evidence is only a lower bound.
"""

from dataclasses import replace
from itertools import pairwise

import pandas as pd

from vkbench.analysis.changepoints import first_step
from vkbench.aspects import by_width
from vkbench.probe import (
    Aspect,
    Axis,
    Context,
    Curve,
    Finding,
    InconclusiveError,
    Job,
    Points,
    Probe,
    Reading,
    Sweep,
    attempt,
    busy_job,
    exact,
    largest_workgroup,
    marker,
    points,
    read_period,
    select,
    sensitivity,
)

CANDIDATES = (1, 2, 4, 8, 16, 32, 64, 128, 256)  # Vulkan's subgroups are powers of two
SIZES = (1, 2, 3, 4, 5, 8, 9, 12, 13, 16, 17, 24, 25, 32, 33, 48, 49, 64, 65, 96, 97, 128, 129)
LARGE_SIZES = (192, 193, 256, 257, 384, 385)
ENOUGH_RISE = 3.5  # three risers
RISER = 1.12  # half way up the fourth, from four warps to five
MEANING = "Threads that run in lockstep."
PART_MEANING = "Threads that run in lockstep, or a part of them."
PLOT = "warp_timing"


def sweep(probe: Probe) -> None:
    for width in by_width.widths_to_try(probe.device):
        _sweep_width(probe, width)


def _sweep_width(probe: Probe, width: int) -> None:
    device = probe.device
    # So many that even one-thread workgroups of the narrowest warp keep every engine busy.
    # A GPU gets four times that, or the last few, which share the cores unevenly, would show.
    wanted_groups = probe.bench.busy_threads() // (4 if device.is_software else 1)
    groups = min(wanted_groups, device.max_workgroup_count[0])

    def make(size: int) -> tuple[Job, float]:
        job = busy_job(size, groups).pinned(device, width, size)
        return replace(job, differential=True, min_iterations=8), 1

    sizes = Sweep(probe, "full_chip", "workgroup_size", make, **by_width.width_column(width))
    sizes.gradual()
    # Each size costs a pipeline, and a known width needs few on its first tread.
    wanted = [size for size in (*SIZES, *LARGE_SIZES) if size == 1 or 4 * size >= width]
    wanted = [size for size in wanted if size <= largest_workgroup(device, width)]
    high = risers = reached = 0
    for last, size in pairwise((1, *wanted)):
        # Two risers climb as high if the warp widens, and only a third tells that it did.
        if high >= 2 and risers >= 3:
            break
        if size > reached:
            reached = max(size, 2 * last)
            sizes.look_at(each for each in wanted if size <= each <= reached)
        high += sizes.time(size) > ENOUGH_RISE * sizes.time(1)
        risers += sizes.time(size) > RISER * sizes.time(last)
    sizes.cover([])


def read(table: pd.DataFrame, context: Context) -> Reading:
    series = []

    def read_width(rows: pd.DataFrame, width: int) -> Reading:
        reading, curve = Reading(), points(rows, "workgroup_size")
        series.append(curve.series(by_width.width_label("fp32 load", width)))
        with attempt(reading, "warp_size"):
            warp = _widened(curve, reading) or _warp(curve, context.settings["sensitivity"])
            claim = width or context.device.subgroup_size or None
            if float(warp.value) < (whole := width or _ticket_warp(context) or claim or 0):
                warp = replace(warp, high=None, meaning=PART_MEANING)
                reading.notes.append(
                    f"Time rises every {warp.value} threads, as it also would if an engine skipped "
                    f"the idle part of a warp of {whole}."
                )
            reading.findings["warp_size"] = replace(warp, claim=claim)
        return reading

    reading = by_width.read_each_width(select(table, "full_chip"), context.device, read_width)
    reading.plots.append(
        Curve(
            PLOT,
            "Time against workgroup size, with the chip full",
            Axis("workgroup size", "threads"),
            Axis("time for an iteration", "ns"),
            series,
            marker("warp", reading.findings.get("warp_size")),
        )
    )
    return reading


def _ticket_warp(context: Context) -> int | None:
    found = context.finding("WarpSizeMethodA", "warp_size")
    return int(found.value) if found and found.low == found.high else None


def _widened(curve: Points, reading: Reading) -> Finding | None:
    """The warp of larger workgroups, if time rises after 1, 2 and 4 narrow warps but not 3."""
    trusted = curve.rising()
    time = dict(zip(trusted.x, trusted.y, strict=True))
    rises = {size: time[size + 1] > RISER * time[size] for size in time if size + 1 in time}
    narrow = int(next((size for size in rises if rises[size]), 0))
    if [rises.get(count * narrow) for count in (1, 2, 3, 4)] != [True, True, False, True]:
        return None
    warp = read_period(curve.where(curve.x > narrow), "threads", MEANING, PLOT, CANDIDATES)
    if warp.value != narrow:
        reading.notes.append(f"Workgroups of up to {narrow} threads get a warp of {narrow}.")
    return warp


def _warp(curve: Points, min_step: float) -> Finding:
    trusted = curve.rising()
    step = first_step(trusted.x, trusted.y, trusted.known_error, min_step=min_step)
    # ArchProbe's table stops at its first riser, which leaves no staircase to fit.
    if step and step.high == trusted.x[-1] == step.low + 1 and step.low in CANDIDATES[1:]:
        return exact(int(step.low), "threads", MEANING, plot=PLOT, confidence=step.confidence)
    warp = read_period(curve, "threads", MEANING, PLOT, CANDIDATES)
    if warp.value == 1:
        raise InconclusiveError("time rises with every thread: small workgroups share a warp")
    return warp


ASPECTS = (
    Aspect(
        "WarpSizeMethodB",
        "warp size, from time against workgroup size",
        sweep,
        read,
        settings={"sensitivity": sensitivity(0.1)},
    ),
)
