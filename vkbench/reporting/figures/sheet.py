"""A figure's frame: title, axes, legend and caption, placed in points from measured text.

Matplotlib's own layout engines draw a figure twice, which is most of what a report would cost.
"""

import io
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from vkbench.reporting.figures.axes import TICK_SIZE, Scale
from vkbench.reporting.palette import FAINT, INK, MUTED, RULE
from vkbench.reporting.text import printable, shorten, text_width, wrap

# About a phone's width in CSS pixels, so that text keeps its size there.
WIDTH = 380.0
EDGE = 6.0
TITLE_SIZE, LABEL_SIZE, NOTE_SIZE = 10.5, 9.5, 8.5
LINE, TICK_PITCH = 12.5, 10.5
SWATCH = 22.0
# Under the axes: the tick labels and the axis title.
FOOT = 34.0
PNG_DPI = 200

_STYLE: dict[Any, Any] = {
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "text.parse_math": False,  # a $ in a device's name is a dollar sign
    "text.color": INK,
    "svg.fonttype": "none",
    "svg.hashsalt": "vkbench",  # the same findings give the same bytes
    "axes.edgecolor": FAINT,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titley": 1.0,  # else every draw measures the axes to place a title that is not there
}
Ticks = Iterable[tuple[float, str]]  # labels, each with its share of the way along the axis


@dataclass(frozen=True)
class Key:
    """An entry of the legend."""

    label: str
    color: str
    dash: str = "-"
    marker: str = ""
    width: float = 1.8


@contextmanager
def house_style() -> Iterator[None]:
    """Our look, whatever the user's matplotlibrc says, and theirs again afterwards."""
    with mpl.rc_context(), warnings.catch_warnings():
        mpl.rcdefaults()
        mpl.rcParams.update(_STYLE)
        # An SVG keeps text as text, so the viewer's fonts supply what Matplotlib's lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def left_margin(labels: Sequence[str]) -> float:
    widest = max((text_width(label, TICK_SIZE) for label in labels), default=0)
    return EDGE + LINE + 8 + widest


