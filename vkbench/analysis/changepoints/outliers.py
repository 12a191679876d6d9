"""Finds the points that a rising curve cannot pass through: spikes, dips and slow episodes."""

import heapq

import numpy as np

from vkbench.analysis.changepoints.curve import Floats, Indices, Mask

# Normal noise goes this far about once in 700 points.
OUTLIER_SIGMAS = 3.2
# A smaller excursion cannot pass for a step, however quiet the curve.
MIN_OUTLIER = 0.06
# A curve that keeps fewer of its points than this does not rise at all.
MIN_KEPT_SHARE = 0.6


def rising_fit(values: Floats) -> Floats:
    """The non-decreasing curve with the least absolute error.

    Of equal fits it gives the lowest, since disturbances make a GPU slower and not faster.
    """
    heap: list[float] = []
    tops = []
    for value in values.tolist():
        heapq.heappush(heap, -value)
        if -heap[0] > value:
            heapq.heapreplace(heap, -value)
        tops.append(-heap[0])
    return np.minimum.accumulate(np.array(tops)[::-1])[::-1]


def strays(residuals: Floats, noise: Floats) -> Mask:
    return np.abs(residuals) > np.maximum(OUTLIER_SIGMAS * noise, MIN_OUTLIER)


def runs(mask: Mask) -> list[tuple[int, int]]:
    """Start and stop (exclusive) of each run of true values."""
    padded = np.concatenate(([False], mask, [False]))
    changes: Indices = np.flatnonzero(padded[1:] != padded[:-1])
    return list(zip(changes[::2].tolist(), changes[1::2].tolist(), strict=True))
