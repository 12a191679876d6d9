"""DispatchLatency: what does a dispatch cost when it does almost nothing?

The time is flat in the number of workgroups until starting them takes longer than the fixed cost.
The GPU is awake throughout: after a pause, a first dispatch takes longer. The round trip is timed
inside the worker, so a link to a phone is not in it. Kompute's own calls would outweigh the
driver's, so this runs on the native engine unless Kompute is forced.
"""

from dataclasses import replace

import pandas as pd

from vkbench.probe import (
    ONCE,
    Aspect,
    Axis,
    Checksum,
    Context,
    Curve,
    Dispatch,
    Job,
    Kernel,
    Point,
    Probe,
    Reading,
    Schedule,
    estimated,
    flagged_warning,
    of_the_host,
    points,
    select,
    time_estimate,
)

PLOT = "dispatch_latency"
SCHEDULE = Schedule(9)
SAMPLES = 25  # the host's scheduler scatters them widely
# All rounds use one block of the driver's command memory, and another block gives another time.
COMMAND_PLACEMENT_FACTOR = 1.2
MORE_GROUPS = (16, 256, 4096, 32768)
SERIES = {
    "gpu": "The time between two timestamps around a dispatch of one thread.",
    "round_trip": "The host's time from submitting a dispatch of one thread to seeing it end.",
}


def empty_job(groups: int) -> Job:
    proof = Checksum(groups, lambda _: 1)
    step = Dispatch(Kernel("empty"), groups, (proof.buffer,))
    return Job(step, proof, looped=False, prefers_native=True, min_samples=SAMPLES, max_seconds=0.0)


def sweep(probe: Probe) -> None:
    for groups in (1, *MORE_GROUPS):
        point = Point(empty_job(groups), "gpu", workgroups=groups)
        probe.run([point], SCHEDULE if groups == 1 else ONCE)
        for taken in probe.rounds(point):
            by_host = tuple(replace(sample, time_ns=sample.host_ns) for sample in taken.samples)
            again = replace(taken, samples=by_host, outdates_earlier=False)
            probe.samples.add(replace(point.label, series="round_trip"), again)
        if probe.time_ns(point) > 1e6:  # a millisecond is far past the flat part
            break


def read(table: pd.DataFrame, context: Context) -> Reading:
    reading, curves = Reading(), []
    table = table[(table["series"] != "gpu") | (table["timer"] == "gpu")]
    for series, meaning in SERIES.items():
        name, rows = f"dispatch_{series}_us", select(table, series, workgroups=1)
        if rows.empty:
            reading.unknown[name] = "the device gave no timestamps that could be trusted"
            continue
        found = time_estimate(rows).scaled(1e-3)
        if series == "gpu":
            found = found.assuming(COMMAND_PLACEMENT_FACTOR)
        latency = estimated(
            found, "us", meaning, better="lower", plot=PLOT, warning=flagged_warning(rows)
        )
        reading.findings[name] = of_the_host(latency) if series == "round_trip" else latency
        in_us = select(table, series).assign(work_per_iteration=1000)
        curves.append(
            points(in_us, "workgroups").series(series.replace("_", " ").replace("gpu", "GPU"))
        )
    if curves:
        x, y = Axis("workgroups of one thread", log=True), Axis("time", "us", log=True)
        reading.plots.append(Curve(PLOT, "The time of an empty dispatch", x, y, curves))
    return reading


ASPECTS = (
    Aspect(
        "DispatchLatency",
        "the cost of an empty dispatch, on the GPU and to the host",
        sweep,
        read,
        typical_seconds=0.2,
        host_timed=True,
    ),
)
