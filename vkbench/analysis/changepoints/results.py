"""What the detectors return. Positions are in the units of x, levels in those of y."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Plateau:
    """A level stretch from x = `start` to `end`; `low`..`high` is the 95% interval of `level`.

    The fitted curve runs from `start_level` to `end_level` along it. Where it is flattest it still
    changes by the logarithm `least_slope` in an octave.
    """

    start: float
    end: float
    level: float
    low: float
    high: float
    points: int
    start_level: float
    end_level: float
    least_slope: float


@dataclass(frozen=True)
class Edge:
    """A change from level `before` to `after`, best placed at `value`.

    `low` is the last x still on the old level and `high` the first on the new one. `confidence`
    is how strongly the points favour this reading over its best rival: 0.5 is even odds.
    Where `complete` is false no new level was established, and `after` is only a bound.
    """

    value: float
    low: float
    high: float
    before: float
    after: float
    confidence: float
    complete: bool


@dataclass(frozen=True)
class Drift:
    """A change by the factor `ratio` that is too small or too gradual to call an edge."""

    start: float
    end: float
    ratio: float


@dataclass(frozen=True)
class Segmentation:
    """A whole curve. Edge i follows plateau i; `noise` is the typical relative error of a point."""

    plateaus: tuple[Plateau, ...]
    edges: tuple[Edge, ...]
    drifts: tuple[Drift, ...]
    outliers: tuple[float, ...]
    noise: float


@dataclass(frozen=True)
class Staircase:
    """y = max(floor, a + rise * ceil(x / period)); periods `low`..`high` fit as well."""

    period: int
    low: int
    high: int
    floor: float
    rise: float
    steps: int
    confidence: float
