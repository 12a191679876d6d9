"""Chooses the sizes that a sweep should measure next."""

import math

import numpy as np
from numpy.typing import ArrayLike

from vkbench.analysis.changepoints.curve import Floats, Mask, log_step, read_curve
from vkbench.analysis.changepoints.segmentation import Analysis, analyse
from vkbench.analysis.changepoints.transitions import STEEP_SLOPE

# Points this close, in octaves, put three on the shortest plateau that counts.
SEARCH_OCTAVES = 0.18
# A plateau shorter than this many octaves needs its own points, to be believed and for its level.
SHORT_PLATEAU_OCTAVES = 1.0
# A gap is cut into at most this many parts a round: the next round knows which part matters.
MAX_PARTS = 3
# A transition that could be read two ways gets about this many points, if they fit.
DOUBTFUL_POINTS = 18
# They go to its first octaves, where the readings differ most.
DOUBTFUL_OCTAVES = 2.0


def refine(
    x: ArrayLike,
    y: ArrayLike,
    error: ArrayLike | None = None,
    *,
    min_step: float = 0.15,
    resolution: float = 0.06,
) -> list[float]:
    """New x values inside the measured range, in order; none once the edges are resolved."""
    min_rise = log_step(min_step, "min_step")
    finest = log_step(resolution, "resolution") / math.log(2)
    curve = read_curve(x, y, error)
    if len(curve) < 2:
        return []
    analysis = analyse(curve, min_rise)
    octave = np.log2(curve.x)
    gaps = np.diff(octave)
    wanted = np.full(len(gaps), np.inf)
    for start, end, spacing in _regions(analysis, finest):
        inside = (octave[1:] > start + 1e-9) & (octave[:-1] < end - 1e-9)
        wanted[inside] = np.minimum(wanted[inside], max(spacing, finest))
    parts = np.minimum(np.ceil(gaps / wanted - 1e-9), MAX_PARTS).astype(int)
    points = [
        octave[gap] + gaps[gap] * part / parts[gap]
        for gap in np.flatnonzero(parts > 1)
        for part in range(1, parts[gap])
    ]
    points += _beside_outliers(analysis, octave, parts > 1, finest)
    return sorted(float(2**point) for point in points)


def _regions(analysis: Analysis, finest: float) -> list[tuple[float, float, float]]:
    """Start, end and the spacing wanted between them, all in octaves."""
    octave, result = analysis.sweep.octave, analysis.result
    steep = np.abs(np.diff(analysis.cost)) > STEEP_SLOPE / 2 * np.diff(octave)
    regions = []
    for edge in result.edges:
        low, value, high = (math.log2(size) for size in (edge.low, edge.value, edge.high))
        regions.append((value - finest / 2, value + finest / 2, finest))
        inside = steep & (octave[:-1] >= low - finest) & (octave[1:] <= high + finest)
        regions += [
            (octave[gap], octave[gap + 1], SEARCH_OCTAVES) for gap in np.flatnonzero(inside)
        ]
    for plateau in result.plateaus:
        start, end = math.log2(plateau.start), math.log2(plateau.end)
        if result.edges and end - start < SHORT_PLATEAU_OCTAVES:
            regions.append((start, end, SEARCH_OCTAVES / 2))
    for transition in analysis.doubtful:
        start, end = octave[transition.first], octave[transition.last]
        end = min(start + DOUBTFUL_OCTAVES, end + (end - start) / 2 + SEARCH_OCTAVES)
        regions.append((start, end, (end - start) / DOUBTFUL_POINTS))
    return regions


def _beside_outliers(analysis: Analysis, octave: Floats, split: Mask, finest: float) -> list[float]:
    """One close neighbour for each outlier that has none, on its roomier side."""
    points = []
    gaps = np.diff(octave)
    for index in np.searchsorted(octave, np.log2(analysis.result.outliers) - 1e-9).tolist():
        sides = [gap for gap in (index - 1, index) if 0 <= gap < len(gaps)]
        if gaps[sides].min() > finest and not split[sides].any():
            direction = 1 if max(sides, key=lambda gap: gaps[gap]) == index else -1
            points.append(float(octave[index]) + direction * finest * 0.4)
    return points
