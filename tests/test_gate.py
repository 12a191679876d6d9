"""`compare --fail-over`: what is guarded, what is worse, and what cannot be judged."""

import json
import random
import shlex
from dataclasses import replace

import pytest

import vkbench
from tests import made_reports as made
from tests import released
from tests.atomic_support import MADE_UP_GPU, made_sweep
from vkbench.aspects.transfer import HOST_BOUND
from vkbench.atomics.findings import Findings
from vkbench.device.shaders import shader_hashes
from vkbench.formats.heatmap_json import load_sweeps, record_document
from vkbench.formats.loading import load_report
from vkbench.formats.result_txt import format_sweeps
from vkbench.model.findings import AspectResult, Finding
from vkbench.model.heatmap import Record
from vkbench.reporting.comparison.terminal import comparison_lines
from vkbench.version import VERSION

BASE = made.desktop()
SHARED = "The device was shared."


def at_least(value):
    return Finding(value, "GB/s", value, None, better="higher", warning=SHARED)


def between(value, low, high):
    return Finding(value, "GB/s", low, high, better="higher")


def latency(value, spread=0.005, **extras):
    return made.about(value, "ns", spread, better="lower", **extras)


def resumable(report):
    return replace(report, version=VERSION, shaders=shader_hashes())


def with_aspect(report, name, result):
    return replace(report, aspects={**report.aspects, name: result})


@pytest.fixture
def gate(tmp_path_factory):
    def run(*reports, **options):
        folder = tmp_path_factory.mktemp("gate")
        paths = [made.save_run(folder / f"run {n}", each) for n, each in enumerate(reports)]
        return vkbench.compare(*paths, **{"fail_over": 5, **options})

    return run


@pytest.mark.parametrize(
    ("before", "after", "outcome"),
    [
        (made.rate(100), made.rate(96), "held"),
        (made.rate(100), made.rate(95), "held"),
        (made.rate(100), made.rate(94), "worse"),
        (latency(100), latency(104), "held"),
        (latency(100), latency(106), "worse"),
        (latency(100), latency(50), "held"),
        (made.rate(100), made.rate(99, spread=0.06), "held"),
        (made.rate(100), made.rate(99, spread=0.3), "unjudged"),
        (made.rate(100), made.rate(200, spread=0.3), "held"),
        (made.rate(100), made.rate(50, spread=0.3), "worse"),
        (made.rate(100), between(50, 49, 101), "unjudged"),
        (made.rate(100), at_least(98), "held"),
        (made.rate(100), at_least(60), "unjudged"),
        (made.rate(100), made.rate(100.1, warning="Impossible."), "unjudged"),
        (latency(100), latency(200, warning=SHARED), "unjudged"),
        (made.rate(100), made.rate(100, "TB/s"), "unjudged"),
        (made.rate(100), None, "unjudged"),
        (latency(100, 0.28), latency(130), "unguarded"),
        (latency(100, 0.28), latency(300, 0.28), "worse"),
        (latency(100, 0.28), None, "unguarded"),
        (made.rate(100, spread=0.04), made.rate(93), "unguarded"),
        (between(100, 100, 104.6), made.rate(93), "worse"),
        (at_least(100), made.rate(50), "unguarded"),
        (made.rate(100, warning="Impossible."), None, "unguarded"),
        (made.exact(128, "B"), None, "trait"),
        (made.about(100, "B", 0.1), made.about(50, "B", 0.1), "trait"),
    ],
)
def test_one_figure(gate, before, after, outcome):
    found = gate(*(made.with_findings(BASE, "Gflops", probe=each) for each in (before, after)))
    assert found.passed == (outcome not in ("worse", "unjudged"))
    assert any(each.name == "probe" for each in found.gate.unjudged) == (outcome == "unjudged")
    assert any(each.name == "probe" for each in found.gate.unguarded) == (outcome == "unguarded")


def rescaled(report, change):
    for aspect, result in report.aspects.items():
        speeds = {name: change(each) for name, each in result.findings.items() if each.better}
        report = made.with_findings(report, aspect, **speeds)
    return report


def halved(found):
    """As the estimator leaves it where the reference kernel ran at half speed."""
    if found.better == "higher":
        return replace(found, value=found.value / 2, low=found.low / 2)
    return replace(found, value=found.value * 2, high=found.high * 2)


