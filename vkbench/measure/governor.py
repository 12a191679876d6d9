"""Brings the GPU to a steady clock, notices when it leaves it, and tries to bring it back.

All of it goes by the time of the reference kernel. An edge needs only one clock for the length of
its experiment, so that is the clock to hold; a rate is also compared with the best of the run.
"""

import time
from statistics import median

from vkbench.device.gpu import EngineChangedError, Gpu
from vkbench.device.stopwatch import Stopwatch
from vkbench.measure.clock_log import EXCURSION_TOLERANCE, VOTE_TOLERANCE, ClockLog, gap
from vkbench.measure.reference import LOADS, Reference
from vkbench.measure.retries import RetryBudget
from vkbench.measure.setups import SetupTimes
from vkbench.model.notices import Notice
from vkbench.model.samples import Engine

STEADY_SECONDS = 0.3  # a rising clock holds each of its steps for 0.2 s
MAX_WARM_SECONDS = 3.0
MIN_TOLERANCE = 0.05  # a slowdown smaller than this moves no edge
SOFTWARE_TOLERANCE = 0.5  # its threads share cores with everything else
SOFTWARE_SPEED_UP = 4.0  # faster than this much, it is the timestamps that changed
DIP_TOLERANCE = 0.011  # one step down may last all the run, and the interval covers it
WARM_LOADS = 8  # in one request
FIRST_VOTE = 7  # so many experiments outlast a surge in the warm-up; no peak comes sooner
SHARED_RATIO = 1.07  # one time slice of another program adds a tenth to a long dispatch, or more
STILL_SHARED_RATIO = 1.03  # alone on a GPU, a long dispatch is no slower than short ones predict
SHARED_LOOKS = 3  # all must see it: a desktop's compositor interrupts only now and then
QUEUED_NS = 500_000  # a dispatch that waits this much longer than usual waits for a time slice
SHARING_LOOK_SECONDS = 1.0  # between two looks in mid-experiment, each of which takes 20 ms
RECOVER_SECONDS = 1.2  # an idle GPU is back at full clock in 0.8 s
SOFTWARE_RECOVER_SECONDS = 0.05
COOL_SECONDS = 3.0
MAX_PAUSES = 3  # in a row; a device that is still slow then will stay so
LASTING_POINTS = 5  # noise seldom slows so many in a row


