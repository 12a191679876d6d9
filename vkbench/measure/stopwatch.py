"""Turns a worker's raw timings into durations, trusting timestamps only as far as they agree
with the host's clock."""

from collections.abc import Sequence

from vkbench.device.info import DeviceInfo
from vkbench.device.steps import Timing
from vkbench.measure.job import Timer

# The two clocks come from different crystals, and a tick can be a microsecond long.
_CLOCK_SLACK = 1.02
_TICK_SLACK_NS = 2_000
# Between a short and a long dispatch the host's overhead cancels, so the clocks must agree.
_MIN_AGREEMENT = 0.7


class Stopwatch:
    def __init__(self, device: DeviceInfo) -> None:
        self.timer: Timer = "gpu" if device.timestamp_bits else "host"
        self._mask = (1 << device.timestamp_bits) - 1
        self._period_ns = device.timestamp_period_ns
        self._last_start: int | None = None

    def read(self, timing: Timing) -> float | None:
        """The step's time in nanoseconds, or None if its timestamps cannot be true."""
        if self.timer == "host":
            return float(max(timing.host_ns, 1))
        stale, self._last_start = timing.start_ticks == self._last_start, timing.start_ticks
        # Masking the difference gives the right time across a wrap, and a huge one going backwards.
        gpu_ns = ((timing.end_ticks - timing.start_ticks) & self._mask) * self._period_ns
        possible = 0 < gpu_ns <= timing.host_ns * _CLOCK_SLACK + _TICK_SLACK_NS
        return gpu_ns if possible and not stale else None

    def fault(self, short: Sequence[Timing], long: Sequence[Timing]) -> str | None:
        """What is wrong with the timestamps of these dispatches of one kernel, if anything."""
        if self.timer == "host":
            return None
        fastest = []
        for timings in (short, long):
            read = [(each.host_ns, ns) for each in timings if (ns := self.read(each))]
            if 2 * len(read) <= len(timings):
                return "its timestamps are equal, stale, or longer than the host's own time"
            fastest.append(min(read))
        (short_host, short_gpu), (long_host, long_gpu) = fastest
        if long_gpu - short_gpu < _MIN_AGREEMENT * (long_host - short_host):
            return "its timestamps advance more slowly than the host's clock"
        return None
