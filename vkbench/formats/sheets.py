"""The one CSV reader: tables as programs, spreadsheets and people save them."""

import csv
import io
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from vkbench.files import read_text
from vkbench.model.errors import UsageError
from vkbench.model.units import MIB

# ArchProbe's largest known table has 37,000 rows in 1 MiB.
MAX_TABLE_BYTES = 64 * MIB
MAX_ROWS = 1_000_000
MAX_COLUMNS = 100
MAX_TITLE_LINES = 50
_SEPARATORS = ",;\t"


@dataclass(frozen=True)
class Sheet:
    path: Path
    separator: str
    header: list[str]  # as `column_name` gives them
    header_line: int
    rows: list[list[str]]  # each at least as long as the header
    lines: list[int]  # where each row ends in the file

    def column(self, name: str) -> list[str]:
        if self.header.count(name) > 1:
            raise UsageError(
                f"{self.path}, line {self.header_line}: two columns are called {name!r}"
            )
        index = self.header.index(name)
        return [row[index] for row in self.rows]

    def fault(self, row: int, what: str) -> UsageError:
        return UsageError(f"{self.path}, line {self.lines[row]}: {what}")


def column_name(cell: str) -> str:
    """One spelling for each name, whatever its letter case and spacing."""
    name = unicodedata.normalize("NFKC", cell).casefold().replace("μ", "u")
    return " ".join(name.replace("(", " (").split())


def read_sheet(
    path: Path,
    fit: Callable[[list[str]], int],
    implied_header: Callable[[list[str]], list[str] | None] = lambda _cells: None,
) -> Sheet:
    """The header is the line near the top that `fit` rates highest; titles may stand above it.

    Where none rates above 0, `implied_header` may name the columns from the first row of data.
    Failing that, the sheet has no columns.
    """
    text = read_text(path, MAX_TABLE_BYTES)
    if text.count("\n") > MAX_ROWS + 1:
        raise UsageError(f"{path} has more than the limit of {MAX_ROWS:,} rows")
    if not text.strip():
        raise UsageError(f"{path} is empty")
    top = list(_top_lines(text))
    named = [(at, separator, [column_name(cell) for cell in cells]) for at, separator, cells in top]
    # Of two that rate alike the upper one is a title, unless it is the same header again.
    header = max((names for _, _, names in reversed(named)), key=fit, default=[])
    if fit(header):
        line, separator, _ = next(each for each in named if each[2] == header)
        return _read_rows(path, text, separator, header, line)
    first = min((line for line, _, cells in top if not _is_remark(cells)), default=0)
    for line, separator, cells in top:
        if line == first and (implied := implied_header(cells)):
            return _read_rows(path, text, separator, implied, line - 1)
    return Sheet(path, ",", [], 1, [], [])


def _is_remark(cells: list[str]) -> bool:
    """A comment or a code fence. A spreadsheet's #N/A is neither."""
    return cells[0].startswith(("# ", "```"))


def _top_lines(text: str) -> Iterator[tuple[int, str, list[str]]]:
    """Each of the first lines, split in each way, without its empty cells at the end."""
    for number, line in enumerate(text.split("\n", MAX_TITLE_LINES)[:MAX_TITLE_LINES], 1):
        if len(line) > csv.field_size_limit():
            continue
        for separator in _SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            while cells and not cells[-1].strip():
                cells.pop()
            if cells:
                yield number, separator, cells


def _read_rows(path: Path, text: str, separator: str, header: list[str], header_line: int) -> Sheet:
    width = len(header)
    if width > MAX_COLUMNS:
        raise UsageError(f"{path} has more than the limit of {MAX_COLUMNS} columns")
    stream = io.StringIO(text)
    for _ in range(header_line):
        stream.readline()
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=True)
    rows: list[list[str]] = []
    lines: list[int] = []
    line = header_line
    try:
        for row in reader:
            line = header_line + reader.line_num
            if not "".join(row).strip() or _is_remark(row):
                continue
            if len(row) != width:
                if "".join(row[width:]).strip():
                    what = f"more cells than the {width} columns of the header"
                    hint = " (decimal commas need semicolons between cells)" * (separator == ",")
                    raise UsageError(f"{path}, line {line}: {what}{hint}")
                row += [""] * (width - len(row))  # noqa: PLW2901
            rows.append(row)
            lines.append(line)
    except csv.Error as error:
        raise UsageError(f"{path}, line {line + 1}: a cell's quotes are broken ({error})") from None
    return Sheet(path, separator, header, header_line, rows, lines)
