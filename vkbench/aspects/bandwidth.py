"""How fast can the whole chip read from each level of memory?

Every workgroup reads tiles picked at random from one working set, so the rate falls smoothly as
the set outgrows each cache. A level's figure is a peak taken well inside that level, with all
workgroups reading the same lines; DRAM's comes from a single pass. The data is random and its sum
is checked, so nothing can be compressed or skipped.
"""

from dataclasses import replace
from functools import partial

import pandas as pd

from vkbench.aspects import dram
from vkbench.aspects.dram import fitting
from vkbench.aspects.levels import PATHS
from vkbench.aspects.working_sets import (
    DRAM_BYTES,
    largest_working_set,
    range_settings,
    reach,
    sweep_end,
)
from vkbench.kernels.paths import Path
from vkbench.kernels.streams import SHARED_BYTES, Source, TileShape, read_job, storage
from vkbench.model.units import GIB, KIB, MIB, format_bytes
from vkbench.probe import (
    NO_ROWS,
    Aspect,
    Axis,
    Buffer,
    Context,
    Curve,
    Finding,
    InconclusiveError,
    Job,
    PeakSearch,
    Probe,
    Reading,
    Sweep,
    at_most,
    estimated,
    geometric,
    marker,
    points,
    rate_estimate,
    read_peak,
    remarks,
    search_optional_peaks,
    select,
)

# With few workgroups, or many, less of the chip idles while the last ones finish.
NEAR_SHAPES = (
    TileShape(256, 8),
    TileShape(256, 4),
    TileShape(128, 32, waves=0.25),
    TileShape(128, 32, waves=4),
)
FAR_SHAPES = (TileShape(256, 4), TileShape(512, 8))
INSIDE_SHARE = 0.55  # of a level's capacity
# A rerun finds the capacity a little elsewhere, so the rounds take these shares of their set.
ROUND_SHARES = (1, 0.93, 0.86)
NEAR_BYTES = 8 * KIB  # for the fastest rate, where no level is known
APART_RATIO = 10  # a smaller set than so many of the level before hits that one noticeably
CURVE_SAMPLES = 3
MIN_SIZES = 4  # the very smallest sets are slow for reasons of their own
MIN_PASS_BYTES = 64 * MIB  # a shorter pass would time its own start


def _capacities(source: Source, context: Context) -> list[Finding]:
    if source == "shared":
        return []
    hierarchy = PATHS[source][0]
    count = int(context.number(hierarchy, "cache_levels") or 0)
    levels = (context.finding(hierarchy, f"level{n + 1}_size_bytes") for n in range(count))
    return [level for level in levels if level]


def _top(capacity: Finding) -> float:
    """The largest set that surely fits; an interval that a doubt stretched is not followed."""
    return max(capacity.low or 0.0, float(capacity.value) / 2)


def _inside(capacities: list[Finding], index: int) -> float:
    """A working set that fits this level and overflows the one before, if there is room for one."""
    top = _top(capacities[index])
    floor = capacities[index - 1].high or 0.0 if index else 0.0
    inside = max(INSIDE_SHARE * float(capacities[index].value), (floor + top) / 2)
    return min(top, inside) if index else top / 2


def _job(
    probe: Probe,
    source: Source,
    data: Buffer,
    shape: TileShape,
    size_bytes: float,
    broadcast: bool = False,
) -> tuple[Job, float]:
    groups = probe.filling_groups(shape.workgroup_size, shape.waves)
    working_set = shape.working_set(min(size_bytes, data.size_bytes))
    return read_job(source, data, working_set, shape, groups, broadcast=broadcast)


def _allocate(probe: Probe, path: Path, shape: TileShape) -> Buffer:
    largest, limit = reach(probe.context, path)
    if path == "image":
        largest = 1 << largest.bit_length() - 1

    def trial(size_bytes: int) -> Job:
        return _job(probe, path, storage(size_bytes), shape, size_bytes)[0]

    return storage(largest_working_set(probe, largest, limit, trial))


