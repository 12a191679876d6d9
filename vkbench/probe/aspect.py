"""What an aspect is, and what its sweep and its reader are handed."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from vkbench.measure.job import Bench, Job
from vkbench.model.device import DeviceInfo
from vkbench.model.findings import AspectResult, Finding, Reading
from vkbench.model.samples import Measurement

# No core holds more threads at once than this.
RESIDENT_THREADS_PER_CORE = 2048


class InconclusiveError(Exception):
    """Raised by a sweep or a reader that can tell nothing at all; its message says why."""


class ClockChangedError(Exception):
    """The clock changed for good in mid-sweep, which would look like an edge: start again."""


@dataclass(frozen=True)
class Setting:
    """A number that `--config` may change."""

    default: float
    minimum: float
    maximum: float
    meaning: str


def sensitivity(default: float) -> Setting:
    return Setting(default, 0.02, 10, "the smallest relative change that counts as a step")


@dataclass(frozen=True)
class Context:
    device: DeviceInfo
    settings: Mapping[str, float]
    earlier: Mapping[str, AspectResult]

    def finding(self, aspect: str, name: str) -> Finding | None:
        return self.earlier[aspect].findings.get(name) if aspect in self.earlier else None

    def number(self, aspect: str, name: str) -> float | None:
        found = self.finding(aspect, name)
        return None if found is None or isinstance(found.value, str) else found.value


class Probe:
    """A sweep's hold on the GPU. All that it measures goes into its table, a row a sample."""

    def __init__(self, bench: Bench, context: Context) -> None:
        self.bench, self.context, self.device = bench, context, context.device
        self._rows: list[dict[str, Any]] = []
        self.may_repeat = False

    @property
    def quick(self) -> bool:
        return self.bench.effort < 1

    def measure(self, job: Job, series: str, work: float = 1, **columns: Any) -> Measurement:
        """Time a job in which an iteration does `work` operations, loads or bytes."""
        measurement = self.bench.measure(job)
        self.record(measurement, series, work, **columns)
        return measurement

    def record(self, taken: Measurement, series: str, work: float = 1, **columns: Any) -> None:
        if taken.calls_for_repeat and self.may_repeat:
            raise ClockChangedError
        if taken.outdates_earlier:
            self._rows = [row | {"flagged": 1} if "flagged" in row else row for row in self._rows]
        number = self._rows[-1].get("measurement", len(self._rows)) + 1 if self._rows else 1
        self._rows += [
            {
                "series": series,
                **columns,
                "measurement": number,
                "work_per_iteration": work,
                "iterations": sample.iterations,
                "time_ns": sample.time_ns,
                "base_iterations": sample.base_iterations,
                "base_time_ns": sample.base_time_ns,
                "slowdown": round(taken.slowdown, 3),
                "flagged": int(taken.flagged),
                "engine": taken.engine,
                "timer": taken.timer,
                **taken.sensors,
            }
            for sample in taken.samples
        ]

    def add_row(self, series: str, **columns: Any) -> None:
        """Keep something observed that is not a time."""
        self._rows.append({"series": series, **columns})

    def note(self, text: str, series: str = "note") -> None:
        """Keep a remark on the sweep itself. Those of the series "note" reach the report."""
        self.add_row(series, note=text)

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self._rows) if self._rows else pd.DataFrame({"series": []})

    def filling_groups(self, workgroup_size: int, waves: float = 1) -> int:
        """Workgroups enough to fill every core `waves` times, in whole rounds of cores."""
        threads = 16 * self.bench.busy_threads()
        cores = int(self.context.number("CoreCount", "cores") or 1)
        if cores > 1:
            threads = min(threads * 2, cores * RESIDENT_THREADS_PER_CORE)
        per_core = max(1, math.ceil(threads * waves / workgroup_size / cores))
        return cores * min(per_core, self.device.max_workgroup_count[0] // cores)


@dataclass(frozen=True)
class Aspect:
    name: str
    question: str  # what it finds, for `--list`
    sweep: Callable[[Probe], None]
    read: Callable[[pd.DataFrame, Context], Reading]
    needs: tuple[str, ...] = ()  # aspects that run first; it must cope if they found nothing
    settings: Mapping[str, Setting] = field(default_factory=dict)
    typical_seconds: float = 1.0  # on a desktop GPU; weighs progress and shares out a budget

    def context(
        self,
        device: DeviceInfo,
        earlier: Mapping[str, AspectResult],
        changed: Mapping[str, float] | None = None,
    ) -> Context:
        defaults = {name: setting.default for name, setting in self.settings.items()}
        return Context(device, {**defaults, **(changed or {})}, earlier)
