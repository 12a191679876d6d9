"""The one loop of rounds. Every experiment hands it points, and gets samples in a table."""

import random
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from vkbench.analysis.estimator import MIN_ROUNDS, estimate, is_confirmed
from vkbench.measure.job import Batching, Bench, Job
from vkbench.model.errors import AllocationError, MeasurementError, UnsupportedError, WorkerError
from vkbench.model.samples import Measurement
from vkbench.model.table import Label, SampleTable

RESIZED_RATIO = 1.5
JOBS_AHEAD = 128
JOBS_AHEAD_IN_ORDER = 24

Fault = MeasurementError | UnsupportedError


class Point:
    """A job to time, under a series and the parameters that tell it from its neighbours.

    Args:
        job: The job, or a function from the round's number to one, for fresh allocations.
        series: The name under which a reader selects it.
        work: The operations, loads or bytes in one iteration.
        observe: More columns, from what the job's check observed.
        params: Its columns in the table.
    """

    def __init__(
        self,
        job: Job | Callable[[int], Job],
        series: str = "",
        work: float = 1,
        observe: Callable[[Measurement], Mapping[str, Any]] | None = None,
        **params: Any,
    ) -> None:
        self.job, self.label, self.observe = job, Label(series, params, work), observe
        self.like: Measurement | None = None  # of similar work: it spares this one calibration

    def job_after(self, earlier: Sequence[Measurement]) -> Job:
        """The next round's job, which need not find its iterations again."""
        job = self.job(len(earlier)) if callable(self.job) else self.job
        model = earlier[-1] if earlier else None if job.iterations else self.like
        if not model or job.is_unbounded or (model.flagged and job.iterations is None):
            return job
        if not job.looped:
            return replace(job, known_ns_per_iteration=model.ns_per_iteration)
        iterations, cost_ns = job.iterations or model.samples[0].iterations, model.ns_per_iteration
        if self.like and not job.iterations:  # as long as its neighbour's samples
            wanted = iterations * _looping_ns(self.like) / _looping_ns(model)
            wanted = min(wanted, job.target_ms * 1e6 / cost_ns)
            if not 1 / RESIZED_RATIO < wanted / iterations < RESIZED_RATIO:
                least = min(iterations, job.min_iterations)
                iterations = min(job.max_iterations, max(2, least, round(wanted)))
        return replace(
            job,
            iterations=iterations,
            known_ns_per_iteration=cost_ns,
            known_dispatch_ns=model.longest_dispatch_ns,
        )


def _looping_ns(taken: Measurement) -> float:
    return taken.samples[0].iterations * taken.ns_per_iteration


@dataclass(frozen=True)
class Schedule:
    """How many rounds each point gets, counting those that the table already has."""

    least: int = MIN_ROUNDS
    most: int = 0  # past `least`, for a point that is not settled
    # Settled is an interval this narrow; with None, two clean rounds that agree.
    half_width: float | None = None
    spare_seconds: float = float("inf")  # a round past `least` must end within this of the start
    deadline: float | None = None  # on time.monotonic's clock; it cuts even the first round short
    retakes: int = 0  # of flagged points, that may come back flagged again before it gives up
    first_in_order: bool = False  # where one point's time bounds the next one's
    # With the clock's doubt too, which more rounds may lessen unless it is twice this already.
    whole_half_width: float | None = None

    def is_settled(self, rounds: Sequence[Measurement]) -> bool:
        if all(each.flagged for each in rounds):
            return self.half_width != 0  # more would not help; that is for the retakes
        if self.half_width is None:
            return is_confirmed(rounds)
        scatter_only = [replace(each, slowdown=1.0, wander=0.0) for each in rounds]
        found = estimate(scatter_only, submission_doubt=0.0)
        is_narrow = found.high - found.low <= 2 * self.half_width * found.value
        return is_narrow and not self._is_nearly_narrow(rounds)

    def _is_nearly_narrow(self, rounds: Sequence[Measurement]) -> bool:
        if self.whole_half_width is None:
            return False
        whole = estimate(rounds, submission_doubt=0.0)
        wider_side = max(whole.high / whole.value, whole.value / whole.low) - 1
        return self.whole_half_width < wider_side < 2 * self.whole_half_width


