"""A peak is the best of a short search over kernel shapes, measured again once it has won.

The fastest of many noisy trials is too fast by luck, so trials only choose; the figure comes from
later rounds.
"""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pandas as pd

from vkbench.analysis.statistics import Estimate
from vkbench.aspects.aspect import Context, Probe
from vkbench.aspects.running import remarks
from vkbench.aspects.table import rate_estimate, select
from vkbench.errors import UnsupportedError
from vkbench.measure.job import Job
from vkbench.results.model import Finding
from vkbench.results.plots import Axis, Grid

FINAL_ROUNDS = 3  # the fewest whose scatter gives an interval
FINAL_STRETCH = 4  # a final dispatch over a trial's, to dilute its fixed cost
TRIAL_SAMPLES = 3
CLOSE_RATIO = 0.98  # a trial cannot rank shapes that are closer than this
MAX_CONTENDERS = 2
CEILING_SLACK = 1.03  # a ceiling is measured too, and the clock moves a little between aspects
FLAGGED = "The device was throttled or shared meanwhile, so the true figure may be better."


def search_peak(
    probe: Probe,
    series: str,
    shapes: Mapping[str, tuple[Job, float]],
    *,
    traits: Mapping[str, Mapping[str, Any]] | None = None,
    trial_rounds: int = 1,
    **columns: Any,
) -> str:
    """Try each (job, work per iteration), time the best again, and return the winner's label.

    A trial takes the job's own `target_ms`. `traits` holds more columns for each label.
    """

    def rate(label: str, stage: str, **changes: Any) -> float:
        job, work = shapes[label]
        extra = {**columns, **(traits or {}).get(label, {}), "shape": label, "stage": stage}
        return work / probe.measure(replace(job, **changes), series, work, **extra).ns_per_iteration

    contenders = list(shapes)
    if len(shapes) > 1:
        trials = dict.fromkeys(shapes, 0.0)
        for label in list(shapes) * trial_rounds:
            trials[label] += rate(label, "trial", min_samples=TRIAL_SAMPLES, max_seconds=0.0)
        ranked = sorted(trials, key=lambda label: -trials[label])
        ranked = ranked[: 1 if probe.quick else MAX_CONTENDERS]
        contenders = [each for each in ranked if trials[each] >= CLOSE_RATIO * trials[ranked[0]]]
    totals = dict.fromkeys(contenders, 0.0)
    for _ in range(FINAL_ROUNDS):
        for label in contenders:
            longer_ms = FINAL_STRETCH * shapes[label][0].target_ms
            totals[label] += rate(label, "final", target_ms=longer_ms, max_seconds=0.0)
    return max(totals, key=lambda label: totals[label])


def shape_rates(rows: pd.DataFrame) -> dict[str, Estimate]:
    """Units of work in a nanosecond for each shape, in the order in which they were tried."""
    if rows.empty:
        return {}
    return {str(shape): rate_estimate(part) for shape, part in rows.groupby("shape", sort=False)}


def read_peak(
    table: pd.DataFrame, series: str, unit: str, meaning: str, **equal: Any
) -> Finding | None:
    """The winner's rate in its final rounds. An imported table has only trials to offer."""
    rows = select(table, series, stage="final", **equal)
    if rows.empty:
        rows = select(table, series, stage="trial", **equal)
    rates = shape_rates(rows)
    if not rates:
        return None
    shape = max(rates, key=lambda label: rates[label].value)
    best = rates[shape]
    return Finding(
        best.value,
        unit,
        best.low,
        best.high,
        meaning=meaning,
        better="higher",
        shape=shape,
        warning=flagged_warning(rows[rows["shape"] == shape]),
    )


def flagged_warning(rows: pd.DataFrame) -> str | None:
    """An estimate leaves flagged rows out, unless there are no others."""
    return FLAGGED if (rows["flagged"] > 0).all() else None


def shape_grid(table: pd.DataFrame, name: str, title: str, x: Axis, y: Axis, value: Axis) -> Grid:
    """The rate of each shape (across) in each series (down)."""
    timed = table[table["shape"].notna()]
    series, shapes = list(timed["series"].unique()), list(timed["shape"].unique())
    rates = [shape_rates(select(timed, each)) for each in series]
    cells = [[row[each].value if each in row else math.nan for each in shapes] for row in rates]
    return Grid(name, title, x, y, value, shapes, series, cells)


def at_most(finding: Finding, ceiling: float | None, what: str) -> Finding:
    """Warn of a peak clearly above a ceiling in its own unit; `what` is like "L2 delivers"."""
    if ceiling is None or finding.low is None or finding.low <= CEILING_SLACK * ceiling:
        return finding
    warning = f"Impossible: more than the {ceiling:,.0f} {finding.unit} that {what}."
    return replace(finding, warning=" ".join(filter(None, (warning, finding.warning))))


def upper_bound(context: Context, aspect: str, name: str) -> float | None:
    """The most that an earlier finding may be, if it can be trusted."""
    found = context.finding(aspect, name)
    return None if found is None or found.warning else found.high


def lane_ceiling_gops(context: Context) -> float | None:
    """One operation a cycle on every fp32 lane, at the clock that the shader clock showed."""
    lanes = upper_bound(context, "AluCount", "fp32_lanes_per_core")
    cores = upper_bound(context, "CoreCount", "cores")
    clock_mhz = upper_bound(context, "AluCount", "shader_clock_mhz")
    return lanes * cores * clock_mhz / 1000 if lanes and cores and clock_mhz else None


@contextmanager
def optional(probe: Probe, series: str) -> Iterator[None]:
    """Let the sweep go on when the device, or a forced engine, cannot run this series."""
    try:
        yield
    except UnsupportedError as error:
        probe.note(f"unsupported: {error}", f"no {series}")


def why_absent(table: pd.DataFrame, series: str) -> str:
    """What `optional` kept, for `Reading.unknown`."""
    return next(iter(remarks(table, f"no {series}")), "the table has no rows for it")


def require_any(probe: Probe) -> None:
    """End a sweep as unsupported if none of its optional series could run."""
    table = probe.table()
    if "time_ns" not in table:
        reasons = dict.fromkeys(str(note).removeprefix("unsupported: ") for note in table["note"])
        raise UnsupportedError("; ".join(reasons))
