"""The probe that a loaded sweep gets. It refuses, at the call, what its table could not keep."""

import math
import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from vkbench.device.sysfs import QUANTITIES
from vkbench.measure.job import Bench, Job
from vkbench.measure.rounds import Fault, Point, Schedule
from vkbench.model.errors import UsageError
from vkbench.model.samples import Measurement
from vkbench.model.table import Label, SampleTable
from vkbench.probe.aspect import FIGURES, Context, Probe

_OUR_COLUMNS = (
    *("series", "measurement", "point", "round", "work_per_iteration", "iterations", "time_ns"),
    *("base_iterations", "base_time_ns", "slowdown", "wander", "flagged", "engine", "timer"),
    *QUANTITIES,
    "margin",  # of an imported table, where it widens intervals
)
_REMARKS = ("note", "failed", "unsupported", "inconclusive")
_COLUMN = re.compile(r"[a-z][a-z0-9_]{0,59}")  # the CSV reader folds case and spacing


class CheckedProbe(Probe):
    def __init__(self, bench: Bench, context: Context, *, may_repeat: bool = False) -> None:
        super().__init__(bench, context)
        self.samples = _CheckedTable(may_repeat=may_repeat)
        self._steps: dict[Hashable, object] = {}

    def run(
        self,
        points: Iterable[Point],
        schedule: Schedule = FIGURES,
        recover: Callable[[Point, Fault], bool] | None = None,
    ) -> None:
        by_label: dict[Hashable, Point] = {}
        for point in points:
            _require_point(point)
            key, step = point.label.key, point.job.step if isinstance(point.job, Job) else None
            is_twin = by_label.setdefault(key, point) is not point
            # Rounds are counted by label, so one of the two would pass for both.
            if is_twin or self._steps.setdefault(key, step) != step:
                raise UsageError(
                    f"two points of the series {point.label.series!r} have the same parameters; "
                    "tell them apart, as in Point(job, series, size=size)"
                )
        super().run(by_label.values(), schedule, recover)


class _CheckedTable(SampleTable):
    def add(self, label: Label, taken: Measurement, **observed: Any) -> None:
        _require_columns(observed)
        super().add(label, taken, **observed)

    def add_row(self, series: str, **columns: Any) -> None:
        _require_series(series, is_remark="note" in columns)
        if not isinstance(columns.get("round", 0), int | np.integer):
            raise UsageError(f"round takes a whole number, not {columns['round']!r:.40}")
        _require_columns({name: each for name, each in columns.items() if name != "round"})
        super().add_row(series, **columns)


def _require_point(point: object) -> None:
    if not isinstance(point, Point):
        raise UsageError(f"run() takes Points, not a {type(point).__name__}: Point(job, series)")
    if not (isinstance(point.job, Job) or callable(point.job)):
        raise UsageError(f"a Point takes a Job, not a {type(point.job).__name__}; see Shader.job")
    work: object = point.label.work
    if isinstance(work, bool) or not (isinstance(work, Real) and 0 < float(work) < math.inf):
        raise UsageError(f"a Point's work is a number above 0, not {work!r:.40}")
    _require_series(point.label.series, is_remark=False)
    _require_columns(point.label.params)


def _require_series(series: object, *, is_remark: bool) -> None:
    if not (isinstance(series, str) and series.strip()):
        raise UsageError(f"a series needs a name, not {series!r:.40}")
    if series in _REMARKS and not is_remark:
        raise UsageError(f"the series {series!r} is kept for remarks; choose another name")


def _require_columns(columns: Mapping[str, object]) -> None:
    for name, value in columns.items():
        if name in _OUR_COLUMNS:
            raise UsageError(f"the table has a column {name!r} of its own; choose another name")
        if not _COLUMN.fullmatch(name):
            raise UsageError(f"a column's name is a-z, digits and _, unlike {name!r:.40}")
        if not (value is None or isinstance(value, str | int | float | np.number | np.bool_)):
            raise UsageError(f"the column {name} takes a number or a word, not {value!r:.40}")
