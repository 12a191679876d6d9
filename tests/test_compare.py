import csv
import json
import math
from dataclasses import replace

import pytest

import vkbench
from tests import made_reports as made
from vkbench.model.errors import UsageError
from vkbench.model.findings import AspectResult, Finding
from vkbench.reporting.comparison.terminal import comparison_lines
from vkbench.reporting.comparison.verdicts import judge

BASE = made.desktop()


def latency(value, **extras):
    return made.about(value, "ns", better="lower", **extras)


def with_fp32(gflops):
    return made.with_findings(BASE, "Gflops", fp32_gflops=made.rate(gflops, "GFLOP/s"))


@pytest.fixture
def saved(tmp_path):
    return lambda *reports: [made.save_run(tmp_path / f"run{n}", r) for n, r in enumerate(reports)]


def kinds(comparison):
    return {warning.kind: warning.seen for warning in comparison.warnings}


@pytest.mark.parametrize(
    ("base", "other", "verdict", "effect"),
    [
        (made.rate(100), made.rate(100.7), "same", None),
        (made.rate(100), made.rate(103), "higher", "better"),
        (made.rate(100), made.rate(90), "lower", "worse"),
        (latency(100), latency(110), "higher", "worse"),
        (latency(100), latency(90), "lower", "better"),
        (made.rate(100), made.rate(85, spread=0.2), "unclear", None),
        (made.rate(100), made.rate(100, spread=0.4), "unclear", None),
        (made.rate(100, spread=0.4), made.rate(100, spread=0.4), "same", None),
        (made.rate(100), made.rate(50, warning="throttled"), "unclear", None),
        (made.rate(100), made.rate(50, "TB/s"), "unclear", None),
        (made.exact(32, ""), made.exact(64, ""), "higher", None),
        (made.exact(0, ""), made.exact(2, ""), "higher", None),
        (made.about(100, "B", 0.4), made.about(102, "B", 0.4), "same", None),
        (made.exact(32, ""), Finding(128, "", None, 128), "unclear", None),
        (made.exact(256, ""), Finding(128, "", None, 128), "lower", None),
        (Finding(1, "B", source="driver"), Finding(2, "B", source="driver"), "higher", None),
        (Finding("pooled", ""), Finding("pooled", ""), "same", None),
        (Finding("pooled", ""), Finding("dedicated", ""), "different", None),
    ],
)
def test_verdicts(base, other, verdict, effect):
    entry = judge(base, other)
    assert (entry.verdict, entry.effect) == (verdict, effect)
    assert math.isfinite(entry.change_percent or 0)


def test_a_count_known_from_below_only_is_printed_as_its_bound(saved):
    settled, bounded = Finding(256, "words", 129, 256), Finding(32, "words", 17, None)
    runs = [
        made.with_findings(made.desktop(), "Atomics", settled_padding=each)
        for each in (settled, bounded)
    ]
    lines = comparison_lines(vkbench.compare(*saved(*runs)))
    (line,) = (each for each in lines if "settled_padding" in each)
    assert line.split() == ["settled_padding", "256", "words", "≥", "17", "words", "unclear"]


def test_a_run_is_the_same_as_itself(saved):
    comparison = vkbench.compare(*saved(BASE, BASE), fail_over=0)
    assert comparison.passed
    assert comparison.tally(1) == {"same": sum(len(a.findings) for a in BASE.aspects.values())}
    assert not kinds(comparison).keys() & {"shaders-differ", "settings-differ"}


def test_only_a_regression_past_the_threshold_fails(saved):
    paths = saved(BASE, with_fp32(63000), with_fp32(59040), with_fp32(99000))
    failures = vkbench.compare(*paths, fail_over=5).failures
    assert failures == ("C: Gflops: fp32_gflops is 10.0% lower",)
    assert vkbench.compare(*paths).passed


def test_a_changed_device_a_lost_finding_and_nothing_to_compare_fail(saved):
    crashed = {**BASE.aspects, "CoreCount": AspectResult("failed", "it crashed")}
    others = made.desktop("Other"), replace(BASE, aspects=crashed), replace(BASE, aspects={})
    assert vkbench.compare(*saved(BASE, *others), fail_over=5).failures == (
        "B: the device changed from Big GPU to Other",
        "C: CoreCount: cores is lost (failed: it crashed)",
        "D: there is nothing to compare with A",
    )


def test_a_new_finding_and_a_new_driver_pass(saved):
    newer = made.with_findings(BASE, "Gflops", fp8_gflops=made.rate(1))
    newer = replace(newer, device=replace(BASE.device, driver_info="999"))
    comparison = vkbench.compare(*saved(BASE, newer), fail_over=5)
    assert comparison.passed
    assert comparison.tally(1)["new"] == 1


def test_other_shaders_and_settings_are_named(saved):
    settings = {"quick": True, "config": {"RegCount": {"sensitivity": 2}}}
    found = kinds(
        vkbench.compare(*saved(BASE, replace(BASE, shaders={"a": "2"}, settings=settings)))
    )
    assert found["shaders-differ"] == "B ran other shaders than A: a."
    assert "quick is True (A: False)" in found["settings-differ"]
    assert "config.RegCount.sensitivity is 2 (A: the default)" in found["settings-differ"]


