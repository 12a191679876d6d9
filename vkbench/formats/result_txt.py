"""result.txt, the format of gpu-atomic-rmw-microbenchmark: a title, then a line for each cell.

1024,46:NVIDIA H200, contiguous_access: atomic_fa_relaxed
(8, 4, 72123.0)
"""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise
from pathlib import Path
from statistics import quantiles

from vkbench.atomics.numbers import decimal
from vkbench.atomics.rounds import PLACEMENT_FACTOR
from vkbench.files import read_exported_text
from vkbench.model.atomic_options import CHOICES, MAX_CONTENTION, MAX_PADDING, Variant
from vkbench.model.errors import UsageError
from vkbench.model.heatmap import MAX_AXIS_VALUES, MAX_CELLS, MAX_SWEEPS, Cell, LayoutSweep
from vkbench.model.notices import log
from vkbench.model.units import MIB

MAX_TEXT_BYTES = 2 * MIB  # a sweep takes 3 KiB
MAX_LINE_LENGTH = 1000
_PATTERNS = {
    "contiguous": "contiguous_access",
    "cross-warp": "cross_warp",
    "branched": "branched",
    "random": "random_access",
}
_SOFTWARE = re.compile(r"llvmpipe|lavapipe|swiftshader", re.IGNORECASE)
_TITLE = re.compile(r"(?:([^:]*),\s*(\d{1,9})\s*:)?(.*),\s*([\w-]+)\s*:\s*(\w[\w -]*)")
_CELL = re.compile(r"\(?\s*(\d+)\s*[,;\t]\s*(\d+)\s*[,;\t]\s*([^()]*?)\s*(\)?)")
_NUMBER = re.compile(r"\+?(?:\d+(?:[.,]\d*)?|\.\d+)(?:e[-+]?\d+)?", re.IGNORECASE)
_MAYBE_GROUPED = re.compile(r"[1-9]\d{0,2},\d{3}")
_FAILED = re.compile(r"|[-+]?(?:nan|inf)", re.IGNORECASE)  # what a run that broke leaves behind


def format_sweeps(sweeps: Sequence[LayoutSweep]) -> str:
    lines = []
    for sweep in sweeps:
        # The original's plot script splits the title at ", ".
        device = " ".join(sweep.device.replace(",", " ").split())
        pattern = _PATTERNS.get(sweep.variant.pattern, sweep.variant.pattern)
        launch = f"{sweep.workgroup_size or 0},{sweep.workgroups or 0}"
        lines.append(f"{launch}:{device}, {pattern}: {_operation(sweep.variant)}")
        lines += [
            f"({contention}, {padding}, {decimal(sweep.cell(contention, padding).throughput or 0)})"
            for contention in sweep.contentions
            for padding in sweep.paddings
        ]
    return "\n".join(lines) + "\n"


def _operation(variant: Variant) -> str:
    words = ["atomic", "fa" if variant.op == "add" else variant.op, variant.order]
    words += [variant.type] * (variant.type != "u32") + ["out"] * variant.use_result
    words += [variant.memory] * (variant.memory in ("shared", "host"))
    return "_".join(words).replace("-", "_")


def _variant(pattern: str, operation: str) -> Variant:
    """An operation that is none of ours keeps its name."""
    spelt = re.sub(r"[ -]", "_", operation.casefold().strip())
    spelt = spelt.replace("cas_loop", "cas-loop").replace("acq_rel", "acq-rel")
    synonyms = {"fa": "add", "ex": "exchange", "local": "shared"}
    words = [synonyms.get(word, word) for word in spelt.split("_")]
    named = {flag: word for flag, known in CHOICES.items() for word in words if word in known}
    if "op" not in named or set(words) - {*named.values(), "atomic", "fetch", "out"}:
        named["op"] = operation.strip()
    ours = {theirs: name for name, theirs in _PATTERNS.items()}
    named["pattern"] = ours.get(pattern.casefold(), pattern.casefold())
    return Variant(**{"memory": "unknown", **named}, use_result="out" in words)  # type: ignore[arg-type]


@dataclass
class _Draft:
    title: re.Match[str] | None
    line: int
    cells: dict[tuple[int, int], Cell] = field(default_factory=dict)

    def sweep(self) -> LayoutSweep:
        cells = _with_doubt(self.cells)
        if self.title is None:
            return LayoutSweep("unknown device", Variant("unknown", memory="unknown"), cells)
        size, groups, device, pattern, operation = self.title.groups("")
        device = device.strip() or "unknown device"
        if _SOFTWARE.search(device) and "[cpu]" not in device.casefold():
            device += " [CPU]"
        sizes = [int(each) if each.strip().isdecimal() else 0 for each in (size, groups)]
        return LayoutSweep(
            device, _variant(pattern, operation), cells, sizes[0] or None, sizes[1] or None
        )


