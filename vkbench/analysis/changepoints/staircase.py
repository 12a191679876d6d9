"""Finds the period of a staircase: time against workgroups, or against threads."""

import math

import numpy as np
from numpy.typing import ArrayLike

from vkbench.analysis.changepoints.curve import (
    UNCONFIRMED_CONFIDENCE,
    Curve,
    Floats,
    Indices,
    median,
    point_noise,
    read_curve,
)
from vkbench.analysis.changepoints.outliers import MIN_KEPT_SHARE, rising_fit, runs, strays
from vkbench.analysis.changepoints.results import Staircase
from vkbench.model.errors import UsageError

# Real treads are level and evenly spaced only to about this share.
UNEVENNESS = 0.02
# A curve that climbs by less than this logarithm is flat.
MIN_CLIMB = 0.1
# Stairs must beat a flat line by this loss, in units of chi-square.
MIN_EVIDENCE = 20.0
# Periods within this loss of the best fit as well.
PLAUSIBLE_LOSS = 7.0
# Any divisor of the first riser's x fits with a floor of several treads, so that must earn more.
WIDE_FLOOR_COST = 9.0
# The loss is Student's t with these degrees of freedom, so that no one point decides.
TAIL_DEGREES = 6.0
# A smooth curve misses stairs by a quarter of a riser; uneven stairs miss by less than this.
MAX_MISFIT_RISERS = 0.15
# The floor ends where the curve leaves it by these sigmas: a low first riser needs the smaller.
FLOOR_SIGMAS = (1.5, 3.0)
# The first riser may be this many times the others.
MAX_FIRST_RISER = 3.0
# Every period up to this is tried; beyond it, those at which the fit can change most.
MAX_DENSE_PERIOD = 2048
# Bounds the work on a long curve.
MAX_POINTS = 320


def find_staircase(
    x: ArrayLike,
    y: ArrayLike,
    error: ArrayLike | None = None,
    *,
    candidates: ArrayLike | None = None,
) -> Staircase | None:
    """Fits y = max(floor, a + rise * ceil(x / period)); None if flat or of another shape."""
    curve = read_curve(x, y, error)
    if len(curve) < 2:
        return None
    noise = np.maximum(point_noise(curve, curve.x), UNEVENNESS)
    rising = rising_fit(curve.log_y)
    kept = np.flatnonzero(~strays(curve.log_y - rising, noise))
    if len(kept) < max(2, MIN_KEPT_SHARE * len(curve)):
        return None
    kept = kept[_telling_points(rising[kept])]
    periods = _periods(curve.x[kept], candidates)
    # A spike in the last point does not break the rise, so nothing has removed it yet.
    for points in (kept, kept[:-1]):
        if found := _staircase(curve.take(points), rising[points], noise[points], periods):
            return found
    return None


