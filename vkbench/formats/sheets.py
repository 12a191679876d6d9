"""The one CSV reader: tables as programs, spreadsheets and people save them."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from vkbench.files import read_exported_text
from vkbench.formats.cut_rows import may_be_cut
from vkbench.model.errors import UsageError
from vkbench.model.notices import Notice
from vkbench.model.units import MIB

# ArchProbe's largest known table has 37,000 rows in 1 MiB.
MAX_TABLE_BYTES = 64 * MIB
MAX_ROWS = 1_000_000
MAX_COLUMNS = 100
MAX_TITLE_LINES = 50
_SEPARATORS = ",;\t"
# With this line, Chips and Cheese's OpenCL test ends a sweep at the device's largest buffer.
_STOPPED = re.compile(r"\d+ K would exceed device's ")


@dataclass(frozen=True)
class Sheet:
    path: Path
    separator: str
    header: list[str]  # as `column_name` gives them
    header_line: int
    rows: list[list[str]]  # each at least as long as the header
    lines: list[int]  # where each row ends in the file
    titles: tuple[str, ...] = ()  # the lines above rows that have no header
    warnings: tuple[Notice, ...] = ()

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
    text = read_exported_text(path, MAX_TABLE_BYTES)
    if text.count("\n") > MAX_ROWS + 1:
        raise UsageError(f"{path} has more than the limit of {MAX_ROWS:,} rows")
    if not text.strip():
        raise UsageError(f"{path} is empty")
    top = list(_top_lines(text))
    data = {at for at, _, cells in top if implied_header(cells)}  # "2 KB,30 ns" names no columns
    named = [(at, by, [*map(column_name, cells)]) for at, by, cells in top if at not in data]
    # Of two that rate alike the upper one is a title, unless it is the same header again.
    header = max((names for _, _, names in reversed(named)), key=fit, default=[])
    if fit(header):
        line, separator, _ = next(each for each in named if each[2] == header)
        return _read_rows(path, text, separator, header, line)
    for line, separator, cells in top:
        if implied := implied_header(cells):
            earlier = {at: row for at, by, row in top if at < line and by == separator}
            first = line
            # A row that starts with a number and lacks the next is damaged data, and no title.
            while (row := earlier.get(first - 1)) and implied_header(row[:1] * len(implied)):
                if separator not in _line(text, first - 1):
                    break
                first -= 1
            above = [row for at, row in earlier.items() if at < first]
            if above and _is_unknown_header(above[-1], implied):
                break
            titles = tuple(", ".join(row) for row in above)
            return replace(_read_rows(path, text, separator, implied, first - 1), titles=titles)
    return Sheet(path, ",", [], 1, [], [])


def _line(text: str, number: int) -> str:
    return text.split("\n", number)[number - 1]


def _is_unknown_header(cells: list[str], implied: list[str]) -> bool:
    """A title may hold a separator too, but then it has words to spare."""
    is_prose = len(" ".join(cells).split()) > 3 * len(implied)
    return len(cells) == len(implied) and not (is_prose or _is_remark(cells))


def _is_remark(cells: list[str]) -> bool:
    """A comment, a code fence or a tool's last word. A spreadsheet's #N/A is neither."""
    return cells[0].startswith(("# ", "```")) or _STOPPED.match(cells[0]) is not None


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
    line, cut = header_line, None
    unended = 0 if text.endswith("\n") else text.count("\n") + 1
    try:
        for row in reader:
            line = header_line + reader.line_num
            if not "".join(row).strip() or _is_remark(row):
                continue
            if line == unended and _is_cut(row, rows, width, text):
                cut = _cut_notice(path, line)
                break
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
    return Sheet(path, separator, header, header_line, rows, lines, (), (cut,) if cut else ())


def _is_cut(row: list[str], above: list[list[str]], width: int, text: str) -> bool:
    if len(row) != width or text.endswith(('"', " ")):
        return len(row) < width
    return may_be_cut(row[-1], [each[width - 1] for each in above])


def _cut_notice(path: Path, line: int) -> Notice:
    return Notice(
        "cut-row",
        f"{path.name}, line {line} is left out.",
        "The file stops there without a line end, so its last number may be cut short.",
        "If the row is whole, add a line end after it.",
    )
