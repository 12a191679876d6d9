"""Segments latency or bandwidth against size into plateaus, edges, drifts and outliers."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from vkbench.analysis.changepoints.cleaning import CleanCurve, prepare
from vkbench.analysis.changepoints.curve import (
    MEDIAN_ERROR,
    Curve,
    Floats,
    gap_slopes,
    log_step,
    median,
    read_curve,
)
from vkbench.analysis.changepoints.edges import Placement, place_edge
from vkbench.analysis.changepoints.model import best_fit, fitted_cost, pose
from vkbench.analysis.changepoints.results import Drift, Edge, Plateau, Segmentation
from vkbench.analysis.changepoints.splits import MIN_PLATEAU_OCTAVES
from vkbench.analysis.changepoints.transitions import (
    Transition,
    find_transitions,
    split_edges,
)
from vkbench.analysis.changepoints.verdicts import confidence, judge

# Transitions down to this share of `min_step` deserve a closer look.
DOUBTFUL_SHARE = 0.7
# A last plateau is established once it climbs by less than this logarithm an octave.
SETTLED_SLOPE = 0.15
# A smaller change along a plateau is not worth a note.
MIN_DRIFT = 0.07
# 1.96 standard errors hold 95%.
MEDIAN_INTERVAL = MEDIAN_ERROR * 1.96


@dataclass(frozen=True)
class Analysis:
    """A segmentation, and the workings that say where to measure next."""

    result: Segmentation
    sweep: CleanCurve
    cost: Floats
    doubtful: list[Transition]


def segment(
    x: ArrayLike, y: ArrayLike, error: ArrayLike | None = None, *, min_step: float = 0.15
) -> Segmentation:
    """Reads a whole sweep over sizes. An edge changes the level by at least `min_step`."""
    min_rise = log_step(min_step, "min_step")
    curve = read_curve(x, y, error)
    return analyse(curve, min_rise).result if len(curve) else Segmentation((), (), (), (), 0.0)


def analyse(curve: Curve, min_rise: float) -> Analysis:
    sweep = prepare(curve)
    problem = pose(sweep)
    fit, margins = split_edges(sweep.octave, problem, best_fit(problem), min_rise)
    cost = fitted_cost(problem, fit)
    transitions = find_transitions(sweep.octave, problem, fit, margins, DOUBTFUL_SHARE * min_rise)
    verdicts = judge(sweep, cost, transitions, min_rise)
    accepted, lone = verdicts.edges, verdicts.lone_points

    last = len(cost) - 1
    # Between them these bound each plateau: from one transition's end to the next one's start.
    floors = [int(0 in lone), *(transition.last for transition in accepted)]
    ceilings = [*(transition.first for transition in accepted), last - int(last in lone)]
    placements = [
        place_edge(sweep, problem, fit, transition, (floors[index], ceilings[index + 1]))
        for index, transition in enumerate(accepted)
    ]
    spans = _plateau_spans(placements, floors, ceilings)
    plateaus = [_plateau(sweep, cost, *span) for span in spans]
    edges = []
    for index, (transition, placement) in enumerate(zip(accepted, placements, strict=True)):
        complete = transition is not accepted[-1] or _settles(sweep.octave, cost, transition.last)
        before, after = plateaus[index], plateaus[index + 1]
        bound = math.exp(sweep.curve.log_y[spans[-1][1]])
        high = after.start if complete else plateaus[-1].end
        edges.append(
            Edge(
                value=min(max(2**placement.capacity, before.end), high),
                low=before.end,
                high=high,
                before=before.level,
                after=after.level if complete else bound,
                confidence=confidence(sweep, transition),
                complete=complete,
            )
        )
    if edges and not edges[-1].complete:
        del plateaus[-1], spans[-1]
    drifts = [drift for span in spans if (drift := _drift(sweep, cost, *span))]
    outliers = sorted([*sweep.outliers.x.tolist(), *sweep.curve.x[lone].tolist()])
    result = Segmentation(
        tuple(plateaus), tuple(edges), tuple(drifts), tuple(outliers), median(sweep.noise)
    )
    return Analysis(result, sweep, cost, verdicts.doubtful)


def _plateau_spans(
    placements: list[Placement], floors: list[int], ceilings: list[int]
) -> list[tuple[int, int]]:
    """First and last point of each plateau. Where two edges overlap, one point stands for it."""
    starts = [floors[0], *(placement.high for placement in placements)]
    ends = [*(placement.low for placement in placements), ceilings[-1]]
    spans: list[tuple[int, int]] = []
    for start, end, floor, ceiling in zip(starts, ends, floors, ceilings, strict=True):
        middle = min(max((start + end) // 2, floor), ceiling)
        spans.append((start, end) if start <= end else (middle, middle))
    return spans


def _plateau(sweep: CleanCurve, cost: Floats, first: int, last: int) -> Plateau:
    curve, points = sweep.curve, slice(first, last + 1)
    log_y = curve.log_y[points]
    level = median(log_y)
    spread = max(median(sweep.noise[points]), float(log_y.std()))
    margin = MEDIAN_INTERVAL * spread / math.sqrt(len(log_y))
    ends = np.exp(sweep.sign * (sweep.cost[0] + cost[[first, last]]))
    # A lone point is judged by the gaps beside it.
    near = points if last > first else slice(max(first - 1, 0), last + 2)
    slopes = np.abs(gap_slopes(sweep.octave[near], cost[near]))
    return Plateau(
        start=float(curve.first_x[first]),
        end=float(curve.last_x[last]),
        level=math.exp(level),
        low=math.exp(level - margin),
        high=math.exp(level + margin),
        points=int(curve.rows[points].sum()),
        start_level=float(ends[0]),
        end_level=float(ends[1]),
        least_slope=float(slopes.min()) if len(slopes) else 0.0,
    )


def _settles(octave: Floats, cost: Floats, first: int) -> bool:
    if octave[-1] - octave[first] < MIN_PLATEAU_OCTAVES:
        return False
    slopes = gap_slopes(octave[first:], cost[first:])
    return bool(np.abs(slopes).min() < SETTLED_SLOPE)


def _drift(sweep: CleanCurve, cost: Floats, first: int, last: int) -> Drift | None:
    change = cost[first : last + 1] - cost[first]
    if abs(change[-1]) < MIN_DRIFT:
        return None
    progress = change / change[-1]
    start = first + max(int(np.argmax(progress > 0.05)) - 1, 0)
    end = first + int(np.argmax(progress > 0.95))
    x = sweep.curve.x
    return Drift(float(x[start]), float(x[end]), math.exp(sweep.sign * change[-1]))
