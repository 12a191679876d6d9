"""What a heatmap picture says, as plain data. drawing.py turns it into pixels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from vkbench.atomics.numbers import compact
from vkbench.atomics.ratio import Ratio
from vkbench.atomics.statements import remarks
from vkbench.model.heatmap import Cell, LayoutSweep
from vkbench.model.notices import Notice

if TYPE_CHECKING:
    from vkbench.atomics.findings import Findings

FORMATS = ("png", "svg")


@dataclass(frozen=True)
class Tile:
    """One heatmap of a picture. Values and labels go by padding, then by contention."""

    title: Sequence[str]
    contentions: Sequence[int]
    paddings: Sequence[int]
    values: Sequence[Sequence[float]]  # NaN where blank
    labels: Sequence[Sequence[str]]
    caption: Sequence[str]


@dataclass(frozen=True)
class Picture:
    title: str
    scale: str
    tiles: Sequence[Tile]
    columns: int = 1
    is_ratio: bool = False


def picture_file(picture: Picture, kind: str) -> bytes:
    from vkbench.reporting.heatmap.drawing import render  # seaborn, for the process that draws

    return render(picture, kind)


def cell_label(cell: Cell) -> str:
    return "" if cell.throughput is None else compact(cell.throughput) + "*" * cell.flagged


def _marks(found: "Findings") -> tuple[dict[tuple[int, int], str], list[str]]:
    """A sign for the best and the worst layouts, and the line that explains them."""
    kinds = [("▲", "best", found.best), ("▼", "worst", found.worst)]
    marks = {tie: sign for sign, _, extreme in kinds if extreme for tie in extreme.ties}
    key = " and ".join(f"{sign} marks the {name}" for sign, name, extreme in kinds if extreme)
    return marks, [f"{key}, with any that cannot be told from it."] if key else []


def _columns(keys: Sequence[object]) -> int:
    """A row for each value of the first option that varies, if that makes a sensible grid."""
    run = next((at for at, key in enumerate(keys) if key != keys[0]), len(keys))
    if 1 < run <= 4 and len(keys) % run == 0:
        return run
    return len(keys) if len(keys) <= 3 else math.ceil(math.sqrt(len(keys)))


def sweep_picture(sweeps: Sequence[LayoutSweep], findings: Sequence["Findings"]) -> Picture:
    devices = {sweep.device for sweep in sweeps}
    tiles = []
    for sweep, found in zip(sweeps, findings, strict=True):
        grid = [[sweep.cell(each, row) for each in sweep.contentions] for row in sweep.paddings]
        marks, key = _marks(found)
        labels = [
            [marks.get((cell.contention, cell.padding), "") + cell_label(cell) for cell in row]
            for row in grid
        ]
        title = [str(sweep.variant), f"{sweep.launch_label}, {sweep.iterations_label}"]
        tiles.append(
            Tile(
                [sweep.device, *title] if len(devices) > 1 else title,
                sweep.contentions,
                sweep.paddings,
                [[cell.throughput or math.nan for cell in row] for row in grid],
                labels,
                [*found.statements, *key, *remarks(sweep)],
            )
        )
    options = zip(*(vars(sweep.variant).values() for sweep in sweeps), strict=True)
    varying = next((values for values in options if len(set(values)) > 1), [0] * len(sweeps))
    heading = "Atomic throughput" + (f" on {sweeps[0].device}" if len(devices) == 1 else "")
    return Picture(heading, "atomic operations per microsecond", tiles, _columns(varying))


def ratio_picture(ratios: Sequence[Ratio], warnings: Sequence[Notice]) -> Picture:
    tiles = []
    for ratio in ratios:
        contentions = sorted({cell.contention for cell in ratio.cells})
        paddings = sorted({cell.padding for cell in ratio.cells})
        cells = {(cell.contention, cell.padding): cell for cell in ratio.cells}
        grid = [[cells.get((each, row)) for each in contentions] for row in paddings]
        caption = [*ratio.statements, "A ratio in brackets cannot be told from 1."]
        if len(cells) < len(contentions) * len(paddings):
            caption.append("Blank: one of the sweeps has no figure there.")
        labels = {
            cell: compact(cell.ratio) if cell.is_clear else f"({cell.ratio:.2g})"
            for cell in ratio.cells
        }
        tiles.append(
            Tile(
                [f"A: {ratio.a}", f"B: {ratio.b}"],
                contentions,
                paddings,
                [[cell.ratio if cell else math.nan for cell in row] for row in grid],
                [[labels[cell] if cell else "" for cell in row] for row in grid],
                [*caption, *(f"Warning: {each}" for each in warnings)],
            )
        )
    columns = _columns([0] * len(tiles))
    return Picture("Atomic throughput of A over B", "A / B", tiles, columns, is_ratio=True)
