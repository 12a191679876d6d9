"""What an aspect wants drawn, as plain data. Aspects know nothing of seaborn."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from vkbench.model.errors import UsageError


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


def require_drawable(plot: object) -> None:
    """For plots that vkbench did not make itself."""
    if not isinstance(plot, Curve | Grid):
        raise UsageError(f"{plot!r:.40} is neither a Curve nor a Grid")
    if not re.fullmatch(r"[\w-]{1,150}", plot.name, re.ASCII):
        raise UsageError(f"a plot's name is letters, digits, _ and -, unlike {plot.name!r:.40}")
    if isinstance(plot, Grid):
        fits = [len(row) for row in plot.cells] == [len(plot.columns)] * len(plot.rows)
    else:
        fits = all(
            len(each.x) == len(each.y)
            and len(each.flagged) in (0, len(each.x))
            and len(each.samples_x) == len(each.samples_y)
            for each in plot.series
        )
    if not fits:
        raise UsageError(f"the plot {plot.name} has lists of unequal lengths")