class Sheet:
    """One set of axes with room kept around it. Positions are points from the bottom left."""

    def __init__(
        self,
        title: str,
        caption: str,
        keys: Sequence[Key] = (),
        *,
        left: float,
        right: float,
        height: float,
        above: float = 0,
        below: float = FOOT,
        width: float = WIDTH,
    ) -> None:
        inner = width - 2 * EDGE
        heading = wrap(title, inner, TITLE_SIZE, bold=True, limit=3)
        footer = wrap(caption, inner, NOTE_SIZE, limit=4)
        legend = _flow(keys, inner)
        legend_rows = legend[-1][1] + 1 if legend else 0
        self.left, self.width, self.height = left, width - left - right, height
        self.bottom = EDGE + LINE * (len(footer) + legend_rows) + below
        total = self.bottom + height + above + 8 + (LINE + 2) * len(heading) + EDGE
        self.figure = Figure(figsize=(width / 72, total / 72), dpi=72)
        box = (left / width, self.bottom / total, self.width / width, height / total)
        self.axes = self.figure.add_axes(box)
        # Matplotlib's ticks cost more than the rest of a figure, so labels and grid are ours.
        for axis in (self.axes.xaxis, self.axes.yaxis):
            axis.set_ticks([])
            axis.set_visible(False)
        for row, line in enumerate(heading):
            self.write(EDGE, total - EDGE - 7 - row * (LINE + 2), line, TITLE_SIZE, weight="bold")
        for row, line in enumerate(reversed(footer)):
            self.write(EDGE, EDGE + 4 + row * LINE, line, NOTE_SIZE, color=MUTED)
        for x, row, key in legend:
            self._draw_key(EDGE + x, self.bottom - below - 5 - row * LINE, key)

    def write(self, x: float, y: float, text: str, size: float, **style: Any) -> None:
        style = {"va": "center_baseline", **style}
        self.figure.text(x / 72, y / 72, printable(text), size=size, **style, **self._inches)

    def rule(self, xs: Sequence[float], ys: Sequence[float], **style: Any) -> None:
        line = Line2D([x / 72 for x in xs], [y / 72 for y in ys], **style, **self._inches)
        self.figure.add_artist(line)

    def name_axes(self, x_title: str, y_title: str, drop: float = 0) -> None:
        x_title = shorten(x_title, self.width + 20, LABEL_SIZE)
        middle = self.left + self.width / 2
        self.write(middle, self.bottom - 23 - drop, x_title, LABEL_SIZE, ha="center", color=MUTED)
        size = LABEL_SIZE if text_width(y_title, LABEL_SIZE) < self.height + 24 else NOTE_SIZE
        upright = {"ha": "center", "rotation": 90, "rotation_mode": "anchor", "color": MUTED}
        y_title = shorten(y_title, self.height + 40, size)
        self.write(EDGE + 5, self.bottom + self.height / 2 - 8, y_title, size, **upright)

    def apply(self, x: Scale, y: Scale) -> None:
        """Call this after plotting: seaborn takes a slow path on axes that are already log."""
        self.axes.set(xscale="log" if x.log else "linear", yscale="log" if y.log else "linear")
        self.axes.set(xlim=(x.low, x.high), ylim=(y.low, y.high))
        across, up = ([scale.share(tick) for tick in scale.ticks] for scale in (x, y))
        lines = [[(at, 0), (at, 1)] for at in across] + [[(0, at), (1, at)] for at in up]
        look: dict[str, Any] = {"colors": RULE, "linewidths": 0.7, "zorder": 0}
        self.axes.add_collection(
            LineCollection(lines, transform=self.axes.transAxes, **look), autolim=False
        )
        self.label_ticks(zip(across, x.labels, strict=True), zip(up, y.labels, strict=True))
        self.name_axes(x.title, y.title)

    def label_ticks(self, across: Ticks, up: Ticks) -> None:
        for share, label in across:
            x = self.left + share * self.width
            for row, line in enumerate(label.split("\n")):
                y = self.bottom - 9 - row * TICK_PITCH
                self.write(x, y, line, TICK_SIZE, ha="center", color=MUTED)
        for share, label in up:
            y = self.bottom + share * self.height
            self.write(self.left - 4, y, label, TICK_SIZE, ha="right", color=MUTED)

    def render(self, kind: str = "svg") -> bytes:
        """The figure as "svg" or "png"."""
        buffer = io.BytesIO()
        unstamped = dict.fromkeys(("Date", "Creator", "Format", "Type")) if kind == "svg" else None
        self.figure.savefig(buffer, format=kind, dpi=PNG_DPI, metadata=unstamped)
        return buffer.getvalue()

    @property
    def _inches(self) -> dict[str, Any]:
        return {"transform": self.figure.dpi_scale_trans}

    def _draw_key(self, x: float, y: float, key: Key) -> None:
        self.rule(
            [x, x + 8, x + 16],
            [y] * 3,
            color=key.color,
            linestyle=key.dash or "none",
            linewidth=key.width,
            solid_capstyle="butt",
            marker=key.marker or "none",
            markevery=[1],
            markersize=5,
            markeredgewidth=float(key.marker == "x"),
        )
        self.write(x + SWATCH - 1, y, key.label, NOTE_SIZE)


def _flow(keys: Sequence[Key], width: float) -> list[tuple[float, int, Key]]:
    """Each key with its x and its row, filling rows as words fill lines."""
    placed, x, row = [], 0.0, 0
    for key in keys:
        label = shorten(key.label, width - SWATCH, NOTE_SIZE)
        needed = SWATCH + text_width(label, NOTE_SIZE)
        if x and x + needed > width:
            x, row = 0.0, row + 1
        placed.append((x, row, Key(label, key.color, key.dash, key.marker, key.width)))
        x += needed + 10
    return placed
