"""The one table of samples: every measurement of an experiment, in the order of taking."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from vkbench.model.samples import Measurement


class ClockChangedError(Exception):
    """The clock changed for good in mid-sweep, which would look like an edge: start again."""


@dataclass(frozen=True)
class Label:
    """What a measurement is of. Measurements with equal labels are rounds of one point."""

    series: str
    params: Mapping[str, Any] = field(default_factory=dict)
    work: float = 1  # operations, loads or bytes in an iteration

    @property
    def key(self) -> Hashable:
        return self.series, tuple(sorted(self.params.items()))


@dataclass
class _Entry:
    label: Label
    round: int
    taken: Measurement
    observed: Mapping[str, Any]


class SampleTable:
    def __init__(self, *, may_repeat: bool = False) -> None:
        self._may_repeat = may_repeat
        self._entries: list[_Entry | dict[str, Any]] = []
        self._by_point: dict[Hashable, list[_Entry]] = {}

    def __len__(self) -> int:
        return len(self._entries)

    def add(self, label: Label, taken: Measurement, **observed: Any) -> None:
        if taken.calls_for_repeat and self._may_repeat:
            raise ClockChangedError
        for earlier in self._entries if taken.outdates_earlier else ():
            if isinstance(earlier, _Entry):
                earlier.taken = replace(earlier.taken, flagged=True)
        rounds = self._by_point.setdefault(label.key, [])
        rounds.append(_Entry(label, len(rounds), taken, observed))
        self._entries.append(rounds[-1])

    def add_row(self, series: str, **columns: Any) -> None:
        """Keep something observed that is not a time."""
        self._entries.append({"series": series, **columns})

    def rounds(self, label: Label) -> list[Measurement]:
        return [entry.taken for entry in self._by_point.get(label.key, ())]

    def rows(self) -> Iterator[dict[str, Any]]:
        """A row a sample, as the saved CSV has them."""
        points = {key: number for number, key in enumerate(self._by_point, 1)}
        for number, entry in enumerate(self._entries, 1):
            if not isinstance(entry, _Entry):
                yield entry
                continue
            label, taken, point = entry.label, entry.taken, points[entry.label.key]
            for sample in taken.samples:
                yield {
                    "series": label.series,
                    **label.params,
                    "measurement": number,
                    "point": point,
                    "round": entry.round,
                    "work_per_iteration": label.work,
                    **entry.observed,
                    "iterations": sample.iterations,
                    "time_ns": sample.time_ns,
                    "base_iterations": sample.base_iterations,
                    "base_time_ns": sample.base_time_ns,
                    "slowdown": round(taken.slowdown, 4),
                    "wander": round(taken.wander, 5),
                    "flagged": int(taken.flagged),
                    "engine": taken.engine,
                    "timer": taken.timer,
                    **taken.sensors,
                }
