"""How many threads does a core hold at once?

Each workgroup of a light kernel signs in, lingers for a fixed time and signs out; the most that
were ever signed in together were resident. Several workgroup sizes are tried, since a limit on
workgroups can bind before the one on threads. A core's slots hold waves, so each wave width has
its own count.
"""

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


def count_resident(probe: Probe, workgroup_size: int, live_values: int, width: int = 0) -> int:
    """Workgroups on the chip at once, in waves of this width if one is given."""
    groups = probe.filling_groups(workgroup_size, waves=1.5)
    most = min(probe.device.max_workgroup_count[0], MAX_THREADS // workgroup_size)
    while True:
        job = residency_job(workgroup_size, groups, live_values)
        job = job.pinned(probe.device, width, workgroup_size) if width else job
        first = probe.try_out(job)
        # Close to all of them, the count may be of what was launched and not of what fits.
        if _resident(first)["resident_workgroups"] < 0.8 * groups:
            break
        if groups >= most:
            raise InconclusiveError("every workgroup that could be launched was resident at once")
        groups = min(most, 2 * groups)
    params = {"workgroup_size": workgroup_size, "live_values": live_values, "workgroups": groups}
    point = Point(job, RESIDENT, 1, _resident, **params, **by_width.width_column(width))
    probe.samples.add(point.label, first, **_resident(first))
    probe.run([point], Schedule(2))
    return max(_resident(each)["resident_workgroups"] for each in probe.rounds(point))


def sweep(probe: Probe) -> None:
    for width in by_width.widths_to_try(probe.device):
        for size in SIZES:
            if width <= size <= largest_workgroup(probe.device, width):
                count_resident(probe, size, LIGHT_LIVE_VALUES, width)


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
    most = resident if is_limit else None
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
