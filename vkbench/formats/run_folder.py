"""A folder of results: who may write in it, and which of its files are ours.

report.json is the record. A table counts only once report.json names it, so a table is written
before the record that adds it, and removed after the record that drops it.
"""

import contextlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from vkbench.aspects.registry import ASPECTS
from vkbench.files import remove_unfinished, write_atomically
from vkbench.formats.archprobe_report import SIGNATURE, archprobe_document
from vkbench.formats.documents import MAX_JSON_BYTES
from vkbench.formats.folders import hold
from vkbench.formats.report_json import read_report
from vkbench.formats.tables import table_csv
from vkbench.model.errors import UsageError
from vkbench.model.findings import Report

REPORT, ARCHPROBE_REPORT, PAGE = "report.json", "ArchProbeReport.json", "report.html"
PLOTS = "plots"
_FIXED_FIGURES = ("chip", "chip_narrow", "roofline")
_HEAD_BYTES = 4096


def _holds(path: Path, pattern: str, within_bytes: int = _HEAD_BYTES) -> bool:
    with contextlib.suppress(OSError), path.open("rb") as stream:
        return re.search(pattern.encode(), stream.read(within_bytes), re.IGNORECASE) is not None
    return False


def is_our_report(path: Path) -> bool:
    """True of a damaged one too, as long as it still says who wrote it."""
    return _holds(path, r'"vkbench"\s*:', MAX_JSON_BYTES)


def is_our_table(path: Path) -> bool:
    """Whether a column is called "series". 0xbf ends a BOM."""
    return _holds(path, r'(^|[,;\s\xbf])"?series *"?[,;\t\r\n]')


class RunFolder:
    """Made by `claim`. A file that is not ours is never written over or removed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.has_run = is_our_report(path / REPORT)
        listed: Iterable[str] = ()
        with contextlib.suppress(UsageError):
            if (saved := self.saved()) and saved.origin == "vkbench":
                listed = saved.aspects
        ours = {
            **{f"{name}.csv": name in listed or is_our_table(self.table(name)) for name in ASPECTS},
            REPORT: True,
            ARCHPROBE_REPORT: _holds(path / ARCHPROBE_REPORT, SIGNATURE, MAX_JSON_BYTES),
            PAGE: _holds(path / PAGE, "vkbench"),
        }
        self._foreign = [
            name
            for name in ours
            if not (self.has_run and ours[name]) and os.path.lexists(path / name)
        ]
        if not self.has_run and (any((path / PLOTS).glob("*.svg")) or (path / PLOTS).is_file()):
            self._foreign.append(PLOTS)

    def table(self, aspect: str) -> Path:
        return self.path / f"{aspect}.csv"

    def saved(self) -> Report | None:
        return read_report(self.path / REPORT) if self.has_run else None

    def require_ours(self, *, beside_source: bool = False) -> None:
        """An import may be drawn beside its source, whose tables and JSON then stay as they are."""
        for name in self._foreign:
            if not beside_source or name in (REPORT, PAGE, PLOTS):
                raise UsageError(
                    f"{self.path / name} belongs to no vkbench run and would be overwritten; "
                    "choose another --out"
                )

    def save_table(self, aspect: str, table: pd.DataFrame) -> None:
        self._write(f"{aspect}.csv", table_csv(table))

    def save_report(self, report: Report) -> None:
        self._write(REPORT, _dump(report.to_json()))
        self._write(ARCHPROBE_REPORT, _dump(archprobe_document(report)))

    def drop_stale(self, keep: Iterable[str]) -> None:
        """Remove the page with its figures, and the tables of all aspects but these."""
        tables = [f"{aspect}.csv" for aspect in ASPECTS.keys() - {*keep}]
        for name in [*self._figures(), PAGE, *tables]:
            if name not in self._foreign:
                (self.path / name).unlink(missing_ok=True)

    def _figures(self) -> list[str]:
        """Only those that our page shows: a user's own may lie among them."""
        if PAGE in self._foreign or not (self.path / PAGE).is_file():
            return []
        shown = re.findall(r'id="plot-([\w-]+)"', (self.path / PAGE).read_text("utf-8", "replace"))
        return [f"{PLOTS}/{name}.svg" for name in (*shown, *_FIXED_FIGURES)]

    def _write(self, name: str, text: str) -> None:
        if name not in self._foreign:
            write_atomically(self.path / name, text)


def _dump(document: Any) -> str:
    return json.dumps(document, indent=2, allow_nan=False) + "\n"


@contextlib.contextmanager
def claim(path: Path) -> Iterator[RunFolder]:
    with hold(path):
        remove_unfinished(path / PLOTS)
        yield RunFolder(path)
