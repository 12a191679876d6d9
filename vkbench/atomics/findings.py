"""What a sweep shows: its best and worst layouts, and the changepoints along each axis."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import pairwise, takewhile
from typing import Any

from vkbench.analysis.changepoints import Edge, first_step
from vkbench.atomics.passes import halves
from vkbench.atomics.statements import statements
from vkbench.model.estimate import Estimate
from vkbench.model.heatmap import Cell, LayoutSweep

MIN_STEP = 0.3  # where a buffer lands moves a figure by 20%, so less than this is no change
TIE = 0.1  # layouts this close are not worth choosing between, however exact their figures
EQUAL = 0.02  # and these differ by no more than a rerun does
MAX_TIE_FACTOR = 1.5  # a figure further off ties only because its interval says next to nothing
MAX_PATCHES = 3  # layouts that really win lie together; noise strews them over the grid
# Doubling the contention halves the lines in use, which alone can double the rate.
MERGE_MARGIN = 1.5
MAX_MERGE_PADDING = 8  # wider layouts also jump when they start to fit a cache
MIN_POINTS = 3
MAX_DISTURBED_SHARE = 0.3


@dataclass(frozen=True)
class Extreme:
    """The best or worst layout, and all that cannot be told from it, itself included."""

    contention: int
    padding: int
    throughput: float
    low: float
    high: float
    ties: tuple[tuple[int, int], ...]
    unranked: int = 0  # others, far off, whose intervals are too wide to rule them out


@dataclass(frozen=True)
class Change:
    """From contention `previous` to `contention`, at one padding, throughput goes by `factor`."""

    contention: int
    previous: int
    padding: int
    earliest: int  # the lowest contention at which the change may have begun
    factor: float
    confidence: float


@dataclass(frozen=True)
class Settling:
    """From this padding on, nothing changes at these contentions, in either pass."""

    padding: int
    previous: int | None
    contentions: tuple[int, ...]
    earliest: int = 1  # the lowest padding from which they may be level
    unsettled: tuple[int, ...] = ()  # contentions that may need more than the sweep shows
    has_passes: bool = False  # it had the rounds for two


@dataclass(frozen=True)
class Findings:
    best: Extreme | None = None
    worst: Extreme | None = None
    contention_break: Change | None = None
    settled_padding: Settling | None = None
    merge: Change | None = None
    unknown: dict[str, str] = field(default_factory=dict)  # why each that is None is so
    statements: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


class _UnknownError(Exception):
    """Why a finding cannot be given."""


def read_findings(
    sweep: LayoutSweep, min_step: float = MIN_STEP, *, steps_are_confirmed: bool = False
) -> Findings:
    """A step may rest on lone samples if the caller will look for it in a second pass."""
    firm = [cell for cell in sweep.measured if cell.is_firm]
    stepping = [it for it in sweep.measured if not it.flagged] if steps_are_confirmed else firm
    found: dict[str, Any] = {}
    unknown: dict[str, str] = {}
    readers: dict[str, tuple[list[Cell], Callable[[list[Cell]], Any]]] = {
        "best": (firm, lambda cells: _extreme(cells, min_step, best=True)),
        "worst": (firm, lambda cells: _extreme(cells, min_step, best=False)),
        "merge": (stepping, _merge),
        "contention_break": (stepping, lambda cells: _break(cells, found.get("merge"), min_step)),
        "settled_padding": (firm, lambda cells: _settling(cells, min_step)),
    }
    for name, (cells, read) in readers.items():
        try:
            if len(cells) < (1 - MAX_DISTURBED_SHARE) * len(sweep.measured):
                raise _UnknownError("too many cells have one sample, or ran on a slowed device")
            found[name] = read(cells)
        except _UnknownError as why:
            unknown[name] = str(why)
    findings = Findings(**found, unknown=unknown)
    return replace(findings, statements=statements(sweep, findings, min_step))


def _rate(cell: Cell) -> Estimate:
    assert cell.estimate is not None
    return cell.estimate


def _beats(faster: Cell, slower: Cell, margin: float) -> bool:
    first, second = _rate(faster), _rate(slower)
    return first.low > second.high and first.value > (1 + margin) * second.value


def _extreme(cells: Sequence[Cell], min_step: float, best: bool) -> Extreme:
    if len(cells) < 2:
        raise _UnknownError("fewer than two layouts were measured")
    ranked = sorted(cells, key=lambda cell: _rate(cell).value, reverse=best)
    leader = ranked[0]

    def behind(cell: Cell, margin: float) -> bool:
        return _beats(leader, cell, margin) if best else _beats(cell, leader, margin)

    ties = [cell for cell in ranked if not behind(cell, TIE)]
    if 2 * len(ties) > len(cells) or not any(behind(cell, min_step) for cell in cells):
        raise _UnknownError("no layout stands clear of the rest")
    # Among equals the most compact is named, so that a rerun names the same one.
    top = _rate(leader).value
    equals = [cell for cell in ties if abs(_rate(cell).value / top - 1) <= EQUAL]
    leader = min(equals, key=lambda cell: (cell.padding, cell.contention))
    rate = _rate(leader)
    near = [cell for cell in ties if 1 / MAX_TIE_FACTOR < _rate(cell).value / top < MAX_TIE_FACTOR]
    layouts = tuple(sorted((cell.contention, cell.padding) for cell in near))
    if _patches(layouts, cells) > MAX_PATCHES:
        raise _UnknownError("the candidates are strewn over the grid, as noise would leave them")
    figures = rate.value, rate.low, rate.high
    return Extreme(leader.contention, leader.padding, *figures, layouts, len(ties) - len(near))


def _patches(layouts: Sequence[tuple[int, int]], cells: Sequence[Cell]) -> int:
    """How many separate groups these layouts form on the grid."""
    columns = sorted({cell.contention for cell in cells})
    rows = sorted({cell.padding for cell in cells})
    patches: list[set[tuple[int, int]]] = []
    for contention, padding in layouts:
        x, y = columns.index(contention), rows.index(padding)
        beside = {(x - 1, y), (x + 1, y), (x, y - 1), (x, y + 1)}
        joined = {(x, y)}.union(*(patch for patch in patches if patch & beside))
        patches = [*(patch for patch in patches if not patch & beside), joined]
    return len(patches)


def _densest_row(cells: Sequence[Cell]) -> list[Cell]:
    for padding in sorted({cell.padding for cell in cells}):
        row = [cell for cell in cells if cell.padding == padding]
        if len(row) >= MIN_POINTS:
            return sorted(row, key=lambda cell: cell.contention)
    raise _UnknownError(f"it takes {MIN_POINTS} contentions at one padding")


def _first_change(cells: Sequence[Cell], min_step: float, rising: bool) -> Edge | None:
    """The first lasting change along these cells; the edge's x counts them from 1."""
    rates = [_rate(cell) for cell in cells]
    values = [rate.value if rising else 1 / rate.value for rate in rates]
    errors = [math.log(rate.high / rate.low) / 4 for rate in rates]  # from a 95% interval
    return first_step(range(1, len(cells) + 1), values, errors, min_step=min_step)


