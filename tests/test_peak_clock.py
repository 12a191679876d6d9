"""A peak waits out a small dip in the clock, but only once if the dip stays."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from tests.peak_support import PLAIN_GPU
from vkbench.device.steps import Dispatch, Read, Timing
from vkbench.measure import governor
from vkbench.measure.bench import DeviceBench
from vkbench.measure.busy import busy_job
from vkbench.measure.checksum import Checksum
from vkbench.measure.job import Verdict
from vkbench.model.notices import Notices
from vkbench.model.target import Target

ITERATION_NS = 1000
DIP = 1.04


class DippingGpu:
    """Runs 4% slow until `dip_ends_ns` on its own clock, which only dispatches advance."""

    info, target = replace(PLAIN_GPU, timestamp_bits=64), Target()

    def __init__(self):
        self.notices, self.now_ns, self.dip_ends_ns = Notices(), 0, 0

    def engine_for(self, steps):
        return "native"

    def run(self, steps, engine):
        return [self._step(step) for step in steps]

    def _step(self, step):
        if isinstance(step, Read):
            return b""
        if not isinstance(step, Dispatch) or step.kernel.shader == "collect_proof":
            return None
        pace = DIP if self.now_ns < self.dip_ends_ns else 1
        start, time_ns = self.now_ns, round(step.push[0] * ITERATION_NS * step.groups * pace)
        self.now_ns += time_ns
        return Timing(start, self.now_ns, time_ns)


@pytest.fixture
def warm(monkeypatch):
    gpu = DippingGpu()
    monkeypatch.setattr(governor, "time", SimpleNamespace(monotonic=lambda: gpu.now_ns / 1e9))
    monkeypatch.setattr(Checksum, "judge", lambda *_: Verdict(0))
    bench = DeviceBench(gpu)
    bench.busy_threads()
    return gpu, bench


def measure(bench, peak):
    return bench.measure(replace(busy_job(128, 1), wants_best_clock=peak))


def test_only_a_peak_waits_for_a_dip_to_pass(warm):
    gpu, bench = warm
    gpu.dip_ends_ns = gpu.now_ns + 2e9
    assert measure(bench, peak=False).ns_per_iteration == pytest.approx(DIP * ITERATION_NS)
    assert measure(bench, peak=True).ns_per_iteration == pytest.approx(ITERATION_NS)


def test_a_dip_that_stays_is_waited_for_once_and_recorded(warm):
    gpu, bench = warm
    gpu.dip_ends_ns = float("inf")
    assert measure(bench, peak=True).slowdown == pytest.approx(DIP)
    began_ns = gpu.now_ns
    assert measure(bench, peak=True).slowdown == pytest.approx(DIP)
    assert gpu.now_ns - began_ns < 1e9  # on the stand-in's clock
