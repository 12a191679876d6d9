"""Samples a device's counters and sensors while work runs on it."""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from statistics import fmean

from vkbench.device.drivers.opening import may_have_counters
from vkbench.device.drivers.source import Figures
from vkbench.device.drivers.tallying import Tallying
from vkbench.device.gpu import Gpu
from vkbench.device.nvml import Nvml, UnreadableError, Window
from vkbench.device.readings import ALL_COUNTERS, Counters, SensorReading
from vkbench.device.sensors import open_sensors
from vkbench.device.timeline import Timeline, written_at_the_end
from vkbench.model.errors import UsageError, VkbenchError
from vkbench.model.target import Target

POLL_SECONDS = 0.12  # just over the counters' own refresh
MIN_TALLY_SECONDS = 0.1  # a driver's sample interrupts the GPU, and crosses the link


class Recorder:
    """Reads every source that the device has. One that fails is listed, and the rest go on."""

    def __init__(self, gpu: Gpu, processes: Sequence[int] | None = None) -> None:
        """`processes` do the work, if not the GPU's own workers; only DRM tells them apart."""
        self._sysfs = open_sensors(gpu)
        self._sources = self._sysfs.sources
        self._unavailable = dict(self._sysfs.unavailable)
        self._sensed: list[SensorReading] = []
        self._counted: list[SensorReading] = []
        self._nvml: Nvml | None = None
        self._whole: Window | None = None
        self._latest: Window | None = None
        self._sysfs_lost = False
        self._driver = Tallying(gpu, processes) if may_have_counters(gpu.info) else None
        self.start_s = self._tallied_s = time.perf_counter()
        if not self._driver:
            with self._listing_failure():
                self._nvml = Nvml(gpu.info, remote=gpu.target.is_remote)

    @property
    def has_sources(self) -> bool:
        return bool(self._nvml) or self.asks_the_worker

    @property
    def asks_the_worker(self) -> bool:
        """If it does, no other thread may use the GPU while it reads."""
        return bool(self._sysfs.files or (self._driver and self._driver.source))

    def start(self) -> None:
        if self._nvml:
            with self._listing_failure():
                self._latest = self._nvml.open_window()
                self._whole = self._nvml.open_window()
        if self._driver:
            self._driver.start()
        self.start_s = self._tallied_s = time.perf_counter()

    def poll(self) -> None:
        values = self._read_sysfs()
        if self._nvml:
            values |= self._keep(*self._nvml.read_sensors(), "NVML")
        if values:
            self._sensed.append(SensorReading(time.perf_counter() - self.start_s, values))
        if self._latest and self._latest.is_ripe:
            began_s = max(0.0, self._latest.start_s - self.start_s)
            with contextlib.suppress(UnreadableError):  # `finish` meets the same, and lists it
                self._counted.append(SensorReading(began_s, self._latest.advance()[0]))
        if self._driver and time.perf_counter() - self._tallied_s >= MIN_TALLY_SECONDS:
            began_s, found = self._tallied_s - self.start_s, self._driver.advance()
            self._tallied_s = time.perf_counter()
            if values := found.units | found.derived:
                self._counted.append(SensorReading(began_s, values))

    def finish(self) -> Counters:
        seconds, counters = time.perf_counter() - self.start_s, {}
        if self._whole:
            with self._listing_failure():
                counters = self._keep(*self._whole.advance(), "NVML GPM")
        tallied = self._finish_tally()
        counters |= tallied.units
        sensors = {
            name: fmean(each.values[name] for each in self._sensed if name in each.values)
            for name in dict.fromkeys(name for each in self._sensed for name in each.values)
        }
        read = counters | tallied.derived | sensors
        silent = {name: "it gave no value" for name in self._sources if name not in read}
        return Counters(
            self.start_s,
            seconds,
            counters,
            sensors,
            {name: self._sources[name] for name in read},
            {name: why for name, why in (silent | self._unavailable).items() if name not in read},
            tuple(sorted(self._sensed + self._counted, key=lambda each: each.time_s)),
            bool(tallied.units),
            tallied.derived,
        )

    def close(self) -> None:
        if self._nvml:
            self._nvml.close()
        if self._driver:
            self._driver.close()

    def _finish_tally(self) -> Figures:
        if not self._driver:
            return Figures()
        found = self._driver.finish()
        if self._driver.source:
            self._keep(found.units | found.derived, {}, self._driver.source.name)
        if self._driver.fault:
            self._unavailable[ALL_COUNTERS] = self._driver.fault
        return found

    def _read_sysfs(self) -> dict[str, float]:
        try:
            return {} if self._sysfs_lost else self._sysfs.read()
        except VkbenchError as error:
            self._sysfs_lost = True
            self._unavailable |= dict.fromkeys(self._sysfs.sources, str(error))
            return {}

    def _keep(
        self, values: dict[str, float], reasons: dict[str, str], source: str
    ) -> dict[str, float]:
        self._sources |= dict.fromkeys(values, source)
        self._unavailable |= reasons
        return values

    @contextmanager
    def _listing_failure(self) -> Iterator[None]:
        try:
            yield
        except UnreadableError as error:
            self._unavailable[ALL_COUNTERS] = str(error)


class Recording:
    """What `sample_counters` yields. Its `result` is there once the block has ended."""

    def __init__(self) -> None:
        self._result: Counters | None = None

    @property
    def result(self) -> Counters:
        if self._result is None:
            raise UsageError("read the counters' result after the `with` block has ended")
        return self._result


@contextmanager
def in_background(
    gpu: Gpu, deliver: Callable[[Counters], None], processes: Sequence[int] | None = None
) -> Iterator[None]:
    """Poll on a thread. Nothing else may use `gpu` meanwhile, if its worker reads any source."""
    stop = threading.Event()
    with closing(Recorder(gpu, processes)) as recorder:

        def keep_polling() -> None:
            while not stop.wait(POLL_SECONDS):
                recorder.poll()

        recorder.start()
        recorder.poll()
        thread = threading.Thread(target=keep_polling, name="vkbench counters", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
            deliver(recorder.finish())


def open_for_sensing(target: Target) -> Gpu:
    """A worker of its own, which reads files and never opens the device."""
    return Gpu(replace(target, engine="native"))


@contextmanager
def sample_counters(*, target: Target | None = None) -> Iterator[Recording]:
    """Sample a device's counters and sensors around the caller's own GPU work, in any API.

    Wait for the GPU before the block ends, and keep it working for half a second or more.
    Percentages are of the block's whole time, pauses included, unless `of_active_cycles` is set.

    Args:
        target: The device. With its `trace`, the readings are also written as a timeline.
    """
    target, recording = target or Target(), Recording()
    with closing(open_for_sensing(target)) as gpu, contextlib.ExitStack() as stack:
        timeline = Timeline(gpu.info)
        if target.trace is not None:
            stack.enter_context(written_at_the_end(timeline, target.trace))

        def deliver(counters: Counters) -> None:
            recording._result = counters
            timeline.add_counters(counters)

        with in_background(gpu, deliver, [] if target.is_remote else [os.getpid()]):
            yield recording
