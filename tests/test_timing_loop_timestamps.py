"""The timing loop on a fake GPU whose timestamps are missing or wrong."""

from dataclasses import replace

import pytest

from tests.faults.fake_gpu import DEVICE, TRUE, FakeGpu, is_work, warm, work
from vkbench.analysis.estimator import estimate
from vkbench.aspects.dispatch_latency import empty_job
from vkbench.measure.bench import DeviceBench
from vkbench.model.errors import MeasurementError


@pytest.fixture
def gpu(monkeypatch):
    return FakeGpu(monkeypatch)


def test_a_device_without_timestamps_is_timed_by_the_host_and_marked(monkeypatch):
    gpu = FakeGpu(monkeypatch, replace(DEVICE, timestamp_bits=0))
    taken = DeviceBench(gpu).measure(work())
    assert (taken.timer, gpu.kinds) == ("host", {"host-timing"})
    assert taken.ns_per_iteration == pytest.approx(1000, rel=0.02)


@pytest.mark.parametrize("waking_ns", [0, 200_000])
def test_on_the_hosts_clock_a_rate_leaves_out_the_cost_of_submitting(monkeypatch, waking_ns):
    gpu = FakeGpu(monkeypatch, replace(DEVICE, timestamp_bits=0))
    gpu.submit_ns = 600_000
    gpu.stretch = lambda _, time_ns: time_ns + waking_ns * (time_ns > 1e6)  # from a deeper sleep
    bench = DeviceBench(gpu)
    found = estimate([bench.measure(work()) for _ in range(3)])
    assert found.low < 1000 < found.high < 1150
    assert found.basis == "assumed"
    assert bench.measure(empty_job(1)).ns_per_iteration > gpu.submit_ns


@pytest.mark.parametrize("submit_ns", [20_000, 600_000])
@pytest.mark.parametrize("scale", [1e-6, 1 / 52, 0.5, 0.88, 1.12, 52])
def test_a_wrong_timestamp_period_is_found_with_no_long_dispatch(gpu, scale, submit_ns):
    gpu.submit_ns = submit_ns
    gpu.stamps = lambda start, ns: (round(start), round(start) + max(1, round(ns * scale)))
    taken = DeviceBench(gpu).measure(work())
    assert taken.timer == "host"
    assert taken.ns_per_iteration == TRUE
    assert gpu.longest_ms < 200


def test_a_period_that_changes_in_mid_run_is_not_taken_for_speed(gpu):
    bench = warm(gpu)
    gpu.stamps = lambda start, ns: (round(start), round(start + ns / 2))
    taken = bench.measure(work())
    assert (taken.timer, taken.outdates_earlier) == ("host", True)
    assert taken.ns_per_iteration == TRUE


def test_a_host_that_is_slow_to_wake_keeps_the_timestamps(gpu):
    gpu.wait_ns = lambda: 1.5e6 * (gpu.ran[-1].time_ns > 1e6 if gpu.ran else 0)
    assert (DeviceBench(gpu).measure(work()).timer, gpu.notices) == ("gpu", [])


def test_timestamps_that_miss_one_kernels_work_give_no_time(gpu):
    bench = warm(gpu)
    gpu.stamps = lambda start, ns: (
        round(start),
        round(start + (40 if is_work(gpu.ran[-1].step) else ns)),
    )
    with pytest.raises(MeasurementError, match="no dispatch of work gave a time"):
        bench.measure(work(10_000))
    assert gpu.longest_ms < 200
