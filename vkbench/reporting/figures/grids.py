"""A two-dimensional sweep as a heatmap. A cell that was not measured stays blank."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vkbench.model.plots import Grid
from vkbench.reporting.figures.axes import TICK_SIZE, axis_title, fit_scale, tick_label
from vkbench.reporting.figures.cells import Panel, draw_heatmap
from vkbench.reporting.figures.sheet import (
    EDGE,
    FOOT,
    LINE,
    TICK_PITCH,
    WIDTH,
    Sheet,
    Ticks,
    left_margin,
)
from vkbench.reporting.figures.thinning import Floats
from vkbench.reporting.text import format_number, printable, shorten, text_width, wrap

RIGHT = 20.0
ROW_HEIGHT, MIN_HEIGHT, MAX_HEIGHT = 17.0, 110.0, 300.0
CELL_TEXT_SIZE = 7.5
BAR_WIDTH, BAR_HEIGHT, BAR_ROOM = WIDTH * 0.6, 7.0, 40.0
MIN_NAME_WIDTH, MAX_LABEL_WIDTH = 30.0, 130.0


def draw_grid(grid: Grid, caption: str = "") -> Sheet:
    cells = np.array(grid.cells, float).reshape(len(grid.rows), len(grid.columns))
    cells[~np.isfinite(cells) | (grid.value.log & (cells <= 0))] = np.nan
    rows = [shorten(row, MAX_LABEL_WIDTH, TICK_SIZE) for row in _labels(grid.rows, grid.y.unit)]
    left = left_margin(rows)
    columns = _column_labels(grid, WIDTH - left - RIGHT)
    drop = TICK_PITCH * (max(map(len, columns), default=1) - 1)
    height = min(max(ROW_HEIGHT * len(rows), MIN_HEIGHT), MAX_HEIGHT)
    below = FOOT + drop + BAR_ROOM
    sheet = Sheet(grid.title, caption, left=left, right=RIGHT, height=height, below=below)
    if np.isfinite(cells).any():
        scale = fit_scale(grid.value, cells.ravel(), from_zero=True, room=BAR_WIDTH)
        scale = replace(scale, title=shorten(scale.title, WIDTH - 2 * EDGE, TICK_SIZE))
        bar = (WIDTH - BAR_WIDTH) / 2, sheet.bottom - FOOT - drop - 11, BAR_WIDTH, BAR_HEIGHT
        panel = Panel(sheet.axes, cells, _cell_labels(sheet, cells))
        draw_heatmap(sheet.figure, [panel], scale, bar, CELL_TEXT_SIZE)
    widest = max((text_width(line, TICK_SIZE) for lines in columns for line in lines), default=0)
    across = _spaced(["\n".join(lines) for lines in columns], sheet.width, widest + 3)
    sheet.label_ticks(across, _spaced(rows, height, LINE))
    sheet.axes.set(xlim=(0, len(columns) or 1), ylim=(0, len(rows) or 1))
    sheet.name_axes(axis_title(grid.x), axis_title(grid.y), drop)
    return sheet


def _labels(values: Sequence[float | str], unit: str) -> list[str]:
    return [
        printable(value) if isinstance(value, str) else tick_label(value, unit).replace(",", "")
        for value in values
    ]


def _column_labels(grid: Grid, room: float) -> list[list[str]]:
    """Each as lines. A number that does not fit can be skipped and guessed; a name must wrap."""
    labels = _labels(grid.columns, grid.x.unit)
    if not any(isinstance(column, str) for column in grid.columns):
        return [[label] for label in labels]
    width = max(room / len(labels) - 4, MIN_NAME_WIDTH)
    return [wrap(label, width, TICK_SIZE, limit=5) or [""] for label in labels]


def _spaced(labels: list[str], room: float, each: float) -> Ticks:
    step = max(1, math.ceil(each * len(labels) / room))
    return [((index + 0.5) / len(labels), label) for index, label in enumerate(labels)][::step]


def _cell_labels(sheet: Sheet, cells: Floats) -> list[list[str]]:
    """The values, if every one fits its cell."""
    width, height = sheet.width / cells.shape[1], sheet.height / cells.shape[0]
    if height < CELL_TEXT_SIZE + 4 or width < 2 * CELL_TEXT_SIZE:
        return []
    for write in (format_number, _brief):
        labels = [["" if math.isnan(value) else write(value) for value in row] for row in cells]
        if all(text_width(text, CELL_TEXT_SIZE) <= width - 2 for row in labels for text in row):
            return labels
    return []


def _brief(value: float) -> str:
    for scale, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k"), (1, "")):
        if abs(value) >= scale * 0.9995:
            return f"{value / scale:.{0 if abs(value) >= 9.95 * scale else 1}f}{suffix}"
    return format_number(float(f"{value:.2g}"))
