"""The bench of a real device: retakes what was measured badly, and flags what stays so."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager

from vkbench.device.gpu import EngineChangedError, Gpu
from vkbench.device.info import DeviceInfo
from vkbench.device.steps import Dispatch, Engine, Statistics
from vkbench.errors import MeasurementError
from vkbench.measure.busy import busy_job
from vkbench.measure.governor import GROUP_SIZE, Governor
from vkbench.measure.job import Job, Measurement
from vkbench.measure.sampler import Sampler, Take
from vkbench.notices import Notice, Notices
from vkbench.target import Target

MAX_RETAKES = 2
SENSE_SECONDS = 0.5  # temperature and clock move slowly, and each look is a round trip
QUICK_EFFORT = 0.3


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

    @property
    def device(self) -> DeviceInfo:
        return self.gpu.info

    @property
    def notices(self) -> Notices:
        return self.gpu.notices

    def busy_threads(self) -> int:
        try:
            engine = self.gpu.engine_for(busy_job(GROUP_SIZE, 1).all_steps)
            return self._governor(engine).busy_threads
        except EngineChangedError:
            return self._governor("native").busy_threads

    def measure(self, job: Job) -> Measurement:
        try:
            engine = self.gpu.engine_for(job.all_steps)
            if job.prefers_native and self.gpu.target.engine != "kompute":
                engine = "native"
            return self._measure(job, engine)
        except EngineChangedError:
            return self._measure(job, "native")

    def statistics(self, dispatch: Dispatch) -> dict[str, float]:
        forced = self.gpu.target.engine == "kompute"
        if forced or "pipelineExecutableInfo" not in self.device.features:
            return {}
        (listed,) = self.gpu.run([Statistics(dispatch)], "native")
        said = {each["name"]: each["value"] for each in listed} if isinstance(listed, list) else {}
        return tidy_statistics(said)

    def start_afresh(self) -> None:
        self.gpu.release()
        self._stale = set(self._governors)

    def _governor(self, engine: Engine) -> Governor:
        if engine not in self._governors:
            governor = Governor(self.gpu, engine)
            governor.warm_up()
            self._governors[engine] = governor
        elif engine in self._stale:
            self._governors[engine].start_afresh()
        self._stale.discard(engine)
        return self._governors[engine]

    def _measure(self, job: Job, engine: Engine) -> Measurement:
        governor = self._governor(engine)
        sampler = Sampler(self.gpu, engine, governor, job, self.effort)
        sampler.calibrate()
        takes: list[Take] = []
        for attempt in range(1 + MAX_RETAKES):
            take = sampler.take()
            if take.untimed > len(take.samples) + len(take.drowned) or not take.reference_ns:
                governor.check_timestamps()
                takes.clear()  # they may be on another clock than what follows
            else:
                takes.append(take)
                steady = not (governor.sagged(take.reference_ns) or take.is_drowned)
                dipped = steady and job.wants_best_clock and governor.dipped(take.reference_ns)
                restore = governor.wait_out_dip if dipped else governor.recover
                if (steady and not dipped) or attempt == MAX_RETAKES or not restore():
                    break
        if not takes:
            raise MeasurementError(f"no dispatch of {job.name} gave a time that can be true")
        best = min(takes, key=lambda take: (take.is_drowned, take.reference_ns))
        sagged = governor.sagged(best.reference_ns)
        if sagged:
            seen = "Some points were taken while the device ran slow, and are flagged."
            cause = "It is throttling, or another program is using it."
            self.notices.add(Notice("clock-sag", seen, cause, "Measure again when it is idle."))
        return Measurement(
            samples=tuple(best.samples or best.drowned),
            engine=engine,
            timer=governor.stopwatch.timer,
            slowdown=governor.slowdown(best.reference_ns),
            flagged=sagged or best.is_drowned or governor.sharing > 1,
            observed=tuple(best.observed),
            longest_dispatch_ns=best.longest_dispatch_ns,
            sensors=self._sensors(),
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
            from vkbench.profiling.trace import tracing

            stack.enter_context(tracing(gpu, target.trace))
        from vkbench.device.sensors import open_sensors

        bench = DeviceBench(gpu, open_sensors(gpu).read)
        bench.effort = QUICK_EFFORT if quick else 1.0
        yield bench
