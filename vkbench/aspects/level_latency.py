"""A level's latency, with an interval that covers what a rerun would give.

A rerun takes other rounds, on other allocations and perhaps at another clock, and its fit ends the
plateau at other sizes. The table shows how much each of these moves the latency.
"""

import math
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
import pandas as pd

from vkbench.analysis.changepoints import Edge, Plateau, Segmentation
from vkbench.analysis.estimator import DISAGREEMENT, MIN_ROUNDS, estimate, trusted
from vkbench.aspects.level_intervals import doubtful_drift, hidden_edge
from vkbench.probe import Estimate, Measurement, Points, rounds_by

IMPORTED = ("csv", "archprobe")  # engines whose rows are one pass, by another tool's timer
TAIL_SHARE = 0.5  # of the climb that a tail would have left; an edge with less is no tail
ON_THE_LEVEL = 0.01  # a very flat half holds too few sizes to show how passes scatter
GRID_POINTS = 64  # evenly along the octaves, so that refinement adds no weight


def latency(rows: pd.DataFrame, curve: Points, found: Segmentation, index: int) -> Estimate:
    """Of one of the plateaus found in this curve, which was made from these rows."""
    plateau, before = found.plateaus[index], found.edges[index - 1] if index else None
    if rows["engine"].isin(IMPORTED).all():
        level, ends = plateau.level, [plateau.low, plateau.high]
    else:
        start = before.value if before else plateau.start
        end = found.edges[index].value if index < len(found.edges) else plateau.end
        kept = curve.where(~np.isin(curve.x, found.outliers))
        level, ends = _measured(rows, kept, plateau.level, start, end)
    if doubtful_drift(plateau, found.drifts):
        ends += [plateau.start_level, plateau.end_level]
    if hidden_edge(plateau, found.drifts):
        level = plateau.start_level
    if before and (climb := _climb_left(plateau, before)):
        ends.append(plateau.level + climb)
    return Estimate(level, min(level, *ends), max(level, *ends), "plateau")


def _measured(
    rows: pd.DataFrame, curve: Points, fitted: float, start: float, end: float
) -> tuple[float, list[float]]:
    """The level between two edges, and the values that its interval must reach."""
    low, middle, high = _flattest_half(curve, start, end)
    # Between two close edges, the fit may take a ramp's foot for the plateau.
    level = fitted if low <= fitted <= high else middle
    between = curve.where((curve.x >= start) & (curve.x <= end))
    between = between if len(between) else curve
    off = np.abs(between.y - level)
    near = off <= max(np.sort(off)[:2].max(), ON_THE_LEVEL * level)
    flat = between.x[(between.y >= low) & (between.y <= high) | near]
    by_size = rounds_by(rows[rows["size_bytes"].isin(flat)], "size_bytes").values()
    passes = [estimate(each) for each in _passes([_as_if_at(level, each) for each in by_size])]
    return level, [low, high, *(each.low for each in passes), *(each.high for each in passes)]


def _flattest_half(curve: Points, start: float, end: float) -> tuple[float, float, float]:
    """The narrowest range of latencies that half of the octaves have, and their median."""
    grid = np.linspace(math.log(start), math.log(end), GRID_POINTS)
    ranked, half = np.sort(np.interp(grid, np.log(curve.x), curve.y)), GRID_POINTS // 2
    first = int(np.argmin(ranked[half:] / ranked[:-half]))
    return float(ranked[first]), float(ranked[first + half // 2]), float(ranked[first + half])


def _as_if_at(level: float, rounds: Sequence[Measurement]) -> list[Measurement | None]:
    """One size's rounds, scaled so that only their spread is left. None for a disturbed one."""
    value, clean = estimate(rounds).value, trusted(rounds)
    return [
        each.scaled(level / value)
        if each in clean and estimate([each]).value <= DISAGREEMENT * value
        else None
        for each in rounds
    ]


def _passes(by_size: list[list[Measurement | None]]) -> list[list[Measurement]]:
    """Rounds of one number share an allocation and a time. Too few of them are taken together."""
    passes = [[each for each in turn if each] for turn in zip_longest(*by_size)]
    whole = [each for each in passes if len(each) >= max(MIN_ROUNDS, len(by_size) / 2)]
    return whole if len(whole) > 1 else [[each for turn in passes for each in turn]]


def _climb_left(plateau: Plateau, edge: Edge) -> float:
    """Under random replacement, hits in the level before fade as 1 / size, so what remains to rise
    equals the slope. An edge that has flattened far sooner than that has ended."""
    by_slope = plateau.level * plateau.least_slope / math.log(2)
    as_tail = (plateau.level - edge.before) * edge.value / max(plateau.end - edge.value, 1)
    return by_slope if by_slope >= TAIL_SHARE * as_tail else 0.0
