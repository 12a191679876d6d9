"""Divergence: what does a branch cost as the lanes of a warp split 2, 4 ... ways?

A warp runs its paths in turn, so the time doubles with the ways until each lane has its own. It
starts more slowly, since the uniform branch pays for choosing a path too. Each path has constants
of its own, or the compiler would merge them; a CPU's vector code may run them all regardless.
"""

import pandas as pd

from vkbench.model.device import DeviceInfo
from vkbench.probe import (
    FLOAT_ONE,
    Aspect,
    Axis,
    Checksum,
    Context,
    Curve,
    Dispatch,
    Job,
    Kernel,
    Point,
    Probe,
    Reading,
    Schedule,
    attempt,
    estimated,
    flagged_warning,
    points,
    select,
    time_estimate,
    usual_width,
)

PLOT = "divergence"
WAYS = (1, 2, 4, 8, 16, 32)
WORKGROUP_SIZE = 128
FMAS = 64  # on each path
SOFTWARE_FMAS = 8  # a CPU takes seconds to compile more
MAX_TURNS = 16_000  # a chain gains up to 1,024 in each, and fp32 is exact up to 2 ** 24
SCHEDULE = Schedule(3, 5, half_width=0.01, retakes=3)


def branch_job(device: DeviceInfo, groups: int, ways: int, fmas: int = FMAS) -> Job:
    proof = Checksum(WORKGROUP_SIZE * groups, lambda turns: turns)
    kernel = Kernel("branch", (WORKGROUP_SIZE, fmas))
    step = Dispatch(kernel, groups, (proof.buffer,), (ways, FLOAT_ONE, 0))
    job = Job(step, proof, max_iterations=MAX_TURNS, min_samples=3, max_seconds=0.0)
    return job.pinned(device, usual_width(device), WORKGROUP_SIZE)


def sweep(probe: Probe) -> None:
    groups = probe.filling_groups(WORKGROUP_SIZE)
    fmas = SOFTWARE_FMAS if probe.device.is_software else FMAS
    jobs = {ways: branch_job(probe.device, groups, ways, fmas) for ways in WAYS}
    probe.run([Point(job, "branch", ways=ways, fmas=fmas) for ways, job in jobs.items()], SCHEDULE)


def read(table: pd.DataFrame, context: Context) -> Reading:
    reading, uniform = Reading(), select(table, "branch", ways=1)
    uniform_ns = time_estimate(uniform)
    paths = f"paths of {uniform['fmas'].iloc[0]:.0f} FMAs"
    for ways in WAYS[1:]:
        name, rows = f"slowdown_{ways}_ways", select(table, "branch", ways=ways)
        with attempt(reading, name):
            reading.findings[name] = estimated(
                time_estimate(rows).over(uniform_ns),
                "×",
                f"The time when neighbouring threads take {ways} {paths}, over that of one path.",
                better="lower",
                plot=PLOT,
                warning=flagged_warning(rows) or flagged_warning(uniform),
            )
    curve = points(select(table, "branch"), "ways").series(paths)
    x, y = Axis("paths among neighbours", log=True), Axis("time for a turn", "ns", log=True)
    reading.plots.append(Curve(PLOT, "The cost of a divergent branch", x, y, [curve]))
    return reading


ASPECTS = (
    Aspect(
        "Divergence",
        "the cost of a branch on which the lanes of a warp differ",
        sweep,
        read,
        needs=("CoreCount",),
        typical_seconds=0.2,
    ),
)
