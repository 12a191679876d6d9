"""Draws a picture's tiles as seaborn heatmaps on one logarithmic colour scale.

Everything is placed in inches: matplotlib's automatic layouts draw a figure twice or more.
"""

import io
import math
import textwrap
import warnings
from collections.abc import Sequence

import matplotlib
import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from vkbench.reporting.heatmap.picture import Picture, Tile

CELL_WIDTH, CELL_HEIGHT = 0.62, 0.40
MIN_GRID_WIDTH, MIN_GRID_HEIGHT = 6.8, 1.6  # room for the caption, and for the axis's label
LEFT, GAP, SCALE_WIDTH = 0.95, 0.3, 1.25
HEADING, LINE, AXIS_HEIGHT = 0.5, 0.18, 0.7
CHARACTERS_PER_INCH = 14  # of the caption's font, with a little to spare
MAX_TITLE_CHARACTERS = 300
MAX_CAPTION_LINES = 24
DPI, MAX_PIXELS = 120, 4000
_STYLE = {
    "font.size": 9,
    "svg.fonttype": "none",  # text stays text, which is also five times quicker than outlines
    "svg.hashsalt": "vkbench",
    "text.parse_math": False,  # a device's name may hold dollar signs
    "text.hinting": "none",
}


def render(picture: Picture, formats: Sequence[str]) -> dict[str, bytes]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure, rendered = _figure(picture), {}
        dpi = min(DPI, MAX_PIXELS / max(figure.get_size_inches()))
        for name in formats:
            stream = io.BytesIO()
            metadata = {"Date": None} if name == "svg" else None
            figure.savefig(stream, format=name, dpi=dpi, metadata=metadata)
            rendered[name] = stream.getvalue()
    return rendered


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text[:MAX_TITLE_CHARACTERS])


def _wrap(lines: Sequence[str], inches: float, indent: str = "") -> list[str]:
    width = int(inches * CHARACTERS_PER_INCH)
    return [
        part
        for line in lines
        for part in textwrap.wrap(_printable(line), width, subsequent_indent=indent)
    ][:MAX_CAPTION_LINES]


def _colours(picture: Picture) -> tuple[Colormap, LogNorm]:
    values = [each for tile in picture.tiles for row in tile.values for each in row if each > 0]
    low, high = min(values, default=1.0), max(values, default=1.0)
    if picture.is_ratio:
        reach = max(high, 1 / low, 2.0)
        return sns.color_palette("vlag_r", as_cmap=True), LogNorm(1 / reach, reach)
    # Stretched over the whole scale, mere noise would look like structure.
    slack = math.sqrt(max(1.0, 3 * low / high))
    return sns.color_palette("viridis", as_cmap=True), LogNorm(low / slack, high * slack)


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
    FigureCanvasAgg(figure)

    def box(left: float, top: float, across: float) -> Axes:
        bottom = 1 - (top + grid_height) / height
        return figure.add_axes((left / width, bottom, across / width, grid_height / height))

    def write(left: float, top: float, lines: Sequence[str], size: float = 9) -> None:
        for number, line in enumerate(lines):
            y = 1 - (top + LINE * (number + 0.75)) / height
            figure.text(left / width, y, line, size=size, weight="bold" if size > 9 else "normal")

    colours, norm = _colours(picture)
    for index, tile in enumerate(tiles):
        row, column = divmod(index, columns)
        left, top = column * tile_width + LEFT, HEADING + row * tile_height + above
        _heatmap(box(left, top, grid_width), tile, colours, norm)
    # After the heatmaps, since seaborn draws all that the figure holds each time.
    write(LEFT, 0.2, [_printable(picture.title)], size=13)
    for index, (title, caption) in enumerate(zip(titles, captions, strict=True)):
        row, column = divmod(index, columns)
        left, top = column * tile_width + LEFT, HEADING + row * tile_height
        write(left, top, title)
        write(left - LEFT + GAP, top + above + grid_height + AXIS_HEIGHT, caption)
    _scale(figure, box(columns * tile_width, HEADING + above, 0.2), picture.scale, colours, norm)
    for axes in figure.axes:
        axes.set_visible(True)
    return figure


def _heatmap(axes: Axes, tile: Tile, colours: Colormap, norm: LogNorm) -> None:
    values = np.array(tile.values, float)
    # seaborn draws the whole figure to see whether its labels overlap; hidden, that is free.
    axes.set_visible(False)
    sns.heatmap(
        values,
        ax=axes,
        cmap=colours,
        norm=norm,
        vmin=norm.vmin,
        vmax=norm.vmax,
        annot=np.array(tile.labels),
        fmt="",
        annot_kws={"size": 8.5},
        linewidths=0.5,
        cbar=False,
        xticklabels=False,
        yticklabels=False,
    )
    axes.invert_yaxis()
    axes.set_facecolor("#f4f4f4")
    for axis, ticks in ((axes.xaxis, tile.contentions), (axes.yaxis, tile.paddings)):
        axis.set_ticks(np.arange(len(ticks)) + 0.5, [str(tick) for tick in ticks])
    axes.tick_params(length=0)
    axes.set_xlabel("Contention (threads on each word)", size=10)
    axes.set_ylabel("Padding (words apart)", size=10)


def _scale(figure: Figure, axes: Axes, label: str, colours: Colormap, norm: LogNorm) -> None:
    bar = figure.colorbar(ScalarMappable(norm, colours), cax=axes, label=label)
    decades = math.log10((norm.vmax or 1) / (norm.vmin or 1))
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 3 else (1,)))
    axes.yaxis.set_major_formatter(
        FuncFormatter(lambda value, _: f"{value:,.0f}" if value >= 1 else f"{value:.2g}")
    )
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.minorticks_off()
    bar.outline.set_visible(False)
