"""A folder of results: the files of a run, and how to tell that they are ours.

report.json is the record. A table counts only once report.json names it, so a table is written
before the record that adds it, and removed after the record that drops it.
"""

import contextlib
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from vkbench.formats.archprobe_report import SIGNATURE, archprobe_document
from vkbench.formats.documents import MAX_JSON_BYTES
from vkbench.formats.folders import PAGE, REPORT, RUNS, OutputFolder, open_folder
from vkbench.formats.report_json import read_report
from vkbench.formats.tables import table_csv
from vkbench.model.errors import UsageError
from vkbench.model.findings import ASPECT_NAME, Report

ARCHPROBE_REPORT = "ArchProbeReport.json"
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

    def __init__(self, folder: OutputFolder, names: Iterable[str]) -> None:
        self._folder, self.path = folder, folder.path
        self.has_run = is_our_report(self.path / REPORT)
        saved = None
        with contextlib.suppress(UsageError):
            saved = self.saved()
        listed = list(filter(ASPECT_NAME.fullmatch, saved.aspects)) if saved else []
        # An import lists its source's tables too.
        self._measured = listed if saved and saved.origin == "vkbench" else []
        self._tables = {name: f"{name}.csv" for name in (*names, *listed)}
        files = [*self._tables.values(), REPORT, ARCHPROBE_REPORT, PAGE, PLOTS]
        folder.expect(files, self._is_ours)

    def _is_ours(self, path: Path) -> bool:
        if not self.has_run:
            return path.name == PLOTS and not (path.is_file() or any(path.glob("*.svg")))
        if path.suffix == ".csv":
            return path.stem in self._measured or is_our_table(path)
        if path.name == ARCHPROBE_REPORT:
            return _holds(path, SIGNATURE, MAX_JSON_BYTES)
        return path.name != PAGE or _holds(path, "vkbench")

    def table(self, aspect: str) -> Path:
        return self.path / f"{aspect}.csv"

    def saved(self) -> Report | None:
        return read_report(self.path / REPORT) if self.has_run else None

    def require_ours(self, *, beside_source: bool = False) -> None:
        """An import may be drawn beside its source, whose tables and JSON then stay as they are."""
        self._folder.refuse_foreign("run", (REPORT, PAGE, PLOTS) if beside_source else None)

    def save_table(self, aspect: str, table: pd.DataFrame) -> None:
        self._folder.write({self._tables[aspect]: table_csv(table)})

    def save_report(self, report: Report) -> None:
        self._folder.write({REPORT: _dump(report.to_json())})
        self._folder.write({ARCHPROBE_REPORT: _dump(archprobe_document(report))})

    def drop_stale(self, keep: Iterable[str]) -> None:
        """Remove the page with its figures, and the tables of all aspects but these."""
        self._folder.remove_figures(PAGE, PLOTS, _FIXED_FIGURES)
        self._folder.remove([PAGE, *(self._tables[name] for name in self._tables.keys() - {*keep})])


def _dump(document: Any) -> str:
    return json.dumps(document, indent=2, allow_nan=False) + "\n"


@contextlib.contextmanager
def claim(
    path: Path | str | None, names: Iterable[str], subject: str = "", parent: Path = RUNS
) -> Iterator[RunFolder]:
    """The caller may write or drop the tables of these aspects, and of those that are saved there.

    Without a path, a new folder named after the subject.
    """
    with open_folder(path, subject, parent) as folder:
        yield RunFolder(folder, names)
