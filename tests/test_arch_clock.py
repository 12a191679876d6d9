"""What a whole run makes of a clock that surges, or holds more than one step."""

import math
from dataclasses import replace

import pytest

from tests.faults.fake_gpu import DEVICE, FakeGpu, warm, work
from tests.profile_support import StandInNvml
from tests.simulation.chips import PLAIN
from tests.simulation.gpu import simulated
from vkbench.api import arch_run
from vkbench.api.request import make_request
from vkbench.device.nvml_sensors import NvmlSensors
from vkbench.formats.loading import load_report
from vkbench.formats.run_folder import RunFolder
from vkbench.measure.clock_log import ClockLog
from vkbench.model.device import NVIDIA

SURGE = 0.992
NAMES = ["Gflops", "BufferVecWidth", "LocalMemBanks", "LocalMemBandwidth", "TextureRate"]
LATER = ["ConstMemBandwidth", "BufferCachelineSize", "ImageCachelineSize", "DispatchLatency"]


@pytest.fixture
def run(tmp_path, monkeypatch):
    """`slowness` is given the aspects begun so far. Each of them takes `seconds` more."""
    monkeypatch.setattr("vkbench.reporting.page.write_page", lambda *_: None)
    monkeypatch.setattr(arch_run, "plot_tasks", lambda *_: [])
    monkeypatch.setattr(arch_run, "figure_tasks", lambda *_: [])
    real_sweep = arch_run.sweep_aspect

    def run(folder, names, slowness=lambda begun: 1.0, seconds=0.0, rated_mhz=None, **options):
        begun = []
        with simulated(PLAIN) as bench:

            def sweep(aspect, *rest):
                begun.append(aspect.name)
                bench.gpu.clock.now += seconds
                return real_sweep(aspect, *rest)

            bench.gpu.slowness = lambda _: slowness(begun)
            bench.rated_clock_mhz = lambda: rated_mhz
            monkeypatch.setattr(arch_run, "sweep_aspect", sweep)
            request = make_request(names, out=tmp_path / folder, **options)
            return arch_run.run_request(request, bench), begun

    return run


def late_step(begun):
    return SURGE if LATER[0] in begun else 1


def fp32(report):
    return report.aspects["Gflops"].findings["fp32_gflops"]


def kinds(report):
    return [each.kind for each in report.warnings]


def test_early_peaks_are_measured_again(run):
    usual, once = run("usual", NAMES + LATER)
    surged, again = run("surged", NAMES + LATER, lambda it: 1 if "BufferVecWidth" in it else SURGE)
    assert len(once) == len(set(once))
    assert (again.count("Gflops"), again.count("TextureRate")) == (2, 1)
    assert fp32(surged).value == pytest.approx(fp32(usual).value, rel=0.002)


def test_a_step_that_comes_late_widens_the_figures_taken_before_it(run, tmp_path):
    steady, _ = run("steady", NAMES + LATER, seconds=2)
    stepped, _ = run("stepped", NAMES + LATER, late_step, seconds=2)
    assert (kinds(steady), kinds(stepped)) == ([], ["clock-steps"])
    assert fp32(stepped).value == fp32(steady).value
    assert fp32(steady).high < fp32(steady).value / SURGE <= fp32(stepped).high
    assert stepped.aspects["CoreCount"].findings == steady.aspects["CoreCount"].findings
    saved = load_report(tmp_path / "stepped")
    assert (fp32(saved), kinds(saved)) == (fp32(stepped), ["clock-steps"])


def test_a_clock_above_the_rated_one_is_a_step_though_it_lasts_all_the_run(run):
    names = ["AluCount", "Gflops"]
    usual, _ = run("usual", names)
    rated_mhz = usual.aspects["AluCount"].findings["shader_clock_mhz"].value
    for folder, slowness in (("rated", 1.0), ("slow", 1.01), ("overclocked", 0.9)):
        assert kinds(run(folder, names, lambda _, it=slowness: it, rated_mhz=rated_mhz)[0]) == []
    high, _ = run("high", names, lambda _: SURGE, rated_mhz=rated_mhz)
    assert f"above its rated {rated_mhz:,.0f}" in high.warnings[0].seen
    assert fp32(high).low <= fp32(usual).value < fp32(high).value


