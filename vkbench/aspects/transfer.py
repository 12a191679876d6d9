"""Transfer: how fast does a copy command move bytes between the host's memory and the device's?

The rate rises with the size of the copy until its fixed cost no longer counts. The data is random,
and every copy is compared in full. Where the two share one memory, this is a copy within it.
"""

from dataclasses import replace

import pandas as pd

from vkbench.aspects import bus_spells
from vkbench.kernels.pattern import PatternArrived, fill_pattern
from vkbench.model.errors import AllocationError
from vkbench.model.units import KIB, MIB, format_bytes
from vkbench.probe import (
    ONCE,
    Aspect,
    Axis,
    Buffer,
    Context,
    Copy,
    Curve,
    Finding,
    Job,
    Point,
    Probe,
    Reading,
    points,
    read_peak,
    rounds_by,
    select,
)

PLOT = "transfer_rate"
DIRECTIONS = ("host_to_device", "device_to_host")
SIZES_BYTES = (4 * KIB, 32 * KIB, 256 * KIB, 2 * MIB, 8 * MIB, 32 * MIB, 128 * MIB)
LONG_NS = 2.5e6  # the next size would take more than the 10 ms that a step aims to stay under
BRIEF_BYTES = 256 * KIB  # no link takes long over these, so they go together
SAMPLES = 3
FINAL_SAMPLES = 5  # the host's other work slows many of them
ALLOCATIONS = 2  # both are held, or the driver would hand out the same pages again
OUT_OF_CACHE = 8  # the most by which a larger copy may be slower for each byte
HOST_BOUND = "the host's memory sets the rate"


def copy_job(direction: str, size_bytes: int, allocation: int = 0) -> Job:
    source = Buffer(f"host side {allocation % ALLOCATIONS}", size_bytes, "staging")
    target = Buffer("device side", size_bytes)
    if direction == "device_to_host":
        source, target = target, source
    return Job(
        Copy(source, target, size_bytes),
        PatternArrived(target),
        setup=fill_pattern(source, size_bytes),
        looped=False,
        min_samples=SAMPLES,
        max_seconds=0.0,
    )


def _climb(probe: Probe, direction: str, sizes: list[int]) -> int:
    """Only up to a copy that takes long, so a slow device never allocates the largest."""

    def point(size: int, worst_ns: float | None = None) -> Point:
        job = replace(copy_job(direction, size), worst_ns_per_iteration=worst_ns)
        return Point(job, direction, size, size_bytes=size, stage="curve")

    probe.run([point(size) for size in sizes if size <= BRIEF_BYTES], ONCE)
    reached, time_ns = 0, 0.0
    for size in sizes:
        larger = point(size, OUT_OF_CACHE * time_ns * size / reached if reached else None)
        try:
            probe.run([larger], ONCE)
        except AllocationError:
            if not reached:
                raise
            probe.note(f"There was no memory for a copy of {format_bytes(size)}.")
            probe.bench.start_afresh()
            break
        reached, time_ns = size, probe.rounds(larger)[-1].ns_per_iteration
        if size >= BRIEF_BYTES and time_ns > LONG_NS:
            break
    return reached


def _final(direction: str, size_bytes: int) -> Point:
    """Where the host's pages lie matters, so the rounds take turns on the allocations."""

    def job(number: int) -> Job:
        made = copy_job(direction, size_bytes, number)
        return replace(made, min_samples=FINAL_SAMPLES, wants_best_clock=True)

    shape = format_bytes(size_bytes)
    return Point(job, direction, size_bytes, size_bytes=size_bytes, shape=shape, stage="final")


def sweep(probe: Probe) -> None:
    limit_bytes = min(probe.device.buffer_limit()[0], probe.device.memory_budget_bytes // 8)
    sizes = [size for size in SIZES_BYTES if size <= limit_bytes]
    # The largest gives the figure: a smaller copy may be faster because a cache holds it.
    finals = [_final(direction, _climb(probe, direction, sizes)) for direction in DIRECTIONS]
    probe.run(finals, bus_spells.schedule(probe))


def _as_bound(peak: Finding, spread: float) -> Finding:
    """Another process's pages lie elsewhere, and no round of this one shows how much slower."""
    warning = (
        f"Its times differ by {spread - 1:.0%}, so {HOST_BOUND}; the link may be faster, and "
        "another run may differ by more."
    )
    return peak if peak.warning else replace(peak, high=None, warning=warning)


def read(table: pd.DataFrame, context: Context) -> Reading:
    reading, curves, has_bus = Reading(), [], context.device.kind == "discrete"
    for direction in DIRECTIONS:
        words = direction.replace("_", " ")
        meaning = f"The rate of one large copy from {words}, with the host's side in mapped memory."
        rows, finals = select(table, direction), select(table, direction, stage="final")
        quiet = bus_spells.outside_spells(finals, has_bus)
        if quiet is not None:
            rows = rows.drop(finals.index.difference(quiet.index))
        if peak := read_peak(rows, direction, "GB/s", meaning):
            if quiet is None:
                peak = _as_bound(peak, bus_spells.spread(rounds_by(finals)[()], has_bus))
            reading.findings[f"{direction}_gbps"] = replace(peak, plot=PLOT)
            curves.append(points(rows, "size_bytes", rate=True).series(words))
        else:
            reading.unknown[f"{direction}_gbps"] = "the table has no rows for it"
    if not has_bus:
        reading.notes.append("Unless this device has memory of its own, no copy crossed a bus.")
    if curves:
        x, y = Axis("size of the copy", "B", log=True), Axis("rate", "GB/s", log=True)
        reading.plots.append(Curve(PLOT, "Copies between host and device", x, y, curves))
    return reading


ASPECTS = (
    Aspect(
        "Transfer",
        "copy rate from host to device, and back",
        sweep,
        read,
        typical_seconds=0.7,
        host_timed=True,
    ),
)
