"""Tells a bus's own rate from the spells in which the host's other traffic slows it.

The reference kernel cannot see such a spell, which may outlast several rounds. But a bus's rate is
a ceiling: the rounds that reach it agree closely, and all others are slower. Memory that the GPU
shares with the host has no such ceiling, and its fastest rounds are only lucky.
"""

from collections.abc import Sequence

import pandas as pd

from vkbench.analysis.estimator import MIN_ROUNDS, clean_times, estimate, trusted
from vkbench.probe import Measurement, Probe, Schedule, rounds_by

CEILING_RATIO = 1.01  # where the link sets the rate, rounds differ by less
EVEN_RATIO = 1.03  # and a round from the fastest sample of all
EVEN_ROUNDS = 5  # more of them would only take time
MOST_ROUNDS = 40
SPELL_SECONDS = 1.0
HALF_WIDTH = 0.004


def spread(rounds: Sequence[Measurement], has_bus: bool) -> float:
    """The slowest round's time over the fastest's. On a bus even one sample shows what it can."""
    times = [each.ns_per_iteration for each in rounds]
    return max(times) / (_fastest_sample_ns(rounds) if has_bus else min(times))


def _fastest_sample_ns(rounds: Sequence[Measurement]) -> float:
    return min(min(clean_times(each)) for each in trusted(rounds))


def _at_ceiling(rounds: Sequence[Measurement]) -> list[int]:
    """The places of the rounds that show the ceiling, or none. Three must be in a row: scatter
    seldom gives that, nor does one lucky allocation of those that rounds take turns on."""
    if not (times := {at: estimate([it]).value for at, it in enumerate(rounds) if not it.flagged}):
        return []
    most_ns = min(CEILING_RATIO * min(times.values()), EVEN_RATIO * _fastest_sample_ns(rounds))
    places = [at for at, time_ns in times.items() if time_ns <= most_ns]
    in_a_row = any(set(range(at, at + MIN_ROUNDS)) <= set(places) for at in places)
    return places if in_a_row else []


def _quiet(rounds: Sequence[Measurement], has_bus: bool) -> list[int] | None:
    """The places of the rounds to read the rate from. None if the host may have slowed all."""
    if has_bus and (places := _at_ceiling(rounds)):
        return places
    return list(range(len(rounds))) if spread(rounds, has_bus) <= EVEN_RATIO else None


def outside_spells(rows: pd.DataFrame, has_bus: bool) -> pd.DataFrame | None:
    """Of one point's rows, those of its quiet rounds."""
    if rows.empty:
        return rows
    if (places := _quiet(rounds_by(rows)[()], has_bus)) is None:
        return None
    return rows[rows["measurement"].isin(rows["measurement"].unique()[places])]


class _OutlastingSpells(Schedule):
    def is_settled(self, rounds: Sequence[Measurement]) -> bool:
        if all(each.flagged for each in rounds):
            return True
        if (places := _quiet(rounds, has_bus=True)) is None:
            return False
        return len(rounds) >= EVEN_ROUNDS or super().is_settled([rounds[at] for at in places])


def schedule(probe: Probe) -> Schedule:
    if probe.device.kind != "discrete":
        return Schedule(MIN_ROUNDS, EVEN_ROUNDS, HALF_WIDTH)
    seconds = SPELL_SECONDS * min(1.0, 2 * probe.bench.effort)
    return _OutlastingSpells(MIN_ROUNDS, MOST_ROUNDS, HALF_WIDTH, seconds, retakes=3)
