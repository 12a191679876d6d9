"""Checks each plan of a profile, and times them all in separate rounds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from vkbench.analysis.estimator import estimate, trusted
from vkbench.measure.bench import DeviceBench
from vkbench.measure.job import Job
from vkbench.measure.rounds import Fault, Point, Schedule, run_rounds
from vkbench.model.errors import (
    MeasurementError,
    ProofError,
    UnsupportedError,
    VkbenchError,
    WorkerError,
)
from vkbench.model.estimate import Estimate
from vkbench.model.progress import Progress
from vkbench.model.samples import Measurement
from vkbench.model.table import SampleTable
from vkbench.profiling import execution
from vkbench.profiling.checking import find_mismatch
from vkbench.profiling.execution import Footprint
from vkbench.profiling.launch import BoundLaunch
from vkbench.profiling.loop_cap import require_whole_loops
from vkbench.profiling.plan import Plan
from vkbench.profiling.workspace import Workspace

ROUNDS = 5


@dataclass(eq=False)
class Trial:
    plan: Plan
    flush_bytes: int = 0
    footprint: Footprint = field(default_factory=lambda: Footprint(0, 0))
    all_statistics: list[dict[str, float]] = field(default_factory=list)  # by launch
    rounds: list[Measurement] = field(default_factory=list)
    launch_times_ns: list[Estimate] = field(default_factory=list)  # of a sequence
    error: VkbenchError | None = None

    @property
    def subject(self) -> str:
        return self.plan.name + (" with {}={}".format(*self.plan.swept) if self.plan.swept else "")

    @property
    def launch(self) -> BoundLaunch:
        return self.plan.launches[self._longest]

    @property
    def statistics(self) -> dict[str, float]:
        return self.all_statistics[self._longest]

    @property
    def _longest(self) -> int:
        times = [each.value for each in self.launch_times_ns] or [0.0]
        return times.index(max(times))

    @property
    def samples_ns(self) -> tuple[tuple[float, ...], ...]:
        """Of the rounds that were not flagged, if there are any."""
        return tuple(
            tuple(sample.time_ns for sample in each.samples) for each in trusted(self.rounds)
        )

    @property
    def time_ns(self) -> Estimate:
        return estimate(self.rounds)

    @property
    def flagged(self) -> bool:
        return all(each.flagged for each in self.rounds)


def admit(bench: DeviceBench, plans: Sequence[Plan], flush_bytes: int = 0) -> list[Trial]:
    """Check the device's limits before anything runs. A sweep goes on without a value past them."""
    trials = [Trial(plan, flush_bytes) for plan in plans]
    for trial in trials:
        try:
            trial.plan = Workspace(trial.plan, 0, flush_bytes).admitted(bench.gpu).plan
        except UnsupportedError as error:
            trial.error = error
    alive(trials)
    return trials


def run_trials(bench: DeviceBench, trials: Sequence[Trial], progress: Progress) -> None:
    """The launches of a sequence are timed one by one too, in the same rounds."""

    def job(trial: Trial, index: int | None, number: int) -> Job:
        return execution.timing_job(Workspace(trial.plan, number, trial.flush_bytes), index)

    def exclude(trial: Trial, fault: Fault) -> bool:
        if isinstance(fault, WorkerError):
            with execution.blaming(trial.subject):
                raise fault
        trial.error = fault
        alive(trials)
        return False

    def announce(number: int, done: float) -> None:
        progress(f"timing, round {number + 1}", (number + done) / ROUNDS)

    progress("checking", 0.0)
    for trial in alive(trials):
        try:
            _try_once(bench, trial, Workspace(trial.plan))
        except (MeasurementError, UnsupportedError) as fault:
            exclude(trial, fault)
    points, table = {}, SampleTable()
    for at, trial in enumerate(alive(trials)):
        count = len(trial.plan.launches)
        for index in (None, *range(count * (count > 1))):
            points[Point(partial(job, trial, index), value=at, launch=index)] = trial
    run_rounds(
        bench,
        list(points),
        table,
        Schedule(ROUNDS),
        recover=lambda point, fault: exclude(points[point], fault),
        announce=announce,
    )
    for point, trial in points.items():
        if point.label.params["launch"] is None:
            trial.rounds = table.rounds(point.label)
        else:
            trial.launch_times_ns.append(estimate(table.rounds(point.label)))


def _try_once(bench: DeviceBench, trial: Trial, workspace: Workspace) -> None:
    require_whole_loops(bench, workspace)
    trial.footprint = execution.run_once(bench, workspace)
    if wrong := find_mismatch(bench, workspace, trial.plan.expectations):
        raise ProofError(
            f"{trial.subject} does not give the expected output: {wrong}. "
            "--no-check --save-outputs shows all that it writes"
        )
    trial.all_statistics = [bench.statistics(workspace.dispatch(it)) for it in trial.plan.launches]


def alive(trials: Sequence[Trial]) -> list[Trial]:
    living = [trial for trial in trials if trial.error is None]
    if not living:
        assert trials[0].error is not None
        raise trials[0].error
    return living
