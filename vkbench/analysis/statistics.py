"""Medians and their intervals. Plain Python, so that a quick command need not import scipy."""

import math
from collections.abc import Sequence
from statistics import median, stdev

from vkbench.model.estimate import Estimate

STEADY_HALF_WIDTH = 0.01
# Clocks and refresh differ a little from run to run, however well one run's samples agree.
MIN_HALF_WIDTH = 0.005
# Student's t at 95%, by degrees of freedom; beyond these, 2.2 is near enough.
_STUDENT_T = {1: 12.71, 2: 4.30, 3: 3.18, 4: 2.78, 5: 2.57, 6: 2.45, 7: 2.36, 8: 2.31}


def median_interval(values: Sequence[float]) -> Estimate:
    """The median, with the order statistics that hold it 95% of the time (the range, below 9)."""
    ordered = sorted(values)
    rank = max(0, math.floor((len(ordered) - 1.96 * math.sqrt(len(ordered))) / 2))
    return Estimate(median(ordered), ordered[rank], ordered[-1 - rank])


def is_steady(values: Sequence[float]) -> bool:
    if len(values) < 3:
        return False
    found = median_interval(values)
    return found.high - found.low <= 2 * STEADY_HALF_WIDTH * found.value


def estimate(rounds: Sequence[Sequence[float]]) -> Estimate:
    """The median of positive samples taken in separate rounds, or on separate allocations.

    Back-to-back samples share whatever a rerun would change, so with several rounds the interval
    comes from how the rounds' medians differ.
    """
    medians = [median(values) for values in rounds]
    value = median(medians)
    if len(medians) < 3:
        pooled = median_interval([each for values in rounds for each in values])
        low, high = min(pooled.low, *medians), max(pooled.high, *medians)
    else:
        # 1.25: a median's standard error over a mean's.
        error = 1.25 * stdev(map(math.log, medians)) / math.sqrt(len(medians))
        factor = math.exp(_STUDENT_T.get(len(medians) - 1, 2.2) * error)
        low, high = value / factor, value * factor
    return Estimate(value, low, high).widened(MIN_HALF_WIDTH)
