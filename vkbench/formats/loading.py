"""Finds out what a path holds, and runs the inference on its tables again."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from vkbench.aspects.inference import ReaderError, infer, with_result
from vkbench.aspects.registry import ASPECTS, Catalog
from vkbench.formats.folders import PAGE, REPORT
from vkbench.formats.importing import find_file, import_tables
from vkbench.formats.report_json import read_report
from vkbench.formats.run_folder import is_our_report, is_our_table
from vkbench.formats.table_units import Units
from vkbench.formats.tables import read_table
from vkbench.model.errors import UsageError
from vkbench.model.findings import AspectResult, Report
from vkbench.model.notices import Notice

# Naming one of these means the folder that it is in.
_FOLDER_FILES = ("archprobereport.json", "archprobe.json", PAGE)
TABLES_MISSING = "tables-missing"
OnRead = Callable[[Report, str], None]  # the run so far, and the aspect that was just read


@dataclass(frozen=True)
class Run:
    report: Report
    tables: Mapping[str, pd.DataFrame]
    sources: tuple[Path, ...]  # the files that the tables came from
    is_our_folder: bool = False  # `report.path` is a folder that vkbench wrote, and was read whole


def load_report(path: Path | str) -> Report:
    """A run folder, a report.json, an ArchProbe folder or one table, with plots. Writes nothing."""
    return load_run(path).report


def load_run(
    path: Path | str,
    catalog: Catalog = ASPECTS,
    on_read: OnRead | None = None,
    units: Units | None = None,
) -> Run:
    """`on_read` is called as each table of a whole run folder of ours has been read.

    `units` are for a latency table that does not state its own.
    """
    if path == "":
        raise UsageError("the path cannot be empty")
    path = Path(path)
    try:
        path.stat()
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
    if path.is_dir():
        return _load_folder(path, catalog, on_read, units)
    if path.name.casefold() in _FOLDER_FILES:
        return _load_folder(path.parent, catalog, on_read)
    if path.name.casefold() == REPORT:
        saved = read_report(path)
        return (
            _load_folder(path.parent, catalog, on_read)
            if path.name == REPORT
            else _reread(saved, path.parent, catalog)
        )
    if path.suffix.casefold() == ".json":
        # The tables beside it may be another run's.
        return _reread(read_report(path), None, catalog)
    if is_our_table(path) and _is_table_of_run(path):
        run, name = _load_folder(path.parent, catalog), path.stem  # the record knows the device
        if name in run.tables:
            alone = replace(run.report, aspects={name: run.report.aspects[name]}, pending=())
            return Run(alone, {name: run.tables[name]}, (path,))
    return _import([path], units)


def _is_table_of_run(path: Path) -> bool:
    record = path.with_name(REPORT)
    with suppress(UsageError):
        return is_our_report(record) and (
            path.stem in ASPECTS or path.stem in read_report(record).aspects
        )
    return False


def _load_folder(
    folder: Path, catalog: Catalog, on_read: OnRead | None = None, units: Units | None = None
) -> Run:
    tables = [path for name in ASPECTS if (path := find_file(folder, f"{name}.csv"))]
    record = folder / REPORT
    # Somebody else's report.json may lie among ArchProbe's tables.
    if record.exists() and (is_our_report(record) or all(map(is_our_table, tables))):
        saved = read_report(record)
        if saved.origin == "vkbench" or all(map(is_our_table, tables)):
            return replace(_reread(saved, folder, catalog, on_read), is_our_folder=True)
    if tables:
        return _import(tables, units)
    others = sorted(path for path in folder.iterdir() if path.suffix.casefold() == ".csv")
    if len(others) == 1:
        return _import(others, units)
    if others:
        raise UsageError(f"{folder} holds several tables; name one, such as {others[0]}")
    if find_file(folder, "ArchProbeReport.json"):
        raise UsageError(f"{folder} has none of ArchProbe's CSV tables, and its JSON is not enough")
    raise UsageError(f"{folder} holds no run: it has no {REPORT} and no CSV tables")


def _reread(
    saved: Report, folder: Path | None, catalog: Catalog, on_read: OnRead | None = None
) -> Run:
    """An aspect whose table or reader is not there keeps the findings that were saved."""
    report, tables, sources = saved, {}, []
    warnings = [each for each in saved.warnings if each.kind != TABLES_MISSING]
    loaded = [name for name, result in saved.aspects.items() if result.source]
    for name in [name for name in dict.fromkeys([*catalog, *loaded]) if name in saved.aspects]:
        if path := folder and find_file(folder, f"{name}.csv"):
            tables[name], before = read_table(path, warnings), saved.aspects[name]
            sources.append(path)
            if tables[name].empty and before.findings and not before.source:
                raise UsageError(f"{path} has a header and no rows")
            # A later release may have built in an aspect of the same name.
            if name not in catalog or bool(catalog[name].source) != bool(before.source):
                continue
            try:
                result = infer(catalog[name], tables[name], report, before.seconds)
                result = replace(result, source=before.source)  # the file that measured
                report = with_result(report, name, result)
            except ReaderError as error:
                if before.status != "failed" or before.source:
                    raise UsageError(f"{path}: {error}") from error
            if on_read:
                on_read(report, name)
    if missing := [name for name in saved.aspects if name not in tables]:
        which = ", ".join(missing) if tables else "this run"
        seen = f"There are no tables for {which}: findings are as they were saved, without curves."
        warnings.append(Notice(TABLES_MISSING, seen))
    return Run(replace(report, warnings=tuple(dict.fromkeys(warnings))), tables, tuple(sources))


def _import(paths: list[Path], units: Units | None) -> Run:
    report, tables = import_tables(paths, units)
    for name in [name for name in ASPECTS if name in tables]:
        try:
            result = infer(ASPECTS[name], tables[name], report, 0.0)
        except ReaderError as error:
            if len(paths) == 1:
                raise UsageError(f"{paths[0]}: {error}") from error
            result = AspectResult("failed", str(error))
        report = with_result(report, name, result)
    return Run(report, tables, tuple(paths))
