"""Atomic cases as points, each round on its own allocation, and their rounds as a throughput.

Where a buffer lands decides which cache slices and banks its words share, and back-to-back
samples cannot show that.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import median

from vkbench.analysis.estimator import estimate, trusted
from vkbench.device.steps import Buffer, Kernel
from vkbench.kernels.atomic import Case, allocation, atomic_job
from vkbench.kernels.evidence import Premises
from vkbench.measure.job import Bench, Job
from vkbench.measure.rounds import Point, try_out
from vkbench.model.atomic_options import Launch, Layout, Variant
from vkbench.model.errors import PremiseError, UsageError
from vkbench.model.estimate import Estimate
from vkbench.model.heatmap import Cell
from vkbench.model.samples import Measurement, Round
from vkbench.model.table import Label, SampleTable

PLACEMENT_FACTOR = 1.2  # what another allocation may change, where too few were tried to see it
MAX_RUN_SECONDS = 3600
PILOT_MS = 0.5  # a dispatch's fixed cost is a percent or two of this
AUDIT_ITERATIONS = 40  # past the last turn in which `or` and `and` change a bit
MAX_SAMPLES = 5
# One doubling of contention or padding can at worst turn a warp's one operation into one a thread.
MAX_NEIGHBOUR_FACTOR = 64


def round_of(taken: Measurement) -> Round:
    ratios = [attempts / successes for attempts, successes in taken.observed]
    times_ns = tuple(sample.time_ns - sample.base_time_ns for sample in taken.samples)
    return Round(times_ns, taken.slowdown, taken.flagged, median(ratios) if ratios else None)


def attempts_per_success(rounds: Sequence[Measurement]) -> float | None:
    ratios = [ratio for each in trusted(rounds) if (ratio := round_of(each).attempts_per_success)]
    return median(ratios) if ratios else None


def throughput(rounds: Sequence[Measurement], threads: int) -> Estimate:
    """Operations in a microsecond; of cas-loop, the successful ones."""
    useful = [each.scaled(round_of(each).attempts_per_success or 1) for each in rounds]
    return estimate(useful, PLACEMENT_FACTOR - 1).inverted().scaled(1000 * threads)


def cell_of(layout: Layout, rounds: Sequence[Measurement], threads: int) -> Cell:
    rate = throughput(rounds, threads)
    figures = rate.value, rate.low, rate.high, attempts_per_success(rounds)
    flagged, saved = all(each.flagged for each in rounds), tuple(map(round_of, rounds))
    return Cell(layout.contention, layout.padding, *figures, flagged, rounds=saved)


def require_bearable(seconds: float) -> None:
    if seconds > MAX_RUN_SECONDS:
        raise UsageError(
            f"this would run for {seconds / 3600:,.1f} hours or more, and the limit is 1 hour; "
            "lower -i or -w"
        )


def require_runnable(bench: Bench, variant: Variant) -> None:
    """A compiler may make a plain store of an exchange whose result is not used."""
    variant.require_on(bench.device)
    case = Case(variant, Launch(128, 1), Layout(1, 1))
    job = atomic_job(case, allocation(variant, case.buffer_bytes, 0), bench.device)
    if fault := Premises(bench).fault(job):
        is_dropped = variant.op == "exchange" and not variant.use_result
        raise PremiseError(f"{fault}{'; --use-result keeps an exchange' * is_dropped}")


def label_of(case: Case) -> Label:
    params = {**vars(case.layout), **vars(case.launch), "variant": str(case.variant)}
    return Label(case.variant.op, params, case.launch.threads)


class AtomicPoints:
    """Makes points of cases. What one case cost spares its neighbours their calibration."""

    def __init__(self, bench: Bench, table: SampleTable) -> None:
        self._bench, self._table = bench, table
        self._pilot_ns: dict[Case, float] = {}
        self._compiled: set[tuple[Kernel, Buffer]] = set()
        self._audited: set[Case] = set()

    def pilot(self, case: Case, words: Buffer) -> float:
        """The time of one iteration, from a dispatch that is short whatever was asked for."""
        job = atomic_job(case, words, self._bench.device)
        taken = try_out(self._bench, replace(job, target_ms=PILOT_MS, min_samples=3, max_seconds=0))
        self._pilot_ns[case] = taken.ns_per_iteration
        return taken.ns_per_iteration

    def point(
        self, case: Case, words: Callable[[int], Buffer], iterations: int, sampling_ms: float = 0
    ) -> Point:
        """A round has as many samples as fit in `sampling_ms`, and one at least."""

        def job(number: int) -> Job:
            if case.needs_audit and case not in self._audited:
                audit = replace(case, variant=replace(case.variant, use_result=True))
                try_out(self._bench, self._job(audit, words(number), AUDIT_ITERATIONS, 0))
                self._audited.add(case)
            return self._job(case, words(number), iterations, sampling_ms)

        label = label_of(case)
        return Point(job, label.series, label.work, **label.params)

    def _cost_ns(self, case: Case) -> float | None:
        rounds = self._table.rounds(label_of(case))
        return rounds[-1].ns_per_iteration if rounds else self._pilot_ns.get(case)

    def _bound_ns(self, case: Case) -> float | None:
        """The most that an iteration can take, going by a measured layout one doubling away."""
        contention, padding = case.layout.contention, case.layout.padding
        for layout in (Layout(contention // 2, padding), Layout(contention, padding // 2)):
            if cost_ns := self._cost_ns(replace(case, layout=layout)):
                return MAX_NEIGHBOUR_FACTOR * cost_ns
        return None

    def _job(self, case: Case, words: Buffer, iterations: int, sampling_ms: float) -> Job:
        job, cost_ns = atomic_job(case, words, self._bench.device), self._cost_ns(case)
        fitting = math.floor(sampling_ms * 1e6 / (cost_ns * iterations)) if cost_ns else 1
        # Kompute compiles again for each buffer, and a driver may do that in the first dispatch.
        use = (job.step.kernel, words)  # type: ignore[union-attr]
        setup = () if use in self._compiled else (job.with_iterations(0),)
        self._compiled.add(use)
        return replace(
            job,
            setup=setup,
            iterations=iterations,
            known_ns_per_iteration=cost_ns,
            worst_ns_per_iteration=None if cost_ns else self._bound_ns(case),
            min_samples=max(1, min(MAX_SAMPLES, fitting)),
            max_seconds=0,
        )
