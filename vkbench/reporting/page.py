"""`report.html`: one file that opens offline, with each figure also saved beside it."""

from pathlib import Path

from markupsafe import Markup

from vkbench.files import require_writable, write_atomically
from vkbench.model.findings import Report
from vkbench.reporting.advice import advise
from vkbench.reporting.chip.diagram import draw_chip
from vkbench.reporting.conditions import conditions
from vkbench.reporting.datasheet import datasheet
from vkbench.reporting.figures.files import Picture, draw_plot, picture_of, safe_name
from vkbench.reporting.figures.roofs import draw_roofs
from vkbench.reporting.figures.sheet import WIDTH, house_style
from vkbench.reporting.roofline import Ceilings, ceilings
from vkbench.reporting.templating import render
from vkbench.reporting.text import format_number, format_quantity

PAGE, FOLDER = "report.html", "plots"


def write_page(report: Report, folder: Path | str) -> Path:
    """Write the page into the folder, and its figures as SVG into `plots/` there."""
    folder = Path(folder)
    require_writable(folder / FOLDER)
    pictures = {
        name: [draw_plot(plot, f"{report.device.label} · {name}") for plot in result.plots]
        for name, result in report.aspects.items()
    }
    roofs = ceilings(report, keep_doubted=True)
    rooflines = _rooflines(roofs)
    drawn = [picture for each in pictures.values() for picture in each]
    for picture in drawn + rooflines[:1]:
        picture.save(folder / FOLDER)
    write_atomically(folder / FOLDER / "chip.svg", draw_chip(report))
    write_atomically(folder / FOLDER / "chip_narrow.svg", draw_chip(report, narrow=True))
    links = {picture.name for picture in drawn}
    page = render(
        "report.html",
        report=report,
        chips=[Markup(draw_chip(report, narrow=narrow, links=links)) for narrow in (False, True)],
        advice=advise(report),
        roofs=roofs,
        rooflines=rooflines,
        sections=datasheet(report),
        pictures=pictures,
        anchor=lambda plot: f"#plot-{safe_name(plot)}" if plot and safe_name(plot) in links else "",
        conditions=conditions(report),
        quantity=format_quantity,
        number=format_number,
    )
    write_atomically(folder / PAGE, page)
    return folder / PAGE


def _rooflines(roofs: Ceilings) -> list[Picture]:
    """One for a desk and one for a phone, or none without both kinds of roof."""
    if not (roofs.compute and roofs.memory):
        return []
    with house_style():
        sheets = draw_roofs(roofs), draw_roofs(roofs, width=WIDTH)
        return [picture_of(sheet, "roofline", f"Roofline of {roofs.device}") for sheet in sheets]
