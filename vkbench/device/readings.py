"""What was read of a device's counters and sensors."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

ALL_COUNTERS = "counters"  # the key in `unavailable` when none of them can be read


@dataclass(frozen=True)
class SensorReading:
    time_s: float  # since sampling began; a counter's value holds from then to the next reading
    values: Mapping[str, float]


@dataclass(frozen=True)
class Counters:
    """What the whole device did over `seconds`, whichever program caused it."""

    start_s: float = 0.0  # on the clock of `time.perf_counter`
    seconds: float = 0.0
    counters: Mapping[str, float] = field(default_factory=dict)  # percent of all of that time
    sensors: Mapping[str, float] = field(default_factory=dict)  # means
    sources: Mapping[str, str] = field(default_factory=dict)
    unavailable: Mapping[str, str] = field(default_factory=dict)  # with the reason
    readings: tuple[SensorReading, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return asdict(self)