def test_a_step_up_just_after_the_clock_was_counted_is_seen(run):
    names = ["AluCount", *NAMES, *LATER]
    usual, _ = run("usual", names)
    rated_mhz = usual.aspects["AluCount"].findings["shader_clock_mhz"].value
    high, _ = run("high", names, lambda it: SURGE if "Gflops" in it else 1, rated_mhz=rated_mhz)
    assert high.aspects["AluCount"].findings["shader_clock_mhz"].value == rated_mhz
    assert f"above its rated {rated_mhz:,.0f}" in high.warnings[0].seen
    assert fp32(high).low <= fp32(usual).value


def test_an_aspect_that_is_redone_covers_the_steps_of_its_run(run):
    stepped, _ = run("run", NAMES + LATER, late_step, seconds=2)
    redone, begun = run("run", [], clear=["Gflops"])
    assert (begun, redone.warnings) == (["Gflops"], stepped.warnings)
    assert fp32(redone).high >= fp32(redone).value / SURGE


def test_a_run_stopped_among_its_tables_resumes_with_all_of_them_widened(run, monkeypatch):
    whole, _ = run("whole", NAMES + LATER, late_step, seconds=2)
    save, saved = RunFolder.save_table, []

    def save_or_stop(folder, name, table):
        saved.append(name)
        if saved.count("Gflops") == 2:
            raise KeyboardInterrupt
        save(folder, name, table)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(RunFolder, "save_table", save_or_stop)
        run("stopped", NAMES + LATER, late_step, seconds=2)
    resumed, begun = run("stopped", NAMES + LATER)
    assert (begun, resumed.warnings, fp32(resumed)) == ([], whole.warnings, fp32(whole))


def test_two_surges_at_the_ends_of_a_long_experiment_are_no_step(monkeypatch):
    clock, log = FakeGpu(monkeypatch).clock, ClockLog()
    for seconds, slowness in ((0, 1), (2, 1), (4, 1), (5, SURGE), (11, SURGE), (12, 1)):
        clock.now = seconds
        log.add(200_000 * slowness)
    assert log.step_span == 0
    clock.now = 13
    log.add(200_000 * SURGE)
    log.add(200_000 * SURGE)
    assert log.step_span > 0


@pytest.mark.parametrize(
    ("kind", "clocks", "span"),
    [
        ("discrete", [1] * 9 + [SURGE] * 5, 0.008),
        ("discrete", [SURGE] * 9 + [1] * 5, 0.008),
        ("discrete", ([1] * 4 + [SURGE] * 3) * 2, 0.008),
        ("discrete", [1] * 6 + [SURGE] * 3 + [1] * 6, 0),  # it passed, as a surge does
        ("discrete", [1, 1, 1, 1.01] * 5, 0),  # nor does a jittery reference hold anything
        ("discrete", [1] * 9 + [1.003] * 5, 0),  # within the usual clock's wander
        ("discrete", [1] * 9 + [1.04] * 5, 0),  # each row's slowdown has that
        ("integrated", [1] * 9 + [SURGE] * 5, 0),
    ],
)
def test_a_step_counts_once_it_outlasts_an_excursion(monkeypatch, kind, clocks, span):
    gpu = FakeGpu(monkeypatch, replace(DEVICE, kind=kind))
    bench = warm(gpu)
    for slowness in clocks:
        gpu.slowness = lambda _, slowness=slowness: slowness
        gpu.clock.now = math.floor(gpu.clock.now) + 1
        bench.start_afresh()
        bench.measure(work())
    assert bench.clock_step_span == pytest.approx(span, abs=0.0005)


@pytest.mark.parametrize("rated_mhz", [1980, None])
def test_the_rated_clock_comes_from_nvml_where_it_has_one(monkeypatch, rated_mhz):
    device = replace(DEVICE, kind="discrete", vendor_id=NVIDIA, uuid="ab" * 16)
    nvml = StandInNvml(monkeypatch, device.uuid)
    nvml.rated_mhz = rated_mhz
    sensors = NvmlSensors(FakeGpu(monkeypatch, device))
    assert sensors.rated_clock_mhz() == rated_mhz
    sensors.close()
    assert nvml.open == 0
