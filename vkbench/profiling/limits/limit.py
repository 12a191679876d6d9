"""One thing that may hold a kernel back, and how near the kernel comes to it."""

from dataclasses import dataclass
from typing import Literal

from vkbench.profiling.counting.counted import Located

Bound = Literal[
    "compute",
    "special",
    "matrix",
    "memory",
    "uncoalesced",
    "shared",
    "atomics",
    "divergence",
    "latency",
    "launch",
    "parallelism",
    "unclear",
]
# Roofs are measured too, so a kernel may pass one by this much and still be true.
OVERSHOOT = 1.15
WASTEFUL = 2  # times the least that the same data would take


@dataclass(frozen=True)
class Limit:
    bound: Bound
    name: str  # follows "bound by"
    share: float | None  # of the time, that this work takes at its roof; None without the roof
    evidence: str = ""
    advice: str = ""
    level: str | None = None
    cause: str | None = None
    cured_share: float = 0.0  # what following the advice would leave of it, at least
    firm: bool = True  # False where a cache or the compiler may have spared the device some of it
    most_share: float = OVERSHOOT  # a higher one shows that the device did not do this work
    counter: str | None = None  # the hardware's own measure of the same share
    aspect: str | None = None  # that measures its roof

    @property
    def passes_roof(self) -> bool:
        """Latency has none: its share passes 1 wherever a warp overlaps its own waits."""
        return self.bound != "latency" and (self.share or 0) > self.most_share


@dataclass(frozen=True)
class Occupancy:
    share: float  # of the threads that a core can hold, as the kernel's resources allow
    cause: str | None  # registers, shared memory or workgroup size; None if it is full
    detail: str
    filled_share: float  # the same, where the grid may be too small even for that
    spills: bool
    threads: float  # on the whole chip, with the idle lanes of their warps


def where(place: Located) -> str:
    """For the end of a sentence."""
    return f" on line {place.line} of {place.file}" if place.line else ""
