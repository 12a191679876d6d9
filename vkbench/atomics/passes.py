"""A sweep as two independent ones, each on half of its allocations."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from vkbench.analysis.estimator import clean_times, estimate
from vkbench.atomics.rounds import PLACEMENT_FACTOR
from vkbench.model.heatmap import Cell
from vkbench.model.samples import Measurement, Round, Sample

PASSES = 2


def passes(cells: Sequence[Cell]) -> list[Sequence[Cell]]:
    """Rounds go to the passes by turns. There are none, if most cells have too few."""
    split = list(map(_split, cells))
    if 2 * sum(map(bool, split)) <= len(cells):
        return []
    both = (parts or [cell] * PASSES for cell, parts in zip(cells, split, strict=True))
    return list(zip(*both, strict=True))


def slower_half(cells: Sequence[Cell]) -> list[Cell]:
    """Each cell on its slower allocations. Of two rounds far apart the estimator keeps the faster,
    so both passes miss a collision if each has one allocation that is free of it."""

    def slower(cell: Cell) -> Cell:
        rounds = sorted(_clean_rounds(cell), key=lambda each: median(clean_times(each)))
        return _on(cell, rounds, slice(len(rounds) // 2, None)) if rounds else cell

    return list(map(slower, cells))


def _split(cell: Cell) -> list[Cell]:
    rounds = _clean_rounds(cell)
    return [_on(cell, rounds, slice(turn, None, PASSES)) for turn in range(PASSES) if rounds]


def _clean_rounds(cell: Cell) -> list[Measurement]:
    """Empty where they are too few to divide."""
    clean = [each for each in cell.rounds if not each.flagged and min(each.times_ns, default=0) > 0]
    if len(clean) < PASSES or cell.throughput is None:
        return []
    return list(map(_as_measurement, clean))


def _on(cell: Cell, rounds: Sequence[Measurement], part: slice) -> Cell:
    assert cell.throughput is not None
    work = cell.throughput * estimate(rounds).value  # a saved round has its times, not its work
    rate = estimate(rounds[part], PLACEMENT_FACTOR - 1).inverted().scaled(work)
    return replace(cell, throughput=rate.value, low=rate.low, high=rate.high)


def _as_measurement(saved: Round) -> Measurement:
    attempts = saved.attempts_per_success or 1
    return Measurement(tuple(Sample(1, time * attempts) for time in saved.times_ns), "native")
