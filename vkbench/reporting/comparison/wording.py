"""Verdicts in words, alike in the terminal and on the page."""

from vkbench.reporting.comparison.model import Comparison, Entry
from vkbench.reporting.text import format_finding, format_number


def value_text(entry: Entry) -> str:
    return format_finding(entry.finding) if entry.finding else "-"


def verdict_text(entry: Entry) -> str:
    """Such as "lower -12%, worse"."""
    text, change = str(entry.verdict or ""), entry.change_percent
    if change and text != "same":
        size = f"{format_number(round(1 + change / 100, 1))}x" if change >= 900 else ""
        text += f" {size or f'{change:+.{0 if abs(change) >= 10 else 1}f}%'}"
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
