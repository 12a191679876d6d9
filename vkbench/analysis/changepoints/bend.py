"""Finds the knee at which a flat curve starts to rise, or a rising one goes flat."""

import math
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from vkbench.analysis.changepoints.curve import (
    SPIKE,
    Floats,
    median,
    merge,
    point_noise,
    probability,
    read_curve,
)
from vkbench.analysis.changepoints.outliers import MIN_KEPT_SHARE, rising_fit, strays
from vkbench.analysis.changepoints.results import Edge
from vkbench.model.errors import UsageError

# A curve that changes by less than this logarithm is flat.
MIN_CHANGE = 0.1
# A knee must beat a flat line by this chi-square, and a slope with no knee by the second.
MIN_CHANGE_EVIDENCE = 25.0
MIN_KNEE_EVIDENCE = 6.0
# The slope is taken as straight only until the level has changed by this logarithm.
STRAIGHT_CHANGE = 0.4
# In noise, for longer.
STRAIGHT_SIGMAS = 10
# Knees within this chi-square of the best fit as well.
PLAUSIBLE_CHI_SQUARE = 5.0
# A jump at the knee is one more unknown, and must earn this chi-square.
JUMP_COST = 6.0
# Knees are tried at this many places in each gap.
KNEES_PER_GAP = 5
# The fit costs the square of the points.
MAX_POINTS = 300


def find_bend(
    x: ArrayLike,
    y: ArrayLike,
    error: ArrayLike | None = None,
    *,
    shape: Literal["flat-rising", "rising-flat"] = "flat-rising",
    log_x: bool = False,
) -> Edge | None:
    """The knee and its interval; None if the curve is flat, or has no flat part.

    For "rising-flat" the value is the first measured x from which nothing changes. `log_x` says
    that the rising part is straight against the logarithm of x.
    """
    if shape not in ("flat-rising", "rising-flat"):
        raise UsageError(f"a bend is flat-rising or rising-flat, not {shape!r}")
    curve = read_curve(x, y, error)
    if len(curve) < 3:
        return None
    curve = merge(curve, np.floor(np.arange(len(curve)) * min(1, MAX_POINTS / len(curve))))
    position = np.log(curve.x) if log_x else curve.x / curve.x[-1]
    noise = point_noise(curve, position)
    rising = rising_fit(curve.log_y)
    # From here on the flat part comes first, and `change` grows away from it.
    sign = 1 if shape == "flat-rising" else -1
    kept = ~strays(curve.log_y - rising, noise)
    if sign < 0 and _ends_in_spike(curve.log_y, noise):
        kept[-1] = False
    order = np.flatnonzero(kept)[::sign]
    if len(order) < max(3, MIN_KEPT_SHARE * len(curve)):
        return None
    curve, position, noise = curve.take(order), sign * position[order], noise[order]
    change = sign * (rising[order] - rising[order[1]])
    if change[-1 if curve.trusted[-1] else -2] < MIN_CHANGE:
        return None
    straight = int(np.sum(change < max(STRAIGHT_CHANGE, STRAIGHT_SIGMAS * median(noise))))
    near = max(straight + 1, int(np.sum(change < MIN_CHANGE)) + 2)
    position, log_y, noise = position[:near], curve.log_y[:near], noise[:near]

    places = np.arange((len(position) - 1) * KNEES_PER_GAP) / KNEES_PER_GAP
    misfit, flat_misfit = _knee_misfits(position, log_y - log_y[0], noise, places)
    # Of knees that fit alike, the first: the earliest in its gap.
    best = int(np.argmax(misfit <= misfit.min() + 1e-6))
    plausible = places[misfit <= misfit[best] + PLAUSIBLE_CHI_SQUARE]
    evidence = float(misfit[0] - misfit[best])
    if flat_misfit - misfit[best] < MIN_CHANGE_EVIDENCE or evidence < MIN_KNEE_EVIDENCE:
        return None
    last_flat = _last_flat(places[best], log_y, noise)
    if last_flat == 0 and (sign < 0 or not curve.trusted[0]):
        return None
    inner = min(_last_flat(plausible[0], log_y, noise), last_flat)
    outer = min(max(math.ceil(plausible[-1]), last_flat + 1), len(curve) - 1)
    low, high = sorted((float(curve.x[inner]), float(curve.x[outer])))
    value = float(curve.x[last_flat])
    if sign > 0:
        value = min(max(float(np.interp(places[best], np.arange(len(curve)), curve.x)), low), high)
    levels = math.exp(median(log_y[: last_flat + 1])), math.exp(curve.log_y[-1])
    before, after = levels[::sign]
    return Edge(value, low, high, before, after, probability(evidence), complete=True)


def _ends_in_spike(log_y: Floats, noise: Floats) -> bool:
    """A spike in the last point does not break the rise, but it would hide a flat before it."""
    level = log_y[-4:-1]
    flat = len(level) == 3 and not strays(level - median(level), noise[-4:-1]).any()
    return flat and bool(log_y[-1] - median(level) > SPIKE)


def _last_flat(place: float, log_y: Floats, noise: Floats) -> int:
    """The last point on the flat. A knee just short of a level point leaves that point on it."""
    point = math.floor(place)
    just_short = place - point > 1 - 1.5 / KNEES_PER_GAP
    level = abs(log_y[point + 1] - median(log_y[: point + 1])) < 2.5 * noise[point + 1]
    return point + 1 if just_short and level else point


def _knee_misfits(
    position: Floats, log_y: Floats, noise: Floats, places: Floats
) -> tuple[Floats, float]:
    """Chi-square of the best hinge at each place, and that of a flat line."""
    knees = np.interp(places, np.arange(len(position)), position)
    beyond = np.maximum(position - knees[:, None], 0)
    misfits = []
    # The slope may be straight in y or in its logarithm.
    for values, sigma in ((np.exp(log_y), np.exp(log_y) * noise), (log_y, noise)):
        unit = 1 / sigma / np.linalg.norm(1 / sigma)
        target = values / sigma - unit * (unit @ (values / sigma))
        hinge = _direction(beyond / sigma, unit[None])
        jump = _direction(_direction((beyond > 0) / sigma, unit[None]), hinge)
        flat = float(target @ target)
        misfit = flat - (hinge @ target) ** 2
        misfits.append(misfit + np.minimum(JUMP_COST - (jump @ target) ** 2, 0))
    best = np.min(misfits, axis=0)
    # A curve that no hinge fits within its noise supports a wider choice of knees.
    looseness = max(1.0, float(best.min()) / len(position))
    return best / looseness, flat / looseness


def _direction(rows: Floats, known: Floats) -> Floats:
    """Each row's unit direction apart from `known`, or zero where it has none."""
    rest = rows - known * np.sum(rows * known, axis=1, keepdims=True)
    length = np.linalg.norm(rest, axis=1, keepdims=True)
    novel = length > 1e-7 * np.linalg.norm(rows, axis=1, keepdims=True)
    return np.asarray(np.divide(rest, length, out=np.zeros_like(rest), where=novel))
