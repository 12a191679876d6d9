"""Calibrates one job and takes verified samples of it, in turns that `lockstep` runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median, median_low

from vkbench.analysis.estimator import DISAGREEMENT, is_steady, undisturbed
from vkbench.device.gpu import Gpu
from vkbench.device.steps import Copy, Result, Step, Timing, brief, expecting
from vkbench.measure.governor import Governor
from vkbench.measure.job import Job
from vkbench.measure.lockstep import Answer, Turn, Turns
from vkbench.model.errors import MeasurementError, ProofError
from vkbench.model.samples import Sample

AIM_NS = 10e6  # the GPU may be driving a display
SLICE_NS = 0.8e6  # a shared GPU lets a dispatch this short run to its end
MAX_GROWTH = 128  # from one calibration step to the next, in case time is not linear in work
LOOP_DOMINATES = 4  # a trial this many times the first shows what an iteration costs
MAX_LEAP = 32  # from such a trial to the samples
MAX_START_SHARE = 16  # a shorter loop than this share of its dispatch is lost in the jitter
UNDERSIZED_RATIO = 1.5  # samples so much shorter than foretold point to an interrupted trial
TRIES = 3  # of a step of calibration whose two clocks disagree
BRIEF_SAMPLES = 3  # in a batch, when each sample takes two dispatches
QUICK_SAMPLES = 2  # and when time is short: the other rounds show which was interrupted
BASE_SHARE = 4  # the shorter dispatch of a difference has this many times fewer iterations
EXTRA_BATCHES = 3  # past the time for a point, in place of samples that were interrupted
LONE_SLOWDOWN = 1.3  # over its known cost; most allocations differ by less
FIXED_COSTS = 64
LEAST_DIFFERENCE_NS = 0.2e6
MAX_SAMPLES = 200
QUICK_EFFORT = 0.3
HOST_TIMER_STRETCH = 5  # longer dispatches dilute the cost of submitting
MAX_SUBMISSION_SHARE = 0.9  # of a sample, so that jitter leaves some of it


@dataclass
class Take:
    samples: list[Sample] = field(default_factory=list)
    observed: list[tuple[int, ...]] = field(default_factory=list)
    references_ns: list[float] = field(default_factory=list)  # around its batches
    longest_dispatch_ns: float = 0.0
    wait_ns: float = 0.0  # the host's time less the device's, for a typical dispatch
    # Pairs whose longer dispatch took no longer, as plain samples: noise hid the difference.
    below_noise: list[Sample] = field(default_factory=list)
    untimed: int = 0  # samples whose timestamps could not be true
    transient: bool = False  # taken at a higher clock than the device holds

    @property
    def reference_ns(self) -> float:
        return max(self.references_ns, default=0.0)

    @property
    def lasting_reference_ns(self) -> float:
        """A clock holds each of its steps for long, so one slow reference shows only jitter."""
        return median_low([each for each in self.references_ns if each] or [0.0])

    @property
    def is_below_noise(self) -> bool:
        return 2 * len(self.below_noise) > len(self.samples)

    def is_interrupted(self, wanted: int) -> bool:
        """Whether too few samples are known to have run undisturbed."""
        times = (
            [each.ns_per_iteration for each in undisturbed(self.samples)] if self.samples else []
        )
        return len(times) < min(wanted, BRIEF_SAMPLES) or max(times) > DISAGREEMENT * min(times)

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
    def __init__(self, gpu: Gpu, governor: Governor, job: Job, effort: float) -> None:
        self._gpu, self._governor = gpu, governor
        self.job, self._effort = job, effort
        self._max_ns = gpu.target.max_dispatch_ms * 1e6
        self._aim_ns = min(AIM_NS, self._max_ns / 2)
        self._sliced = governor.sharing > 1 and governor.stopwatch.timer == "gpu"
        if self._sliced and job.iterations is None:
            self._aim_ns = min(self._aim_ns, SLICE_NS / 2)
        self._part = 1  # the most iterations in one dispatch
        self._iterations = 1  # in one sample
        self._sample_ns = 1.0
        self._trial_ns = 0.0  # from which `_sample_ns` was foretold
        self._untimed = False  # the timestamps kept missing a long dispatch of this very job

    def calibrate_and_take(self) -> Turns[Take]:
        take = yield from self._calibrated_take()
        return (yield from self._calibrated_take()) if self._is_undersized(take) else take

    def _is_undersized(self, take: Take) -> bool:
        """An interrupted trial ends calibration early. All later rounds would keep its short
        samples, and agree on a time with too much of a dispatch's fixed cost in it."""
        job = self.job
        could_grow = job.looped and job.iterations is None and self._iterations < job.max_iterations
        # A difference cancels that cost, and a CPU's trials are interrupted all the time.
        if not could_grow or job.differential or self._gpu.info.is_software:
            return False
        times_ns = [each.time_ns for each in take.samples]
        # The forecast scales a long start too, but more iterations never take less than the trial.
        least_ns = min(self._sample_ns / UNDERSIZED_RATIO, self._trial_ns)
        return bool(times_ns) and median_low(times_ns) < least_ns

    def _calibrated_take(self) -> Turns[Take]:
        yield from self._find_iterations()
        # Each part waits for a slice of its own, which only a short sample can afford.
        if self._sliced and SLICE_NS < self._sample_ns <= AIM_NS and not self.job.differential:
            fits = self._iterations * SLICE_NS / 2 / self._sample_ns
            self._part = min(self._part, _round_down(fits))
        return (yield from self.take())

    def _find_iterations(self) -> Turns[None]:
        job, self._untimed = self.job, False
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
                yield from self._unproved([1])
            fits = target_ns / known_ns if known_ns else ceiling
            self._part = ceiling if fits >= ceiling else _round_down(fits)
            self._iterations, self._sample_ns = total, total * (known_ns or worst_ns or 0)
            return
        count, (time_ns, room) = 1, (yield from self._least_work())
        # A dispatch's fixed cost makes `fits` too low, never too high. A difference must still
        # reach its least iterations behind a long start, such as warming a cache.
        starts_slowly = job.differential and 4 * time_ns > self._aim_ns
        first_ns, start_ns = time_ns, 0.0
        if starts_slowly and job.min_iterations > 1:
            start_ns, _ = yield from self._trial([0], time_ns)
        while True:
            looping_ns = max(time_ns - start_ns, time_ns / MAX_START_SHARE)
            wished = min(job.min_iterations, count * self._aim_ns / looping_ns)
            fits = min(ceiling, count * room, max(wished, count * target_ns / time_ns))
            if fits < 2 * count or (fits == ceiling and ceiling <= MAX_GROWTH * count):
                break
            if self._joins and time_ns >= LOOP_DOMINATES * first_ns and fits <= MAX_LEAP * count:
                each_ns = (time_ns - first_ns) / (count - 1)
                fits = min(ceiling, count * room, max(fits, (target_ns - first_ns) / each_ns))
                count, time_ns = int(fits), first_ns + int(fits) * each_ns
                break
            grown = min(ceiling, _round_down(min(fits, MAX_GROWTH * count)))
            count, (time_ns, room) = (
                grown,
                (yield from self._trial([grown], time_ns * grown / count)),
            )
        self._part = ceiling if fits == ceiling else _round_down(fits)
        if job.differential:
            self._part = max(2, self._part // 2 * 2)
        self._iterations = total if total and not job.differential else self._part
        self._sample_ns, self._trial_ns = time_ns * self._iterations / count, time_ns

    def _least_work(self) -> Turns[tuple[float, float]]:
        """The trial of one iteration, if the limit allows the least sample."""
        job = self.job
        for attempt in range(TRIES):
            # The first dispatch is not timed where a driver may compile in it.
            time_ns, room = yield from self._trial([1] if attempt or self._joins else [1, 1])
            least_ns = 2 * time_ns if job.differential else time_ns
            if time_ns <= self._max_ns < least_ns:  # a second iteration need not start again
                least_ns -= (yield from self._trial([0]))[0]
            if least_ns <= self._max_ns:
                return time_ns, room
            if attempt and not self._gpu.info.is_software:  # whose threads may have been stalled
                break
        raise MeasurementError(
            f"the least work that {job.name} can do takes {least_ns / 1e6:,.1f} ms; "
            f"ask for less, or raise --max-dispatch-ms from {self._max_ns / 1e6:g}"
        )

    def take(self) -> Turns[Take]:
        """Sample until the median is steady or time is up."""
        job, take = self.job, Take()
        if self._untimed:
            return take
        is_brief = self._effort < 1 or job.differential
        wanted = min(job.min_samples, BRIEF_SAMPLES) if is_brief else job.min_samples
        left_seconds = job.max_seconds * self._effort * self._brevity
        if self._effort < 1 and self._joins:
            wanted, left_seconds = min(wanted, QUICK_SAMPLES), 0.0
        if self._sample_ns * wanted > 2e9:  # a sample of seconds has averaged itself
            wanted = max(1, int(2e9 / self._sample_ns))
        count, done = wanted, 0
        for batch in range(MAX_SAMPLES):
            seconds = yield from self._batch(count, take)
            done, left_seconds = done + count, left_seconds - seconds
            if is_steady(take.samples) or self._is_throttled(take) or done >= MAX_SAMPLES:
                break
            if left_seconds <= 0 and not (batch < EXTRA_BATCHES and self._doubts(take, wanted)):
                break
            # Each batch is a round trip, so they grow. It takes two samples to outvote one.
            affordable = int(left_seconds / max(seconds, 1e-6) * count)
            count = max(wanted, 2, min(2 * done, affordable, MAX_SAMPLES - done))
        return take

    def _doubts(self, take: Take, wanted: int) -> bool:
        """Whether to replace samples that may have been interrupted."""
        if self._gpu.info.is_software:  # a CPU's threads are interrupted all the time
            return False
        if wanted > 1:
            return take.is_interrupted(wanted)
        # Only more samples tell an interruption from a slow allocation.
        known_ns = self.job.known_ns_per_iteration
        if not known_ns or len(take.samples) != 1 or self.job.holds_load:
            return False
        is_brief = known_ns * self._iterations <= AIM_NS  # or an interruption adds little
        return is_brief and take.samples[0].ns_per_iteration > LONE_SLOWDOWN * known_ns

    @property
    def _joins(self) -> bool:
        """Whether its dispatches share a submission. Beside another program each needs a slice."""
        return self._governor.reference.joins and self.job.looped and not self._sliced

    @property
    def _setup(self) -> Sequence[Step]:
        setup = self.job.setup
        return self._governor.setup_times.announced(setup) if self._joins else setup

    def _is_throttled(self, take: Take) -> bool:
        return self._governor.is_throttled(take.reference_ns)

    def _target_ns(self) -> float:
        stretch = HOST_TIMER_STRETCH if self._governor.stopwatch.timer == "host" else 1
        # A shorter dispatch reads lower, as its fixed cost counts for more: only for a budget.
        effort = 1.0 if self.job.wants_best_clock else min(1.0, self._effort / QUICK_EFFORT)
        wished_ns = self.job.target_ms * 1e6 * stretch * effort * self._brevity
        return min(self._aim_ns, wished_ns)

    @property
    def _brevity(self) -> float:
        """A difference cancels the fixed cost, so it need only be long against that's jitter."""
        if not (self._joins and self.job.differential):
            return 1.0
        enough_ns = max(LEAST_DIFFERENCE_NS, FIXED_COSTS * self._governor.reference.fixed_ns)
        return min(1.0, enough_ns / self.job.target_ms / 1e6)

    def _trial(
        self, counts: Sequence[int], expected_ns: float | None = None
    ) -> Turns[tuple[float, float]]:
        """The last dispatch's time, and how much it could grow if only the host's were true."""
        for _ in range(TRIES):
            ran = yield from self._unproved(counts, expected_ns)
            time_ns = ran.time_ns or ran.host_ns
            most_ns = max(time_ns, ran.host_ns - self._governor.stopwatch.least_wait_ns)
            # A host that stalled for a moment must not end the calibration early.
            if ran.time_ns and most_ns - time_ns < self._max_ns / 16:
                break
            counts, expected_ns = counts[-1:], None
        self._untimed |= not ran.time_ns and AIM_NS < ran.host_ns <= self._max_ns
        return time_ns, self._max_ns / 2 / most_ns

    def _unproved(self, counts: Sequence[int], expected_ns: float | None = None) -> Turns[_Ran]:
        """The last of these dispatches. Its time is never reported, so it needs no proof."""
        job, steps = self.job, list[Step]()
        for count in counts:
            steps += job.check.before() if job.check.per_sample else ()
            steps.append(
                expecting(job.with_iterations(count), expected_ns if self._joins else None)
            )
        answer = yield Turn(self._setup, steps)
        return self._timed(answer.results[-1:], ())

    def _batch(self, count: int, take: Take) -> Turns[float]:
        """Returns the seconds that it cost."""
        whole, rest = divmod(self._iterations, self._part)
        parts = [self._part] * whole + [rest] * (rest > 0)
        base = max(1, self._part // BASE_SHARE) if self.job.differential else 0
        pattern = [[base], parts] if base else [parts]
        # Caches hold another kernel's code and data at first, and a difference would magnify that.
        lead_in = pattern[:1] if self._joins and (base or self.job.leads_in) else []
        ran, answer = yield from self._run(lead_in + pattern * count)
        take.references_ns += answer.references_ns
        take.longest_dispatch_ns = max(take.longest_dispatch_ns, *(each.longest_ns for each in ran))
        take.wait_ns = median(each.wait_ns for each in ran)
        take.observed += [each.observed for each in ran if each.observed]
        for index in range(len(lead_in) + len(pattern) - 1, len(ran), len(pattern)):
            full = ran[index]
            base_ns = ran[index - 1].time_ns if base else self._submitting_ns(full, len(parts))
            if full.time_ns is None or base_ns is None:
                take.untimed += 1
            elif full.time_ns > base_ns:
                sample = Sample(self._iterations, full.time_ns, base, base_ns, full.host_ns)
                take.samples.append(sample)
            else:
                take.below_noise.append(
                    Sample(self._iterations, full.time_ns, host_ns=full.host_ns)
                )
        return answer.seconds

    def _submitting_ns(self, ran: _Ran, dispatches: int) -> float:
        """What the host's clock saw besides the work. A dispatch that is the subject keeps it."""
        is_rate = self.job.looped or type(self.job.step) is Copy
        if self._governor.stopwatch.timer != "host" or not is_rate:
            return 0.0
        cost_ns = dispatches * self._governor.reference.fixed_ns
        return min(cost_ns, MAX_SUBMISSION_SHARE * ran.host_ns)

    def _run(self, samples: Sequence[Sequence[int]]) -> Turns[tuple[list[_Ran], Answer]]:
        """Dispatch each sample's parts, and judge the proof."""
        job, check = self.job, self.job.check
        judged = [[sample] for sample in samples] if check.per_sample else [list(samples)]
        before, after = check.before(), check.after()
        part_ns = None
        if self._joins:
            part_ns = max(self._sample_ns * self._part / self._iterations, job.known_dispatch_ns)
            before, after = brief(before), brief(after)
        steps: list[Step] = []
        made: dict[tuple[int, int], Step] = {}  # the same object is encoded only once
        for group in judged:
            steps += before
            for parts in group:
                done = 0
                for part in parts:
                    if (part, done) not in made:
                        made[part, done] = expecting(job.with_iterations(part, done), part_ns)
                    steps.append(made[part, done])
                    done += part
            steps += after
        answer = yield Turn(self._setup, steps, referenced=True)
        results, position, ran = answer.results, 0, []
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
        return ran, answer

    def _timed(self, results: Sequence[Result], observed: tuple[int, ...]) -> _Ran:
        timings = [each for each in results if isinstance(each, Timing)]
        times = [ns for each in timings if (ns := self._governor.stopwatch.read(each))]
        time_ns = sum(times) if len(times) == len(results) else None
        host_ns = sum(each.host_ns for each in timings)
        wait_ns = (host_ns - time_ns) / len(times) if time_ns else 0.0
        return _Ran(time_ns, max(host_ns, 1), max(times, default=0.0), wait_ns, observed)
