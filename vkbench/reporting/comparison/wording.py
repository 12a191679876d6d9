"""Verdicts in words, alike in the terminal and on the page."""

import re
from collections.abc import Iterator

from vkbench.reporting.comparison.model import Comparison, Entry, Gate
from vkbench.reporting.text import format_finding

_CELL = re.compile(r"contention (\d+), padding (\d+)")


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
    if (gate := comparison.gate) is None:
        return ""
    threshold = f"{comparison.fail_over:g}"
    if not comparison.passed:
        return f"Failed at --fail-over {threshold}:"
    if gate.unjudged:
        return f"Passed at --fail-over {threshold}, but only by --allow-unjudged:"
    if not gate.guarded:
        return "Passed only because every figure is exactly A's; none was guarded."
    counts = f"{gate.guarded} guarded" + f", {len(gate.unguarded)} not" * bool(gate.unguarded)
    return f"Passed: no guarded figure is worse by more than {threshold}% ({counts})."


def reasons(comparison: Comparison) -> list[str]:
    """What stands under the outcome: the failures, and what was let pass."""
    gate = comparison.gate
    return [*comparison.failures, *(unjudged_lines(gate) if gate and gate.allow_unjudged else ())]


def advice(comparison: Comparison) -> list[str]:
    if not (gate := comparison.gate) or not gate.unjudged or gate.allow_unjudged:
        return list(gate.advice) if gate else []
    return [*gate.advice, "--allow-unjudged lets pass what cannot be judged."]


def unjudged_lines(gate: Gate) -> Iterator[str]:
    """A line for the figures of one group that share a cause."""
    alike: dict[tuple[str, str, str], list[str]] = {}
    for each in gate.unjudged:
        alike.setdefault((each.input, each.group, each.reason), []).append(each.name)
    for (letter, group, why), names in alike.items():
        yield ": ".join(filter(None, (letter, group, f"cannot judge {_names(names)} ({why})")))


def unguarded_lists(gate: Gate) -> dict[str, list[str]]:
    """Under a heading for each cause, a line for each group."""
    alike: dict[str, dict[str, list[str]]] = {}
    for each in gate.unguarded:
        alike.setdefault(each.reason, {}).setdefault(each.group, []).append(each.name)
    return {
        f"Not guarded, {why}:": [f"{group}: {_names(names)}" for group, names in groups.items()]
        for why, groups in alike.items()
    }


def _names(names: list[str]) -> str:
    """Cells are many and their names long, so they are given as in 8/4."""
    cells = [cell for name in names if (cell := _CELL.fullmatch(name))]
    if len(cells) < max(2, len(names)):
        return ", ".join(names)
    return "contention/padding " + ", ".join(f"{cell[1]}/{cell[2]}" for cell in cells)


def _size_of(change_percent: float) -> str:
    """A percentage, or a factor from tenfold on, where -99% and -99.9% would look alike."""
    ratio = 1 + change_percent / 100
    if ratio >= 10 or 0 < ratio <= 0.1:
        return f"{max(ratio, 1 / ratio):,.0f}x"
    return f"{abs(change_percent):.{0 if abs(change_percent) >= 10 else 1}f}%"
