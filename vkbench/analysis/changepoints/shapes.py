"""The ways in which a level can give way to the next, each placed all along a sweep."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from vkbench.analysis.changepoints.curve import Floats, Mask

# Shapes start at measured sizes and on a grid this fine, since a capacity may lie between them.
GRID_OCTAVES = 0.125
# Bounds the work on a sweep of absurd range.
MAX_GRID_POINTS = 320
# Moving a shape by less than this share of its width barely changes it.
SHIFT_PER_WIDTH = 0.15


def _ramp(progress: Floats) -> Floats:
    """A set-associative cache that evicts the oldest line: its sets overflow one by one."""
    return np.minimum(progress, 1, out=progress)


def _direct_mapped(progress: Floats) -> Floats:
    """With one way, each line too many spoils two: all miss at twice the capacity."""
    return np.minimum(2 * _tail(progress), 1)


def _s_curve(progress: Floats) -> Floats:
    """A hashed cache: some sets overflow early and some late."""
    progress = np.minimum(progress, 1)
    return progress * progress * (3 - 2 * progress)


def _tail(progress: Floats) -> Floats:
    """Random replacement: at width 1 the hit rate is capacity / size."""
    return 1 - np.exp2(-progress)


@dataclass(frozen=True)
class RiseForm:
    rise: Callable[[Floats], Floats]
    width_octaves: float
    # Address translation can look like this too.
    gentle: bool = False


SHAPES = (
    RiseForm(_ramp, 0.12),
    RiseForm(_ramp, 0.25),
    RiseForm(_ramp, 0.45),
    RiseForm(_ramp, 0.7),
    RiseForm(_ramp, 1.0),
    RiseForm(_direct_mapped, 1.0),
    RiseForm(_s_curve, 0.8),
    RiseForm(_s_curve, 1.6),
    RiseForm(_tail, 0.25),
    RiseForm(_tail, 0.5),
    RiseForm(_tail, 1.0, gentle=True),
    RiseForm(_ramp, 2.0, gentle=True),
    RiseForm(_s_curve, 2.6, gentle=True),
    RiseForm(_ramp, 3.0, gentle=True),
    RiseForm(_s_curve, 4.0, gentle=True),
    RiseForm(_ramp, 4.5, gentle=True),
    RiseForm(_ramp, 7.0, gentle=True),
)


@dataclass(frozen=True)
class Catalogue:
    """One row for each placed shape, rising from 0 towards 1. Row 0 is the constant."""

    rises: Floats
    onset: Floats
    gentle: Mask
    # Steepest at the onset, which is then the capacity.
    tail: Mask
    # Over within an octave, so that a short plateau can follow.
    finite: Mask


def place_shapes(octave: Floats) -> Catalogue:
    grid_points = min(int((octave[-1] - octave[0]) / GRID_OCTAVES) + 2, MAX_GRID_POINTS)
    starts = np.union1d(octave, np.linspace(octave[0], octave[-1], grid_points))[:-1]
    # The constant, then a cliff in each gap.
    rises = [np.triu(np.ones((len(octave), len(octave))))]
    onsets = [np.concatenate((octave[:1], octave[:-1]))]
    gentle, tail, finite = [False], [False], [True]
    for shape in SHAPES:
        if shape.width_octaves < 2 * GRID_OCTAVES:
            onset = octave[:-1]
        else:
            slot = np.floor((starts - octave[0]) / (SHIFT_PER_WIDTH * shape.width_octaves))
            onset = starts[slot > np.concatenate(([-1], slot[:-1]))]
        progress = octave / shape.width_octaves - (onset / shape.width_octaves)[:, None]
        rises.append(shape.rise(np.maximum(progress, 0, out=progress)))
        onsets.append(onset)
        gentle.append(shape.gentle)
        tail.append(shape.rise in (_tail, _direct_mapped))
        finite.append(shape.rise is _ramp and 2 * GRID_OCTAVES <= shape.width_octaves <= 1)
    counts = [len(onset) for onset in onsets]
    return Catalogue(
        np.concatenate(rises),
        np.concatenate(onsets),
        np.repeat(gentle, counts),
        np.repeat(tail, counts),
        np.repeat(finite, counts),
    )
