"""`report.html`: one file that opens offline, with each figure also saved beside it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from markupsafe import Markup

from vkbench.files import require_writable, write_atomically
from vkbench.model.findings import Report
from vkbench.reporting.advice import advise
from vkbench.reporting.chip.diagram import draw_chip
from vkbench.reporting.conditions import conditions
from vkbench.reporting.datasheet import datasheet
from vkbench.reporting.figures.files import Picture, draw_ceilings, draw_plot, safe_name
from vkbench.reporting.painter import Painter
from vkbench.reporting.rates import core_rates
from vkbench.reporting.roofline import ceilings
from vkbench.reporting.templating import render
from vkbench.reporting.text import format_interval, format_number, format_quantity

PAGE, FOLDER = "report.html", "plots"


def plot_tasks(report: Report, aspect: str) -> list[Callable[[], Picture]]:
    caption = f"{report.device.label} · {aspect}"
    return [partial(draw_plot, plot, caption) for plot in report.aspects[aspect].plots]


def figure_tasks(report: Report) -> list[Callable[[], Picture]]:
    """All that the page will ask a painter for, the slowest first."""
    plots = [task for name in report.aspects for task in plot_tasks(report, name)]
    return _roofline_tasks(report) + plots


def write_page(report: Report, folder: Path | str, painter: Painter | None = None) -> Path:
    """Write the page into the folder, and its figures as SVG into `plots/` there."""
    folder, painter = Path(folder), painter or Painter()
    require_writable(folder / FOLDER)
    pictures = {
        name: [_saved(painter.result(task), folder) for task in plot_tasks(report, name)]
        for name in report.aspects
    }
    write_atomically(folder / FOLDER / "chip.svg", draw_chip(report))
    write_atomically(folder / FOLDER / "chip_narrow.svg", draw_chip(report, narrow=True))
    links = {picture.name for each in pictures.values() for picture in each}
    if rooflines := [painter.result(task) for task in _roofline_tasks(report)]:
        _saved(rooflines[0], folder)
    page = render(
        "report.html",
        report=report,
        chips=[Markup(draw_chip(report, narrow=narrow, links=links)) for narrow in (False, True)],
        advice=advise(report),
        roofs=ceilings(report, keep_doubted=True),
        rooflines=rooflines,
        rates=core_rates(report),
        interval=format_interval,
        sections=datasheet(report),
        pictures=pictures,
        anchor=lambda plot: f"#plot-{safe_name(plot)}" if plot and safe_name(plot) in links else "",
        conditions=conditions(report),
        quantity=format_quantity,
        number=format_number,
    )
    write_atomically(folder / PAGE, page)
    return folder / PAGE


def _saved(picture: Picture, folder: Path) -> Picture:
    picture.save(folder / FOLDER)
    return picture


def _roofline_tasks(report: Report) -> list[Callable[[], Picture]]:
    """One for a desk and one for a phone, or none without both kinds of roof."""
    roofs = ceilings(report, keep_doubted=True)
    if not (roofs.compute and roofs.memory):
        return []
    return [partial(draw_ceilings, roofs, narrow) for narrow in (False, True)]
