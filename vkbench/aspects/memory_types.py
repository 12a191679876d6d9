"""MemoryTypes: how fast do the GPU and the host read and write each type of memory?

The GPU passes once over a buffer of each type. Every pass has its own submission, at whose start no
cache may keep what the host could have changed. The host makes one memcpy on one thread, just after
the GPU has touched the buffer, as a program that uploads or reads back does. What each side writes
is random, and the GPU checks all of it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import pandas as pd

from vkbench.aspects import bus_spells, uncached
from vkbench.aspects.transfer import HOST_BOUND
from vkbench.kernels.pattern import PatternArrived, fill_pattern
from vkbench.kernels.streams import VECTOR_SUM, TileShape, read_job, write_job
from vkbench.model.device import DeviceInfo
from vkbench.model.errors import UnsupportedError
from vkbench.model.units import KIB, MIB, format_bytes
from vkbench.probe import (
    NO_ROWS,
    ONCE,
    Aspect,
    Axis,
    Buffer,
    Check,
    Context,
    Fill,
    Finding,
    Grid,
    HostCopy,
    InconclusiveError,
    Job,
    Point,
    Probe,
    Reading,
    Step,
    Verdict,
    of_the_host,
    rate_finding,
    remarks,
    select,
)

Half = Literal["read", "write"]

PLOT = "memory_types"
LOCAL, VISIBLE, COHERENT, CACHED = 1, 2, 4, 8  # VkMemoryPropertyFlagBits; any other is special
MOVES = {
    "gpu_read": "A shader's reads of {kind} memory, in one pass over {size}.",
    "gpu_write": "A shader's writes to {kind} memory, in one pass over {size}.",
    "cpu_read": "One memcpy of {size} out of {kind} memory that the GPU has just written.",
    "cpu_write": "One memcpy of {size} into {kind} memory that the GPU has just cleared.",
}
HALVES: tuple[Half, ...] = ("read", "write")
BUS_BYTES = 32 * MIB  # of the host's memory, for a discrete GPU: half a millisecond on any bus
HEAP_SHARE = 4  # the rest of a small window is other programs'
PILOT_BYTES, MAX_COPY_BYTES = 64 * KIB, 4 * MIB
COPY_NS = 2e6
ALLOCATIONS = 3  # where the host's pages lie matters, so rounds take these in turn
BUS_SLACK = 2  # a shader does not cross a bus this much faster than a copy command does
WAVES = 16  # short-lived workgroups write in address order, which DRAM likes
_SEPARATOR = Buffer("between submissions", 4)


def kind_of(flags: int) -> str:
    if not flags & VISIBLE:
        return "device" if flags & LOCAL else "host_unmapped"
    place = "device_mapped" if flags & LOCAL else "host"
    return place + "_cached" * bool(flags & CACHED) + "_incoherent" * (not flags & COHERENT)


KINDS = tuple(dict.fromkeys(map(kind_of, range(2 * CACHED))))


def largest_heaps(device: DeviceInfo) -> dict[int, int]:
    """The bytes of the largest heap with each set of ordinary flags."""
    ordinary = [each for each in device.memory_types if each.flags < 2 * CACHED]
    by_size = sorted(ordinary, key=lambda each: each.heap_bytes)
    return dict(sorted({each.flags: each.heap_bytes for each in by_size}.items()))


@dataclass(frozen=True)
class _Preceded:
    """Each sample follows these steps, and is proved by itself."""

    steps: tuple[Step, ...]
    check: Check
    per_sample: bool = True

    def before(self) -> Sequence[Step]:
        return [*self.steps, *self.check.before()]

    def after(self) -> Sequence[Step]:
        return self.check.after()

    def judge(self, dispatched: Sequence[int], reads: Sequence[bytes]) -> Verdict:
        return self.check.judge(dispatched, reads)


def _gpu_points(probe: Probe, flags: int, heap_bytes: int) -> Iterator[Point]:
    size_bytes = min(uncached.uncached_bytes(probe.context), heap_bytes // HEAP_SHARE)
    if _is_across_bus(flags, probe.device):
        size_bytes = min(size_bytes, BUS_BYTES)
    data = Buffer("typed", uncached.floor_power_of_two(size_bytes), flags=flags)
    size = min(256, uncached.floor_power_of_two(probe.device.max_workgroup_size))
    writing, reading = TileShape(size, 2), TileShape(size, 4)

    def groups(shape: TileShape) -> int:
        return uncached.even_groups(probe, size, data.size_bytes // shape.tile_bytes, WAVES)

    writer = write_job(data, data.size_bytes, writing, groups(writing), VECTOR_SUM)
    reader, _ = read_job("buffer", data, data.size_bytes, reading, groups(reading), one_pass=True)
    reader = replace(reader, setup=uncached.as_setup(writer))  # which proves the writer too
    for move, job in (("gpu_read", reader), ("gpu_write", writer)):
        alone = replace(uncached.briefly(job), check=_Preceded((Fill(_SEPARATOR),), job.check))
        work = data.size_bytes / (job.iterations or 1)
        yield Point(
            alone, f"{kind_of(flags)}_{move}", work, size_bytes=data.size_bytes, flags=flags
        )


def _is_across_bus(flags: int, device: DeviceInfo) -> bool:
    return device.kind == "discrete" and not flags & LOCAL


def copy_job(flags: int, half: Half, size_bytes: int, number: int = 0) -> Job:
    typed = Buffer(f"mapped {number % ALLOCATIONS}", size_bytes, flags=flags)
    other = Buffer("other side", size_bytes, "staging")
    source, target = (typed, other) if half == "read" else (other, typed)
    step = HostCopy(source, target, size_bytes, half)
    check = _Preceded(fill_pattern(source, size_bytes), PatternArrived(target))
    # A mapping's pages come in at their first touch.
    return uncached.briefly(Job(step, check, setup=(step,), looped=False))


def _cpu_point(flags: int, half: Half, size_bytes: int, series: str) -> Point:
    job = partial(copy_job, flags, half, size_bytes)
    return Point(job, series, size_bytes, size_bytes=size_bytes, flags=flags, timed=half)


def sweep(probe: Probe) -> None:
    if not (heaps := largest_heaps(probe.device)):
        raise UnsupportedError("the driver lists no ordinary memory type")
    recover = partial(uncached.drop_if_refused, probe)
    pilots = {
        (flags, half): _cpu_point(flags, half, PILOT_BYTES, f"{kind_of(flags)}_cpu_{half} pilot")
        for flags in heaps
        for half in HALVES
        if flags & VISIBLE
    }
    probe.run(pilots.values(), ONCE, recover)
    timed, crossing = list[Point](), list[Point]()
    for flags, heap_bytes in heaps.items():
        is_crossing = _is_across_bus(flags, probe.device)
        (crossing if is_crossing else timed).extend(_gpu_points(probe, flags, heap_bytes))
    for (flags, half), pilot in pilots.items():
        if probe.rounds(pilot):
            fitting = min(MAX_COPY_BYTES, max(PILOT_BYTES, COPY_NS / probe.time_ns(pilot)))
            series = pilot.label.series.removesuffix(" pilot")
            timed.append(_cpu_point(flags, half, uncached.floor_power_of_two(fitting), series))
    probe.run(timed, uncached.schedule(probe), recover)
    probe.run(crossing, bus_spells.schedule(probe), recover)


def _doubt(rows: pd.DataFrame, flags: int, found: Finding, context: Context) -> str | None:
    if not _is_across_bus(flags, context.device):
        return uncached.cache_warning(rows, context)
    ways = ("host_to_device", "device_to_host")
    bus_gbps = max(context.number("Transfer", f"{way}_gbps") or 0 for way in ways)
    if 0 < BUS_SLACK * bus_gbps < float(found.value):
        return f"Copies cross the bus at {bus_gbps:,.0f} GB/s, so a cache held a part of this."
    return None


def _gpu_rate(rows: pd.DataFrame, kind: str, meaning: str, context: Context) -> Finding:
    flags = int(rows["flags"].iloc[0])
    is_crossing = _is_across_bus(flags, context.device)
    quiet = bus_spells.outside_spells(rows, has_bus=True) if is_crossing else rows
    rate = partial(rate_finding, rows if quiet is None else quiet, "GB/s", meaning, PLOT)
    found = rate(_doubt(rows, flags, rate(), context))
    copies = context.earlier["Transfer"].findings.values() if "Transfer" in context.earlier else ()
    is_bus_uneven = quiet is None or any(HOST_BOUND in (each.warning or "") for each in copies)
    return of_the_host(found) if kind.startswith("host") and is_bus_uneven else found


def read(table: pd.DataFrame, context: Context) -> Reading:
    reading, cells = Reading(), dict[str, dict[str, float]]()
    for kind in KINDS:
        for move, meaning in MOVES.items():
            series = f"{kind}_{move}"
            if why := remarks(table, f"no {series}") or remarks(table, f"no {series} pilot"):
                reading.unknown[f"{series}_gbps"] = why[0]
            elif len(rows := select(table, series)):
                size = format_bytes(rows["size_bytes"].iloc[0])
                said = meaning.format(kind=kind.replace("_", " "), size=size)
                if move.startswith("gpu"):
                    found = _gpu_rate(rows, kind, said, context)
                else:
                    found = of_the_host(rate_finding(rows, "GB/s", said, PLOT))
                reading.findings[f"{series}_gbps"] = found
                cells.setdefault(kind.replace("_", " "), {})[move] = float(found.value)
    if not cells:
        raise InconclusiveError(next(iter(reading.unknown.values()), NO_ROWS))
    columns = [f"{move[:3].upper()} {move[4:]}" for move in MOVES]
    rates = [[row.get(move, float("nan")) for move in MOVES] for row in cells.values()]
    axes = Axis("access"), Axis("memory type"), Axis("rate", "GB/s", log=True)
    reading.plots.append(Grid(PLOT, "Each type of memory", *axes, columns, list(cells), rates))
    return reading


ASPECTS = (
    Aspect(
        "MemoryTypes",
        "the GPU's and the host's read and write rates in each type of memory",
        sweep,
        read,
        needs=("CoreCount", uncached.HIERARCHY, "Transfer"),
        typical_seconds=0.6,
        host_timed=True,
    ),
)
