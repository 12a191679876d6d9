"""Times every launch of a plan in separate rounds, and picks the best of a sweep."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial

from vkbench.analysis.estimator import estimate, trusted
from vkbench.kernels.source import require_fit
from vkbench.measure.bench import DeviceBench
from vkbench.measure.job import Job
from vkbench.measure.rounds import Fault, Point, Schedule, run_rounds
from vkbench.model.errors import UnsupportedError, VkbenchError, WorkerError
from vkbench.model.estimate import Estimate
from vkbench.model.notices import Notice, Notices
from vkbench.model.progress import Progress
from vkbench.model.samples import Measurement
from vkbench.model.table import SampleTable
from vkbench.profiling import execution
from vkbench.profiling.execution import Footprint
from vkbench.profiling.launch import Launch, Plan, require_version
from vkbench.profiling.loop_cap import require_whole_loops
from vkbench.profiling.result import ConstantSweep, SweepPoint
from vkbench.profiling.workspace import Workspace

ROUNDS = 5
SAME_WORK_SHARE = 0.99  # a word may keep its value by chance


@dataclass
class Trial:
    launch: Launch
    footprint: Footprint = field(default_factory=lambda: Footprint(0, 0))
    statistics: dict[str, float] = field(default_factory=dict)
    rounds: list[Measurement] = field(default_factory=list)
    error: VkbenchError | None = None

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


def blaming(plan: Plan, launch: Launch) -> AbstractContextManager[None]:
    value = f" with {plan.swept}={launch.swept}" if plan.swept else ""
    return execution.blaming(plan.shader.name + value)


def admit(bench: DeviceBench, plan: Plan) -> list[Trial]:
    """Check the device's limits before anything runs. A sweep goes on without a value past them."""
    require_version(plan.shader, bench.gpu)
    workspace, trials = Workspace(plan.inputs), [Trial(launch) for launch in plan.launches]
    for trial in trials:
        try:
            require_fit(trial.launch.interface, bench.device)
            bench.gpu.engine_for([trial.launch.dispatch(workspace.buffers)])
        except UnsupportedError as error:
            trial.error = error
    _alive(trials)
    workspace.require_memory(bench.device)
    return trials


def run_trials(bench: DeviceBench, plan: Plan, trials: Sequence[Trial], progress: Progress) -> None:
    first, table = Workspace(plan.inputs), SampleTable()
    progress("uploading", 0.0)
    execution.run_steps(bench, _alive(trials)[0].launch, first, first.upload())

    def job(trial: Trial, number: int) -> Job:
        workspace = Workspace(plan.inputs, number)
        if number == 0:
            require_whole_loops(bench, plan.shader.module, trial.launch, workspace)
            trial.footprint = execution.run_once(bench, trial.launch, workspace)
            trial.statistics = bench.statistics(trial.launch.dispatch(workspace.buffers))
        return execution.timing_job(trial.launch, workspace)

    def exclude(point: Point, fault: Fault) -> bool:
        if isinstance(fault, WorkerError):
            with blaming(plan, points[point].launch):
                raise fault
        points[point].error = fault
        _alive(trials)
        return False

    def announce(number: int, done: float) -> None:
        progress(f"timing, round {number + 1}", (number + done) / ROUNDS)

    points = {Point(partial(job, each), value=at): each for at, each in enumerate(_alive(trials))}
    run_rounds(bench, list(points), table, Schedule(ROUNDS), recover=exclude, announce=announce)
    for point, trial in points.items():
        trial.rounds = table.rounds(point.label)


def _alive(trials: Sequence[Trial]) -> list[Trial]:
    alive = [trial for trial in trials if trial.error is None]
    if not alive:
        assert trials[0].error is not None
        raise trials[0].error
    return alive


def choose(
    plan: Plan, trials: Sequence[Trial], notices: Notices
) -> tuple[Trial, ConstantSweep | None]:
    """The fastest value among those that do all of the work."""
    alive = _alive(trials)
    fullest = max(alive, key=lambda trial: trial.footprint.changed_words)
    if not fullest.footprint.changed_words:
        seen = "One dispatch changed no buffer, so the time may be of nothing."
        advice = "Check the push constants and the grid; a compiler drops work that is not stored."
        notices.add(Notice("no-output", seen, advice=advice))
    if plan.swept is None:
        return fullest, None
    rivals = [trial for trial in alive if not _shortfall(trial, fullest)]
    best = min(rivals, key=lambda trial: trial.time_ns.value)
    if len(rivals) < len(alive):
        seen = f"Some values of {plan.swept} write less than others, and cannot be the best."
        advice = "If it sizes the workgroup, give --threads in place of --workgroups."
        notices.add(Notice("sweep-work-differs", seen, advice=advice))
    if len({trial.footprint.digest for trial in rivals}) > 1:
        seen = f"The outputs are not the same, bit for bit, for all values of {plan.swept}."
        notices.add(Notice("sweep-outputs-differ", seen, "That is rounding, or different work."))
    tied = [each for each in rivals if each is not best and each.time_ns.low <= best.time_ns.high]
    points = tuple(_point(trial, fullest) for trial in trials)
    return best, ConstantSweep(plan.swept, _value(best), tuple(map(_value, tied)), points)


def _shortfall(trial: Trial, fullest: Trial) -> str | None:
    mine, most = trial.footprint.changed_words, fullest.footprint.changed_words
    # Another grid may rightly write less, as with one partial sum for each workgroup.
    if mine < SAME_WORK_SHARE * most and trial.launch.grid == fullest.launch.grid:
        return f"it changes {mine:,} words, and another value {most:,}"
    return None


def _value(trial: Trial) -> float:
    assert trial.launch.swept is not None
    return trial.launch.swept


def _point(trial: Trial, fullest: Trial) -> SweepPoint:
    if trial.error:
        return SweepPoint(_value(trial), trial.launch.grid, excluded=str(trial.error))
    return SweepPoint(
        _value(trial),
        trial.launch.grid,
        trial.time_ns,
        trial.samples_ns,
        trial.flagged,
        trial.statistics,
        _shortfall(trial, fullest),
    )
