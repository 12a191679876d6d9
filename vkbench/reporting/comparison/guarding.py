"""What a threshold can ask of one figure. docs/reports.md gives the reasons for the rule."""

import math
from dataclasses import dataclass
from typing import Literal

from vkbench.model.findings import Finding
from vkbench.reporting.comparison.inputs import Key, Side
from vkbench.reporting.text import format_finding, format_interval

Standing = Literal["held", "worse", "unjudged"]
# A pass must rule out this many times the threshold. To rule out the threshold itself, an unchanged
# figure would need a narrower interval than one that only just got it guarded.
RULED_OUT = 2


@dataclass(frozen=True)
class Outcome:
    key: Key
    standing: Standing | None  # None for a figure that is not guarded
    why: str = ""


def is_speed(finding: Finding) -> bool:
    """A rate or a latency that was measured; a size, a count or a word is never worse."""
    return (
        bool(finding.better) and finding.source != "driver" and not isinstance(finding.value, str)
    )


def least_threshold(base: Finding) -> float:
    """The smallest share to which this baseline pins its figure down: its interval's whole span,
    since two runs may lie at opposite ends of it."""
    if base.is_in_doubt or base.low is None or base.high is None or float(base.value) <= 0:
        return math.inf
    return (base.high - base.low) / float(base.value)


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


def _standing(base: Finding, other: Finding, threshold: float) -> Standing:
    """Of a figure that the baseline pins down to `threshold`, a share."""
    if base.unit != other.unit:
        return "unjudged"
    if loss(base, base.value, other.value) > threshold:
        return "worse" if proven_loss(base, other) > 0 else "unjudged"
    # A bound has already allowed for what it warns of.
    if other.warning and not other.is_bound:
        return "unjudged"
    return "held" if possible_loss(base, other) <= RULED_OUT * threshold else "unjudged"


def judged(key: Key, before: Finding, after: Finding, threshold: float) -> Outcome:
    standing = _standing(before, after, threshold)
    if standing != "unjudged":
        return Outcome(key, standing, change_text(before, after))
    if before.unit != after.unit:
        return Outcome(key, standing, f"it is in {after.unit}, against {before.unit}")
    if after.warning:
        return Outcome(key, standing, after.warning.rstrip("."))
    if after.low is None or after.high is None:
        return Outcome(key, standing, f"it is only a {format_interval(after) or 'value'}")
    return Outcome(key, standing, f"{format_interval(after)}, against {format_finding(before)}")


def lost(key: Key, side: Side) -> Outcome:
    return Outcome(key, "worse", f"is lost ({side.why_missing(key)})")


def unknown(key: Key, side: Side) -> Outcome:
    return Outcome(key, "unjudged", side.why_missing(key))


def change_text(before: Finding, after: Finding) -> str:
    size = 100 * loss(before, before.value, after.value)
    way = "lower" if before.better == "higher" else "higher"
    return f"is {size:.1f}% {way}" if math.isfinite(size) else f"is {way}"
