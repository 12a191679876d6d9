"""A count, a word or an edge is stated only if each half of the rounds shows it alone."""

import re
from collections.abc import Callable
from dataclasses import replace
from statistics import median

import pandas as pd

from vkbench.analysis.estimator import DISAGREEMENT, clean_times, estimate
from vkbench.model.findings import Finding, Reading
from vkbench.probe.aspect import InconclusiveError
from vkbench.probe.table import rounds_by

_LEVEL_NUMBER = re.compile(r"^level\d+_")
_CAUSES = "the samples may be too few, or the device shared"


def confirmed(
    reading: Reading, table: pd.DataFrame, read: Callable[[pd.DataFrame], Reading]
) -> Reading:
    """With a basis for every finding, and without the counts that a pass does not bear out."""
    findings = {name: _with_plain_basis(each) for name, each in reading.findings.items()}
    unknown, open_names = dict(reading.unknown), [n for n in findings if not findings[n].basis]
    passes = [_read_or_nothing(read, half) for half in _halves(table)] if open_names else []
    for name in open_names:
        found, seen = findings[name], [_counterpart(name, findings[name], each) for each in passes]
        if not passes:
            findings[name] = replace(found, basis="one pass")
        elif all(_agrees(found, each) for each in seen):
            findings[name] = _covering(found, [each for each in seen if each])
        elif level := _LEVEL_NUMBER.match(name):
            # Later levels are numbered after it, so it keeps its place, though it may be no level.
            findings[name], warning = replace(found, basis="one pass"), _disagreement(found, seen)
            for other in [each for each in findings if each.startswith(level[0])]:
                findings[other] = replace(findings[other], warning=f"Not confirmed: {warning}.")
        else:
            del findings[name]
            unknown[name] = _disagreement(found, seen)
    return replace(reading, findings=findings, unknown=unknown)


def _disagreement(whole: Finding, seen: list[Finding | None]) -> str:
    if not any(seen):
        return f"neither of two separate passes shows it alone; {_CAUSES}"
    first, second = ("nothing" if each is None else _shown(each) for each in seen)
    if first == second:
        return f"each of two separate passes showed {first}, but all rounds {_shown(whole)}"
    return f"two separate passes showed {first} and {second}; {_CAUSES}"


def _with_plain_basis(finding: Finding) -> Finding:
    if finding.source == "driver":
        return replace(finding, basis="driver")
    if finding.basis and finding.is_bound:
        return replace(finding, basis="bound")
    return finding


def _halves(table: pd.DataFrame) -> list[pd.DataFrame]:
    """Each point's rounds by turns, less its outliers. None, if most points have only one round."""
    if "point" not in table:
        return []
    timed, half_of = table[table["point"].notna()], dict[float, int]()
    by_point: dict[float, dict[float, float]] = {}
    for (point, number), (taken,) in rounds_by(timed, "point", "measurement").items():
        by_point.setdefault(point, {})[number] = -1 if taken.flagged else median(clean_times(taken))
    single = set()
    for (point,), rounds in rounds_by(timed, "point").items():
        value, times = estimate(rounds).value, by_point[point]
        close = [n for n in times if value / DISAGREEMENT <= times[n] <= value * DISAGREEMENT]
        clean = [n for n in times if times[n] > 0]
        kept = close if len(close) > 1 else clean if len(clean) > 1 else list(times)
        half_of |= {number: turn % 2 for turn, number in enumerate(kept)}
        single |= set(kept) if len(kept) == 1 else set()
    if 2 * len(single) > len(by_point):
        return []
    # What was observed without a time belongs to its round, or else to both.
    half = table["measurement"].map(half_of).where(table["point"].notna(), table["round"] % 2)
    both = table["measurement"].isin(single) | table["round"].isna()
    return [table[both | (half == turn)] for turn in (0, 1)]


def _read_or_nothing(read: Callable[[pd.DataFrame], Reading], half: pd.DataFrame) -> Reading:
    try:
        return read(half)
    except InconclusiveError:
        return Reading()


def _holds(finding: Finding, value: float | str) -> bool:
    if isinstance(value, str) or isinstance(finding.value, str):
        return finding.value == value
    above_low = finding.low is None or finding.low <= value
    return above_low and (finding.high is None or value <= finding.high)


def _counterpart(name: str, whole: Finding, half: Reading) -> Finding | None:
    """A pass that sees one level more or fewer numbers the later ones anew, so look by size."""
    kind = _LEVEL_NUMBER.sub("level_", name)
    alike = [
        each for key, each in half.findings.items() if _LEVEL_NUMBER.sub("level_", key) == kind
    ]
    if len(alike) < 2:
        return next(iter(alike), None)
    return min(alike, key=lambda each: _ratio(whole, each))


def _ratio(first: Finding, second: Finding) -> float:
    low, high = sorted(float(each.value) for each in (first, second))
    return high / low if low > 0 else float("inf")


def _agrees(whole: Finding, half: Finding | None) -> bool:
    if half is None:
        return False
    # Each level is confirmed by itself, so their number needs only to cover both passes.
    if whole.unit == "levels" or _holds(whole, half.value) or _holds(half, whole.value):
        return True
    # Each pass has its own allocation, which may move an edge past a narrow interval.
    return whole.unit == "B" and whole.low != whole.high and _ratio(whole, half) <= DISAGREEMENT


def _covering(whole: Finding, halves: list[Finding]) -> Finding:
    if isinstance(whole.value, str):
        return replace(whole, basis="exact")
    values = [each.value for each in halves if not isinstance(each.value, str)]
    low = None if whole.low is None else min(whole.low, *values)
    high = None if whole.high is None else max(whole.high, *values)
    if low is None or high is None:
        return replace(whole, low=low, high=high, basis="bound")
    return replace(whole, low=low, high=high, basis="exact" if low == high else "edge")


def _shown(finding: Finding) -> str:
    return finding.value if isinstance(finding.value, str) else f"{finding.value:,.10g}"
