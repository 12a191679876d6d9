"""How large is a line of the nearest buffer cache, and how much of it does a miss fetch?

The line is what a tag covers: words scattered far apart take a line each, so the cache holds as
many of them as it has lines. The sector is what a miss brings in: after a load that misses, a
second one a little further on hits until it is a sector away. Time against stride alone finds
only the sector.
"""

import math

import numpy as np
import pandas as pd

from vkbench.analysis.changepoints import Edge, first_step, segment
from vkbench.kernels.ring import Ring, chase_job
from vkbench.probe import (
    Aspect,
    Axis,
    Context,
    Curve,
    Finding,
    InconclusiveError,
    Marker,
    Points,
    Probe,
    Reading,
    Sweep,
    attempt,
    exact,
    geometric,
    marker,
    points,
    select,
    sensitivity,
)

HIERARCHY = "BufferCacheHierarchyPChase"
# Past a 256 B line, and a prime number of sectors, so that any usual number of sets is all used.
SCATTER_BYTES = 352
PAIR_PITCH_BYTES = 768  # aligned to any line, with room for every hop
HOPS_BYTES = (4, 8, 12, 16, 20, 28, 32, 40, 60, 64, 80, 124, 128, 160, 252, 256, 320, 384)
SMALLEST_LINE_BYTES, LARGEST_LINE_BYTES = 16, 256
OVERFLOW = 4  # times the lines that the cache holds, so that the first load of a pair misses
EDGE_STEP = 0.15
PAST_EDGE = 1.8  # a curve that stops sooner may show only the foot of its edge
MAIN_SHARE = 0.6  # of the rise to the next few points
MAX_OCTAVES_OFF = 0.4  # from a power of two


def nearest_cache_bytes(context: Context, hierarchy: str) -> float:
    size = context.finding(hierarchy, "level1_size_bytes")
    if size is None or size.warning:
        cause = context.earlier[hierarchy].reason if hierarchy in context.earlier else None
        why = "left it in doubt" if size else f"found none: {cause}" if cause else "found none"
        raise InconclusiveError(f"it needs the nearest cache's size, and {hierarchy} {why}")
    return float(size.value)


