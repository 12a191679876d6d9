"""A sweep as two independent ones, each on half of its allocations."""

from collections.abc import Sequence
from dataclasses import replace

from vkbench.analysis.estimator import estimate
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


def _split(cell: Cell) -> list[Cell]:
    clean = [each for each in cell.rounds if not each.flagged and min(each.times_ns, default=0) > 0]
    if len(clean) < PASSES or cell.throughput is None:
        return []
    rounds = list(map(_as_measurement, clean))
    work = cell.throughput * estimate(rounds).value  # a saved round has its times, not its work
    times = (estimate(rounds[turn::PASSES], PLACEMENT_FACTOR - 1) for turn in range(PASSES))
    rates = (time.inverted().scaled(work) for time in times)
    return [replace(cell, throughput=rate.value, low=rate.low, high=rate.high) for rate in rates]


def _as_measurement(saved: Round) -> Measurement:
    attempts = saved.attempts_per_success or 1
    return Measurement(tuple(Sample(1, time * attempts) for time in saved.times_ns), "native")
