"""What caches lie on a path to memory, how large are they, and how long does each take?

A chase of dependent loads round a ring takes one cache's latency while the ring fits in it, and
climbs to the next level's when it does not. Each plateau is a level, and each edge a capacity.
Address translation can raise the curve too: a slow drift is only noted, and on the buffer path a
sparse chase, which needs the pages but few of the lines, unmasks a sharp one.
"""

from dataclasses import replace
from functools import partial

import pandas as pd

from vkbench.analysis.changepoints import Edge, Plateau, Segmentation, segment
from vkbench.analysis.statistics import Estimate
from vkbench.aspects import translation
from vkbench.aspects.aspect import Aspect, Context, InconclusiveError, Probe, sensitivity
from vkbench.aspects.findings import PLACEMENT_SPREAD, attempt, exact, latency_findings
from vkbench.aspects.paths import DRAM_BYTES, Path, range_settings, reach
from vkbench.aspects.ring import DENSE_BLOCKS, chase_job, dense_ring
from vkbench.aspects.running import remarks
from vkbench.aspects.sweeping import Sweep, geometric
from vkbench.aspects.table import Points, points, select
from vkbench.errors import AllocationError
from vkbench.results.model import Finding, Reading
from vkbench.results.plots import Axis, Curve, FittedLevel, Marker
from vkbench.units import MIB, format_bytes

POINTS_PER_OCTAVE = 3
MIN_CONFIDENCE = 0.6
NOTABLE_DRIFT = 1.1
DOUBTFUL_DRIFT = 1.2  # a cache that replaces at random, and saves this little, looks the same


def sweep(path: Path, probe: Probe) -> None:
    largest, limit = reach(probe.context, path)
    while True:
        try:
            probe.bench.measure(chase_job(dense_ring(path, largest), probe.device, largest)[0])
            break
        except AllocationError:
            if largest <= MIB:
                raise
            probe.bench.start_afresh()
            largest, limit = largest // 2, "an allocation that failed"
    probe.note(limit, "limit")
    sizes = Sweep(
        probe,
        "chase",
        "size_bytes",
        lambda size_bytes: chase_job(dense_ring(path, size_bytes), probe.device, largest),
    )
    block_bytes = DENSE_BLOCKS[path][0]
    smallest = max(block_bytes, probe.context.settings["min_bytes"])
    sizes.cover(geometric(smallest, largest, 2 if probe.quick else POINTS_PER_OCTAVE, block_bytes))
    sizes.refine(probe.context.settings["sensitivity"], block_bytes)
    if path == "buffer":
        translation.sweep(probe, largest)


def read(path: Path, table: pd.DataFrame, context: Context) -> Reading:
    curve = points(select(table, "chase"), "size_bytes")
    plot = Curve(
        f"{path}_latency",
        f"Latency of a dependent {path} load against the working set",
        Axis("working set", "B", log=True),
        Axis("latency", "ns", log=True),
        [curve.series("pointer chase")],
    )
    reading = Reading()
    with attempt(reading, "cache_levels"):
        trusted, min_step = curve.rising(), context.settings["sensitivity"]
        found = segment(trusted.x, trusted.y, trusted.known_error, min_step=min_step)
        plateaus, edges = _levels(table, trusted, found, reading)
        for number, (plateau, edge) in enumerate(zip(plateaus, edges, strict=False), 1):
            _read_level(number, plateau, edge, plot.name, context, reading)
        _read_end(table, curve, plateaus[len(edges) :], plot.name, context, reading)
        if not edges:
            raise InconclusiveError(f"latency has no edge up to {format_bytes(curve.x[-1])}")
        whole = "dram_latency_ns" in reading.findings
        count = exact(len(edges), "levels", "Cache levels seen on this path.", plot=plot.name)
        most = len(edges) + sum(drift.ratio > DOUBTFUL_DRIFT for drift in found.drifts)
        reading.findings["cache_levels"] = replace(count, high=most if whole else None)
        plot = replace(
            plot,
            series=[
                curve.series(
                    "pointer chase",
                    plateaus=[FittedLevel(each.start, each.end, each.level) for each in plateaus],
                )
            ],
            markers=[
                Marker(f"level {number}", edge.value, edge.low, edge.high)
                for number, edge in enumerate(edges, 1)
            ],
        )
    reading.plots.extend([plot, *translation.grid(table, curve)])
    return reading