def sweep(source: Source, probe: Probe) -> None:
    plain = fitting(FAR_SHAPES, probe)[0]
    data = storage(SHARED_BYTES) if source == "shared" else _allocate(probe, source, plain)
    settings = probe.context.settings
    largest = min(data.size_bytes, settings["max_bytes"])

    def curve_job(size_bytes: int) -> tuple[Job, float]:
        job, work = _job(probe, source, data, plain, size_bytes)
        return replace(job, min_samples=CURVE_SAMPLES, max_seconds=0.0), work

    curve = Sweep(probe, "curve", "size_bytes", curve_job).gradual()
    sizes = geometric(min(settings["min_bytes"], largest), largest, 1 if probe.quick else 2)
    curve.cover(sorted({plain.working_set(size) for size in sizes}))

    def search(
        series: str, shapes: tuple[TileShape, ...], size_bytes: float, broadcast: bool = False
    ) -> PeakSearch:
        def job(shape: TileShape, number: int) -> tuple[Job, float]:
            """Where the data lands decides which slices of a cache it shares."""
            fresh = storage(
                min(data.size_bytes, 1 << int(size_bytes).bit_length()), f"set {number}"
            )
            own = fresh if source in ("buffer", "image") else data
            share = 1 if series in ("level1", "broadcast") else ROUND_SHARES[number % 3]
            return _job(probe, source, own, shape, share * size_bytes, broadcast)

        jobs = {
            str(shape): (lambda number, shape=shape: job(shape, number)[0], job(shape, 0)[1])
            for shape in fitting(shapes, probe)
        }
        return PeakSearch(series, jobs, size_bytes=int(size_bytes))

    capacities = _capacities(source, probe.context)
    default_bytes = SHARED_BYTES if source == "shared" else NEAR_BYTES
    near_bytes = min(largest, _inside(capacities, 0) if capacities else default_bytes)
    near_shapes = NEAR_SHAPES if source in ("buffer", "shared") else FAR_SHAPES
    searches = [search("level1", near_shapes, near_bytes)]
    for index in range(1, len(capacities)):
        if (size_bytes := _inside(capacities, index)) <= largest:
            searches.append(search(f"level{index + 1}", FAR_SHAPES, size_bytes))
    if source == "constant":
        searches.append(search("broadcast", FAR_SHAPES[:1], near_bytes, broadcast=True))
    search_optional_peaks(probe, searches)
    if source != "shared" and data.size_bytes >= MIN_PASS_BYTES:
        passes = dram.Passes(probe, data, curve.time(plain.working_set(largest)))
        passes = passes.spanning(source)
        passes.sweep_read(source)
        if source == "buffer":
            passes.sweep_write_and_copy()


def read(source: Source, table: pd.DataFrame, context: Context) -> Reading:
    rows = select(table, "curve")
    if rows.empty:
        raise InconclusiveError(NO_ROWS)
    if rows["size_bytes"].nunique() < MIN_SIZES and select(table, "level1").empty:
        raise InconclusiveError(f"fewer than {MIN_SIZES} working sets show no fastest or slowest")
    name = f"{source}_bandwidth"
    by_size = {
        float(size): estimated(rate_estimate(each), "GB/s", "", better="higher")
        for size, each in rows.groupby("size_bytes")
    }
    capacities = _capacities(source, context)
    reading = Reading()
    ceiling = _read_levels(table, by_size, capacities, reading)
    if source != "shared":
        _read_passes(table, by_size, capacities, ceiling, reading)
    reads = [found for key, found in reading.findings.items() if key.endswith("_read_gbps")]
    nearest = read_peak(table, "level1", "GB/s", "")
    # The best of many single points is lucky, so a searched peak is preferred to it.
    fastest = nearest or max(by_size.values(), key=lambda found: found.value)
    slowest = min([*by_size.values(), *reads], key=lambda found: found.value)
    reading.findings.update(
        max_read_gbps=replace(fastest, meaning=f"The fastest that the chip reads {source} memory."),
        min_read_gbps=replace(slowest, meaning="The slowest read rate of any set."),
    )
    if (rows["flagged"] > 0).all() and slowest not in reads:
        # Dispatches that fit a time slice end before the workgroups have spread over their set.
        del reading.findings["min_read_gbps"]
        reading.unknown["min_read_gbps"] = "the device was throttled or shared for all of the sweep"
    meaning = "The read rate, counted for each thread, when all threads read the same address."
    if broadcast := read_peak(table, "broadcast", "GB/s", meaning):
        reading.findings["broadcast_gbps"] = broadcast
    reading.findings.update({k: replace(each, plot=name) for k, each in reading.findings.items()})
    reading.plots.append(
        Curve(
            name,
            f"Read bandwidth of {source} memory against the working set",
            Axis("working set", "B", log=True),
            Axis("bandwidth", "GB/s", log=True),
            [points(rows, "size_bytes", rate=True).series("repeated reads")],
            [m for n, each in enumerate(capacities, 1) for m in marker(f"level {n}", each)],
        )
    )
    return reading


