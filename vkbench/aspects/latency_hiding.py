"""LatencyHiding: how many warps must a core hold before arithmetic or DRAM is the limit?

The grid gives each core just so many warps, whose threads each have 1 to 8 independent FMAs or
16 B loads under way. The rate rises in step with both until a unit is full. Workgroups are taken to
be dealt to the cores evenly; where they are not, more warps seem to be needed, never fewer.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise

import pandas as pd

from vkbench.aspects import uncached
from vkbench.kernels.paths import VECTOR_BYTES
from vkbench.kernels.streams import VECTOR_SUM, TileShape, storage, write_job
from vkbench.probe import (
    DISTURBED,
    NO_ROWS,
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
    Point,
    Probe,
    Reading,
    Schedule,
    attempt,
    busy_job,
    drop_if_unsupported,
    flagged_warning,
    geometric,
    halvings,
    largest_workgroup,
    points,
    rate_estimate,
    rate_finding,
    select,
    usual_width,
    warp_size,
    wave_widths,
    why_absent,
)

INDEPENDENT = (1, 2, 4, 8)
ENOUGH = 0.9  # of the best rate
TEAM_WARPS = 4  # in a workgroup, since a core holds fewer workgroups than warps
FMAS = 256
FMA_MS = 0.3
SCHEDULE = Schedule(3, 7, half_width=0.01, retakes=6)  # wider rates blur a count of warps
LOADS = {
    "fma": ("chains of FMAs", "GFLOP/s", "fp32 rate"),
    "read": ("loads of 16 B", "GB/s", "read rate"),
}
_FILLING_SHAPE = TileShape(128, 4)


def _filler(probe: Probe, size_bytes: int) -> Job:
    size, tiles = _FILLING_SHAPE.workgroup_size, size_bytes // _FILLING_SHAPE.tile_bytes
    groups = uncached.even_groups(probe, size, tiles, waves=1)
    job = write_job(storage(size_bytes), size_bytes, _FILLING_SHAPE, groups, VECTOR_SUM)
    return uncached.briefly(job)


def in_flight_job(data: Buffer, shape: TileShape, groups: int) -> Job:
    kernel = Kernel("in_flight", (shape.workgroup_size, shape.loads), read_only=(1,))
    proof = Checksum(groups, lambda count: count * shape.loads * VECTOR_SUM)
    step = Dispatch(kernel, groups, (proof.buffer, data), (VECTOR_SUM, 0))
    return Job(step, proof, iterations=data.size_bytes // shape.tile_bytes // groups, resumes=True)


def _points(probe: Probe, data: Buffer, cores: int, width: int, warps: int) -> Iterator[Point]:
    team = TEAM_WARPS if warps % TEAM_WARPS == 0 else 1
    while team > 1 and team * width > largest_workgroup(probe.device, width):
        team //= 2
    size, groups = team * width, cores * warps // team
    setup = uncached.as_setup(_filler(probe, data.size_bytes))
    for count in INDEPENDENT:
        shape = TileShape(size, count)
        reader = in_flight_job(data, shape, groups)
        busy = replace(busy_job(size, groups, count, FMAS), target_ms=FMA_MS)
        jobs = {"fma": (busy, 2.0 * FMAS * size * groups)}
        if reader.iterations:
            jobs["read"] = replace(reader, setup=setup), groups * shape.tile_bytes
        for load, (job, work) in jobs.items():
            pinned = uncached.briefly(job).pinned(probe.device, width, size)
            columns = {"warps": warps, "independent": count, "wave_width": width}
            yield Point(pinned, load, work, None, size_bytes=data.size_bytes, **columns)


def sweep(probe: Probe) -> None:
    device, context = probe.device, probe.context
    if device.is_software:
        raise InconclusiveError("a CPU runs warps in turn, and holds none to hide latency with")
    cores = context.finding("CoreCount", "cores")
    threads = context.number("Occupancy", "threads_per_core")
    width = usual_width(device) if wave_widths(device) else warp_size(context)
    if not (cores and cores.low == cores.high and threads and width):
        raise InconclusiveError("the cores, their warp size or their resident threads are unknown")
    sizes = halvings(uncached.uncached_bytes(context))
    data = storage(probe.largest_allocation(sizes, lambda size: _filler(probe, size)))
    counts = geometric(1, max(1, threads // width), 1)
    each = (_points(probe, data, int(cores.value), width, warps) for warps in counts)
    probe.run(
        [point for some in each for point in some], SCHEDULE, partial(drop_if_unsupported, probe)
    )


def _crossing(shares: dict[int, float]) -> int | None:
    """On the line between two counts that were tried. The curve bends down, so it is no later."""
    for (fewer, low), (more, high) in pairwise([(0, 0.0), *sorted(shares.items())]):
        if high >= ENOUGH:
            return math.ceil(fewer + (more - fewer) * (ENOUGH - low) / (high - low))
    return None


def _share(rate: Estimate, best: Estimate) -> Estimate:
    """Both seldom lie at the far ends of their intervals at once, so these add in quadrature."""
    value = rate.value / best.value
    below = math.hypot(math.log(rate.value / rate.low), math.log(best.high / best.value))
    above = math.hypot(math.log(rate.high / rate.value), math.log(best.value / best.low))
    return Estimate(value, value / math.exp(below), value * math.exp(above))


def _enough_warps(rates: dict[int, Estimate], best: Estimate, meaning: str, plot: str) -> Finding:
    shares = {warps: _share(rate, best) for warps, rate in rates.items()}
    value = _crossing({warps: it.value for warps, it in shares.items()})
    if value is None:
        most = max(it.value for it in shares.values())
        raise InconclusiveError(f"even {max(rates)} warps reach only {most:.0%} of the best rate")
    high = _crossing({warps: it.low for warps, it in shares.items()})
    # A rate grows at most in step with the warps.
    needs = [warps * ENOUGH / it.high for warps, it in shares.items() if warps < value]
    low = min(value, math.ceil(max(needs, default=1)))
    return Finding(value, "warps", low, high, meaning=meaning, plot=plot)


def _read_load(load: str, table: pd.DataFrame, context: Context, reading: Reading) -> None:
    (what, unit, quantity), plot = LOADS[load], f"latency_hiding_{load}"
    names = {count: f"{load}_warps_ilp{count}" for count in INDEPENDENT}
    with attempt(reading, *names.values()):
        if (rows := select(table, load)).empty:
            raise InconclusiveError(why_absent(table, load))
        series = [
            points(part, "warps", rate=True).series(f"{count:.0f} independent")
            for count, part in rows.groupby("independent")
        ]
        x, y = Axis("warps in a core", log=True), Axis(quantity, unit, log=True)
        reading.plots.append(Curve(plot, f"Hiding the latency of {what}", x, y, series))
        rates: dict[int, dict[int, Estimate]] = {}
        for (count, warps), part in rows.groupby(["independent", "warps"]):
            if flagged_warning(part):
                raise InconclusiveError(DISTURBED)
            rates.setdefault(int(count), {})[int(warps)] = rate_estimate(part)
        *_, second, best = sorted(
            [Estimate(0, 0, 0), *(it for row in rates.values() for it in row.values())],
            key=lambda each: each.value,
        )
        if second.value < ENOUGH * best.value:
            raise InconclusiveError("the rate still rises where the sweep ends")
        doubt = uncached.cache_warning(rows, context) if load == "read" else None
        reading.unknown.update(
            {names[it]: why_absent(table, load) for it in names if it not in rates}
        )
        for count, row in rates.items():
            meaning = (
                f"Warps in a core that reach {ENOUGH:.0%} of the best {quantity}, when each thread "
                f"has {count} of its {what} under way."
            )
            with attempt(reading, names[count]):
                found = _enough_warps(row, best, meaning, plot)
                reading.findings[names[count]] = replace(found, warning=doubt)
        if len(lone := select(rows, load, warps=1, independent=1)):
            meaning = f"The chip's {quantity} with one warp in each core, and nothing to overlap."
            name = f"one_warp_{load}_{'gbps' if load == 'read' else 'gflops'}"
            reading.findings[name] = rate_finding(lone, unit, meaning, plot, doubt)


def _bytes_in_flight(reading: Reading, width: int) -> Finding:
    """Little's law: by whichever mix of warps and loads needs the least."""
    options = [
        (float(found.value) * (each := width * count * VECTOR_BYTES), each, found)
        for count in INDEPENDENT
        if (found := reading.findings.get(f"read_warps_ilp{count}"))
    ]
    if not options:
        raise InconclusiveError(reading.unknown.get("read_warps_ilp1", NO_ROWS))
    value, warp_bytes, found = min(options, key=lambda option: option[:2])
    return replace(
        found,
        value=value,
        unit="B",
        low=max(1, (found.low or 0) - 1) * warp_bytes,  # warps were rounded up
        high=found.high and found.high * warp_bytes,
        meaning=f"Loads that a core must have under way for {ENOUGH:.0%} of DRAM's best rate.",
    )


def read(table: pd.DataFrame, context: Context) -> Reading:
    reading = Reading()
    for load in LOADS:
        _read_load(load, table, context, reading)
    with attempt(reading, "bytes_in_flight_per_core"):
        width = int(table["wave_width"].max()) if "wave_width" in table else 0
        reading.findings["bytes_in_flight_per_core"] = _bytes_in_flight(reading, width)
    return reading


ASPECTS = (
    Aspect(
        "LatencyHiding",
        "the warps and independent operations that reach the peak rates",
        sweep,
        read,
        needs=("WarpSizeMethodA", "WarpSizeMethodB", "Occupancy", uncached.HIERARCHY),
        typical_seconds=0.9,
    ),
)