def sweep(probe: Probe) -> None:
    capacity = nearest_cache_bytes(probe.context, HIERARCHY)
    most = 2 * capacity / SMALLEST_LINE_BYTES
    storage_bytes = min(probe.device.buffer_limit()[0] // 4, int(most) * PAIR_PITCH_BYTES // 4) * 4
    scattered = Sweep(
        probe,
        "scattered",
        "words",
        lambda words: chase_job(Ring("buffer", words, SCATTER_BYTES), probe.device, storage_bytes),
    )
    most = min(most, storage_bytes // SCATTER_BYTES)
    scattered.gradual().cover(geometric(max(1, capacity / LARGEST_LINE_BYTES / 4), most, 3))
    scattered.refine(EDGE_STEP)
    try:
        lines = _lines_held(scattered.points()).value
    except InconclusiveError:
        lines = capacity / 32
    blocks = min(int(OVERFLOW * lines), storage_bytes // PAIR_PITCH_BYTES)
    pairs = Sweep(
        probe,
        "pairs",
        "hop_bytes",
        lambda hop: chase_job(
            Ring("buffer", blocks, PAIR_PITCH_BYTES, hop_bytes=hop), probe.device, storage_bytes
        ),
    )
    pairs.gradual().cover(HOPS_BYTES)


def read(table: pd.DataFrame, context: Context) -> Reading:
    reading = Reading()
    scattered = points(select(table, "scattered"), "words")
    pairs = points(select(table, "pairs"), "hop_bytes")
    # ArchProbe's experiment has only the pairs, and calls what a miss fetches the line.
    pairs_only = not select(table, "pairs", engine="archprobe").empty
    if not pairs_only:
        _read_line(scattered, context, reading)
    with attempt(reading, "sector_bytes", *["line_bytes"] * pairs_only):
        fetched = _fetched(pairs, context.settings["sensitivity"])
        line = reading.findings.get("line_bytes")
        if pairs_only:
            reading.findings["line_bytes"] = fetched
            raise InconclusiveError("this table shows what a miss fetches; a tag may cover more")
        if line and float(fetched.value) > float(line.value):
            raise InconclusiveError(f"a miss fetches {fetched.value} B, which is more than a line")
        reading.findings["sector_bytes"] = fetched
    reading.plots.append(
        Curve(
            "buffer_sector",
            "Time for a pair of loads against the distance between them",
            Axis("distance", "B", log=True),
            Axis("time for a load", "ns"),
            [pairs.series("pairs")],
            marker("fetched", reading.findings.get("line_bytes" if pairs_only else "sector_bytes")),
        )
    )
    return reading


def _lines_held(curve: Points) -> Edge:
    trusted = curve.rising()
    edges = segment(trusted.x, trusted.y, trusted.known_error, min_step=EDGE_STEP).edges
    if not edges or edges[0].after < edges[0].before:
        raise InconclusiveError("scattered words show no edge at which the cache fills")
    return edges[0]


def _read_line(curve: Points, context: Context, reading: Reading) -> None:
    markers = []
    with attempt(reading, "line_bytes"):
        edge = _lines_held(curve)
        if not edge.complete and curve.x[-1] < PAST_EDGE * edge.value:
            raise InconclusiveError("the table ends while the cache is still filling")
        markers.append(Marker("lines", edge.value, edge.low, edge.high))
        ratio = nearest_cache_bytes(context, HIERARCHY) / edge.value
        line_bytes = 2 ** round(math.log2(ratio))
        plausible = SMALLEST_LINE_BYTES <= line_bytes <= LARGEST_LINE_BYTES
        if abs(math.log2(ratio / line_bytes)) > MAX_OCTAVES_OFF or not plausible:
            raise InconclusiveError(f"the cache holds one scattered word for each {ratio:.0f} B")
        meaning = "The room that one scattered word takes in the nearest cache."
        reading.findings["line_bytes"] = exact(
            line_bytes, "B", meaning, plot="buffer_line", confidence=edge.confidence
        )
    reading.plots.append(
        Curve(
            "buffer_line",
            "Latency against the number of scattered words",
            Axis("scattered words", log=True),
            Axis("latency", "ns", log=True),
            [curve.series("pointer chase")],
            markers,
        )
    )


def is_main_step(step: Edge, curve: Points) -> bool:
    """Whether this is the step from a hit to a miss, and not noise just before that."""
    later = curve.y[curve.x >= step.high][:4]
    return bool(later[0] - step.before >= MAIN_SHARE * (np.median(later) - step.before))


def _why_no_step(curve: Points, min_step: float) -> str:
    if len(curve) < 2:
        return "the table has only one distance between the loads of a pair"
    changes = curve.y / np.median(curve.y) - 1
    dips, rises = changes < -min_step / 2, changes > min_step / 2
    if min(dips.sum(), rises.sum()) > 1 and np.sum(np.diff(changes) < -min_step / 2) > 1:
        return "the times of pairs of loads scatter too much to show a step with distance"
    if rises.any():
        top = changes.argmax()
        return (
            f"time is up {changes[top]:.0%} at {curve.x[top]:.0f} B, but in no step that is "
            "sudden, lasting and clear of the noise"
        )
    if dips.any():
        bottom = changes.argmin()
        never = "never rises in a step" if curve.y[-1] > curve.y[0] else "never rises"
        return f"time dips {-changes[bottom]:.0%} at {curve.x[bottom]:.0f} B, and {never}"
    return "the second load of a pair costs the same at every distance"


def _fetched(curve: Points, min_step: float) -> Finding:
    trusted = curve.rising()
    step = first_step(trusted.x, trusted.y, trusted.known_error, min_step=min_step)
    if step is None:
        raise InconclusiveError(_why_no_step(trusted, min_step))
    size_bytes = int(step.high)
    if (
        size_bytes & (size_bytes - 1)
        or 2 * step.low < size_bytes
        or not is_main_step(step, trusted)
    ):
        raise InconclusiveError(f"the rise from {step.low:.0f} B on is no step at a power of two")
    meaning = "The bytes that one miss brings into the nearest cache."
    return exact(size_bytes, "B", meaning, plot="buffer_sector", confidence=step.confidence)


ASPECTS = (
    Aspect(
        "BufferCachelineSize",
        "line and sector size of the nearest buffer cache",
        sweep,
        read,
        needs=(HIERARCHY,),
        settings={"sensitivity": sensitivity(0.07)},
    ),
)