def _with_doubt(cells: Mapping[tuple[int, int], Cell]) -> tuple[Cell, ...]:
    """The file has no samples, so its noise is read from how its columns zigzag."""
    ordered = [cells[layout] for layout in sorted(cells)]
    zigzags = []
    for _, column in groupby(ordered, lambda cell: cell.contention):
        levels = [math.log(cell.throughput) for cell in column if cell.throughput]
        steps = [after - before for before, after in pairwise(levels)]
        zigzags += [min(abs(a), abs(b)) if a * b < 0 else 0.0 for a, b in pairwise(steps)]
    noise = quantiles(zigzags, n=10, method="inclusive")[-1] if len(zigzags) >= 10 else 0.0
    doubt = max(PLACEMENT_FACTOR, math.exp(noise))
    return tuple(
        replace(cell, low=cell.throughput / doubt, high=cell.throughput * doubt)
        if cell.throughput
        else cell
        for cell in ordered
    )


def read_sweeps(path: Path) -> list[LayoutSweep]:
    text = unicodedata.normalize("NFKC", read_exported_text(path, MAX_TEXT_BYTES))
    drafts: list[_Draft] = []
    lines = text.split("\n")
    for number, raw in enumerate(lines, 1):
        where = f"{path}, line {number}"
        if len(raw) > MAX_LINE_LENGTH:
            raise UsageError(f"{where}: too long for a line of a result.txt")
        # A spreadsheet quotes cells and pads rows with empty ones.
        line = " ".join(raw.replace('"', "").replace("\t", ";").split()).strip(",; ")
        if not line or line.startswith(("#", "```")):
            continue
        found = _CELL.fullmatch(line)
        if number == len(lines) and line.startswith("(") and not line.endswith(")"):
            log.warning("%s is cut short, and is left out", where)
        elif title := _TITLE.fullmatch(line.replace(";", ",")):
            drafts.append(_Draft(title, number))
        elif found and line.startswith("(") == bool(found[4]):
            drafts = drafts or [_Draft(None, number)]
            _add(drafts[-1], _cell(found, where), where)
        elif drafts or re.match(r"\(\s*[-\d]", line):  # other text may stand above the first title
            raise UsageError(
                f"{where}: {line[:40]!r} is neither a title nor (contention, padding, throughput)"
            )
        if len(drafts) > MAX_SWEEPS:
            raise UsageError(f"{path} has more than the limit of {MAX_SWEEPS} sweeps")
    sweeps = [draft.sweep() for draft in drafts if draft.cells]
    if not sweeps:
        raise UsageError(f"{path} has no line like (8, 4, 72123.0), so it holds no sweep")
    for draft in drafts:
        if not draft.cells:
            log.warning("%s, line %d: this sweep has no cells, and is left out", path, draft.line)
    require_within_limits(sweeps, path)
    return sweeps


def require_within_limits(sweeps: Sequence[LayoutSweep], path: Path) -> None:
    sides = [(len(sweep.contentions), len(sweep.paddings)) for sweep in sweeps]
    for amount, limit, what in (
        (len(sweeps), MAX_SWEEPS, "sweeps"),
        (max(map(max, sides)), MAX_AXIS_VALUES, "contentions or paddings in a sweep"),
        (sum(map(math.prod, sides)), MAX_CELLS, "cells"),
    ):
        if amount > limit:
            raise UsageError(f"{path} has more than the limit of {limit:,} {what}")


def _cell(found: re.Match[str], where: str) -> Cell:
    contention, padding, text = int(found[1]), int(found[2]), found[3]
    if not (1 <= contention <= MAX_CONTENTION and 1 <= padding <= MAX_PADDING):
        raise UsageError(f"{where}: contention and padding go from 1 to {MAX_CONTENTION:,}")
    if _MAYBE_GROUPED.fullmatch(text):
        raise UsageError(
            f"{where}: the comma in {text!r} may be a decimal mark or a thousands separator; "
            "write it with a decimal point"
        )
    if not (_NUMBER.fullmatch(text) or _FAILED.fullmatch(text)):
        raise UsageError(f"{where}: {text[:40]!r} is not a throughput, such as 72123.0")
    value = float(text.replace(",", ".") or 0)
    if not 0 < value < math.inf:
        return Cell(contention, padding, reason="the file has no figure for it")
    if not 1e-9 <= value <= 1e12:
        raise UsageError(f"{where}: {text!r} operations in a microsecond cannot be true")
    return Cell(contention, padding, value)


def _add(draft: _Draft, cell: Cell, where: str) -> None:
    if draft.cells.setdefault((cell.contention, cell.padding), cell) != cell:
        raise UsageError(
            f"{where}: a second figure for contention {cell.contention}, padding {cell.padding}; "
            "each sweep needs its own title line"
        )
