"""The timing loop on a fake GPU that warms up, throttles, surges or is shared."""

from dataclasses import replace

import pytest

from tests.faults.fake_gpu import DEVICE, TRUE, FakeGpu, is_work, warm, work
from vkbench.measure import governor, retries
from vkbench.measure.bench import DeviceBench
from vkbench.measure.retakes import MAX_RETAKES
from vkbench.probe import Point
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
