"""Opens the pages in Chromium, at a desk's width and at a phone's."""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from tests import made_reports
from vkbench.api.compare import compare
from vkbench.api.fleet import fleet
from vkbench.reporting.chip.diagram import draw_chip
from vkbench.reporting.page import write_page

LAYOUT_FAULTS = Path(__file__).with_name("page_layout.js").read_text("utf-8")
OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    found = shutil.which("chromium") or shutil.which("chromium", path=Path(sys.executable).parent)
    assert found, "chromium is not on PATH; `make test` installs it"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found, args=OFFLINE)


def faults_of(browser, path, figures):
    page, faults = browser.new_page(), []
    page.on("console", lambda message: faults.append(f"console: {message.text}"))
    page.on("pageerror", lambda error: faults.append(f"error: {error}"))
    page.on("dialog", lambda dialog: (faults.append("a script ran"), dialog.dismiss()))
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(path.as_uri())
        faults += page.evaluate(LAYOUT_FAULTS)
    faults += [url for url in requests if url != path.as_uri() and not url.startswith("data:")]
    # The page holds figures as images, whose text can be measured only once they are inline.
    drawings = [each.read_text("utf-8") for each in figures.glob("*.svg")]
    assert drawings
    page.goto("about:blank")
    page.set_viewport_size({"width": 2400, "height": 800})
    page.set_content("".join(f"<div>{each[each.index('<svg') :]}</div>" for each in drawings))
    faults += page.evaluate(LAYOUT_FAULTS)
    page.close()
    return faults


@pytest.mark.parametrize("name", ["desktop", "phone", "half_finished"])
def test_report_is_offline_quiet_and_legible(browser, tmp_path, name):
    path = write_page(getattr(made_reports, name)(), tmp_path)
    assert faults_of(browser, path, tmp_path / "plots") == []


@pytest.mark.parametrize(
    "style", ["font-family: monospace", "font-weight: 900; font-family: serif"]
)
@pytest.mark.parametrize("name", ["desktop", "phone", "half_finished"])
def test_chip_diagram_holds_in_a_wider_font(browser, name, style):
    report = getattr(made_reports, name)()
    page = browser.new_page(viewport={"width": 2400, "height": 800})
    drawings = "".join(f"<div>{draw_chip(report, narrow=narrow)}</div>" for narrow in (False, True))
    page.set_content(f"<style>text {{ {style} }}</style>{drawings}")
    assert page.evaluate(LAYOUT_FAULTS) == []


def test_comparison_of_twenty_is_offline_quiet_and_legible(browser, tmp_path):
    paths = [
        made_reports.save_heatmap(tmp_path / f"{n}.txt", 1 + n / 9, device=f"Phone number {n}")
        for n in range(20)
    ]
    compare(*paths, out=tmp_path / "out", fail_over=5)
    assert faults_of(browser, tmp_path / "out/compare.html", tmp_path / "out/compare_plots") == []


def test_the_check_sees_overlap_and_clipping(browser):
    page = browser.new_page()
    texts = (
        '<text x="5" y="20">one</text><text x="9" y="22">two</text><text x="95" y="50">far</text>'
    )
    page.set_content(f'<svg width="100" height="60">{texts}</svg>')
    assert page.evaluate(LAYOUT_FAULTS) == ['"two" overlaps "one"', '"far" is clipped']


def test_transfer_rates_that_are_bounds_do_not_overlap(browser):
    bound = replace(made_reports.rate(32.8), high=None, warning="Uneven.")
    rates = dict.fromkeys(("host_to_device_gbps", "device_to_host_gbps"), bound)
    report = made_reports.with_findings(made_reports.desktop(), "Transfer", **rates)
    page = browser.new_page(viewport={"width": 2400, "height": 800})
    page.set_content(f"<div>{draw_chip(report)}</div><div>{draw_chip(report, narrow=True)}</div>")
    assert page.evaluate(LAYOUT_FAULTS) == []


def test_a_fleets_page_fits_a_phone(browser, tmp_path):
    for name in ("desktop", "phone", "half_finished"):
        made_reports.save_run(tmp_path / name, getattr(made_reports, name)())
    fleet("report", tmp_path, out=tmp_path / "out")
    page = browser.new_page(viewport={"width": 360, "height": 800})
    page.goto((tmp_path / "out" / "fleet.html").as_uri())
    assert page.locator("tbody a").count() == 3
    assert page.evaluate(LAYOUT_FAULTS) == []
