"""The card that stands for a core: its lanes, its registers, and the whole chip's peaks."""

import math
from dataclasses import dataclass, replace

from vkbench.model.findings import Report
from vkbench.reporting.chip.drawing import Drawing, Line, Rect, height_of, typeset
from vkbench.reporting.chip.facts import Fact, fact, unknown
from vkbench.reporting.palette import FAINT, INK, MUTED, PAPER, SKY, blend
from vkbench.reporting.text import format_rate
from vkbench.reporting.trusted import clock_key

PAD, GAP = 12.0, 8.0
# How far the cards behind the first stick out.
STACK = 10.0
# More lanes or engines than these would be specks; the number is written either way.
MAX_LANES_DRAWN, MAX_ENGINES_DRAWN = 512, 8
CARD, PANEL = "#1d3248", "#2b4662"
PALE = blend(SKY, PAPER, 0.6)
_PEAKS = (
    ("fp32", "Gflops", "fp32_gflops"),
    ("fp16", "Gflops", "fp16_gflops"),
    ("fp16 matrix", "Matrix", "fp16_matrix_gflops"),
)


@dataclass(frozen=True)
class Core:
    count: Fact
    summary: list[Fact]
    lanes: Fact
    engines: Fact | None
    warp: Fact
    registers: list[Fact]
    peaks: list[Fact]


def describe_core(report: Report) -> Core:
    def read(aspect: str, name: str, template: str, one: str = "") -> Fact | None:
        found = report.finding(aspect, name)
        return fact(found, one if one and found and found.value == 1 else template)

    clock = read("AluCount", clock_key(report).partition(".")[2], "{} MHz")
    resident = read("Occupancy", "threads_per_core", "{} resident threads each")
    kind = read("RegCount", "register_file", "Register file, {}") or Fact("Register file")
    registers = [
        kind,
        read("RegCount", "registers_per_core", "{} registers") or unknown("size unknown"),
        read("RegCount", "registers_per_thread", "up to {} a thread")
        or unknown("limit for a thread unknown"),
    ]
    peaks = (
        fact(report.finding(aspect, name), f"{label} {{}}", "GFLOP/s", format_rate)
        for label, aspect, name in _PEAKS
    )
    return Core(
        read("CoreCount", "cores", "{} cores", "{} core") or unknown("Cores unknown"),
        list(filter(None, (clock, resident))),
        read("AluCount", "fp32_lanes_per_core", "{} fp32 lanes", "{} fp32 lane")
        or unknown("fp32 lanes unknown"),
        read("AluCount", "engines_per_core", "in {} engines", "in {} engine"),
        _warp(report),
        registers,
        list(filter(None, peaks)),
    )


def _warp(report: Report) -> Fact:
    """A size beats a bound. Every width is shown, and so are two sizes that disagree."""
    names = ("warp_size", *(f"warp_size_at_{width}" for width in report.device.subgroup_sizes))
    findings = (report.finding(f"WarpSizeMethod{way}", name) for way in "BA" for name in names)
    facts = [each for found in findings if (each := fact(found))]
    if not facts:
        return unknown("warp size unknown")
    sizes = sorted((each for each in facts if each.number), key=lambda each: each.number or 0)
    words = " or ".join(dict.fromkeys(each.text for each in sizes or facts[:1]))
    return Fact(f"warps of {words} thread{'s' * (words != '1')}", plot=(sizes or facts)[0].plot)


