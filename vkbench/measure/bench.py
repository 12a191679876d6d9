"""The bench of a real device: retakes what was measured badly, and flags what stays so."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from statistics import median

from vkbench.device.gpu import EngineChangedError, Gpu
from vkbench.device.limits import require_supported
from vkbench.device.steps import Dispatch, Statistics, resources
from vkbench.measure.busy import busy_job
from vkbench.measure.governor import Governor
from vkbench.measure.grouping import group
from vkbench.measure.job import Job
from vkbench.measure.reference import GROUP_SIZE
from vkbench.measure.retakes import Group
from vkbench.measure.retries import RetryBudget
from vkbench.measure.sampler import QUICK_EFFORT, SLICE_NS, Take
from vkbench.measure.verdict_slots import VERDICTS
from vkbench.model.compiled import Compiled
from vkbench.model.device import DeviceInfo
from vkbench.model.errors import (
    AllocationError,
    MeasurementError,
    ProofError,
    UnsupportedError,
    WorkerError,
)
from vkbench.model.notices import Notice, Notices
from vkbench.model.samples import Engine, Measurement
from vkbench.model.target import Target

WORST_STRETCH = 4.0  # a dispatch just longer than its time slice waits out all of another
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
        self.sense_under_load: Callable[[], Mapping[str, float]] = dict  # too dear for every job
        self.rated_clock_mhz: Callable[[], float | None] = lambda: None
        self._sensed: tuple[float, Mapping[str, float]] = (-SENSE_SECONDS, {})
        self._governors: dict[Engine, Governor] = {}
        self._stale: set[Engine] = set()
        self._retries = RetryBudget()
        self._experiment_began: float | None = None
        self._clocks: list[tuple[Governor, float]] = []  # the references of this experiment
        # By the id of the job, since equal jobs are separate rounds.
        self._expected: dict[int, tuple[Job, Engine]] = {}
        self._taken: dict[int, tuple[Job, Measurement | MeasurementError]] = {}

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

    def expect(self, jobs: Sequence[Job]) -> None:
        self._taken, self._expected = {}, {}
        for job in jobs:
            with suppress(UnsupportedError):  # it says so in its turn
                self._expected[id(job)] = job, self._engine_for(job)

    def measure(self, job: Job) -> Measurement:
        _, engine = self._expected.pop(id(job), (job, None))
        engine = engine or self._engine_for(job)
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
        references = [step for each in self._governors.values() for step in each.reference.steps]
        self.gpu.release({VERDICTS, *(each for step in references for each in resources(step))})
        self._stale = set(self._governors)
        self._experiment_began, self._clocks = None, []
        self.expect([])

    def surge_check(self) -> Callable[[], bool]:
        def is_surge(clocks: Sequence[tuple[Governor, float]] = tuple(self._clocks)) -> bool:
            return 2 * sum(governor.is_surge(ns) for governor, ns in clocks) > len(clocks)

        # One that was known to be has widened its own intervals.
        return (lambda: False) if is_surge() else is_surge

    def rise_check(self) -> Callable[[], float]:
        clocks = [(governor, ns) for governor, ns in self._clocks if ns]
        return lambda: median([ns / governor.clocks.usual_ns for governor, ns in clocks] or [1.0])

    @property
    def clock_step_span(self) -> float:
        return max((each.clocks.step_span for each in self._governors.values()), default=0.0)

    def _engine_for(self, job: Job) -> Engine:
        engine = self.gpu.engine_for(job.all_steps)
        return "native" if job.prefers_native and self.gpu.target.engine != "kompute" else engine

    def _governor(self, engine: Engine) -> Governor:
        if engine not in self._governors:
            if not self._governors:
                self._retries.excursion_seconds *= min(1.0, self.effort)
            governor = Governor(self.gpu, engine, self._retries)
            governor.warm_up(next(iter(self._governors.values()), None))
            self._governors[engine] = governor
        elif engine in self._stale:
            self._governors[engine].start_afresh()
        self._stale.discard(engine)
        return self._governors[engine]

    def _measure_or_leave_kompute(self, job: Job) -> Measurement:
        try:
            return self._measure(job, "kompute")
        except EngineChangedError:
            self.expect([])
            return self._measure(job, "native")
        except ProofError as error:
            # If the native engine fails too, it is the kernel or the device, and Kompute stays.
            self.expect([])
            taken = self._measure(job, "native")
            self.gpu.give_up_kompute(f"{error}, though on the native engine it did")
            return taken

    def _measure(self, job: Job, engine: Engine) -> Measurement:
        if id(job) not in self._taken:
            later = [
                each
                for number, (each, its_engine) in self._expected.items()
                if its_engine == engine and number not in self._taken
            ]
            jobs = group(job, later, self.device, self._governor(engine).setup_times)
            try:
                self._measure_group(jobs, engine)
            except (MeasurementError, UnsupportedError) as error:
                if len(jobs) == 1 or isinstance(error, WorkerError):
                    raise
                for each in jobs:  # one at a time, the error falls to the job that causes it
                    self._expected.pop(id(each), None)
                self._measure_group([job], engine)
        _, taken = self._taken.pop(id(job))
        if isinstance(taken, MeasurementError):
            raise taken
        return taken

    def _measure_group(self, jobs: Sequence[Job], engine: Engine) -> None:
        governor = self._governor(engine)
        began, timer, given_up = time.monotonic(), governor.stopwatch.timer, governor.given_up
        together = Group(self.gpu, engine, governor, jobs, self.effort)
        takes, sharing = together.best_takes(self._retries), governor.sharing
        if waits_ns := [each.wait_ns for each in takes if isinstance(each, Take)]:
            governor.watch_queue(waits_ns[-1])
        sharing = max(sharing, governor.sharing)  # it may have begun or ended among these samples
        outcomes = [
            self._measurement(job, each, engine, sharing) if isinstance(each, Take) else each
            for job, each in zip(jobs, takes, strict=True)
        ]
        outdates = together.rose or governor.stopwatch.timer != timer
        if self._experiment_began is None:
            self._experiment_began = began
        changed = sharing == 1 and (outdates or (governor.given_up and not given_up))
        repeat = changed and self._retries.allows_repeat(began - self._experiment_began)
        if outdates:
            self._taken = {}
        for job, taken in zip(jobs, outcomes, strict=True):
            self._taken[id(job)] = job, taken
            if isinstance(taken, Measurement) and (outdates or repeat):
                told = replace(taken, outdates_earlier=outdates, calls_for_repeat=repeat)
                self._taken[id(job)], outdates, repeat = (job, told), False, False

    def _measurement(self, job: Job, take: Take, engine: Engine, sharing: float) -> Measurement:
        governor = self._governors[engine]
        throttled = governor.is_throttled(take.reference_ns) and not job.holds_load
        reference_ns = take.reference_ns if throttled else take.lasting_reference_ns
        slowdown = sharing if job.holds_load else max(governor.slowdown(reference_ns), sharing)
        if sharing > 1 and take.longest_dispatch_ns > SLICE_NS:
            slowdown = max(slowdown, WORST_STRETCH)
        governor.count_point(throttled)
        if throttled:
            seen = "Some points were taken while the device ran slow, and are flagged."
            cause = "It is throttling, or another program is using it."
            self.notices.add(Notice("clock-sag", seen, cause, "Measure again when it is idle."))
        wanders = [each.wander for each in self._governors.values()]
        if job.moves_clock:
            wanders.append(governor.clock_step)
        else:
            wanders.append(governor.surge(take.reference_ns))
            self._clocks.append((governor, take.lasting_reference_ns))
        return Measurement(
            samples=tuple(take.samples or take.below_noise),
            engine=engine,
            timer=governor.stopwatch.timer,
            slowdown=slowdown,
            flagged=throttled or take.is_below_noise or take.transient or sharing > 1,
            observed=tuple(take.observed),
            longest_dispatch_ns=take.longest_dispatch_ns,
            sensors={**self._sensors(), **(self.sense_under_load() if job.holds_load else {})},
            wander=max(wanders),
        )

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
        from vkbench.device.nvml_sensors import NvmlSensors
        from vkbench.device.sensors import open_sensors

        bench = DeviceBench(gpu, open_sensors(gpu).read)
        nvml = stack.enter_context(closing(NvmlSensors(gpu)))
        bench.sense_under_load, bench.rated_clock_mhz = nvml.read, nvml.rated_clock_mhz
        bench.effort = QUICK_EFFORT if quick else 1.0
        yield bench
