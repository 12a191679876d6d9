"""Places an edge within its transition: the interval, and the capacity inside it."""

from dataclasses import dataclass

import numpy as np

from vkbench.analysis.changepoints.curve import Floats
from vkbench.analysis.changepoints.model import Fit, Problem
from vkbench.analysis.changepoints.transitions import Transition

# A point is on a plateau while the edge moves it by less than this share of the step.
FOOT_SHARE = 0.02
# Looser at the top, which a tail approaches for ever.
HEAD_SHARE = 0.06
# Placements within this chi-square of the best are as good: about 95% for one unknown.
PLAUSIBLE_CHI_SQUARE = 4.0
# An ordered cache is full where its ramp starts and a hashed one halfway up: take a point between.
CAPACITY_SHARE = 0.3


@dataclass(frozen=True)
class Placement:
    """`low` and `high` index the sweep's points; `capacity` is in octaves."""

    low: int
    high: int
    capacity: float


def place_edge(octave: Floats, problem: Problem, fit: Fit, transition: Transition) -> Placement:
    catalogue = problem.catalogue
    shapes = [fit.chosen[slot] for slot in transition.slots]
    progress = fit.heights[transition.slots] @ catalogue.rises[shapes]
    progress = np.maximum.accumulate(progress * np.sign(transition.rise))
    progress /= max(progress[-1], np.finfo(float).tiny)
    low, high = _extent(progress)
    capacity = _crossing(octave, progress, CAPACITY_SHARE)
    if catalogue.tail[shapes[0]]:
        # Random replacement starts to miss at the capacity itself.
        capacity = min(capacity, max(catalogue.onset[shapes[0]], _crossing(octave, progress, 0.05)))

    rivals = fit.exchange_gains()[transition.slots[0]] > -PLAUSIBLE_CHI_SQUARE
    rises = catalogue.rises[rivals]
    rises = rises[rises[:, transition.last] - rises[:, transition.first] > rises[:, -1] / 4]
    if len(rises):
        rises = rises / rises[:, -1:]
        low = min(low, _extent(rises.max(axis=0))[0])
        high = max(high, _extent(rises.min(axis=0))[1])
    return Placement(low, high, capacity)


def _extent(progress: Floats) -> tuple[int, int]:
    low = max(int(np.argmax(progress > FOOT_SHARE)) - 1, 0)
    return low, max(int(np.argmax(progress >= 1 - HEAD_SHARE)), low + 1)


def _crossing(octave: Floats, progress: Floats, share: float) -> float:
    after = max(int(np.argmax(progress >= share)), 1)
    return float(np.interp(share, progress[after - 1 : after + 1], octave[after - 1 : after + 1]))
