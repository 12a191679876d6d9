"""Rises in a latency curve that the fit makes no edge of, and that must not go unmentioned."""

import math

import numpy as np

from vkbench.analysis.changepoints import Drift, Edge, Plateau, first_step
from vkbench.analysis.changepoints.edges import CAPACITY_SHARE
from vkbench.analysis.changepoints.verdicts import END_OCTAVES
from vkbench.aspects.working_sets import DRAM_BYTES
from vkbench.model.units import format_bytes
from vkbench.probe import Points

SMALL_STEP = 0.04  # four times what real curves wander by
CLEAR_SIGMAS = 3  # between the highest point before a step and the lowest after it
SIDE_POINTS = 3  # a rise with fewer on either side is a corner of its plateau
ONE_POINT = "The edge rests on one point, the last of the sweep, which may have been disturbed."


def small_steps(curve: Points, plateau: Plateau, noise: float) -> list[Edge]:
    """Sudden and lasting rises within a plateau."""
    steps: list[Edge] = []
    rest = curve.where((curve.x >= plateau.start) & (curve.x <= plateau.end))
    while len(rest) >= 2 * SIDE_POINTS:
        # In octaves, along which a drift is the straight trend that a step must stand out from.
        octaves = 1 + np.log2(rest.x / rest.x[0])
        step = first_step(octaves, rest.y, rest.known_error, min_step=SMALL_STEP)
        if step is None:
            break
        below, rest = rest.where(octaves <= step.low), rest.where(octaves > step.low)
        gap = rest.y[:SIDE_POINTS].min() / below.y[-SIDE_POINTS:].max() - 1
        if min(len(below), len(rest)) >= SIDE_POINTS and gap >= max(
            SMALL_STEP, CLEAR_SIGMAS * noise
        ):
            low, high = float(below.x[-1]), float(rest.x[0])
            steps.append(Edge(low, low, high, step.before, step.after, step.confidence, True))
    return steps


def step_note(step: Edge) -> str:
    return (
        f"Latency steps up by {step.after / step.before - 1:.1%} after {format_bytes(step.low)}, "
        f"from {step.before:.4g} to {step.after:.4g} ns: a TLB's reach, or a level that saves too "
        "little to be counted."
    )


def is_step(drift: Drift, steps: list[Edge]) -> bool:
    """Whether steps make most of what the fit calls a drift."""
    inside = [step for step in steps if drift.start <= step.high and step.low <= drift.end]
    return math.prod(step.after / step.before for step in inside) ** 2 > drift.ratio


def last_rise(curve: Points, plateau: Plateau, min_step: float) -> Edge | None:
    """From the last plateau to one more point, which the fit took for an outlier."""
    low, high, after = float(curve.x[-2]), float(curve.x[-1]), float(curve.y[-1])
    if plateau.end != low or after < (1 + min_step) * max(plateau.end_level, curve.y[-2]):
        return None
    # An edge or a spike: one point gives even odds.
    return Edge(low * (high / low) ** CAPACITY_SHARE, low, high, plateau.level, after, 0.5, False)


def may_be_cache(rise: Edge) -> bool:
    """Not if it is larger than any made, or so near the end that a spike is far likelier."""
    return rise.low < DRAM_BYTES / 2 and math.log2(rise.high / rise.low) > END_OCTAVES


def spike_note(rise: Edge) -> str:
    return (
        f"The last point, at {format_bytes(rise.high)}, is {rise.after / rise.before:.2g} times "
        "as slow as the level before it, and is taken for a disturbance."
    )


def rests_on_one_point(edge: Edge, curve: Points) -> bool:
    return bool(np.sum(curve.x > edge.low) == 1)
