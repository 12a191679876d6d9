"""The hierarchical roofline: sloping roofs for memory, flat ones for arithmetic."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np
import seaborn as sns

from vkbench.model.plots import Axis
from vkbench.model.units import format_bytes
from vkbench.reporting.figures.axes import Scale, fit_scale
from vkbench.reporting.figures.sheet import EDGE, NOTE_SIZE, WIDTH, Key, Sheet, left_margin
from vkbench.reporting.palette import FAINT, INK, MUTED, PAPER, series_style
from vkbench.reporting.roofline import Ceilings, Point, Roof
from vkbench.reporting.text import DOUBT, format_number, format_rate, text_width

WIDE = 620.0
# How far the plot reaches past the outermost ridges.
REACH = 8.0
LABEL_PITCH = 11.5
LEADER = 12.0
POINT_MARKERS = "*P^vX"


def draw_roofs(found: Ceilings, points: Sequence[Point] = (), width: float = WIDE) -> Sheet:
    points = [point for point in points if point.intensity > 0 and point.gflops > 0]
    wide = width > WIDTH
    # At a phone's width the rates move from beside the roofs into the caption.
    labels = [f"{roof.label}  {_rate(roof)}" if wide else roof.label for roof in found.compute]
    right = LEADER + 4 + EDGE + max(text_width(label, NOTE_SIZE) for label in labels)
    x, y = _scales(found, points, width - right - 60)
    notes = [] if wide else [", ".join(f"{r.name} {_rate(r)}" for r in found.compute) + "."]
    if any(roof.doubted for roof in found.compute + found.memory):
        notes.append(f"{DOUBT} In doubt; the report's datasheet says why.")
    sheet = Sheet(
        f"Roofline of {found.device}",
        " ".join(notes),
        _keys(found, points),
        left=left_margin(y.labels),
        right=right,
        height=290 if wide else 240,
        width=width,
    )
    _draw_compute(sheet, found, labels, x, y)
    _draw_memory(sheet, found, x)
    _draw_sweeps(sheet, found)
    for number, point in enumerate(points):
        marker = POINT_MARKERS[number % len(POINT_MARKERS)]
        style = {"color": INK, "markeredgecolor": PAPER, "markersize": 14, "zorder": 6}
        sheet.axes.plot(point.intensity, point.gflops, marker=marker, **style)  # type: ignore[arg-type]
    sheet.apply(x, y)
    return sheet


def _rate(roof: Roof) -> str:
    return format_rate(roof.value, "GOP/s" if roof.name.startswith("int") else "GFLOP/s")


def _scales(found: Ceilings, points: Sequence[Point], room: float) -> tuple[Scale, Scale]:
    peaks, rates = [r.value for r in found.compute], [r.value for r in found.memory]
    xs = [peaks[0] / max(rates) / REACH, min(peaks) / max(rates), max(peaks) / min(rates) * 2]
    xs += [peaks[0] / min(rates) * REACH, *(point.intensity for point in points)]
    xs += [each for series in found.sweeps for each in series.x]
    x = fit_scale(Axis("arithmetic intensity", "FLOP/B", log=True), xs, room=room)
    ys = [*peaks, max(peaks) * 1.2, min(rates) * x.low, *(point.gflops for point in points)]
    ys += [each for series in found.sweeps for each in series.y]
    return x, fit_scale(Axis("throughput", "GFLOP/s or GOP/s", log=True), ys)


def _sweep_colors(found: Ceilings) -> list[str]:
    """A sweep takes the colour of the level that it is named after."""
    names = [roof.name.casefold() for roof in found.memory]
    for series in found.sweeps:
        if series.label.casefold() not in names:
            names.append(series.label.casefold())
    return [series_style(names.index(series.label.casefold()))[0] for series in found.sweeps]


def _keys(found: Ceilings, points: Sequence[Point]) -> list[Key]:
    keys = []
    for number, roof in enumerate(found.memory):
        name = roof.label + (f" ({format_bytes(roof.size_bytes)})" if roof.size_bytes else "")
        ridge = f"ridge at {format_number(found.ridge(roof))} FLOP/B"
        label = f"{name}: {format_rate(roof.value, 'GB/s')}, {ridge}"
        keys.append(Key(label, series_style(number)[0], _dash(roof)))
    keys.append(Key(f"{found.compute[0].name} ridge", INK, "", "D"))
    named = {roof.name.casefold() for roof in found.memory}
    if any(series.label.casefold() in named for series in found.sweeps):
        keys.append(Key("measured kernels", MUTED, "", "o"))
    for series, color in zip(found.sweeps, _sweep_colors(found), strict=True):
        if series.label.casefold() not in named:
            keys.append(Key(f"measured: {series.label}", color, "", "o"))
    if any(any(series.flagged) for series in found.sweeps):
        keys.append(Key("flagged", MUTED, "", "x"))
    for number, point in enumerate(points):
        keys.append(Key(point.label, INK, "", POINT_MARKERS[number % len(POINT_MARKERS)]))
    return keys


def _dash(roof: Roof) -> str:
    # Shared memory and the first cache are often equally fast, and both must show.
    return "--" if roof.name == "shared" else "-"


def _draw_sweeps(sheet: Sheet, found: Ceilings) -> None:
    clean: list[tuple[float, float, str]] = []
    for series, color in zip(found.sweeps, _sweep_colors(found), strict=True):
        xs, ys = np.asarray(series.x), np.asarray(series.y)
        flagged = np.asarray(series.flagged, bool) if series.flagged else np.zeros(len(xs), bool)
        keep = ~flagged & np.isfinite(xs) & np.isfinite(ys)
        clean += [(x, y, color) for x, y in zip(xs[keep], ys[keep], strict=True)]
        if flagged.any():
            sheet.axes.plot(xs[flagged], ys[flagged], "x", color=color, markersize=4.5, zorder=4)
    if clean:  # in one call, since each costs as much as the rest of the figure
        across, up, colors = map(list, zip(*clean, strict=True))
        dots = {"s": 20, "edgecolor": PAPER, "linewidth": 0.5, "zorder": 4}
        sns.scatterplot(x=across, y=up, c=colors, ax=sheet.axes, **dots)


def _draw_memory(sheet: Sheet, found: Ceilings, x: Scale) -> None:
    top, peak = max(roof.value for roof in found.compute), found.compute[0].value
    for number, roof in reversed(list(enumerate(found.memory))):
        color, ridge = series_style(number)[0], found.ridge(roof)
        for start, end, width in ((x.low, ridge, 1.8), (ridge, top / roof.value, 0.7)):
            heights = [start * roof.value, end * roof.value]
            sheet.axes.plot([start, end], heights, _dash(roof), color=color, linewidth=width)
        sheet.axes.plot(ridge, peak, "D", color=color, markeredgecolor=INK, markersize=5, zorder=5)


def _draw_compute(sheet: Sheet, found: Ceilings, labels: Sequence[str], x: Scale, y: Scale) -> None:
    fastest, edge = max(roof.value for roof in found.memory), sheet.left + sheet.width
    ranked = sorted(zip(found.compute, labels, strict=True), key=lambda pair: pair[0].value)
    levels = [sheet.bottom + y.share(roof.value) * sheet.height for roof, _ in ranked]
    spots = _spread(levels, sheet.bottom + sheet.height)
    for (roof, label), level, spot in zip(ranked, levels, spots, strict=True):
        color, width = (INK, 1.8) if roof is found.compute[0] else (FAINT, 1.0)
        ends = [roof.value / fastest, x.high]
        sheet.axes.plot(
            ends, [roof.value] * 2, color=color, linewidth=width, zorder=1.5 + width / 5
        )
        sheet.rule([edge, edge + LEADER], [level, spot], color=color, linewidth=0.6)
        sheet.write(edge + LEADER + 3, spot, label, NOTE_SIZE, color=INK if width > 1 else MUTED)


def _spread(levels: Sequence[float], top: float) -> list[float]:
    """Heights for labels, a line apart and as near to these rising levels as they can be."""
    steps = LABEL_PITCH * np.arange(len(levels))
    # Labels that would collide share their mean. scipy has this too, and takes 0.5 s to import.
    groups: list[list[float]] = []
    for level in np.array(levels) - steps:
        groups.append([level])
        while len(groups) > 1 and fmean(groups[-2]) > fmean(groups[-1]):
            groups[-2:] = [groups[-2] + groups[-1]]
    fitted = [fmean(group) for group in groups for _ in group]
    return [float(each) for each in np.minimum(fitted, top - steps[-1]) + steps]
