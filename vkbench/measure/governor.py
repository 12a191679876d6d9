"""Brings the GPU to a steady clock, notices when it leaves it, and tries to bring it back.

All of it goes by the time of a short reference kernel that fills the chip.
"""

import time
from collections.abc import Callable, Sequence
from statistics import median

from vkbench.device.gpu import EngineChangedError, Gpu
from vkbench.device.steps import Engine, Step, Timing
from vkbench.errors import MeasurementError, ProofError
from vkbench.measure.busy import busy_job
from vkbench.measure.job import MAX_LOOP_TURNS, Job
from vkbench.measure.stopwatch import Stopwatch
from vkbench.notices import Notice

GROUP_SIZE = 128  # every device allows it
REFERENCE_NS = 200_000  # long against a dispatch's overhead, short against a measurement
LOAD_NS = 6_000_000  # longer than the time slice of a shared GPU
STEADY_SECONDS = 0.3  # a rising clock holds each of its steps for 0.2 s
MAX_WARM_SECONDS = 3.0
MIN_TOLERANCE = 0.05  # a sag smaller than this moves no edge
DIP_TOLERANCE = 0.006  # less than one step of a clock, more than a steady reference's jitter
DIP_SECONDS = 3.0  # Hopper's clock dips by 2 to 5% now and then, for a little over 2 s
SHARED_RATIO = 1.3  # long dispatches this much slower than short ones are being interrupted
RECOVER_SECONDS = 1.2  # an idle GPU is back at full clock in 0.8 s
COOL_SECONDS = 3.0
MAX_COOL_SECONDS = 45.0  # in one run
MAX_GROUPS = 16384


