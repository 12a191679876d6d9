"""Calibrates one job and takes verified samples of it, between two reference dispatches."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median

from vkbench.analysis.estimator import DISAGREEMENT, is_steady, undisturbed
from vkbench.device.gpu import Gpu
from vkbench.device.steps import Step, Timing
from vkbench.measure.governor import Governor
from vkbench.measure.job import Job
from vkbench.model.errors import MeasurementError, ProofError
from vkbench.model.samples import Engine, Sample

AIM_NS = 10e6  # the GPU may be driving a display
SLICE_NS = 0.8e6  # a shared GPU lets a dispatch this short run to its end
MAX_GROWTH = 128  # from one calibration step to the next, in case time is not linear in work
MAX_START_SHARE = 16  # a shorter loop than this share of its dispatch is lost in the jitter
TRIES = 3  # of a step of calibration whose two clocks disagree
BRIEF_SAMPLES = 3  # in a batch, when time is short or each sample takes two dispatches
BASE_SHARE = 4  # the shorter dispatch of a difference has this many times fewer iterations
EXTRA_BATCHES = 3  # past the time for a point, in place of samples that were interrupted
MAX_SAMPLES = 200
QUICK_EFFORT = 0.3
MAX_REQUEST_DISPATCHES = 512
REFERENCE_LASTS_SECONDS = 0.01  # a clock holds each of its steps twenty times as long
HOST_TIMER_STRETCH = 5  # longer dispatches dilute the cost of submitting


@dataclass
class Take:
    samples: list[Sample] = field(default_factory=list)
    observed: list[tuple[int, ...]] = field(default_factory=list)
    reference_ns: float = 0.0  # the slowest around its batches
    longest_dispatch_ns: float = 0.0
    wait_ns: float = 0.0  # the host's time less the device's, for a typical dispatch
    # Pairs whose longer dispatch took no longer, as plain samples: noise hid the difference.
    below_noise: list[Sample] = field(default_factory=list)
    untimed: int = 0  # samples whose timestamps could not be true
    transient: bool = False  # taken at a higher clock than the device holds

    @property
    def is_below_noise(self) -> bool:
        return 2 * len(self.below_noise) > len(self.samples)

    @property
    def is_interrupted(self) -> bool:
        """Whether too few samples are known to have run undisturbed."""
        times = (
            [each.ns_per_iteration for each in undisturbed(self.samples)] if self.samples else []
        )
        return len(times) < BRIEF_SAMPLES or max(times) > DISAGREEMENT * min(times)

    @property
    def is_timed(self) -> bool:
        return self.reference_ns > 0 and self.untimed <= len(self.samples) + len(self.below_noise)


@dataclass(frozen=True)
class _Ran:
    time_ns: float | None
    host_ns: float
    longest_ns: float
    wait_ns: float
    observed: tuple[int, ...]


def _round_down(iterations: float) -> int:
    """To three significant bits, so that Kompute can reuse the sequences it has recorded."""
    count = max(1, int(iterations))
    shift = max(0, count.bit_length() - 3)
    return count >> shift << shift


class Sampler:
    def __init__(self, gpu: Gpu, engine: Engine, governor: Governor, job: Job, effort: float):
        self._gpu, self._engine, self._governor = gpu, engine, governor
        self._job, self._effort = job, effort
        self._max_ns = gpu.target.max_dispatch_ms * 1e6
        self._aim_ns = min(AIM_NS, self._max_ns / 2)
        self._sliced = governor.sharing > 1 and governor.stopwatch.timer == "gpu"
        if self._sliced and job.iterations is None:
            self._aim_ns = min(self._aim_ns, SLICE_NS / 2)
        self._part = 1  # the most iterations in one dispatch
        self._iterations = 1  # in one sample
        self._sample_ns = 1.0
        self._untimed = False  # the timestamps kept missing a long dispatch of this very job

    def calibrate(self) -> None:
        self._find_iterations()
        # Each part waits for a slice of its own, which only a short sample can afford.
        if self._sliced and SLICE_NS < self._sample_ns <= AIM_NS and not self._job.differential:
            fits = self._iterations * SLICE_NS / 2 / self._sample_ns
            self._part = min(self._part, _round_down(fits))

    def _find_iterations(self) -> None:
        job, self._untimed = self._job, False
        total = job.iterations if job.looped else 1
        target_ns = self._aim_ns if total else self._target_ns()
        ceiling = min(job.max_iterations, total or job.max_iterations)
        known_ns, worst_ns = job.known_ns_per_iteration, job.worst_ns_per_iteration
        safe = worst_ns and total == ceiling and total * worst_ns <= self._max_ns
        # A difference is of two whole dispatches, so it cannot be split.
        whole = not job.differential or (
            total == ceiling and (known_ns or 0) * ceiling <= target_ns
        )
        if total and (known_ns or safe) and whole:
            if self._gpu.lost_pipelines:  # so this may be a first dispatch again
                self._unproved([1], job.setup)
            elif job.setup:
                self._gpu.run(job.setup, self._engine)
            fits = target_ns / known_ns if known_ns else ceiling
            self._part = ceiling if fits >= ceiling else _round_down(fits)
            self._iterations, self._sample_ns = total, total * (known_ns or worst_ns or 0)
            return
        count, (time_ns, room) = 1, self._least_work()
        # A dispatch's fixed cost makes `fits` too low, never too high. A difference must still
        # reach its least iterations behind a long start, such as warming a cache.
        starts_slowly = job.differential and 4 * time_ns > self._aim_ns
        start_ns = self._trial([0])[0] if starts_slowly and job.min_iterations > 1 else 0.0
        while True:
            looping_ns = max(time_ns - start_ns, time_ns / MAX_START_SHARE)
            wished = min(job.min_iterations, count * self._aim_ns / looping_ns)
            fits = min(ceiling, count * room, max(wished, count * target_ns / time_ns))
            if fits < 2 * count or (fits == ceiling and ceiling <= MAX_GROWTH * count):
                break
            count = min(ceiling, _round_down(min(fits, MAX_GROWTH * count)))
            time_ns, room = self._trial([count])
        self._part = ceiling if fits == ceiling else _round_down(fits)
        if job.differential:
            self._part = max(2, self._part // 2 * 2)
        self._iterations = total if total and not job.differential else self._part
        self._sample_ns = time_ns * self._iterations / count

    def _least_work(self) -> tuple[float, float]:
        """The trial of one iteration, if the limit allows the least sample."""
        job = self._job
        for attempt in range(TRIES):
            # The first dispatch is not timed: a driver may compile in it.
            time_ns, room = self._trial([1]) if attempt else self._trial([1, 1], job.setup)
            least_ns = 2 * time_ns if job.differential else time_ns
            if time_ns <= self._max_ns < least_ns:  # a second iteration need not start again
                least_ns -= self._trial([0])[0]
            if least_ns <= self._max_ns:
                return time_ns, room
            if attempt and not self._gpu.info.is_software:  # whose threads may have been stalled
                break
        raise MeasurementError(
            f"the least work that {job.name} can do takes {least_ns / 1e6:,.1f} ms; "
            f"ask for less, or raise --max-dispatch-ms from {self._max_ns / 1e6:g}"
        )

    def take(self) -> Take:
        """Sample until the median is steady or time is up."""
        job, take = self._job, Take()
        if self._untimed:
            return take
        deadline = time.monotonic() + job.max_seconds * self._effort
        brief = self._effort < 1 or job.differential
        wanted = min(job.min_samples, BRIEF_SAMPLES) if brief else job.min_samples
        if self._sample_ns * wanted > 2e9:  # a sample of seconds has averaged itself
            wanted = max(1, int(2e9 / self._sample_ns))
        for batch in range(MAX_SAMPLES // wanted + 1):
            self._batch(wanted, take)
            if is_steady(take.samples) or self._is_throttled(take):
                break
            # A CPU's threads are interrupted all the time.
            replaces = batch < EXTRA_BATCHES and wanted > 1 and not self._gpu.info.is_software
            if time.monotonic() > deadline and not (replaces and take.is_interrupted):
                break
        return take

    def _is_throttled(self, take: Take) -> bool:
        return self._governor.is_throttled(take.reference_ns)

    def _target_ns(self) -> float:
        stretch = HOST_TIMER_STRETCH if self._governor.stopwatch.timer == "host" else 1
        # A shorter dispatch reads lower, as its fixed cost counts for more: only for a budget.
        effort = 1.0 if self._job.wants_best_clock else min(1.0, self._effort / QUICK_EFFORT)
        return min(self._aim_ns, self._job.target_ms * 1e6 * stretch * effort)

    def _trial(self, counts: Sequence[int], setup: Sequence[Step] = ()) -> tuple[float, float]:
        """The last dispatch's time, and how much it could grow if only the host's were true."""
        for _ in range(TRIES):
            ran = self._unproved(counts, setup)
            time_ns = ran.time_ns or ran.host_ns
            most_ns = max(time_ns, ran.host_ns - self._governor.stopwatch.least_wait_ns)
            # A host that stalled for a moment must not end the calibration early.
            if ran.time_ns and most_ns - time_ns < self._max_ns / 16:
                break
            counts, setup = counts[-1:], ()
        self._untimed |= not ran.time_ns and AIM_NS < ran.host_ns <= self._max_ns
        return time_ns, self._max_ns / 2 / most_ns

    def _unproved(self, counts: Sequence[int], setup: Sequence[Step]) -> _Ran:
        """The last of these dispatches. Its time is never reported, so it needs no proof."""
        check = self._job.check
        steps = list(setup)
        for count in counts:
            steps += check.before() if check.per_sample else ()
            steps.append(self._job.with_iterations(count))
        return self._timed(self._gpu.run(steps, self._engine)[-1:], ())

    def _batch(self, count: int, take: Take) -> None:
        whole, rest = divmod(self._iterations, self._part)
        parts = [self._part] * whole + [rest] * (rest > 0)
        base = max(1, self._part // BASE_SHARE) if self._job.differential else 0
        pattern = [[base], parts] if base else [parts]
        ran, reference_ns = self._run(pattern * count)
        take.reference_ns = max(take.reference_ns, reference_ns)
        take.longest_dispatch_ns = max(take.longest_dispatch_ns, *(each.longest_ns for each in ran))
        take.wait_ns = median(each.wait_ns for each in ran)
        take.observed += [each.observed for each in ran if each.observed]
        for index in range(len(pattern) - 1, len(ran), len(pattern)):
            full = ran[index]
            base_ns = ran[index - 1].time_ns if base else 0.0
            if full.time_ns is None or base_ns is None:
                take.untimed += 1
            elif full.time_ns > base_ns:
                sample = Sample(self._iterations, full.time_ns, base, base_ns, full.host_ns)
                take.samples.append(sample)
            else:
                take.below_noise.append(
                    Sample(self._iterations, full.time_ns, host_ns=full.host_ns)
                )

    def _run(self, samples: Sequence[Sequence[int]]) -> tuple[list[_Ran], float]:
        """Dispatch each sample's parts and judge the proof; also returns the reference's time."""
        job, check = self._job, self._job.check
        judged = [[sample] for sample in samples] if check.per_sample else [list(samples)]
        reference = self._governor.reference.step
        before, after = list(check.before()), list(check.after())
        taken_at, opening_ns = self._governor.last_reference
        fresh = time.monotonic() - taken_at < REFERENCE_LASTS_SECONDS
        shared = job.shares_reference and fresh and opening_ns > 0
        shared = shared and not self._governor.is_throttled(opening_ns)
        steps: list[Step] = [] if shared else [reference]
        for group in judged:
            steps += before
            for parts in group:
                done = 0
                for part in parts:
                    steps.append(job.with_iterations(part, done))
                    done += part
            steps += after
        steps.append(reference)
        results = [
            result
            for at in range(0, len(steps), MAX_REQUEST_DISPATCHES)
            for result in self._gpu.run(steps[at : at + MAX_REQUEST_DISPATCHES], self._engine)
        ]
        position, ran = 0 if shared else 1, []
        for group in judged:
            dispatched = [part for parts in group for part in parts]
            position += len(before)
            timings = iter(results[position : position + len(dispatched)])
            position += len(dispatched) + len(after)
            tail = results[position - len(after) : position]
            verdict = check.judge(dispatched, [each for each in tail if isinstance(each, bytes)])
            if verdict.errors:
                message = f"the {job.name} kernel did not do the work it was asked for"
                raise ProofError(message, verdict.errors)
            for index, parts in enumerate(group):
                observed = verdict.observed if index == 0 else ()
                ran.append(self._timed([next(timings) for _ in parts], observed))
        if not shared:
            opening_ns = self._reference_ns(results[0])
        if closing_ns := self._reference_ns(results[-1]):
            self._governor.last_reference = (time.monotonic(), closing_ns)
        return ran, max(opening_ns, closing_ns)

    def _reference_ns(self, result: object) -> float:
        return self._governor.reference.looping_ns(self._timed([result], ()).time_ns or 0.0)

    def _timed(self, results: Sequence[object], observed: tuple[int, ...]) -> _Ran:
        timings = [each for each in results if isinstance(each, Timing)]
        times = [ns for each in timings if (ns := self._governor.stopwatch.read(each))]
        time_ns = sum(times) if len(times) == len(results) else None
        host_ns = sum(each.host_ns for each in timings)
        wait_ns = (host_ns - time_ns) / len(times) if time_ns else 0.0
        return _Ran(time_ns, max(host_ns, 1), max(times, default=0.0), wait_ns, observed)
