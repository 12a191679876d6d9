"""What every driver's reader offers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

UNPROVEN = "has run this reader yet"
NO_PHONE_YET, NO_GPU_YET = f"no real phone {UNPROVEN}", f"no real GPU {UNPROVEN}"
Ask = Callable[[str], Any]  # one step of the native runner, and its answer
Tally = Mapping[str, float]  # raw counts over some time, with that time as "ns"; they add up


@dataclass(frozen=True)
class Figures:
    units: dict[str, float] = field(default_factory=dict)  # percent of the GPU's active cycles
    derived: dict[str, float] = field(default_factory=dict)  # rates, ratios and sizes


class Source(Protocol):
    """A reader raises a VkbenchError, whose message is the reason to list."""

    @property
    def name(self) -> str: ...

    def sample(self) -> Tally | None:
        """What was counted since the last call; None if that is not known."""

    def figures(self, tally: Tally) -> Figures: ...

    def close(self) -> None: ...


def ratios(pairs: Mapping[str, tuple[float | None, float | None]]) -> dict[str, float]:
    """A name that ends in "percent" gets one. A figure without both of its counts is left out."""
    return {
        name: part / whole * (100 if name.endswith("_percent") else 1)
        for name, (part, whole) in pairs.items()
        if part is not None and whole
    }
