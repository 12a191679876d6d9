"""How the timing loop sizes and takes samples, on a fake GPU and a fake clock."""

from dataclasses import replace

import pytest

from tests.faults.fake_gpu import DEVICE, START_NS, TRUE, FakeGpu, is_work, warm, work
from vkbench.analysis.estimator import estimate
from vkbench.measure.bench import DeviceBench
from vkbench.model.errors import MeasurementError
from vkbench.probe import Point, search_peak
from vkbench.probe.aspect import Context, Probe


@pytest.fixture
def gpu(monkeypatch):
    return FakeGpu(monkeypatch)


def test_a_steady_device_costs_a_point_few_dispatches(gpu):
    bench = warm(gpu)
    since = len(gpu.ran)
    bench.measure(work())
    assert len(gpu.ran) - since <= 2 + 5 + 6  # calibration, samples, references and proof
    since = len(gpu.ran)
    bench.measure(work(iterations=100, known_ns_per_iteration=1000, min_samples=1, max_seconds=0))
    assert len(gpu.ran) - since == 1 + 6


@pytest.mark.parametrize("limit_ms", [1, 5, 200])
@pytest.mark.parametrize("cost_ns", [1, 3_000, 400_000])
@pytest.mark.parametrize("timestamp_bits", [0, 48])
def test_calibration_starts_tiny_and_stays_under_the_limit(
    monkeypatch, limit_ms, cost_ns, timestamp_bits
):
    device = replace(DEVICE, timestamp_bits=timestamp_bits)
    gpu = FakeGpu(monkeypatch, device, max_dispatch_ms=limit_ms)
    bench = DeviceBench(gpu)
    for changes in ({}, {"min_iterations": 50_000}, {"target_ms": 500}, {"differential": True}):
        since = len(gpu.ran)
        bench.measure(work(cost_ns, **changes))
        assert gpu.work_done(since)[0].step.push[0] == 1
    assert gpu.longest_ms <= min(limit_ms, 11)


@pytest.mark.parametrize(("cost_ms", "differential"), [(250, False), (150, True)])
def test_work_that_cannot_fit_the_limit_is_refused_by_its_flag(gpu, cost_ms, differential):
    with pytest.raises(MeasurementError, match="raise --max-dispatch-ms from 200"):
        DeviceBench(gpu).measure(work(cost_ms * 10**6, differential=differential))
    assert max(each.step.push[0] for each in gpu.work_done()) == 1


def test_a_host_that_stalls_once_does_not_cut_calibration_short(gpu):
    bench, since = warm(gpu), len(gpu.ran)
    gpu.wait_ns = lambda: 40e6 * (len(gpu.ran) == since + 1)
    assert bench.measure(work()).samples[0].time_ns > 0.8e6


@pytest.mark.parametrize("interrupted", range(3))
@pytest.mark.parametrize("cost_ns", [100, 1500])
def test_an_interrupted_trial_leaves_no_short_samples(gpu, cost_ns, interrupted):
    bench, since = warm(gpu), len(gpu.ran)

    def stretch(step, time_ns):
        return time_ns + 1.4e6 * (is_work(step) and len(gpu.work_done(since)) == interrupted)

    gpu.stretch = stretch
    taken = bench.measure(work(cost_ns))
    assert min(each.time_ns for each in taken.samples) > 0.6e6
    assert taken.ns_per_iteration == pytest.approx(cost_ns, rel=0.004)


@pytest.mark.parametrize(("slow_samples", "cost_ns"), [(1, 1000), (9, 1900)])
def test_a_lone_sample_far_slower_than_its_last_round_gets_two_more(gpu, slow_samples, cost_ns):
    bench, since = warm(gpu), len(gpu.ran)

    def stretch(step, time_ns):
        return time_ns * (1.9 if is_work(step) and len(gpu.work_done(since)) < slow_samples else 1)

    gpu.stretch = stretch
    job = work(iterations=1000, known_ns_per_iteration=1000, min_samples=1, max_seconds=0)
    taken = bench.measure(job)
    assert len(gpu.work_done(since)) == 3
    assert estimate([taken]).value == pytest.approx(cost_ns, rel=0.01)


@pytest.mark.parametrize("changes", [{"holds_load": True}, {"iterations": 50_000}])
def test_a_slice_of_a_held_load_and_a_long_sample_stay_lone(gpu, changes):
    job = work(iterations=1000, known_ns_per_iteration=500, min_samples=1, max_seconds=0)
    assert len(warm(gpu).measure(replace(job, **changes)).samples) == 1


def test_a_long_start_is_not_taken_for_an_interrupted_trial(gpu):
    bench, since = warm(gpu), len(gpu.ran)
    gpu.stretch = lambda step, time_ns: time_ns + 450_000 * is_work(step)
    bench.measure(work())
    assert [each.step.push[0] for each in gpu.work_done(since)].count(1) == 1


