"""A fleet's figures and outliers in words, for the page and the terminal alike."""

from collections.abc import Iterable

from vkbench.model.findings import Finding
from vkbench.reporting.fleet.model import Compromise, Group, Outlier, Row
from vkbench.reporting.text import DOUBT, bound_sign, format_number, format_quantity


def columns(groups: Iterable[Group]) -> dict[str, str]:
    """Each figure's title and unit, in the order of the fullest row."""
    rows = sorted((row for each in groups for row in each.rows), key=lambda row: -len(row.figures))
    return {title: each.unit for row in rows for title, each in row.figures.items()}


def cell_text(found: Finding | None) -> str:
    """Without the unit, which heads the column."""
    if found is None:
        return "-"
    text = found.value if isinstance(found.value, str) else format_number(found.value)
    return bound_sign(found) + text + DOUBT * found.is_in_doubt


def change_text(outlier: Outlier) -> str:
    return f"{outlier.value / outlier.median - 1:+.0%}" if outlier.median else "differs"


def outlier_text(row: Row) -> str:
    figures = "; ".join(
        f"{each.figure} {format_quantity(each.value, row.figures[each.figure].unit)} against "
        f"its model's {format_number(each.median)} ({change_text(each)})"
        for each in row.outliers
    )
    unlike = ", ".join(f"{key} ({value})" for key, value in row.unlike.items())
    leads = [f"It also differs in its {unlike}."] * bool(unlike)
    return " ".join([f"{figures}.", *leads, *(each.seen for each in row.warnings[:2])])


def compromise_text(found: Compromise) -> str:
    """What follows the setting itself."""
    if not found.settings:
        return f"Cannot tell: {found.reason}."
    first, *others = found.settings
    interval = f"{first.worst_low_percent:.1f} to {first.worst_high_percent:.1f}%"
    lines = [
        f"It loses at most {first.worst_percent:.1f}% ({interval}), on {first.worst_device}, and "
        f"{first.mean_percent:.1f}% on average."
        if first.worst_percent
        else f"It is the fastest on all {found.devices} devices."
    ]
    if ties := [it.params for it in others if it.worst_low_percent < first.worst_high_percent]:
        lines.append(f"Not clearly worse: {'; '.join(ties)}.")
    if not found.is_final:
        lines.append("Some of these times are from a search's few samples.")
    return " ".join(lines)
