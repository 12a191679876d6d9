"""How many threads does a core hold at once?

Each workgroup of a light kernel signs in, lingers for a fixed time and signs out; the most that
were ever signed in together were resident. Several workgroup sizes are tried, since a limit on
workgroups can bind before the one on threads. A core's slots hold waves, so each wave width has
its own count.
"""

from collections.abc import Sequence

import pandas as pd

from vkbench.aspects import by_width
from vkbench.kernels.registers import residency_job
from vkbench.probe import (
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
    largest_workgroup,
    select,
)

SIZES = (64, 128, 256, 512, 1024)
LIGHT_LIVE_VALUES = 4
PLOT = "occupancy"
RESIDENT = "census"  # the series of resident counts, as saved tables name it
MAX_THREADS = 1 << 22


def _resident(taken: Measurement) -> dict[str, int]:
    return {"resident_workgroups": max(count for (count,) in taken.observed)}


def count_resident(probe: Probe, kernels: Sequence[tuple[int, int]], width: int = 0) -> list[int]:
    """Workgroups on the chip at once, for each (workgroup size, live values).

    In waves of this width, if one is given.
    """
    grids = {kernel: probe.filling_groups(kernel[0], waves=1.5) for kernel in kernels}
    points: dict[tuple[int, int], Point] = {}
    while pending := [each for each in grids if each not in points]:
        jobs = [residency_job(size, grids[size, live], live) for size, live in pending]
        if width:
            jobs = [
                job.pinned(probe.device, width, size)
                for job, (size, _) in zip(jobs, pending, strict=True)
            ]
        for (size, live), job, first in zip(pending, jobs, probe.try_out_each(jobs), strict=True):
            groups = grids[size, live]
            # Close to all of them, the count may be of what was launched and not of what fits.
            if _resident(first)["resident_workgroups"] >= 0.8 * groups:
                grids[size, live] = _doubled(probe, size, groups)
                continue
            params = {"workgroup_size": size, "live_values": live, "workgroups": groups}
            point = Point(job, RESIDENT, 1, _resident, **params, **by_width.width_column(width))
            probe.samples.add(point.label, first, **_resident(first))
            points[size, live] = point
    probe.run(points.values(), Schedule(2))
    return [
        max(_resident(each)["resident_workgroups"] for each in probe.rounds(points[kernel]))
        for kernel in kernels
    ]


def _doubled(probe: Probe, workgroup_size: int, groups: int) -> int:
    most = min(probe.device.max_workgroup_count[0], MAX_THREADS // workgroup_size)
    if groups >= most:
        raise InconclusiveError("every workgroup that could be launched was resident at once")
    return min(most, 2 * groups)


def sweep(probe: Probe) -> None:
    for width in by_width.widths_to_try(probe.device):
        sizes = [each for each in SIZES if width <= each <= largest_workgroup(probe.device, width)]
        count_resident(probe, [(size, LIGHT_LIVE_VALUES) for size in sizes], width)


def read(table: pd.DataFrame, context: Context) -> Reading:
    resident_rows, series = select(table, RESIDENT), []
    if resident_rows.empty:
        raise InconclusiveError(NO_ROWS)

    def read_width(rows: pd.DataFrame, width: int) -> Reading:
        counts = rows.groupby("workgroup_size")["resident_workgroups"].max()
        label = by_width.width_label("light kernel", width)
        series.append(Series(label, counts.index.tolist(), (counts * counts.index).tolist()))
        return _read_counts(counts, context)

    reading = by_width.read_each_width(resident_rows, context.device, read_width)
    reading.plots.append(
        Curve(
            PLOT,
            "Resident threads against workgroup size",
            Axis("workgroup size", "threads", log=True),
            Axis("resident on the chip", "threads"),
            series,
        )
    )
    return reading


def _read_counts(counts: pd.Series, context: Context) -> Reading:
    threads = counts * counts.index
    resident = int(threads.max())
    meaning = "Threads of a light kernel that the whole chip holds at once."
    # A disturbance only lowers a count, so the top must show a limit: on threads, or on workgroups.
    is_limit = (threads == resident).sum() > 1 or counts[threads.idxmax()] == counts.max() > 1
    # On a CPU, a thread that another program holds up looks like either limit.
    most = resident if is_limit and not context.device.is_software else None
    found = Finding(resident, "threads", resident, most, meaning=meaning, plot=PLOT)
    reading = Reading({"resident_threads": found})
    with attempt(reading, "threads_per_core"):
        cores = context.finding("CoreCount", "cores")
        if cores is None or not cores.low or not cores.high:
            raise InconclusiveError("the number of cores is not known")
        reading.findings["threads_per_core"] = Finding(
            round(resident / float(cores.value)),
            "threads",
            resident // cores.high,
            most and -(-most // cores.low),
            meaning="Threads that one core holds at once, to hide latency with.",
            plot=PLOT,
        )
    return reading


ASPECTS = (
    Aspect(
        "Occupancy",
        "threads resident in a core",
        sweep,
        read,
        needs=("CoreCount",),
        typical_seconds=0.4,
    ),
)
