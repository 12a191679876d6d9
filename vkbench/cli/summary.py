"""The closing tables of `arch` and `report`: plain text within 80 columns."""

import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vkbench.aspects.levels import memory_levels
from vkbench.cli.display import plain, print_json, say
from vkbench.formats.folders import PAGE
from vkbench.model.findings import AspectResult, Finding, Report
from vkbench.reporting.text import DOUBT, format_finding, format_interval, format_number

if TYPE_CHECKING:  # pandas, which is imported once the GPU is warming
    from vkbench.aspects.registry import Catalog

WIDTH = 80
_FINDINGS = (30, 24)  # the widths of all columns but the last
_LEVELS = (10, 10, 22, 11, 13)
# Shown in the table of levels.
_LEVEL_FINDING = re.compile(
    r"(level\d+|last|dram)_(size_bytes|latency_ns|latency_cycles|read_gbps)"
)
# Left to -v.
_DETAIL = re.compile(
    r"cache_levels|min_read_gbps|workgroups_at_\w+|fp\d+_vector_width|shader_clock_mhz"
    r"|(best|worst)_(contention|padding)|resident_threads|\w*\d+x\d+x\d+\w*|\w+_cycles"
    r"|level\d+_kernel_\w+|stride(2|4|8|16)_\w+|slowdown_(4|8|16)_ways|\w+_ilp[28]|one_warp_\w+"
)
_ALWAYS_NOTED = ("SharedCapacity",)  # or the driver's share would pass for the chip's
_TYPES = ("fp16", "fp32", "fp64", "int16", "int32", "int64")
_OPERATIONS = ("add", "mul", "fma", "div", "rsqrt", "exp", "sin")
_INSTRUCTION = re.compile(rf"({'|'.join(_TYPES)})_({'|'.join(_OPERATIONS)})_gops")


def show_report(report: Report, *, verbose: bool, json: bool) -> None:
    where = f"Results: {Path(report.path or '.', PAGE)}"
    if json:
        print_json(report.to_json())
        say(where)
    else:
        print("\n".join([*report_lines(report, verbose), "", plain(where)]))


def report_lines(report: Report, verbose: bool = False) -> Iterator[str]:
    driver = f", {report.device.driver}" if report.origin == "vkbench" else ""
    yield from _wrap(f"{report.device.label}{driver}")
    yield ""
    yield from _row(("Finding", "Value", "Interval"), _FINDINGS)
    lines = [line for each in report.aspects.items() for line in _aspect(*each, verbose)]
    lines += _levels(report)
    yield from lines
    if any(DOUBT in line for line in lines):
        yield ""
        yield f"{DOUBT} In doubt; -v gives its interval and any warning."
    if report.pending:
        yield ""
        yield from _wrap(f"Not measured yet: {', '.join(report.pending)}.")


def _aspect(name: str, result: AspectResult, verbose: bool) -> Iterator[str]:
    shown = {
        key: each
        for key, each in result.findings.items()
        if verbose or result.source or _stands_out(key, each)
    }
    is_grid = name == "Instructions" and bool(result.findings) and not verbose
    if is_grid:
        shown = {key: finding for key, finding in shown.items() if finding.warning}
    if result.status != "measured":
        yield from _wrap(f"{name}: {result.status}: {result.reason}", later="    ")
    elif verbose and result.engine:
        yield from _wrap(f"{name} ({result.engine}, {result.seconds:.1f} s)")
    elif shown or is_grid or result.unknown or verbose:
        yield from _wrap(name)
    if is_grid:
        yield from _instruction_grid(result)
    yield from _finding_rows(shown)
    if result.status == "measured" and not is_grid:
        for reason in dict.fromkeys(result.unknown.values()):
            keys = ", ".join(key for key, why in result.unknown.items() if why == reason)
            yield from _wrap(f"{keys}: cannot tell: {reason}", "  ", "    ")
    for note in result.notes if verbose or name in _ALWAYS_NOTED else ():
        yield from _wrap(f"Note: {note}", "  ", "    ")


