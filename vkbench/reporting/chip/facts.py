"""A finding as the diagram words it, with the place in the page that it links to."""

from collections.abc import Callable
from dataclasses import dataclass

from vkbench.model.findings import Finding, Report
from vkbench.reporting.text import DOUBT, at_its_bound, bound_sign, format_quantity


@dataclass(frozen=True)
class Fact:
    text: str
    number: float | None = None  # None for a word, a bound or an unknown
    plot: str | None = None
    known: bool = True


def unknown(text: str) -> Fact:
    return Fact(text, known=False)


def fact(
    finding: Finding | None,
    template: str = "{}",
    unit: str = "",
    write: Callable[[float, str], str] = format_quantity,
) -> Fact | None:
    if finding is None:
        return None
    finding = at_its_bound(finding)
    value, sign = finding.value, bound_sign(finding)
    words = value if isinstance(value, str) else sign + write(value, unit)
    number = None if isinstance(value, str) or sign else value
    return Fact(template.format(words) + DOUBT * finding.is_in_doubt, number, finding.plot)


def absence(report: Report, aspect: str) -> str:
    """Why an aspect has nothing to show, in a word or two."""
    if aspect not in report.aspects:
        return "not run yet" if aspect in report.pending else "not measured"
    status = report.aspects[aspect].status
    return "not found" if status == "measured" else status
