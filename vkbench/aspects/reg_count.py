"""How many registers has a thread, and do a core's threads draw them from one pool?

The time to update one of N live values is flat until they no longer fit and spill to memory.
Then resident workgroups are counted against N: from a pool, fewer registers each mean more
workgroups. Each N costs a compilation, so both are searched, not scanned. The counts are of live
values; the loop itself holds a few registers more.

Where the device has several wave widths, the narrowest is required: it has the most registers for
a thread. Intel's compiler would narrow the waves as N grows, which would pass for a pool.
"""

from statistics import median

import pandas as pd

from vkbench.analysis.changepoints import first_step
from vkbench.aspects import by_width
from vkbench.aspects.occupancy import count_resident
from vkbench.aspects.register_file import LOOP_REGISTERS, read_register_file
from vkbench.kernels.listings import registers_used
from vkbench.kernels.registers import MAX_LIVE_VALUES, residency_job, update_job
from vkbench.model.device import DeviceInfo
from vkbench.probe import (
    ONCE,
    Aspect,
    Axis,
    Context,
    Curve,
    Dispatch,
    Finding,
    InconclusiveError,
    Job,
    Point,
    Points,
    Probe,
    Reading,
    Setting,
    Sweep,
    attempt,
    bisect,
    exact,
    geometric,
    marker,
    points,
    select,
    sensitivity,
    wave_widths,
)

GROUP_SIZE = 128  # small enough that no compiler need hold registers back for it
MIN_LIVE_VALUES = 8  # fewer are bound by an FMA's latency
CHEAP_LIVE_VALUES = 48  # these compile quickly even past a spill, so they share requests
RAMP_POINTS = 3  # that must all be slow, to show a spill with no step
GRID_LOADS = (0.5, 1, 2, 4, 8)  # workgroups, as multiples of those resident at full use
PLOT = "register_spill"


def _pinned(job: Job, device: DeviceInfo) -> Job:
    return job.pinned(device, _width(device), GROUP_SIZE)


def _width(device: DeviceInfo) -> int:
    return min(wave_widths(device), default=0)


def spill_job(device: DeviceInfo, live: int) -> Job:
    return _pinned(update_job(GROUP_SIZE, live), device)


