"""Runs an aspect's two halves, and turns each way that they can end into a status."""

from contextlib import suppress
from dataclasses import replace

import pandas as pd

from vkbench.measure.job import Bench
from vkbench.model.errors import MeasurementError, UnsupportedError
from vkbench.model.findings import AspectResult, Finding, Status
from vkbench.model.table import ClockChangedError
from vkbench.probe.aspect import Aspect, Context, InconclusiveError, Probe
from vkbench.probe.checked import CheckedProbe
from vkbench.probe.confirmation import confirmed
from vkbench.probe.peak import FLAGGED
from vkbench.probe.table import DISTURBED, remarks

MAX_REPEATS = 4  # of one sweep: a phone may heat up, cool and heat up again within it
RATIO_UNITS = ("", "x", "×", "%")
_ENDINGS: dict[type[Exception], Status] = {
    UnsupportedError: "unsupported",
    InconclusiveError: "inconclusive",
    MeasurementError: "failed",
}


def sweep_aspect(aspect: Aspect, bench: Bench, context: Context) -> pd.DataFrame:
    """Fill the aspect's table. A sweep that ends early says why in a last row."""
    for _ in range(MAX_REPEATS):
        with suppress(ClockChangedError):
            return _sweep(aspect, bench, context, may_repeat=True)
    return _sweep(aspect, bench, context, may_repeat=False)


def _sweep(aspect: Aspect, bench: Bench, context: Context, may_repeat: bool) -> pd.DataFrame:
    probe = (CheckedProbe if aspect.source else Probe)(bench, context, may_repeat=may_repeat)
    try:
        bench.start_afresh()
        aspect.sweep(probe)
    except tuple(_ENDINGS) as error:
        status = next(name for kind, name in _ENDINGS.items() if isinstance(error, kind))
        probe.note(str(error), status)
    return probe.table()


def read_aspect(
    aspect: Aspect, table: pd.DataFrame, context: Context, seconds: float = 0.0
) -> AspectResult:
    """A pure function of the table, so a saved run can be analysed again."""
    engine = "+".join(sorted(table["engine"].dropna().unique())) if "engine" in table else None
    for status in _ENDINGS.values():
        if reasons := remarks(table, status):
            return AspectResult(status, reasons[0], engine, seconds)
    try:
        reading = aspect.read(table, context)
        reading = confirmed(reading, table, lambda half: aspect.read(half, context))
    except InconclusiveError as error:
        return AspectResult("inconclusive", str(error), engine, seconds)
    findings = _bounded_if_disturbed(reading.findings, table)
    notes = [*remarks(table, "note"), *reading.notes]
    if "timer" in table and (table["timer"] == "host").any():
        notes.append("Timed by the host's clock.")
    measured = any(finding.source != "driver" for finding in reading.findings.values())
    reason = "; ".join(dict.fromkeys(reading.unknown.values())) or "the table shows nothing"
    return AspectResult(
        "measured" if measured else "inconclusive",
        None if measured else reason,
        engine,
        seconds,
        findings,
        reading.unknown,
        tuple(dict.fromkeys(notes)),
        tuple(reading.plots),
    )


def _bounded_if_disturbed(findings: dict[str, Finding], table: pd.DataFrame) -> dict[str, Finding]:
    """Where most points have no clean round, a rate or a latency is only the worst it can be."""
    if "point" not in table or table.groupby("point")["flagged"].min().mean() <= 0.5:
        return findings
    return {name: _bounded(each) for name, each in findings.items()}


def _bounded(found: Finding) -> Finding:
    if not found.better or found.source == "driver" or found.warning:
        return found
    if found.unit in RATIO_UNITS:  # either of its two times may be the more disturbed
        return replace(found, warning=f"{DISTURBED.capitalize()}.")
    low, high = (found.low, None) if found.better == "higher" else (None, found.high)
    return replace(found, low=low, high=high, warning=FLAGGED, basis="bound")
