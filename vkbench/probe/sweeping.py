"""Walks along one axis of an experiment: coarse first, then closer where the curve changes.

A sweep's first point is its control, and is measured again as the sweep goes on. The reference
kernel is another kernel, and can miss a change of speed that would pass for an edge here.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from vkbench.analysis.changepoints import refine
from vkbench.analysis.estimator import DISAGREEMENT, estimate
from vkbench.measure.job import Job
from vkbench.measure.rounds import ONCE, Point, Schedule
from vkbench.model.samples import Measurement
from vkbench.probe.aspect import CURVE, Probe
from vkbench.probe.table import Points, points, select

REFINEMENTS = 4
QUICK_RETAKES = 2
NEIGHBOUR_RATIO = 2.5
CONTROL_ROUNDS = 2  # on each side of a change
DISPUTED_ROUNDS = 5
MAX_DISPUTED_SHARE = 0.25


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
        make: Callable[[int], tuple[Job | Callable[[int], Job], float]],
        /,
        **columns: Any,
    ) -> None:
        self._probe, self._series, self._axis = probe, series, axis
        self._make, self._columns = make, columns
        self._points: dict[int, Point] = {}
        self._control: Point | None = None
        self._is_gradual = False

    def gradual(self) -> "Sweep":
        """Promise that no x takes more than ten times as long as one within NEIGHBOUR_RATIO of it.
        Most points are then sized by a neighbour, and not calibrated."""
        # A software driver compiles in a first dispatch, which calibration keeps from the samples.
        self._is_gradual = not self._probe.device.is_software
        return self

    def cover(self, xs: Iterable[int], schedule: Schedule = CURVE) -> None:
        """Measure at these too, and confirm every point so far by a second pass."""
        for x in xs:
            self._point(x)
        if self._is_gradual:
            self._size_by_neighbours()
        retakes = min(schedule.retakes, QUICK_RETAKES) if self._probe.quick else schedule.retakes
        schedule = replace(schedule, retakes=retakes)
        self._probe.run(self._points.values(), schedule)
        if self._speed_changed():
            self._probe.run(self._points.values(), schedule)
        elif self._control:
            self._probe.run(self._disputed(), Schedule(DISPUTED_ROUNDS))

    def time(self, x: int, rounds: int = 1) -> float:
        """Nanoseconds for a unit of work. Only for steering: findings come from the table."""
        self.look_at([x], rounds)
        return self._probe.time_ns(self._points[x])

    def look_at(self, xs: Iterable[int], rounds: int = 1) -> None:
        """Measure these side by side, ahead of asking for their times."""
        chosen = {x: self._point(x) for x in xs}
        fresh = [x for x, point in chosen.items() if not self._probe.rounds(point)]
        for x in fresh if self._is_gradual else ():
            chosen[x].like = self._neighbour(x, self._measured())
        # A flagged time is corrected by the reference, which may itself have been interrupted.
        schedule = Schedule(rounds, rounds + (rounds > 1), retakes=int(bool(fresh)))
        self._probe.run(chosen.values(), schedule)

    def exceeds(self, x: int, threshold: float) -> bool:
        """A wrong answer would send a search astray, so a yes or a near thing is taken again."""
        return self.time(x) > 0.9 * threshold and self.time(x, rounds=2) > threshold

    def first_above(self, xs: Iterable[int], start: int, threshold: float) -> int | None:
        """The least x past `start` that is slower than the threshold: along xs, then by halving."""
        below = start
        for x in (x for x in xs if x > start):
            if self.exceeds(x, threshold):
                self._speed_changed()
                return bisect(below, x, partial(self._exceeds_below, x, threshold))
            below = x
        return None

    def _exceeds_below(self, slow: int, threshold: float, x: int) -> bool:
        """No x before a slow one is slower, so that one's size is safe, and spares calibration."""
        if not (self._is_gradual or self._probe.device.is_software or x in self._points):
            above = min(each for each in (*self._measured(), slow) if each > x)
            self._point(x).like = self._probe.rounds(self._points[above])[-1]
        return self.exceeds(x, threshold)

    def refine(self, min_step: float, unit: int = 1) -> None:
        """Measure more closely around the edges of a curve of plateaus."""
        for _ in range(2 if self._probe.quick else REFINEMENTS):
            curve = self.points().unflagged()
            if len(curve) < 4:
                return
            wanted = refine(curve.x, curve.y, curve.known_error, min_step=min_step)
            fresh = {max(1, round(x / unit)) * unit for x in wanted} - set(self._points)
            if not fresh:
                return
            self.cover(sorted(x for x in fresh if min(self._points) < x < max(self._points)))

    def points(self) -> Points:
        return points(select(self._probe.table(), self._series, **self._columns), self._axis)

    def _point(self, x: int) -> Point:
        if x not in self._points:
            job, work = self._make(x)
            params = {self._axis: x, **self._columns}
            self._points[x] = Point(job, self._series, work, **params)
            # A CPU's speed changes all the time, and starting again would not help.
            if self._control is None and not self._probe.device.is_software:
                self._control = self._points[x]
                self._probe.run([self._control], Schedule(CONTROL_ROUNDS))
        return self._points[x]

    def _measured(self) -> list[int]:
        return [x for x, point in self._points.items() if self._probe.rounds(point)]

    def _neighbour(self, x: int, measured: list[int]) -> Measurement | None:
        near = min(measured, key=lambda each: _ratio(each, x), default=0)
        is_near = _ratio(near, x) <= NEIGHBOUR_RATIO
        return self._probe.rounds(self._points[near])[-1] if is_near else None

    def _size_by_neighbours(self) -> None:
        """A few points spread over the range are calibrated, and the rest go by them."""
        measured, anchors = self._measured(), list[int]()
        fresh = sorted(set(self._points) - set(measured))
        for x in fresh:
            if all(_ratio(each, x) > NEIGHBOUR_RATIO for each in measured + anchors):
                anchors.append(max(it for it in fresh if it == x or it <= NEIGHBOUR_RATIO * x))
        self._probe.run([self._points[x] for x in anchors], ONCE)
        for x in set(fresh) - set(anchors):
            self._points[x].like = self._neighbour(x, measured + anchors)

    def _disputed(self) -> list[Point]:
        """Two rounds that outvote a third may both lie in a spell that is over by now. Where that
        befell many points, others will have had all of their rounds in it."""
        disputed, every = [], list(self._points.values())
        for point in every:
            clean = [each for each in self._probe.rounds(point) if not each.flagged]
            if any(_differs(each, clean[:1]) for each in clean[1:]):
                disputed.append(point)
        return every if len(disputed) > max(2, MAX_DISPUTED_SHARE * len(every)) else disputed

    def _speed_changed(self) -> bool:
        """By the control. If so, the table starts the sweep again, or else flags it so far."""
        control, probe = self._control, self._probe
        if control is None:
            return False
        opening = [each for each in probe.rounds(control) if not each.flagged][:CONTROL_ROUNDS]
        if not opening or not _differs(latest := probe.measure(control), opening):
            return False
        again = probe.try_out(control.job_after(probe.rounds(control)))
        if changed := _differs(again, opening) and not _differs(again, [latest]):
            again = replace(again, outdates_earlier=True, calls_for_repeat=True)
        probe.samples.add(control.label, again)
        return changed


def _ratio(first: int, second: int) -> float:
    low, high = sorted((first, second))
    return high / low if low > 0 else math.inf


def _differs(taken: Measurement, earlier: list[Measurement]) -> bool:
    now, *before = (estimate([each]).value for each in (taken, *earlier))
    return not (taken.flagged or min(before) / DISAGREEMENT <= now <= max(before) * DISAGREEMENT)


def bisect(below: int, above: int, is_past: Callable[[int], bool]) -> int:
    """The least integer in (below, above] that is past."""
    while above - below > 1:
        middle = (below + above) // 2
        below, above = (below, middle) if is_past(middle) else (middle, above)
    return above
