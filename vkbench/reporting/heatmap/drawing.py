"""Lays out a picture's tiles as heatmaps on one logarithmic colour scale.

Everything is placed in inches: matplotlib's automatic layouts draw a figure twice or more.
"""

import io
import math
import textwrap
from collections.abc import Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vkbench.reporting.figures.axes import Scale, log_scale
from vkbench.reporting.figures.cells import Panel, draw_heatmap
from vkbench.reporting.figures.sheet import house_style
from vkbench.reporting.heatmap.picture import Picture, Tile
from vkbench.reporting.palette import HEATMAP, INK

CELL_WIDTH, CELL_HEIGHT = 0.62, 0.40
MIN_GRID_WIDTH, MIN_GRID_HEIGHT = 6.8, 1.6  # room for the caption, and for the axis's label
LEFT, GAP, BAR_WIDTH, SCALE_WIDTH = 0.95, 0.3, 0.2, 1.25
HEADING, LINE, AXIS_HEIGHT = 0.5, 0.18, 0.7
CHARACTERS_PER_INCH = 14  # of the caption's font, with a little to spare
MAX_TITLE_CHARACTERS = 300
MAX_CAPTION_LINES = 24
DPI, MAX_PIXELS = 120, 4000
CELL_TEXT_SIZE = 8.5
RATIO_COLORMAP = "vlag_r"


def render(picture: Picture, kind: str) -> bytes:
    with house_style(), matplotlib.rc_context({"text.hinting": "none"}):
        figure, stream = _figure(picture), io.BytesIO()
        dpi = min(DPI, MAX_PIXELS / max(figure.get_size_inches()))
        metadata = {"Date": None} if kind == "svg" else None
        figure.savefig(stream, format=kind, dpi=dpi, metadata=metadata)
    return stream.getvalue()


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text[:MAX_TITLE_CHARACTERS])


def _wrap(lines: Sequence[str], inches: float, indent: str = "") -> list[str]:
    width = int(inches * CHARACTERS_PER_INCH)
    return [
        part
        for line in lines
        for part in textwrap.wrap(_printable(line), width, subsequent_indent=indent)
    ][:MAX_CAPTION_LINES]


def _scale(picture: Picture) -> Scale:
    values = [each for tile in picture.tiles for row in tile.values for each in row if each > 0]
    low, high = min(values, default=1.0), max(values, default=1.0)
    if picture.is_ratio:
        reach = max(high, 1 / low, 2.0)
        return log_scale(picture.scale, 1 / reach, reach)
    # Stretched over the whole scale, mere noise would look like structure.
    slack = math.sqrt(max(1.0, 3 * low / high))
    return log_scale(picture.scale, low / slack, high * slack)


def _figure(picture: Picture) -> Figure:
    tiles, columns = picture.tiles, picture.columns
    grid_width = max(MIN_GRID_WIDTH, CELL_WIDTH * max(len(tile.contentions) for tile in tiles))
    grid_height = max(MIN_GRID_HEIGHT, CELL_HEIGHT * max(len(tile.paddings) for tile in tiles))
    titles = [_wrap(tile.title, grid_width, "    ") for tile in tiles]
    captions = [_wrap(tile.caption, grid_width + LEFT - GAP, "    ") for tile in tiles]
    above = LINE * max(map(len, titles)) + 0.1
    tile_height = above + grid_height + AXIS_HEIGHT + LINE * max(map(len, captions)) + 0.2
    tile_width = LEFT + grid_width + GAP
    width = columns * tile_width + SCALE_WIDTH
    height = HEADING + math.ceil(len(tiles) / columns) * tile_height
    figure = Figure((width, height), dpi=DPI, facecolor="white")

    def write(left: float, top: float, lines: Sequence[str], size: float = 9) -> None:
        for number, line in enumerate(lines):
            y = 1 - (top + LINE * (number + 0.75)) / height
            figure.text(left / width, y, line, size=size, weight="bold" if size > 9 else "normal")

    write(LEFT, 0.2, [_printable(picture.title)], size=13)
    panels = []
    for index, tile in enumerate(tiles):
        row, column = divmod(index, columns)
        left, top = column * tile_width + LEFT, HEADING + row * tile_height
        foot = top + above + grid_height
        write(left, top, titles[index])
        write(left - LEFT + GAP, foot + AXIS_HEIGHT, captions[index])
        box = left / width, 1 - foot / height, grid_width / width, grid_height / height
        panels.append(Panel(figure.add_axes(box), np.array(tile.values, float), tile.labels))
    bottom = height - HEADING - above - grid_height
    bar = 72 * columns * tile_width, 72 * bottom, 72 * BAR_WIDTH, 72 * grid_height
    colormap = RATIO_COLORMAP if picture.is_ratio else HEATMAP
    draw_heatmap(figure, panels, _scale(picture), bar, CELL_TEXT_SIZE, colormap)
    for panel, tile in zip(panels, tiles, strict=True):
        _name_axes(panel.axes, tile)
    return figure


def _name_axes(axes: Axes, tile: Tile) -> None:
    for axis, ticks in ((axes.xaxis, tile.contentions), (axes.yaxis, tile.paddings)):
        axis.set_ticks(np.arange(len(ticks)) + 0.5, [str(tick) for tick in ticks])
    axes.tick_params(length=0, labelsize=9, labelcolor=INK)
    axes.set_xlabel("Contention (threads on each word)", size=10, color=INK)
    axes.set_ylabel("Padding (words apart)", size=10, color=INK)
