"""Tells the bus's own rate from the spells in which the host's other traffic slows it.

The reference kernel cannot see such a spell, which may outlast several rounds. But the bus's rate
is a ceiling: the rounds that reach it agree closely, and all others are slower.
"""

from collections.abc import Sequence
from itertools import pairwise

import pandas as pd

from vkbench.analysis.estimator import MIN_ROUNDS, estimate, is_steady
from vkbench.probe import Measurement, Schedule, rounds_by

CEILING_RATIO = 1.01  # where the link sets the rate, rounds differ by less
EVEN_RATIO = 1.03  # rounds this close met no spell
EVEN_ROUNDS = 5  # more of them would only take time


def spread(rounds: Sequence[Measurement]) -> float:
    """The slowest round's time over the fastest's."""
    times = [each.ns_per_iteration for each in rounds]
    return max(times) / min(times) if times else 1.0


def _at_ceiling(rounds: Sequence[Measurement]) -> list[int]:
    """The places of the rounds that show the ceiling, or none. Two must be in a row: rounds take
    turns on allocations, and a rate that only one of those reaches may not come again."""
    times = {at: estimate([each]).value for at, each in enumerate(rounds) if not each.flagged}
    most_ns = CEILING_RATIO * min(times.values(), default=0)
    places = [at for at, ns in times.items() if ns <= most_ns and is_steady(rounds[at].samples)]
    in_a_row = any(second == first + 1 for first, second in pairwise(places))
    return places if in_a_row and len(places) >= MIN_ROUNDS else []


def outside_spells(rows: pd.DataFrame) -> pd.DataFrame | None:
    """Of one point's rows, those to read its rate from. None if the host may have slowed all."""
    rounds = rounds_by(rows).get((), [])
    if places := _at_ceiling(rounds):
        return rows[rows["measurement"].isin(rows["measurement"].unique()[places])]
    return rows if spread(rounds) <= EVEN_RATIO else None


class _OutlastingSpells(Schedule):
    def is_settled(self, rounds: Sequence[Measurement]) -> bool:
        if all(each.flagged for each in rounds):
            return True
        if places := _at_ceiling(rounds):
            return len(rounds) >= EVEN_ROUNDS or super().is_settled([rounds[at] for at in places])
        is_even = spread(rounds) <= EVEN_RATIO
        return is_even and (len(rounds) >= EVEN_ROUNDS or super().is_settled(rounds))


SCHEDULE = _OutlastingSpells(MIN_ROUNDS, 40, half_width=0.004, spare_seconds=1.0)
