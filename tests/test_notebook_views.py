"""Every result has a short repr, an HTML view and a data frame."""

from dataclasses import replace
from pathlib import Path

import pytest

import vkbench
from tests import made_reports as made
from tests import released
from vkbench.api.heatmaps import Heatmap
from vkbench.atomics.ratio import ratios
from vkbench.formats.heatmap_json import load_record
from vkbench.formats.loading import load_report
from vkbench.model.notices import Notices

CPU = vkbench.Target(device="llvmpipe", engine="native")


def saved_heatmap(*, divided=False):
    record = load_record(released.HEATMAP)
    found = ratios(record.sweeps, record.sweeps, Notices()) if divided else ()
    return Heatmap(Path("out/atomic_heatmap.png"), record, ratios=tuple(found))


def counters():
    with vkbench.sample_counters(target=CPU) as recording:
        pass
    return recording.result


@pytest.mark.parametrize(
    ("make", "column"),
    [
        (made.desktop, "finding"),
        (lambda: made.desktop().aspects["Gflops"], "value"),
        (saved_heatmap, "throughput"),
        (lambda: saved_heatmap(divided=True), "ratio"),
        (lambda: vkbench.compare(released.HEATMAP, released.HEATMAP), "verdict"),
        (lambda: vkbench.atomic(workgroups=1, iterations=4, target=CPU), "value"),
        (lambda: vkbench.devices(target=CPU), "driver"),
        (lambda: vkbench.doctor(target=CPU), "status"),
        (counters, "reason"),
    ],
)
def test_a_result_shows_itself(make, column):
    result = make()
    assert len(repr(result)) < 200 and "\n" not in repr(result)
    assert result.to_frame()[column].notna().any()
    assert f"<th>{column}</th>" in result._repr_html_()


def test_a_runs_frame_has_numbers_words_and_what_is_withheld():
    report = load_report(released.RUN)
    frame = report.to_frame().set_index(["aspect", "finding"])
    assert frame["value"].dtype == float and frame.loc[("CoreCount", "cores"), "value"] == 132
    assert frame.loc[("RegCount", "register_file"), "word"] == "pooled"
    assert frame.loc[("ConstMemBandwidth", "dram_read_gbps"), "doubt"].startswith("Cannot tell")
    assert len(repr(report.aspects)) < 3000 and len(report._repr_html_()) < 50_000


def test_a_name_stays_text_in_the_view():
    report = made.with_findings(
        made.desktop(made.NASTY), "Gflops", fp32_arch=made.Finding(made.NASTY, "")
    )
    assert "<script>" not in report._repr_html_() and "&lt;script&gt;" in report._repr_html_()
    assert "<table" not in replace(report, aspects={})._repr_html_()
