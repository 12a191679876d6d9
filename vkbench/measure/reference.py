"""The reference kernel: a short dispatch that fills the chip, and a long one that loads it."""

from collections.abc import Sequence
from statistics import median

from vkbench.device.gpu import EngineChangedError, Gpu
from vkbench.device.steps import Step, Timing
from vkbench.device.stopwatch import Stopwatch
from vkbench.measure.busy import busy_job
from vkbench.measure.job import MAX_LOOP_TURNS, Job
from vkbench.model.errors import ProofError
from vkbench.model.samples import Engine

GROUP_SIZE = 128  # every device allows it
REFERENCE_NS = 200_000  # long against a dispatch's overhead, short against a measurement
HOST_TIMER_STRETCH = 10  # the host's clock sees submission too, which a longer dispatch outweighs
LOAD_NS = 6_000_000  # longer than the time slice of a shared GPU
MAX_GROUPS = 16384
MAX_GROWTH = 16  # from one dispatch to the next, while the timestamps may be lying
MAX_OVERSHOOT = 16  # the search for the grid may take this many times the reference's time
SUBMISSION_JITTER_NS = 300_000
CLOSE_AGREEMENT = 0.05  # clocks this close over one load need no longer look
LONG_LOOK_NS = 40e6  # long against the time that a host takes to wake up
LONG_AGREEMENT = 0.08
HOST_JITTER_NS = 2e6  # what a busy host may add to even the best of a few dispatches
LONG_LOOKS = 3
EMPTY_RUNS = 2
MAX_FIXED_SHARE = 0.25  # a larger one comes of an interruption, or of another clock


class Reference:
    def __init__(self, gpu: Gpu, engine: Engine, stopwatch: Stopwatch) -> None:
        self._gpu, self._engine, self._stopwatch = gpu, engine, stopwatch
        self._max_ns = gpu.target.max_dispatch_ms * 1e6
        self._job = busy_job(GROUP_SIZE, 1)
        self._iterations = self._load_iterations = 1
        self._least_host_ns, self._fixed_ns = float("inf"), 0.0
        self.busy_threads = GROUP_SIZE
        self.sized_by_host = False  # the host's time overruled a timestamp in the last sizing

    @property
    def step(self) -> Step:
        return self._job.with_iterations(self._iterations)

    def times(self, count: int) -> list[float]:
        """Of its loop alone, since the fixed cost of a dispatch does not follow the clock."""
        times = self._times(self._run(self._job, [0] * EMPTY_RUNS + [self._iterations] * count))
        self._fixed_ns = min(times[:EMPTY_RUNS])
        return [self.looping_ns(each) for each in times[EMPTY_RUNS:]]

    def looping_ns(self, dispatch_ns: float) -> float:
        """The part of a dispatch's time that follows the clock."""
        return dispatch_ns - min(self._fixed_ns, MAX_FIXED_SHARE * dispatch_ns)

    def load(self) -> float:
        """Full load for a moment. Returns its time for as much work as the reference does."""
        times = self._times(self._run(self._job, [self._load_iterations] * 3))
        return self.looping_ns(median(times)) * self._iterations / self._load_iterations

    def size(self, *, wary: bool = False) -> None:
        """Find how many workgroups fill the chip, and the iterations for reference and load.

        Timestamps that run slow would make these far too long, so until they have been checked
        it is `wary`, and lets the host's clock overrule them.
        """
        stretch = HOST_TIMER_STRETCH if self._stopwatch.timer == "host" else 1
        target_ns = min(REFERENCE_NS * stretch, self._max_ns / MAX_OVERSHOOT)
        self.sized_by_host = False
        iterations = 1
        while (alone_ns := self._fastest(1, iterations, wary)) < 0.6 * target_ns:
            if iterations >= MAX_LOOP_TURNS:
                break
            growth = min(MAX_GROWTH, max(2, target_ns / alone_ns))
            iterations = min(MAX_LOOP_TURNS, int(iterations * growth))
        groups, full_ns = 1, alone_ns
        while full_ns < 3 * alone_ns and groups < MAX_GROUPS:
            groups *= 8 if full_ns < 1.5 * alone_ns else 2
            full_ns = self._fastest(groups, iterations, wary)
        self.busy_threads = GROUP_SIZE * max(1, round(groups * alone_ns / full_ns))
        self._job = busy_job(GROUP_SIZE, groups)
        self._iterations = max(1, round(iterations * target_ns / full_ns))
        load_ns = min(LOAD_NS, self._max_ns / 2)
        self._load_iterations = min(MAX_LOOP_TURNS, max(1, round(iterations * load_ns / full_ns)))

    def timestamp_fault(self) -> str | None:
        """What is wrong with the timestamps, if they keep disagreeing with the host's clock."""
        timings = self._run(self._job, [self._iterations] * 5 + [self._load_iterations] * 3)
        if self._stopwatch.fault(timings[:5], timings[5:], CLOSE_AGREEMENT) is None:
            return None
        load_ns = min(each.host_ns for each in timings[5:])
        growth = max(1, min(LONG_LOOK_NS, self._max_ns / 4) / load_ns)
        iterations = min(MAX_LOOP_TURNS, int(self._load_iterations * growth))
        slack = max(LONG_AGREEMENT, HOST_JITTER_NS / (load_ns * iterations / self._load_iterations))
        for _ in range(LONG_LOOKS):
            timings = self._run(self._job, [self._iterations] * 5 + [iterations] * 3)
            if (fault := self._stopwatch.fault(timings[:5], timings[5:], min(slack, 0.5))) is None:
                break
        return fault

    def _fastest(self, groups: int, iterations: int, wary: bool) -> float:
        timings = self._run(busy_job(GROUP_SIZE, groups), [iterations] * 3)
        host_ns = min(each.host_ns for each in timings)
        self._least_host_ns = min(self._least_host_ns, host_ns)
        at_least_ns = host_ns - 2 * self._least_host_ns - SUBMISSION_JITTER_NS if wary else 0
        time_ns = min(self._times(timings))
        self.sized_by_host |= at_least_ns > time_ns
        return max(time_ns, at_least_ns)

    def _times(self, timings: Sequence[Timing]) -> list[float]:
        return [self._stopwatch.read(each) or max(each.host_ns, 1) for each in timings]

    def _run(self, job: Job, counts: Sequence[int]) -> list[Timing]:
        before = job.check.before()
        steps = [*before, *map(job.with_iterations, counts), *job.check.after()]
        results = self._gpu.run(steps, self._engine)[len(before) :]
        if job.check.judge(counts, [each for each in results if isinstance(each, bytes)]).errors:
            why = "the reference kernel did not do the work it was asked for"
            if self._engine == "kompute" and self._gpu.give_up_kompute(why):
                raise EngineChangedError(why)
            raise ProofError(why)
        return [each for each in results[: len(counts)] if isinstance(each, Timing)]
