"""Prepares a sweep over sizes for fitting: thinned, turned to rise, and rid of outliers."""

from dataclasses import dataclass, replace

import numpy as np

from vkbench.analysis.changepoints.curve import (
    MEDIAN_ERROR,
    Curve,
    Floats,
    Mask,
    merge,
    point_noise,
    scatter,
)
from vkbench.analysis.changepoints.outliers import rising_fit, runs, strays

# The fit costs the square of the points, and this many still resolve an edge to about 1%.
MAX_POINTS = 240
# Dense rows are first pooled this finely, so that their noise is not taken for structure.
FINE_BINS_PER_OCTAVE = 128
# In thinning, a change of level by e is worth as many points as this many octaves.
OCTAVES_PER_LOG_LEVEL = 8.0
# A reversal that holds this long, and to the curve's end, is a level and no disturbance.
LASTING_OCTAVES = 2.0
# Noise often grows with size; it is judged over this many neighbouring gaps.
LOCAL_NOISE_GAPS = 11
# So few gaps overestimate noise by chance, which this discounts.
LOCAL_NOISE_SHARE = 0.75
# More than this in one place is a cluster of spikes.
MAX_LOCAL_NOISE = 0.06


@dataclass(frozen=True)
class CleanCurve:
    """`cost` is log y, negated where y falls with size: times add up, and rates do not."""

    curve: Curve
    octave: Floats
    cost: Floats
    noise: Floats
    sign: int
    outliers: Curve
    # Whether a lasting move against the curve's direction was kept.
    reverses: bool


def prepare(curve: Curve) -> CleanCurve:
    curve = _thin(curve)
    octave = np.log2(curve.x)
    noise = point_noise(curve, octave)
    residuals = {sign: sign * curve.log_y - rising_fit(sign * curve.log_y) for sign in (1, -1)}
    # Capped, so that one huge spike at an end cannot decide the direction.
    sign = min(residuals, key=lambda sign: np.minimum(np.abs(residuals[sign]), 0.5).sum())
    cost = sign * curve.log_y
    noise = np.maximum(noise, _local_noise(cost))
    stray = _disturbed(octave, residuals[sign], noise)
    keep = ~stray
    reverses = bool(np.any(strays(residuals[sign], noise) & keep))
    return CleanCurve(
        curve.take(keep), octave[keep], cost[keep], noise[keep], sign, curve.take(stray), reverses
    )


def _thin(curve: Curve) -> Curve:
    """Pooling quietens most points, so those that pool few rows must keep the rows' own noise."""
    if len(curve) <= MAX_POINTS:
        return curve
    pooled = _pool(curve)
    gain = np.minimum(1, MEDIAN_ERROR * np.sqrt(np.median(curve.rows) / pooled.rows))
    error = gain * scatter(np.log2(curve.x), curve.log_y)
    return replace(pooled, error=np.maximum(pooled.error, error))


def _pool(curve: Curve) -> Curve:
    """Pools neighbours evenly along the curve's length, which keeps the detail of its edges."""
    octave = np.log2(curve.x)
    bins_per_octave = max(FINE_BINS_PER_OCTAVE, MAX_POINTS / max(np.ptp(octave), 1e-9))
    curve = merge(curve, np.floor(octave * bins_per_octave))
    if len(curve) <= MAX_POINTS:
        return curve
    travel = rising_fit(curve.log_y) + rising_fit(-curve.log_y)
    length = np.log2(curve.x) + OCTAVES_PER_LOG_LEVEL * travel
    return merge(curve, np.floor((length - length[0]) / np.ptp(length) * (MAX_POINTS - 1)))


def _disturbed(octave: Floats, residuals: Floats, noise: Floats) -> Mask:
    stray = strays(residuals, noise)
    for start, stop in runs(stray):
        at_an_end = start == 0 or stop == len(stray)
        if at_an_end and octave[stop - 1] - octave[start] >= LASTING_OCTAVES:
            stray[start:stop] = False
    return stray


def _local_noise(cost: Floats) -> Floats:
    """Noise from the backward moves near each point, which no rising edge can inflate."""
    if len(cost) <= LOCAL_NOISE_GAPS:
        return np.zeros(len(cost))
    backward = np.maximum(-np.diff(cost), 0)
    reach = LOCAL_NOISE_GAPS // 2
    index = np.clip(np.arange(len(cost)) - reach, 0, len(backward) - LOCAL_NOISE_GAPS)
    nearby = np.sort(backward[index[:, None] + np.arange(LOCAL_NOISE_GAPS)], axis=1)
    # The third largest of 11 is about one sigma, and two spikes leave it alone.
    return np.asarray(np.minimum(LOCAL_NOISE_SHARE * nearby[:, -3], MAX_LOCAL_NOISE))
