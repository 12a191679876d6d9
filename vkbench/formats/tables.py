"""An aspect's table of raw samples as CSV, which reads back as it was written.

Text that a spreadsheet or this reader could take for a formula, a number or a truth value gets an
apostrophe in front, the spreadsheets' own mark for text.
"""

import csv
import io
import math
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from vkbench.formats.numerals import not_a_number, read_numbers
from vkbench.formats.sheets import Sheet, read_sheet
from vkbench.model.errors import UsageError
from vkbench.model.notices import Notice

_SAFE_TEXT = re.compile(r"[^\W\d_]")  # a letter comes first
_CONSTANTS = {"": math.nan, "true": True, "false": False, "inf": math.inf, "-inf": -math.inf}
# A timed row has all of these.
_TIMED = (
    *("measurement", "work_per_iteration", "iterations", "time_ns"),
    *("base_iterations", "base_time_ns", "slowdown", "flagged"),
)


def table_csv(table: pd.DataFrame) -> str:
    stream = io.StringIO()
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(table.columns)
    writer.writerows(zip(*(_cells(table[name].tolist()) for name in table.columns), strict=True))
    return stream.getvalue()


def _cells(values: list[Any]) -> list[str]:
    # Among numbers all text is marked, so that unmarked text there is known to be damage.
    mixed = any(not isinstance(value, str) and not pd.isna(value) for value in values)
    return [_cell(value, mixed) for value in values]


def _cell(value: Any, mixed: bool) -> str:
    if isinstance(value, str):
        safe = _SAFE_TEXT.match(value) and value.strip().casefold() not in _CONSTANTS
        return (value if safe and not mixed else f"'{value}").replace("\r", " ")
    return "" if pd.isna(value) else str(value).removesuffix(".0")


def fit_as_table(header: list[str]) -> int:
    return len(header) if "series" in header else 0


def read_table(path: Path, warnings: list[Notice] | None = None) -> pd.DataFrame:
    """A table that was cut off is refused, unless there is a list to say so in."""
    sheet = read_sheet(path, fit_as_table)
    if not sheet.header:
        raise UsageError(f"{path}, line 1: not one of vkbench's tables: it has no column 'series'")
    if warnings is not None:
        warnings += sheet.warnings
    elif sheet.warnings:
        raise UsageError(f"{path} is cut off in its last row")
    return table_of(sheet)


def table_of(sheet: Sheet) -> pd.DataFrame:
    columns = {name: sheet.column(name) for name in sheet.header if name}
    numbers = read_numbers(sheet, list(columns.values()))
    table = pd.DataFrame({name: _values(sheet, name, columns[name], numbers) for name in columns})
    _require_whole_samples(sheet, table)
    return table


def _values(sheet: Sheet, name: str, cells: list[str], numbers: dict[str, float]) -> Any:
    distinct = set(cells)
    numeric = name in (*_TIMED, "wander") or not distinct.isdisjoint(numbers)
    values: dict[str, Any] = {}
    for cell in distinct:
        if cell in numbers:
            number = numbers[cell]
            values[cell] = int(number) if number.is_integer() and abs(number) < 2**63 else number
        elif cell.strip().casefold() in _CONSTANTS:
            values[cell] = _CONSTANTS[cell.strip().casefold()]
        elif not numeric or (cell.startswith("'") and name not in _TIMED):
            values[cell] = cell.removeprefix("'")
    if len(values) < len(distinct):
        row = next(row for row, cell in enumerate(cells) if cell not in values)
        raise not_a_number(sheet, row, name, cells[row])
    return [values[cell] for cell in cells]


def _require_whole_samples(sheet: Sheet, table: pd.DataFrame) -> None:
    for row in np.flatnonzero(table["series"].isna())[:1]:
        raise sheet.fault(row, "'series' has no value")
    present = [name for name in _TIMED if name in table]
    given = np.isfinite(table[present].to_numpy(float))
    timed = given.sum(axis=1) > len(_TIMED) // 2
    for row in np.flatnonzero(timed & ~given.all(axis=1))[:1]:
        raise sheet.fault(row, f"{present[given[row].argmin()]!r} has no value")
