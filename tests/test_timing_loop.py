"""The timing loop on a fake GPU and a fake clock."""

from dataclasses import replace

import pytest

from tests.faults.fake_gpu import DEVICE, START_NS, TRUE, FakeGpu, is_work, warm, work
from vkbench.analysis.estimator import estimate
from vkbench.measure import governor, retries
from vkbench.measure.bench import DeviceBench
from vkbench.measure.retakes import MAX_RETAKES
from vkbench.model.errors import MeasurementError
from vkbench.probe import Point, search_peak
from vkbench.probe.aspect import Context, Probe


@pytest.fixture
def gpu(monkeypatch):
    return FakeGpu(monkeypatch)


def slow_down(gpu, factor, seconds=float("inf")):
    until = gpu.clock.now + seconds
    gpu.slowness = lambda now: factor if now < until else 1.0


def test_warming_up_outlasts_a_clock_that_rises_in_steps(gpu):
    steps = (5.7, 2.6, 1.6, 1.1)  # each holds for 0.2 s, so equal samples do not mean warm
    gpu.slowness = lambda now: steps[int(now / 0.2)] if now < 0.8 else 1.0
    taken = DeviceBench(gpu).measure(work())
    assert (taken.ns_per_iteration, taken.flagged, gpu.notices) == (TRUE, False, [])
    assert 0.8 < gpu.work_done()[0].at_seconds < 1.3


def test_warming_up_ends_though_the_clock_never_settles(gpu):
    gpu.slowness = lambda now: 1 + 4 / (1 + now)
    DeviceBench(gpu).busy_threads()
    assert governor.MAX_WARM_SECONDS < gpu.clock.now < governor.MAX_WARM_SECONDS + 0.5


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


def test_a_sag_that_passes_is_retaken_and_not_flagged(gpu):
    bench = warm(gpu)
    slow_down(gpu, 5.7, seconds=0.8)
    taken = bench.measure(work())
    assert (taken.ns_per_iteration, taken.flagged) == (TRUE, False)
    assert (gpu.notices, gpu.clock.pauses) == ([], [])


def test_a_sag_that_comes_back_with_each_retake_is_flagged(gpu):
    bench, since = warm(gpu), len(gpu.ran)
    gpu.slowness = lambda _: 1.5 if any(is_work(each.step) for each in gpu.ran[-4:]) else 1.0
    taken = bench.measure(work(iterations=10, known_ns_per_iteration=1000))
    assert (taken.flagged, taken.slowdown) == (True, pytest.approx(1.5, rel=0.01))
    assert len(gpu.work_done(since)) == 5 * (1 + MAX_RETAKES)
    assert gpu.kinds == {"clock-sag"}


def test_a_hot_device_gets_a_pause(gpu):
    bench = warm(gpu)
    gpu.slowness = lambda _: 1.0 if gpu.clock.pauses else 1.3
    taken = bench.measure(work())
    assert (taken.ns_per_iteration, taken.flagged) == (TRUE, False)
    assert (gpu.clock.pauses, gpu.kinds) == ([governor.COOL_SECONDS], {"throttling"})


def test_a_clock_that_is_gone_is_waited_for_once(gpu):
    bench = warm(gpu)
    slow_down(gpu, 1.25)
    first, second = bench.measure(work()), bench.measure(work())
    assert [first.flagged, second.flagged, first.calls_for_repeat] == [True] * 3
    for _ in range(3):
        bench.start_afresh()
        later = bench.measure(work())
        assert (later.flagged, later.slowdown) == (False, pytest.approx(1.25, rel=0.01))
    assert len(gpu.clock.pauses) == governor.MAX_PAUSES
    assert "slowed" in gpu.kinds


def test_an_engine_that_starts_after_the_throttling_knows_of_it(gpu):
    bench = warm(gpu)
    slow_down(gpu, 1.25)
    bench.start_afresh()
    bench.measure(work())
    gpu.engine_for = lambda steps: "kompute"
    assert bench.measure(work()).slowdown == pytest.approx(1.25, rel=0.01)


def test_a_clock_that_rises_in_mid_sweep_flags_the_points_before(gpu):
    slow_down(gpu, 1.4)
    probe = Probe(DeviceBench(gpu), Context(DEVICE, {}, {}))
    probe.measure(Point(work(), "early"))
    slow_down(gpu, 1.0)
    probe.measure(Point(work(), "late"))
    assert dict(probe.table().groupby("series")["flagged"].max()) == {"early": 1, "late": 0}
    assert gpu.kinds == {"clock-rose"}


