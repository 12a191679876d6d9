import math
import re
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pytest

from tests import made_reports as made
from vkbench.formats.loading import load_report
from vkbench.model.errors import UsageError
from vkbench.model.findings import Finding, Report
from vkbench.model.plots import Axis, Curve, Grid, Marker, Series
from vkbench.model.units import KIB, MIB
from vkbench.reporting.conditions import conditions
from vkbench.reporting.datasheet import disagrees
from vkbench.reporting.figures.axes import fit_scale
from vkbench.reporting.figures.files import draw_plot
from vkbench.reporting.figures.thinning import thin_cloud, thin_line
from vkbench.reporting.page import write_page
from vkbench.reporting.roofline import Point, ceilings, roofline_image
from vkbench.reporting.text import format_finding, format_interval, text_width, wrap


def words(svg):
    return [each.text for each in ElementTree.fromstring(svg).iterfind(".//{*}text")]


@pytest.fixture(scope="module")
def desktop_page(tmp_path_factory):
    return write_page(made.desktop(), tmp_path_factory.mktemp("page"))


def test_every_figure_is_saved_beside_the_page(desktop_page):
    saved = {path.stem: words(path.read_bytes()) for path in desktop_page.parent.glob("plots/*")}
    plots = {"buffer", "image", "constant", "atomics", "roofline_sweep"}
    assert saved.keys() == {"chip", "chip_narrow", "roofline", *plots}
    assert {"level 1: 240 KiB", "2 MiB", "plateau", "flagged", "samples"} <= {*saved["buffer"]}
    assert "DRAM: 3.17 TB/s, ridge at 20.7 FLOP/B" in saved["roofline"]


def test_values_link_to_curves_that_are_there(desktop_page):
    page = desktop_page.read_text("utf-8")
    links = set(re.findall(r'href="#([^"]+)"', page))
    assert links <= set(re.findall(r'id="([^"]+)"', page))
    assert '<a class="value" href="#plot-buffer">24.2 ns</a>' in page
    assert page.count(">disagrees<") == 1


def test_text_from_a_device_stays_text(tmp_path):
    page = write_page(made.half_finished(), tmp_path).read_text("utf-8")
    assert "<script" not in page
    assert "&lt;script&gt;alert(1)&lt;/script&gt; $x_1$" in page
    assert "\x07" not in page
    for name in ("odd_name", "chip", "chip_narrow"):
        assert "$x_1$" in " ".join(words((tmp_path / f"plots/{name}.svg").read_bytes()))


def test_an_unfinished_run_says_what_is_missing_and_why(tmp_path):
    report = replace(made.half_finished("GPU"), pending=("Transfer",))
    page = write_page(report, tmp_path).read_text("utf-8")
    for text in ("Still to run: Transfer.", "the worker crashed", "lacks cooperativeMatrix"):
        assert text in page
    assert not (tmp_path / "plots/roofline.svg").exists()
    assert dict(conditions(report))["Another program on the GPU"] == "seen"


def test_an_empty_run_on_a_cpu_has_a_page_that_says_so(tmp_path):
    device = replace(made.desktop().device, kind="cpu")
    page = write_page(Report(device, {}), tmp_path).read_text("utf-8")
    assert "This device is a CPU" in page
    assert "Big GPU [CPU]" in page


def test_an_import_claims_no_conditions():
    assert dict(conditions(made.phone()))["Driver, clock and load"] == "not recorded"


def test_the_pixel_4_page_is_small(shared_data, tmp_path):
    page = write_page(load_report(shared_data / "archprobe-pixel4"), tmp_path)
    assert page.stat().st_size < 2 * MIB
    assert "warps of 64 threads" in words((tmp_path / "plots/chip.svg").read_bytes())


@pytest.mark.parametrize(
    ("low", "high", "claim", "expected"),
    [(32, 32, 32, False), (32, 32, 64, True), (None, 32, 8, False), (None, 32, 64, True)],
)
def test_a_claim_disagrees_only_outside_the_interval(low, high, claim, expected):
    assert disagrees(Finding(32, "threads", low, high, claim=claim)) is expected


