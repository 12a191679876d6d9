"""Writes a run's record and its page; of a saved run, after analysing it again with no GPU."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from vkbench.aspects.registry import ASPECTS
from vkbench.aspects.user_files import Files, load_catalog
from vkbench.formats.folders import RUNS
from vkbench.formats.importing import NO_RECORD, find_file
from vkbench.formats.loading import Run, load_run
from vkbench.formats.run_folder import RunFolder, claim
from vkbench.formats.table_units import parse_units
from vkbench.model.errors import UsageError
from vkbench.model.findings import Report
from vkbench.model.notices import log
from vkbench.reporting import page
from vkbench.reporting.derived import with_derived
from vkbench.reporting.painter import Painter


def report_again(
    path: Path | str,
    out: Path | str | None,
    load: Files,
    painter: Painter,
    units: Sequence[str] | str = (),
) -> Report:
    if out == "":
        raise UsageError("--out cannot be empty")
    catalog = load_catalog(load)
    run = load_run(
        path,
        catalog,
        lambda read, name: painter.begin(*page.plot_tasks(read, name)),
        parse_units(units),
    )
    painter.begin(*page.figure_tasks(run.report))
    if idle := [name for name in catalog if catalog[name].source and name not in run.tables]:
        log.warning("%s has no table for %s.", path, ", ".join(idle))
    source = Path(run.report.path or ".")
    out = source if out is None and run.is_our_folder else out
    parent = _default_parent(run, source) if out is None else RUNS
    with claim(out, [*ASPECTS, *run.tables], run.report.device.label, parent) as folder:
        beside_source = folder.path.samefile(source)
        folder.require_ours(beside_source=beside_source)
        if (there := folder.saved()) and not _may_replace(there, run.report):
            raise UsageError(f"{folder.path} holds another run; choose another --out")
        for warning in run.report.warnings:
            log.warning("%s", warning)
        if there and not beside_source and there.origin != "vkbench":
            folder.drop_stale(keep=())
        written = replace(run.report, path=str(folder.path))
        folder.save_report(written)
        for name, table in run.tables.items():
            present = find_file(folder.path, f"{name}.csv")
            if not (present and any(map(present.samefile, run.sources))):
                folder.save_table(name, table)
        return publish(written, folder, painter)


def publish(report: Report, folder: RunFolder, painter: Painter) -> Report:
    """Save the record with all that follows from it, and then the page."""
    report = with_derived(report)
    folder.save_report(report)
    page.write_page(report, folder.path, painter)
    return report


def _default_parent(run: Run, source: Path) -> Path:
    inside = Path.cwd().is_relative_to(source.resolve()) and run.report.origin == "archprobe"
    return Path(tempfile.mkdtemp(prefix="vkbench-")) if inside else RUNS


def _may_replace(there: Report, new: Report) -> bool:
    """An import can be made again. Our own tables yield only to a run that has all of them."""
    is_import = there.origin != "vkbench" and NO_RECORD not in there.warnings
    return is_import or (
        (new.origin, new.started) == (there.origin, there.started)
        and all(
            name in new.aspects and new.aspects[name].seconds == result.seconds
            for name, result in there.aspects.items()
        )
    )
