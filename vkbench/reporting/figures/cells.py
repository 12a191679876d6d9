"""The one heatmap drawer: cells, their labels and the colour bar. Callers lay out the page."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Colormap, LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.image import BboxImage
from matplotlib.transforms import Affine2D, Bbox, TransformedBbox

from vkbench.reporting.figures.axes import TICK_SIZE, Scale
from vkbench.reporting.figures.thinning import Floats
from vkbench.reporting.palette import HEATMAP, INK, MUTED, PAPER
from vkbench.reporting.text import text_width

BLANK = "#f4f4f4"
MAX_VECTOR_CELLS = 400  # past this many, a picture is smaller than a path for each
DARK_LUMINANCE = 0.27  # below it, white text is the easier to read
TICK_LENGTH = 2.5
Box = tuple[float, float, float, float]  # left, bottom, width and height, in points


@dataclass(frozen=True)
class Panel:
    """Values and labels go by row, from the bottom, and then by column."""

    axes: Axes
    values: Floats  # NaN where blank
    labels: Sequence[Sequence[str]] = ()


def draw_heatmap(
    figure: Figure,
    panels: Sequence[Panel],
    scale: Scale,
    bar: Box,
    text_size: float,
    colormap: str = HEATMAP,
) -> None:
    """All panels share the scale. Give the figure no canvas, or seaborn draws it for each one."""
    colors = sns.color_palette(colormap, as_cmap=True)
    norm = (LogNorm if scale.log else Normalize)(scale.low, scale.high)
    for panel in panels:
        axes, values, labelled = panel.axes, panel.values, bool(panel.labels)
        sns.heatmap(
            values,
            ax=axes,
            cmap=colors,
            norm=norm,
            vmin=scale.low,  # else seaborn looks for limits, and warns of a blank panel
            vmax=scale.high,
            cbar=False,
            xticklabels=False,
            yticklabels=False,
            # Lines keep labels apart. Without labels, the cells' own colour hides the seams.
            linecolor=PAPER if labelled else "face",
            linewidths=0.5 if labelled else 0.3,
            rasterized=not labelled and values.size > MAX_VECTOR_CELLS,
        )
        axes.set(ylim=(0, len(values)), facecolor=BLANK)
        if labelled:
            _annotate(panel, colors(norm(values.ravel())), text_size)
    _draw_bar(figure, scale, bar, colors)


def _annotate(panel: Panel, shades: Floats, size: float) -> None:
    is_dark = np.reshape(sns.utils.relative_luminance(shades), panel.values.shape) < DARK_LUMINANCE
    for row, column in np.argwhere(np.isfinite(panel.values)):
        label, color = panel.labels[row][column], PAPER if is_dark[row, column] else INK
        look = {"size": size, "color": color, "ha": "center", "va": "center_baseline"}
        panel.axes.figure.text(column + 0.5, row + 0.5, label, look, transform=panel.axes.transData)


def _draw_bar(figure: Figure, scale: Scale, box: Box, colors: Colormap) -> None:
    """Matplotlib's own takes a second set of axes, and as long again to draw."""
    left, bottom, width, height = box
    upright = height > width
    points = Affine2D().scale(1 / 72) + figure.dpi_scale_trans

    def at(share: float, out: float) -> tuple[float, float]:
        """`out` is in points from the labelled edge: the right one, or the lower."""
        along = share * max(width, height)
        return (left + width + out, bottom + along) if upright else (left + along, bottom - out)

    def write(share: float, out: float, text: str, align: str, rotation: float = 0) -> None:
        look = {"size": TICK_SIZE, "color": MUTED, "ha": align, "va": "center_baseline"}
        turn = {"rotation": rotation, "rotation_mode": "anchor"}
        figure.text(*at(share, out), text, {**look, **turn}, transform=points)

    ramp = colors(np.arange(colors.N).reshape((-1, 1) if upright else (1, -1)))
    image = BboxImage(TransformedBbox(Bbox.from_bounds(*box), points), origin="lower", data=ramp)
    figure.add_artist(image)
    shares = [scale.share(tick) for tick in scale.ticks]
    ticks = [[at(share, 0), at(share, TICK_LENGTH)] for share in shares]
    figure.add_artist(LineCollection(ticks, colors=MUTED, linewidths=0.7, transform=points))
    for share, label in zip(shares, scale.labels, strict=True):
        write(share, 6 if upright else 8, label, "left" if upright else "center")
    widest = max((text_width(label, TICK_SIZE) for label in scale.labels), default=0)
    write(0.5, widest + 16 if upright else 20, scale.title, "center", 90 * upright)
