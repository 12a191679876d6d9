"""How many cores are there?

A workgroup stays on one core. Workgroups large enough to keep a core busy alone take the same
time until each core has one, and twice as long with one more. The risers of that staircase lie
a core count apart, even where the first is hidden because one workgroup leaves its core half idle.
"""

from dataclasses import replace

import pandas as pd

from vkbench.probe import (
    Aspect,
    Axis,
    Context,
    Curve,
    InconclusiveError,
    Probe,
    Reading,
    Setting,
    Sweep,
    attempt,
    busy_job,
    climb,
    marker,
    points,
    read_period,
    select,
)

# On one core a second workgroup doubles the time. A CPU's threads may do so merely by queueing.
ONE_CORE_RATIO = 1.7
PLOT = "core_count"


def sweep(probe: Probe) -> None:
    size = min(1024, probe.device.max_workgroup_size)
    groups = Sweep(
        probe,
        "workgroups",
        "workgroups",
        lambda count: (replace(busy_job(size, count), target_ms=0.4, min_samples=3), 1),
        workgroup_size=size,
    )
    climb(groups, int(probe.context.settings["max_workgroups"]))


def read(table: pd.DataFrame, context: Context) -> Reading:
    curve = points(select(table, "workgroups"), "workgroups")
    reading = Reading()
    with attempt(reading, "cores"):
        meaning = "Cores that each run whole workgroups, independently of the others."
        cores = read_period(curve, "cores", meaning, PLOT)
        if cores.value == 1:
            # No staircase vouches for it: any device that runs workgroups in turn draws this line.
            if (select(table, "workgroups")["flagged"] > 0).any():
                raise InconclusiveError("workgroups ran one at a time while the device was shared")
            if context.device.is_software or curve.at(2) < ONE_CORE_RATIO * curve.at(1):
                raise InconclusiveError("time rises with every workgroup, in no steps to count")
            reading.notes.append(
                "Time grows with every workgroup: one core, or only one that was free to work."
            )
        reading.findings["cores"] = replace(cores, claim=context.device.stated_cores or None)
    reading.plots.append(
        Curve(
            PLOT,
            "Time against the number of workgroups",
            Axis("workgroups"),
            Axis("time for an iteration", "ns"),
            [curve.series("fp32 load")],
            marker("cores", reading.findings.get("cores")),
        )
    )
    return reading


ASPECTS = (
    Aspect(
        "CoreCount",
        "the number of cores",
        sweep,
        read,
        settings={"max_workgroups": Setting(2048, 2, 65535, "the most workgroups to try")},
    ),
)
