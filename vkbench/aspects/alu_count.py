"""How many fp32 lanes has a core, and how fast do they tick?

One workgroup's time stands still until each of its core's execution engines has a warp, so the
risers lie an engine count apart, and each riser is the time that an engine takes to issue one
warp's instructions. That is one cycle only where an engine is as wide as a warp: a 16-lane engine
at twice the clock draws the same staircase. The shader clock tells the two apart; without it the
intervals cover both.
"""

import struct
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import median

import pandas as pd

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
    Finding,
    InconclusiveError,
    Job,
    Kernel,
    Measurement,
    Point,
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
    marker,
    points,
    read_period,
    select,
    time_estimate,
    warp_size,
)

LONG_BODY = 512  # FMAs in an iteration, so that the loop's own instructions cost under 1%
LOOP_OVERHEAD = 0.015  # at most; it makes the clock look slower
CYCLES_PER_ISSUE = (0.5, 1, 2, 4, 8)
CLOCK_AGREEMENT = 0.08
MIN_PIPELINE_DEPTH = 2.5  # no FMA pipeline at these clocks has fewer stages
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


def _one_workgroup(threads: int, chains: int = 8, fmas: int = FMAS_PER_ITERATION) -> Job:
    return replace(busy_job(threads, 1, chains, fmas), differential=True)


def sweep(probe: Probe) -> None:
    warp = warp_size(probe.context)
    if warp is None:
        raise InconclusiveError("it counts in warps, and the warp size is not known")
    most = min(1024, probe.device.max_workgroup_size) // warp
    warps = Sweep(
        probe,
        "warps",
        "warps",
        lambda count: (_one_workgroup(count * warp), FMAS_PER_ITERATION),
        warp_size=warp,
    )
    climb(warps, most)
    try:
        engines = int(read_period(warps.points(), "", "", PLOT).value)
    except InconclusiveError:
        return
    full = most // engines * engines
    issue = _one_workgroup(full * warp, fmas=LONG_BODY)
    clocks = [
        Point(issue, "issue", LONG_BODY * full / engines, warps=full),
        Point(_one_workgroup(warp, 1, LONG_BODY), "dependent", LONG_BODY, warps=1),
        *_tick_points(probe),
    ]
    probe.run(clocks)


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
        _read_clock(table, int(engines.value) * int(rows["warp_size"].iloc[0]), reading)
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


def _read_clock(table: pd.DataFrame, threads_per_issue: int, reading: Reading) -> None:
    issue_ns = time_estimate(select(table, "issue"))
    latency_ns = time_estimate(select(table, "dependent"))
    ticks = select(table, "tick")
    tick_ns = time_estimate(ticks) if len(ticks) else None
    matches = [
        cycles
        for cycles in CYCLES_PER_ISSUE
        if tick_ns and abs(issue_ns.value / tick_ns.value / cycles - 1) < CLOCK_AGREEMENT
    ]
    cycles, doubt = (matches[0], 1) if matches else (1, 2)
    if latency_ns.value / issue_ns.value * cycles < MIN_PIPELINE_DEPTH:
        raise InconclusiveError(
            "an engine takes several cycles to issue a warp, and no shader clock says how many"
        )
    if tick_ns and matches:
        meaning = "The rate of the shader clock, which here counts the core's cycles."
        reading.findings["shader_clock_mhz"] = estimated(
            tick_ns.inverted().scaled(1e3), "MHz", meaning
        )
    else:
        reading.notes.append(
            "No shader clock confirms that an engine issues a warp in one cycle. "
            "If it takes two, the lanes are half as many and the clock twice as fast."
        )
    lanes = round(threads_per_issue / cycles)
    rate = issue_ns.inverted().scaled(1e3 * cycles)
    clock = replace(rate, high=rate.high * (1 + LOOP_OVERHEAD) * doubt)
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
            latency_ns.times(clock).scaled(1e-3),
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
