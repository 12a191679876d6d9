"""A simulated chip as the device under the real bench, sampler and governor."""

import random
import struct
from contextlib import contextmanager
from dataclasses import dataclass, replace

import pytest

from tests.faults.fake_gpu import Blank, FakeGpu
from tests.simulation.chase import Chase
from tests.simulation.conditions import QUIET, ClockGovernor, Scheduler
from tests.simulation.kernels import Kernels
from vkbench.aspects.registry import with_prerequisites
from vkbench.device.steps import (
    Copy,
    Dispatch,
    Fill,
    HostTiming,
    Read,
    Timing,
    is_host_timed,
    resources,
)
from vkbench.measure.bench import DeviceBench
from vkbench.measure.job import Verdict
from vkbench.probe.running import read_aspect, sweep_aspect

COUNTING = ("registers", "shared_use")
OBSERVING = ("tickets", *COUNTING, "shader_clock", "link")  # the host reads what these saw


def steady(work_ns):
    """Work that an interruption only delays, in the form of `Chase.dispatch`."""
    while work_ns > 0:
        share, _ = yield work_ns
        work_ns *= 1 - share


class SimulatedGpu(FakeGpu):
    """`slowness` is there to be replaced, and so is `unseen`, which spares the reference kernel."""

    def __init__(self, monkeypatch, chip, conditions=QUIET, seed=0):
        super().__init__(monkeypatch, chip.info)
        self.chip, self.conditions, self.rng = chip, conditions, random.Random(seed)
        self.kernels = Kernels(chip, seed)
        self.scheduler = Scheduler(chip, conditions.neighbour, random.Random(seed + 1))
        self.governor = ClockGovernor(
            chip.clocking, conditions.spell_gap_seconds, random.Random(seed + 2)
        )
        self.measured_kernels, self.longest_ns = (), 0.0
        self._seed, self._releases = seed, 0
        self._chase, self._ring, self._writers = None, None, {}

    def unseen(self, now):
        return 1.0

    @property
    def longest_ms(self):
        return self.longest_ns / 1e6

    def release(self, keep=()):
        self._releases += 1

    def _step(self, step):
        if isinstance(step, Dispatch | Copy):
            return self._dispatch(step)
        self.clock.now += self.chip.submit_ns / 1e9
        if isinstance(step, Fill):
            self._writers.pop(step.buffer, None)
        return self._read(step) if isinstance(step, Read) else None

    def _read(self, step):
        if not (writers := self._writers.get(step.buffer)):
            return Blank(step.size_bytes)
        if writers[-1].kernel.shader == "link":
            links = sum(each.length for each in writers if 4 * each.push[0] == step.offset)
            return struct.pack("<I", links) * writers[-1].groups
        data = self.kernels.written(writers[-1])
        if writers[-1].kernel.shader in COUNTING:
            return data[:8] + struct.pack("<I", sum(each.groups for each in writers))
        return data

    def _dispatch(self, step):
        chip, clock, rng = self.chip, self.clock, self.rng
        kernel = step.kernel if isinstance(step, Dispatch) else None
        if kernel and kernel not in self.pipelines:
            self.pipelines.add(kernel)
            clock.now += chip.compile_seconds
        if kernel and kernel.shader in OBSERVING:
            self._writers.setdefault(step.bindings[-1], []).append(step)
        pace = self.governor.slowness(clock.now) * self.slowness(clock.now)
        pace *= self.unseen(clock.now) if id(kernel) in self.measured_kernels else 1
        pace *= rng.lognormvariate(0, self.conditions.noise)
        pace *= rng.uniform(1.5, 4) if rng.random() < self.conditions.spikes else 1
        submitted_ns = clock.now * 1e9
        start_ns, end_ns = self._schedule(self._work(step), submitted_ns + chip.submit_ns / 2, pace)
        self.longest_ns = max(self.longest_ns, end_ns - start_ns)
        clock.now = (end_ns + chip.submit_ns / 2) / 1e9
        host_ns = round(clock.now * 1e9 - submitted_ns)
        if is_host_timed(step):
            return HostTiming(0, 0, round(end_ns - start_ns))
        return Timing(self._ticks(start_ns), self._ticks(end_ns), host_ns)

    def _ticks(self, time_ns):
        return round(time_ns / self.info.timestamp_period_ns) % 2**self.info.timestamp_bits

    def _work(self, step):
        name, _, path = (step.kernel.shader if isinstance(step, Dispatch) else "").partition(".")
        if name != "chase":
            self._ring = None if name == "build_ring" else self._ring
            return steady(self.kernels.work_ns(step))
        ring = path, step.push[-6:], f"{self._seed} {self._releases} {resources(step)[1].name}"
        if ring != self._ring:
            self._ring, self._chase = ring, Chase(self.chip, *ring)
        return self._chase.dispatch(step.kernel.constants[0], step.push[0], step.push[2])

    def _schedule(self, work, now_ns, pace):
        """Runs the work in turns with the neighbour. Returns when it started and ended."""
        scheduler = self.scheduler
        start_ns, disturbed = scheduler.admit(now_ns)
        if disturbed and self._chase:
            self._chase.evict(scheduler.burst_bytes)
        now_ns, until_ns = start_ns + self.chip.start_ns * pace, scheduler.turn_ends_ns(start_ns)
        outcome = None
        try:
            while True:
                wanted_ns = work.send(outcome) * pace
                if now_ns + wanted_ns <= until_ns:
                    now_ns, outcome = now_ns + wanted_ns, (1, 0)
                else:
                    outcome = (until_ns - now_ns) / wanted_ns, scheduler.burst_bytes
                    now_ns = scheduler.hand_over(until_ns)
                    until_ns = scheduler.turn_ends_ns(now_ns)
        except StopIteration:
            scheduler.end_turn(now_ns)
            return start_ns, now_ns


@dataclass(frozen=True)
class Granted:
    """Takes the steps of a proof, which cost time, and finds no fault: nothing was computed."""

    check: object

    def __getattr__(self, name):
        return getattr(self.check, name)

    def judge(self, dispatched, reads):
        return Verdict(0)


class SimulatedBench(DeviceBench):
    def _measure_group(self, jobs, engine):
        self.gpu.measured_kernels = {id(getattr(job.step, "kernel", job)) for job in jobs}
        granted = [
            job if job.name in OBSERVING else replace(job, check=Granted(job.check)) for job in jobs
        ]
        super()._measure_group(granted, engine)
        for job, each in zip(jobs, granted, strict=True):
            self._taken[id(job)] = job, self._taken.pop(id(each))[1]


@contextmanager
def simulated(chip, conditions=QUIET, seed=0):
    """A bench on this chip. Until the block ends, the core's clock is the chip's."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        yield SimulatedBench(SimulatedGpu(monkeypatch, chip, conditions, seed))


def run_aspects(bench, names, before=lambda name: None, tables=None):
    """The results of these aspects and of those they need, with their simulated seconds."""
    results, clock = {}, getattr(bench.gpu, "clock", None)
    for aspect in with_prerequisites(names):
        before(aspect.name)
        context, began = aspect.context(bench.device, results), clock and clock.now
        table = sweep_aspect(aspect, bench, context)
        seconds = clock.now - began if clock else 0.0
        results[aspect.name] = read_aspect(aspect, table, context, seconds)
        if tables is not None:
            tables[aspect.name] = table
    return results
