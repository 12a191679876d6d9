"""What caches lie on a path to memory, how large are they, and how long does each take?

A chase of dependent loads round a ring takes one cache's latency while the ring fits in it, and
climbs to the next level's when it does not. Each plateau is a level, and each edge a capacity.
Address translation can raise the curve too: a slow drift is only noted, and on the buffer path a
sparse chase, which needs the pages but few of the lines, unmasks a sharp one.
"""

import math
from dataclasses import replace
from functools import partial

import pandas as pd

from vkbench.analysis.changepoints import Edge, Plateau, Segmentation, segment
from vkbench.aspects import faint_steps, level_intervals, translation
from vkbench.aspects.level_latency import latency
from vkbench.aspects.working_sets import (
    DRAM_BYTES,
    LARGEST_CACHE_BYTES,
    largest_working_set,
    range_settings,
    reach,
    spanned_working_set,
    sweep_end,
)
from vkbench.kernels.paths import Path
from vkbench.kernels.ring import (
    DENSE_BLOCKS,
    LOADS_PER_ITERATION,
    PILOT_BLOCKS,
    SCOUT_BLOCKS,
    Warming,
    chase_job,
    dense_ring,
)
from vkbench.model.units import KIB, MIB, format_bytes
from vkbench.probe import (
    CURVE,
    Aspect,
    Axis,
    Context,
    Curve,
    Estimate,
    Finding,
    FittedLevel,
    InconclusiveError,
    Job,
    Marker,
    Points,
    Probe,
    Reading,
    Sweep,
    attempt,
    geometric,
    latency_findings,
    points,
    select,
    sensitivity,
)

POINTS_PER_OCTAVE = 3
MIN_CONFIDENCE = 0.6
SURE_CONFIDENCE = 0.85  # below this the rival reading widens the count of levels
PLAIN_STEP = 1.6  # a rise this large is an edge; only how many is in doubt
MIN_SIZES = 4  # two on each side of an edge
SLOW_RING_RATIO = 32  # over a ring that is warmed in one dispatch: a lap then takes about a second
SOFTWARE_RING_BYTES = 128 * MIB  # on a CPU, larger ones add minutes
SMALLEST_CACHE_BYTES = {"buffer": 8 * KIB, "image": KIB, "constant": KIB}  # that any GPU has


def _scout(probe: Probe, path: Path) -> tuple[Warming, float]:
    """The warming and the largest ring that a driver can afford. A discrete GPU affords it all."""
    block_bytes, lanes = DENSE_BLOCKS[path]
    size_bytes = SCOUT_BLOCKS * block_bytes
    if probe.device.kind == "discrete" or reach(probe.context, path)[0] <= size_bytes:
        return Warming(), math.inf
    job, _ = chase_job(dense_ring(path, size_bytes), probe.device, size_bytes)
    warming = Warming.scouted(probe.try_out(job), lanes, probe.bench.max_dispatch_ms)
    slow_bytes = 1 << (SLOW_RING_RATIO * warming.most_blocks * block_bytes).bit_length()
    if probe.device.is_software:
        return warming.on_a_cpu(), min(slow_bytes, SOFTWARE_RING_BYTES)
    return warming, slow_bytes if warming.is_slow else math.inf


def sweep(path: Path, probe: Probe) -> None:
    def chase(size_bytes: int, storage_bytes: int, name: str = "ring") -> Job:
        ring = dense_ring(path, min(size_bytes, storage_bytes))
        ballast_bytes = max(0, size_bytes - storage_bytes)
        return chase_job(ring, probe.device, storage_bytes, warming, name, ballast_bytes)[0]

    block_bytes, (warming, bearable_bytes) = DENSE_BLOCKS[path][0], _scout(probe, path)
    wanted, limit = reach(probe.context, path)
    if bearable_bytes < wanted:
        wanted, limit = int(bearable_bytes), "the driver's speed"
    largest = largest_working_set(probe, wanted, limit, lambda size: chase(size, size))
    if largest > PILOT_BLOCKS * block_bytes and math.isinf(bearable_bytes):
        pilot = probe.try_out(chase(PILOT_BLOCKS * block_bytes, largest))
        warming = warming.after(pilot, probe.bench.max_dispatch_ms)
    end = spanned_working_set(probe, path, largest, lambda size: chase(size, largest))
    # Where its pages land decides how soon a ring's lines collide in a large cache.
    fresh_bytes = largest // (2 * CURVE.most) if largest == wanted and path != "constant" else 0

    def job(size_bytes: int, number: int) -> Job:
        if size_bytes > fresh_bytes:
            return chase(size_bytes, largest)
        return chase(size_bytes, fresh_bytes, f"ring {number % CURVE.most}")

    sizes = Sweep(
        probe, "chase", "size_bytes", lambda size: (partial(job, size), LOADS_PER_ITERATION)
    ).gradual()
    smallest = max(block_bytes, probe.context.settings["min_bytes"])
    _cover(sizes, probe, smallest, end, block_bytes)
    sizes.refine(probe.context.settings["sensitivity"], block_bytes)
    if path == "buffer":
        translation.sweep(probe, largest, warming)


