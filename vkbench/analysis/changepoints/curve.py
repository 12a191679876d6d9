"""Turns raw rows into a sorted curve whose points each have a noise."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vkbench.model.errors import UsageError

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

# Real curves wander by this much however often each point is sampled.
NOISE_FLOOR = 0.01
# A handful of points says little about its own scatter, so without errors assume more.
FEW_POINTS = 8
FEW_POINTS_NOISE = 0.025
# In a shorter curve, corners can outnumber the points that show noise.
SHORT_CURVE_POINTS = 30
# A backward move of this logarithm is the far side of a spike, and no noise.
SPIKE = 0.25
# The median of this many rows survives one outlier.
TRUSTED_ROWS = 3
# The most that a finding deserves when one point, which may be a spike, carries it.
UNCONFIRMED_CONFIDENCE = 0.9
# Keeps squares and products of levels far from overflow.
MAX_LOG_RATIO = 50.0
MAX_X = 1e30
# The median absolute value of a standard normal variable.
NORMAL_MEDIAN = 0.6745
# The standard error of a median is this many times a mean's.
MEDIAN_ERROR = 1.25


@dataclass(frozen=True)
class Curve:
    """Points in order of x. One may stand for many rows, which span `first_x`..`last_x`."""

    x: Floats
    first_x: Floats
    last_x: Floats
    log_y: Floats
    error: Floats
    rows: Indices
    trusted: Mask

    def __len__(self) -> int:
        return len(self.x)

    def take(self, which: Mask | Indices) -> "Curve":
        return Curve(**{name: column[which] for name, column in vars(self).items()})


def read_curve(x: ArrayLike, y: ArrayLike, error: ArrayLike | None) -> Curve:
    try:
        xs, ys = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
        errors = np.asarray(0.0 if error is None else error, dtype=float)
    except (TypeError, ValueError) as cause:
        raise UsageError(f"a curve must hold only numbers: {cause}") from cause
    if xs.ndim != 1 or ys.shape != xs.shape or errors.shape not in ((), xs.shape):
        raise UsageError("a curve's x, y and error must be flat lists of one length")
    usable = np.isfinite(xs) & np.isfinite(ys) & (xs > 0) & (ys > 0)
    if np.any((xs[usable] > MAX_X) | (xs[usable] < 1 / MAX_X)):
        raise UsageError(f"a curve's x must lie between {1 / MAX_X:g} and {MAX_X:g}")
    order = np.flatnonzero(usable)[np.argsort(xs[usable], kind="stable")]
    xs, log_y, errors = xs[order], np.log(ys[order]), np.broadcast_to(errors, usable.shape)[order]
    known = np.isfinite(errors) & (errors >= 0) & (error is not None)
    errors = np.where(known, np.minimum(errors, MAX_LOG_RATIO), 0.0)
    if len(xs):
        middle = median(log_y)
        log_y = np.clip(log_y, middle - MAX_LOG_RATIO, middle + MAX_LOG_RATIO)
    return merge(Curve(xs, xs, xs, log_y, errors, np.ones(len(xs), np.intp), known), xs)


def merge(curve: Curve, labels: Floats) -> Curve:
    """Replaces each run of equal labels, which must be sorted, by its median point."""
    first = np.flatnonzero(np.diff(labels, prepend=-np.inf))
    if len(first) == len(curve):
        return curve
    last = np.append(first[1:], len(curve)) - 1

    def medians(values: Floats) -> Floats:
        ranked = values[np.lexsort((values, labels))]
        return np.asarray((ranked[(first + last) // 2] + ranked[(first + last + 1) // 2]) / 2)

    rows = np.add.reduceat(curve.rows, first)
    return Curve(
        x=medians(curve.x),
        first_x=curve.first_x[first],
        last_x=curve.last_x[last],
        log_y=medians(curve.log_y),
        error=medians(curve.error),
        rows=rows,
        trusted=np.logical_or.reduceat(curve.trusted, first) | (rows >= TRUSTED_ROWS),
    )


def median(values: Floats) -> float:
    """Several times quicker than numpy's on the short arrays that dominate here."""
    ranked = np.sort(values)
    return float(ranked[(len(ranked) - 1) // 2] + ranked[len(ranked) // 2]) / 2


def gap_slopes(octave: Floats, cost: Floats) -> Floats:
    """The change per octave across each gap."""
    return np.diff(cost) / np.maximum(np.diff(octave), 1e-12)


def scatter(position: Floats, log_y: Floats) -> float:
    """The relative noise that a curve shows, ignoring its trend, steps and outliers."""
    if len(log_y) < 3:
        return 0.0
    moves, gaps = np.diff(log_y), np.maximum(np.diff(position), np.finfo(float).tiny)
    share = gaps[:-1] / (gaps[:-1] + gaps[1:])
    off_line = moves[:-1] * (1 - share) - moves[1:] * share
    seen = _spread(off_line / np.sqrt(1 + share**2 + (1 - share) ** 2))
    if len(log_y) >= SHORT_CURVE_POINTS:
        return seen
    # Only noise moves a curve against its direction; doubled, since few moves show it.
    against = np.minimum(moves * math.copysign(1, log_y[-1] - log_y[0]), 0)
    against[against < -SPIKE] = 0
    return min(seen, 2 * _spread(moves) / math.sqrt(2), 2 * math.sqrt(np.mean(against**2)))


def _spread(residuals: Floats) -> float:
    """A standard deviation: the median finds the outliers, and the rest give the precision."""
    sizes = np.abs(residuals)
    spread = median(sizes) / NORMAL_MEDIAN
    for _ in range(2):
        spread = math.sqrt(np.mean(sizes[sizes <= 3 * spread] ** 2))
    return spread


def point_noise(curve: Curve, position: Floats) -> Floats:
    """Each point's relative noise: its stated error or the curve's scatter, whichever is larger."""
    unknown = len(curve) < FEW_POINTS and not curve.trusted.all()
    floor = FEW_POINTS_NOISE if unknown else NOISE_FLOOR
    return np.maximum(curve.error, max(floor, scatter(position, curve.log_y)))


def log_step(ratio: float, name: str) -> float:
    """A relative change (0.15 is 15%) as a difference of natural logarithms."""
    if not 0 < ratio < math.inf:
        raise UsageError(f"{name} must be a positive number, not {ratio}")
    return math.log1p(ratio)


def probability(evidence: float) -> float:
    """The share of the likelihood held by a reading whose chi-square is `evidence` lower."""
    return (1 + math.tanh(evidence / 4)) / 2