def test_a_job_at_its_most_iterations_is_not_calibrated_again(gpu):
    bench, since = warm(gpu), len(gpu.ran)
    bench.measure(work(10, max_iterations=100))
    assert [each.step.push[0] for each in gpu.work_done(since)] == [1] + [100] * 5


@pytest.mark.parametrize("resumes", [False, True])
def test_an_explicit_count_is_split_and_its_times_are_summed(gpu, resumes):
    job = work(iterations=70_001, resumes=resumes, min_samples=1, max_seconds=0)
    (sample,) = DeviceBench(gpu).measure(job).samples
    parts = []
    for each in reversed(gpu.work_done()):
        if sum(part.step.push[0] for part in parts) < 70_001:
            parts.insert(0, each)
    counts = [part.step.push[0] for part in parts]
    assert (sample.iterations, sum(counts), len(parts) >= 7) == (70_001, 70_001, True)
    assert sample.time_ns == pytest.approx(70_001_000 + len(parts) * START_NS, abs=len(parts))
    done = [sum(counts[:index]) * resumes for index in range(len(parts))]
    assert [part.step.push[1] for part in parts] == done


def test_a_differential_job_cancels_the_start(gpu):
    taken = DeviceBench(gpu).measure(work(10, differential=True, target_ms=0.01))
    assert taken.ns_per_iteration == pytest.approx(10, rel=0.002)


def test_sampling_goes_on_until_the_median_is_steady_or_time_is_up(gpu):
    bench, counts = warm(gpu), []
    for noise, seconds in ((0, 1), (0.02, 1), (0.3, 0.05)):
        gpu.stretch = lambda step, ns, noise=noise: (
            ns * gpu.rng.lognormvariate(0, noise * is_work(step))
        )
        began = gpu.clock.now
        counts.append(len(bench.measure(work(max_seconds=seconds)).samples))
    assert counts[0] == 5 < counts[1] < 100
    assert 0.05 < gpu.clock.now - began < 0.07


def test_a_replaced_workers_first_dispatch_is_not_timed(gpu):
    bench, since = warm(gpu), len(gpu.ran)
    gpu.lost_pipelines = True
    gpu.stretch = lambda step, ns: ns + 1e8 * (is_work(step) and not gpu.work_done(since))
    job = work(iterations=1000, known_ns_per_iteration=1000, min_samples=1, max_seconds=0)
    assert bench.measure(job).ns_per_iteration == TRUE


def test_a_long_start_is_not_counted_twice_against_the_limit(gpu):
    bench = warm(gpu)
    gpu.stretch = lambda step, time_ns: time_ns + 120e6 * is_work(step)
    assert bench.measure(work(100_000, differential=True)).samples
    assert gpu.longest_ms < 200


def test_a_peak_whose_trial_was_one_iteration_still_dilutes_its_fixed_cost(gpu):
    gpu.stretch = lambda step, time_ns: time_ns + 1e6 * is_work(step)
    probe = Probe(DeviceBench(gpu), Context(DEVICE, {}, {}))
    search_peak(probe, "slow", {name: (work(200_000, target_ms=0.3), 1) for name in "ab"})
    iterations = probe.table().groupby("stage")["iterations"].max()
    assert (iterations["trial"], iterations["final"]) == (1, 4)


@pytest.mark.parametrize(("kind", "rounds"), [("integrated", 9), ("cpu", 5)])
def test_rounds_that_never_agree_end_sooner_on_a_cpu(monkeypatch, kind, rounds):
    gpu = FakeGpu(monkeypatch, replace(DEVICE, kind=kind))
    gpu.stretch = lambda step, ns: ns * (gpu.rng.uniform(1, 1.4) if is_work(step) else 1)
    probe = Probe(DeviceBench(gpu), Context(gpu.info, {}, {}))
    probe.run([point := Point(work(min_samples=1, max_seconds=0.0))])
    assert len(probe.rounds(point)) == rounds


def test_a_large_fixed_cost_does_not_end_the_calibration_early(gpu):
    gpu.stretch = lambda step, time_ns: time_ns + 300_000 * is_work(step)
    taken = DeviceBench(gpu).measure(work(25_000, target_ms=1.25))
    assert taken.samples[0].time_ns > 1.25e6 / 2


@pytest.mark.parametrize("effort", [0.3, 1.0])
def test_a_job_that_leads_in_keeps_no_sample_that_paid_for_the_job_before(gpu, effort):
    bench, follows_work = warm(gpu), [False]

    def stretch(step, ns):
        is_first, follows_work[0] = is_work(step) and not follows_work[0], is_work(step)
        return ns * (1.04 if is_first else 1)

    bench.effort, gpu.stretch = effort, stretch
    plain, led_in = (bench.measure(work(leads_in=each)).samples for each in (False, True))
    assert max(each.ns_per_iteration for each in plain) > 1.03 * TRUE.expected
    assert all(each.ns_per_iteration == TRUE for each in led_in)
