"""What else happens to a GPU while it is measured: its clock, and another program."""

import math
from dataclasses import dataclass

from vkbench.model.units import GIB, MIB

SWITCH_NS = 25_000  # from one program to another
SPELL_SLOWNESS = 1.5
WANDER_SECONDS = (0.7, 3.1)  # periods that share no beat


@dataclass(frozen=True)
class Clocking:
    """How a chip's clock moves by itself. The defaults are Hopper's."""

    doze_seconds: float = 2.5  # idle for this long, the clock drops
    ramp: tuple[float, ...] = (5.7, 2.6, 1.6, 1.2)  # how slow it then is, step by step
    ramp_step_seconds: float = 0.2
    wander: float = 0.0  # the most that it strays from its usual rate, as a share


@dataclass(frozen=True)
class Neighbour:
    """Rewrites a buffer, or as much as it can in `most_ns`, then pauses, and repeats."""

    size_bytes: int
    most_ns: float
    pause_ns: float
    from_seconds: float = 0.0


@dataclass(frozen=True)
class Conditions:
    noise: float = 0.002  # of a dispatch's time
    spikes: float = 0.0  # the share of dispatches that take 1.5 to 4 times as long
    spell_gap_seconds: float = math.inf  # on average, between two spells of throttling
    unseen_step: float = 1.0  # of the clock in each sweep; it spares the reference kernel
    unseen_share: float = math.inf  # of the sweep, after which the clock steps back
    neighbour: Neighbour | None = None


CONDITIONS = {
    "quiet": Conditions(),
    "noisy": Conditions(noise=0.03, spikes=0.03, spell_gap_seconds=8),
    "step": Conditions(unseen_step=1.3),
    "spell": Conditions(unseen_step=1.3, unseen_share=0.3),
    "light": Conditions(neighbour=Neighbour(32 * MIB, 1e6, 16e6)),
    "heavy": Conditions(neighbour=Neighbour(4 * GIB, 3e6, 3e6)),
}
QUIET = CONDITIONS["quiet"]


class ClockGovernor:
    """Dozes when idle, climbs back in steps, and throttles in spells."""

    def __init__(self, clocking, spell_gap_seconds, rng):
        self._clocking, self._gap_seconds, self._rng = clocking, spell_gap_seconds, rng
        self._last_work, self._woke = -math.inf, 0.0
        self._plan_spell(0.0)

    def _plan_spell(self, now):
        self._spell_from = now + self._gap_seconds * self._rng.expovariate(1)
        self._spell_until = self._spell_from + self._rng.uniform(0.1, 1)

    def slowness(self, now):
        clocking = self._clocking
        if now - self._last_work > clocking.doze_seconds:
            self._woke = now
        self._last_work = now
        if now > self._spell_until:
            self._plan_spell(now)
        step = int((now - self._woke) / clocking.ramp_step_seconds)
        if step < len(clocking.ramp):
            return clocking.ramp[step]
        swing = sum(math.sin(math.tau * now / each) for each in WANDER_SECONDS) / 2
        return (SPELL_SLOWNESS if now > self._spell_from else 1) * (1 + clocking.wander * swing)


class Scheduler:
    """Two programs take turns. Each runs until it has no work, or for a slice while one waits."""

    def __init__(self, chip, neighbour, rng):
        self._slice_ns, self._neighbour, self._rng = chip.slice_ns, neighbour, rng
        self._due_ns = neighbour.from_seconds * 1e9 if neighbour else math.inf
        if neighbour:
            self._burst_ns = min(neighbour.most_ns, 2 * neighbour.size_bytes / chip.dram_gbps)
            self._left_ns, self.burst_bytes = self._burst_ns, self._burst_ns * chip.dram_gbps / 2

    def admit(self, now_ns):
        """When work that is submitted now starts, and whether the neighbour has run meanwhile."""
        free_ns, ran = now_ns, False
        while self._due_ns <= now_ns:
            free_ns, ran = self.hand_over(self._due_ns), True
            if free_ns > now_ns:
                break
        return max(now_ns, free_ns), ran

    def turn_ends_ns(self, began_ns):
        return max(self._due_ns, began_ns + self._slice_ns)

    def end_turn(self, now_ns):
        """A neighbour that was kept waiting starts only now."""
        self._due_ns = max(self._due_ns, now_ns)

    def hand_over(self, now_ns):
        """Gives the neighbour a turn, and returns when that ends."""
        turn_ns = min(self._left_ns, self._slice_ns)
        self._left_ns -= turn_ns
        self._due_ns = ends_ns = now_ns + turn_ns + SWITCH_NS
        if self._left_ns <= 0:
            self._left_ns = self._burst_ns
            self._due_ns += self._neighbour.pause_ns * self._rng.uniform(1, 1.05)
        return ends_ns
