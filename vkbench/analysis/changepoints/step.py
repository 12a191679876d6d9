"""Finds the first lasting rise in a curve over a count: threads, registers, workgroups."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from vkbench.analysis.changepoints.curve import (
    SPIKE,
    UNCONFIRMED_CONFIDENCE,
    Curve,
    Floats,
    Mask,
    log_step,
    median,
    point_noise,
    probability,
    read_curve,
)
from vkbench.analysis.changepoints.outliers import strays
from vkbench.analysis.changepoints.results import Edge

# Every gap is tried with several windows, so a rise must stand well clear of the noise.
MIN_SIGMAS = 4.2
# The points that give the level before a gap, and those that give its trend.
LEVEL_POINTS = 8
TREND_POINTS = 24
# One point after a gap shows a large step; a small one in noise needs more.
AFTER_POINTS = (1, 2, 4, 8)
# A rise that is undone within this many points was a disturbance.
LASTING_POINTS = 24


def first_step(
    x: ArrayLike, y: ArrayLike, error: ArrayLike | None = None, *, min_step: float = 0.1
) -> Edge | None:
    """The first rise of `min_step` over the trend, between neighbouring x, that lasts."""
    min_rise = log_step(min_step, "min_step")
    curve = read_curve(x, y, error)
    if len(curve) < 2:
        return None
    noise = point_noise(curve, curve.x)
    keep = ~_spikes(curve, noise)
    curve, noise = curve.take(keep), noise[keep]
    for gap in _candidates(curve.log_y, noise, min_rise):
        if (gap > 0 or curve.trusted[0]) and (step := _step_at(curve, noise, gap, min_rise)):
            return step
    return None


def _spikes(curve: Curve, noise: Floats) -> Mask:
    """Single points far above both neighbours."""
    log_y = curve.log_y
    height = log_y[1:-1] - np.maximum(log_y[:-2], log_y[2:])
    # A trusted point that only falls back to a higher level is the overshoot of a step.
    returns = np.abs(log_y[2:] - log_y[:-2]) < height / 2
    spike = (
        (height > 0)
        & strays(height, noise[1:-1])
        & (returns | (~curve.trusted[1:-1] & (height > SPIKE)))
    )
    return np.concatenate(([False], spike, [False]))


def _candidates(log_y: Floats, noise: Floats, min_rise: float) -> list[int]:
    """The gaps worth a close look: a cheap test that keeps long curves quick."""
    reach = max(LEVEL_POINTS, *AFTER_POINTS)
    windows = sliding_window_view(np.pad(log_y, reach - 1, mode="edge"), reach)
    before = windows[: len(log_y) - 1].mean(axis=1)
    after = np.max([windows[reach:, :count].mean(axis=1) for count in AFTER_POINTS], axis=0)
    jump = np.diff(log_y)
    sudden = jump >= np.maximum(min_rise - 2 * np.hypot(noise[1:], noise[:-1]), 0)
    clear = np.maximum(after - before, jump) >= np.maximum(min_rise, 2 * noise[1:])
    return [int(gap) for gap in np.flatnonzero(sudden & clear)]


def _step_at(curve: Curve, noise: Floats, gap: int, min_rise: float) -> Edge | None:
    start, stop = max(gap + 1 - LEVEL_POINTS, 0), gap + 1 + LASTING_POINTS
    split = gap + 1 - start
    x, log_y, sigma = curve.x[start:stop], curve.log_y[start:stop], noise[start:stop]
    slope, slope_error = _trend(curve, noise, gap)
    y = np.exp(log_y - curve.log_y[gap])
    base = median(y[:split] - slope * (x[:split] - curve.x[gap]))
    if base <= 0:
        return None
    trend = np.maximum(base + slope * (x - curve.x[gap]), y.min())
    excess = np.log(y / trend)
    if excess[split] - excess[split - 1] < min_rise - 2 * math.hypot(*sigma[split - 1 : split + 1]):
        return None
    best, best_rise = 0.0, 0.0
    for count in AFTER_POINTS:
        after = slice(split, split + count)
        rise = median(excess[after])
        if rise < min_rise or _best_split(excess[: after.stop], sigma[: after.stop]) != split:
            continue
        reach = (x[after].mean() - x[:split].mean()) / trend[split]
        variance = sum(1 / np.sum(sigma[side] ** -2.0) for side in (slice(split), after))
        sigmas = rise / math.sqrt(variance + (slope_error * reach) ** 2)
        if sigmas > best:
            best, best_rise = sigmas, best_rise or rise
    if best < MIN_SIGMAS or _comes_back(np.log(y[split:] / base), min(best_rise, 2 * min_rise) / 2):
        return None
    confirmed = gap + 2 < len(curve) or bool(curve.trusted[-1])
    confidence = probability(best**2 - (MIN_SIGMAS - 1) ** 2) * _in_place(excess, sigma, split)
    low, before = float(curve.x[gap]), base * math.exp(curve.log_y[gap])
    return Edge(
        value=low,
        low=low,
        high=float(curve.x[gap + 1]),
        before=before,
        after=before * float(trend[split] / base) * math.exp(best_rise),
        confidence=confidence if confirmed else confidence * UNCONFIRMED_CONFIDENCE,
        complete=confirmed,
    )


def _trend(curve: Curve, noise: Floats, gap: int) -> tuple[float, float]:
    """The upward creep up to a gap, relative to its last level, and the standard error of that."""
    points = slice(max(gap + 1 - TREND_POINTS, 0), gap + 1)
    y = np.exp(curve.log_y[points] - curve.log_y[gap])
    weights = (y * noise[points]) ** -2.0
    x = curve.x[points] - weights @ curve.x[points] / weights.sum()
    spread = float(weights @ x**2)
    if gap == 0 or spread == 0:
        return 0.0, 0.0
    slope, error = float(weights @ (x * y)) / spread, 1 / math.sqrt(spread)
    return (slope, error) if slope > 2 * error else (0.0, 0.0)


def _best_split(values: Floats, noise: Floats) -> int:
    """How many points lie before the one rise that best explains them all."""
    weights = noise**-2.0
    left = np.cumsum(weights)[:-1]
    deficit = np.cumsum(weights * (weights @ values / weights.sum() - values))[:-1]
    return 1 + int(np.argmax(deficit / np.sqrt(left * (weights.sum() - left))))


def _in_place(excess: Floats, noise: Floats, split: int) -> float:
    """The chance that the step is in this gap, and not one or two points to either side."""
    top = median(excess[split : split + 4])
    as_low = (np.maximum(excess, 0) / noise) ** 2
    as_high = (np.maximum(top - excess, 0) / noise) ** 2
    earlier = np.cumsum((as_high - as_low)[:split][::-1][:2])
    # A point between the two levels may be a tread of its own.
    later = np.cumsum((as_low - np.minimum(as_high, MIN_SIGMAS**2 / 2))[split:-1][:2])
    rivals = np.exp(-np.concatenate((earlier, later)).clip(-100, 100) / 2)
    # A peak in the first point may be a spike one point ahead of the step.
    peaks = excess[split] - top > SPIKE
    return (UNCONFIRMED_CONFIDENCE if peaks else 1.0) / (1 + float(rivals.sum()))


def _comes_back(rises: Floats, threshold: float) -> bool:
    """Whether the curve is back down for three points, or for as long as it was up."""
    down = rises < threshold
    if not down.any():
        return False
    first = int(down.argmax())
    needed = min(max(first, 1), 3, len(down) - first)
    return bool(np.convolve(down[first:], np.ones(needed), "valid").max() >= needed)
