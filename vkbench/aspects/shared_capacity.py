"""SharedCapacity: how much shared memory has a core, and how many workgroups does its use leave?

Small workgroups that each hold so many bytes are counted as in `Occupancy`. The count stays at the
core's limit on workgroups, and then falls as one over the bytes. Its last step is found to a KiB:
there few workgroups fill the memory, so what a driver keeps back for each counts least. Where
shared memory is only a cache in front of DRAM, the count never falls.
"""

from collections.abc import Iterable
from itertools import pairwise

import pandas as pd

from vkbench.kernels.registers import shared_residency_job
from vkbench.model.units import KIB, format_bytes
from vkbench.probe import (
    DISTURBED,
    NO_ROWS,
    Aspect,
    Axis,
    Context,
    Curve,
    Finding,
    InconclusiveError,
    Measurement,
    Point,
    Probe,
    Reading,
    Schedule,
    Series,
    attempt,
    geometric,
    select,
    usual_width,
)

PLOT = "shared_capacity"
WORKGROUP_SIZE = 64  # small, so that the limit on threads binds late
LIGHT_BYTES = 4 * WORKGROUP_SIZE
SPLITS = 4  # of the last step at once, which saves round trips
SCHEDULE = Schedule(2)
LAUNCHED_SHARE = 0.8  # a count above this may be of what was launched, and not of what fits
DRIVERS_SHARE = (
    "This is the shared memory that the driver gives Vulkan's first compute queue. The chip may "
    "have much more, which another queue or API can reach."
)


def _resident(taken: Measurement) -> dict[str, int]:
    return {"resident_workgroups": max(count for (count,) in taken.observed)}


def _last_step(counts: dict[int, int]) -> tuple[int, int] | None:
    """The two neighbouring sizes between which the count reaches its last value."""
    steps = [pair for pair in pairwise(sorted(counts)) if counts[pair[0]] > counts[pair[1]]]
    return steps[-1] if steps else None


def _cores(context: Context) -> int:
    cores = context.finding("CoreCount", "cores")
    if cores is None or cores.low != cores.high:
        raise InconclusiveError("the number of cores is not known")
    return int(cores.value)


def sweep(probe: Probe) -> None:
    device = probe.device
    if device.is_software:
        raise InconclusiveError("a CPU runs workgroups in turn, and shares only ordinary memory")
    cores, groups = _cores(probe.context), probe.filling_groups(WORKGROUP_SIZE, waves=1.5)
    counts: dict[int, int] = {}

    def count(sizes: Iterable[int]) -> None:
        points = {}
        for size in sorted(set(sizes) - set(counts)):
            job = shared_residency_job(WORKGROUP_SIZE, groups, size)
            job = job.pinned(device, usual_width(device), WORKGROUP_SIZE)
            points[size] = Point(job, "census", 1, _resident, shared_bytes=size, workgroups=groups)
        probe.run(points.values(), SCHEDULE)
        for size, point in points.items():
            most = max(_resident(each)["resident_workgroups"] for each in probe.rounds(point))
            counts[size] = round(most / cores)

    count([LIGHT_BYTES, *geometric(KIB, device.max_shared_bytes, 1, KIB)])
    while (step := _last_step(counts)) and step[1] - step[0] > KIB:
        below, width = step[0] // KIB, (step[1] - step[0]) // KIB
        count(KIB * (below + -(-width * part // SPLITS)) for part in range(1, SPLITS))


def _capacity(counts: dict[int, int]) -> Finding:
    held = max(size * count for size, count in counts.items())
    if (step := _last_step(counts)) is None:
        raise InconclusiveError(
            f"no use of it costs a workgroup: it holds {format_bytes(held)} or more, or is a cache"
        )
    meaning = "Shared memory that the driver let a core's workgroups hold together."
    return Finding(
        held, "B", held, max(held, counts[step[0]] * step[1]), meaning=meaning, plot=PLOT
    )


def _workgroups(counts: dict[int, int], size: int, launched: float) -> Finding:
    # With no step at all, every kernel may have held the most: see shared_use.comp.
    is_limit = counts[size] < LAUNCHED_SHARE * launched and _last_step(counts)
    meaning = (
        f"Workgroups of {WORKGROUP_SIZE} threads that a core holds, each with "
        f"{format_bytes(size)} of shared memory."
    )
    high = counts[size] if is_limit else None
    return Finding(counts[size], "workgroups", counts[size], high, meaning=meaning, plot=PLOT)


def read(table: pd.DataFrame, context: Context) -> Reading:
    rows, cores, reading = select(table, "census"), _cores(context), Reading()
    if rows.empty:
        raise InconclusiveError(NO_ROWS)
    # A disturbance only lowers a count.
    most = rows.groupby("shared_bytes")["resident_workgroups"].max() / cores
    counts = {int(size): round(count) for size, count in most.items()}
    curve = Series(f"{WORKGROUP_SIZE} threads each", list(counts), most.tolist())
    x = Axis("shared memory of a workgroup", "B", log=True)
    y = Axis("resident in a core", "workgroups", log=True)
    reading.plots.append(Curve(PLOT, "Resident workgroups against shared memory", x, y, [curve]))
    ends = {"workgroups_per_core": min(counts), "workgroups_at_most_shared": max(counts)}
    rises = any(before < after for before, after in pairwise(counts.values()))
    with attempt(reading, "shared_bytes_per_core", *ends):
        if 0 in counts.values() or (rises and (rows["flagged"] > 0).any()):
            raise InconclusiveError(f"the counts do not fall steadily, as if {DISTURBED}")
        if rises:
            reading.notes.append("Some larger uses allow more workgroups than smaller ones do.")
        for name, size in ends.items():
            reading.findings[name] = _workgroups(counts, size, rows["workgroups"].max() / cores)
        reading.findings["shared_bytes_per_core"] = _capacity(counts)
        reading.notes.append(DRIVERS_SHARE)
    return reading


ASPECTS = (
    Aspect(
        "SharedCapacity",
        "shared memory in a core, and the workgroups that its use leaves",
        sweep,
        read,
        needs=("Occupancy",),
        typical_seconds=0.4,
    ),
)
