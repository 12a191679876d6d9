"""A fleet's files: one page, one CSV, and the JSON."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from vkbench.formats.folders import OutputFolder
from vkbench.model.json_values import json_ready
from vkbench.reporting.fleet import wording
from vkbench.reporting.fleet.compromise import with_compromises
from vkbench.reporting.fleet.groups import MIN_DISTANCE, MIN_PEERS, grouped
from vkbench.reporting.fleet.model import Fleet, Group, Row
from vkbench.reporting.text import format_interval, format_number

PAGE, TABLE, RECORD = "fleet.html", "fleet.csv", "fleet.json"
_HEAD_BYTES = 64


def claim_summary(folder: OutputFolder) -> None:
    """An earlier summary may be replaced, but nobody else's files."""
    folder.expect((RECORD, PAGE, TABLE), lambda _: _is_ours(folder.path / RECORD))
    folder.refuse_foreign("fleet")


def _is_ours(record: Path) -> bool:
    if not record.is_file():
        return False
    with record.open("rb") as stream:
        return b'"vkbench"' in stream.read(_HEAD_BYTES)


def write_summary(rows: Sequence[Row], folder: OutputFolder, command: str) -> Fleet:
    from vkbench.formats.tables import table_csv  # pandas
    from vkbench.reporting.templating import render

    rows, compromises = with_compromises(rows)
    fleet = Fleet(grouped(rows), str(folder.path), command, compromises)
    kinds = dict.fromkeys(sorted(group.kind for group in fleet.groups))
    sections = {kind: [each for each in fleet.groups if each.kind == kind] for kind in kinds}
    page = render(
        "fleet.html",
        fleet=fleet,
        sections=sections,
        words=wording,
        largest=_largest,
        link=lambda path: _link(path, folder.path),
        number=format_number,
        interval=format_interval,
        min_peers=MIN_PEERS,
        min_percent=round(100 * MIN_DISTANCE),
    )
    record = json.dumps(json_ready(fleet.to_json()), indent=1) + "\n"
    folder.write({RECORD: record, TABLE: table_csv(fleet.to_frame()), PAGE: page})
    return fleet


def _largest(groups: Sequence[Group]) -> dict[str, float]:
    """The full length of each column's bars."""
    ends = [(title, it.high or 0.0) for each in groups for title, it in each.typical.items()]
    return dict(sorted(ends, key=lambda end: end[1]))


def _link(path: str, start: Path) -> str:
    """Relative, so that a fleet's folder can be moved or sent."""
    target = Path(path).resolve()
    if target.anchor != start.resolve().anchor:
        return target.as_uri()
    return quote(os.fsencode(Path(os.path.relpath(target, start.resolve())).as_posix()))
