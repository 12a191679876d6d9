"""Progress, and the effort that each aspect can afford within a budget."""

import time
from collections.abc import Callable, Sequence

from vkbench.model.progress import Progress
from vkbench.probe.aspect import Aspect

MIN_EFFORT = 0.1  # below this, dispatches are so short that their overhead shows in the figures
FIXED_SHARE = 0.4  # of an aspect's time: compiling and calibrating, which no effort shortens
PRIOR_SECONDS = 3.0  # of typical work, so that one short aspect does not set the pace
DRAWING_SECONDS = 2.0  # kept back for the page, but never more than this share of the budget:
MAX_DRAWING_SHARE = 0.25
MAX_SHOWN_SHARE = 0.95  # of an aspect that is not over yet
TICK_SECONDS = 0.25


def _cost(effort: float) -> float:
    """An aspect's time at this effort, over its time at full effort."""
    return FIXED_SHARE + (1 - FIXED_SHARE) * effort


class Pace:
    """Learns how much slower than typical this device is, from the aspects that have run."""

    def __init__(
        self,
        aspects: Sequence[Aspect],
        full_effort: float,
        budget_seconds: float | None,
        progress: Progress | None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._left = list(aspects)
        self._full_effort, self._effort = full_effort, full_effort
        self._budget_seconds, self._progress, self._clock = budget_seconds, progress, clock
        self._began = self._aspect_began = self._ticked = clock()
        self._expected_seconds = self._spent_seconds = PRIOR_SECONDS
        self._shown = 0.0
        self.hurried: list[str] = []  # aspects that got less than the full effort

    @property
    def elapsed_seconds(self) -> float:
        return self._clock() - self._began

    @property
    def next_aspect(self) -> Aspect | None:
        return self._left[0] if self._left else None

    def put_first(self, aspect: Aspect) -> bool:
        """Adds work, unless there is a budget to keep."""
        if self._budget_seconds is None:
            self._left.insert(0, aspect)
        return self._budget_seconds is None

    def begin(self) -> float:
        """Start the next aspect, and return its effort."""
        self._aspect_began = self._clock()
        if self._budget_seconds is not None:
            kept = min(DRAWING_SECONDS, MAX_DRAWING_SHARE * self._budget_seconds)
            share = (self._budget_seconds - kept - self.elapsed_seconds) / self._needed(self._left)
            effort = (share - FIXED_SHARE) / (1 - FIXED_SHARE)
            self._effort = min(self._full_effort, max(MIN_EFFORT, effort))
            if self._effort < self._full_effort:
                self.hurried.append(self._left[0].name)
        self._report()
        return self._effort

    def end(self) -> None:
        self._expected_seconds += self._left.pop(0).typical_seconds * _cost(self._effort)
        self._spent_seconds += self._clock() - self._aspect_began

    def tick(self, _event: object = None) -> None:
        """May be called as often as the caller likes while an aspect runs."""
        if self._left and self._clock() - self._ticked >= TICK_SECONDS:
            self._report()

    def announce(self, label: str) -> None:
        if self._progress:
            self._progress(label, self._shown)

    def _needed(self, aspects: Sequence[Aspect]) -> float:
        """Seconds at full effort."""
        slowness = self._spent_seconds / self._expected_seconds
        return slowness * sum(aspect.typical_seconds for aspect in aspects)

    def _report(self) -> None:
        self._ticked = self._clock()
        this = self._needed(self._left[:1]) * _cost(self._effort)
        later = self._needed(self._left[1:]) * _cost(self._effort)
        this -= min(MAX_SHOWN_SHARE * this, self._ticked - self._aspect_began)
        done = self.elapsed_seconds / (self.elapsed_seconds + this + later + DRAWING_SECONDS)
        self._shown = max(self._shown, done)
        self.announce(self._left[0].name)
