"""Verdicts in words, alike in the terminal and on the page."""

from vkbench.reporting.comparison.model import Comparison, Entry
from vkbench.reporting.text import format_finding


def value_text(entry: Entry) -> str:
    return format_finding(entry.finding) if entry.finding else "-"


def verdict_text(entry: Entry) -> str:
    """Such as "12% lower, worse" or "unclear +7.1%"."""
    text, change = str(entry.verdict or ""), entry.change_percent
    if change and text == "unclear":
        text += f" {'+' if change > 0 else '-'}{_size_of(change)}"
    elif change and text != "same":
        text = f"{_size_of(change)} {text}"
    return f"{text}, {entry.effect}" if entry.effect else text


def tally_text(comparison: Comparison, index: int) -> str:
    counts = ", ".join(f"{count} {verdict}" for verdict, count in comparison.tally(index).items())
    effects = [row.entries[index].effect for row in comparison.rows]
    if any(effects):
        counts += f" ({effects.count('better')} better, {effects.count('worse')} worse)"
    return counts or "no findings"


def outcome_text(comparison: Comparison) -> str:
    if comparison.fail_over is None:
        return ""
    if comparison.passed:
        return f"Passed: no clear regression of more than {comparison.fail_over:g}%."
    return f"Failed at --fail-over {comparison.fail_over:g}:"


def _size_of(change_percent: float) -> str:
    """A percentage, or a factor from tenfold on, where -99% and -99.9% would look alike."""
    ratio = 1 + change_percent / 100
    if ratio >= 10 or 0 < ratio <= 0.1:
        return f"{max(ratio, 1 / ratio):,.0f}x"
    return f"{abs(change_percent):.{0 if abs(change_percent) >= 10 else 1}f}%"
