"""The comparison as plain text within 80 columns."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby, zip_longest

from vkbench.reporting.comparison import wording
from vkbench.reporting.comparison.model import Comparison, Entry, Row
from vkbench.reporting.text import at_its_bound, bound_sign, format_finding, format_rate, printable

WIDTH = 80
_COLUMNS = (31, 15, 15, 19)


def comparison_lines(comparison: Comparison, verbose: bool = False) -> Iterator[str]:
    """With one rival every finding is listed; with more, those that are not the same."""
    for each in comparison.inputs:
        driver = f", {each.driver}" if each.driver else ""
        yield from _wrap(f"{each.letter}  {each.path}: {each.device}{driver}")
    everything = verbose or len(comparison.inputs) == 2
    for index, each in enumerate(comparison.inputs[1:], 1):
        hidden = (None,) if everything else (None, "same")
        rows = [row for row in comparison.rows if row.entries[index].verdict not in hidden]
        if rows:
            yield ""
            yield from _cells(("Finding", "A", each.letter, "Verdict"))
            yield from _table(rows, index)
    yield ""
    for index, each in enumerate(comparison.inputs[1:], 1):
        yield from _wrap(f"{each.letter} against A: {wording.tally_text(comparison, index)}")
    if comparison.gate:
        for heading, lines in wording.unguarded_lists(comparison.gate).items():
            yield from _section(heading, lines)
        yield from _section(wording.outcome_text(comparison), wording.reasons(comparison))
        for line in wording.advice(comparison):
            # A command stays whole, to be copied.
            yield from [f"  {printable(line)}"] if line.startswith("vkbench ") else _wrap(line)


def _section(heading: str, lines: Sequence[str]) -> Iterator[str]:
    yield ""
    for line in (heading, *(f"  {each}" for each in lines)):
        yield from _wrap(line)


def _table(rows: Sequence[Row], index: int) -> Iterator[str]:
    for group, members in groupby(rows, lambda row: row.group):
        yield from _wrap(group)
        for row in members:
            base, other = row.entries[0], row.entries[index]
            yield from _cells(
                (f" {row.name}", _value(base), _value(other), wording.verdict_text(other))
            )


def _value(entry: Entry) -> str:
    """A rate too long for its column moves up to tera."""
    if entry.finding is None:
        return wording.value_text(entry)
    found = at_its_bound(entry.finding)
    text = format_finding(found)
    if len(text) < _COLUMNS[1] or isinstance(found.value, str):
        return text
    return bound_sign(found) + format_rate(found.value, found.unit)


def _cells(cells: Sequence[str]) -> Iterator[str]:
    """A cell too long for its column goes on below."""
    widths = [*(width - 1 for width in _COLUMNS[:-1]), _COLUMNS[-1]]
    wrapped = (
        textwrap.wrap(printable(cell), width, subsequent_indent="  ")
        for cell, width in zip(cells, widths, strict=True)
    )
    for parts in zip_longest(*wrapped, fillvalue=""):
        yield "".join(map(str.ljust, parts, _COLUMNS)).rstrip()


def _wrap(text: str) -> list[str]:
    return textwrap.wrap(printable(text), WIDTH, subsequent_indent="    ", break_on_hyphens=False)
