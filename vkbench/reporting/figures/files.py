"""Figures as files, and as data for a page that must stand alone.

Only the process that draws imports Matplotlib, which is seldom the one that asks.
"""

import re
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from vkbench.files import write_atomically
from vkbench.model.plots import Curve, Plot
from vkbench.reporting.roofline import Ceilings

if TYPE_CHECKING:
    from vkbench.reporting.figures.sheet import Sheet


@dataclass(frozen=True)
class Picture:
    name: str
    title: str
    svg: bytes
    width: int
    height: int

    @property
    def uri(self) -> str:
        return f"data:image/svg+xml;base64,{b64encode(self.svg).decode()}"

    def save(self, folder: Path) -> None:
        write_atomically(folder / f"{self.name}.svg", self.svg)


def safe_name(name: str) -> str:
    """A name fit for a file and for a link within a page."""
    return re.sub(r"[^A-Za-z0-9_-]+", "_", name)[:100]


def _picture_of(sheet: "Sheet", name: str, title: str) -> Picture:
    width, height = sheet.figure.get_size_inches() * 72
    return Picture(safe_name(name), title, sheet.render(), round(width), round(height))


def draw_plot(plot: Plot, caption: str, styles: Sequence[int] = ()) -> Picture:
    from vkbench.reporting.figures.curves import draw_curve
    from vkbench.reporting.figures.grids import draw_grid
    from vkbench.reporting.figures.sheet import house_style

    with house_style():
        if isinstance(plot, Curve):
            return _picture_of(draw_curve(plot, caption, styles), plot.name, plot.title)
        return _picture_of(draw_grid(plot, caption), plot.name, plot.title)


def draw_ceilings(roofs: Ceilings, narrow: bool) -> Picture:
    from vkbench.reporting.figures.roofs import WIDE, draw_roofs
    from vkbench.reporting.figures.sheet import WIDTH, house_style

    with house_style():
        sheet = draw_roofs(roofs, width=WIDTH if narrow else WIDE)
        return _picture_of(sheet, "roofline", f"Roofline of {roofs.device}")


def curve_png(curve: Curve, caption: str) -> bytes:
    from vkbench.reporting.figures.curves import draw_curve
    from vkbench.reporting.figures.sheet import house_style

    with house_style():
        return draw_curve(curve, caption).render("png")