class Governor:
    """One for each engine, since each has its own timestamps and overhead."""

    def __init__(self, gpu: Gpu, engine: Engine, retries: RetryBudget) -> None:
        self._gpu, self._engine, self._retries = gpu, engine, retries
        self.stopwatch = Stopwatch(gpu.info)
        self.reference = Reference(gpu, engine, self.stopwatch)
        self.setup_times = SetupTimes(self.stopwatch)
        self.tolerance = MIN_TOLERANCE
        self.sharing = 1.0  # how much another program stretches a long dispatch
        self.given_up = False  # the clock of this experiment is not coming back
        self._best_ns = 0.0  # the reference at the best steady clock of the run
        self._expected_ns = 0.0  # and at the start of this experiment
        self.clocks = ClockLog()  # and at the start of each so far
        self._has_voted = False
        self._looked_at = 0.0
        self._slow_points = 0
        # Only these have a usual clock to come back to; others share a CPU's power and heat.
        self._has_usual_clock = gpu.info.kind == "discrete"
        self._outwaited_surge = False  # in this experiment, so another comes of its own load
        self.wander = 0.0  # how far the usual clock moves, as a share; a rerun's may lie anywhere

    def warm_up(self, other: "Governor | None" = None) -> None:
        """The other engine's governor, if there is one, has done most of it."""
        if self.stopwatch.timer == "host":
            self._use_host_clock("it has no timestamps")
        if other and other.stopwatch.timer == self.stopwatch.timer == "gpu":
            self.reference.size_like(other.reference)
        else:
            self.reference.size(wary=True)
            self._load_until_steady()
            if self._gpu.info.is_software or not self.reference.has_kept_pace():
                self.reference.size(wary=True)
        if not self._timestamps_hold() or self.reference.sized_by_host:
            self.reference.size()
        self.reference.try_joining()
        if other and self.reference.joins and self.reference.is_like(other.reference):
            self.reference.align_with(other.reference)
            self._best_ns, self.clocks = other._best_ns, other.clocks
        self.start_afresh()

    def _load_until_steady(self) -> None:
        began = last_gain = time.monotonic()
        fastest = float("inf")
        while (now := time.monotonic()) - began < MAX_WARM_SECONDS:
            if (load_ns := self.reference.load(WARM_LOADS)) < 0.98 * fastest:
                fastest, last_gain = load_ns, now
            elif time.monotonic() - last_gain > STEADY_SECONDS:
                break

    def start_afresh(self) -> None:
        """Take the present clock as the one to hold, after trying for the best within reach."""
        times, load_ns = self.reference.survey()
        if self._best_ns and not self.given_up:
            self._expected_ns = self._best_ns * self._retries.lasting_slowdown
            if self.is_throttled(median(times)):
                self.recover()
                times, load_ns = self.reference.survey()
        self._hold(times, load_ns)

    def slowdown(self, reference_ns: float) -> float:
        return max(1.0, reference_ns / self._best_ns, self.sharing)

    def is_throttled(self, reference_ns: float) -> bool:
        return reference_ns > self._expected_ns * (1 + self.tolerance)

    def is_too_fast(self, reference_ns: float) -> bool:
        ratio = SOFTWARE_SPEED_UP if self._gpu.info.is_software else 1 + 2 * self.tolerance
        return reference_ns * ratio < self._expected_ns

    def deviation(self, reference_ns: float) -> float:
        """From the clock at which figures are stated; where none is usual, the faster the less."""
        if self._has_usual_clock:
            return gap(reference_ns, self._best_ns)
        return reference_ns / self._best_ns - 1

    def excursion(self, reference_ns: float) -> str | None:
        """A dip or a surge of the clock, if it may be expected to pass."""
        way = "dip" if reference_ns > self._best_ns else "surge"
        tolerance = DIP_TOLERANCE if way == "dip" else EXCURSION_TOLERANCE
        is_off = self._has_usual_clock and self.deviation(reference_ns) > tolerance
        is_own = way == "surge" and self._outwaited_surge
        return way if is_off and not is_own else None

    def is_surge(self, reference_ns: float) -> bool:
        return self._has_usual_clock and reference_ns * (1 + EXCURSION_TOLERANCE) < self._best_ns

    def surge(self, reference_ns: float) -> float:
        """How far above the usual clock this was, as a share; a rerun will not be."""
        return self.deviation(reference_ns) if self.excursion(reference_ns) == "surge" else 0.0

    @property
    def clock_step(self) -> float:
        """As a share. Under a load that moves the clock, heat decides at which step it stops."""
        return EXCURSION_TOLERANCE if self._has_usual_clock else 0.0

    def wait_out_excursion(self) -> bool:
        """Under load, for as long as the run can afford."""
        retries, surged = self._retries, False
        if retries.excursion_seconds <= 0:
            return False
        deadline = time.monotonic() + retries.excursion_seconds
        with retries.spending():
            while way := self.excursion(median(self.reference.survey(WARM_LOADS)[0])):
                retries.excursion_seconds = deadline - time.monotonic()
                if retries.excursion_seconds <= 0:
                    return False
                surged |= way == "surge"
        self._outwaited_surge |= surged
        return True

    def recover(self) -> bool:
        """Try for the expected clock: by load if the GPU dozed, by a pause if it is hot."""
        if self._gpu.info.is_software:
            return self._load_until_recovered(SOFTWARE_RECOVER_SECONDS)
        if self.given_up or self.sharing > 1:
            return False
        for pause in range(1 + MAX_PAUSES):
            if pause:
                if self._retries.wait_seconds < COOL_SECONDS:
                    break
                seen = "The GPU slowed down under load, so vkbench pauses to let it cool."
                self._gpu.notices.add(Notice("throttling", seen))
                with self._retries.spending():
                    time.sleep(COOL_SECONDS)
            if self._load_until_recovered(RECOVER_SECONDS):
                return True
        self.given_up = True
        return False

    def count_point(self, throttled: bool) -> None:
        """With no time left to try for the clock, slow points in a row show it is gone."""
        self._slow_points = self._slow_points + 1 if throttled else 0
        self.given_up |= self._slow_points >= LASTING_POINTS and not self._gpu.info.is_software

    def follow_rise(self) -> bool:
        """After a reference that was too fast: whether the clock rose, and is now the one held."""
        if not self.is_too_fast(median(times := self.reference.times(9))):
            return False
        if self.check_timestamps():
            self._hold(times)
            return True
        return False

    def watch_queue(self, wait_ns: float) -> None:
        """A program that starts in mid-experiment shows first in how long dispatches wait."""
        queued = wait_ns > 2 * self.stopwatch.least_wait_ns + QUEUED_NS
        due = time.monotonic() - self._looked_at > SHARING_LOOK_SECONDS
        if due and (self.sharing > 1 or (queued and not self._gpu.info.is_software)):
            self._look_for_sharing(median(self.reference.times(5)))

    def check_timestamps(self) -> bool:
        """Whether they hold. If not, leaves Kompute, or else starts again on the host's clock."""
        if self._timestamps_hold():
            return True
        self.reference.size()
        self.reference.joins = False
        times = self.reference.times(9)
        self._best_ns = 0.0  # it was on the other clock
        self._hold(times)
        return False

    def _timestamps_hold(self) -> bool:
        if self.stopwatch.timer == "host" or not (fault := self.reference.timestamp_fault()):
            return True
        if self._engine == "kompute" and self._gpu.give_up_kompute(fault):
            raise EngineChangedError(fault)
        self._use_host_clock(fault)
        return False

    def _use_host_clock(self, why: str) -> None:
        self.stopwatch.timer = "host"
        seen = (
            "Times come from the host's clock. The cost of submitting is taken off rates, "
            "whose intervals are wider for it, and stays in the time of a single dispatch."
        )
        self._gpu.notices.add(Notice("host-timing", seen, f"The device cannot time itself: {why}."))

    def _load_until_recovered(self, seconds: float) -> bool:
        deadline = time.monotonic() + min(seconds, self._retries.wait_seconds)
        with self._retries.spending():
            looks = 0
            while time.monotonic() < deadline:
                times = self.reference.survey(LOADS)[0] if looks else self.reference.times(3)
                if not self.is_throttled(median(times)):
                    return True
                looks += 1
        return False

    def _hold(self, times: list[float], load_ns: float | None = None) -> None:
        """Make the clock of these references the one that this experiment must keep."""
        software = self._gpu.info.is_software
        self.given_up, self._slow_points = False, 0
        expected_ns = median(times)
        scatter = median(abs(each / expected_ns - 1) for each in times)
        self.tolerance = max(MIN_TOLERANCE, 6 * scatter, SOFTWARE_TOLERANCE * software)
        if rose := self._best_ns > expected_ns * (1 + 2 * self.tolerance):
            seen = f"The GPU became {self._best_ns / expected_ns - 1:.0%} faster in mid-run."
            cause = "Earlier figures were taken at a lower clock, or while it was shared."
            self._gpu.notices.add(Notice("clock-rose", seen, cause, "Measure again."))
        # A surge must not become the clock to hold, or the usual one would read as throttled.
        usual = self._has_usual_clock and self._best_ns and not rose
        if not usual:
            self.clocks, self._has_voted = ClockLog(), False
        self.clocks.add(expected_ns)  # in place, since the engines share their votes
        # An engine that starts late never saw the clock that the other did.
        best_ns = self._best_ns or expected_ns / self._retries.lasting_slowdown
        usual_ns = self.clocks.usual_ns
        slack = VOTE_TOLERANCE if self._has_voted else self.tolerance
        self._has_voted = len(self.clocks) >= FIRST_VOTE
        outvoted = self._has_voted and usual_ns < best_ns * (1 + slack)
        self._best_ns = usual_ns if outvoted else min(best_ns, usual_ns)
        self._expected_ns, self._outwaited_surge = max(expected_ns, self._best_ns), False
        self.wander = self.clocks.wander
        slowdown = self._expected_ns / self._best_ns
        lasting = slowdown > 1 + self.tolerance and not software
        self._retries.lasting_slowdown = slowdown if lasting else 1.0
        self._look_for_sharing(expected_ns, load_ns)
        if lasting and self.sharing == 1:
            seen = f"The GPU stays {1 - 1 / slowdown:.0%} slower than it was at its best."
            cause = "Sizes and counts still hold; intervals of rates and latencies are widened."
            advice = "For its peaks, let it cool and measure fewer aspects at a time."
            self._gpu.notices.add(Notice("slowed", seen, cause, advice))

    def _look_for_sharing(self, reference_ns: float, load_ns: float | None = None) -> None:
        """Long dispatches that are slower than short ones predict are being interrupted."""
        threshold = STILL_SHARED_RATIO if self.sharing > 1 else SHARED_RATIO
        threshold += 1.5 * self.tolerance * self._gpu.info.is_software
        ratio = (load_ns or self.reference.load()) / reference_ns
        for _ in range(SHARED_LOOKS - (load_ns is None)):
            if ratio > threshold:  # against new references, in case it was the clock that fell
                ratio = min(ratio, self.reference.load() / median(self.reference.times(3)))
        shared = ratio > threshold
        self.sharing = ratio if shared else 1.0
        self._looked_at = time.monotonic()
        if shared:
            seen = f"Long dispatches run {ratio - 1:.0%} slower than short ones predict."
            cause = "Another program is using the device; points are flagged and intervals widened."
            self._gpu.notices.add(Notice("busy", seen, cause, "Close it and measure again."))
