"""Decides which transitions of a sweep are edges, and how far each can be believed."""

import math
from dataclasses import dataclass

import numpy as np

from vkbench.analysis.changepoints.cleaning import CleanCurve
from vkbench.analysis.changepoints.curve import (
    TRUSTED_ROWS,
    UNCONFIRMED_CONFIDENCE,
    Floats,
    probability,
)
from vkbench.analysis.changepoints.outliers import OUTLIER_SIGMAS
from vkbench.analysis.changepoints.splits import MIN_PLATEAU_OCTAVES
from vkbench.analysis.changepoints.transitions import (
    MAX_DRIFT,
    NEAR_OCTAVES,
    STEEP_SLOPE,
    Transition,
)

# An edge must beat the best drift by this chi-square: odds of 20 to 1.
MIN_EVIDENCE = 6.0
# Less within an octave of the previous edge, where a drift would start only by coincidence.
MIN_EVIDENCE_NEAR = 2.0
# Below this chi-square, more points may yet overturn an edge.
SETTLED_EVIDENCE = 12.0
# An edge seldom falls within this many octaves of a sweep's end; a spike there is likelier.
END_OCTAVES = 0.1


@dataclass(frozen=True)
class Verdicts:
    edges: list[Transition]
    # Edges or not, more points may change the verdict on these.
    doubtful: list[Transition]
    # End points that made a transition on their own, and count as outliers.
    lone_points: list[int]


def judge(
    sweep: CleanCurve, cost: Floats, transitions: list[Transition], min_rise: float
) -> Verdicts:
    edges: list[Transition] = []
    doubtful, lone_points = [], []
    for transition in transitions:
        if (witness := _lone_witness(sweep, transition, min_rise)) is not None:
            lone_points.append(witness)
            continue
        if edges and _ends_a_dip(sweep, cost, edges[-1], transition):
            continue
        large = abs(transition.rise) >= min_rise
        if large and transition.against_drift > _needed(sweep, transition, edges):
            edges.append(transition)
        if not large or _evidence(transition) < SETTLED_EVIDENCE:
            doubtful.append(transition)
    return Verdicts(edges, doubtful, lone_points)


def confidence(sweep: CleanCurve, transition: Transition) -> float:
    return probability(_evidence(transition)) * _support(sweep, transition)


def _needed(sweep: CleanCurve, transition: Transition, earlier: list[Transition]) -> float:
    """The evidence that makes a transition an edge: none if it is too large for any drift."""
    if abs(transition.rise) > math.log1p(MAX_DRIFT) + sweep.noise[transition.first]:
        return -math.inf
    near = earlier and sweep.octave[transition.first] - sweep.octave[earlier[-1].last] < 1
    return MIN_EVIDENCE_NEAR if near else MIN_EVIDENCE


def _evidence(transition: Transition) -> float:
    return min(transition.against_drift, transition.against_recount)


def _support(sweep: CleanCurve, transition: Transition) -> float:
    """Discounts an edge that a slow start, or one last point, would explain as well."""
    early = sweep.octave[transition.first] - sweep.octave[0] < 2 * MIN_PLATEAU_OCTAVES
    slow_start = early and sweep.sign * transition.rise < 0
    one_point = sweep.curve.rows[transition.first + 1 :].sum() == 1
    return UNCONFIRMED_CONFIDENCE if slow_start or one_point else 1.0


def _lone_witness(sweep: CleanCurve, transition: Transition, min_rise: float) -> int | None:
    """The end point on which a transition wholly rests, unless that point can be believed."""
    cost, last = sweep.cost, len(sweep.cost) - 1
    for end, inner, far in ((0, 1, transition.last), (last, last - 1, transition.first)):
        rest, octaves = abs(cost[inner] - cost[far]), abs(sweep.octave[inner] - sweep.octave[far])
        drifts = rest < min(math.log1p(MAX_DRIFT), STEEP_SLOPE / 2 * octaves)
        jumps = abs(cost[end] - cost[inner]) > min_rise
        alone = end in (transition.first, transition.last) and (
            rest < min_rise or (drifts and jumps)
        )
        roomy = abs(sweep.octave[end] - sweep.octave[inner]) > END_OCTAVES
        pooled = sweep.curve.rows[end] >= TRUSTED_ROWS
        if alone and not (pooled or (roomy and sweep.curve.trusted[end])):
            return end
    return None


def _ends_a_dip(
    sweep: CleanCurve, cost: Floats, previous: Transition, transition: Transition
) -> bool:
    """Whether a small rise only regains a level that the curve touched at the previous edge."""
    start, end = sweep.octave[previous.last], sweep.octave[transition.first]
    if end - start > NEAR_OCTAVES or not 0 < transition.rise < math.log1p(MAX_DRIFT):
        return False
    octave = np.concatenate((sweep.octave, np.log2(sweep.outliers.x)))
    measured = np.concatenate((sweep.cost, sweep.sign * sweep.outliers.log_y))
    early = (octave > sweep.octave[previous.first]) & (octave < (start + end) / 2)
    height = measured[early] - sweep.cost[0] - cost[transition.first]
    least = max(transition.rise / 2, OUTLIER_SIGMAS * sweep.noise[transition.first])
    return bool(np.any((height > least) & (height < 1.5 * transition.rise)))
