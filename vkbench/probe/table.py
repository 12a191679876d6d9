"""From an aspect's table of raw samples to points and estimates."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from vkbench.analysis.statistics import estimate
from vkbench.model.estimate import Estimate
from vkbench.model.plots import Series
from vkbench.probe.aspect import InconclusiveError

Floats = NDArray[np.float64]
# With more of a curve missing than this, an edge may hide in the gap.
MAX_FLAGGED_SHARE = 0.3
CLEAR_FALL = 0.85  # from one point to the next
MAX_FALLING_SHARE = 0.15
SLOW_ROUND = 1.1  # times the fastest round of the same point
NO_ROWS = "the table has no rows for this sweep"
DISTURBED = "the device was throttled or shared for much of the sweep"


def select(table: pd.DataFrame, series: str, **equal: Any) -> pd.DataFrame:
    chosen = table["series"].to_numpy() == series
    for column, value in equal.items():
        chosen &= table[column].to_numpy() == value if column in table else False
    return table[chosen]


def ns_per_unit(rows: pd.DataFrame) -> Floats:
    """Each sample's time for one unit of its work."""
    time, base_time, count, base_count, work = (
        rows[name].to_numpy(float)
        for name in (
            "time_ns",
            "base_time_ns",
            "iterations",
            "base_iterations",
            "work_per_iteration",
        )
    )
    return np.asarray((time - base_time) / ((count - base_count) * work), np.float64)


def without_slow_rounds(rows: pd.DataFrame, x: str) -> pd.DataFrame:
    """The median of two rounds follows a disturbed one, and a disturbance only ever slows."""
    if rows.empty:
        return rows
    times = pd.Series(ns_per_unit(rows), rows.index)
    rounds = times.groupby(rows["measurement"]).transform("median")
    fastest = rounds.groupby([rows[x], rows["flagged"]]).transform("min")
    return rows[rounds <= SLOW_ROUND * fastest]


def time_estimate(rows: pd.DataFrame) -> Estimate:
    """Nanoseconds for a unit of work, each measurement among the rows being a round.

    Where the device ran slow the truth may be that much faster, and the interval says so.
    """
    if rows.empty:
        raise InconclusiveError(NO_ROWS)
    clean = rows[rows["flagged"] == 0]
    rows = clean if len(clean) else rows
    times, rounds = ns_per_unit(rows), rows["measurement"].to_numpy()
    found = estimate([times[rounds == number].tolist() for number in np.unique(rounds)])
    slowdown = float(rows["slowdown"].median())
    return replace(found, low=min(found.low, found.value / slowdown))


def rate_estimate(rows: pd.DataFrame) -> Estimate:
    """Units of work in a nanosecond: GB/s for bytes, GFLOP/s for operations."""
    return time_estimate(rows).inverted()


@dataclass(frozen=True)
class Points:
    """A curve: the median at each x, in rising order."""

    x: Floats
    y: Floats
    error: Floats  # relative standard error; 0 where there was one sample
    flagged: NDArray[np.bool_]
    samples_x: Floats
    samples_y: Floats

    def __len__(self) -> int:
        return len(self.x)

    @property
    def known_error(self) -> Floats | None:
        return self.error if self.error.any() else None

    def where(self, keep: NDArray[np.bool_]) -> "Points":
        cut = {item.name: getattr(self, item.name)[keep] for item in fields(self)[:4]}
        return replace(self, **cut)

    def unflagged(self) -> "Points":
        return self.where(~self.flagged)

    def trusted(self) -> "Points":
        """The points that an edge may rest on."""
        if not len(self):
            raise InconclusiveError(NO_ROWS)
        if self.flagged.mean() > MAX_FLAGGED_SHARE:
            raise InconclusiveError(DISTURBED)
        return self.unflagged()

    def rising(self) -> "Points":
        """The trusted points of a curve that cannot fall, unless noise makes it fall too often."""
        trusted = self.trusted()
        falls = trusted.y[1:] < CLEAR_FALL * trusted.y[:-1]
        if falls.sum() > max(2, MAX_FALLING_SHARE * len(falls)):
            raise InconclusiveError("times jump up and down too much for any step to be trusted")
        return trusted

    def at(self, x: float) -> float:
        return float(self.y[np.abs(self.x - x).argmin()])

    def series(self, label: str, **extras: Any) -> Series:
        x, y, flagged = self.x.tolist(), self.y.tolist(), self.flagged.tolist()
        samples = self.samples_x.tolist(), self.samples_y.tolist()
        return Series(label, x, y, flagged, *samples, **extras)


def points(rows: pd.DataFrame, x: str, *, rate: bool = False) -> Points:
    """Time for a unit of work, or its inverse, against a column. Clean samples are preferred."""
    if rows.empty:
        none = np.empty(0)
        return Points(none, none, none, np.empty(0, bool), none, none)
    times = ns_per_unit(rows)
    frame = pd.DataFrame(
        {
            "x": rows[x].to_numpy(float),
            "y": 1 / times if rate else times,
            "flagged": rows["flagged"].to_numpy(float) > 0,
        }
    )
    used = frame[frame["flagged"] == frame.groupby("x")["flagged"].transform("min")]
    groups = used.groupby("x")
    middle = groups["y"].median()
    deviation = (used["y"] / used["x"].map(middle) - 1).abs().groupby(used["x"]).median()
    # 1.86: from a median absolute deviation to the standard error of a median, less the root.
    error = 1.86 * deviation / np.sqrt(groups.size())
    return Points(
        middle.index.to_numpy(float),
        middle.to_numpy(float),
        np.where(groups.size() > 1, np.maximum(error, 1e-4), 0.0),
        groups["flagged"].min().to_numpy(bool),
        frame["x"].to_numpy(),
        frame["y"].to_numpy(),
    )


def remarks(table: pd.DataFrame, series: str) -> list[str]:
    rows = select(table, series)
    return [str(text) for text in rows["note"]] if len(rows) else []