class Governor:
    """One for each engine, since each has its own timestamps and overhead."""

    def __init__(self, gpu: Gpu, engine: Engine, sleep: Callable[[float], None] = time.sleep):
        self._gpu, self._engine, self._sleep = gpu, engine, sleep
        self.stopwatch = Stopwatch(gpu.info)
        self.busy_threads = GROUP_SIZE
        self.tolerance = MIN_TOLERANCE
        self.sharing = 1.0  # how much another program stretches a long dispatch
        self.last_reference = (0.0, 0.0)  # when the sampler took it, and its time in ns
        self._job = busy_job(GROUP_SIZE, 1)
        self._iterations = 1
        self._load_iterations = 1
        self._best_ns = 0.0  # the reference at the best steady clock of the run
        self._expected_ns = 0.0  # and at the start of this experiment
        self._given_up = False
        self._cooled_seconds = 0.0
        self._dips_pass = gpu.info.kind == "discrete"  # other devices share a CPU's power and heat

    def warm_up(self) -> None:
        if self.stopwatch.timer == "host":
            self._use_host_clock("it has no timestamps")
        self._size_grid()
        began = last_gain = time.monotonic()
        fastest = float("inf")
        while (now := time.monotonic()) - began < MAX_WARM_SECONDS:
            if (rate := self._load()) < 0.98 * fastest:
                fastest, last_gain = rate, now
            elif now - last_gain > STEADY_SECONDS:
                break
        self.check_timestamps()
        self._size_grid()
        self.start_afresh()

    def start_afresh(self) -> None:
        """Take the present clock as the one to hold, after trying for the best one seen."""
        self._given_up = False
        times = self._references(9)
        if self._best_ns and median(times) > self._best_ns * (1 + self.tolerance):
            self._expected_ns = self._best_ns
            self.recover()
            self._given_up = False
            times = self._references(9)
        self._expected_ns = median(times)
        scatter = median(abs(each / self._expected_ns - 1) for each in times)
        self.tolerance = max(MIN_TOLERANCE, 6 * scatter, 0.5 * self._gpu.info.is_software)
        if self._best_ns > self._expected_ns * (1 + 2 * self.tolerance):
            seen = f"The GPU became {self._best_ns / self._expected_ns - 1:.0%} faster in mid-run."
            cause = "Earlier figures were taken at a lower clock, or while it was shared."
            self._gpu.notices.add(Notice("clock-rose", seen, cause, "Measure again."))
        self._best_ns = min(self._best_ns or self._expected_ns, self._expected_ns)
        self._look_for_sharing(min(times))

    def reference(self) -> Step:
        return self._job.with_iterations(self._iterations)

    def slowdown(self, reference_ns: float) -> float:
        return max(1.0, reference_ns / self._best_ns, self.sharing)

    def sagged(self, reference_ns: float) -> bool:
        return reference_ns > self._expected_ns * (1 + self.tolerance)

    def dipped(self, reference_ns: float) -> bool:
        return self._dips_pass and reference_ns > self._best_ns * (1 + DIP_TOLERANCE)

    def wait_out_dip(self) -> bool:
        """Under load. A dip that stays is the device's own pace, and is not waited for again."""
        deadline = time.monotonic() + DIP_SECONDS
        while self.dipped(median(self._references(3))):
            self._dips_pass = time.monotonic() < deadline
            self._load()
        return self._dips_pass

    def recover(self) -> bool:
        """Try for the expected clock: by load if the GPU dozed, by a pause if it is hot."""
        software = self._gpu.info.is_software
        while not self._given_up:
            deadline = time.monotonic() + (0.05 if software else RECOVER_SECONDS)
            while time.monotonic() < deadline:
                if not self.sagged(median(self._references(3))):
                    return True
                self._load()
            if software or self._cooled_seconds >= MAX_COOL_SECONDS:
                break
            seen = "The GPU slowed down under load, so vkbench pauses to let it cool."
            self._gpu.notices.add(Notice("throttling", seen))
            self._sleep(COOL_SECONDS)
            self._cooled_seconds += COOL_SECONDS
        self._given_up = not software
        return False

    def check_timestamps(self) -> None:
        """Leave Kompute, or else the timestamps, if they keep disagreeing with the host."""
        for _ in range(3):
            timings = self._run(self._job, [self._iterations] * 5 + [self._load_iterations] * 3)
            fault = self.stopwatch.fault(timings[:5], timings[5:])
            if fault is None:
                return
        if self._engine == "kompute" and self._gpu.give_up_kompute(str(fault)):
            raise EngineChangedError(fault)
        self._use_host_clock(str(fault))
        if self._best_ns:
            self._best_ns = 0.0
            self._size_grid()
            self.start_afresh()

    def _use_host_clock(self, why: str) -> None:
        self.stopwatch.timer = "host"
        seen = "Times come from the host's clock and include the cost of submitting."
        self._gpu.notices.add(Notice("host-timing", seen, f"The device cannot time itself: {why}."))

    def _size_grid(self) -> None:
        """Find how many workgroups fill the chip, and the iterations for reference and load."""
        # The host's clock sees submission too, which only a longer dispatch outweighs.
        target_ns = REFERENCE_NS * (10 if self.stopwatch.timer == "host" else 1)
        alone = busy_job(GROUP_SIZE, 1)
        iterations, alone_ns = self._calibrate(alone, target_ns)
        groups, full_ns = 1, alone_ns
        while full_ns < 3 * alone_ns and groups < MAX_GROUPS:
            groups *= 8 if full_ns < 1.5 * alone_ns else 2
            full_ns = min(self._times(busy_job(GROUP_SIZE, groups), [iterations] * 3))
        self.busy_threads = GROUP_SIZE * max(1, round(groups * alone_ns / full_ns))
        self._job = busy_job(GROUP_SIZE, groups)
        self._iterations = max(1, round(iterations * target_ns / full_ns))
        load_ns = min(LOAD_NS, self._gpu.target.max_dispatch_ms * 5e5)
        self._load_iterations = min(MAX_LOOP_TURNS, max(1, round(iterations * load_ns / full_ns)))

    def _calibrate(self, job: Job, target_ns: float) -> tuple[int, float]:
        iterations = 1
        while True:
            time_ns = min(self._times(job, [iterations] * 3))
            if time_ns >= 0.6 * target_ns or iterations >= MAX_LOOP_TURNS:
                return iterations, time_ns
            growth = min(64, max(2, target_ns / time_ns))
            iterations = min(MAX_LOOP_TURNS, int(iterations * growth))

    def _look_for_sharing(self, reference_ns: float) -> None:
        ratio = self._load() / (reference_ns / self._iterations)
        if ratio > SHARED_RATIO:
            ratio = min(ratio, self._load() / (reference_ns / self._iterations))
        shared = ratio > SHARED_RATIO + self.tolerance
        self.sharing = ratio if shared else 1.0
        if shared:
            seen = f"Long dispatches run {ratio:.1f} times slower than short ones predict."
            cause = "Another program is using the device; intervals are widened."
            self._gpu.notices.add(Notice("busy", seen, cause, "Close it and measure again."))

    def _load(self) -> float:
        """Full load for a moment; returns the time of an iteration."""
        return median(self._times(self._job, [self._load_iterations] * 3)) / self._load_iterations

    def _references(self, count: int) -> list[float]:
        return self._times(self._job, [self._iterations] * count)

    def _times(self, job: Job, counts: Sequence[int]) -> list[float]:
        return [self.stopwatch.read(each) or each.host_ns for each in self._run(job, counts)]

    def _run(self, job: Job, counts: Sequence[int]) -> list[Timing]:
        before = job.check.before()
        steps = [*before, *map(job.with_iterations, counts), *job.check.after()]
        results = self._gpu.run(steps, self._engine)[len(before) :]
        reads = [each for each in results if isinstance(each, bytes)]
        if job.check.judge(counts, reads).errors:
            if self._engine == "kompute" and self._gpu.give_up_kompute(
                "a kernel's result is wrong"
            ):
                raise EngineChangedError("the reference kernel's result is wrong")
            raise ProofError("the reference kernel did not do the work it was asked for")
        timings = [each for each in results[: len(counts)] if isinstance(each, Timing)]
        if len(timings) != len(counts):
            raise MeasurementError("the worker returned no time for a dispatch")
        return timings
