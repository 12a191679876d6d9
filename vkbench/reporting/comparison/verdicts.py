"""Judges a finding against the baseline's. Only intervals that part make a change."""

import math
from collections.abc import Sequence

from vkbench.model.findings import Finding
from vkbench.reporting.comparison.inputs import Key, Side
from vkbench.reporting.comparison.model import Effect, Entry, Row, Verdict

# Overlapping figures further apart than this may well differ; the runs cannot tell.
SAME_WITHIN = 0.05
# Nor can a speed be called the same if its interval spans more than this share of it.
SAME_MAX_SPAN = 0.5


def judge_all(sides: Sequence[Side]) -> tuple[Row, ...]:
    keys = dict.fromkeys(key for side in sides for key in side.findings)
    groups = {group: rank for rank, group in enumerate(dict.fromkeys(key[0] for key in keys))}
    return tuple(_row(key, sides) for key in sorted(keys, key=lambda key: groups[key[0]]))


def judge(base: Finding, other: Finding) -> Entry:
    doubt = other.warning or base.warning
    if isinstance(base.value, str) or isinstance(other.value, str):
        differs: Verdict = "unclear" if doubt else "different"
        return Entry(other, "same" if base.value == other.value else differs, reason=doubt)
    if base.unit != other.unit:
        return Entry(other, "unclear", reason=f"it is in {other.unit}, against {base.unit}")
    change = other.value / base.value - 1 if base.value else math.inf if other.value else 0
    percent = round(100 * change, 6) if math.isfinite(change) else None
    verdict = _verdict(base, other, change)
    if doubt and verdict in ("higher", "lower"):
        verdict = "unclear"
    if verdict == "unclear" and (base.is_bound or other.is_bound):
        percent = None  # the distance to a bound is no change
    effect: Effect = None
    if (better := base.better or other.better) and verdict in ("higher", "lower"):
        effect = "better" if verdict == better else "worse"
    return Entry(other, verdict, percent, effect, doubt)


def _verdict(base: Finding, other: Finding, change: float) -> Verdict:
    (base_low, base_high), (low, high) = _interval(base), _interval(other)
    if (other.value, low, high) == (base.value, base_low, base_high):
        return "same"
    if low > base_high:
        return "higher"
    if high < base_low:
        return "lower"
    span = max(base_high - base_low, high - low)
    vague = base.better and span > SAME_MAX_SPAN * abs(float(base.value))
    return "same" if abs(change) <= SAME_WITHIN and not vague else "unclear"


def _interval(finding: Finding) -> tuple[float, float]:
    if finding.source == "driver":
        return float(finding.value), float(finding.value)
    low, high = finding.low, finding.high
    return -math.inf if low is None else low, math.inf if high is None else high


def _row(key: Key, sides: Sequence[Side]) -> Row:
    base, entries = sides[0].findings.get(key), []
    for side in sides:
        judged = side is not sides[0]
        if (found := side.findings.get(key)) is None:
            entries.append(Entry(None, "lost" if base else None, reason=side.why_missing(key)))
        elif base and judged:
            entries.append(judge(base, found))
        else:
            entries.append(Entry(found, "new" if judged else None, reason=found.warning))
    first = next(entry.finding for entry in entries if entry.finding)
    return Row(*key, first.unit, first.better, tuple(entries))
