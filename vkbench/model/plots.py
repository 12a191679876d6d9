"""What an aspect wants drawn, as plain data. Aspects know nothing of seaborn."""

from collections.abc import Sequence
from dataclasses import dataclass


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
