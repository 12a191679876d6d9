"""Measures a case once on each of several allocations, and makes one figure of the rounds.

Where a buffer lands decides which cache slices and banks its words share, and back-to-back
samples cannot show that.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from vkbench.analysis.statistics import estimate
from vkbench.device.steps import Buffer, Kernel
from vkbench.kernels.atomic import Case, atomic_job
from vkbench.measure.job import Bench
from vkbench.model.atomic_options import Layout
from vkbench.model.errors import UsageError
from vkbench.model.estimate import Estimate
from vkbench.model.heatmap import Cell
from vkbench.model.samples import Measurement, Round

MIN_ROUNDS = 3  # the fewest whose scatter gives an interval
PLACEMENT_FACTOR = 1.2  # what another allocation may change, where too few were tried to see it
RERUN_FACTOR = 1.02  # what another run changes, however well this one's allocations agree
MAX_RUN_SECONDS = 3600
PILOT_MS = 0.5  # a dispatch's fixed cost is a percent or two of this
AUDIT_ITERATIONS = 40  # past the last turn in which `or` and `and` change a bit
MAX_SAMPLES = 5
# One doubling of contention or padding can at worst turn a warp's one operation into one a thread.
MAX_NEIGHBOUR_FACTOR = 64


def round_of(taken: Measurement) -> Round:
    ratios = [attempts / successes for attempts, successes in taken.observed]
    times_ns = tuple(sample.time_ns for sample in taken.samples)
    return Round(times_ns, taken.slowdown, taken.flagged, median(ratios) if ratios else None)


def cell_of(contention: int, padding: int, rounds: Sequence[Round], operations: int) -> Cell:
    rate = throughput(rounds, operations)
    figures = rate.value, rate.low, rate.high, attempts_per_success(rounds)
    flagged = all(each.flagged for each in rounds)
    return Cell(contention, padding, *figures, flagged, rounds=tuple(rounds))


def outdate(earlier: list[Measurement]) -> None:
    """Flag rounds that turn out to have been taken on another clock."""
    earlier[:] = [replace(each, flagged=True) for each in earlier]


def trusted(rounds: Sequence[Round]) -> Sequence[Round]:
    return [each for each in rounds if not each.flagged] or rounds


def throughput(rounds: Sequence[Round], operations: int) -> Estimate:
    """Operations in a microsecond; of cas-loop, the successful ones."""
    rounds = trusted(rounds)
    found = estimate(
        [
            [1000 * operations / (each.attempts_per_success or 1) / ns for ns in each.times_ns]
            for each in rounds
        ]
    )
    doubt = PLACEMENT_FACTOR if len(rounds) < MIN_ROUNDS else RERUN_FACTOR
    # Where the device ran slow, the truth may be that much faster.
    faster = max(doubt, median(each.slowdown for each in rounds))
    return Estimate(
        found.value, min(found.low, found.value / doubt), max(found.high, found.value * faster)
    )


def attempts_per_success(rounds: Sequence[Round]) -> float | None:
    ratios = [each.attempts_per_success for each in trusted(rounds) if each.attempts_per_success]
    return median(ratios) if ratios else None


def require_bearable(seconds: float) -> None:
    if seconds > MAX_RUN_SECONDS:
        raise UsageError(
            f"this would run for {seconds / 3600:,.1f} hours or more, and the limit is 1 hour; "
            "lower -i or -w"
        )


class Rig:
    """Runs cases on a bench, and remembers their cost so that each is calibrated only once."""

    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._ns_per_iteration: dict[Case, float] = {}
        self._compiled: set[tuple[Kernel, Buffer]] = set()
        self._audited: set[Case] = set()

    def _bound_ns(self, case: Case) -> float | None:
        """The most that an iteration can take, going by a measured layout one doubling away."""
        contention, padding = case.layout.contention, case.layout.padding
        for layout in (Layout(contention // 2, padding), Layout(contention, padding // 2)):
            if cost_ns := self._ns_per_iteration.get(replace(case, layout=layout)):
                return MAX_NEIGHBOUR_FACTOR * cost_ns
        return None

    def pilot(self, case: Case, words: Buffer) -> float:
        """The time of one iteration, from a dispatch that is short whatever was asked for."""
        job = atomic_job(case, words, self._bench.device)
        taken = self._bench.measure(replace(job, target_ms=PILOT_MS, min_samples=3, max_seconds=0))
        self._ns_per_iteration[case] = taken.ns_per_iteration
        return taken.ns_per_iteration

    def measure(
        self, case: Case, words: Buffer, iterations: int, sampling_ms: float = 0
    ) -> Measurement:
        """One round: as many samples as fit in `sampling_ms`, and one at least."""
        if case.needs_audit and case not in self._audited:
            audit = replace(case, variant=replace(case.variant, use_result=True))
            self.measure(audit, words, AUDIT_ITERATIONS)
            self._audited.add(case)
        job = atomic_job(case, words, self._bench.device)
        cost_ns = self._ns_per_iteration.get(case)
        fitting = math.floor(sampling_ms * 1e6 / (cost_ns * iterations)) if cost_ns else 1
        # Kompute compiles again for each buffer, and a driver may do that in the first dispatch.
        use = (job.step.kernel, words)  # type: ignore[union-attr]
        job = replace(
            job,
            setup=() if use in self._compiled else (job.with_iterations(0),),
            iterations=iterations,
            known_ns_per_iteration=cost_ns,
            worst_ns_per_iteration=None if cost_ns else self._bound_ns(case),
            min_samples=max(1, min(MAX_SAMPLES, fitting)),
            max_seconds=0,
        )
        taken = self._bench.measure(job)
        self._compiled.add(use)
        self._ns_per_iteration[case] = taken.ns_per_iteration
        return taken
