"""What a run may take over from the one in its folder. Old numbers never pass for new ones."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from vkbench.api.request import Request
from vkbench.aspects.inference import ReaderError, infer, with_result
from vkbench.aspects.registry import Catalog
from vkbench.device.shaders import shader_hashes
from vkbench.formats.folders import PAGE
from vkbench.formats.loading import TABLES_MISSING
from vkbench.formats.run_folder import RunFolder
from vkbench.formats.tables import read_table
from vkbench.model.device import DeviceInfo
from vkbench.model.errors import UsageError
from vkbench.model.findings import AspectResult, Report
from vkbench.model.notices import log
from vkbench.probe.aspect import Aspect
from vkbench.version import VERSION

_FLAGS = {
    "quick": "--quick",
    "budget_seconds": "--budget",
    "engine": "--engine",
    "max_dispatch_ms": "--max-dispatch-ms",
    "config": "--config",
}
_WAYS_OUT = "give --fresh to replace it, or choose another --out"


@dataclass(frozen=True)
class Plan:
    report: Report  # holds the aspects that are reused; all others are pending
    to_measure: tuple[str, ...]


def plan_run(request: Request, device: DeviceInfo, folder: RunFolder) -> Plan:
    folder.require_ours()
    new = Report(
        device,
        {},
        version=VERSION,
        started=datetime.now().astimezone().isoformat(timespec="seconds"),
        settings=request.settings,
        shaders=shader_hashes(),
        pending=request.aspects,
        path=str(folder.path),
    )
    try:
        saved = None if request.fresh else folder.saved()
    except UsageError as error:
        raise UsageError(f"{error}; or {_WAYS_OUT}") from None
    if saved is None:
        return Plan(new, request.aspects)
    _require_resumable(saved, new, request)
    failed = [name for name, result in saved.aspects.items() if result.status == "failed"]
    catalog, kept, as_saved = request.catalog, {}, {}
    _require_distinct(saved, catalog)
    for name, result in saved.aspects.items():
        if name not in catalog:
            as_saved[name] = result  # its file was not loaded
        elif name in (*failed, *request.clear):
            continue
        elif _has_changed(result, catalog[name]):
            as_saved[name] = result
            log.warning(
                "%s was measured with other code and stays as saved; --clear %s measures it again.",
                *(name, name),
            )
        else:
            kept[name] = result.seconds
    report = reread(replace(saved, aspects=as_saved), folder, kept, catalog)
    everything = {*saved.aspects, *saved.pending, *request.aspects}
    undone = [name for name in catalog if name in everything and name not in report.aspects]
    to_measure = tuple(name for name in undone if name in (request.aspects or everything))
    if not_loaded := [name for name in (*saved.pending, *failed) if name not in catalog]:
        what = f"{saved.path} has yet to measure {not_loaded[0]}; give its file with --load"
        if not to_measure:
            raise UsageError(what)
        log.warning("%s.", what)
    for name in failed:
        if name not in to_measure:
            report = with_result(report, name, saved.aspects[name])
    warnings = tuple(each for each in saved.warnings if each.kind != TABLES_MISSING)
    report = replace(
        report,
        pending=tuple(name for name in (*undone, *not_loaded) if name not in report.aspects),
        warnings=warnings if report.aspects else (),
        settings=_merged_settings(saved.settings, request.settings, to_measure),
    )
    return Plan(report, to_measure)


def reread(
    report: Report, folder: RunFolder, seconds: Mapping[str, float], catalog: Catalog
) -> Report:
    """With these aspects read from their saved tables. One that cannot be is left as it was."""
    for name in [name for name in catalog if name in seconds]:
        if name in report.aspects and _has_changed(report.aspects[name], catalog[name]):
            continue
        try:
            table = read_table(folder.table(name))
            if table.empty:
                raise ReaderError("its table has no rows")
            report = with_result(report, name, infer(catalog[name], table, report, seconds[name]))
        except (UsageError, ReaderError) as error:
            log.warning("%s cannot be reused: %s.", name, error)
    return report


def reread_all(report: Report, folder: RunFolder, catalog: Catalog) -> Report:
    done = {name: each.seconds for name, each in report.aspects.items() if each.status != "failed"}
    return reread(report, folder, done, catalog)


def _has_changed(result: AspectResult, aspect: Aspect) -> bool:
    """A file that was only moved or renamed is the same code."""
    return (result.source or {}).get("sha256") != (aspect.source or {}).get("sha256")


def _require_distinct(saved: Report, catalog: Catalog) -> None:
    """Where file names ignore case, the two would share a table."""
    spellings = {name.casefold(): name for name in catalog}
    for name in saved.aspects:
        if (other := spellings.get(name.casefold(), name)) != name:
            raise UsageError(f"{saved.path} holds {name}, which {other} is too like; {_WAYS_OUT}")


def _require_resumable(saved: Report, new: Report, request: Request) -> None:
    if what := other_conditions(saved, new):
        raise UsageError(f"{saved.path} holds {what}; {_WAYS_OUT}")
    if request.clear:
        return
    if is_finished(saved):
        redo = "--clear NAME redoes or adds one aspect"
        raise UsageError(f"{saved.path} holds a finished run; {_WAYS_OUT} ({redo})")
    for key, flag in _FLAGS.items():
        if (before := saved.settings.get(key)) != new.settings[key]:
            then = f"was {json.dumps(before)}" if before else "was not given"
            what = f"a run with other settings ({flag} {'was given' if before is True else then})"
            raise UsageError(f"{saved.path} holds {what}; repeat them to resume it, or {_WAYS_OUT}")


def is_finished(saved: Report) -> bool:
    failed = any(each.status == "failed" for each in saved.aspects.values())
    # The page is written last, so a run that was stopped while drawing has none.
    return not saved.pending and not failed and Path(saved.path or ".", PAGE).exists()


def other_conditions(saved: Report, new: Report) -> str | None:
    def identity(device: DeviceInfo) -> tuple[object, ...]:
        return device.name, device.vendor_id, device.device_id, device.uuid, dict(device.platform)

    def build(device: DeviceInfo) -> tuple[object, ...]:
        return device.driver, device.driver_version, device.driver_uuid

    if saved.origin != "vkbench":
        return "the report of an imported run"
    if identity(saved.device) != identity(new.device):
        return f"a run of another device or machine ({saved.device.label})"
    if build(saved.device) != build(new.device):
        return f"a run under another driver build ({saved.device.driver})"
    if saved.version != new.version:
        return f"a run of vkbench {saved.version}"
    return "a run with other shaders" if saved.shaders != new.shaders else None


def _merged_settings(
    saved: Mapping[str, Any], wanted: Mapping[str, Any], to_measure: tuple[str, ...]
) -> dict[str, Any]:
    """--clear may redo an aspect under other settings, and the record then says so."""
    differing = {key: wanted[key] for key in _FLAGS if wanted[key] != saved.get(key)}
    differing.pop("config", None)
    config, redone = dict(saved.get("config", {})), dict(saved.get("redone", {}))
    for name in to_measure:
        config[name], redone[name] = wanted["config"].get(name), differing
    merged = {**saved, "config": _without_empty(config), "redone": _without_empty(redone)}
    return {key: value for key, value in merged.items() if key != "redone" or value}


def _without_empty(sections: Mapping[str, Any]) -> dict[str, Any]:
    return {name: section for name, section in sections.items() if section}
