"""Places an edge within its transition: the interval, and the capacity inside it."""

import math
from dataclasses import dataclass

import numpy as np

from vkbench.analysis.changepoints.cleaning import CleanCurve
from vkbench.analysis.changepoints.curve import Floats
from vkbench.analysis.changepoints.model import Fit, Problem
from vkbench.analysis.changepoints.transitions import Transition

# A point is on a plateau while the edge moves it by less than this share of the step.
FOOT_SHARE = 0.015
# Looser at the top, which a tail approaches for ever.
HEAD_SHARE = 0.06
# Placements within this chi-square of the best are as good: about 95% for one unknown.
PLAUSIBLE_CHI_SQUARE = 4.0
# An ordered cache is full where its ramp starts and a hashed one halfway up: take a point between.
CAPACITY_SHARE = 0.3
# A smaller blur is not worth widening an interval by a whole point.
MIN_BLUR_OCTAVES = 0.03
# Random replacement starts to miss at the capacity itself; any lower, and noise decides.
TAIL_CAPACITY_SHARE = 0.08


@dataclass(frozen=True)
class Placement:
    """`low` and `high` index the sweep's points; `capacity` is in octaves."""

    low: int
    high: int
    capacity: float


def place_edge(
    sweep: CleanCurve, problem: Problem, fit: Fit, transition: Transition, room: tuple[int, int]
) -> Placement:
    """`room` is the first and last point that the neighbouring edges leave to this one."""
    catalogue, octave = problem.catalogue, sweep.octave
    shapes = [fit.chosen[slot] for slot in transition.slots]
    progress = fit.heights[transition.slots] @ catalogue.rises[shapes] * np.sign(transition.rise)
    progress = np.maximum.accumulate(progress[np.arange(len(octave)).clip(*room)])
    progress = (progress - progress[0]) / max(progress[-1] - progress[0], np.finfo(float).tiny)
    low, high = _extent(progress)
    # Behind a foot, a tail is only the upper part of an edge of another kind.
    foot = np.interp(catalogue.onset[shapes[0]], octave, progress)
    is_tail = catalogue.tail[shapes[0]] and (len(shapes) == 1 or foot < TAIL_CAPACITY_SHARE)
    capacity = _crossing(octave, progress, TAIL_CAPACITY_SHARE if is_tail else CAPACITY_SHARE)

    rivals = fit.exchange_gains()[transition.slots[0]] > -PLAUSIBLE_CHI_SQUARE
    rises = catalogue.rises[rivals]
    rises = rises[rises[:, transition.last] - rises[:, transition.first] > rises[:, -1] / 4]
    if len(rises):
        rises = rises / rises[:, -1:]
        low = min(low, _extent(rises.max(axis=0))[0])
        high = max(high, _extent(rises.min(axis=0))[1])
    # Noise hides the first part of a slow rise.
    hidden = np.searchsorted(octave, octave[transition.first] - _blur(sweep, transition), "right")
    low = min(low, int(hidden) - 1)
    low, high = _trim(sweep, problem, transition, max(low, room[0]), min(high, room[1]))
    return Placement(low, high, capacity)


def _blur(sweep: CleanCurve, transition: Transition) -> float:
    """The octaves over which a transition, at its mean slope, rises by half the noise."""
    octaves = sweep.octave[transition.last] - sweep.octave[transition.first]
    blur = float(octaves * sweep.noise[transition.first] / abs(transition.rise)) / 2
    return blur if blur > MIN_BLUR_OCTAVES else 0.0


def _trim(
    sweep: CleanCurve, problem: Problem, transition: Transition, low: int, high: int
) -> tuple[int, int]:
    """Hands back the points that are plainly still on a plateau, which a smooth shape may smear."""
    level = problem.level * math.copysign(1, transition.rise)
    doubt = 2 * sweep.noise * problem.level
    foot, head = level[low], level[high]
    while low + 1 < high and level[low + 1] + doubt[low + 1] < foot + FOOT_SHARE * (head - foot):
        low += 1
    while high - 1 > low and level[high - 1] - doubt[high - 1] > head - HEAD_SHARE * (head - foot):
        high -= 1
    return low, high


def _extent(progress: Floats) -> tuple[int, int]:
    low = max(int(np.argmax(progress > FOOT_SHARE)) - 1, 0)
    return low, max(int(np.argmax(progress >= 1 - HEAD_SHARE)), low + 1)


def _crossing(octave: Floats, progress: Floats, share: float) -> float:
    after = max(int(np.argmax(progress >= share)), 1)
    return float(np.interp(share, progress[after - 1 : after + 1], octave[after - 1 : after + 1]))
