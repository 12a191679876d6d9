"""Finds the steep stretches of a fitted sweep, and weighs each as an edge against a drift."""

import math
from dataclasses import dataclass

import numpy as np

from vkbench.analysis.changepoints.curve import Floats
from vkbench.analysis.changepoints.model import Fit, Problem, solve
from vkbench.analysis.changepoints.sweep import Sweep

# Slopes are in natural logarithms an octave. No plateau is steeper than this.
STEEP_SLOPE = 0.3
# No edge is gentler than this at its steepest.
LEVEL_SLOPE = 0.07
# A gentler transition lasts while it keeps this share of its steepest slope.
SLOPE_SHARE = 0.4
# Ramps pause for up to a quarter of an octave; a cache level lasts longer.
MIN_PLATEAU_OCTAVES = 0.32
# Address translation slows a load by up to about 40%.
MAX_DRIFT = 0.45
# A shape belongs to the transition that holds this share of its rise.
OWNED_SHARE = 0.3


@dataclass(frozen=True)
class Transition:
    """A steep stretch between the points `first` and `last`."""

    first: int
    last: int
    rise: float
    # Positions in the fit's list of chosen shapes.
    slots: list[int]
    # By how much chi-square grows when a drift takes its place.
    evidence: float


def find_transitions(
    sweep: Sweep, problem: Problem, fit: Fit, cost: Floats, min_rise: float
) -> list[Transition]:
    found = []
    rises = problem.catalogue.rises[fit.chosen]
    for first, last in _steep_stretches(sweep.octave, cost):
        rise = float(cost[last] - cost[first])
        if abs(rise) < min_rise:
            continue
        held = rises[:, last] - rises[:, first]
        main = int((held * fit.heights * rise).argmax())
        owned = held >= OWNED_SHARE * rises[:, -1]
        slots = [main, *(slot for slot in np.flatnonzero(owned).tolist() if slot != main)]
        evidence = _evidence_against_drift(problem, fit, slots, cost)
        found.append(Transition(first, last, rise, slots, evidence))
    return found


def _steep_stretches(octave: Floats, cost: Floats) -> list[tuple[int, int]]:
    """Grows a stretch around each peak of the slope, and joins those that no plateau parts."""
    slopes = np.diff(cost) / np.maximum(np.diff(octave), 1e-12)
    slope = slopes.tolist()
    taken = [False] * len(slope)
    stretches = []
    for peak in np.argsort(-np.abs(slopes), kind="stable").tolist():
        if abs(slope[peak]) < LEVEL_SLOPE:
            break
        if taken[peak]:
            continue
        sign = math.copysign(1, slope[peak])
        least = min(STEEP_SLOPE, SLOPE_SHARE * abs(slope[peak]))
        first, last = peak, peak + 1
        while first > 0 and sign * slope[first - 1] >= least:
            first -= 1
        while last < len(slope) and sign * slope[last] >= least:
            last += 1
        # One that runs into a steeper stretch is only its foot or its tail.
        if not any(taken[first:last]):
            stretches.append((first, last))
            taken[first:last] = [True] * (last - first)
    joined: list[tuple[int, int]] = []
    for first, last in sorted(stretches):
        if joined and octave[first] - octave[joined[-1][1]] < MIN_PLATEAU_OCTAVES:
            first = joined.pop()[0]
        joined.append((first, last))
    return joined


def _evidence_against_drift(problem: Problem, fit: Fit, slots: list[int], cost: Floats) -> float:
    others = [shape for slot, shape in enumerate(fit.chosen) if slot not in slots or slot == 0]
    without = solve(problem, others)
    gentle = problem.catalogue.gentle
    rises = problem.catalogue.rises[fit.chosen[slots[0]]]
    foot = max(int(np.argmax(rises > 0)) - 1, 0)
    limit = MAX_DRIFT * math.exp(cost[foot]) * problem.lengths[gentle]
    pull, novelty = without.pull[gentle], without.novelty[gentle]
    height = np.clip(pull / novelty, -limit / (1 + MAX_DRIFT), limit)
    gain = float((height * (2 * pull - height * novelty)).max())
    return without.chi_square - gain - fit.chi_square
