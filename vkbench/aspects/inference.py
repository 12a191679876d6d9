"""One aspect's findings from its table, in the light of the aspects before it."""

import math
from dataclasses import replace
from itertools import takewhile

import pandas as pd

from vkbench.aspects.registry import ASPECTS
from vkbench.model.errors import MeasurementError
from vkbench.model.findings import AspectResult, Report
from vkbench.model.notices import log
from vkbench.probe import Aspect, Context, Finding
from vkbench.probe.running import read_aspect


class ReaderError(Exception):
    """An aspect's reader could not cope with a table: a damaged one, or a bug."""


def context_for(aspect: Aspect, report: Report) -> Context:
    """Only earlier aspects are shown, so that a resumed run reads as an unbroken one does."""
    built_in = (name for name in ASPECTS if not (aspect.source and name == aspect.name))
    before = takewhile(lambda name: name != aspect.name, [*built_in, *aspect.needs])
    earlier = {name: report.aspects[name] for name in before if name in report.aspects}
    return aspect.context(
        report.device, earlier, report.settings.get("config", {}).get(aspect.name)
    )


def _with_plain_text(table: pd.DataFrame) -> pd.DataFrame:
    """Python's own strings. Choosing rows of Arrow's takes half of a reader's time."""
    texts = [name for name, kind in table.dtypes.items() if isinstance(kind, pd.StringDtype)]
    return table.astype(dict.fromkeys(texts, object)).copy()  # the copy joins like columns


def infer(aspect: Aspect, table: pd.DataFrame, report: Report, seconds: float) -> AspectResult:
    if aspect is ASPECTS.get(aspect.name):  # a user's reader may rely on how pandas treats text
        table = _with_plain_text(table)
    try:
        result = read_aspect(aspect, table, context_for(aspect, report), seconds)
    except MeasurementError as error:  # a mistake in a loaded file, with its line
        raise ReaderError(str(error)) from error
    except Exception as error:
        log.debug("reading %s", aspect.name, exc_info=True)
        column = error.args[0] if isinstance(error, KeyError) and error.args else None
        if isinstance(column, str) and column not in table:
            raise ReaderError(f"the table has no column {column!r}") from error
        raise ReaderError(f"the table cannot be analysed ({error!r})") from error
    # A lone table says nothing of its driver.
    findings = {
        name: replace(finding, claim=None) if report.origin == "csv" else finding
        for name, finding in result.findings.items()
        if _is_finite(finding) and (report.origin, finding.source) != ("csv", "driver")
    }
    lost = [name for name, finding in result.findings.items() if not _is_finite(finding)]
    unknown = {**result.unknown, **dict.fromkeys(lost, "its samples give no finite value")}
    result = replace(result, findings=findings, unknown=unknown, source=aspect.source)
    if lost and not findings:
        return replace(result, status="inconclusive", reason=unknown[lost[0]])
    return result


def _is_finite(finding: Finding) -> bool:
    return isinstance(finding.value, str) or math.isfinite(finding.value)


def with_result(report: Report, name: str, result: AspectResult) -> Report:
    """Aspects stay in the order in which they run; loaded ones come last."""
    results = {**report.aspects, name: result}
    ordered = {each: results[each] for each in [*ASPECTS, *results] if each in results}
    pending = tuple(each for each in report.pending if each != name)
    return replace(report, aspects=ordered, pending=pending)
