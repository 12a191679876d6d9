"""From an aspect's table of raw samples to points and estimates."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from vkbench.analysis.estimator import ASSUMED_HALF_WIDTH, estimate, standard_error
from vkbench.model.estimate import Estimate
from vkbench.model.plots import Series
from vkbench.model.samples import Measurement, Sample
from vkbench.probe.aspect import InconclusiveError

Floats = NDArray[np.float64]
# With more of a curve missing than this, an edge may hide in the gap.
MAX_FLAGGED_SHARE = 0.3
CLEAR_FALL = 0.85  # from one point to the next
MAX_FALLING_SHARE = 0.15
_SAMPLE = ("iterations", "time_ns", "base_iterations", "base_time_ns")
NO_ROWS = "the table has no rows for this sweep"
DISTURBED = "the device was throttled or shared for much of the sweep"


def select(table: pd.DataFrame, series: str, **equal: Any) -> pd.DataFrame:
    chosen = table["series"].to_numpy() == series
    for column, value in equal.items():
        chosen &= table[column].to_numpy() == value if column in table else False
    return table[chosen]


def rounds_by(rows: pd.DataFrame, *columns: str) -> dict[tuple[Any, ...], list[Measurement]]:
    """The rounds at each value of these columns. An iteration is here one unit of work."""
    found: dict[tuple[Any, ...], dict[float, list[Any]]] = {}
    names = [*columns, "measurement", *_SAMPLE, "work_per_iteration", "slowdown", "flagged"]
    if not len(rows):
        return {}
    wander = rows["wander"].fillna(0).tolist() if "wander" in rows else [0.0] * len(rows)
    for row in zip(*(rows[name].tolist() for name in names), wander, strict=True):
        point, (number, *sample) = row[: len(columns)], row[len(columns) :]
        found.setdefault(point, {}).setdefault(number, []).append(sample)
    return {point: list(map(_measurement, found[point].values())) for point in sorted(found)}


def _measurement(rows: list[Any]) -> Measurement:
    samples = tuple(
        Sample(count * work, time_ns, base_count * work, base_time_ns)
        for count, time_ns, base_count, base_time_ns, work, *_ in rows
    )
    *_, slowdown, flagged, wander = rows[0]
    return Measurement(samples, "native", slowdown=slowdown, flagged=flagged > 0, wander=wander)


def time_estimate(rows: pd.DataFrame) -> Estimate:
    """Nanoseconds for a unit of work, each measurement among the rows being a round."""
    if rows.empty:
        raise InconclusiveError(NO_ROWS)
    margin = imported_margin(rows)
    found = estimate(rounds_by(rows)[()], max(ASSUMED_HALF_WIDTH, margin))
    from_scatter = found.basis == "assumed" and margin > ASSUMED_HALF_WIDTH
    return replace(found, basis="scatter") if from_scatter else found


def imported_margin(rows: pd.DataFrame) -> float:
    """The share by which a row may be off, by the scatter of the table it was imported from."""
    return float(rows["margin"].max()) if "margin" in rows and rows["margin"].any() else 0.0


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
    by_x = {
        at: rounds
        for (at,), rounds in rounds_by(rows[rows[x].notna()] if len(rows) else rows, x).items()
    }
    times = np.array([estimate(rounds).value for rounds in by_x.values()], float)
    samples = [
        (at, sample.ns_per_iteration)
        for at, rounds in by_x.items()
        for taken in rounds
        for sample in taken.samples
    ]
    samples_x, samples_y = np.array(samples, float).reshape(-1, 2).T
    return Points(
        np.array(list(by_x), float),
        1 / times if rate else times,
        np.array(list(map(standard_error, by_x.values(), times)), float),
        np.array([all(each.flagged for each in rounds) for rounds in by_x.values()], bool),
        samples_x,
        1 / samples_y if rate else samples_y,
    )


def remarks(table: pd.DataFrame, series: str) -> list[str]:
    rows = select(table, series)
    return [str(text) for text in rows["note"]] if len(rows) else []
