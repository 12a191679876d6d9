"""A run's findings without its tables, where reading them again would only give the same."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from vkbench.device.shaders import shader_hashes
from vkbench.formats.documents import build, read_object
from vkbench.formats.folders import REPORT
from vkbench.formats.report_json import read_report
from vkbench.model.errors import UsageError
from vkbench.model.findings import Report
from vkbench.model.plots import Curve, require_drawable
from vkbench.version import VERSION

ROOFLINE_PLOTS = "roofline_plots"  # the key in report.json


def load_findings(path: Path | str) -> Report:
    """As `load_report`, but a finished run of this very vkbench has only the roofline's curves."""
    record = Path(path) if Path(path).name == REPORT else Path(path, REPORT)
    with suppress(UsageError):  # `load_report` knows more kinds of run, and says what is wrong
        if path != "" and (saved := _as_saved(record)):
            return saved
    from vkbench.formats.loading import load_report  # pandas and every aspect

    return load_report(path)


def _as_saved(record: Path) -> Report | None:
    saved = read_report(record)
    if (saved.origin, saved.version, saved.shaders) != ("vkbench", VERSION, shader_hashes()):
        return None
    plots = build(Sequence[Curve], read_object(record).get(ROOFLINE_PLOTS), str(record))
    for plot in plots:
        require_drawable(plot)
    aspects = dict(saved.aspects)
    if "Roofline" in aspects:
        aspects["Roofline"] = replace(aspects["Roofline"], plots=tuple(plots))
    return replace(saved, aspects=aspects)
