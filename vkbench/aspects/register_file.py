"""Reads the register file from how many workgroups are resident at each register use."""

import pandas as pd

from vkbench.analysis.changepoints import first_step
from vkbench.aspects.occupancy import RESIDENT
from vkbench.probe import (
    Axis,
    Context,
    Curve,
    Finding,
    Grid,
    InconclusiveError,
    Reading,
    Series,
    attempt,
    exact,
    marker,
    points,
    select,
)

LOOP_REGISTERS = 8  # at most, for the counter, the operands and an address
ALLOCATION_GRAIN = 8  # registers are handed out in blocks of up to this many
POOLED_RATIO = 1.3  # half the use gives twice the workgroups, less what rounding loses
LIGHT_LIVE_VALUES = 24  # with more, some GPUs have already lost threads
PLOT = "register_occupancy"


def read_register_file(table: pd.DataFrame, context: Context, reading: Reading) -> None:
    use, waves = select(table, "use"), select(table, "waves")
    resident_rows = select(table, RESIDENT)
    if len(use) and len(resident_rows):
        counts = resident_rows.groupby("live_values")["resident_workgroups"].max()
        uses = [use[name].iloc[0] for name in ("live_values", "half_live_values")]
        if not all(live in counts.index for live in uses):
            raise InconclusiveError("the table lacks the count at full or at half use")
        full, half = (int(counts[live]) for live in uses)
        if half < full:
            raise InconclusiveError("more registers gave more workgroups, so the counts are noise")
        threads = counts * resident_rows["workgroup_size"].iloc[0]
        _read_kind(full, half, PLOT, reading)
        _read_full_occupancy(threads, reading)
        with attempt(reading, "registers_per_core"):
            _read_size(threads, int(resident_rows["workgroup_size"].iloc[0]), context, reading)
    elif len(waves) and use.empty:
        _read_kind(*_resident_from_timing(waves), "register_waves", reading)
        reading.unknown["registers_per_core"] = "the table does not say how many threads were held"
    else:
        raise InconclusiveError("the table has no count of concurrent workgroups")
    if len(waves):
        reading.plots.append(_waves_grid(waves))


def _resident_from_timing(waves: pd.DataFrame) -> tuple[int, int]:
    """ArchProbe's way: the time doubles with the first workgroup that has to wait for a place."""
    counts = []
    for _, rows in sorted(waves.groupby("live_values"), key=lambda pair: -pair[0]):
        curve = points(rows, "workgroups").trusted()
        if step := first_step(curve.x, curve.y, curve.known_error, min_step=0.3):
            counts.append(int(step.low))
    if len(counts) < 2:
        raise InconclusiveError("time never steps up with the number of workgroups")
    return counts[0], counts[1]


def _read_kind(full: int, half: int, plot: str, reading: Reading) -> None:
    for name, count in (("full", full), ("half", half)):
        meaning = f"Test workgroups resident at once at {name} use of a thread's registers."
        reading.findings[f"workgroups_at_{name}_use"] = exact(
            count, "workgroups", meaning, plot=plot
        )
    if half >= POOLED_RATIO * full:
        meaning = "A core's threads share one file, so fewer registers each allow more threads."
        reading.findings["register_file"] = Finding("pooled", "", meaning=meaning, plot=plot)
    elif half == full:
        meaning = "Register use does not change how many threads are resident."
        reading.findings["register_file"] = Finding("dedicated", "", meaning=meaning, plot=plot)
    else:
        reading.unknown["register_file"] = (
            f"{full} workgroups at full use and {half} at half fit neither a pool nor fixed shares"
        )


def _read_full_occupancy(threads: pd.Series, reading: Reading) -> None:
    last = int(threads.index[threads == threads.max()].max())
    later = threads.index[threads.index > last]
    dips = threads[(threads.index < last) & (threads < threads.max())]
    safe = last
    if len(dips):
        safe = int(max(threads.index[threads.index < dips.index[0]], default=0))
        where = ", ".join(f"{live:.0f}" for live in dips.index)
        reading.notes.append(
            f"Occupancy is full at {last} live values, but as low as "
            f"{dips.min() / threads.max():.0%} with fewer ({where}): a compiler may take more "
            "registers than a kernel needs. Check your own kernel's count."
        )
    full = Finding(
        last,
        "registers",
        safe or None,
        (int(later.min()) - 1 if len(later) else last) + LOOP_REGISTERS,
        meaning="The most live values with which a core was seen to hold all the threads it can.",
        plot=PLOT,
    )
    if threads.index.min() <= LIGHT_LIVE_VALUES:
        reading.findings["full_occupancy_registers"] = full
    else:
        reading.unknown["full_occupancy_registers"] = "no light kernel was counted to compare with"
    reading.plots.append(
        Curve(
            PLOT,
            "Resident threads against register use",
            Axis("live values"),
            Axis("resident on the chip", "threads"),
            [Series("register kernel", threads.index.tolist(), threads.tolist())],
            marker("full occupancy", reading.findings.get("full_occupancy_registers")),
        )
    )


def _read_size(threads: pd.Series, group_size: int, context: Context, reading: Reading) -> None:
    cores = context.finding("CoreCount", "cores")
    if cores is None or cores.low != cores.high:
        raise InconclusiveError("the number of cores is not known")
    per_core = threads / float(cores.value)
    held = round((per_core * threads.index).max())
    # Wherever registers were the limit, one more workgroup did not fit.
    allotted = threads.index + LOOP_REGISTERS + ALLOCATION_GRAIN
    # A compiler is free with registers while it has plenty, so only heavy use bounds the file.
    heavy = threads.index >= threads.index.max() / 4
    refused = ((per_core + group_size) * allotted)[(threads < threads.max()) & heavy]
    high = refused.min() if len(refused) else (per_core * allotted).max()
    reading.findings["registers_per_core"] = Finding(
        held,
        "registers",
        held,
        max(held, round(high)),
        "derived",
        "The most 32-bit values that one core's resident threads held together.",
        plot=PLOT,
    )


def _waves_grid(waves: pd.DataFrame) -> Grid:
    curves = {live: points(rows, "workgroups") for live, rows in waves.groupby("live_values")}
    cells = pd.DataFrame({live: pd.Series(c.y / c.y[0], c.x) for live, c in curves.items()}).T
    return Grid(
        "register_waves",
        "Time against workgroups and register use",
        Axis("workgroups"),
        Axis("live values"),
        Axis("time, relative to the fewest workgroups"),
        cells.columns.tolist(),
        cells.index.tolist(),
        cells.to_numpy().tolist(),
    )