def _levels(
    table: pd.DataFrame, curve: Points, found: Segmentation, reading: Reading
) -> tuple[list[Plateau], list[Edge]]:
    for drift in (each for each in found.drifts if each.ratio > NOTABLE_DRIFT):
        reading.notes.append(
            f"Latency drifts by {drift.ratio - 1:+.0%} from {format_bytes(drift.start)} to "
            f"{format_bytes(drift.end)}, as address translation would; it counts as no cache."
        )
    plateaus = list(found.plateaus[:1])
    edges: list[Edge] = []
    for number, edge in enumerate(found.edges):
        where = format_bytes(edge.value)
        if edge.after < edge.before or edge.confidence < MIN_CONFIDENCE:
            change = "falls" if edge.after < edge.before else "may rise"
            reading.unknown[f"level{len(edges) + 1}_size_bytes"] = (
                f"latency {change} near {where}, and no level can be told from there on"
            )
            return plateaus[: len(edges)], edges
        if translation.explains(table, curve, edge):
            reading.notes.append(
                f"Latency rises by {edge.after / edge.before - 1:.0%} near {where} even when few "
                "lines are touched: that is address translation, not a cache."
            )
            plateaus[-1] = replace(plateaus[-1], high=max(plateaus[-1].high, edge.after))
            continue
        edges.append(edge)
        plateaus += found.plateaus[number + 1 : number + 2]
    return plateaus, edges


def _latency(plateau: Plateau) -> Estimate:
    level = plateau.level
    low, high = level * (1 - PLACEMENT_SPREAD), level * (1 + PLACEMENT_SPREAD)
    return Estimate(level, min(plateau.low, low), max(plateau.high, high))


def _read_level(
    number: int, plateau: Plateau, edge: Edge, plot: str, context: Context, reading: Reading
) -> None:
    reading.findings[f"level{number}_size_bytes"] = Finding(
        round(edge.value),
        "B",
        round(edge.low),
        round(edge.high),
        meaning=f"Level {number}'s capacity; a working set under the interval stays inside it.",
        plot=plot,
        confidence=edge.confidence,
    )
    meaning = f"The time for a dependent load that hits level {number}."
    reading.findings.update(
        latency_findings(f"level{number}_", _latency(plateau), meaning, plot, context)
    )


def _read_end(
    table: pd.DataFrame,
    curve: Points,
    last: list[Plateau],
    plot: str,
    context: Context,
    reading: Reading,
) -> None:
    """The plateau after the last edge is DRAM only if no cache could be that large."""
    end = curve.unflagged().x[-1]
    if last and end >= DRAM_BYTES:
        prefix, meaning = "dram_", "The time for a dependent load that misses every cache."
    else:
        prefix, meaning = "last_", "The time for a dependent load at the end of the sweep."
        limit = "".join(f", set by {name}" for name in remarks(table, "limit"))
        reading.unknown["dram_latency_ns"] = (
            f"the sweep ends at {format_bytes(end)}{limit}, and a larger cache may lie beyond"
            if last
            else f"no plateau follows the last edge before the sweep ends at {format_bytes(end)}"
        )
    if last:
        reading.findings.update(latency_findings(prefix, _latency(last[0]), meaning, plot, context))


def _aspect(name: str, path: Path, min_bytes: int, typical_seconds: float) -> Aspect:
    return Aspect(
        f"{name}CacheHierarchyPChase",
        f"size and latency of each cache on the {path} path",
        partial(sweep, path),
        partial(read, path),
        needs=("AluCount",),
        settings={"sensitivity": sensitivity(0.15), **range_settings(min_bytes, DRAM_BYTES)},
        typical_seconds=typical_seconds,
    )


ASPECTS = (
    _aspect("Buffer", "buffer", 512, 3),
    _aspect("Image", "image", 256, 2.5),
    _aspect("Const", "constant", 128, 0.7),
)
