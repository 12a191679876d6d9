"""Staircases: time that stands still until one more unit of work needs one more round."""

from collections.abc import Sequence

from vkbench.analysis.changepoints import Staircase, find_staircase
from vkbench.model.findings import Finding
from vkbench.model.plots import Marker
from vkbench.probe.aspect import InconclusiveError
from vkbench.probe.sweeping import Sweep, geometric
from vkbench.probe.table import Points

# Risers raise the time by 1/1, 1/2, 1/3 of itself; these thresholds lie about half way up each.
_RISER_RATIOS = (1.3, 1.2, 1.14)
_RISER_SLACK = 1.05  # for the noise of two treads


def climb(sweep: Sweep, largest: int) -> None:
    """Pin down the first three risers, with points on each tread between them."""
    sweep.gradual()
    start, treads, likely = 1, list[int](), list[int]()
    for ratio in _RISER_RATIOS:
        tread = sweep.time(start, rounds=2)
        further = [x for x in geometric(start, largest, 1) if x > max(likely, default=0)]
        riser = sweep.first_above([*likely, *further], start, ratio * tread)
        if riser is None:
            break
        treads += [start + (riser - start) * quarter // 4 for quarter in (1, 2, 3)]
        # Even steps put the next riser between these two, and otherwise it is searched for.
        likely = [x for x in (2 * riser - start - 1, 2 * riser - start) if riser < x <= largest]
        sweep.look_at(likely)
        start = riser
    sweep.cover([*treads, min(largest, start + start // 6)])


def read_period(
    curve: Points, unit: str, meaning: str, plot: str, candidates: Sequence[int] | None = None
) -> Finding:
    trusted = curve.rising()
    stairs = find_staircase(trusted.x, trusted.y, trusted.known_error, candidates=candidates)
    if stairs is None or stairs.steps < 1:
        raise InconclusiveError("time does not rise in even steps over the range that can be tried")
    return Finding(
        stairs.period,
        unit,
        _least_period(stairs, trusted.x[-1]),
        stairs.high,
        meaning=meaning,
        plot=plot,
        confidence=stairs.confidence,
    )


def _least_period(stairs: Staircase, last_x: float) -> int:
    """A lone riser that is low enough may be the second or third, with latency hiding the rest."""
    hidden = [
        stairs.period // number
        for number in (2, 3, 4)
        if stairs.period % number == 0
        and last_x <= stairs.period + stairs.period // number
        and 1 + stairs.rise / stairs.floor <= _RISER_SLACK * (1 + 1 / number)
    ]
    return min([stairs.low, *hidden])


def marker(label: str, finding: Finding | None) -> list[Marker]:
    """A finding's place on its plot; none if it was not found."""
    if finding is None or isinstance(finding.value, str):
        return []
    value = finding.value
    low, high = finding.low or value, finding.high or value
    return [Marker(label, value, low, high)]
