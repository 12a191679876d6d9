"""Tables that come without a report.json: ArchProbe's, plain latency curves, or ours alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from vkbench.aspects.registry import ASPECTS
from vkbench.formats.archprobe_tables import COLUMNS, convert, convert_latency
from vkbench.formats.documents import is_number, read_object
from vkbench.formats.latency_csv import fit_as_latency, implied_latency_header, read_latency
from vkbench.formats.numerals import numeric_columns
from vkbench.formats.peak_logs import is_peak_log
from vkbench.formats.sheets import Sheet, read_sheet
from vkbench.formats.table_units import Units
from vkbench.formats.tables import fit_as_table, table_of
from vkbench.model.device import DeviceInfo
from vkbench.model.errors import UsageError
from vkbench.model.findings import Report
from vkbench.model.notices import Notice

LATENCY_ASPECT = "BufferCacheHierarchyPChase"
_DEVICE_LIMITS = {
    "max_workgroup_size": "LogicThreadCount",
    "max_workgroup_invocations": "LogicThreadCount",
    "max_shared_bytes": "MaxLocalMemSize",
    "max_uniform_bytes": "MaxConstMemSize",
    "max_image_size": "MaxImageWidth",
    "heap_bytes": "MaxBufferSize",
}
NO_RECORD = Notice(
    "no-record",
    "These are vkbench's tables without their report.json.",
    "The device's limits and the run's settings are unknown, so some findings may be off.",
)


@dataclass(frozen=True)
class _Imported:
    aspect: str
    table: pd.DataFrame
    origin: Literal["archprobe", "csv"]
    warnings: Sequence[Notice] = ()


def find_file(folder: Path, name: str) -> Path | None:
    """In any letter case."""
    try:
        found = [path for path in folder.iterdir() if path.name.casefold() == name.casefold()]
    except OSError as error:
        raise UsageError(f"cannot read {folder}: {error.strerror}") from error
    return min(found, key=lambda path: path.name != name, default=None)


def import_tables(
    paths: Sequence[Path], units: Units | None = None
) -> tuple[Report, dict[str, pd.DataFrame]]:
    """Files of one folder, as our tables and a report that has no findings yet."""
    folder = paths[0].parent
    imported, noticed = [], []
    for path in paths:
        sheet = read_sheet(path, _fit, implied_latency_header)
        if sheet.header and not sheet.rows and len(paths) == 1:
            raise UsageError(f"{path} has a header and no {'whole ' * len(sheet.warnings)}rows")
        imported.append(_import(sheet, units or Units()))
        noticed += [*sheet.warnings, *imported[-1].warnings]
    warnings = tuple(dict.fromkeys(noticed))
    tables = {each.aspect: each.table for each in imported}
    if all(each.origin == "csv" for each in imported):
        name = paths[0].stem if len(paths) == 1 else folder.resolve().name
        return Report(DeviceInfo(name), {}, warnings, "csv", path=str(folder)), tables
    section = _device_section(folder)
    limits: dict[str, Any] = {
        ours: int(section[theirs]) for ours, theirs in _DEVICE_LIMITS.items() if section.get(theirs)
    }
    device = DeviceInfo(f"{folder.resolve().name} (ArchProbe)", **limits)
    settings = {"archprobe_device": section}
    return Report(device, {}, warnings, "archprobe", settings=settings, path=str(folder)), tables


def _fit(header: list[str]) -> int:
    """A table that has only some of ArchProbe's columns is found too, to say which it lacks."""
    theirs = max(len({*columns} & {*header}) for columns in COLUMNS.values())
    return max(theirs, fit_as_table(header), fit_as_latency(header))


def _import(sheet: Sheet, units: Units) -> _Imported:
    where = f"{sheet.path}, line {sheet.header_line}"
    stem = sheet.path.stem.casefold()
    named = max((name for name in ASPECTS if name.casefold() in stem), key=len, default=None)
    if fit_as_table(sheet.header):
        if named is None:
            raise UsageError(f"{sheet.path}: give the table its aspect's name, as in RegCount.csv")
        return _Imported(named, table_of(sheet), "csv", [NO_RECORD])
    fitting = [name for name, columns in COLUMNS.items() if {*columns} <= {*sheet.header}]
    if named in fitting or (named is None and len(fitting) == 1):
        return _from_archprobe(named or fitting[0], sheet)
    if named is None and fitting:
        names = " or ".join(f"{name}.csv" for name in fitting)
        raise UsageError(f"{sheet.path}: the columns fit several aspects; rename it {names}")
    is_curve = fit_as_latency(sheet.header) and sheet.header != ["range (byte)", "t (us)"]
    if is_curve and sheet.rows and named in (None, LATENCY_ASPECT):
        sizes, latencies, warnings = read_latency(sheet, units)
        return _Imported(LATENCY_ASPECT, convert_latency(sizes, latencies), "csv", warnings)
    if named in COLUMNS:
        missing = next(column for column in COLUMNS[named] if column not in sheet.header)
        raise UsageError(f"{where}: ArchProbe's {named} table should have a column {missing!r}")
    if is_peak_log(sheet.path):
        fix = f"`vkbench compare RUN {sheet.path.name}` sets them beside a run's"
        raise UsageError(f"{sheet.path} holds peaks and no curves to analyse; {fix}")
    example = "'size (KiB),latency (ns)'"
    raise UsageError(f"{where}: found no size and latency columns; a header reads like {example}")


def _from_archprobe(name: str, sheet: Sheet) -> _Imported:
    if not sheet.rows:
        empty = pd.DataFrame(
            {"series": ["inconclusive"], "note": ["ArchProbe's table has no rows"]}
        )
        return _Imported(name, empty, "archprobe")
    frame = pd.DataFrame(
        dict(zip(COLUMNS[name], numeric_columns(sheet, COLUMNS[name]), strict=True))
    )
    return _Imported(name, convert(name, frame, _device_section(sheet.path.parent)), "archprobe")


def _device_section(folder: Path) -> dict[str, float]:
    """What OpenCL told ArchProbe. The rest of that file is ArchProbe's conclusions, never used."""
    path = find_file(folder, "ArchProbeReport.json")
    section = read_object(path).get("Device", {}) if path else {}
    if not isinstance(section, dict):
        raise UsageError(f"{path}: Device should be an object")
    for key in {"SmCount", "CacheSize", "CachelineSize", *_DEVICE_LIMITS.values()} & section.keys():
        if not is_number(section[key]) or section[key] < 0:
            raise UsageError(f"{path}: Device/{key} should be a number, not {section[key]!r}")
    return {key: value for key, value in section.items() if is_number(value)}
