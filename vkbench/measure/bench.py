"""The bench of a real device: retakes what was measured badly, and flags what stays so."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager

from vkbench.device.gpu import EngineChangedError, Gpu
from vkbench.device.limits import require_supported
from vkbench.device.steps import Dispatch, Statistics
from vkbench.measure.busy import busy_job
from vkbench.measure.governor import Governor
from vkbench.measure.job import Job
from vkbench.measure.reference import GROUP_SIZE
from vkbench.measure.retries import RetryBudget
from vkbench.measure.sampler import QUICK_EFFORT, SLICE_NS, Sampler, Take
from vkbench.model.compiled import Compiled
from vkbench.model.device import DeviceInfo
from vkbench.model.errors import AllocationError, MeasurementError, ProofError
from vkbench.model.notices import Notice, Notices
from vkbench.model.samples import Engine, Measurement
from vkbench.model.target import Target

MAX_RETAKES = 2
WORST_STRETCH = 4.0  # a dispatch just longer than its time slice waits out all of another
STALE_CALIBRATION = 2.0  # dispatches sized this slow would be too short to hide their start
SENSE_SECONDS = 0.5  # temperature and clock move slowly, and each look is a round trip


def tidy_statistics(statistics: Mapping[str, float]) -> dict[str, float]:
    """A driver is known to set bits above the low 32 of a size, which would read as 64 GiB."""
    return {
        name: value & 0xFFFFFFFF if isinstance(value, int) and "size" in name.casefold() else value
        for name, value in statistics.items()
    }


class DeviceBench:
    def __init__(self, gpu: Gpu, sense: Callable[[], Mapping[str, float]] = dict) -> None:
        self.gpu = gpu
        self.effort = 1.0
        self._sense = sense
        self._sensed: tuple[float, Mapping[str, float]] = (-SENSE_SECONDS, {})
        self._governors: dict[Engine, Governor] = {}
        self._stale: set[Engine] = set()
        self._retries = RetryBudget()
        self._experiment_began: float | None = None

    @property
    def device(self) -> DeviceInfo:
        return self.gpu.info

    @property
    def notices(self) -> Notices:
        return self.gpu.notices

    @property
    def max_dispatch_ms(self) -> float:
        return self.gpu.target.max_dispatch_ms

    def busy_threads(self) -> int:
        try:
            engine = self.gpu.engine_for(busy_job(GROUP_SIZE, 1).all_steps)
            return self._governor(engine).reference.busy_threads
        except EngineChangedError:
            return self._governor("native").reference.busy_threads

    def measure(self, job: Job) -> Measurement:
        engine = self.gpu.engine_for(job.all_steps)
        if job.prefers_native and self.gpu.target.engine != "kompute":
            engine = "native"
        try:
            if engine == "kompute" and self.gpu.target.engine == "auto":
                return self._measure_or_leave_kompute(job)
            return self._measure(job, engine)
        except AllocationError as error:
            seen = f"An allocation failed: {error}."
            cause = "A sweep that can do with less memory shrinks."
            self.notices.add(Notice("allocation-failed", seen, cause))
            raise

    def statistics(self, dispatch: Dispatch) -> dict[str, float]:
        return tidy_statistics(self.compiled(dispatch).statistics)

    def compiled(self, dispatch: Dispatch) -> Compiled:
        forced = self.gpu.target.engine == "kompute"
        if forced or "pipelineExecutableInfo" not in self.device.features:
            return Compiled()
        require_supported([dispatch], self.device)
        (listed,) = self.gpu.run([Statistics(dispatch)], "native")
        return Compiled.from_json(listed if isinstance(listed, list) else [])

    def start_afresh(self) -> None:
        self.gpu.release()
        self._stale = set(self._governors)
        self._experiment_began = None

    def _governor(self, engine: Engine) -> Governor:
        if engine not in self._governors:
            governor = Governor(self.gpu, engine, self._retries)
            governor.warm_up()
            self._governors[engine] = governor
        elif engine in self._stale:
            self._governors[engine].start_afresh()
        self._stale.discard(engine)
        return self._governors[engine]

    def _measure_or_leave_kompute(self, job: Job) -> Measurement:
        try:
            return self._measure(job, "kompute")
        except EngineChangedError:
            return self._measure(job, "native")
        except ProofError as error:
            # If the native engine fails too, it is the kernel or the device, and Kompute stays.
            taken = self._measure(job, "native")
            self.gpu.give_up_kompute(f"{error}, though on the native engine it did")
            return taken

    def _measure(self, job: Job, engine: Engine) -> Measurement:
        governor = self._governor(engine)
        began, timer, given_up = time.monotonic(), governor.stopwatch.timer, governor.given_up
        sampler = Sampler(self.gpu, engine, governor, job, self.effort)
        first, rose = self._first_take(job, sampler, governor)
        best = self._best_take(first, job, sampler, governor)
        slowdown, sharing = governor.slowdown(best.reference_ns), governor.sharing
        governor.watch_queue(best.wait_ns)
        sharing = max(sharing, governor.sharing)  # it may have begun or ended among these samples
        if sharing > 1 and best.longest_dispatch_ns > SLICE_NS:
            slowdown = max(slowdown, WORST_STRETCH)
        throttled = governor.is_throttled(best.reference_ns)
        governor.count_point(throttled)
        if throttled:
            seen = "Some points were taken while the device ran slow, and are flagged."
            cause = "It is throttling, or another program is using it."
            self.notices.add(Notice("clock-sag", seen, cause, "Measure again when it is idle."))
        outdates = rose or governor.stopwatch.timer != timer
        changed = outdates or (governor.given_up and not given_up)
        if self._experiment_began is None:
            self._experiment_began = began
        repeat = (
            changed and sharing == 1 and self._retries.allows_repeat(began - self._experiment_began)
        )
        return Measurement(
            samples=tuple(best.samples or best.below_noise),
            engine=engine,
            timer=governor.stopwatch.timer,
            slowdown=max(slowdown, sharing),
            flagged=throttled or best.is_below_noise or best.transient or sharing > 1,
            observed=tuple(best.observed),
            longest_dispatch_ns=best.longest_dispatch_ns,
            sensors=self._sensors(),
            outdates_earlier=outdates,
            calls_for_repeat=repeat,
            wander=max(each.wander for each in self._governors.values()),
        )

    def _first_take(self, job: Job, sampler: Sampler, governor: Governor) -> tuple[Take, bool]:
        """A take whose times can be true, and whether the clock has risen."""
        for attempt in range(1 + MAX_RETAKES):
            sampler.calibrate()
            take, timer = sampler.take(), governor.stopwatch.timer
            if not take.is_timed:
                governor.check_timestamps()
            elif not governor.is_too_fast(take.reference_ns):
                return take, False
            elif governor.follow_rise():
                return take, True
            elif governor.stopwatch.timer == timer and attempt == MAX_RETAKES:
                take.transient = True  # faster for a moment only, again and again
                return take, False
        raise MeasurementError(f"no dispatch of {job.name} gave a time that can be true")

    def _best_take(self, first: Take, job: Job, sampler: Sampler, governor: Governor) -> Take:
        takes = [first]
        for _ in range(MAX_RETAKES):
            reference_ns = takes[-1].reference_ns
            steady = not (governor.is_throttled(reference_ns) or takes[-1].is_below_noise)
            strayed = steady and job.wants_best_clock and governor.excursion(reference_ns)
            restore = governor.wait_out_excursion if strayed else governor.recover
            if (steady and not strayed) or self._retries.is_spent or not restore():
                break
            with self._retries.spending():
                if job.iterations is None and governor.slowdown(reference_ns) > STALE_CALIBRATION:
                    sampler.calibrate()
                take = sampler.take()
            if take.is_timed and not governor.is_too_fast(take.reference_ns):
                takes.append(take)
        return min(takes, key=lambda it: (it.is_below_noise, governor.deviation(it.reference_ns)))

    def _sensors(self) -> Mapping[str, float]:
        if time.monotonic() - self._sensed[0] >= SENSE_SECONDS:
            self._sensed = (time.monotonic(), self._sense())
        return self._sensed[1]


@contextmanager
def open_bench(target: Target | None = None, *, quick: bool = False) -> Iterator[DeviceBench]:
    """Describe and pick the device. No GPU work is done until the first measurement."""
    target = target or Target()
    with ExitStack() as stack:
        gpu = stack.enter_context(closing(Gpu(target)))
        if target.trace is not None:
            from vkbench.device.trace import tracing

            stack.enter_context(tracing(gpu, target.trace))
        from vkbench.device.sensors import open_sensors

        bench = DeviceBench(gpu, open_sensors(gpu).read)
        bench.effort = QUICK_EFFORT if quick else 1.0
        yield bench
