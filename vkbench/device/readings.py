"""What was read of a device's counters and sensors."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from vkbench.model.views import Viewed, counted

ALL_COUNTERS = "counters"  # the key in `unavailable` when none of them can be read


@dataclass(frozen=True)
class SensorReading:
    time_s: float  # since sampling began; a counter's value holds from then to the next reading
    values: Mapping[str, float]


@dataclass(frozen=True, repr=False)
class Counters(Viewed):
    """What the whole device did over `seconds`, whichever program caused it."""

    start_s: float = 0.0  # on the clock of `time.perf_counter`
    seconds: float = 0.0
    counters: Mapping[str, float] = field(default_factory=dict)  # percent of all of that time
    sensors: Mapping[str, float] = field(default_factory=dict)  # means
    sources: Mapping[str, str] = field(default_factory=dict)
    unavailable: Mapping[str, str] = field(default_factory=dict)  # with the reason
    readings: tuple[SensorReading, ...] = ()
    of_active_cycles: bool = False  # `counters` leave out the time in which the GPU was idle
    derived: Mapping[str, float] = field(default_factory=dict)  # rates and ratios of counts

    _COLUMNS = ("name", "value", "source", "reason")

    @property
    def values(self) -> dict[str, float]:
        return {**self.counters, **self.derived, **self.sensors}

    def _headline(self) -> str:
        counters = len(self.counters) + len(self.derived)
        read = counted(counters, "counter"), counted(len(self.sensors), "sensor")
        return f"{' and '.join(read)} over {self.seconds:.2f} s"

    def _rows(self) -> Iterator[dict[str, Any]]:
        for name, value in self.values.items():
            yield {"name": name, "value": value, "source": self.sources.get(name)}
        yield from ({"name": name, "reason": why} for name, why in self.unavailable.items())

    def to_json(self) -> dict[str, Any]:
        return asdict(self)
