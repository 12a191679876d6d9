"""How many fp32 lanes has a core, and how fast do they tick?

One workgroup's time stands still until each of its core's execution engines has a warp, so the
risers lie an engine count apart, and each riser is the time that an engine takes to issue one
warp's instructions. That is one cycle only where an engine is as wide as a warp: a 16-lane engine
at twice the clock draws the same staircase. The shader clock tells the two apart; without it the
intervals cover both.

Where the device has several wave widths, the narrowest counts the engines, since a workgroup holds
most of those. The lanes come from the width that issues the most threads in a given time.
"""

import struct
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import median

import numpy as np
import pandas as pd

from vkbench.aspects import by_width
from vkbench.model.errors import UnsupportedError
from vkbench.probe import (
    FLOAT_ONE,
    FMAS_PER_ITERATION,
    Aspect,
    Axis,
    Buffer,
    Checksum,
    Context,
    Curve,
    Dispatch,
    Estimate,
    Finding,
    InconclusiveError,
    Job,
    Kernel,
    Measurement,
    Point,
    Points,
    Probe,
    Read,
    Reading,
    Step,
    Sweep,
    Verdict,
    attempt,
    busy_job,
    climb,
    estimated,
    largest_workgroup,
    marker,
    points,
    read_period,
    select,
    time_estimate,
    wave_widths,
)

LONG_BODY = 512  # FMAs in an iteration, so that the loop's own instructions cost little
MIN_LOOP_OVERHEAD = 0.015  # a smaller share is lost in the noise of the two bodies that show it
CYCLES_PER_ISSUE = (0.5, 1, 2, 4, 8)
CLOCK_AGREEMENT = 0.08
MIN_PIPELINE_DEPTH = 2.5  # no FMA pipeline at these clocks has fewer stages
SAME_RATE = 1.4  # a width that leaves lanes idle takes twice as long for a thread, or more
PLOT = "alu_count"
_TICKS = Buffer("ticks", 4)


@dataclass(frozen=True)
class TickCheck:
    """Observes the ticks of the last dispatch, and its iterations."""

    proof: Checksum
    per_sample: bool = False

    def before(self) -> Sequence[Step]:
        return self.proof.before()

    def after(self) -> Sequence[Step]:
        return [*self.proof.after(), Read(_TICKS, 4)]

    def judge(self, dispatched: Sequence[int], reads: Sequence[bytes]) -> Verdict:
        observed = (*struct.unpack("<I", reads[-1]), dispatched[-1])
        return Verdict(self.proof.judge(dispatched, reads).errors, observed)


def _possible_warps(context: Context) -> list[int]:
    """Narrowest first: two if the methods differ, or if a lower bound is all that they give."""
    results = (context.finding(f"WarpSizeMethod{method}", "warp_size") for method in "AB")
    found = [each for each in results if each and each.low]
    sizes = {int(each.value) for each in found if each.low == each.high}
    parts = {int(each.value) for each in found if each.high is None}
    if parts and not sizes and context.device.subgroup_size:
        sizes = {context.device.subgroup_size}  # no warp is wider
    return sorted(sizes | parts) if sizes else []


