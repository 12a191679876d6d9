"""The three ways to a heatmap: measure a sweep, draw a saved one, or divide one by another."""

import contextlib
import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vkbench.api.overlap import host_is_free, importing
from vkbench.atomics.ratio import Ratio, ratios
from vkbench.atomics.rounds import require_runnable
from vkbench.atomics.sweep import Plan, Sweeper
from vkbench.device.shaders import shader_hashes
from vkbench.formats.folders import OutputFolder, open_folder
from vkbench.formats.heatmap_json import (
    FORMAT,
    RECORD,
    RESULT_TXT,
    load_record,
    load_sweeps,
    record_document,
    source_file,
)
from vkbench.formats.result_txt import format_sweeps
from vkbench.measure.bench import DeviceBench, open_bench
from vkbench.measure.job import Bench
from vkbench.model.atomic_options import Variant
from vkbench.model.errors import UnsupportedError
from vkbench.model.heatmap import LayoutSweep, Record
from vkbench.model.notices import Notice, Notices, log
from vkbench.model.progress import Progress
from vkbench.model.target import Target
from vkbench.model.views import Viewed, counted
from vkbench.reporting.heatmap.picture import (
    FORMATS,
    Picture,
    picture_file,
    ratio_picture,
    sweep_picture,
)
from vkbench.reporting.painter import Painter, open_painter
from vkbench.version import VERSION

if TYPE_CHECKING:
    from vkbench.atomics.findings import Findings

PICTURES = tuple(f"atomic_heatmap.{name}" for name in FORMATS)
SWEEP_FILES = (*PICTURES, RECORD, RESULT_TXT)
RATIO_RECORD = "atomic_ratio.json"
RATIO_PICTURES = tuple(f"atomic_ratio.{name}" for name in FORMATS)
_SAVED = "What was measured is saved; `vkbench heatmap %s` draws it."
CHECKPOINT_SECONDS = 10.0  # the most that a killed sweep loses


@dataclass(frozen=True, repr=False)
class Heatmap(Viewed):
    """Sweeps, with the findings of each; or, of two files, only their ratios."""

    picture: Path
    record: Record
    findings: tuple["Findings", ...] = ()
    ratios: tuple[Ratio, ...] = ()

    _COLUMNS = LayoutSweep._COLUMNS

    def _columns(self) -> tuple[str, ...]:
        of_ratios = ("a", "b", "contention", "padding", "ratio", "low", "high")
        return of_ratios if self.ratios else self._COLUMNS

    def _headline(self) -> str:
        if self.ratios:
            return f"{counted(len(self.ratios), 'ratio')} of throughput, in {self.folder}"
        devices = ", ".join(dict.fromkeys(each.device for each in self.sweeps))
        return f"{devices}: {counted(len(self.sweeps), 'sweep')} in ops/us, in {self.folder}"

    def _remarks(self) -> tuple[Notice, ...]:
        return self.record.warnings

    def _rows(self) -> Iterator[dict[str, Any]]:
        for ratio in self.ratios:
            yield from ({"a": ratio.a, "b": ratio.b, **vars(cell)} for cell in ratio.cells)
        for sweep in () if self.ratios else self.sweeps:
            yield from sweep._rows()

    @property
    def folder(self) -> Path:
        return self.picture.parent

    @property
    def sweeps(self) -> tuple[LayoutSweep, ...]:
        return self.record.sweeps

    def to_json(self) -> dict[str, Any]:
        """The saved JSON file, and where it is."""
        document = (
            _ratio_document(self.ratios, self.record.warnings)
            if self.ratios
            else record_document(self.record, self.findings)
        )
        return {**document, "folder": str(self.folder)}


def measure_heatmap(
    plan: Plan, out: Path | str | None, target: Target | None, progress: Progress
) -> Heatmap:
    with contextlib.ExitStack() as stack:
        output = None if out is None else stack.enter_context(open_output(out, "", SWEEP_FILES))
        painter = stack.enter_context(open_painter(len(FORMATS)))
        device = stack.enter_context(contextlib.ExitStack())
        with importing("vkbench.atomics.findings"):  # numpy
            bench = device.enter_context(open_bench(target, quick=plan.quick))
        variants = _runnable(plan.variants, bench, target or Target())
        sweeper = Sweeper(bench, replace(plan, variants=variants))
        output = output or stack.enter_context(open_output(None, bench.device.name, SWEEP_FILES))
        if not host_is_free(bench):
            painter.wait()
        record = _run(sweeper, bench, output, progress)
        findings = _save(record, output)
        try:
            progress("drawing", 1.0)
            # A driver takes a moment to let go of the device.
            drawn = _paint(sweep_picture(record.sweeps, findings), painter, device.close)
        except BaseException:
            log.warning(_SAVED, output.path)
            raise
        output.write(_named(PICTURES, drawn))
        return Heatmap(output.path / PICTURES[0], record, findings)


