"""What a latency curve leaves open about its levels, as intervals and notes.

A slow rise may be address translation, the tail of the edge before, or a cache that saves little.
Nothing in one curve says which, so the intervals cover them all.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vkbench.analysis.changepoints import Drift, Edge, Plateau, Segmentation
from vkbench.analysis.changepoints.curve import scatter
from vkbench.model.units import MIB, format_bytes
from vkbench.probe import Points

NOTABLE_DRIFT = 1.1
DOUBTFUL_DRIFT = 1.2  # a cache that replaces at random, and saves this little, looks the same
OWN_START_RATIO = 2  # a drift that starts sooner after an edge is that edge's tail
SMEARED_RATIO = 4  # from an edge's foot to its value; one cache takes under half of this
TAIL_RATIO = 8  # an edge that spans more is a tail, which flattens by itself
PAUSE_RATIO = 1.15  # of sizes; one cache's ramp pauses for less
PAUSE_MARGIN = 1.25  # a pause nearer to either plateau is that plateau's corner
# Nobody builds a level that is neither twice the size of the one before nor much slower.
SHELF_SIZE_RATIO = 1.8
SHELF_STEP = 1.4
# One cache rises in steps this close if its pages fall unevenly on its sets.
UNEVEN_SIZE_RATIO = 1.6
UNEVEN = "It lies so close to another edge that both may be one cache, filling unevenly."
SETTLED_RATIO = 1.06  # latencies this close are one level
SLOW_START_RATIO = 1.15  # a smaller fall is no edge, and does no harm
TRANSLATION_REACH_BYTES = 8 * MIB  # a smaller range seldom misses a GPU's last TLB
TRANSLATION_STEP = 2.0  # a page walk costs at most about one more load


def drift_note(drift: Drift) -> str:
    span = f"from {format_bytes(drift.start)} to {format_bytes(drift.end)}"
    verdict = (
        "it is not counted, but a cache that saves little would look the same"
        if drift.ratio > DOUBTFUL_DRIFT
        else "it counts as no cache"
    )
    return (
        f"Latency drifts by {drift.ratio - 1:+.0%} {span}, as address translation or the slow "
        f"end of an edge would; {verdict}."
    )


def doubtful_drift(plateau: Plateau, drifts: Sequence[Drift]) -> Drift | None:
    inside = (each for each in drifts if plateau.start <= each.start < plateau.end)
    return next((each for each in inside if each.ratio > DOUBTFUL_DRIFT), None)


def hidden_edge(plateau: Plateau, drifts: Sequence[Drift]) -> float | None:
    """The size at which a level that was taken for a drift would end."""
    drift = doubtful_drift(plateau, drifts)
    return drift.start if drift and drift.start >= OWN_START_RATIO * plateau.start else None


def past_slow_start(curve: Points, latest_bytes: float) -> Points:
    """Without the first sizes, if a cold clock or a fixed cost made them slower than later ones."""
    floor = np.median(sliding_window_view(curve.y, 3), axis=1).min()
    # The lowest of many noisy stretches lies under the level by luck.
    floor *= math.exp(2 * scatter(np.log2(curve.x), np.log(curve.y)))
    start = curve.x[np.argmax(curve.y <= SLOW_START_RATIO * floor)]
    return curve.where(curve.x >= start) if start <= latest_bytes else curve


def without_shelves(found: Segmentation) -> tuple[Segmentation, list[Edge]]:
    """Join two edges that are one cache's uneven ramp; also returns the edges so joined."""
    plateaus, edges, joined = list(found.plateaus), list(found.edges), []
    for index in reversed(range(len(edges) - 1)):
        first, second = edges[index : index + 2]
        rises = [edge.after - edge.before for edge in (first, second)]
        close = second.value < SHELF_SIZE_RATIO * first.value
        if close and min(rises) > 0 and first.after < SHELF_STEP * first.before:
            value = math.exp(np.average(np.log([first.value, second.value]), weights=rises))
            whole = replace(second, value=value, low=first.low, before=first.before)
            edges[index : index + 2] = [whole]
            del plateaus[index + 1]
            joined.append(whole)
    return replace(found, plateaus=tuple(plateaus), edges=tuple(edges)), joined


def may_be_one(edges: Sequence[Edge]) -> list[tuple[int, int]]:
    """The numbers of neighbouring levels that may be the same cache."""
    return [
        (number, number + 1)
        for number, (first, second) in enumerate(pairwise(edges), 1)
        if second.value < UNEVEN_SIZE_RATIO * first.value
    ]


def may_be_two(edge: Edge, curve: Points) -> bool:
    """Too wide for one cache, or with a pause that too few points show to make it a plateau."""
    if edge.value > SMEARED_RATIO * edge.low:
        return True
    if edge.high > TAIL_RATIO * edge.low:
        return False
    midway = (curve.y > PAUSE_MARGIN * edge.before) & (curve.y * PAUSE_MARGIN < edge.after)
    inner = curve.where(midway & (curve.x > edge.low) & (curve.x < edge.high))
    apart = inner.x > PAUSE_RATIO * inner.x[:, None]
    return bool((apart & (inner.y < SETTLED_RATIO * inner.y[:, None])).any())


def may_be_translation(edge: Edge) -> bool:
    return edge.value >= TRANSLATION_REACH_BYTES and edge.after < TRANSLATION_STEP * edge.before
