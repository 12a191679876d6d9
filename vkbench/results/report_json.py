"""report.json: the record of a run, and what `--json` prints."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from vkbench.device.info import DeviceInfo
from vkbench.errors import UsageError
from vkbench.results.documents import build, is_number, json_ready, read_object
from vkbench.results.levels import memory_levels
from vkbench.results.model import AspectResult, Finding, Report
from vkbench.version import VERSION

FORMAT = 1
_ALWAYS_WRITTEN = ("value", "unit", "low", "high", "source")
_SETTINGS = {
    "config": Mapping[str, Mapping[str, float]],
    "redone": Mapping[str, Any],
    "archprobe_device": Mapping[str, float],
}


def report_document(report: Report, *, derived: bool = True) -> dict[str, Any]:
    """`derived` adds the levels and the advice, which follow from the findings."""
    document = {
        "format": FORMAT,
        "vkbench": report.version or VERSION,
        "origin": report.origin,
        "started": report.started,
        "device": _device(report),
        "aspects": {name: _aspect(result) for name, result in report.aspects.items()},
        "pending": report.pending,
        **(_derived(report) if derived else {}),
        "warnings": [asdict(warning) for warning in report.warnings],
        "settings": report.settings,
        "shaders": report.shaders,
    }
    return dict(json_ready(document))


def _device(report: Report) -> dict[str, Any]:
    described = report.device.to_json()
    if report.origin == "vkbench":
        return described
    # No driver described an imported device, so the defaults must not pass for its limits.
    defaults = DeviceInfo("").to_json()
    return {key: value for key, value in described.items() if value != defaults[key]}


def _aspect(result: AspectResult) -> dict[str, Any]:
    return {
        "status": result.status,
        "reason": result.reason,
        "engine": result.engine,
        "seconds": result.seconds,
        "findings": {name: _finding(finding) for name, finding in result.findings.items()},
        "unknown": result.unknown,
        "notes": result.notes,
    }


def _finding(finding: Finding | None) -> dict[str, Any] | None:
    if finding is None:
        return None
    fields = vars(finding).items()
    return {
        key: value for key, value in fields if value not in (None, "") or key in _ALWAYS_WRITTEN
    }


def _derived(report: Report) -> dict[str, Any]:
    from vkbench.reporting.advice import advise

    levels = {
        path: [
            {
                "level": level.key,
                "size_bytes": _finding(level.size),
                "latency_ns": _finding(level.latency),
                "latency_cycles": _finding(level.cycles),
                "read_gbps": _finding(level.bandwidth),
            }
            for level in levels
        ]
        for path, levels in memory_levels(report.aspects).items()
    }
    advice = [{**asdict(piece), "source": "derived"} for piece in advise(report)]
    return {"levels": levels, "advice": advice}


def read_report(path: Path) -> Report:
    """The findings as they were saved, without plots."""
    document = read_object(path)
    version = document.get("format", 0)
    if is_number(version) and version > FORMAT:
        raise UsageError(
            f"{path} has format {version:g}, and vkbench {VERSION} reads only format {FORMAT}; "
            "upgrade vkbench"
        )
    if version != FORMAT or "aspects" not in document:
        raise UsageError(f"{path} is not a report of `vkbench arch`")
    report: Report = build(
        Report, {**document, "version": document.get("vkbench", "")}, f"{path}: "
    )
    for key, kind in _SETTINGS.items():
        build(kind, report.settings.get(key, {}), f"{path}: /settings/{key}")
    return replace(report, path=str(path.parent))