def sweep(probe: Probe) -> None:
    settings = probe.context.settings
    sizes = geometric(settings["min_registers"], settings["max_registers"], 2)
    spill = Sweep(probe, "spill", "live_values", lambda live: (spill_job(probe.device, live), live))
    fitting, min_step = sizes[:1], settings["sensitivity"]
    spill.look_at(each for each in sizes if each <= CHEAP_LIVE_VALUES)
    for live in sizes[1:]:
        usual = median(map(spill.time, fitting[-3:]))
        if spill.exceeds(live, usual * (1 + 2 * min_step)):
            below = max(each for each in fitting if spill.time(each) <= usual * (1 + min_step))
            first = spill.first_above([live], below, usual * (1 + min_step)) or live
            # The reader wants a last point that is well past the spill.
            is_near = live <= first + 4 or spill.time(live) < usual * (1 + 3 * min_step)
            closer = [max(below, first - 5), first + 2, *[live + live // 8] * is_near]
            spill.cover(min(each, MAX_LIVE_VALUES) for each in closer)
            _count_residency(probe, [each for each in fitting if each < first], first - 1)
            return
        fitting.append(live)
    spill.cover([])


def _count_residency(probe: Probe, sizes: list[int], most: int) -> None:
    # Half of what a thread may have, once the loop's own registers are taken off.
    half = max(1, most // 2 - min(LOOP_REGISTERS, most // 8))

    def count(*lives: int) -> list[int]:
        return count_resident(probe, [(GROUP_SIZE, live) for live in lives], _width(probe.device))

    lives = sorted({*sizes, half, most})
    resident = dict(zip(lives, count(*lives), strict=True))
    probe.add_row("use", live_values=most, half_live_values=half)
    full = max(resident.values())
    last_full = max(live for live, held in resident.items() if held == full)
    if last_full < most:
        bisect(
            last_full,
            min(live for live in resident if live > last_full),
            lambda live: count(live)[0] < full,
        )
    limit = probe.device.max_workgroup_count[0]
    grids = dict.fromkeys(min(max(1, int(load * resident[most])), limit) for load in GRID_LOADS)
    waves = [
        Point(
            _pinned(residency_job(GROUP_SIZE, groups, live), probe.device),
            "waves",
            live_values=live,
            workgroups=groups,
        )
        for live in sorted({sizes[0], half, most})
        for groups in grids
    ]
    probe.run([] if probe.quick else waves, ONCE)
    step = spill_job(probe.device, most).with_iterations(1)
    if isinstance(step, Dispatch):
        for name, value in probe.bench.statistics(step).items():
            probe.add_row("statistics", live_values=most, note=name, statistic=float(value))


def read(table: pd.DataFrame, context: Context) -> Reading:
    curve = points(select(table, "spill"), "live_values")
    reading = Reading()
    with attempt(reading, "registers_per_thread", "register_file", "registers_per_core"):
        reading.findings["registers_per_thread"] = _per_thread(curve, context)
        read_register_file(table, context, reading)
    if by_width.COLUMN in table and len(widths := table[by_width.COLUMN].dropna()):
        reading.notes.append(f"Counted in waves of {widths.iloc[0]:.0f}, the device's narrowest.")
    _read_statistics(select(table, "statistics"), reading)
    spill = Curve(
        PLOT,
        "Time to update a value against the number of live values",
        Axis("live values"),
        Axis("time for an update", "ns", log=True),
        [curve.series("one workgroup")],
        marker("registers", reading.findings.get("registers_per_thread")),
    )
    reading.plots.insert(0, spill)
    return reading


def _per_thread(curve: Points, context: Context) -> Finding:
    if context.device.is_software:
        raise InconclusiveError("a CPU runs threads in turn, and keeps their values in its cache")
    trusted = curve.rising()
    trusted = trusted.where(trusted.x >= MIN_LIVE_VALUES)
    min_step = context.settings["sensitivity"]
    # The first values to spill cost little, and a compiler's choices can cost as much. So a step
    # must grow to twice the size to prove a spill, which is then traced back to where it began.
    step = first_step(trusted.x, trusted.y, trusted.known_error, min_step=min_step)
    foot = (step.low, step.before) if step else _foot_of_ramp(trusted, min_step)
    if foot is None or trusted.y[-1] < foot[1] * (1 + 2 * min_step):
        raise InconclusiveError(f"no spill shows with up to {curve.x[-1]:.0f} live values")
    before = trusted.where((trusted.x <= foot[0]) & (trusted.x >= foot[0] / 3))
    lowest = float(before.y.min())
    # The search crowds its points onto the rise, so those must not set the level.
    level = median(before.y[: max(1, len(before) // 2)])
    most = int(before.x[before.y <= level * (1 + min_step)][-1])
    return Finding(
        most,
        "registers",
        int(before.x[before.y <= lowest * (1 + min_step / 3)][-1]),
        max(int(trusted.x[trusted.x > most][0]) - 1, most + LOOP_REGISTERS),
        meaning="32-bit values that a thread can keep live before they spill to memory.",
        plot=PLOT,
        confidence=step.confidence if step else None,
    )


def _foot_of_ramp(curve: Points, min_step: float) -> tuple[float, float] | None:
    """Where a spill is cheap, no one value makes a step. The last size before it, and its time."""
    if len(curve) < 2 * RAMP_POINTS:
        return None
    level = float(median(curve.y[: len(curve) // 2]))
    foot = int((curve.y <= level * (1 + min_step)).nonzero()[0][-1])
    return (curve.x[foot], level) if len(curve) - foot > RAMP_POINTS else None


def _read_statistics(rows: pd.DataFrame, reading: Reading) -> None:
    if rows.empty:
        return
    live = int(rows["live_values"].iloc[0])
    said = dict(zip(rows["note"], rows["statistic"], strict=True))
    listed = ", ".join(f"{name} {value:g}" for name, value in said.items())
    reading.notes.append(f"The driver's statistics for {live} live values: {listed}.")
    if (used := registers_used(said)) is not None:
        meaning = f"Registers that the driver says it gave the kernel with {live} live values."
        reading.findings["driver_registers"] = exact(used, "registers", meaning, source="driver")


ASPECTS = (
    Aspect(
        "RegCount",
        "registers for a thread and in a core; pooled or dedicated",
        sweep,
        read,
        needs=("CoreCount",),
        settings={
            "sensitivity": sensitivity(0.25),
            "min_registers": Setting(12, 1, MAX_LIVE_VALUES, "the fewest live values to try"),
            "max_registers": Setting(512, 8, MAX_LIVE_VALUES, "the most live values to try"),
        },
        typical_seconds=4,
    ),
)