def test_heatmaps_are_compared_cell_by_cell_and_overlaid(tmp_path):
    paths = [
        made.save_heatmap(tmp_path / "a.txt"),
        made.save_heatmap(tmp_path / "b.txt", 0.9),
        made.save_heatmap(tmp_path / "c.txt", 0.25, workgroups=8, blank=(8, 2)),
    ]
    comparison = vkbench.compare(*paths, fail_over=5, out=tmp_path / "out")
    assert (comparison.tally(1), comparison.tally(2)) == ({"unclear": 8}, {"lower": 7, "lost": 1})
    assert [each[0] for each in comparison.failures] == ["B", *"C" * 9]
    assert "workgroups is 8 (A: 46)" in kinds(comparison)["settings-differ"]
    figure = (tmp_path / "out/compare_plots/01_padding_2.svg").read_text("utf-8")
    assert all(f">{name}<" in figure for name in ("A a.txt", "B b.txt", "C c.txt"))


def test_runs_are_overlaid(shared_data, tmp_path):
    comparison = vkbench.compare(*sorted(shared_data.glob("hopper/*.csv")), out=tmp_path)
    verdicts = {row.name: row.entries[1].verdict for row in comparison.rows}
    assert verdicts["level1_latency_ns"] == "same"
    assert len(list(tmp_path.glob("compare_plots/*.svg"))) == 1


def test_the_files_keep_text_as_text(saved, tmp_path):
    paths = saved(made.desktop("=1+1"), made.desktop(made.NASTY))
    comparison = vkbench.compare(*paths, out=tmp_path / "out")
    assert json.loads((tmp_path / "out/compare.json").read_bytes()) == comparison.to_json()
    assert "<script" not in (tmp_path / "out/compare.html").read_text("utf-8")
    with (tmp_path / "out/compare.csv").open(encoding="utf-8") as stream:
        assert next(csv.DictReader(stream))["device"] == "'=1+1"


def test_out_replaces_a_comparison_but_not_a_strangers_file(tmp_path):
    paths = [made.save_heatmap(tmp_path / name) for name in ("a.txt", "b.txt")]
    (tmp_path / "compare.csv").write_text("mine")
    with pytest.raises(UsageError, match="choose another --out"):
        vkbench.compare(*paths, out=tmp_path)
    assert (tmp_path / "compare.csv").read_text() == "mine"
    vkbench.compare(*paths, out=tmp_path / "out")
    vkbench.compare(*paths, *paths, out=tmp_path / "out")
    assert len(json.loads((tmp_path / "out/compare.json").read_bytes())["inputs"]) == 4


def test_twenty_runs_fit_eighty_plain_columns(saved):
    others = [
        replace(with_fp32(3000.0 * n**3), device=made.half_finished().device) for n in range(1, 20)
    ]
    lines = list(comparison_lines(vkbench.compare(*saved(BASE, *others), fail_over=5)))
    assert max(map(len, lines)) <= 80
    assert all(line.isprintable() for line in lines)
    assert sum(line.startswith(" fp32_gflops") for line in lines) == 19
    assert not any(line.startswith(" cores") for line in lines)


@pytest.mark.parametrize(
    ("paths", "options", "message"),
    [
        (["a"], {}, "2 to 20"),
        (["a"] * 21, {}, "not 21"),
        (["a", ""], {}, "takes paths"),
        (["a", 3], {}, "takes paths"),
        (["a", "b"], {"fail_over": -1}, "percentage"),
        (["a", "b"], {"fail_over": math.nan}, "percentage"),
        (["a", "b"], {"fail_over": True}, "percentage"),
        (["a", "b"], {"allow_unjudged": True}, "needs --fail-over"),
        (["a", "b"], {"fail_over": 5, "allow_unjudged": "no"}, "True or False"),
        (["no/such/run", "b"], {}, "cannot read no/such/run"),
    ],
)
def test_bad_arguments(paths, options, message):
    with pytest.raises(UsageError, match=message):
        vkbench.compare(*paths, **options)


def test_a_run_and_a_heatmap_do_not_mix(saved, tmp_path):
    with pytest.raises(UsageError, match="one kind at a time"):
        vkbench.compare(*saved(BASE), made.save_heatmap(tmp_path / "a.txt"))


def test_the_command_exits_by_the_outcome(saved, run_cli):
    paths = saved(BASE, with_fp32(59040))
    table = run_cli("compare", *paths)
    assert table.returncode == 0
    assert "10% lower, worse" in table.stdout
    failed = run_cli("compare", *paths, "--fail-over", "5", "--json")
    assert (failed.returncode, json.loads(failed.stdout)["passed"]) == (1, False)
    refused = run_cli("compare", paths[0])
    assert (refused.returncode, refused.stdout, refused.stderr.count("\n")) == (2, "", 1)


@pytest.mark.parametrize(("cores", "passed"), [(2, True), (4, False)])
def test_imports_are_told_apart_by_their_device_not_their_folder(tmp_path, cores, passed):
    rows = "".join(f"{1024 << n},16,1000,{20 if n < 7 else 200}\n" for n in range(14))
    for name, count in (("monday", 2), ("friday", cores)):
        (folder := tmp_path / name).mkdir()
        table = f"range (byte),stride (byte),niter,t (us)\n{rows}"
        (folder / "BufferCacheHierarchyPChase.csv").write_text(table)
        (folder / "ArchProbeReport.json").write_text(json.dumps({"Device": {"SmCount": count}}))
    assert vkbench.compare(tmp_path / "monday", tmp_path / "friday", fail_over=5).passed == passed
