"""One saved run as a row. Only its record is read, never its tables, so hundreds take seconds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from vkbench.formats.documents import build, read_object
from vkbench.formats.folders import PAGE, REPORT
from vkbench.formats.heatmap_json import RECORD, load_record
from vkbench.formats.report_json import read_report
from vkbench.model.device import DeviceInfo
from vkbench.model.errors import UsageError
from vkbench.model.estimate import Estimate
from vkbench.model.findings import Finding
from vkbench.model.heatmap import LayoutSweep
from vkbench.model.notices import Notice
from vkbench.model.views import counted
from vkbench.reporting.fleet.model import RAN_SLOW, Row, model_of, time_figure

KINDS = {REPORT: "arch", RECORD: "heatmap", "profile.json": "profile", "tune.json": "tune"}


def result_files(folder: Path) -> list[Path]:
    return [folder / name for name in KINDS if (folder / name).is_file()]


def read_row(file: Path, name: str, *, is_part: bool = False) -> Row:
    """A file that cannot be read costs only its own row."""
    readers: dict[str, Callable[[Path, Row], Row]] = {
        "arch": _arch,
        "heatmap": _heatmap,
        "profile": _profile,
        "tune": partial(_tuning, is_part=is_part),
    }
    row = Row(name, KINDS[file.name], str(file.parent))
    try:
        return readers[row.kind](file, row)
    except UsageError as error:
        return replace(row, status="unreadable", reason=str(error))


def _tuning(file: Path, row: Row, is_part: bool) -> Row:
    from vkbench.fleets.reading_tuning import tuning_row  # numpy

    return tuning_row(file, row, is_part=is_part)


def _view(file: Path, *names: str) -> str:
    return str(next((it for name in names if (it := file.with_name(name)).is_file()), file))


def _arch(file: Path, row: Row) -> Row:
    from vkbench.reporting.facts import facts
    from vkbench.reporting.fleet.figures import arch_figures

    report = read_report(file)
    known = {name: each for name, each in facts(report).items() if name != "format"}
    failed = [name for name, each in report.aspects.items() if each.status == "failed"]
    if report.pending:
        row = replace(
            row, status="unfinished", reason=f"{counted(len(report.pending), 'aspect')} yet to run"
        )
    elif failed:
        row = replace(row, status="failed", reason=f"{', '.join(failed)} failed")
    conditions = {"driver": report.device.driver} if report.origin == "vkbench" else {}
    conditions["sampling"] = "quick" if report.settings.get("quick") else "full"
    return replace(
        row,
        model=model_of(report.device),
        conditions=conditions,
        figures=arch_figures(report, known),
        facts=known,
        warnings=report.warnings,
        view=_view(file, PAGE),
    )


@dataclass(frozen=True)
class _Layout:
    contention: int = 0
    padding: int = 0


@dataclass(frozen=True)
class _Extreme(_Layout):
    throughput: float = 0.0
    low: float = 0.0
    high: float = 0.0


@dataclass(frozen=True)
class _Settling(_Layout):
    earliest: int = 1
    unsettled: tuple[int, ...] = ()


@dataclass(frozen=True)
class _SweepFindings:
    best: _Extreme | None = None
    worst: _Extreme | None = None
    contention_break: _Layout | None = None
    settled_padding: _Settling | None = None


def _heatmap(file: Path, row: Row) -> Row:
    record, saved = load_record(file), read_object(file)["sweeps"]
    figures, facts = {}, dict[str, float | str]()
    for sweep, document in zip(record.sweeps, saved, strict=True):
        found = build(_SweepFindings, document.get("findings", {}), f"{file}: findings")
        of = f" ({sweep.variant})" if len(record.sweeps) > 1 else ""
        for title, name, finding in _sweep_figures(sweep, found):
            figures[title + of] = finding
            if not (finding.is_in_doubt or finding.is_bound):
                facts[name + of] = finding.value
    failed = sum(cell.failed for sweep in record.sweeps for cell in sweep.cells)
    if not record.complete:
        row = replace(row, status="unfinished", reason="the sweep was stopped")
    elif failed:
        row = replace(row, status="failed", reason=f"{failed} of its cells failed")
    first = record.sweeps[0]
    grid = (",".join(map(str, each)) for each in (first.contentions, first.paddings))
    variants = str(first.variant) if len(record.sweeps) == 1 else f"{len(record.sweeps)} variants"
    driver = {"driver": record.device.driver} if record.device else {}
    return replace(
        row,
        model=model_of(record.device) if record.device else first.device,
        work="{}; contention {}; padding {}".format(variants, *grid),
        conditions={**driver, "launch": first.launch_label},
        figures=figures,
        facts=facts,
        warnings=record.warnings,
        view=_view(file, "atomic_heatmap.png"),
    )


def _sweep_figures(sweep: LayoutSweep, found: _SweepFindings) -> list[tuple[str, str, Finding]]:
    """Each with its title on the page, and its name in the CSV."""
    figures = []
    for name, it in (("best", found.best), ("worst", found.worst)):
        if it:
            rate = Finding(it.throughput, "ops/us", it.low, it.high, better="higher")
            figures.append((name.title(), f"{name}_ops_per_us", rate))
    corner = sweep.cell(sweep.contentions[0], sweep.paddings[0])
    if each := corner.estimate:
        doubt = RAN_SLOW if corner.flagged else None
        rate = Finding(each.value, "ops/us", each.low, each.high, better="higher", warning=doubt)
        figures.append(("First cell", "first_cell_ops_per_us", rate))
    if found.contention_break:
        at = Finding(found.contention_break.contention, "")
        figures.append(("Breaks at contention", "break_contention", at))
    if level := found.settled_padding:
        bound = Finding(level.earliest, "", low=level.earliest)
        at = bound if level.unsettled else Finding(level.padding, "")
        figures.append(("Settles at padding", "settled_padding", at))
    return figures


@dataclass(frozen=True)
class _Verdict:
    bound: str


@dataclass(frozen=True)
class _Roofline:
    gflops: float | None = None
    gbps: float | None = None
    share_of_roof: float | None = None


@dataclass(frozen=True)
class _Profile:
    """The part of profile.json that a row needs."""

    shader: str
    shader_sha256: str
    device: DeviceInfo
    workgroups: tuple[int, ...]
    spec: Mapping[str, Any]
    push: Mapping[str, Any]
    time_ns: Estimate
    flagged: bool
    roofline: _Roofline
    verdict: _Verdict
    warnings: tuple[Notice, ...]
    sweep: Mapping[str, Any] | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    cold: bool = False


def _profile(file: Path, row: Row) -> Row:
    saved: _Profile = build(_Profile, read_object(file), f"{file}: ")
    place = saved.roofline
    figures = {"Time": time_figure(saved.time_ns, saved.flagged)}
    figures["Limit"] = Finding(saved.verdict.bound, "")
    share = place.share_of_roof and 100 * place.share_of_roof
    for title, value, unit in (
        ("Compute", place.gflops, "GFLOP/s"),
        ("Memory", place.gbps, "GB/s"),
        ("Of its roof", share, "%"),
    ):
        if value:  # with no interval, since they only repeat the time
            figures[title] = Finding(value, unit, warning=figures["Time"].warning)
    facts: dict[str, float | str] = {"bound": saved.verdict.bound}
    if not figures["Time"].is_in_doubt:
        time = saved.time_ns
        facts |= {"time_ns": time.value, "time_low_ns": time.low, "time_high_ns": time.high}
        facts |= {name: value for name, value in vars(place).items() if value}
    given = {**saved.params, **saved.spec, **saved.push}
    settings = [f"{name}={value}" for name, value in given.items()]
    work = [f"{saved.shader} ({saved.shader_sha256[:8]})", *["cold"] * saved.cold]
    if saved.sweep:  # each device runs at its own best value, and may have its own grid for it
        constant, best = str(saved.sweep.get("constant")), str(saved.sweep.get("best"))
        figures[f"Best {constant}"], facts[f"best_{constant}"] = Finding(best, ""), best
        work += [each for each in settings if not each.startswith(f"{constant}=")]
    else:
        work += [f"{' x '.join(map(str, saved.workgroups))} workgroups", *settings]
    return replace(
        row,
        model=model_of(saved.device),
        work=", ".join(work),
        conditions={"driver": saved.device.driver},
        figures=figures,
        facts=facts,
        warnings=saved.warnings,
        view=_view(file, "profile.html", "profile_roofline.png"),
    )