def test_a_peak_waits_out_a_small_dip(monkeypatch):
    gpu = FakeGpu(monkeypatch, replace(DEVICE, kind="discrete"))
    bench = warm(gpu)
    slow_down(gpu, 1.03, seconds=2)
    assert bench.measure(work()).ns_per_iteration > 1025
    assert bench.measure(work(wants_best_clock=True)).ns_per_iteration == TRUE


def test_a_peak_waits_out_a_surge(monkeypatch):
    gpu = FakeGpu(monkeypatch, replace(DEVICE, kind="discrete"))
    bench = warm(gpu)
    usual_ns = bench.measure(work(wants_best_clock=True)).ns_per_iteration
    slow_down(gpu, 0.992, seconds=2)
    taken = bench.measure(work(wants_best_clock=True))
    assert taken.ns_per_iteration == pytest.approx(usual_ns, rel=0.001)


def test_a_surge_at_the_start_of_an_experiment_does_not_make_the_usual_clock_slow(monkeypatch):
    gpu = FakeGpu(monkeypatch, replace(DEVICE, kind="discrete"))
    bench = warm(gpu)
    slow_down(gpu, 0.94, seconds=0.02)
    for _ in range(3):
        bench.start_afresh()
        taken = [bench.measure(work()) for _ in range(10)][-1]
        assert (taken.slowdown, taken.flagged) == (pytest.approx(1, abs=0.002), False)
    assert (gpu.clock.pauses, gpu.kinds) == ([], set())


def test_a_surge_that_the_kernel_itself_causes_is_waited_for_once(monkeypatch):
    gpu = FakeGpu(monkeypatch, replace(DEVICE, kind="discrete"))
    bench = warm(gpu)
    gpu.slowness = lambda now: 0.97 if now < gpu.work_done()[-1].at_seconds + 0.3 else 1.0
    began = gpu.clock.now
    rounds = [bench.measure(work(wants_best_clock=True)) for _ in range(10)]
    assert rounds[-1].ns_per_iteration == pytest.approx(970, rel=0.01)
    assert gpu.clock.now - began < 1


def test_wander_comes_from_the_clocks_that_experiments_started_at(monkeypatch):
    gpu = FakeGpu(monkeypatch, replace(DEVICE, kind="discrete"))
    bench = warm(gpu)
    assert bench.measure(work()).wander == 0
    for factor in (1.001, 0.999, 1.001, 0.999, 1.03, 1.0):
        slow_down(gpu, factor)
        bench.start_afresh()
        taken = bench.measure(work())
    assert taken.wander == pytest.approx(0.003, rel=0.05)


@pytest.mark.parametrize(("kind", "wander"), [("discrete", 0.006), ("cpu", 0)])
def test_a_load_that_moves_the_clock_may_stop_a_step_away(monkeypatch, kind, wander):
    bench = warm(FakeGpu(monkeypatch, replace(DEVICE, kind=kind)))
    assert bench.measure(work(moves_clock=True)).wander == wander
    assert bench.measure(work()).wander == 0


def test_a_surge_in_the_warm_up_is_outvoted(monkeypatch):
    gpu = FakeGpu(monkeypatch, replace(DEVICE, kind="discrete"))
    slow_down(gpu, 0.97)
    bench = warm(gpu)
    slow_down(gpu, 1.0)
    for _ in range(governor.FIRST_VOTE):
        bench.start_afresh()
        taken = bench.measure(work())
    assert taken.slowdown == pytest.approx(1, abs=0.002)


def test_a_faster_clock_that_stays_becomes_the_best(monkeypatch):
    gpu = FakeGpu(monkeypatch, replace(DEVICE, kind="discrete"))
    bench = warm(gpu)
    slow_down(gpu, 0.97)
    for _ in range(2):
        bench.start_afresh()
        bench.measure(work())
    slow_down(gpu, 1.0)
    assert bench.measure(work()).slowdown == pytest.approx(1 / 0.97, rel=0.002)


