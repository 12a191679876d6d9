"""Finds the steep stretches of a fitted sweep, and weighs each as an edge against a drift."""

import math
from dataclasses import dataclass, replace

import numpy as np

from vkbench.analysis.changepoints.curve import Floats, gap_slopes
from vkbench.analysis.changepoints.model import (
    SHAPE_COST,
    Fit,
    Problem,
    fitted_cost,
    solve,
    without_slots,
)
from vkbench.analysis.changepoints.splits import (
    MIN_PLATEAU_OCTAVES,
    SHORT_PLATEAU_COST,
    SHORT_PLATEAU_OCTAVES,
    best_pair,
)

# Slopes are in natural logarithms an octave. No plateau is steeper than this.
STEEP_SLOPE = 0.3
# No edge is gentler than this at its steepest.
LEVEL_SLOPE = 0.07
# A gentler transition lasts while it keeps this share of its steepest slope.
SLOPE_SHARE = 0.4
# Edges with a shorter plateau between them must also beat one wide edge.
NEAR_OCTAVES = 1.5
# Splitting an edge must gain this chi-square: less than a shape, having fewer places to go.
SPLIT_COST = 7.0
# Address translation slows a load by up to about 40%.
MAX_DRIFT = 0.43
# A shape belongs to the transition that holds this share of its rise.
OWNED_SHARE = 0.3
# An edge no larger than a drift makes this share of its rise within one octave.
MIN_OCTAVE_SHARE = 0.65


@dataclass(frozen=True)
class Transition:
    """A steep stretch between the points `first` and `last`."""

    first: int
    last: int
    rise: float
    # Positions in the fit's list of chosen shapes, the main one first.
    slots: list[int]
    # By how much chi-square grows when a drift takes its place.
    against_drift: float
    # The same against one edge more or one fewer here, less the cost of a shape.
    against_recount: float = math.inf


