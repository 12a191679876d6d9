"""How many threads does a core hold at once?

Each workgroup of a light kernel signs in, lingers for a fixed time and signs out; the most that
were ever signed in together were resident. Several workgroup sizes are tried, since a limit on
workgroups can bind before the one on threads.
"""

import pandas as pd

from vkbench.aspects.aspect import Aspect, Context, InconclusiveError, Probe
from vkbench.aspects.census import count_resident
from vkbench.aspects.findings import attempt, exact
from vkbench.aspects.table import NO_ROWS, select
from vkbench.results.model import Finding, Reading
from vkbench.results.plots import Axis, Curve, Series

SIZES = (64, 128, 256, 512, 1024)
LIGHT_LIVE_VALUES = 4
PLOT = "occupancy"


def sweep(probe: Probe) -> None:
    for size in SIZES:
        if size <= probe.device.max_workgroup_size:
            count_resident(probe, size, LIGHT_LIVE_VALUES)


def read(table: pd.DataFrame, context: Context) -> Reading:
    census = select(table, "census")
    if census.empty:
        raise InconclusiveError(NO_ROWS)
    counts = census.groupby("workgroup_size")["resident_workgroups"].max()
    threads = counts * counts.index
    resident = int(threads.max())
    meaning = "Threads of a light kernel that the whole chip holds at once."
    reading = Reading({"resident_threads": exact(resident, "threads", meaning, plot=PLOT)})
    with attempt(reading, "threads_per_core"):
        cores = context.finding("CoreCount", "cores")
        if cores is None or not cores.low or not cores.high:
            raise InconclusiveError("the number of cores is not known")
        reading.findings["threads_per_core"] = Finding(
            round(resident / float(cores.value)),
            "threads",
            resident // cores.high,
            -(-resident // cores.low),
            meaning="Threads that one core holds at once, to hide latency with.",
            plot=PLOT,
        )
    reading.plots.append(
        Curve(
            PLOT,
            "Resident threads against workgroup size",
            Axis("workgroup size", "threads", log=True),
            Axis("resident on the chip", "threads"),
            [Series("light kernel", threads.index.tolist(), threads.tolist())],
        )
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