def _change(before: Cell, after: Cell, edge: Edge) -> Change:
    factor = _rate(after).value / _rate(before).value
    sides = after.contention, before.contention, after.padding
    return Change(*sides, before.contention + 1, factor, edge.confidence)


def _step_after(cells: Sequence[Cell], min_step: float, rising: bool) -> Change | None:
    """A clear and lasting step from the first of these cells to the second.

    A row falls, jumps and falls again within a few points, so it is read in short windows.
    """
    before, after = cells[:2]
    if not _beats(*((after, before) if rising else (before, after)), min_step):
        return None
    near = [cell for cell in cells if cell.contention <= 2 * after.contention]
    for points in (MIN_POINTS, 2):  # a steeper step that follows can hide this one
        edge = _first_change(near[:points], min_step, rising)
        if edge is None:
            return None
        if edge.low == 1:
            return _change(before, after, edge)
    return None


def _merge(cells: Sequence[Cell]) -> Change:
    """More threads on a word can only be much faster if fewer operations reach it."""
    row = _densest_row(cells)
    if row[0].padding > MAX_MERGE_PADDING:
        raise _UnknownError(f"it shows only at a padding of {MAX_MERGE_PADDING} or less")
    for index, (before, after) in enumerate(pairwise(row)):
        least = MERGE_MARGIN * after.contention / before.contention - 1
        if jump := _step_after(row[index:], least, rising=True):
            return jump
    for before, after in pairwise(row):
        if after.contention > 2 * before.contention and _beats(after, before, 2 * MERGE_MARGIN - 1):
            raise _UnknownError(
                f"throughput jumps from contention {before.contention} to {after.contention}, "
                "but it takes the contentions in between to tell why"
            )
    if not any(_beats(row[0], cell, MIN_STEP) for cell in row):
        raise _UnknownError("contention costs nothing clear, so merging would show no jump")
    raise _UnknownError("throughput never jumps faster than contention grows")


