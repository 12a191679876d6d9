"""Numbers in a sheet, with decimal points or commas and with or without thousands separators."""

import re
from collections.abc import Sequence

from vkbench.formats.sheets import Sheet
from vkbench.model.errors import UsageError


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+)"
    return re.compile(rf"[-+]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?")


_PATTERNS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_TO_PYTHON = {".": str.maketrans("", "", ", '’"), ",": str.maketrans(",", ".", ". '’")}
_WIDE = str.maketrans("\u00a0\u2009\u202f．，", "   .,")  # `float` knows other scripts' digits
_UNGROUPED = re.compile(r"[-+]?\d{4,}(?:[.,]\d*)?")
_SCIENTIFIC = re.compile(r"([-+]?\d)[.,](\d+)[eE]([-+]?\d{1,3})")


def _tidy(cell: str) -> str:
    text = (cell if cell.isascii() else cell.translate(_WIDE)).strip()
    # The mark in 1.5e6 can only be a decimal one, whichever the other cells use.
    if scientific := _SCIENTIFIC.fullmatch(text):
        whole, fraction, exponent = scientific.groups()
        return f"{whole}{fraction}e{int(exponent) - len(fraction)}"
    return text


def looks_like_number(cell: str) -> bool:
    return any(pattern.fullmatch(_tidy(cell)) for pattern in _PATTERNS.values())


def read_numbers(sheet: Sheet, columns: Sequence[Sequence[str]]) -> dict[str, float]:
    """The value of each distinct cell that is a number, all under one decimal mark."""
    cells = {cell: _tidy(cell) for column in columns for cell in set(column)}
    readings = {
        mark: {
            cell: float(text.translate(_TO_PYTHON[mark]))
            for cell, text in cells.items()
            if pattern.fullmatch(text)
        }
        for mark, pattern in _PATTERNS.items()
    }
    point, comma = readings.values()
    if len(point) != len(comma) or point == comma:
        return max(point, comma, key=len)
    # Every mark has three digits behind it, as in 1.234: it may stand for either.
    marks = {mark for mark in readings if any(mark in cells[cell] for cell in point)}
    if len(marks) == 1 and any(_UNGROUPED.fullmatch(text) for text in cells.values()):
        return readings[marks.pop()]
    if sheet.separator == "," and "." in marks:
        return point
    row, cell = min(
        (row, cell)
        for column in columns
        for row, cell in enumerate(column)
        if point.get(cell) != comma.get(cell)
    )
    fix = "save the table with decimal points, and no thousands separators"
    raise sheet.fault(row, f"{cell!r} may have a decimal mark or a thousands separator; {fix}")


def numeric_columns(sheet: Sheet, names: Sequence[str]) -> list[list[float]]:
    """Columns in which each cell must be a number, and none negative."""
    return numbers_in(sheet, names, [sheet.column(name) for name in names])


def numbers_in(
    sheet: Sheet, names: Sequence[str], columns: Sequence[Sequence[str]]
) -> list[list[float]]:
    values = read_numbers(sheet, columns)
    good = {cell for cell, value in values.items() if 0 <= value < float("inf")}
    for name, column in zip(names, columns, strict=True):
        if not good.issuperset(column):
            row = next(row for row, cell in enumerate(column) if cell not in good)
            raise not_a_number(sheet, row, name, column[row])
    return [[values[cell] for cell in column] for column in columns]


def not_a_number(sheet: Sheet, row: int, name: str, cell: str) -> UsageError:
    if not cell.strip():
        return sheet.fault(row, f"{name!r} has no value")
    why = "is not a number"
    if looks_like_number(cell):
        why = "is negative, too large, or has another decimal mark than the rest"
    return sheet.fault(row, f"{cell[:40]!r} under {name!r} {why}")
