"""Runs, heatmaps, profiles and tunings, read into the one shape that a comparison needs."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from string import ascii_uppercase
from typing import Any, Literal

from vkbench.analysis.estimator import ASSUMED_HALF_WIDTH
from vkbench.aspects.registry import ASPECTS
from vkbench.device.shaders import shader_hashes
from vkbench.formats.documents import read_object
from vkbench.formats.folders import REPORT
from vkbench.formats.heatmap_json import RECORD, RESULT_TXT, load_record
from vkbench.formats.latency_csv import is_latency_table
from vkbench.formats.loading import load_report, load_run
from vkbench.formats.peak_logs import PeakLog, is_peak_log, read_peak_logs
from vkbench.formats.table_units import Units
from vkbench.model.errors import UsageError
from vkbench.model.findings import Finding, Report
from vkbench.model.heatmap import Cell, LayoutSweep
from vkbench.model.notices import Notice
from vkbench.model.plots import Axis, Curve, Series
from vkbench.reporting.comparison.kernels import TIME, kernel_kind, load_kernel
from vkbench.reporting.conditions import flatten
from vkbench.version import VERSION

Kind = Literal["run", "heatmap", "profile", "tuning"]
Key = tuple[str, str]  # an aspect and a finding, or a sweep and a cell
MAX_INPUTS = 20
_RATE_UNIT = "ops/us"
_LEVEL = re.compile(r"level(\d+)_(\w+)")


@dataclass(frozen=True)
class Side:
    letter: str
    path: str
    device: str
    driver: str
    identity: object  # equal for two sides unless their devices are known to differ
    findings: Mapping[Key, Finding]
    missing: Mapping[Key, str]  # why a finding is absent; a name of "" stands for its whole group
    settings: Mapping[str, Any]
    shaders: Mapping[str, str]
    curves: Mapping[str, Sequence[Curve]]  # by group
    warnings: Sequence[Notice]
    broken: frozenset[Key] = frozenset()  # of `missing`, what failed or cannot run at all
    unconfirmed: frozenset[Key] = frozenset()  # named after a level that a rerun may not find
    sources: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # of loaded aspects
    folder: str | None = None  # where `arch --clear` can measure an aspect again
    has_samples: bool = True

    def why_missing(self, key: Key) -> str:
        return self.missing.get(key) or self.missing.get((key[0], "")) or "not measured"


def load_sides(paths: Sequence[Path], units: Units | None = None) -> tuple[Kind, list[Side]]:
    logs = {path: read_peak_logs(path) for path in paths if path.is_file() and is_peak_log(path)}
    kinds: list[Kind] = ["run" if path in logs else _kind(path) for path in paths]
    if kernels := [at for at, kind in enumerate(kinds) if kind in ("profile", "tuning")]:
        if others := [path for at, path in enumerate(paths) if at not in kernels]:
            first = f"{paths[kernels[0]]} is a {kinds[kernels[0]]}"
            raise UsageError(f"{first}, and {others[0]} is no profile or tuning to compare with it")
        return kinds[0], list(map(_kernel, ascii_uppercase, paths))
    if len(set(kinds)) > 1:
        # A file that is neither should say what is wrong with it, not pass for the other kind.
        run, heatmap = (paths[kinds.index(kind)] for kind in ("run", "heatmap"))
        load_record(heatmap)
        if run not in logs:
            load_report(run)
        raise UsageError(f"{run} is a run and {heatmap} is a heatmap; compare one kind at a time")
    if logs:
        return "run", _beside_peak_logs(paths, logs, units)
    load = partial(_run, units=units) if kinds[0] == "run" else _heatmap
    sides = [load(letter, path) for letter, path in zip(ascii_uppercase, paths, strict=False)]
    if kinds[0] == "heatmap" and all(len(side.curves) == 1 for side in sides):
        sides = [_as_single_sweep(side) for side in sides]
    return kinds[0], sides


def _kind(path: Path) -> Kind:
    try:
        path.stat()
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
    if kind := kernel_kind(path):
        return kind
    if path.is_dir():
        swept = any((path / name).is_file() for name in (RECORD, RESULT_TXT))
        return "heatmap" if swept and not (path / REPORT).exists() else "run"
    if path.suffix.casefold() == ".json":
        return "heatmap" if "sweeps" in read_object(path) else "run"
    is_run = path.suffix.casefold() in (".csv", ".tsv", ".html") or is_latency_table(path)
    return "run" if is_run else "heatmap"


def _beside_peak_logs(
    paths: Sequence[Path], logs: Mapping[Path, Sequence[PeakLog]], units: Units | None
) -> list[Side]:
    """Each device in a log is an input. Only figures that some log has are compared."""
    inputs = [(path, each) for path in paths for each in logs.get(path, (None,))]
    if len(inputs) > MAX_INPUTS:
        raise UsageError(f"these files hold {len(inputs)} devices, and compare takes {MAX_INPUTS}")
    keys = {key for _, each in inputs if each for key in each.findings}
    sides = [
        _peak_log(letter, path, each) if each else _run(letter, path, units)
        for letter, (path, each) in zip(ascii_uppercase, inputs, strict=False)
    ]
    return [
        replace(
            side,
            findings={key: each for key, each in side.findings.items() if key in keys},
            settings={},
        )
        for side in sides
    ]


def _peak_log(letter: str, path: Path, log: PeakLog) -> Side:
    seen = f"{log.source.partition(',')[0]} ran kernels of its own, and gives no intervals."
    cause = (
        f"{ASSUMED_HALF_WIDTH:.0%} either way is assumed; a difference may come from the kernels."
    )
    warnings = [Notice("other-tool", seen, cause)]
    return Side(
        *(letter, str(path), log.device, log.source, log.device, log.findings),
        missing={},
        settings={},
        shaders={},
        curves={},
        warnings=warnings,
        has_samples=False,
    )


def _run(letter: str, path: Path, units: Units | None) -> Side:
    run = load_run(path, units=units)
    report = run.report
    findings: dict[Key, Finding] = {}
    missing = {(name, ""): "not run yet" for name in report.pending}
    settings = {"origin": report.origin, **dict(flatten(report.settings))}
    for aspect, result in report.aspects.items():
        findings |= {(aspect, name): finding for name, finding in result.findings.items()}
        missing |= {(aspect, name): why for name, why in result.unknown.items()}
        if result.reason:
            missing[aspect, ""] = f"{result.status}: {result.reason}"
        if result.engine and report.origin == "vkbench":
            settings[f"engine of {aspect}"] = result.engine
    curves = {
        aspect: [plot for plot in result.plots if isinstance(plot, Curve)]
        for aspect, result in report.aspects.items()
    }
    is_ours = report.origin == "vkbench"  # an import is only named after its file or folder
    driver = report.device.driver if is_ours else ""
    return Side(
        letter,
        str(path),
        report.device.label,
        driver,
        report.device.label if is_ours else report.settings.get("archprobe_device"),
        findings,
        missing,
        settings,
        report.shaders,
        curves,
        report.warnings,
        broken=frozenset(
            (aspect, "")
            for aspect, result in report.aspects.items()
            if result.status in ("failed", "unsupported")
        ),
        unconfirmed=frozenset(key for key in findings if _is_unconfirmed(report, *key)),
        sources={name: each.source for name, each in report.aspects.items() if each.source},
        folder=report.path if is_ours and run.is_our_folder and _is_resumable(report) else None,
    )


def _is_unconfirmed(report: Report, aspect: str, name: str) -> bool:
    """Levels are numbered from the core, so an edge in doubt puts all later numbers in doubt."""
    if not (level := _LEVEL.fullmatch(name)):
        return False
    return any(
        finding.warning and edge[2] == "size_bytes" and int(edge[1]) <= int(level[1])
        for each in (aspect, *(ASPECTS[aspect].needs if aspect in ASPECTS else ()))
        if each in report.aspects
        for other, finding in report.aspects[each].findings.items()
        if (edge := _LEVEL.fullmatch(other))
    )


def _is_resumable(report: Report) -> bool:
    return report.version == VERSION and report.shaders == shader_hashes()


def _kernel(letter: str, path: Path) -> Side:
    saved = load_kernel(path)
    device = saved.device
    return Side(
        *(letter, str(path), device.label, device.driver, device.label, saved.findings),
        missing={TIME: "no candidate ran and gave the right output"},
        settings=saved.settings,
        shaders={},
        curves={},
        warnings=saved.warnings,
        broken=frozenset({TIME} - saved.findings.keys()),
    )


def _heatmap(letter: str, path: Path) -> Side:
    record = load_record(path)
    findings, missing, settings = {}, {}, {}
    curves: dict[str, list[Curve]] = {}
    broken: set[Key] = set()
    for number, sweep in enumerate(record.sweeps, 1):
        group = str(sweep.variant)
        group += f" (sweep {number})" if group in curves else ""
        curves[group] = [_row_curve(sweep, padding) for padding in sweep.paddings]
        for cell in sorted(sweep.cells, key=lambda cell: (cell.contention, cell.padding)):
            key = group, f"contention {cell.contention}, padding {cell.padding}"
            if rate := _rate(cell):
                findings[key] = rate
            else:
                missing[key] = cell.reason or "not measured"
                broken |= {key} if cell.failed else set()
        for name in ("workgroup_size", "workgroups", "iterations", "engine", "timer"):
            settings[f"{name} of {group}"] = getattr(sweep, name) or "unknown"
    warnings = list(record.warnings)
    if record.device is None:
        seen = "It holds one figure for each cell and no samples, so its intervals are assumed."
        warnings.append(Notice("no-samples", seen))
    devices = ", ".join(dict.fromkeys(sweep.device for sweep in record.sweeps))
    driver = record.device.driver if record.device else ""
    return Side(
        letter,
        str(path),
        devices,
        driver,
        devices,
        findings,
        missing,
        settings,
        record.shaders,
        curves,
        warnings,
        broken=frozenset(broken),
        has_samples=record.device is not None,
    )


def _rate(cell: Cell) -> Finding | None:
    if (found := cell.estimate) is None:
        return None
    doubt = "it was taken while the device ran slow" if cell.flagged else None
    return Finding(found.value, _RATE_UNIT, found.low, found.high, better="higher", warning=doubt)


def _row_curve(sweep: LayoutSweep, padding: int) -> Curve:
    cells = [sweep.cell(contention, padding) for contention in sweep.contentions]
    rates = [cell.throughput or math.nan for cell in cells]
    return Curve(
        f"padding_{padding}",
        f"Atomic throughput at padding {padding}",
        Axis("contention", "threads", log=True),
        Axis("throughput", _RATE_UNIT, log=True),
        [Series("", sweep.contentions, rates, [cell.flagged for cell in cells])],
    )


def _as_single_sweep(side: Side) -> Side:
    """Lone sweeps are compared whatever their variants, which then count among the settings."""
    ((variant, curves),) = side.curves.items()
    group = "Atomic throughput"
    settings = {name.removesuffix(f" of {variant}"): each for name, each in side.settings.items()}
    return replace(
        side,
        findings={(group, name): each for (_, name), each in side.findings.items()},
        missing={(group, name): why for (_, name), why in side.missing.items()},
        broken=frozenset((group, name) for _, name in side.broken),
        settings={"variant": variant, **settings},
        curves={group: curves},
    )