def _first_fall(cells: Sequence[Cell], min_step: float) -> Change | None:
    for index in range(len(cells) - 1):
        if fall := _step_after(cells[index:], min_step, rising=False):
            return fall
    # In noise no two neighbours differ clearly, but two runs of them still may.
    edge = _first_change(cells, min_step, rising=False)
    return _change(cells[int(edge.low) - 1], cells[int(edge.high) - 1], edge) if edge else None


def _keeps_up(cell: Cell, start: Cell, min_step: float) -> bool:
    """A fall of over half a step may be a whole one in a rerun, unless the intervals forbid it."""
    rate, first = _rate(cell), _rate(start)
    furthest = max(first.high / rate.value, first.value / rate.low)
    return min((first.value / rate.value) ** 2, furthest) <= 1 + min_step


def _traced_back(fall: Change, row: Sequence[Cell], min_step: float) -> Change:
    """A slide may be clear against the row's start before any two neighbours differ clearly."""
    start = row[0]
    before = [cell for cell in row if cell.contention <= fall.previous]
    held = max(it.contention for it in before if _keeps_up(it, start, min_step))
    for cell in takewhile(lambda cell: _beats(start, cell, min_step), reversed(before)):
        factor = _rate(cell).value / _rate(start).value
        fall = replace(fall, contention=cell.contention, previous=start.contention, factor=factor)
    return replace(fall, earliest=held + 1)


def _break(cells: Sequence[Cell], merge: Change | None, min_step: float) -> Change:
    row = _densest_row(cells)
    merged_from = merge.contention if merge else math.inf
    # Merging undoes a fall, so the two sides of it are read apart.
    for side in (
        [cell for cell in row if cell.contention < merged_from],
        [cell for cell in row if cell.contention >= merged_from],
    ):
        if fall := _first_fall(side, min_step):
            return _traced_back(fall, side, min_step)
    raise _UnknownError(f"at padding {row[0].padding} throughput takes no clear step down")


def _settled_from(column: Sequence[Cell], min_step: float) -> int | None:
    """The index from which a column stays level, found by walking back from its widest padding."""
    backwards = column[::-1]
    edges = [_first_change(backwards, min_step, rising) for rising in (True, False)]
    level = min((int(edge.low) for edge in edges if edge), default=len(column))
    # A slow drift, or a step lost in noise, is no changepoint, but it is not "no change" either.
    while level >= MIN_POINTS:
        values = [_rate(cell).value for cell in backwards[:level]]
        if max(values) <= (1 + min_step) * min(values):
            return len(column) - level
        level -= 1
    return None


def _settled_paddings(cells: Sequence[Cell], min_step: float) -> dict[int, int | None]:
    """For each contention that has enough paddings to tell."""
    columns: dict[int, list[Cell]] = {}
    for cell in sorted(cells, key=lambda cell: (cell.contention, cell.padding)):
        columns.setdefault(cell.contention, []).append(cell)
    return {
        key: None if (at := _settled_from(column, min_step)) is None else column[at].padding
        for key, column in columns.items()
        if len(column) >= MIN_POINTS
    }


def _settling(cells: Sequence[Cell], min_step: float) -> Settling:
    """The last column to settle decides, and it has the fewest words, whose placement matters
    most. So each half is read alone, and a column that one of them sees unsettled stays open."""
    whole = _settled_paddings(cells, min_step)
    if not whole:
        raise _UnknownError(f"it takes {MIN_POINTS} paddings at one contention")
    if 2 * sum(map(bool, whole.values())) < len(whole):
        raise _UnknownError(
            f"the {MIN_POINTS} widest paddings are level at fewer than half of the contentions"
        )
    readings = [whole, *(_settled_paddings(each, min_step) for each in halves(cells))]
    settled = tuple(key for key in whole if all(each[key] for each in readings))
    if 2 * len(settled) < len(whole):
        raise _UnknownError("two separate passes disagree on whether the widest paddings are level")
    seen = [max(each[key] or 0 for key in settled) for each in readings]

    def before(padding: int) -> int | None:
        return max((cell.padding for cell in cells if cell.padding < padding), default=None)

    earliest, unsettled = (before(min(seen)) or 0) + 1, tuple(sorted(whole.keys() - settled))
    return Settling(max(seen), before(max(seen)), settled, earliest, unsettled, len(readings) > 1)
