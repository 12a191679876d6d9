"""DispatchLatency: what does a dispatch cost when it does almost nothing?

The time is flat in the number of workgroups until starting them takes longer than the fixed cost.
The GPU is awake throughout: after a pause, a first dispatch takes longer. The round trip is timed
inside the worker, so a link to a phone is not in it. Kompute's own calls would outweigh the
driver's, so this runs on the native engine unless Kompute is forced.
"""

from dataclasses import replace

import pandas as pd

from vkbench.device.steps import Dispatch, Kernel
from vkbench.measure.checksum import Checksum
from vkbench.measure.job import Job
from vkbench.model.findings import Reading
from vkbench.model.plots import Axis, Curve
from vkbench.probe.aspect import Aspect, Context, Probe
from vkbench.probe.findings import estimated, widened
from vkbench.probe.peak import flagged_warning
from vkbench.probe.table import points, select, time_estimate

# From run to run; the round trip also depends on how the host schedules the worker.
RERUN_SPREAD = {"gpu": 0.08, "round_trip": 0.25}
PLOT = "dispatch_latency"
ROUNDS = 5
SAMPLES = 25  # the host's scheduler scatters them widely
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
    _measure(probe, 1)
    for groups in MORE_GROUPS:
        if _measure(probe, groups) > 1e6:  # a millisecond is far past the flat part
            break
    for _ in range(ROUNDS - 1):
        _measure(probe, 1)


def _measure(probe: Probe, groups: int) -> float:
    taken = probe.bench.measure(empty_job(groups))
    if taken.timer == "gpu":
        probe.record(taken, "gpu", workgroups=groups)
    by_host = tuple(replace(sample, time_ns=sample.host_ns) for sample in taken.samples)
    probe.record(replace(taken, samples=by_host), "round_trip", workgroups=groups)
    return taken.ns_per_iteration


def read(table: pd.DataFrame, context: Context) -> Reading:
    reading, curves = Reading(), []
    for series, meaning in SERIES.items():
        name, rows = f"dispatch_{series}_us", select(table, series, workgroups=1)
        if rows.empty:
            reading.unknown[name] = "the device gave no timestamps that could be trusted"
            continue
        found = time_estimate(rows).scaled(1e-3)
        latency = estimated(
            found, "us", meaning, better="lower", plot=PLOT, warning=flagged_warning(rows)
        )
        reading.findings[name] = widened(latency, RERUN_SPREAD[series])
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
    ),
)
