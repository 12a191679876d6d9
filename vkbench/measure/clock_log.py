"""The clocks at which a run's experiments began, and which of them the GPU held for long."""

import time
from itertools import pairwise
from statistics import median, median_high

from vkbench.measure.retries import EXCURSION_SECONDS

EXCURSION_TOLERANCE = 0.006  # less than one step of a clock, more than a steady reference's jitter
VOTE_TOLERANCE = 0.015  # a clock this little above the usual one was a long surge
WANDER_DEVIATIONS = 3  # so many median absolute deviations hold 95% of a normal spread


class ClockLog:
    """Each clock is given as the time of the reference kernel."""

    def __init__(self) -> None:
        self._references_ns: list[float] = []
        self._at_seconds: list[float] = []

    def __len__(self) -> int:
        return len(self._references_ns)

    def add(self, reference_ns: float) -> None:
        self._references_ns.append(reference_ns)
        self._at_seconds.append(time.monotonic())

    @property
    def usual_ns(self) -> float:
        return median_high(self._references_ns)

    @property
    def wander(self) -> float:
        """How far the usual clock moves within its step, as a share."""
        usual_ns = self.usual_ns
        offsets = [abs(each / usual_ns - 1) for each in self._references_ns]
        return WANDER_DEVIATIONS * median(each for each in offsets if each <= EXCURSION_TOLERANCE)

    @property
    def step_span(self) -> float:
        """Between neighbouring steps that each outlasted an excursion, as a share; or 0."""
        spells = [
            (first_ns, end - start)
            for (first_ns, start), (last_ns, end) in pairwise(
                zip(self._references_ns, self._at_seconds, strict=True)
            )
            if _is_one_step(first_ns, last_ns) and gap(first_ns, self.usual_ns) <= VOTE_TOLERANCE
        ]
        lasting_ns = []
        for reference_ns, _ in spells:
            alike = [each for each in spells if _is_one_step(each[0], reference_ns)]
            # One spell may be two short excursions, at the two ends of a long experiment.
            if len(alike) > 1 and sum(seconds for _, seconds in alike) >= EXCURSION_SECONDS:
                lasting_ns.append(median(each_ns for each_ns, _ in alike))
        span = gap(min(lasting_ns), max(lasting_ns)) if lasting_ns else 0.0
        return min(span, VOTE_TOLERANCE) if span > EXCURSION_TOLERANCE else 0.0


def gap(first_ns: float, second_ns: float) -> float:
    """Between two clocks, as a share, whichever is the faster."""
    return max(first_ns, second_ns) / min(first_ns, second_ns) - 1


def _is_one_step(first_ns: float, second_ns: float) -> bool:
    return gap(first_ns, second_ns) <= EXCURSION_TOLERANCE / 2
