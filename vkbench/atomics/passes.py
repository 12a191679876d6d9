"""A sweep on halves of its allocations: two independent passes, and the slower half."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from vkbench.analysis.estimator import clean_times, estimate
from vkbench.atomics.rounds import PLACEMENT_FACTOR
from vkbench.model.heatmap import Cell
from vkbench.model.samples import Measurement, Round, Sample

PASSES = 2


def halves(cells: Sequence[Cell]) -> list[Sequence[Cell]]:
    """The passes, to which rounds go by turns, and then each cell's slower rounds. There are none,
    if most cells have too few."""
    split = list(map(_split, cells))
    if 2 * sum(map(bool, split)) <= len(cells):
        return []
    filled = (parts or [cell] * (PASSES + 1) for cell, parts in zip(cells, split, strict=True))
    return list(zip(*filled, strict=True))


def _split(cell: Cell) -> list[Cell]:
    clean = [each for each in cell.rounds if not each.flagged and min(each.times_ns, default=0) > 0]
    if len(clean) < PASSES or cell.throughput is None:
        return []
    rounds = list(map(_as_measurement, clean))
    work = cell.throughput * estimate(rounds).value  # a saved round has its times, not its work
    passes = [rounds[turn::PASSES] for turn in range(PASSES)]
    # Of two rounds far apart the estimator keeps the faster, so both passes miss a collision if
    # each has one allocation that is free of it.
    slower = sorted(rounds, key=lambda each: median(clean_times(each)))[len(rounds) // 2 :]
    times = (estimate(half, PLACEMENT_FACTOR - 1) for half in (*passes, slower))
    rates = (time.inverted().scaled(work) for time in times)
    return [replace(cell, throughput=rate.value, low=rate.low, high=rate.high) for rate in rates]


def _as_measurement(saved: Round) -> Measurement:
    attempts = saved.attempts_per_success or 1
    return Measurement(tuple(Sample(1, time * attempts) for time in saved.times_ns), "native")