def test_half_speed_fails_though_every_row_is_unclear(gate):
    recorded = load_report(released.RUN)
    found = gate(recorded, rescaled(recorded, halved))
    assert set(found.tally(1)) == {"same", "unclear"}
    assert len(found.gate.unjudged) == found.gate.guarded > 100
    assert any(each.startswith("B: Gflops: cannot judge fp32_gflops") for each in found.failures)


def test_what_to_rerun_is_a_command(gate):
    lacking = made.with_findings(BASE, "Gflops", fp32_gflops=None)
    found = gate(BASE, resumable(lacking))
    assert found.failures == ("B: Gflops: cannot judge fp32_gflops (not measured)",)
    command = shlex.split(found.gate.advice[1])
    assert command == ["vkbench", "arch", "--clear", "Gflops", "--out", found.inputs[1].path]


def test_a_run_that_cannot_be_resumed_gets_no_command(gate):
    lacking = made.with_findings(BASE, "Gflops", fp32_gflops=None)
    found = gate(BASE, replace(lacking, shaders={"busy": "of an earlier release"}))
    assert found.gate.advice == ("Measure B again on an idle device: Gflops.",)


def test_allowing_unjudged_figures_allows_nothing_else(gate):
    unsure = made.with_findings(BASE, "Gflops", fp32_gflops=None)
    found = gate(BASE, unsure, allow_unjudged=True)
    assert found.passed
    assert "cannot judge fp32_gflops" in "\n".join(comparison_lines(found))
    slow = made.with_findings(unsure, "Gflops", fp16_gflops=made.rate(1, "GFLOP/s"))
    crashed = with_aspect(BASE, "CoreCount", AspectResult("failed", "it crashed"))
    assert len(gate(BASE, slow, crashed, allow_unjudged=True).failures) == 2


def test_a_baseline_that_guards_nothing_fails_and_names_a_threshold_that_would(gate):
    def loose(factor):
        return rescaled(
            BASE, lambda f: made.about(f.value * factor, f.unit, 0.099, better=f.better)
        )

    found = gate(loose(1), loose(1.01))
    assert found.failures == ("B: cannot judge anything (A pins no figure down to 5%)",)
    assert "--fail-over 20," in found.gate.advice[0]
    assert gate(loose(1), loose(1.01), fail_over=20).passed
    copy = gate(loose(1), loose(1))
    assert "none was guarded" in "\n".join(comparison_lines(copy))
    assert "same-figures" in {each.kind for each in copy.warnings}


def test_a_baseline_of_bounds_guards_nothing(gate):
    found = gate(rescaled(BASE, lambda each: replace(each, high=None, warning=SHARED)), BASE)
    assert not found.passed
    assert found.gate.advice == ("Measure A again on an idle device.",)


def test_figures_named_after_an_unconfirmed_level_may_go(gate):
    chase = "BufferCacheHierarchyPChase"
    edge = replace(BASE.finding(chase, "level2_size_bytes"), warning="Not confirmed.")
    before = made.with_findings(BASE, chase, level2_size_bytes=edge)
    after = made.with_findings(BASE, chase, level2_size_bytes=None, level3_latency_ns=None)
    after = made.with_findings(after, "BufferBandwidth", level2_read_gbps=made.rate(1))
    assert gate(before, after).passed
    assert len(gate(BASE, after).failures) == 2


def test_a_loaded_aspect_from_another_file_is_named(gate):
    def loaded(digest, **findings):
        source = {"file": "mine.py", "sha256": digest}
        return with_aspect(BASE, "Mine", replace(made.measured(**findings), source=source))

    found = gate(
        loaded("1", speed=made.rate(1)), resumable(loaded("2")), loaded("1", speed=made.rate(1))
    )
    (warning,) = [each for each in found.warnings if each.kind == "sources-differ"]
    assert warning.seen == "B loaded other code than A for Mine."
    assert "--load with the path of mine.py" in found.gate.advice[0]
    assert "--clear Mine" in found.gate.advice[1]


def test_the_hosts_round_trip_raises_no_alarm(gate):
    before, after = (
        with_aspect(BASE, "DispatchLatency", made.measured(dispatch_round_trip_us=latency(each)))
        for each in (47, 63)
    )
    found = gate(before, after)
    assert found.passed
    assert "dispatch_round_trip_us" in [each.name for each in found.gate.unguarded]


