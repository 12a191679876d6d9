"""The reference kernel: a short dispatch that fills the chip, and a long one that loads it."""

import math
from collections.abc import Sequence
from statistics import median

from vkbench.device.gpu import EngineChangedError, Gpu
from vkbench.device.steps import Result, Step, Timing, brief, expecting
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
MIN_CONTRAST = 2  # over dispatches of like length, a clock of any pace agrees with the host's
LONG_LOOK_NS = 40e6  # long against the time that a host takes to wake up
LONG_AGREEMENT = 0.08
HOST_JITTER_NS = 2e6  # what a busy host may add to even the best of a few dispatches
LONG_LOOKS = 3
LOADS = 3  # in a row, so that their median outvotes an interruption
EMPTY_RUNS = 8
FIXED_JITTER_NS = 5000
SAME_CLOCK = 0.05
SURVEY_RUNS = 9
JOINED_AGREEMENT = (0.8, 1.05)  # a dispatch behind another starts sooner, never much later
MAX_FIXED_SHARE = 0.25  # a larger one comes of an interruption, or of another clock


class Reference:
    def __init__(self, gpu: Gpu, engine: Engine, stopwatch: Stopwatch) -> None:
        self._gpu, self._engine, self._stopwatch = gpu, engine, stopwatch
        self._max_ns = gpu.target.max_dispatch_ms * 1e6
        self._job = busy_job(GROUP_SIZE, 1)
        self._iterations = self._load_iterations = 1
        self._least_host_ns = float("inf")
        self._alone = (1, 0.0)  # the iterations and the time of one workgroup, at the last sizing
        # Of a dispatch of no work. It follows only a clear change, or its noise would pass for the
        # clock's.
        self.fixed_ns = 0.0
        self.busy_threads = GROUP_SIZE
        self.sized_by_host = False  # the host's time overruled a timestamp in the last sizing
        self.joins = False  # dispatches that share a submission are still timed truly

    @property
    def steps(self) -> list[Step]:
        """Its dispatch comes last. A brief one takes what the start of a submission costs."""
        return self._steps(self._job, [1] * self.joins + [self._iterations])

    def read(self, result: Result) -> float:
        """The looping time of the dispatch in `steps`; 0 if its timestamps cannot be true."""
        time_ns = self._stopwatch.read(result) if isinstance(result, Timing) else None
        return self.looping_ns(time_ns or 0.0)

    def times(self, count: int) -> list[float]:
        """Of its loop alone, since the fixed cost of a dispatch does not follow the clock."""
        return self._after_loads(0, count)

    def survey(self, loads: int = 1) -> tuple[list[float], float]:
        """`load` and then `times`, in one request."""
        times = self._after_loads(loads, SURVEY_RUNS)
        return times[loads:], median(times[:loads]) * self._iterations / self._load_iterations

    def _after_loads(self, loads: int, count: int) -> list[float]:
        counts = [self._load_iterations] * loads + [self._iterations] * count
        times = self._times(self._run(self._job, [0] * (1 + EMPTY_RUNS) + counts))[1:]
        fixed_ns = sorted(times[:EMPTY_RUNS])[EMPTY_RUNS // 4]
        if not self.fixed_ns or abs(fixed_ns - self.fixed_ns) > FIXED_JITTER_NS:
            self.fixed_ns = fixed_ns
        return [self.looping_ns(each) for each in times[EMPTY_RUNS:]]

    def try_joining(self) -> None:
        """A tiler may write its timestamps only at the end of a submission."""
        if self._stopwatch.timer == "host" or self._gpu.info.is_software:
            return
        counts = [self._iterations] * 5
        apart_ns, self.joins = min(self._times(self._run(self._job, counts))), True
        joined = [self._stopwatch.read(each) or 0.0 for each in self._run(self._job, counts)]
        least, most = JOINED_AGREEMENT
        self.joins = least * apart_ns <= min(joined) <= most * apart_ns

    def has_kept_pace(self) -> bool:
        """Whether the clock is still what it was when the last sizing began."""
        iterations, alone_ns = self._alone
        return abs(self._fastest(1, iterations, wary=True) / alone_ns - 1) < SAME_CLOCK

    def is_like(self, other: "Reference") -> bool:
        return self.steps == other.steps

    def align_with(self, other: "Reference") -> None:
        """Makes both read alike at one clock. Empty dispatches alone leave them 0.5% apart."""
        theirs_ns, ours_ns = (median(each.times(SURVEY_RUNS)) for each in (other, self))
        if abs(ours_ns - theirs_ns) < FIXED_JITTER_NS:
            self.fixed_ns = max(1.0, self.fixed_ns + ours_ns - theirs_ns)

    def size_like(self, other: "Reference") -> None:
        self._job, self.busy_threads = other._job, other.busy_threads
        self._iterations, self._load_iterations = other._iterations, other._load_iterations
        self._run(self._job, [1])  # a driver may compile in the first dispatch

    def looping_ns(self, dispatch_ns: float) -> float:
        """The part of a dispatch's time that follows the clock."""
        return dispatch_ns - min(self.fixed_ns, MAX_FIXED_SHARE * dispatch_ns)

    def load(self, count: int = LOADS) -> float:
        """Full load for a moment. Returns its time for as much work as the reference does."""
        times = self._times(self._run(self._job, [self._load_iterations] * count))
        return self.looping_ns(median(times)) * self._iterations / self._load_iterations

    def size(self, *, wary: bool = False) -> None:
        """Find how many workgroups fill the chip, and the iterations for reference and load.

        Timestamps that run slow would make these far too long, so until they have been checked
        it is `wary`, and lets the host's clock overrule them.
        """
        stretch = HOST_TIMER_STRETCH if self._stopwatch.timer == "host" else 1
        target_ns = min(REFERENCE_NS * stretch, self._max_ns / MAX_OVERSHOOT)
        self.sized_by_host, self.fixed_ns = False, 0.0
        iterations = 1
        while (alone_ns := self._fastest(1, iterations, wary)) < 0.6 * target_ns:
            if iterations >= MAX_LOOP_TURNS:
                break
            growth = min(MAX_GROWTH, max(2, target_ns / alone_ns))
            iterations = min(MAX_LOOP_TURNS, int(iterations * growth))
        groups, full_ns, self._alone = 1, alone_ns, (iterations, alone_ns)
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
        timings = self._run(self._job, [self._iterations] * 5 + [self._load_iterations] * 3, True)
        short, long = timings[:5], timings[5:]
        load_ns = min(each.host_ns for each in long)
        is_telling = load_ns > MIN_CONTRAST * min(each.host_ns for each in short)
        if self._stopwatch.fault(short, long, CLOSE_AGREEMENT) is None and is_telling:
            return None
        growth = max(1, min(LONG_LOOK_NS, self._max_ns / 4) / load_ns)
        iterations = min(MAX_LOOP_TURNS, math.ceil(self._load_iterations * growth))
        slack = max(LONG_AGREEMENT, HOST_JITTER_NS / (load_ns * iterations / self._load_iterations))
        for _ in range(LONG_LOOKS):
            timings = self._run(self._job, [self._iterations] * 5 + [iterations] * 3, True)
            if (fault := self._stopwatch.fault(timings[:5], timings[5:], min(slack, 0.5))) is None:
                break
        return fault

    def _fastest(self, groups: int, iterations: int, wary: bool) -> float:
        timings = self._run(busy_job(GROUP_SIZE, groups), [iterations] * 3, True)
        host_ns = min(each.host_ns for each in timings)
        self._least_host_ns = min(self._least_host_ns, host_ns)
        at_least_ns = host_ns - 2 * self._least_host_ns - SUBMISSION_JITTER_NS if wary else 0
        time_ns = min(self._times(timings))
        self.sized_by_host |= at_least_ns > time_ns
        return max(time_ns, at_least_ns)

    def _times(self, timings: Sequence[Timing]) -> list[float]:
        return [self._stopwatch.read(each) or max(each.host_ns, 1) for each in timings]

    def _steps(self, job: Job, counts: Sequence[int], apart: bool = False) -> list[Step]:
        each_ns = REFERENCE_NS / self._iterations if self.joins and not apart else None
        return [expecting(job.with_iterations(it), each_ns and it * each_ns) for it in counts]

    def _run(self, job: Job, counts: Sequence[int], apart: bool = False) -> list[Timing]:
        before, after = job.check.before(), job.check.after()
        if self.joins and not apart:
            before, after = brief(before), brief(after)
        steps = [*before, *self._steps(job, counts, apart), *after]
        results = self._gpu.run(steps, self._engine)[len(before) :]
        if job.check.judge(counts, [each for each in results if isinstance(each, bytes)]).errors:
            why = "the reference kernel did not do the work it was asked for"
            if self._engine == "kompute" and self._gpu.give_up_kompute(why):
                raise EngineChangedError(why)
            raise ProofError(why)
        return [each for each in results[: len(counts)] if isinstance(each, Timing)]
