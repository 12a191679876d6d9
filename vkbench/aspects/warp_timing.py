"""How many threads run in lockstep? Method B: time against workgroup size.

With the chip full of workgroups, time follows the number of warps and not of threads: it stands
still up to one warp, and doubles with the next thread. A device that packs small workgroups into
one warp shows a slope, and gets no answer.
"""

from dataclasses import replace

import pandas as pd

from vkbench.analysis.changepoints import first_step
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
MEANING = "Threads that run in lockstep."
PLOT = "warp_timing"


def sweep(probe: Probe) -> None:
    # So many that even one-thread workgroups of the narrowest warp keep every engine busy.
    groups = min(probe.bench.busy_threads() // 4, probe.device.max_workgroup_count[0])

    def make(size: int) -> tuple[Job, float]:
        return replace(busy_job(size, groups), differential=True, min_iterations=8), 1

    sizes = Sweep(probe, "full_chip", "workgroup_size", make)
    high = 0
    for size in (*SIZES, *LARGE_SIZES):
        if size > probe.device.max_workgroup_size or high >= 2:
            break
        high += sizes.time(size) > ENOUGH_RISE * sizes.time(1)
    sizes.cover([])


def read(table: pd.DataFrame, context: Context) -> Reading:
    curve = points(select(table, "full_chip"), "workgroup_size")
    reading = Reading()
    with attempt(reading, "warp_size"):
        warp = _warp(curve, context.settings["sensitivity"])
        reading.findings["warp_size"] = replace(warp, claim=context.device.subgroup_size or None)
    reading.plots.append(
        Curve(
            PLOT,
            "Time against workgroup size, with the chip full",
            Axis("workgroup size", "threads"),
            Axis("time for an iteration", "ns"),
            [curve.series("fp32 load")],
            marker("warp", reading.findings.get("warp_size")),
        )
    )
    return reading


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
