"""Reads the slices of `Sustain`: each load's peak, when it was lost, and the rate that lasted."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from vkbench.analysis.estimator import ASSUMED_HALF_WIDTH
from vkbench.probe import (
    DISTURBED,
    NO_ROWS,
    Axis,
    Context,
    Curve,
    Estimate,
    Finding,
    InconclusiveError,
    Reading,
    Series,
    attempt,
    estimated,
    marker,
    rate_estimate,
    select,
)

PLOT = "sustain_rate"
STILL_WARM = "still warm"
KEPT = 0.95  # of the peak; under this the GPU has throttled
REACHED = 0.98
LOADS = {
    "compute": ("gflops", "GFLOP/s"),
    "memory": ("gbps", "GB/s"),
    "mixed": ("gflops", "GFLOP/s"),
}
SENSORS = {
    "clock_mhz": ("clock", "MHz"),
    "temperature_c": ("temperature", "°C"),
    "power_w": ("power", "W"),
}
WINDOW_SLICES = 3  # or a fiftieth of all, if that is more: one slow slice is no throttling
BLOCKS = 5


def _mean_rate(rows: pd.DataFrame) -> Estimate:
    """Work over time, in blocks that serve as rounds. A median would miss a sawtooth."""
    blocks = rows.groupby(np.arange(len(rows)) * min(BLOCKS, len(rows)) // len(rows))
    sums = blocks[["iterations", "time_ns", "base_time_ns"]].sum()
    return rate_estimate(blocks.first().assign(**sums))


def _rates(rows: pd.DataFrame) -> pd.Series:
    return (
        rows["iterations"] * rows["work_per_iteration"] / (rows["time_ns"] - rows["base_time_ns"])
    )


def _onset(rows: pd.DataFrame, shares: pd.Series, width: int, lasting: Estimate) -> Finding:
    """`shares` are of the peak, each for the window of slices that ends at its row."""
    meaning = f"The time under this load until the rate fell below {KEPT:.0%} of its peak."
    after_rise = shares.loc[(shares >= REACHED).idxmax() :]
    if (after_rise >= KEPT).all():
        held = float(rows["end_seconds"].max())
        return Finding(held, "s", held, None, meaning=meaning, better="higher", basis="bound")
    if lasting.high >= KEPT:
        raise InconclusiveError("the rate dipped, but was not clearly lower at the end")
    last = (after_rise < KEPT).idxmax()
    window = rows.loc[last - width + 1 : last]
    low, high = float(window["start_seconds"].min()), float(window["end_seconds"].max())
    return Finding((low + high) / 2, "s", low, high, meaning=meaning, better="higher", basis="edge")


def _sensed(load: str, rows: pd.DataFrame) -> Iterator[tuple[str, Finding]]:
    for column, (what, unit) in SENSORS.items():
        if column in rows and len(values := rows[column].dropna()):
            meaning = f"The {what} in the last quarter of the {load} load."
            mean, low, high = map(float, values.agg(["mean", "min", "max"]))
            found = Finding(mean, unit, low, high, "driver", meaning, plot=f"sustain_{what}")
            yield f"{load}_{column}", found


def _read_load(load: str, table: pd.DataFrame, context: Context, reading: Reading) -> Series:
    rows, (suffix, unit) = select(table, load).reset_index(drop=True), LOADS[load]
    width = max(WINDOW_SLICES, len(rows) // 50)
    if len(rows) < 2 * width:
        raise InconclusiveError("it was held too briefly" if len(rows) else NO_ROWS)
    windows = _rates(rows).rolling(width).median().dropna()
    best, ending = windows.idxmax(), rows.tail(max(width, len(rows) // 4))
    peak, lasting = _mean_rate(rows.loc[best - width + 1 : best]), _mean_rate(ending)
    share = lasting.over(peak)

    def rate(found: Estimate, its_unit: str, meaning: str, most: float = math.inf) -> Finding:
        """The blocks of one hold share its starting temperature, as a rerun would not."""
        once = found.widened(ASSUMED_HALF_WIDTH)
        value, low, high = (min(each, most) for each in (once.value, once.low, once.high))
        return estimated(Estimate(value, low, high), its_unit, meaning, better="higher")

    # No spell beats the best, though noise in the two means can make it seem to.
    percent = rate(share.scaled(100), "%", "That, as a share of the best.", most=100.0)
    found = {
        f"{load}_peak_{suffix}": rate(peak, unit, f"The best spell of the {load} load."),
        f"{load}_sustained_{suffix}": rate(lasting, unit, "Its mean rate in the last quarter."),
        f"{load}_sustained_percent": percent,
    }
    with attempt(reading, name := f"{load}_throttle_seconds"):
        onset = _onset(rows, windows / windows.max(), width, share)
        # The look at whether it had cooled warmed it again.
        warmed_seconds = max(select(table, f"before {load}")["end_seconds"], default=0.0)
        found[name] = replace(onset, high=onset.high and onset.high + warmed_seconds)
    warning = None
    if (rows["flagged"] > 0).any():
        warning = f"{DISTURBED.capitalize()}."
    elif context.device.is_software:
        warning = "A CPU's rate also follows whatever else it runs."
    elif len(select(table, STILL_WARM, load=load)):
        warning = "The GPU was still warm from an earlier load; a cool one may do better."
    reading.findings.update({k: replace(it, plot=PLOT, warning=warning) for k, it in found.items()})
    reading.findings.update(_sensed(load, ending))
    busy = rows["time_ns"].sum() / 1e9 / rows["end_seconds"].max()
    reading.notes.append(f"The {load} load kept the GPU busy for {busy:.0%} of its time.")
    return Series(load, rows["end_seconds"].tolist(), (100 * _rates(rows) / peak.value).tolist())


def read(table: pd.DataFrame, context: Context) -> Reading:
    reading, shares, x = Reading(), [], Axis("time under load", "s")
    for load in LOADS:
        with attempt(reading, f"{load}_sustained_percent", f"{load}_throttle_seconds"):
            shares.append(_read_load(load, table, context, reading))
    if not shares:
        return reading
    onsets = {load: reading.findings.get(f"{load}_throttle_seconds") for load in LOADS}
    marks = [m for load, it in onsets.items() if it and it.high for m in marker(load, it)]
    y = Axis("share of the peak", "%")
    reading.plots.append(Curve(PLOT, "The rate under a steady load", x, y, shares, marks))
    for column, (what, unit) in SENSORS.items():
        sensed = table.dropna(subset=column) if column in table else table[:0]
        series = [
            Series(load, rows["end_seconds"].tolist(), rows[column].tolist())
            for load in LOADS
            if len(rows := select(sensed, load))
        ]
        if series:
            title = f"The {what} under a steady load"
            reading.plots.append(Curve(f"sustain_{what}", title, x, Axis(what, unit), series))
        else:
            reading.notes.append(f"No sensor gave the {what}.")
    return reading
