"""What an aspect wants drawn, as plain data. Aspects know nothing of seaborn."""

import math
import re
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from itertools import chain

from vkbench.model.errors import UsageError

_LARGEST = 1e30  # an axis writes its numbers out in full


@dataclass(frozen=True)
class Axis:
    label: str
    unit: str = ""  # "B" is drawn in KiB and MiB
    log: bool = False


@dataclass(frozen=True)
class FittedLevel:
    start: float
    end: float
    level: float


@dataclass(frozen=True)
class Marker:
    """An edge on the x axis, with its interval."""

    label: str
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Series:
    label: str
    x: Sequence[float]
    y: Sequence[float]  # medians
    flagged: Sequence[bool] = ()
    samples_x: Sequence[float] = ()
    samples_y: Sequence[float] = ()
    plateaus: Sequence[FittedLevel] = ()


@dataclass(frozen=True)
class Curve:
    name: str  # unique in a run, and safe as a file name
    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    markers: Sequence[Marker] = ()


@dataclass(frozen=True)
class Grid:
    """A two-dimensional sweep, drawn as a heatmap."""

    name: str
    title: str
    x: Axis
    y: Axis
    value: Axis
    columns: Sequence[float | str]
    rows: Sequence[float | str]
    cells: Sequence[Sequence[float]]  # by row; NaN where nothing was measured


Plot = Curve | Grid


def require_drawable(plot: Plot) -> None:
    """For plots that vkbench did not make itself. Only a series or a cell may have gaps."""
    if not re.fullmatch(r"[\w-]{1,100}", plot.name, re.ASCII):
        raise UsageError(
            f"a plot's name is up to 100 letters, digits, _ and -, unlike {plot.name!r:.40}"
        )
    if isinstance(plot, Grid):
        fits = [len(row) for row in plot.cells] == [len(plot.columns)] * len(plot.rows)
        places = [each for each in (*plot.columns, *plot.rows) if not isinstance(each, str)]
        data = list(chain(*plot.cells))
    else:
        fits = all(
            len(each.x) == len(each.y)
            and len(each.flagged) in (0, len(each.x))
            and len(each.samples_x) == len(each.samples_y)
            for each in plot.series
        )
        places = [end for each in plot.markers for end in (each.value, each.low, each.high)]
        places += [end for each in plot.series for level in each.plateaus for end in astuple(level)]
        data = [v for s in plot.series for v in chain(s.x, s.y, s.samples_x, s.samples_y)]
    if not fits:
        raise UsageError(f"the plot {plot.name} has lists of unequal lengths")
    for value in chain(places, (each for each in data if abs(each) < math.inf)):
        if value and not 1 / _LARGEST <= abs(value) <= _LARGEST:
            raise UsageError(f"the plot {plot.name} has no place for {value!r:.40}")
