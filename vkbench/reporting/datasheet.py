"""Every finding as a row: value, interval, meaning, and the driver's claim beside it."""

from dataclasses import dataclass

from vkbench.model.findings import AspectResult, Finding, Report
from vkbench.reporting.text import DOUBT, format_finding, format_interval, format_quantity


@dataclass(frozen=True)
class Row:
    name: str
    value: str
    meaning: str
    known: bool = True
    interval: str = ""
    source: str = "measured"
    claim: str = ""
    disagrees: bool = False
    plot: str | None = None
    remarks: str = ""
    warning: str | None = None


@dataclass(frozen=True)
class Section:
    name: str
    status: str
    reason: str | None = None
    rows: tuple[Row, ...] = ()
    notes: tuple[str, ...] = ()


def datasheet(report: Report) -> list[Section]:
    done = [_section(name, result) for name, result in report.aspects.items()]
    waiting = (name for name in report.pending if name not in report.aspects)
    return [*done, *(Section(name, "not run yet") for name in waiting)]


def disagrees(finding: Finding) -> bool:
    """Whether the driver's claim lies outside the interval. A bound is open on one side."""
    if finding.claim is None or isinstance(finding.value, str):
        return False
    if finding.low is None and finding.high is None:
        return finding.claim != finding.value
    below = finding.low is not None and finding.claim < finding.low
    return below or (finding.high is not None and finding.claim > finding.high)


def _section(name: str, result: AspectResult) -> Section:
    rows = [_row(key, finding) for key, finding in result.findings.items()]
    rows += [
        Row(key, "unknown", f"Cannot tell: {why}.", known=False)
        for key, why in result.unknown.items()
    ]
    # An inconclusive aspect's reason only repeats those of its unknowns.
    reason = None if result.reason in result.unknown.values() else result.reason
    return Section(name, result.status, reason, tuple(rows), result.notes)


def _row(name: str, finding: Finding) -> Row:
    remarks = [f"Best kernel: {finding.shape}."] if finding.shape else []
    if finding.confidence is not None:
        remarks.append(f"Confidence {finding.confidence:.0%}.")
    return Row(
        name,
        format_finding(finding) + DOUBT * bool(finding.warning),
        finding.meaning,
        interval="" if finding.source == "driver" else format_interval(finding),
        source=finding.source,
        claim="" if finding.claim is None else format_quantity(finding.claim, finding.unit),
        disagrees=disagrees(finding),
        plot=finding.plot,
        remarks=" ".join(remarks),
        warning=finding.warning,
    )