def _finding_rows(findings: Mapping[str, Finding]) -> Iterator[str]:
    """Neighbours with the same warning share it."""
    for warning, group in groupby(findings.items(), lambda item: item[1].warning):
        for key, each in (alike := list(group)):
            interval = "the driver's word" if each.source == "driver" else format_interval(each)
            yield from _row((f"  {key}", format_finding(each), interval), _FINDINGS)
        if warning:
            whose = f"The {len(alike)} above: " if len(alike) > 1 else ""
            yield from _wrap(f"! {whose}{warning}", "    ", "      ")


def _stands_out(key: str, finding: Finding) -> bool:
    minor = finding.source == "driver" or _LEVEL_FINDING.fullmatch(key) or _DETAIL.fullmatch(key)
    return bool(finding.warning) or not minor


def _instruction_grid(result: AspectResult) -> Iterator[str]:
    rates = {
        match.groups(): format_number(float(finding.value)) + DOUBT * finding.is_in_doubt
        for key, finding in result.findings.items()
        if (match := _INSTRUCTION.fullmatch(key))
    }
    rows: list[tuple[str, ...]] = [("GOP/s", *_OPERATIONS)]
    rows += [(kind, *(rates.get((kind, each), "-") for each in _OPERATIONS)) for kind in _TYPES]
    for label, *cells in rows:
        yield f"  {label:<6}" + "".join(f"{cell:>10}" for cell in cells)


def _levels(report: Report) -> Iterator[str]:
    for path, levels in memory_levels(report.aspects).items():
        yield ""
        yield from _row((path.title(), "Size", "Interval", "Latency", "", "Read"), _LEVELS)
        for level in levels:
            size, *rest = (
                format_finding(each) + DOUBT * each.is_in_doubt if each else "-"
                for each in (level.size, level.latency, level.cycles, level.bandwidth)
            )
            label = "last" if level.key == "last" else level.label
            interval = format_interval(level.size) if level.size else ""
            yield from _row((f"  {label}", size, interval, *rest), _LEVELS)
        for level in (each for each in levels if each.far_part_of):
            name = level.label.capitalize()
            yield f"  {name} reads as fast as the level before, and is likely its far part."
        if any(level.key == "last" for level in levels):
            yield "  The sweep ended in the last level, which may be a cache or DRAM."


def _row(cells: Sequence[str], widths: Sequence[int]) -> Iterator[str]:
    """A cell that is too wide pushes the next one along, and nothing is cut off."""
    line, edge = "", 0
    for cell, width in zip(cells, [*widths, 0], strict=True):
        edge += width
        line = f"{line}{plain(cell)} ".ljust(edge)
    yield from textwrap.wrap(line, WIDTH, subsequent_indent=" " * widths[0])


def _wrap(text: str, first: str = "", later: str = "") -> list[str]:
    return textwrap.wrap(plain(text), WIDTH, initial_indent=first, subsequent_indent=later)


def aspect_list(catalog: "Catalog") -> list[dict[str, Any]]:
    return [
        {
            "name": aspect.name,
            "finds": aspect.question,
            "needs": aspect.needs,
            "settings": {key: asdict(setting) for key, setting in aspect.settings.items()},
        }
        for aspect in catalog.values()
    ]


def aspect_lines(catalog: "Catalog", verbose: bool) -> Iterator[str]:
    margin = " " * (max(map(len, catalog)) + 2)
    for aspect in catalog.values():
        yield from _wrap(aspect.question, aspect.name.ljust(len(margin)), margin)
        if verbose and aspect.needs:
            yield from _wrap(f"needs {', '.join(aspect.needs)}", "  ", "    ")
        for key, each in aspect.settings.items() if verbose else ():
            span = f"{each.minimum:.12g} to {each.maximum:.12g}"
            yield from _wrap(f"{key} = {each.default:.12g} ({span}): {each.meaning}", "  ", "    ")