@pytest.mark.parametrize(("start_seconds", "end_seconds"), [(0, 4), (2, 4)])
def test_a_time_sliced_device_is_flagged_as_shared_while_it_is(gpu, start_seconds, end_seconds):
    gpu.share(start_seconds, end_seconds)
    bench, points = DeviceBench(gpu), []
    while gpu.clock.now < 6:
        points.append(bench.measure(work(target_ms=5)))
        if start_seconds + 0.1 < gpu.clock.now < end_seconds:
            assert points[-1].flagged
    assert all(each.ns_per_iteration / each.slowdown < 1010 for each in points)
    assert (points[-1].flagged, gpu.kinds) == (False, {"busy"})


def test_one_interruption_in_each_long_dispatch_is_sharing_too(gpu):
    """As an H200 behaves beside a CUDA program: 1 ms of our work, then 1.3 ms of the other's."""
    gpu.stretch = lambda _, time_ns: time_ns + 1.3e6 * (time_ns > 1e6)
    bench = DeviceBench(gpu)
    for job in (work(target_ms=5), work(iterations=1100, known_ns_per_iteration=1000)):
        taken = bench.measure(job)  # in dispatches that fit a slice
        assert (taken.ns_per_iteration, taken.flagged) == (TRUE, True)
    whole = bench.measure(work(1_100_000))
    assert whole.ns_per_iteration / whole.slowdown < 1_100_000 < whole.ns_per_iteration / 2
    assert (gpu.clock.pauses, gpu.kinds) == ([], {"busy"})


def test_sharing_that_shows_a_little_less_has_not_ended(gpu):
    bench = DeviceBench(gpu)
    for interruption_ns, flagged in ((0.8e6, True), (0.35e6, True), (0, False), (0.35e6, False)):
        gpu.stretch = lambda _, ns, lost=interruption_ns: ns + lost * (ns > 1e6)
        bench.start_afresh()
        assert bench.measure(work(target_ms=0.5)).flagged == flagged


def test_a_compositors_brief_interruptions_are_not_sharing(gpu):
    frame_ns = 1e9 / 60
    gpu.stretch = lambda _, ns: ns + 0.4e6 * (gpu.clock.now * 1e9 % frame_ns + ns > frame_ns)
    bench = DeviceBench(gpu)
    for _ in range(30):
        bench.start_afresh()
        assert bench.measure(work()).ns_per_iteration == TRUE
    assert "busy" not in gpu.kinds


def test_a_replaced_workers_first_dispatch_is_not_timed(gpu):
    bench, since = warm(gpu), len(gpu.ran)
    gpu.lost_pipelines = True
    gpu.stretch = lambda step, ns: ns + 1e8 * (is_work(step) and not gpu.work_done(since))
    job = work(iterations=1000, known_ns_per_iteration=1000, min_samples=1, max_seconds=0)
    assert bench.measure(job).ns_per_iteration == TRUE


@pytest.mark.parametrize("name", ["ever slower", "by turns", "noisy", "hot again at once"])
def test_waiting_is_bounded_over_a_whole_run(gpu, name):
    bench, cooled_at, pause = warm(gpu), [0.0], gpu.clock.sleep
    gpu.clock.sleep = lambda seconds: (pause(seconds), cooled_at.append(gpu.clock.now))
    gpu.slowness = {
        "ever slower": lambda now: 1 + now / 50,
        "by turns": lambda now: 1.4 if now % 1.0 < 0.95 else 1.0,
        "noisy": lambda now: 2 if gpu.rng.random() < 0.3 else 1,
        "hot again at once": lambda now: 1.3 if now - cooled_at[-1] > 0.1 else 1,
    }[name]
    for number in range(1500):
        if number % 100 == 0:
            bench.start_afresh()
        bench.measure(work(target_ms=0.2, max_seconds=0))
    working_seconds = 1500 * 0.005  # at half speed
    assert gpu.clock.now < working_seconds + retries.WAIT_SECONDS


def test_a_dispatch_that_starts_more_slowly_is_not_a_slower_clock(gpu):
    bench = warm(gpu)
    gpu.stretch = lambda _, time_ns: time_ns + 15_000
    bench.start_afresh()
    taken = bench.measure(work(wants_best_clock=True))
    assert (taken.slowdown, taken.flagged) == (pytest.approx(1, abs=0.001), False)
    assert (gpu.notices, gpu.clock.pauses) == ([], [])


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
