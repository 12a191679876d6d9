"""What a device was seen to do."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from statistics import median
from typing import Literal

Engine = Literal["kompute", "native"]
Timer = Literal["gpu", "host"]


@dataclass(frozen=True)
class Sample:
    iterations: int
    time_ns: float
    base_iterations: int = 0  # the shorter dispatch of a differential pair
    base_time_ns: float = 0.0  # its time; with no such pair, what submitting added to `time_ns`
    host_ns: float = 0.0  # from submission to the end of the wait

    @property
    def ns_per_iteration(self) -> float:
        return (self.time_ns - self.base_time_ns) / (self.iterations - self.base_iterations)


@dataclass(frozen=True)
class Measurement:
    samples: tuple[Sample, ...]
    engine: Engine
    timer: Timer = "gpu"
    slowdown: float = 1.0  # the reference kernel's time around these samples, over its best
    flagged: bool = False  # the GPU was throttled or shared, and retaking did not help
    observed: tuple[tuple[int, ...], ...] = ()  # from each verdict that had any
    longest_dispatch_ns: float = 0.0
    sensors: Mapping[str, float] = field(default_factory=dict)
    outdates_earlier: bool = False  # the experiment's earlier points were on another clock
    calls_for_repeat: bool = False  # the clock changed for good, and there is time to start again
    wander: float = 0.0  # the share by which the usual clock has moved in this run, either way

    @property
    def ns_per_iteration(self) -> float:
        return median(sample.ns_per_iteration for sample in self.samples)

    def scaled(self, factor: float) -> "Measurement":
        """As if each iteration had taken this many times as long."""
        samples = [
            replace(each, time_ns=each.time_ns * factor, base_time_ns=each.base_time_ns * factor)
            for each in self.samples
        ]
        return replace(self, samples=tuple(samples))


@dataclass(frozen=True)
class Round:
    """The samples of an atomic case on one allocation, as they are saved."""

    times_ns: tuple[float, ...]
    slowdown: float = 1.0
    flagged: bool = False
    attempts_per_success: float | None = None  # of cas-loop