class CoreCard:
    """Typeset for a width, so that the layout can ask its height before it is drawn."""

    def __init__(self, core: Core, width: float, size: float) -> None:
        self._core, inner = core, width - 2 * PAD
        self._heading = _light(core.count, inner, size + 10, PAPER, True)
        self._heading += [line for each in core.summary for line in _light(each, inner, size, PALE)]
        self._lanes = _light(core.lanes, inner - GAP, size + 1, PAPER, True)
        for each in filter(None, (core.engines, core.warp)):
            self._lanes += _light(each, inner - GAP, size, PALE)
        self._registers = _light(core.registers[0], inner - GAP, size + 1, PAPER, True)
        for each in core.registers[1:]:
            self._registers += _light(each, inner - GAP, size, PALE)
        self._peaks = [line for each in core.peaks for line in _light(each, inner, size, PAPER)]
        self._grid = _LaneGrid.of(core, inner - 2 * GAP)
        self._panels = (
            height_of(self._lanes) + 2 * GAP + (self._grid.height + GAP if self._grid else 0),
            height_of(self._registers) + 2 * GAP,
        )
        peaks = height_of(self._peaks) + GAP if self._peaks else 0
        self.height = 2 * PAD + height_of(self._heading) + sum(self._panels) + 2 * GAP + peaks

    def draw(self, drawing: Drawing, at: Rect) -> None:
        """Cards behind it, if there are several cores, reach STACK further up and to the left."""
        if (self._core.count.number or 0) > 1:
            for offset, fade in ((STACK, 0.75), (STACK / 2, 0.45)):
                behind = replace(at, x=at.x - offset, y=at.y - offset)
                drawing.rect(behind, blend(CARD, PAPER, fade), PAPER, 12)
        drawing.rect(at, CARD, PAPER, 12)
        spare = (at.height - self.height) / 6
        top = drawing.text(self._heading, at.middle, at.y + PAD + spare) + GAP
        contents = ((self._core.lanes, self._core.warp), self._core.registers[1:])
        known = [any(each.known for each in facts) for facts in contents]
        for lines, height, found in zip(
            (self._lanes, self._registers), self._panels, known, strict=True
        ):
            panel = Rect(at.x + PAD, top, at.width - 2 * PAD, height + 2 * spare)
            drawing.rect(panel, PANEL if found else CARD, None if found else FAINT, 7, not found)
            top += GAP + spare
            if lines is self._lanes and self._grid:
                self._grid.draw(drawing, at.middle, top + 1)
                top += self._grid.height + GAP
            drawing.text(lines, at.middle, top)
            top = panel.bottom + GAP
        drawing.text(self._peaks, at.middle, top)


def _light(fact: Fact, width: float, size: float, color: str, bold: bool = False) -> list[Line]:
    """As `typeset`, in colours that show on the dark card."""
    lines = typeset(fact, width, size if fact.known else min(size, 17), color, bold=bold)
    greys = (INK, MUTED)
    return [replace(line, color="#c3ccd6") if line.color in greys else line for line in lines]


@dataclass(frozen=True)
class _LaneGrid:
    """A square for each lane, in a block for each engine."""

    engines: int
    lanes: int  # of one engine
    columns: int
    pitch: float

    @classmethod
    def of(cls, core: Core, width: float) -> "_LaneGrid | None":
        lanes = round(core.lanes.number or 0)
        engines = round(core.engines.number or 1) if core.engines else 1
        if not 0 < lanes <= MAX_LANES_DRAWN:
            return None
        if not 0 < engines <= MAX_ENGINES_DRAWN or lanes % engines:
            engines = 1
        each = lanes // engines
        # Few rows suit a wide card and many a narrow one; a row is never over 32 squares.
        most = 16 if width < 250 and lanes <= 128 else 32
        columns = max(1, min(each, most // engines))
        return cls(engines, each, columns, min(13, width / (engines * (columns + 0.7) - 0.7)))

    @property
    def height(self) -> float:
        return math.ceil(self.lanes / self.columns) * self.pitch

    def draw(self, drawing: Drawing, middle: float, top: float) -> None:
        block = (self.columns + 0.7) * self.pitch
        left = middle - (self.engines * block - 0.9 * self.pitch) / 2
        side = self.pitch * 0.8
        squares = (
            f"M{left + engine * block + lane % self.columns * self.pitch:.1f} "
            f"{top + lane // self.columns * self.pitch:.1f}h{side:.1f}v{side:.1f}h-{side:.1f}z"
            for engine in range(self.engines)
            for lane in range(self.lanes)
        )
        drawing.shape("path", d="".join(squares), fill=SKY)
