"""Asks of each wide transition whether it is two edges with a short plateau between them.

The greedy fit seldom finds such a pair in noise: each half is useless without the other.
"""

import numpy as np

from vkbench.analysis.changepoints.curve import Floats
from vkbench.analysis.changepoints.model import MIN_NOVELTY, Fit, Problem

# Ramps pause for an eighth of an octave; the shortest cache levels last over a quarter.
MIN_PLATEAU_OCTAVES = 0.25
# Noise readily fakes a plateau under this many octaves, so one must gain this much more.
SHORT_PLATEAU_OCTAVES = 0.42
SHORT_PLATEAU_COST = 5.0
# The pair may start this many octaves before a transition and after it: a tail hides the second.
OCTAVES_BEFORE = 0.4
OCTAVES_AFTER = 1.2
# Later in a transition than this many octaves, a second edge stands out by itself.
MAX_SPAN_OCTAVES = 2.5
# The work is the square of this.
MAX_HALVES = 160


def best_pair(
    octave: Floats, problem: Problem, without: Fit, first: int, last: int
) -> tuple[list[int], float] | None:
    """The two shapes, a plateau apart, that add most to a fit, and their chi-square and cost."""
    catalogue = problem.catalogue
    end = min(octave[last] + OCTAVES_AFTER, octave[first] + MAX_SPAN_OCTAVES)
    inside = (catalogue.onset >= octave[first] - OCTAVES_BEFORE) & (catalogue.onset < end)
    shapes = np.flatnonzero(inside & catalogue.finite & (without.pull > 0))
    shapes = shapes[:: 1 + len(shapes) // MAX_HALVES]
    rises = catalogue.rises[shapes]
    foot = octave[np.maximum((rises > 0).argmax(axis=1) - 1, 0)]
    head = np.where(rises[:, -1] < 1, np.inf, octave[(rises >= 1).argmax(axis=1)])
    left, right = np.nonzero(foot - head[:, None] >= MIN_PLATEAU_OCTAVES)
    if not len(left):
        return None
    basis = np.linalg.qr(problem.columns[without.chosen].T)[0]
    columns = problem.columns[shapes]
    columns = columns - columns @ basis @ basis.T
    # Not `@`: at this size BLAS spends longer waking its threads than multiplying.
    shared = np.einsum("ik,jk->ij", columns, columns)[left, right]
    pull, novelty = without.pull[shapes], without.novelty[shapes]
    determinant = np.maximum(novelty[left] * novelty[right] - shared**2, MIN_NOVELTY**2)
    lower = (pull[left] * novelty[right] - pull[right] * shared) / determinant
    upper = (pull[right] * novelty[left] - pull[left] * shared) / determinant
    gains = np.where((lower > 0) & (upper > 0), lower * pull[left] + upper * pull[right], 0)
    gains -= SHORT_PLATEAU_COST * (foot[right] - head[left] < SHORT_PLATEAU_OCTAVES)
    best = int(gains.argmax())
    pair = [int(shapes[left[best]]), int(shapes[right[best]])]
    return pair, without.chi_square - float(gains[best])
