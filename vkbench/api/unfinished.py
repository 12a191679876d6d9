"""`arch --resume`: finds the run that was interrupted, and the settings that it had."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from vkbench.api.resuming import is_finished, other_conditions
from vkbench.aspects.registry import Catalog
from vkbench.device.shaders import shader_hashes
from vkbench.formats.folders import REPORT, RUNS
from vkbench.formats.report_json import read_report
from vkbench.model.device import DeviceInfo
from vkbench.model.errors import UsageError
from vkbench.model.findings import Report
from vkbench.model.notices import log
from vkbench.model.target import Target
from vkbench.version import VERSION


def latest_unfinished(device: DeviceInfo, aspects: tuple[str, ...]) -> Report | None:
    """In runs/, of this very device and driver, and with at least these aspects asked for."""
    now = Report(device, {}, version=VERSION, shaders=shader_hashes())
    passed_over = None
    for record in sorted(RUNS.glob(f"*/{REPORT}"), key=_changed_at, reverse=True):
        saved = saved_run(record.parent)
        if not saved or saved.device.name != device.name or is_finished(saved):
            continue
        why = other_conditions(saved, now)
        if not why and {*aspects} <= {*saved.aspects, *saved.pending}:
            return saved
        passed_over = passed_over or f"{saved.path} holds {why or 'a run of other aspects'}"
    if passed_over:
        log.warning("%s, so it is not resumed.", passed_over)
    return None


def saved_run(folder: Path) -> Report | None:
    try:
        return read_report(folder / REPORT)
    except UsageError:
        return None


def as_it_began(saved: Report, given: dict[str, Any], catalog: Catalog) -> dict[str, Any]:
    """These arguments of `arch`, with the saved run's own for those that were left out."""
    settings, usual = saved.settings, Target()
    target: Target = given["target"] or usual
    unset = [
        name
        for name in ("engine", "max_dispatch_ms")
        if name in settings and getattr(target, name) == getattr(usual, name)
    ]
    config = {name: each for name, each in settings.get("config", {}).items() if name in catalog}
    return {
        "out": saved.path,
        "quick": given["quick"] or bool(settings.get("quick")),
        "budget": given["budget"] or settings.get("budget_seconds"),
        "config": given["config"] or config or None,
        "target": replace(target, **{name: settings[name] for name in unset}),
    }


def _changed_at(path: Path) -> float:
    return path.stat().st_mtime
