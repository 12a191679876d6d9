"""A sweep as lines: samples, medians, fitted plateaus, flagged points, and edges with intervals."""

import math
from collections.abc import Sequence

import numpy as np
import seaborn as sns

from vkbench.model.plots import Curve, Marker, Series
from vkbench.reporting.figures.axes import Scale, fit_scale
from vkbench.reporting.figures.sheet import EDGE, LINE, NOTE_SIZE, WIDTH, Key, Sheet, left_margin
from vkbench.reporting.figures.thinning import Floats, drawable, thin_cloud, thin_line
from vkbench.reporting.palette import FAINT, INK, MUTED, PAPER, blend, series_style
from vkbench.reporting.text import format_quantity, shorten, text_width

HEIGHT, RIGHT, LINE_WIDTH = 175.0, 20.0, 1.5
# Each dot is about 130 bytes of SVG, and a report has some thirty figures.
MAX_DOTS = 500
# Past this many, a dot on each median would hide the line.
MAX_MARKED_POINTS = 40
MARKS = "o^svD"
# Samples may stretch the y axis this far past the medians; those beyond sit on its edge.
SAMPLE_REACH = 1.25


def draw_curve(curve: Curve, caption: str = "", styles: Sequence[int] = ()) -> Sheet:
    """In a comparison, `styles` gives each series' input, 0 being the baseline."""
    y = fit_scale(curve.y, _y_extent(curve.series), from_zero=True)
    left = left_margin(y.labels)
    markers = sorted((m for m in curve.markers if math.isfinite(m.value)), key=lambda m: m.value)
    xs = np.concatenate([[m.value for m in markers], *(each.x for each in curve.series)])
    x = fit_scale(curve.x, xs, room=WIDTH - left - RIGHT)
    tags = _place_tags(markers, curve.x.unit, x, left)
    above = LINE * max((row + 1 for _, row, _ in tags), default=0)
    keys = _keys(curve, styles)
    sheet = Sheet(curve.title, caption, keys, left=left, right=RIGHT, height=HEIGHT, above=above)
    for series, key in zip(curve.series, keys, strict=False):
        _draw_series(sheet, series, x, y, key, MAX_DOTS // len(curve.series))
    for marker, (middle, row, text) in zip(markers, tags, strict=True):
        _draw_marker(sheet, marker, x)
        sheet.write(middle, sheet.bottom + HEIGHT + 7 + row * LINE, text, NOTE_SIZE, ha="center")
    sheet.apply(x, y)
    return sheet


def _y_extent(all_series: Sequence[Series]) -> Floats:
    medians: Floats = np.concatenate([[], *(series.y for series in all_series)])
    medians = medians[np.isfinite(medians)]
    if not len(medians):
        return medians
    samples = np.concatenate([series.samples_y for series in all_series])
    near = (samples >= medians.min() / SAMPLE_REACH) & (samples <= medians.max() * SAMPLE_REACH)
    return np.concatenate([medians, samples[near]])


def _keys(curve: Curve, styles: Sequence[int]) -> list[Key]:
    """First a key for each series. Their marks differ too, for print and for lines that meet."""
    keys = []
    for series, number in zip(curve.series, styles or range(len(curve.series)), strict=True):
        sparse = len(series.x) <= min(MAX_MARKED_POINTS, MAX_DOTS // len(curve.series))
        mark = MARKS[number % len(MARKS)] if sparse else ""
        keys.append(Key(series.label or "median", *series_style(number), mark, LINE_WIDTH))
    if styles and styles[0] == 0:
        # A baseline is broad and pale, so that it shows under a rival that matches it.
        keys[0] = Key(keys[0].label, blend(keys[0].color, PAPER, 0.5), width=3 * LINE_WIDTH)
    if any(len(series.samples_x) > len(series.x) for series in curve.series):
        keys.append(Key("samples", FAINT, "", "."))
    if any(series.plateaus for series in curve.series):
        keys.append(Key("plateau", INK, width=0.9))
    if any(marker.low < marker.high for marker in curve.markers):
        keys.append(Key("edge's interval", blend(MUTED, PAPER, 0.75), width=7))
    if any(any(series.flagged) for series in curve.series):
        keys.append(Key("flagged", INK, "", "x"))
    return keys


def _draw_series(sheet: Sheet, series: Series, x: Scale, y: Scale, key: Key, dots: int) -> None:
    def scatter(xs: Floats, ys: Floats, **style: object) -> None:
        keep = drawable(xs, ys, x, y) & (xs >= x.low) & (xs <= x.high)
        xs, ys = thin_cloud(xs[keep], np.clip(ys[keep], y.low, y.high), x, y, dots)
        sheet.axes.plot(xs, ys, linestyle="none", clip_on=False, **style)  # type: ignore[arg-type]

    xs, ys = np.asarray(series.x, float), np.asarray(series.y, float)
    flagged = np.asarray(series.flagged, bool) if len(series.flagged) else np.zeros(len(xs), bool)
    samples = np.asarray(series.samples_x, float), np.asarray(series.samples_y, float)
    if len(samples[0]):
        pale = blend(key.color, PAPER, 0.55)
        scatter(*samples, marker="o", markersize=2.6, markeredgewidth=0, color=pale, zorder=2)
    if flagged.any():
        dark = blend(key.color, INK, 0.3)
        scatter(xs[flagged], ys[flagged], marker="x", markersize=5, color=dark, zorder=5)
    keep = drawable(xs, ys, x, y) & ~flagged
    if keep.any():
        xs, ys = thin_line(xs[keep], ys[keep], x)
        line = {"color": key.color, "linestyle": key.dash, "linewidth": key.width, "zorder": 3}
        marks = {
            "marker": key.marker or ("o" if len(xs) == 1 else "none"),
            "markersize": 4.2,
            "markeredgewidth": 0,
        }
        sns.lineplot(x=xs, y=ys, estimator=None, ax=sheet.axes, **line, **marks)
    if series.plateaus:
        ends = [(max(p.start, x.low), p.end, math.nan) for p in series.plateaus]
        levels = np.repeat([plateau.level for plateau in series.plateaus], 3)
        sheet.axes.plot(np.ravel(ends), levels, color=INK, linewidth=0.9, zorder=4)


def _draw_marker(sheet: Sheet, marker: Marker, x: Scale) -> None:
    if marker.low < marker.high:
        low, high = max(marker.low, x.low), min(marker.high, x.high)
        sheet.axes.axvspan(low, high, color=MUTED, alpha=0.16, linewidth=0, zorder=1)
    sheet.axes.axvline(marker.value, color=MUTED, linewidth=0.8, linestyle=(0, (3, 2)), zorder=1.5)


def _place_tags(
    markers: Sequence[Marker], unit: str, x: Scale, left: float
) -> list[tuple[float, int, str]]:
    """Each edge's label over its line, in the lowest row where it touches no other."""
    tags, row_ends = [], list[float]()
    for marker in markers:
        value = format_quantity(marker.value, unit if unit == "B" else "")
        text = (
            marker.label if value in marker.label.split(": ")[-1:] else f"{marker.label}: {value}"
        )
        text = shorten(text.removeprefix(": "), WIDTH / 2, NOTE_SIZE)
        half = text_width(text, NOTE_SIZE) / 2
        middle = left + x.share(marker.value) * (WIDTH - left - RIGHT)
        middle = min(max(middle, left + half), WIDTH - EDGE - half)
        free = (row for row, end in enumerate(row_ends) if end + 6 <= middle - half)
        row = next(free, len(row_ends))
        row_ends[row : row + 1] = [middle + half]
        tags.append((middle, row, text))
    return tags