@pytest.mark.parametrize(
    ("finding", "value", "interval"),
    [
        (Finding(128, "threads", None, 128), "≤ 128 threads", "upper bound"),
        (Finding(1, "levels", 1, None), "≥ 1 level", "lower bound"),
        (Finding(1.5 * MIB, "B", 900 * KIB, 2 * MIB), "1.5 MiB", "900 KiB to 2 MiB"),
        (Finding(24.2, "ns", 24.18, 24.22), "24.2 ns", "± 0.08%"),
        (Finding(0.0000123, "ns", 0.0000123, 0.0000123), "0.0000123 ns", "exact"),
        (Finding("pooled", ""), "pooled", ""),
    ],
)
def test_findings_in_words(finding, value, interval):
    assert (format_finding(finding), format_interval(finding)) == (value, interval)


def test_wrapped_lines_fit_even_without_spaces():
    lines = wrap("a few words " + "W" * 500, 100, 10, limit=3)
    assert lines[0] == "a few words"
    assert lines[2].endswith("…")
    assert all(text_width(line, 10) <= 100 for line in lines)


def test_thinning_keeps_the_edge_and_the_outlier():
    x = np.arange(1.0, 16001)
    y = np.where(x > 9000, 200.0, 100.0)
    y[500] = 170
    across, up = fit_scale(Axis("x"), x), fit_scale(Axis("y"), y)
    line_x, line_y = thin_line(x, y, across)
    assert len(line_x) <= 320
    assert line_x[line_y > 150][0] == pytest.approx(9000, abs=60)
    dots_x, dots_y = thin_cloud(x, y, across, up, 100)
    assert len(dots_x) <= 100
    assert 170 in dots_y


LOG = Axis("size", "B", log=True)


@pytest.mark.parametrize(
    "plot",
    [
        Curve("p", "title", LOG, LOG, []),
        Curve("p", "title", LOG, LOG, [Series("", [], [])]),
        Curve("p", "title", LOG, LOG, [Series("_one", [4], [4])], [Marker("m", 4, 0, math.inf)]),
        Curve("p", "title", LOG, LOG, [Series("s", [0, 1, 2], [math.nan, -1, math.inf])]),
        Curve("p", "title", Axis("x"), Axis("y"), [Series("s", [1, 2], [0, 0], [True, True])]),
        Grid("p", "title", LOG, LOG, LOG, [], [], []),
        Grid("p", "title", LOG, LOG, LOG, [1], ["$a$"], [[math.nan]]),
        Grid("p", "title", LOG, LOG, LOG, [1, 2], ["$a$"], [[0, 5]]),
        Grid("p", "title", LOG, LOG, Axis("v"), range(90), range(90), np.eye(90).tolist()),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_degenerate_sweep_is_still_drawn(plot):
    picture = draw_plot(plot, "caption")
    assert {"title", "caption"} <= {*words(picture.svg)}
    assert len(picture.svg) < 100 * KIB


def test_a_heatmap_names_every_column():
    names = [f"8 samples, threads in a tile of {side} by {side}" for side in (2, 4, 8)]
    grid = Grid(
        "p", "title", Axis("shape"), Axis("filter"), Axis("rate"), names, ["a"], [[1031] * 3]
    )
    text = " ".join(words(draw_plot(grid, "").svg))
    assert all(name in text for name in names)
    assert text.count("1,031") == 3


def test_figures_neither_obey_nor_change_the_callers_style():
    plain = draw_plot(made.roofline_sweep(), "").svg
    with mpl.rc_context({"text.usetex": True, "figure.autolayout": True}):
        assert draw_plot(made.roofline_sweep(), "").svg == plain
        assert mpl.rcParams["text.usetex"]


def test_ceilings_leave_out_what_is_in_doubt():
    doubted = made.rate(9e6, "GFLOP/s", warning="more than the lanes allow")
    report = made.with_findings(made.desktop(), "Gflops", fp16_gflops=doubted)
    assert ceilings(report, keep_doubted=True).roof("fp16").label == "fp16†"
    found = ceilings(report)
    assert [roof.name for roof in found.compute] == ["fp32", "fp64", "int32", "fp16 matrix"]
    names = [roof.name for roof in found.memory]
    assert names == ["shared", "level 1", "level 2", "level 3", "DRAM"]
    assert found.ridge(found.roof("DRAM")) == pytest.approx(65600 / 3166)


def test_a_roofline_shows_a_kernel_as_svg_or_png():
    found, points = ceilings(made.phone()), [Point("my $kernel$", 0.01, 0.5)]
    assert "my $kernel$" in words(roofline_image(found, points, "svg"))
    assert roofline_image(found, points, "png").startswith(b"\x89PNG")
    with pytest.raises(UsageError, match="BufferBandwidth"):
        roofline_image(replace(found, memory=()), points, "svg")
