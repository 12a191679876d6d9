"""Reads report.json, the record of a run."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from vkbench.formats.documents import build, is_number, read_object
from vkbench.model.errors import UsageError
from vkbench.model.findings import ASPECT_NAME, FORMAT, Report
from vkbench.model.plots import require_drawable
from vkbench.version import VERSION

_SETTINGS = {
    "config": Mapping[str, Mapping[str, float]],
    "redone": Mapping[str, Any],
    "archprobe_device": Mapping[str, float],
}


def read_report(path: Path) -> Report:
    """The findings as they were saved, with the plots of loaded aspects only."""
    document = read_object(path)
    version = document.get("format", 0)
    if is_number(version) and version > FORMAT:
        raise UsageError(
            f"{path} has format {version:g}, and vkbench {VERSION} reads only format {FORMAT}; "
            "upgrade vkbench"
        )
    if version != FORMAT or "aspects" not in document:
        raise UsageError(f"{path} is not a report of `vkbench arch`")
    known = {**document, "version": document.get("vkbench", ""), "derived": {}}
    report: Report = build(Report, known, f"{path}: ")
    for name, result in report.aspects.items():
        try:
            if result.source and not ASPECT_NAME.fullmatch(name):
                raise UsageError("it is no name for an aspect")
            for plot in result.plots:
                require_drawable(plot)
        except UsageError as error:
            raise UsageError(f"{path}: /aspects/{name[:60]}: {error}") from None
    for key, kind in _SETTINGS.items():
        build(kind, report.settings.get(key, {}), f"{path}: /settings/{key}")
    return replace(report, path=str(path.parent))
