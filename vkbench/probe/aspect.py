"""What an aspect is, and what its sweep and its reader are handed."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from vkbench.analysis.estimator import estimate
from vkbench.kernels.evidence import Premises
from vkbench.measure.allocation import largest_allocation
from vkbench.measure.job import Bench, Job
from vkbench.measure.rounds import Fault, Point, Schedule, run_rounds, try_out_each
from vkbench.model.device import DeviceInfo
from vkbench.model.findings import AspectResult, Finding, Reading
from vkbench.model.samples import Measurement
from vkbench.model.table import SampleTable

# Unless more were counted. Too many only make a grid longer, and too few leave a core idle.
RESIDENT_THREADS_PER_CORE = 2048
# For points that are findings themselves, and for those that only shape a curve.
FIGURES = Schedule(3, 9, half_width=0.005, retakes=3)
CURVE = Schedule(2, 4, retakes=12)
SOFTWARE_ROUNDS = 5  # a CPU's rounds never agree closely; so many let one be an outlier


class InconclusiveError(Exception):
    """Raised by a sweep or a reader that can tell nothing at all; its message says why."""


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

    def __init__(self, bench: Bench, context: Context, *, may_repeat: bool = False) -> None:
        self.bench, self.context, self.device = bench, context, context.device
        self.samples = SampleTable(may_repeat=may_repeat)
        self.premises = Premises(bench)

    @property
    def quick(self) -> bool:
        return self.bench.effort < 1

    def run(
        self,
        points: Iterable[Point],
        schedule: Schedule = FIGURES,
        recover: Callable[[Point, Fault], bool] | None = None,
    ) -> None:
        """Time these points in shuffled rounds; by default, until each can be stated."""
        if self.device.is_software and schedule.half_width:
            schedule = replace(schedule, most=min(schedule.most, SOFTWARE_ROUNDS))
        points = self.premises.admit(points, recover)
        run_rounds(self.bench, points, self.samples, schedule, recover=recover)

    def measure(self, point: Point) -> Measurement:
        """One more round of one point, for a sweep that must see it to choose the next."""
        self.run([point], Schedule(len(self.rounds(point)) + 1))
        return self.rounds(point)[-1]

    def try_out(self, job: Job) -> Measurement:
        """One round that is not kept: to size later work, or only for its proof."""
        return self.try_out_each([job])[0]

    def try_out_each(self, jobs: Sequence[Job]) -> list[Measurement]:
        for job in jobs:
            self.premises.require(job)
        return try_out_each(self.bench, jobs)

    def rounds(self, point: Point) -> list[Measurement]:
        return self.samples.rounds(point.label)

    def time_ns(self, point: Point) -> float:
        """For a unit of work, so far. Only for steering: findings come from the table."""
        rounds = self.rounds(point)
        slowdown = rounds[-1].slowdown if all(each.flagged for each in rounds) else 1
        return estimate(rounds).value / point.label.work / slowdown

    def largest_allocation(self, sizes_bytes: Iterable[int], job: Callable[[int], Job]) -> int:
        """The first of these falling sizes whose job can be allocated."""
        return largest_allocation(self.bench, sizes_bytes, job)

    def add_row(self, series: str, **columns: Any) -> None:
        """Keep something observed that is not a time."""
        self.samples.add_row(series, **columns)

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self.samples.rows() if len(self.samples) else {"series": []})

    def note(self, text: str, series: str = "note") -> None:
        """Keep a remark on the sweep itself. Those of the series "note" reach the report."""
        self.add_row(series, note=text)

    def filling_groups(self, workgroup_size: int, waves: float = 1) -> int:
        """Workgroups enough to fill every core `waves` times, in whole rounds of cores."""
        threads = 16 * self.bench.busy_threads()
        cores = int(self.context.number("CoreCount", "cores") or 1)
        if cores > 1:
            counted = int(self.context.number("Occupancy", "threads_per_core") or 0)
            threads = min(threads * 2, cores * max(counted, RESIDENT_THREADS_PER_CORE))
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
    source: Mapping[str, str] | None = None  # set by `--load`: its file and that file's hash
    host_timed: bool = False  # the host's speed shows in its figures, so nothing is drawn meanwhile
    on_request: bool = False  # `--all` leaves it out

    def context(
        self,
        device: DeviceInfo,
        earlier: Mapping[str, AspectResult],
        changed: Mapping[str, float] | None = None,
    ) -> Context:
        defaults = {name: setting.default for name, setting in self.settings.items()}
        return Context(device, {**defaults, **(changed or {})}, earlier)
