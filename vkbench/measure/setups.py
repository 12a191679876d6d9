"""How long the dispatches of a job's set-up take, so that they can share a submission."""

from collections.abc import Hashable, Sequence
from itertools import pairwise

from vkbench.device.steps import Dispatch, Result, Step, Timing, expecting
from vkbench.device.stopwatch import Stopwatch

UNKNOWN_NS = 8e6  # our own kernels keep each dispatch of a set-up to about this on a slow phone
MARGIN = 2
BRIEF_STEPS = 4
BRIEF_NS = 4e6


def _kind(step: Step) -> Hashable:
    return (step.kernel, step.groups) if isinstance(step, Dispatch) else None


class SetupTimes:
    """Long work is cut into equal parts, so a part with another behind it is as long as any."""

    def __init__(self, stopwatch: Stopwatch) -> None:
        self._stopwatch = stopwatch
        self._longest_ns: dict[Hashable, float] = {}

    def learn(self, setup: Sequence[Step], results: Sequence[Result]) -> None:
        for (kind, following), result in zip(pairwise(map(_kind, setup)), results, strict=False):
            if kind and kind == following and isinstance(result, Timing):
                time_ns = self._stopwatch.read(result) or result.host_ns
                self._longest_ns[kind] = max(time_ns, self._longest_ns.get(kind, 0.0))

    def announced(self, setup: Sequence[Step]) -> list[Step]:
        """With the time of each dispatch but a user's, which nothing bounds."""
        return [
            expecting(step, self._expected_ns(step))
            if isinstance(step, Dispatch) and not step.kernel.spirv
            else step
            for step in setup
        ]

    def is_brief(self, setup: Sequence[Step]) -> bool:
        """Whether it may run again after every turn of another job."""
        if len(setup) <= BRIEF_STEPS:
            return True
        return sum(self._expected_ns(it) for it in setup if isinstance(it, Dispatch)) <= BRIEF_NS

    def _expected_ns(self, step: Dispatch) -> float:
        longest_ns = self._longest_ns.get(_kind(step))
        return UNKNOWN_NS if longest_ns is None else MARGIN * longest_ns
