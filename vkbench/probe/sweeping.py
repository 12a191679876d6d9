"""Walks along one axis of an experiment: coarse first, then closer where the curve changes."""

import math
from collections.abc import Callable, Iterable
from typing import Any

from vkbench.analysis.changepoints import refine
from vkbench.measure.job import Job
from vkbench.probe.aspect import Probe
from vkbench.probe.table import Points, points, select

REFINEMENTS = 4
MAX_FRUITLESS_RETAKES = 12


def geometric(first: float, last: float, per_octave: float, unit: int = 1) -> list[int]:
    """Whole multiples of `unit` from first to last, evenly spaced on a log axis."""
    count = math.floor(math.log2(max(last / first, 1)) * per_octave + 1e-9)
    values = [first * 2 ** (step / per_octave) for step in range(count + 1)]
    top = max(unit, int(last) // unit * unit)
    return sorted({min(top, max(1, round(value / unit)) * unit) for value in values} | {top})


class Sweep:
    """One series of a table. `make` gives the job at an x, and the work in its iteration."""

    def __init__(
        self,
        probe: Probe,
        series: str,
        axis: str,
        make: Callable[[int], tuple[Job, float]],
        /,
        **columns: Any,
    ) -> None:
        self._probe, self._series, self._axis = probe, series, axis
        self._make, self._columns = make, columns
        self._times: dict[int, float] = {}
        self._flagged: set[int] = set()

    def time(self, x: int) -> float:
        """Nanoseconds for a unit of work. Only for steering: findings come from the table."""
        return self._times[x] if x in self._times else self.take(x)

    def take(self, x: int) -> float:
        job, work = self._make(x)
        taken = self._probe.measure(job, self._series, work, **{self._axis: x}, **self._columns)
        (self._flagged.add if taken.flagged else self._flagged.discard)(x)
        self._times[x] = taken.ns_per_iteration / work / (taken.slowdown if taken.flagged else 1)
        return self._times[x]

    def cover(self, xs: Iterable[int]) -> None:
        for x in xs:
            self.time(x)

    def exceeds(self, x: int, threshold: float) -> bool:
        """A wrong answer would send a search astray, so a yes or a near thing is taken again."""
        if x in self._times:
            return self._times[x] > threshold
        times = [self.take(x)]
        if times[0] > 0.9 * threshold:
            times.append(self.take(x))
            if (times[0] > threshold) != (times[1] > threshold):
                times.append(self.take(x))
        self._times[x] = sorted(times)[len(times) // 2]
        return self._times[x] > threshold

    def first_above(self, xs: Iterable[int], start: int, threshold: float) -> int | None:
        """The least x past `start` that is slower than the threshold: along xs, then by halving."""
        below = start
        for x in (x for x in xs if x > start):
            if self.exceeds(x, threshold):
                return bisect(below, x, lambda middle: self.exceeds(middle, threshold))
            below = x
        return None

    def retake_flagged(self) -> None:
        """A spell of throttling may be over by now."""
        failures = 0
        while self._flagged and failures < (2 if self._probe.quick else MAX_FRUITLESS_RETAKES):
            x = min(self._flagged)
            self.take(x)
            failures += x in self._flagged

    def refine(self, min_step: float, unit: int = 1) -> None:
        """Measure more closely around the edges of a curve of plateaus."""
        for _ in range(2 if self._probe.quick else REFINEMENTS):
            self.retake_flagged()
            curve = self.points().unflagged()
            if len(curve) < 4:
                return
            wanted = refine(curve.x, curve.y, curve.known_error, min_step=min_step)
            fresh = {max(1, round(x / unit)) * unit for x in wanted} - set(self._times)
            self.cover(sorted(x for x in fresh if min(self._times) < x < max(self._times)))
            if not fresh:
                break
        self.retake_flagged()

    def points(self) -> Points:
        return points(select(self._probe.table(), self._series, **self._columns), self._axis)


def bisect(below: int, above: int, is_past: Callable[[int], bool]) -> int:
    """The least integer in (below, above] that is past."""
    while above - below > 1:
        middle = (below + above) // 2
        below, above = (below, middle) if is_past(middle) else (middle, above)
    return above