def _cover(sizes: Sweep, probe: Probe, smallest: float, end: int, block_bytes: int) -> None:
    """The largest rings take longer to build than all others, so a flat end gets few."""
    every = geometric(smallest, end, 2 if probe.quick else POINTS_PER_OCTAVE, block_bytes)
    costly = [size for size in every[:-1] if size > LARGEST_CACHE_BYTES]
    spared = set(costly) - set(costly[len(costly) // 2 :][:1])
    sizes.cover([size for size in every if size not in spared])
    if spared:
        last = [
            sizes.time(it) for it in every if it >= LARGEST_CACHE_BYTES / 2 and it not in spared
        ]
        if max(last) > min(last) * (1 + probe.context.settings["sensitivity"] / 2):
            sizes.cover(every)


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
        if len(trusted) < MIN_SIZES:
            raise InconclusiveError(f"a level takes at least {MIN_SIZES} sizes to show")
        trusted = level_intervals.past_slow_start(trusted, SMALLEST_CACHE_BYTES[path])
        found = segment(trusted.x, trusted.y, trusted.known_error, min_step=min_step)
        found, joined = level_intervals.without_shelves(found)
        _note_rises(trusted, found, reading)
        plateaus, latencies, edges = _levels(table, trusted, found, context, reading)
        if len(plateaus) > len(edges) and (
            rise := faint_steps.last_rise(trusted, plateaus[-1], min_step)
        ):
            if faint_steps.may_be_cache(rise):
                edges.append(rise)
            else:
                reading.notes.append(faint_steps.spike_note(rise))
        edges = [
            replace(edge, low=level_intervals.hidden_edge(plateau, found.drifts) or edge.low)
            for plateau, edge in zip(plateaus, edges, strict=False)
        ]
        for number, (time_ns, edge) in enumerate(zip(latencies, edges, strict=False), 1):
            _read_level(number, time_ns, edge, trusted, plot.name, context, reading)
        _note_stated_l2(reading, context.device.stated_l2_bytes)
        _read_end(table, curve, latencies[len(edges) :], plot.name, context, reading)
        if not edges:
            raise InconclusiveError(f"latency has no edge up to {format_bytes(curve.x[-1])}")
        _read_count(path, table, trusted, found, edges, joined, context, reading)
        fitted = [
            FittedLevel(plateau.start, plateau.end, time_ns.value)
            for plateau, time_ns in zip(plateaus, latencies, strict=True)
        ]
        plot = replace(
            plot,
            series=[curve.series("pointer chase", plateaus=fitted)],
            markers=[
                Marker(f"level {number}", edge.value, edge.low, edge.high)
                for number, edge in enumerate(edges, 1)
            ],
        )
    reading.plots.extend([plot, *translation.grid(table, curve)])
    return reading


def _note_rises(curve: Points, found: Segmentation, reading: Reading) -> None:
    steps = [
        step
        for each in found.plateaus
        for step in faint_steps.small_steps(curve, each, found.noise)
    ]
    reading.notes.extend(map(faint_steps.step_note, steps))
    reading.notes.extend(
        level_intervals.drift_note(each)
        for each in found.drifts
        if each.ratio > level_intervals.NOTABLE_DRIFT and not faint_steps.is_step(each, steps)
    )


def _levels(
    table: pd.DataFrame, curve: Points, found: Segmentation, context: Context, reading: Reading
) -> tuple[list[Plateau], list[Estimate], list[Edge]]:
    rows = select(table, "chase")
    plateaus, latencies = [found.plateaus[0]], [latency(rows, curve, found, 0)]
    edges: list[Edge] = []
    for number, edge in enumerate(found.edges):
        where = format_bytes(edge.value)
        doubtful = edge.confidence < MIN_CONFIDENCE and edge.after < PLAIN_STEP * edge.before
        if edge.after < edge.before or doubtful:
            change = "falls" if edge.after < edge.before else "may rise"
            reading.unknown[f"level{len(edges) + 1}_size_bytes"] = (
                f"latency {change} near {where}, and no level can be told from there on"
            )
            return plateaus[: len(edges)], latencies[: len(edges)], edges
        explained = translation.explains(table, curve, edge)
        if explained or translation.is_missing_from_buffers(edge, context):
            why = (
                " even when few lines are touched: that is address translation, not a cache"
                if explained
                else ", where buffers meet no cache: it is taken for address translation"
            )
            reading.notes.append(
                f"Latency rises by {edge.after / edge.before - 1:.0%} near {where}{why}."
            )
            latencies[-1] = replace(latencies[-1], high=max(latencies[-1].high, edge.after))
            continue
        edges.append(edge)
        if edge.complete:
            plateaus.append(found.plateaus[number + 1])
            latencies.append(latency(rows, curve, found, number + 1))
    return plateaus, latencies, edges


def _read_count(
    path: Path,
    table: pd.DataFrame,
    curve: Points,
    found: Segmentation,
    edges: list[Edge],
    joined: list[Edge],
    context: Context,
    reading: Reading,
) -> None:
    fewest = count = len(edges)
    most = count + sum(drift.ratio > level_intervals.DOUBTFUL_DRIFT for drift in found.drifts)
    for edge in found.edges:
        most += translation.is_missing_from_buffers(edge, context)
        if edge in joined or level_intervals.may_be_two(edge, curve):
            most += 1
            reading.notes.append(
                f"The rise from {format_bytes(edge.low)} to {format_bytes(edge.high)} pauses or "
                "is too wide for one cache: levels may have merged there."
            )
    if any(edge.confidence < SURE_CONFIDENCE for edge in edges):
        fewest, most = max(1, count - 1), max(most, count + 1)
    if faint_steps.rests_on_one_point(edges[-1], curve):
        fewest = count - 1
    unchecked = path == "buffer" and select(table, "sparse").empty
    if unchecked and count > 1 and level_intervals.may_be_translation(edges[-1]):
        fewest = count - 1
        reading.notes.append(
            f"With no sparse chase in the table, the step near {format_bytes(edges[-1].value)} "
            "could also be address translation."
        )
    for numbers in level_intervals.may_be_one(edges):
        fewest = max(1, fewest - 1)
        for name in (f"level{number}_size_bytes" for number in numbers):
            reading.findings[name] = replace(reading.findings[name], warning=level_intervals.UNEVEN)
    starts_late = curve.x[0] > SMALLEST_CACHE_BYTES[path]
    if starts_late:
        reading.notes.append(
            f"The sweep starts at {format_bytes(curve.x[0])}, so a smaller cache would not show."
        )
    whole = "dram_latency_ns" in reading.findings and not starts_late
    reading.findings["cache_levels"] = Finding(
        count,
        "levels",
        fewest,
        most if whole else None,
        meaning="Cache levels seen on this path.",
        plot=f"{path}_latency",
    )


def _read_level(
    number: int,
    time_ns: Estimate,
    edge: Edge,
    curve: Points,
    plot: str,
    context: Context,
    reading: Reading,
) -> None:
    reading.findings[f"level{number}_size_bytes"] = Finding(
        round(edge.value),
        "B",
        round(edge.low),
        round(edge.high),
        meaning=f"Level {number}'s capacity; a working set under the interval stays inside it.",
        plot=plot,
        confidence=edge.confidence,
        warning=faint_steps.ONE_POINT if faint_steps.rests_on_one_point(edge, curve) else None,
    )
    meaning = f"The time for a dependent load that hits level {number}."
    reading.findings.update(latency_findings(f"level{number}_", time_ns, meaning, plot, context))


def _note_stated_l2(reading: Reading, stated_bytes: int) -> None:
    """Beside the nearest level, since a path may not show the caches before the L2."""
    sizes = {name: each for name, each in reading.findings.items() if name.endswith("size_bytes")}
    if stated_bytes and sizes:
        name = min(sizes, key=lambda name: abs(math.log(float(sizes[name].value) / stated_bytes)))
        reading.findings[name] = replace(sizes[name], claim=stated_bytes)


def _read_end(
    table: pd.DataFrame,
    curve: Points,
    last: list[Estimate],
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
        reading.unknown["dram_latency_ns"] = (
            f"{sweep_end(table, end)}, and a larger cache may lie beyond"
            if last
            else f"no plateau follows the last edge before the sweep ends at {format_bytes(end)}"
        )
    if last:
        reading.findings.update(latency_findings(prefix, last[0], meaning, plot, context))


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
