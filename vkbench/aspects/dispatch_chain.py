"""DispatchChain: what does one more dispatch cost, or one more barrier or submission?

A chain of dispatches that do nothing is timed as a whole, and its time is a straight line in its
length. The slope is the figure, so starting and waiting cancel. Every link counts itself. All links
share one pipeline and its bindings, and recording them is not timed: an engine that binds anew for
each pays more. Submissions follow each other with no wait, and the host's clock times them.

A barrier's cost moves by some percent with the counter's address, from one submission to the next,
and probably with the core that it waits for. So its links have a thread on every core, and each
long chain is a round, with new counters: the fastest are no truer than the rest.
With no barrier, a discrete GPU starts links as fast as it fetches them across the bus, which the
host's other traffic slows in spells.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import pandas as pd

from vkbench.aspects import bus_spells
from vkbench.aspects.transfer import HOST_BOUND
from vkbench.model.units import KIB
from vkbench.probe import (
    NO_ROWS,
    ONCE,
    Aspect,
    Axis,
    Buffer,
    Chain,
    Context,
    Curve,
    Estimate,
    Fill,
    Finding,
    InconclusiveError,
    Job,
    Kernel,
    Point,
    Probe,
    Read,
    Reading,
    Schedule,
    Step,
    Verdict,
    attempt,
    estimated,
    flagged_warning,
    of_the_host,
    points,
    rounds_by,
    select,
    time_estimate,
)

Between = Literal["nothing", "barrier", "submission"]

PLOT = "dispatch_chain"
SHORT = 4
PILOT = 16
LONGEST: dict[Between, int] = {"nothing": 1024, "barrier": 1024, "submission": 64}
LONG_NS = 4e6
SINGLE_NS = 1e6  # of a chain that is a round by itself, so that another program interrupts few
SPELL_RATIO = 1.25  # of a round to the fastest chain: more than scatter, and half of a usual spell
SINGLY = Schedule(15, 30, half_width=0.012, retakes=3)
COUNTER_PITCH_BYTES = 4 * KIB
SCHEDULE = Schedule(5, 9, half_width=0.02, retakes=3)  # the host's scheduler scatters them
FINDINGS = {
    "nothing": ("next_dispatch_us", "One more dispatch, with no barrier before it."),
    "barrier": ("next_barrier_dispatch_us", "One more dispatch that waits for the one before."),
    "submission": ("next_submission_us", "One more submission of one dispatch, with no wait."),
}
_COUNTERS = Buffer("link counters", SINGLY.most * COUNTER_PITCH_BYTES, coherent=True)


@dataclass(frozen=True)
class _EveryLinkCounted:
    length: int
    offset: int
    groups: int
    per_sample: bool = False

    def before(self) -> Sequence[Step]:
        return [Fill(_COUNTERS)]

    def after(self) -> Sequence[Step]:
        return [Read(_COUNTERS, 4 * self.groups, self.offset)]

    def judge(self, dispatched: Sequence[int], reads: Sequence[bytes]) -> Verdict:
        wanted = self.length * len(dispatched)
        return Verdict(sum(count != wanted for (count,) in struct.iter_unpack("<I", reads[0])))


def chain_job(between: Between, length: int, counter: int = 0, groups: int = 1) -> Job:
    offset = counter * COUNTER_PITCH_BYTES % _COUNTERS.size_bytes
    step = Chain(
        Kernel("link"), groups, (_COUNTERS,), (offset // 4,), length=length, between=between
    )
    return Job(step, _EveryLinkCounted(length, offset, groups), looped=False, max_seconds=0.0)


def _point(
    probe: Probe, between: Between, length: int, link_ns: float | None = None, samples: int = 5
) -> Point:
    cores = min(int(probe.context.number("CoreCount", "cores") or 1), COUNTER_PITCH_BYTES // 4)
    groups = cores if between == "barrier" else 1

    def job(number: int) -> Job:
        made, known_ns = chain_job(between, length, number, groups), link_ns and length * link_ns
        return replace(made, known_ns_per_iteration=known_ns, min_samples=samples)

    return Point(job, between, dispatches=length, workgroups=groups)


def _is_fetched_across_bus(between: str, context: Context) -> bool:
    return between == "nothing" and context.device.kind == "discrete"


def sweep(probe: Probe) -> None:
    pilots = {between: _point(probe, between, PILOT) for between in LONGEST}
    probe.run(pilots.values(), ONCE)
    batched, single, fetched = [], [], []
    for between, pilot in pilots.items():
        link_ns, timer = probe.time_ns(pilot) / PILOT, probe.rounds(pilot)[-1].timer
        # Where the host runs or times a chain, its other work only ever adds time.
        is_single = between == "barrier" and timer == "gpu" and not probe.device.is_software
        fitting = int((SINGLE_NS if is_single else LONG_NS) / link_ns)
        long = min(LONGEST[between], max(2 * PILOT, fitting))
        batched.append(_point(probe, between, SHORT, link_ns))
        if is_single:
            single.append(_point(probe, between, long, link_ns, samples=1))
        elif _is_fetched_across_bus(between, probe.context):
            fetched.append(_point(probe, between, long, link_ns))
        else:
            batched.append(_point(probe, between, long, link_ns))
    probe.run(batched, SCHEDULE)
    probe.run(single, SINGLY)
    probe.run(fetched, bus_spells.schedule(probe))


def _slope_ns(rows: pd.DataFrame) -> tuple[Estimate, str | None]:
    """From the shortest chain to the longest, and any warning about either."""
    if rows.empty or (links := rows["dispatches"].max() - rows["dispatches"].min()) == 0:
        raise InconclusiveError(NO_ROWS)
    ends = [rows[rows["dispatches"] == at] for at in rows["dispatches"].agg(["min", "max"])]
    short, long = map(time_estimate, ends)
    if long.low <= short.high:
        raise InconclusiveError("a longer chain took no clearly longer")
    added = long.value - short.value, long.low - short.high, long.high - short.low
    slope = Estimate(*added, long.basis).scaled(1 / float(links))
    return slope, flagged_warning(ends[0]) or flagged_warning(ends[1])


def _cost(rows: pd.DataFrame, meaning: str) -> Finding:
    slope_ns, warning = _slope_ns(rows)
    in_us = slope_ns.scaled(1e-3)
    groups = int(rows["workgroups"].max()) if "workgroups" in rows else 1
    meaning += (
        f" Each has {groups} workgroups of one thread." if groups > 1 else " Each has one thread."
    )
    return estimated(in_us, "us", meaning, better="lower", plot=PLOT, warning=warning)


def _cost_outside_spells(rows: pd.DataFrame, meaning: str) -> Finding:
    found, is_long = _cost(rows, meaning), rows["dispatches"] == rows["dispatches"].max()
    short, long = rows[~is_long], rows[is_long]
    if bus_spells.spread(rounds_by(long)[()], has_bus=True) < SPELL_RATIO:
        return found
    if (quiet := bus_spells.outside_spells(long, has_bus=True)) is not None:
        return _cost(pd.concat([short, quiet]), meaning)
    fastest = _cost(pd.concat([short, long.nsmallest(1, "time_ns")]), meaning)
    warning = f"This is the fastest of chains that differ widely, since {HOST_BOUND}."
    return replace(found, value=fastest.value, low=None, warning=found.warning or warning)


def read(table: pd.DataFrame, context: Context) -> Reading:
    reading, curves = Reading(), []
    for between, (name, meaning) in FINDINGS.items():
        rows = select(table, between)
        with attempt(reading, name):
            cost = _cost_outside_spells if _is_fetched_across_bus(between, context) else _cost
            found = cost(rows, meaning)
            reading.findings[name] = of_the_host(found) if between == "submission" else found
        if len(rows):
            in_us = rows.assign(work_per_iteration=1000)
            curves.append(points(in_us, "dispatches").series(f"{between} between"))
    if curves:
        x, y = Axis("dispatches", log=True), Axis("time", "us", log=True)
        reading.plots.append(Curve(PLOT, "The time of a chain of dispatches", x, y, curves))
    return reading


ASPECTS = (
    Aspect(
        "DispatchChain",
        "the cost of one more dispatch, barrier or submission",
        sweep,
        read,
        needs=("CoreCount",),
        typical_seconds=0.3,
        host_timed=True,
    ),
)
