"""Turns a worker's raw timings into durations, trusting timestamps only as far as they agree
with the host's clock."""

from collections import deque
from collections.abc import Sequence

from vkbench.device.steps import HostTiming, Timing
from vkbench.device.wire import elapsed_ns
from vkbench.model.device import DeviceInfo
from vkbench.model.samples import Timer

# The two clocks come from different crystals, and a tick can be a microsecond long.
_CLOCK_SLACK = 1.02
_TICK_SLACK_NS = 2_000
# No submission to a GPU waits this long, and this many times the work itself.
_MAX_WAIT_NS = 50e6
_MAX_WAIT_RATIO = 20
_REMEMBERED_STARTS = 32  # a stale pair comes back with its own sequence, which others may separate


class Stopwatch:
    def __init__(self, device: DeviceInfo) -> None:
        self.timer: Timer = "gpu" if device.timestamp_bits else "host"
        self._device = device
        self._waits_its_turn = device.is_software  # behind any other process, for any time
        self._starts: deque[int] = deque(maxlen=_REMEMBERED_STARTS)
        self.least_wait_ns = float("inf")  # the host's time less the device's, at its lowest

    def read(self, timing: Timing) -> float | None:
        """The step's time in nanoseconds, or None if its timestamps cannot be true."""
        if self.timer == "host" or isinstance(timing, HostTiming):
            return float(max(timing.host_ns, 1))
        stale = timing.start_ticks in self._starts
        self._starts.append(timing.start_ticks)
        gpu_ns = elapsed_ns(timing.start_ticks, timing.end_ticks, self._device)
        if stale or not 0 < gpu_ns <= timing.host_ns * _CLOCK_SLACK + _TICK_SLACK_NS:
            return None
        wait_ns = max(0.0, timing.host_ns - gpu_ns)
        if wait_ns > max(_MAX_WAIT_NS, _MAX_WAIT_RATIO * gpu_ns) and not self._waits_its_turn:
            return None
        self.least_wait_ns = min(self.least_wait_ns, wait_ns)
        return gpu_ns

    def fault(
        self, short: Sequence[Timing], long: Sequence[Timing], slack: float = 0.3
    ) -> str | None:
        """What is wrong with the timestamps of these dispatches of one kernel, if anything.

        Between a short and a long one the cost of submitting cancels, so the two clocks must agree
        to within `slack`, a share of the long one.
        """
        if self.timer == "host":
            return None
        waits = []
        for timings in (short, long):
            read = [each.host_ns - ns for each in timings if (ns := self.read(each))]
            if 2 * len(read) <= len(timings):
                return "its timestamps are equal, stale, far too short, or longer than the host's"
            waits.append(min(read))
        excess_ns = waits[1] - waits[0]
        if abs(excess_ns) > slack * min(each.host_ns for each in long):
            pace = "more slowly" if excess_ns > 0 else "faster"
            return f"its timestamps advance {pace} than the host's clock"
        return None