def sweep(probe: Probe) -> None:
    device = probe.device
    # Of two possible sizes, the larger is a whole number of warps whichever is right.
    widths = wave_widths(device) or _possible_warps(probe.context)[-1:]
    if not widths:
        raise InconclusiveError("it counts in warps, and the warp size is not known")

    def one_workgroup(count: int, width: int, chains: int = 8, fmas: int = LONG_BODY) -> Job:
        job = busy_job(count * width, 1, chains, fmas).pinned(device, width, count * width)
        return replace(job, differential=True)

    warp = widths[0]
    most = {width: min(1024, largest_workgroup(device, width)) // width for width in widths}
    warps = Sweep(
        probe,
        "warps",
        "warps",
        lambda count: (one_workgroup(count, warp, fmas=FMAS_PER_ITERATION), FMAS_PER_ITERATION),
        warp_size=warp,
    )
    climb(warps, most[warp])
    try:
        engines = int(read_period(warps.points(), "", "", PLOT).value)
    except InconclusiveError:
        return
    issues = [
        Point(
            one_workgroup(full, width),
            "issue",
            LONG_BODY * full / engines,
            None,
            warps=full,
            **by_width.width_column(width if len(widths) > 1 else 0),
        )
        for width in widths
        if (full := most[width] // engines * engines)
    ]
    dependent = Point(one_workgroup(1, warp, chains=1), "dependent", LONG_BODY, warps=1)
    probe.run([*issues, dependent, *_tick_points(probe)])


def _ticks(taken: Measurement) -> dict[str, float]:
    return {"work_per_iteration": median(count / turns for count, turns in taken.observed)}


def _tick_points(probe: Probe) -> list[Point]:
    """None where the device has no shader clock, or one that stands still."""
    proof = Checksum(1, lambda iterations: FMAS_PER_ITERATION * iterations)
    kernel = Kernel("shader_clock", features=("shaderSubgroupClock",))
    step = Dispatch(kernel, 1, (proof.buffer, _TICKS), (FLOAT_ONE, FLOAT_ONE))
    job = Job(step, TickCheck(proof), differential=True)
    with suppress(UnsupportedError):
        if all(count for count, _ in probe.try_out(job).observed):
            return [Point(job, "tick", observe=_ticks)]
    return []


def read(table: pd.DataFrame, context: Context) -> Reading:
    rows = select(table, "warps")
    curve = points(rows, "warps")
    reading = Reading()
    with attempt(reading, "engines_per_core", "fp32_lanes_per_core", "clock_mhz"):
        meaning = "Warps that one core can issue arithmetic for at the same time."
        engines = read_period(curve, "engines", meaning, PLOT)
        reading.findings["engines_per_core"] = engines
        if engines.low != engines.high or select(table, "dependent").empty:
            raise InconclusiveError("the number of engines is not certain")
        count, warp = int(engines.value), int(rows["warp_size"].iloc[0])
        # So many warps may lie in each that was counted.
        split = 1 if wave_widths(context.device) else warp // min([warp, *_possible_warps(context)])
        if split > 1:
            reading.findings["engines_per_core"] = replace(engines, high=count * split)
            reading.notes.append(
                f"The warp's size is not certain. Counted in warps of {warp}; if they are "
                f"{warp // split} wide, there may be {count * split} engines."
            )
        issued = select(table, "issue")
        # The shorter dispatch of a difference may then have waited longer for its turn.
        if len(select(issued, "issue", timer="host")) and (issued["flagged"] > 0).any():
            raise InconclusiveError("the device was shared, and only the host's clock timed it")
        width, issue_ns = _best_issue(issued, warp)
        # Fewer engines than such warps, or an odd number, take several of them in each riser.
        issues = split if count % 2 else 1
        overhead = _loop_overhead(issued, curve, count)
        _read_clock(table, count * width, issue_ns, issues, overhead, reading)
    reading.plots.append(
        Curve(
            PLOT,
            "One workgroup's time against its size",
            Axis("workgroup size", "warps"),
            Axis("time for an FMA in every thread", "ns"),
            [curve.series("fp32 load")],
            marker("engines", reading.findings.get("engines_per_core")),
        )
    )
    return reading


def _best_issue(rows: pd.DataFrame, warp: int) -> tuple[int, Estimate]:
    """The narrowest width that is as fast for a thread as any, and the time to issue it."""
    parts = by_width.split_by_width(rows)
    times = {width or warp: time_estimate(each) for width, each in parts.items()}
    best = min(time.value / width for width, time in times.items())
    return next(each for each in times.items() if each[1].value / each[0] < SAME_RATE * best)


def _loop_overhead(issued: pd.DataFrame, curve: Points, engines: int) -> float:
    """The loop's own time over the long body's, which makes the clock look slower.

    The staircase has a shorter body, so that the same loop counts for more in each of its FMAs.
    """
    narrowest, *_ = by_width.split_by_width(issued).values()
    short_ns = float((curve.y / np.ceil(curve.x / engines)).min())
    # Any slower, and the staircase was bound by something other than its loop.
    ratio = min(short_ns / time_estimate(narrowest).value, 2)
    return max(MIN_LOOP_OVERHEAD, (ratio - 1) / (LONG_BODY / FMAS_PER_ITERATION - ratio))


def _read_clock(
    table: pd.DataFrame,
    threads_per_issue: int,
    issue_ns: Estimate,
    issues: int,
    overhead: float,
    reading: Reading,
) -> None:
    """Up to `issues` warps may have been issued in `issue_ns`."""
    latency_ns = time_estimate(select(table, "dependent"))
    ticks = select(table, "tick")
    tick_ns = time_estimate(ticks) if len(ticks) else None
    matches = [
        cycles
        for cycles in CYCLES_PER_ISSUE
        if tick_ns and abs(issue_ns.value / tick_ns.value / cycles - 1) < CLOCK_AGREEMENT
    ]
    cycles, doubt = (matches[0], 1) if matches else (1, 2 * issues)
    if latency_ns.value / issue_ns.value * cycles < MIN_PIPELINE_DEPTH:
        raise InconclusiveError(
            "an engine takes several cycles to issue a warp, and no shader clock says how many"
        )
    counted = tick_ns.inverted().scaled(1e3) if tick_ns and matches else None
    if counted:
        meaning = "The rate of the shader clock, which here counts the core's cycles."
        reading.findings["shader_clock_mhz"] = estimated(counted, "MHz", meaning)
    else:
        reading.notes.append(
            "No shader clock confirms that an engine issues a warp in one cycle. "
            "If it takes two, the lanes are half as many and the clock twice as fast."
        )
    lanes = round(threads_per_issue / cycles)
    rate = issue_ns.inverted().scaled(1e3 * cycles)
    clock = replace(rate, high=rate.high * (1 + overhead) * doubt)
    meaning = "fp32 FMAs that one core can start in each cycle."
    reading.findings.update(
        fp32_lanes_per_core=Finding(
            lanes, "lanes", lanes // doubt, lanes, meaning=meaning, plot=PLOT
        ),
        clock_mhz=estimated(
            clock,
            "MHz",
            "The clock at which these lanes give the measured rate.",
            source="derived",
            better="higher",
        ),
        fma_latency_cycles=estimated(
            latency_ns.times(counted or clock).scaled(1e-3),
            "cycles",
            "The wait between an fp32 FMA and one that needs its result.",
            source="derived",
            better="lower",
        ),
    )


ASPECTS = (
    Aspect(
        "AluCount",
        "fp32 lanes and execution engines in a core, and the clock",
        sweep,
        read,
        needs=("WarpSizeMethodA", "WarpSizeMethodB"),
    ),
)