def draw_saved(path: Path, out: Path | str | None) -> Heatmap:
    source = source_file(path)
    record = load_record(source)
    for notice in record.warnings:
        log.warning("when it was measured: %s", notice)
    # Drawn into the folder that it came from, the sweep itself stays as it is.
    beside = out is not None and any(
        Path(out, name).exists() and source.samefile(Path(out, name)) for name in SWEEP_FILES
    )
    with open_output(out, record.sweeps[0].device, PICTURES if beside else SWEEP_FILES) as output:
        findings = _findings(record)
        drawn = _paint(sweep_picture(record.sweeps, findings), Painter())
        output.write({**_named(PICTURES, drawn), **({} if beside else _data(record, findings))})
        return Heatmap(output.path / PICTURES[0], record, findings)


def draw_ratio(first: Path, second: Path, out: Path | str | None) -> Heatmap:
    notices = Notices()
    found = ratios(load_sweeps(first), load_sweeps(second), notices)
    with open_output(out, "ratio", (*RATIO_PICTURES, RATIO_RECORD)) as output:
        drawn = _paint(ratio_picture(found, notices), Painter())
        document = json.dumps(_ratio_document(found, notices), indent=1)
        output.write({**_named(RATIO_PICTURES, drawn), RATIO_RECORD: document + "\n"})
        record = Record((), warnings=tuple(notices))
        return Heatmap(output.path / RATIO_PICTURES[0], record, ratios=tuple(found))


@contextlib.contextmanager
def open_output(
    out: Path | str | None, subject: str, names: Sequence[str]
) -> Iterator[OutputFolder]:
    with open_folder(out, subject, Path("heatmaps")) as folder:
        folder.expect(names, lambda _: False)  # even our own earlier sweep is worth keeping
        folder.move_foreign_aside()
        yield folder


def _runnable(variants: Sequence[Variant], bench: Bench, target: Target) -> list[Variant]:
    """A grid goes on without the variants that cannot run, unless that is all of them."""
    refusals: dict[Variant, UnsupportedError] = {}
    for variant in variants:
        try:
            require_runnable(bench, variant)
            if variant.features and target.engine == "kompute":
                raise UnsupportedError(f"Kompute cannot enable {variant.features[0]}")
        except UnsupportedError as error:
            refusals[variant] = error
    if len(refusals) == len(variants):
        raise refusals[variants[0]]
    for number, why in enumerate(dict.fromkeys(map(str, refusals.values())), 1):
        bench.notices.add(Notice(f"left-out-{number}", f"Left out of the grid: {why}."))
    return [variant for variant in variants if variant not in refusals]


def _run(sweeper: Sweeper, bench: DeviceBench, output: OutputFolder, progress: Progress) -> Record:
    """Sweep, saving on the way and when anything stops it."""
    started = datetime.now().astimezone().isoformat(timespec="seconds")
    saved_at = time.monotonic()

    def record(complete: bool) -> Record:
        used = {"atomic_check", *(panel.variant.shader for panel in sweeper.panels)}
        hashes = {name: value for name, value in shader_hashes().items() if name in used}
        sweeps, warnings = tuple(sweeper.sweeps()), tuple(bench.notices)
        return Record(sweeps, bench.device, VERSION, started, complete, hashes, warnings)

    def checkpoint() -> None:
        nonlocal saved_at
        if time.monotonic() - saved_at > CHECKPOINT_SECONDS and sweeper.has_figures:
            _save(record(complete=False), output)
            saved_at = time.monotonic()

    try:
        sweeper.run(progress, checkpoint)
    except BaseException:
        if sweeper.has_figures:
            _save(record(complete=False), output)
            log.warning(_SAVED, output.path)
        raise
    if sweeper.out_of_time:
        seen = "The budget ran out early, so cells are blank or have wide intervals."
        bench.notices.add(Notice("budget", seen))
    bench.gpu.note_sleep()
    return record(complete=True)


def _findings(record: Record) -> tuple["Findings", ...]:
    from vkbench.atomics.findings import read_findings  # numpy, which measuring does not wait for

    return tuple(map(read_findings, record.sweeps))


def _data(record: Record, findings: Sequence["Findings"]) -> dict[str, str]:
    document = json.dumps(record_document(record, findings), allow_nan=False)
    # A line for each cell keeps the file small, and fit for grep and diff.
    document = document.replace('{"contention": ', '\n{"contention": ')
    return {RECORD: document + "\n", RESULT_TXT: format_sweeps(record.sweeps)}


def _save(record: Record, output: OutputFolder) -> tuple["Findings", ...]:
    findings = _findings(record)
    output.write(_data(record, findings))
    return findings


def _paint(
    picture: Picture, painter: Painter, meanwhile: Callable[[], None] = lambda: None
) -> dict[str, bytes]:
    tasks = {kind: partial(picture_file, picture, kind) for kind in FORMATS}
    painter.begin(*tasks.values())
    meanwhile()
    return {kind: painter.result(task) for kind, task in tasks.items()}


def _named(names: Sequence[str], drawn: Mapping[str, bytes]) -> dict[str, bytes]:
    return {name: drawn[kind] for name, kind in zip(names, FORMATS, strict=True)}


def _ratio_document(found: Sequence[Ratio], warnings: Sequence[Notice]) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "vkbench": VERSION,
        "ratios": [asdict(each) for each in found],
        "warnings": [asdict(each) for each in warnings],
    }