def _staircase(curve: Curve, rising: Floats, noise: Floats, periods: Floats) -> Staircase | None:
    periods = periods[periods < curve.x[-1]]
    floors = sorted({_floor_points(curve.log_y, rising, sigmas * noise) for sigmas in FLOOR_SIGMAS})
    above = len(curve) - floors[-1]
    if above < (1 if curve.trusted[-1] else 2) or not len(periods):
        return None
    log_floor = median(curve.log_y[: floors[-1]])
    level = np.exp(curve.log_y - log_floor)
    treads = np.ceil(curve.x / periods[:, None])
    # One row for each period with each length of floor.
    fits = [_fit_stairs(treads, level, noise, on_floor) for on_floor in floors]
    fitted, rises = (np.concatenate(column) for column in zip(*fits, strict=True))
    wide_floor = np.concatenate([treads[:, on_floor - 1] > treads[:, 0] for on_floor in floors])
    misses = np.log(fitted / level) / noise
    # Where even the best period misses by more than the noise, all are judged more loosely.
    looseness = max(1.0, float(np.abs(misses).mean(axis=1).min()) * math.sqrt(math.pi / 2))
    losses = (_loss(misses / looseness) + WIDE_FLOOR_COST * wide_floor).reshape(len(floors), -1)
    loss = losses.min(axis=0)
    ties = np.flatnonzero(loss <= loss.min() + 1e-6)
    best = int(ties[(len(ties) - 1) // 2])
    row = int(losses[:, best].argmin()) * len(periods) + best

    flat_loss = _loss((curve.log_y - median(curve.log_y)) / noise / looseness)
    climbs = math.log(fitted[row, -1]) >= MIN_CLIMB and flat_loss - loss[best] >= MIN_EVIDENCE
    if not climbs or not _explains(fitted[row], level, noise, float(rises[row])):
        return None
    plausible = periods[loss <= loss[best] + PLAUSIBLE_LOSS]
    likelihood = np.exp((loss[best] - loss) / 2)
    within = (periods >= plausible[0]) & (periods <= plausible[-1])
    share = min(1.0, float(likelihood[within].sum() / likelihood.sum()))
    return Staircase(
        period=int(periods[best]),
        low=int(plausible[0]),
        high=int(plausible[-1]),
        floor=math.exp(log_floor),
        rise=float(rises[row]) * math.exp(log_floor),
        steps=int(np.count_nonzero(np.diff(fitted[row]) > 0)),
        confidence=share if above > 1 else share * UNCONFIRMED_CONFIDENCE,
    )


def _telling_points(rising: Floats) -> Indices:
    """All of a short curve; of a long one, both sides of its largest rises and a spread."""
    if len(rising) <= MAX_POINTS:
        return np.arange(len(rising))
    risers = np.argsort(np.diff(rising))[-MAX_POINTS // 4 :]
    spread = np.geomspace(1, len(rising), MAX_POINTS // 2).round().astype(np.intp) - 1
    return np.unique(np.concatenate((risers, risers + 1, spread)))


def _floor_points(log_y: Floats, rising: Floats, margin: Floats) -> int:
    """How many points lie before the curve first leaves its starting level."""
    count = 1
    for _ in range(3):
        count = max(1, int(np.sum(rising <= median(log_y[:count]) + median(margin))))
    return count


def _periods(x: Floats, candidates: ArrayLike | None) -> Floats:
    if candidates is None:
        periods = np.concatenate((np.arange(1, min(x[-1], MAX_DENSE_PERIOD)), x // 1, x // 1 - 1))
    else:
        periods = np.asarray(candidates, dtype=float).ravel()
        if not np.all((periods >= 1) & (periods == np.floor(periods))):
            raise UsageError("a staircase's candidate periods must be whole numbers from 1")
    return np.unique(periods[periods >= 1])


def _fit_stairs(
    treads: Floats, level: Floats, noise: Floats, on_floor: int
) -> tuple[Floats, Floats]:
    """For each period, the fitted levels and the riser, both in units of the floor."""
    above = np.maximum(treads - treads[:, on_floor - 1 : on_floor], 0)
    weights = (above > 0) * (level * noise) ** -2.0
    # The floor barely weighs: it sets the riser only where a single tread lies above it.
    anchor = 1e-6 * (level[-1] * noise.max()) ** -2.0
    total = weights.sum(axis=1) + anchor
    mean_tread = np.einsum("ij,ij->i", weights, above) / total
    mean_level = (weights @ level + anchor) / total
    offset = above - mean_tread[:, None]
    weighted = weights * offset
    spread = np.einsum("ij,ij->i", weighted, offset) + anchor * mean_tread**2
    slope = (weighted @ level - anchor * mean_tread) / np.maximum(spread, np.finfo(float).tiny)
    rises = np.maximum(slope, 0)
    start = np.minimum(mean_level - rises * mean_tread, 1 + (MAX_FIRST_RISER - 1) * rises)
    line = start[:, None] + rises[:, None] * above
    return np.where(above > 0, np.maximum(line, 1), 1), rises


def _loss(sigmas: Floats) -> Floats:
    return np.asarray((TAIL_DEGREES + 1) * np.log1p(sigmas**2 / TAIL_DEGREES).sum(axis=-1))


def _explains(fitted: Floats, level: Floats, noise: Floats, rise: float) -> bool:
    """Whether the stairs are like real ones, and miss the points only here and there."""
    above = fitted > 1
    if rise <= 0:
        return False
    misfit = fitted - level
    allowed = np.maximum(1.5 * noise * level, MAX_MISFIT_RISERS * rise)
    longest = max((stop - start for start, stop in runs(np.abs(misfit) > 2.5 * allowed)), default=0)
    if longest >= 3 or median(np.abs(misfit / allowed)[above]) > 1:
        return False
    # A curve that bends lies to one side of the stairs for long stretches.
    for part in np.array_split(np.flatnonzero(above), min(4, int(above.sum()))):
        bias = abs(median(misfit[part] / level[part])) - 3 * median(noise[part]) / len(part) ** 0.5
        if bias > max(UNEVENNESS, 2 * MAX_MISFIT_RISERS * rise / median(level[part])):
            return False
    return True