ONCE = Schedule(1)


def run_rounds(
    bench: Bench,
    points: Sequence[Point],
    table: SampleTable,
    schedule: Schedule,
    *,
    recover: Callable[[Point, Fault], bool] | None = None,
    announce: Callable[[int, float], None] | None = None,
) -> bool:
    """Measure each point once a round, in shuffled order, so that time cannot pass for a parameter
    and a disturbance touches one round of a point and never all of them.

    `recover` is told of a point's fault, and says whether to try again or to drop the point.
    `announce` hears the round's number and how much of it is done, before each point.
    Returns whether the least rounds were finished before the deadline.
    """
    alive, began, shuffler = list(points), time.monotonic(), random.Random(len(table))

    def is_due(point: Point, number: int) -> bool:
        rounds = table.rounds(point.label)
        if len(rounds) > number:
            return False
        return number < schedule.least or not schedule.is_settled(rounds)

    def is_late() -> bool:
        return bool(schedule.deadline and len(table) and time.monotonic() > schedule.deadline)

    ahead: dict[Point, Job] = {}

    def job_of(point: Point, later: Sequence[Point]) -> Job:
        """Tells the bench of the later jobs too, so that it can send them together."""
        if point not in ahead:
            ahead[point] = point.job_after(table.rounds(point.label))
            if isinstance(bench, Batching):
                with suppress(MeasurementError, UnsupportedError):  # it comes again in its turn
                    for each in later:
                        ahead[each] = each.job_after(table.rounds(each.label))
                bench.expect(list(ahead.values()))
        return ahead.pop(point)

    def take(point: Point, later: Sequence[Point] = ()) -> Measurement | None:
        while True:
            try:
                taken = bench.measure(job_of(point, later))
            except (MeasurementError, UnsupportedError) as fault:
                if isinstance(fault, AllocationError | WorkerError):
                    ahead.clear()  # recovery may change the jobs
                if recover is None:
                    raise
                if not recover(point, fault):
                    alive.remove(point)
                    return None
            else:
                table.add(point.label, taken, **(point.observe(taken) if point.observe else {}))
                return taken

    for number in range(max(schedule.least, schedule.most)):
        due, round_began = [point for point in alive if is_due(point, number)], time.monotonic()
        in_order = schedule.first_in_order and not number
        if not in_order:
            shuffler.shuffle(due)
        reach = JOBS_AHEAD_IN_ORDER if in_order else JOBS_AHEAD
        for index, point in enumerate(due):
            if is_late():
                return number >= schedule.least
            if announce:
                announce(number, index / len(due))
            take(point, due[index + 1 : index + reach])
        next_ends = 2 * time.monotonic() - round_began
        if number + 1 >= schedule.least and next_ends > began + schedule.spare_seconds:
            break

    # A spell of throttling may be over by now.
    failures = 0
    for point in list(alive):
        while failures < schedule.retakes and not is_late():
            if sum(not each.flagged for each in table.rounds(point.label)) >= schedule.least:
                break
            if (taken := take(point)) is None:
                break
            failures += taken.flagged
    return True


def try_out_each(bench: Bench, jobs: Sequence[Job]) -> list[Measurement]:
    """One round that is not kept: to size later work, or only for its proof."""
    table, points = SampleTable(), [Point(job, number=at) for at, job in enumerate(jobs)]
    run_rounds(bench, points, table, Schedule(1, first_in_order=True))
    return [table.rounds(point.label)[0] for point in points]


def try_out(bench: Bench, job: Job) -> Measurement:
    return try_out_each(bench, [job])[0]