def _searched_inside(table: pd.DataFrame, capacities: list[Finding], number: int) -> str:
    """The series to take a level's peak from. By size, as a rereading may number levels anew."""
    floor = float(capacities[number - 2].value) if number > 1 else 0.0
    rows = table[table["series"].str.startswith("level")]
    sizes = rows["size_bytes"]
    inside = rows[(sizes > floor) & (sizes <= float(capacities[number - 1].value))]
    return str(inside["series"].iloc[-1 if number > 1 else 0]) if len(inside) else ""


def _read_levels(
    table: pd.DataFrame, by_size: dict[float, Finding], capacities: list[Finding], reading: Reading
) -> float | None:
    """Returns the most that the last level may deliver."""
    ceiling, floor = None, 0.0
    for number, capacity in enumerate(capacities, 1):
        meaning = f"The read rate from level {number}, with all workgroups reading the same lines."
        top = _top(capacity)
        if number > 1 and top < APART_RATIO * float(capacities[number - 2].value):
            meaning += f" Level {number - 1} is large enough to serve a part of these reads."
        # A set not much larger than the level before still hits that one.
        floor = max(floor, top / 4) if number > 1 else floor
        inside = [rate for size, rate in by_size.items() if floor < size <= top]
        found = read_peak(table, _searched_inside(table, capacities, number), "GB/s", meaning)
        if found is None and inside:
            best = inside[-1] if number > 1 else max(inside, key=lambda each: each.value)
            found = replace(best, meaning=meaning)
        key = f"level{number}_read_gbps"
        if found is None:
            reading.unknown[key] = f"no working set that was read lies inside level {number}"
        else:
            reading.findings[key] = at_most(found, ceiling, "the level before it delivers")
            ceiling = found.high
        floor = capacity.high or 0.0
    return ceiling


def _read_passes(
    table: pd.DataFrame,
    by_size: dict[float, Finding],
    capacities: list[Finding],
    ceiling: float | None,
    reading: Reading,
) -> None:
    passes = select(table, "pass_read")
    end = float(passes["size_bytes"].iloc[0]) if len(passes) else max(by_size)
    prefix = "dram" if len(passes) and end >= DRAM_BYTES else "last"
    if prefix == "last":
        reading.unknown["dram_read_gbps"] = f"{sweep_end(table, end)}, which a cache may still hold"
    for verb, what in (("read", "read"), ("write", "written"), ("copy", "read plus written")):
        meaning = f"Bytes {what} in one pass over {format_bytes(end)}."
        if found := read_peak(table, f"pass_{verb}", "GB/s", meaning):
            reading.findings[f"{prefix}_{verb}_gbps"] = at_most(
                found, ceiling, "the last cache delivers"
            )
        elif why := remarks(table, f"no pass_{verb}"):
            reading.unknown[f"{prefix}_{verb}_gbps"] = why[0]
    if passes.empty and capacities and end > (capacities[-1].high or end):
        meaning = f"The read rate over {format_bytes(end)}, where the sweep ends."
        reading.findings["last_read_gbps"] = replace(by_size[end], meaning=meaning)


def _aspect(name: str, source: Source, min_bytes: int, max_bytes: int, seconds: float) -> Aspect:
    return Aspect(
        name,
        f"bandwidth of {source} memory against the working set",
        partial(sweep, source),
        partial(read, source),
        needs=("CoreCount", *(() if source == "shared" else PATHS[source][:1])),
        settings=range_settings(min_bytes, max_bytes),
        typical_seconds=seconds,
    )


ASPECTS = (
    _aspect("BufferBandwidth", "buffer", KIB, 2 * GIB, 3),
    _aspect("ImageBandwidth", "image", 256, GIB, 2),
    _aspect("ConstMemBandwidth", "constant", KIB, GIB, 1),
    _aspect("LocalMemBandwidth", "shared", 512, SHARED_BYTES, 0.7),
)