@pytest.mark.parametrize(("rate", "passes"), [(44, True), (26, False)])
def test_a_transfer_that_the_host_slowed_passes_but_half_a_link_does_not(gate, rate, passes):
    bound = Finding(rate, "GB/s", 0.9 * rate, None, better="higher", warning=f"So {HOST_BOUND}.")
    before, after = (
        with_aspect(BASE, "Transfer", made.measured(host_to_device_gbps=each))
        for each in (between(51, 50.8, 51.2), bound)
    )
    found = gate(before, after)
    assert found.passed == passes
    assert ("host_to_device_gbps" in [each.name for each in found.gate.unguarded]) == passes


def saved_sweep(path, count=0, factor=1.0, spread=1.01, **more):
    """121 cells, of which the first few are changed."""
    sweep = made_sweep(spread=1.01)
    cells = [
        replace(cell, throughput=value, low=value / spread, high=value * spread, **more)
        for cell in sweep.cells[:count]
        for value in [cell.throughput * factor]
    ]
    record = Record((replace(sweep, cells=(*cells, *sweep.cells[count:])),), MADE_UP_GPU)
    path.write_text(json.dumps(record_document(record, [Findings()])), "utf-8")
    return path


@pytest.mark.parametrize(
    ("count", "change", "passed"),
    [
        (4, {"factor": 0.85}, True),
        (11, {"factor": 0.9}, False),
        (1, {"factor": 0.7}, False),
        (20, {"spread": 1.3}, True),
        (100, {"spread": 1.3}, False),
        (2, {"flagged": True}, True),
        (30, {"flagged": True}, False),
        (121, {"factor": 0.5, "spread": 2.1}, False),
    ],
)
def test_a_heatmap_allows_only_what_chance_and_placement_give(tmp_path, count, change, passed):
    paths = saved_sweep(tmp_path / "a.json"), saved_sweep(tmp_path / "b.json", count, **change)
    found = vkbench.compare(*paths, fail_over=5)
    assert found.passed == passed
    assert len(found.gate.unguarded) == count * passed


def result_txt(path, factor, seed, from_contention=1):
    """The recorded sweep, with the scatter of other allocations."""
    (sweep,), draw = load_sweeps(released.HEATMAP), random.Random(seed)
    cells = [
        replace(cell, throughput=cell.throughput * change * draw.lognormvariate(0, 0.08))
        for cell in sweep.cells
        for change in [factor if cell.contention >= from_contention else 1]
    ]
    path.write_text(format_sweeps([replace(sweep, cells=tuple(cells))]), "utf-8")
    return path


@pytest.mark.parametrize(("factor", "passed"), [(1, True), (1.3, True), (0.9, False), (0.7, False)])
@pytest.mark.parametrize("baseline", [released.HEATMAP, released.HEATMAP / "result.txt"])
def test_a_result_txt_is_judged_by_its_median_cell(tmp_path, baseline, factor, passed):
    found = vkbench.compare(baseline, result_txt(tmp_path / "b.txt", factor, 1), fail_over=5)
    assert found.passed == passed
    assert any("the median cell is" in each for each in found.failures) != passed


def test_a_result_txt_fails_for_a_loss_at_its_highest_contentions_alone(tmp_path):
    slowed = result_txt(tmp_path / "b.txt", 0.7, 1, from_contention=256)
    found = vkbench.compare(
        released.HEATMAP / "result.txt", slowed, fail_over=5, allow_unjudged=True
    )
    assert any("the median cell at contention 512 is" in each for each in found.failures)


def test_the_command_and_its_page(run_cli, tmp_path):
    before = made.with_findings(BASE, "Gflops", **{made.NASTY: made.rate(1, spread=0.2)})
    after = made.with_findings(before, "Gflops", fp32_gflops=made.rate(1, "GFLOP/s", warning="<i>"))
    paths = made.save_run(tmp_path / "a", before), made.save_run(tmp_path / "b", resumable(after))
    failed = run_cli("compare", *paths, "--fail-over", "5", "--out", tmp_path / "out")
    assert failed.returncode == 1
    assert "Not guarded, with an interval wider than" in failed.stdout
    assert "--clear Gflops" in failed.stdout
    page = (tmp_path / "out/compare.html").read_text("utf-8")
    assert "cannot judge fp32_gflops (&lt;i&gt;)" in page
    assert "<script" not in page
    allowed = run_cli("compare", *paths, "--fail-over", "5", "--allow-unjudged", "--json")
    assert allowed.returncode == 0
    assert [each["name"] for each in json.loads(allowed.stdout)["gate"]["unjudged"]] == [
        "fp32_gflops"
    ]
