"""What a threshold can ask of one figure. docs/reports.md gives the reasons for the rule."""

import math
from typing import Literal

from vkbench.model.findings import Finding

Standing = Literal["held", "worse", "unjudged"]
# Two runs may err in opposite directions, so each gets half of the threshold.
RUNS = 2
# A pass must rule out this many times the threshold. To rule out the threshold itself, an unchanged
# figure would need a narrower interval than one that only just got it guarded.
RULED_OUT = 2


def is_speed(finding: Finding) -> bool:
    """A rate or a latency that was measured; a size, a count or a word is never worse."""
    return (
        bool(finding.better) and finding.source != "driver" and not isinstance(finding.value, str)
    )


def least_threshold(base: Finding) -> float:
    """The smallest share to which this baseline pins its figure down."""
    if base.is_in_doubt or base.low is None or base.high is None or float(base.value) <= 0:
        return math.inf
    value = float(base.value)
    return RUNS * max(base.high - value, value - base.low) / value


def loss(base: Finding, before: float | str, after: float | str) -> float:
    """By what share `after` is worse than `before`."""
    before, after = float(before), float(after)
    change = after / before - 1 if before > 0 else math.inf if after > 0 else 0.0
    return round(-change if base.better == "higher" else change, 8)


def _ends(base: Finding, found: Finding) -> tuple[float, float]:
    """Its worst and its best."""
    low, high = found.low or 0.0, math.inf if found.high is None else found.high
    return (low, high) if base.better == "higher" else (high, low)


def proven_loss(base: Finding, other: Finding) -> float:
    """The least by which it is worse, wherever in their intervals the two lie."""
    if base.warning or other.warning or base.unit != other.unit:
        return -math.inf
    return loss(base, _ends(base, base)[0], _ends(base, other)[1])


def possible_loss(base: Finding, other: Finding) -> float:
    return loss(base, base.value, _ends(base, other)[0])


def standing(base: Finding, other: Finding, threshold: float) -> Standing:
    """Of a figure that the baseline pins down to `threshold`, a share."""
    if base.unit != other.unit:
        return "unjudged"
    if loss(base, base.value, other.value) > threshold:
        return "worse" if proven_loss(base, other) > 0 else "unjudged"
    # A bound has already allowed for what it warns of.
    if other.warning and (other.low is None) == (other.high is None):
        return "unjudged"
    return "held" if possible_loss(base, other) <= RULED_OUT * threshold else "unjudged"
