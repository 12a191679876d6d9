"""How far one row of an imported table may be off, where no rounds were taken to tell.

Repeated rows differ only by noise, and so do neighbours on a flat stretch. The other differences
are the curve's own shape, so the noise is taken from the smallest ones upwards.
"""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

FLAT_SHARE = 0.25  # of the differences, the least that is taken to show only noise
FLAT_SIGMAS = 3.5  # a larger difference is shape
SHARED_ROWS = 2 / 3  # neighbouring differences share a row, so each tells only this much
MISS_RATE = 0.05
MAX_LOG_MARGIN = 10.0  # any more says as little, and may overflow


def row_margin(log_differences: ArrayLike, rows: int) -> float | None:
    """The share by which even the luckiest of so many rows is off at most, 95% of the time.

    A reader picks the best or the worst row, so the margin must hold for all of them at once.
    """
    from scipy.special import stdtrit  # only imported tables need it

    sizes = np.sort(np.abs(np.asarray(log_differences, float))) / math.sqrt(2)
    if not len(sizes):
        return None
    count = min(len(sizes), max(2, int(FLAT_SHARE * len(sizes))))
    sigma = sizes[count - 1] / NormalDist().inv_cdf((1 + count / (len(sizes) + 1)) / 2)
    while (more := int(np.sum(sizes <= FLAT_SIGMAS * sigma))) > count:
        count, sigma = more, math.sqrt(np.mean(sizes[:more] ** 2))
    student_t = stdtrit(max(1, SHARED_ROWS * count), 1 - MISS_RATE / 2 / rows)
    return math.expm1(min(student_t * sigma, MAX_LOG_MARGIN))
