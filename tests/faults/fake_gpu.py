"""A GPU and a clock made of arithmetic, under the real timing loop. No real time passes."""

import random
import sys
import time
from dataclasses import dataclass, replace

import pytest

from vkbench.device.limits import require_supported
from vkbench.device.steps import Buffer, Copy, Dispatch, Kernel, Read, Timing
from vkbench.measure.bench import DeviceBench  # it loads every module that reads the clock
from vkbench.measure.checksum import Checksum
from vkbench.measure.job import Job, Verdict
from vkbench.model.device import DeviceInfo
from vkbench.model.notices import Notices
from vkbench.model.target import Target

DEVICE = DeviceInfo("fake", kind="integrated", timestamp_bits=48)
START_NS = 2_000  # what a dispatch of no work takes
GROUPS_AT_ONCE = 16
TRUE = pytest.approx(1000, rel=0.01)  # the nanoseconds in an iteration of `work()`
ON_THE_CLOCK = ("vkbench.measure.", "vkbench.probe.", "vkbench.aspects.", "vkbench.atomics.")


class Blank(bytes):
    """What is read from a device that computes nothing."""

    def __getitem__(self, span):
        return Blank(super().__getitem__(span))


def judge_unless_blank(check, dispatched, reads, judge=Checksum.judge):
    return Verdict(0) if isinstance(reads[0], Blank) else judge(check, dispatched, reads)


class Clock:
    def __init__(self):
        self.now, self.pauses = 0.0, []

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.pauses.append(seconds)
        self.now += seconds


@dataclass(frozen=True)
class Ran:
    step: Dispatch | Copy
    at_seconds: float
    time_ns: float


class FakeGpu:
    """`slowness`, `stretch`, `wait_ns` and `stamps` are there to be replaced."""

    submit_ns = 50_000
    compile_seconds = 0.0
    noise = 0.0
    lost_pipelines = False

    def __init__(self, monkeypatch, info=DEVICE, **target):
        self.info, self.target, self.notices = info, Target(**target), Notices()
        self.clock, self.rng, self.ran, self.pipelines = Clock(), random.Random(0), [], set()
        for name, module in list(sys.modules.items()):
            clock = vars(module).get("time") if name.startswith(ON_THE_CLOCK) else None
            if clock is time or isinstance(clock, Clock):
                monkeypatch.setattr(module, "time", self.clock)
        monkeypatch.setattr(Checksum, "judge", judge_unless_blank)

    def slowness(self, now):
        return 1.0

    def stretch(self, step, time_ns):
        return time_ns

    def wait_ns(self):
        return 0

    def stamps(self, start_ns, time_ns):
        return round(start_ns), round(start_ns + time_ns)

    def work_ns(self, step):
        if step.kernel.shader == "busy":
            return step.push[0] * 500 * max(1, step.groups / GROUPS_AT_ONCE)
        return step.push[0] * step.kernel.constants[0] if step.kernel.shader == "work" else 0

    def engine_for(self, steps):
        require_supported(steps, self.info)
        return "native"

    def release(self, keep=()):
        pass

    def run(self, steps, engine):
        return [self._step(step) for step in steps]

    def _step(self, step):
        clock = self.clock
        if not isinstance(step, Dispatch | Copy):
            clock.now += self.submit_ns / 1e9
            return Blank(step.size_bytes) if isinstance(step, Read) else None
        if isinstance(step, Dispatch) and step.kernel not in self.pipelines:
            self.pipelines.add(step.kernel)
            clock.now += self.compile_seconds
        time_ns = (START_NS + self.work_ns(step)) * self.slowness(clock.now)
        time_ns = self.stretch(step, time_ns * self.rng.lognormvariate(0, self.noise))
        host_ns = time_ns + self.submit_ns + self.wait_ns()
        self.ran.append(Ran(step, clock.now, time_ns))
        stamps = self.stamps(clock.now * 1e9, time_ns) if self.info.timestamp_bits else (0, 0)
        clock.now += host_ns / 1e9
        return Timing(*stamps, round(host_ns))

    @property
    def kinds(self):
        return {notice.kind for notice in self.notices}

    @property
    def longest_ms(self):
        return max(each.time_ns for each in self.ran) / 1e6

    def work_done(self, since=0):
        return [each for each in self.ran[since:] if is_work(each.step)]

    def share(self, from_seconds=0.0, until_seconds=float("inf"), slice_ns=2e6):
        """Another program gets every other time slice."""

        def active():
            return from_seconds <= self.clock.now < until_seconds

        self.stretch = lambda _, time_ns: time_ns + active() * (time_ns // slice_ns) * slice_ns
        self.wait_ns = lambda: active() * slice_ns * self.rng.uniform(0.5, 1)


def is_work(step):
    return step.kernel.shader == "work"


def work(ns_per_iteration=1000, **changes):
    proof = Checksum(1, lambda count: count)
    step = Dispatch(Kernel("work", (ns_per_iteration,)), 1, (proof.buffer, Buffer("data", 4)))
    return replace(Job(step, proof), **changes)


def warm(gpu):
    bench = DeviceBench(gpu)
    bench.measure(work())
    return bench
