"""DispatchChain: what does one more dispatch cost, or one more barrier or submission?

A chain of dispatches of one thread is timed as a whole, and its time is a straight line in its
length. The slope is the figure, so starting and waiting cancel. Every link counts itself. All links
share one pipeline and its bindings, and recording them is not timed: an engine that binds anew for
each pays more. Submissions follow each other with no wait, and the host's clock times them.
"""

from dataclasses import replace
from typing import Literal

import pandas as pd

from vkbench.probe import (
    NO_ROWS,
    ONCE,
    Aspect,
    Axis,
    Chain,
    Checksum,
    Context,
    Curve,
    Estimate,
    InconclusiveError,
    Job,
    Kernel,
    Point,
    Probe,
    Reading,
    Schedule,
    attempt,
    estimated,
    flagged_warning,
    of_the_host,
    points,
    select,
    time_estimate,
)

Between = Literal["nothing", "barrier", "submission"]

PLOT = "dispatch_chain"
SHORT = 4
PILOT = 16
LONGEST: dict[Between, int] = {"nothing": 1024, "barrier": 1024, "submission": 64}
LONG_NS = 4e6
SCHEDULE = Schedule(5, 9, half_width=0.02, retakes=3)  # the host's scheduler scatters them
FINDINGS = {
    "nothing": ("next_dispatch_us", "One more dispatch, with no barrier before it."),
    "barrier": ("next_barrier_dispatch_us", "One more dispatch that waits for the one before."),
    "submission": ("next_submission_us", "One more submission of one dispatch, with no wait."),
}


def chain_job(between: Between, length: int) -> Job:
    proof = Checksum(1, lambda _: length)
    step = Chain(Kernel("link"), 1, (proof.buffer,), length=length, between=between)
    return Job(step, proof, looped=False, max_seconds=0.0)


def _point(between: Between, length: int, link_ns: float | None = None) -> Point:
    job = replace(chain_job(between, length), known_ns_per_iteration=link_ns and length * link_ns)
    return Point(job, between, dispatches=length)


def sweep(probe: Probe) -> None:
    pilots = {between: _point(between, PILOT) for between in LONGEST}
    probe.run(pilots.values(), ONCE)
    ends = []
    for between, pilot in pilots.items():
        link_ns = probe.time_ns(pilot) / PILOT
        long = min(LONGEST[between], max(2 * PILOT, int(LONG_NS / link_ns)))
        ends += [_point(between, length, link_ns) for length in (SHORT, long)]
    probe.run(ends, SCHEDULE)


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


def read(table: pd.DataFrame, context: Context) -> Reading:
    reading, curves = Reading(), []
    for between, (name, meaning) in FINDINGS.items():
        rows = select(table, between)
        with attempt(reading, name):
            slope_ns, warning = _slope_ns(rows)
            found = estimated(
                slope_ns.scaled(1e-3), "us", meaning, better="lower", plot=PLOT, warning=warning
            )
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
        typical_seconds=0.3,
        host_timed=True,
    ),
)