def split_edges(
    octave: Floats, problem: Problem, fit: Fit, min_rise: float
) -> tuple[Fit, list[tuple[int, float]]]:
    """Splits the transitions that hide a plateau. For the rest: a point, and their margin."""
    margins = []
    cost = fitted_cost(problem, fit)
    before = _steep_stretches(octave, cost, min_rise)
    for first, last in before.copy():
        rise = cost[last] - cost[first]
        if abs(rise) < 2 * min_rise or octave[last] - octave[first] < MIN_PLATEAU_OCTAVES:
            continue
        slots = _owned_slots(problem, fit, first, last, rise)
        slots += _trailing_slots(octave, problem, fit, first, last, slots)
        without = without_slots(problem, fit, slots)
        if (found := best_pair(octave, problem, without, first, last)) is None:
            continue
        pair, chi_square = found
        margin = chi_square + SPLIT_COST - fit.chi_square - SHAPE_COST * (len(slots) - 1)
        if margin >= SHAPE_COST:
            continue
        split = solve(problem, without.chosen + pair)
        after = _steep_stretches(octave, fitted_cost(problem, split), min_rise)
        if margin < 0 and len(after) >= len(before):
            fit, before = split, after
        elif len(after) > len(before):
            margins.append(((first + last) // 2, margin))
    return fit, margins


def _trailing_slots(
    octave: Floats, problem: Problem, fit: Fit, first: int, last: int, owned: list[int]
) -> list[int]:
    """Shapes that start in a transition or just after it, and may be its blurred second half."""
    onset = problem.catalogue.onset[fit.chosen]
    near = (onset >= octave[first]) & (onset < octave[last] + MIN_PLATEAU_OCTAVES)
    return [slot for slot in np.flatnonzero(near).tolist() if slot and slot not in owned]


def find_transitions(
    octave: Floats, problem: Problem, fit: Fit, margins: list[tuple[int, float]], min_rise: float
) -> list[Transition]:
    cost = fitted_cost(problem, fit)
    stretches = _steep_stretches(octave, cost, min_rise)
    found = []
    for first, last in stretches:
        rise = float(cost[last] - cost[first])
        slots = _owned_slots(problem, fit, first, last, rise)
        # The first cache is smaller than the reach of any address translation.
        followed = any(stop < len(cost) - 1 for _, stop in stretches[1:])
        innermost = first == stretches[0][0] and followed and octave[first] - octave[0] >= 1
        evidence = _evidence_against_drift(problem, fit, slots, cost, innermost)
        transition = Transition(first, last, rise, slots, evidence)
        if _is_drift(octave, cost, problem, fit, transition, innermost):
            transition = replace(transition, against_drift=min(evidence, 0))
        margin = min((each for point, each in margins if first <= point <= last), default=math.inf)
        found.append(replace(transition, against_recount=margin))
    return _join_unproven(octave, problem, fit, found)


def _join_unproven(
    octave: Floats, problem: Problem, fit: Fit, transitions: list[Transition]
) -> list[Transition]:
    """Joins close neighbours that one shape explains about as well."""
    kept = transitions[:1]
    for right in transitions[1:]:
        left = kept[-1]
        plateau_octaves = octave[right.first] - octave[left.last]
        if plateau_octaves >= NEAR_OCTAVES or left.rise * right.rise < 0:
            kept.append(right)
            continue
        slots = list(dict.fromkeys(left.slots + right.slots))
        without = without_slots(problem, fit, slots)
        cost = SPLIT_COST + SHORT_PLATEAU_COST * (plateau_octaves < SHORT_PLATEAU_OCTAVES)
        margin = float(without.chi_square - without.gains().max() - fit.chi_square - cost)
        if margin < 0:
            evidence = max(left.against_drift, right.against_drift)
            rise = left.rise + right.rise
            kept[-1] = Transition(left.first, right.last, rise, slots, evidence, -margin)
        else:
            kept[-1:] = [
                replace(each, against_recount=min(each.against_recount, margin))
                for each in (left, right)
            ]
    return kept


def _owned_slots(problem: Problem, fit: Fit, first: int, last: int, rise: float) -> list[int]:
    """The shapes that make a transition, less any drift that merely runs through it."""
    catalogue = problem.catalogue
    rises = catalogue.rises[fit.chosen]
    held = rises[:, last] - rises[:, first]
    share = held * fit.heights * math.copysign(1, rise)
    owned = held >= OWNED_SHARE * rises[:, -1]
    abrupt = (~catalogue.gentle | catalogue.tail)[fit.chosen]
    if share[abrupt].sum() >= OWNED_SHARE * share.sum():
        share, owned = share * abrupt, owned & abrupt
    main = int(share.argmax())
    return [main, *(slot for slot in np.flatnonzero(owned).tolist() if slot != main)]


def _is_drift(
    octave: Floats,
    cost: Floats,
    problem: Problem,
    fit: Fit,
    transition: Transition,
    innermost: bool,
) -> bool:
    """Small and spread out: so a drift of a shape that the catalogue lacks is still no edge."""
    shape = fit.chosen[transition.slots[0]]
    if abs(transition.rise) > math.log1p(MAX_DRIFT) or (
        innermost and problem.catalogue.tail[shape]
    ):
        return False
    # A tail goes on past its steep stretch, so its shapes give its size.
    height = abs(fit.heights[transition.slots].sum()) / math.exp(cost[transition.first])
    if problem.catalogue.gentle[shape] and height <= MAX_DRIFT:
        return True
    inside = slice(transition.first, transition.last + 1)
    octave, cost = octave[inside], cost[inside]
    steepest_octave = np.abs(np.interp(octave + 1, octave, cost) - cost).max()
    return bool(steepest_octave < MIN_OCTAVE_SHARE * abs(transition.rise))


def _steep_stretches(octave: Floats, cost: Floats, min_rise: float) -> list[tuple[int, int]]:
    """Grows a stretch around each peak of the slope, and joins those that no plateau parts."""
    slopes = gap_slopes(octave, cost)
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
            joined[-1] = (joined[-1][0], last)
        else:
            joined.append((first, last))
    return [(first, last) for first, last in joined if abs(cost[last] - cost[first]) >= min_rise]


def _evidence_against_drift(
    problem: Problem, fit: Fit, slots: list[int], cost: Floats, innermost: bool
) -> float:
    without = without_slots(problem, fit, slots)
    gentle = problem.catalogue.gentle & ~(problem.catalogue.tail & innermost)
    rises = problem.catalogue.rises[fit.chosen[slots[0]]]
    foot = max(int(np.argmax(rises > 0)) - 1, 0)
    limit = MAX_DRIFT * math.exp(cost[foot]) * problem.lengths[gentle]
    pull, novelty = without.pull[gentle], without.novelty[gentle]
    height = np.clip(pull / novelty, -limit / (1 + MAX_DRIFT), limit)
    gain = float((height * (2 * pull - height * novelty)).max())
    return without.chi_square - gain - fit.chi_square
