"""A comparison's files: a page with overlaid curves, the table as CSV, and the JSON."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import pandas as pd

from vkbench.files import require_writable
from vkbench.formats.folders import open_folder
from vkbench.formats.run_folder import is_our_report
from vkbench.formats.tables import table_csv
from vkbench.model.plots import Curve, Series
from vkbench.reporting.comparison import wording
from vkbench.reporting.comparison.inputs import Side
from vkbench.reporting.comparison.model import Comparison
from vkbench.reporting.figures.files import Picture, draw_plot
from vkbench.reporting.templating import render
from vkbench.reporting.text import format_interval

PAGE, TABLE, RECORD, FIGURES = "compare.html", "compare.csv", "compare.json", "compare_plots"


def write_comparison(comparison: Comparison, sides: Sequence[Side], out: Path) -> None:
    """An earlier comparison may be replaced, but nobody else's files."""
    with open_folder(out) as folder:
        folder.expect((RECORD, PAGE, TABLE, FIGURES), lambda _: is_our_report(out / RECORD))
        folder.refuse_foreign("comparison")
        record = json.dumps(comparison.to_json(), indent=2) + "\n"
        folder.write({RECORD: record, TABLE: table_csv(_flat_table(comparison))})
        folder.remove_figures(PAGE, FIGURES)
        require_writable(out / FIGURES)
        folder.write(_page_files(comparison, sides))


def _page_files(comparison: Comparison, sides: Sequence[Side]) -> dict[str, bytes | str]:
    groups = [(name, list(rows)) for name, rows in groupby(comparison.rows, lambda row: row.group)]
    names = dict.fromkeys([*(name for name, _ in groups), *(g for s in sides for g in s.curves)])
    pictures = {
        name: list(_overlays(name, f"{number:02}", sides)) for number, name in enumerate(names, 1)
    }
    page = render(
        "compare.html",
        comparison=comparison,
        groups=dict(groups),
        pictures=pictures,
        words=wording,
        interval=format_interval,
    )
    drawn = [picture for each in pictures.values() for picture in each]
    return {**{f"{FIGURES}/{picture.name}.svg": picture.svg for picture in drawn}, PAGE: page}


def _flat_table(comparison: Comparison) -> pd.DataFrame:
    records = [
        {
            "group": row.group,
            "finding": row.name,
            "unit": row.unit or None,
            "input": each.letter,
            "path": each.path,
            "device": each.device,
            **entry.to_json(),
        }
        for row in comparison.rows
        for each, entry in zip(comparison.inputs, row.entries, strict=True)
    ]
    return pd.DataFrame(records)


def _overlays(group: str, prefix: str, sides: Sequence[Side]) -> Iterator[Picture]:
    """A figure for each series that two inputs have. An input keeps its colour in all of them."""
    found: dict[tuple[str, str], list[tuple[int, Curve, Series]]] = {}
    for index, side in enumerate(sides):
        for curve in side.curves.get(group, ()):
            for series in curve.series:
                # A lone series is the curve, whatever it was called on that device.
                label = series.label if len(curve.series) > 1 else ""
                found.setdefault((curve.name, label), []).append((index, curve, series))
    names = _legend_names(sides)
    for (name, label), alike in found.items():
        first = alike[0][1]
        members = [each for each in alike if each[1].y.unit == first.y.unit]
        if len(members) < 2:
            continue
        overlay = replace(
            first,
            name="_".join(filter(None, (prefix, name, label))),
            title=f"{first.title}: {label}" if label else first.title,
            series=[Series(names[index], s.x, s.y, s.flagged) for index, _, s in members],
            markers=(),
        )
        yield draw_plot(overlay, group, [index for index, _, _ in members])


def _legend_names(sides: Sequence[Side]) -> list[str]:
    """Each letter with whichever of device, driver and path tells the inputs apart."""
    for names in (
        [side.device for side in sides],
        [side.driver for side in sides],
        [Path(side.path).name for side in sides],
    ):
        if len(set(names)) == len(sides):
            return [f"{side.letter} {name}" for side, name in zip(sides, names, strict=True)]
    return [side.letter for side in sides]
