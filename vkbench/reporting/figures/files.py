"""Figures as files, and as data for a page that must stand alone."""

import re
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from vkbench.files import write_atomically
from vkbench.model.plots import Curve, Plot
from vkbench.reporting.figures.curves import draw_curve
from vkbench.reporting.figures.grids import draw_grid
from vkbench.reporting.figures.sheet import Sheet, house_style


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


def picture_of(sheet: Sheet, name: str, title: str) -> Picture:
    width, height = sheet.figure.get_size_inches() * 72
    return Picture(safe_name(name), title, sheet.render(), round(width), round(height))


def draw_plot(plot: Plot, caption: str, styles: Sequence[int] = ()) -> Picture:
    with house_style():
        if isinstance(plot, Curve):
            return picture_of(draw_curve(plot, caption, styles), plot.name, plot.title)
        return picture_of(draw_grid(plot, caption), plot.name, plot.title)
