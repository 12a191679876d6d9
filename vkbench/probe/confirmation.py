"""A count, a word or an edge is stated only if each half of the rounds shows it alone."""

from collections.abc import Callable
from dataclasses import replace
from statistics import median

import pandas as pd

from vkbench.analysis.estimator import DISAGREEMENT, clean_times, estimate
from vkbench.model.findings import Finding, Reading
from vkbench.probe.aspect import InconclusiveError
from vkbench.probe.table import rounds_by


def confirmed(
    reading: Reading, table: pd.DataFrame, read: Callable[[pd.DataFrame], Reading]
) -> Reading:
    """With a basis for every finding, and without the counts that a pass does not bear out."""
    findings = {name: _with_plain_basis(each) for name, each in reading.findings.items()}
    unknown, open_names = dict(reading.unknown), [n for n in findings if not findings[n].basis]
    passes = [_read_or_nothing(read, half) for half in _halves(table)] if open_names else []
    for name in open_names:
        found, seen = findings[name], [each.findings.get(name) for each in passes]
        if not passes:
            findings[name] = replace(found, basis="one pass")
        elif all(_agrees(found, each) for each in seen):
            findings[name] = _covering(found, [each for each in seen if each])
        else:
            shown = " and ".join("nothing" if each is None else _shown(each) for each in seen)
            why = f"two separate passes showed {shown}; the device may be shared"
            if found.low == found.high:
                del findings[name]
                unknown[name] = why
            else:  # later levels are numbered after an edge, so it keeps its place
                findings[name] = replace(found, basis="one pass", warning=f"Not confirmed: {why}.")
    return replace(reading, findings=findings, unknown=unknown)


def _with_plain_basis(finding: Finding) -> Finding:
    if finding.source == "driver":
        return replace(finding, basis="driver")
    if finding.basis and (finding.low is None) != (finding.high is None):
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
    return (finding.low or 0) <= value <= (float("inf") if finding.high is None else finding.high)


def _agrees(whole: Finding, half: Finding | None) -> bool:
    return half is not None and (_holds(whole, half.value) or _holds(half, whole.value))


def _covering(whole: Finding, halves: list[Finding]) -> Finding:
    if isinstance(whole.value, str):
        return replace(whole, basis="exact")
    values = [float(each.value) for each in halves]
    low = None if whole.low is None else min(whole.low, *values)
    high = None if whole.high is None else max(whole.high, *values)
    if low is None or high is None:
        return replace(whole, low=low, high=high, basis="bound")
    return replace(whole, low=low, high=high, basis="exact" if low == high else "edge")


def _shown(finding: Finding) -> str:
    return finding.value if isinstance(finding.value, str) else f"{finding.value:,.10g}"
