"""The findings that advice, rates and exports may rest on."""

from dataclasses import dataclass

from vkbench.model.estimate import Estimate
from vkbench.model.findings import Finding, Report


@dataclass(frozen=True)
class Trusted:
    key: str  # "Aspect.finding"
    value: float
    low: float
    high: float

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.value, self.low, self.high)


def _built_in(report: Report, key: str) -> Finding | None:
    """A loaded aspect may have a built-in one's name, and mean something else by a finding."""
    aspect, name = key.split(".")
    found = report.finding(aspect, name)
    return None if found and report.aspects[aspect].source else found


def trusted(report: Report, key: str, *, any_width: bool = False) -> Trusted | None:
    """A measured number that is neither a bound nor in doubt.

    `any_width` is for an interval whose low end is used, or which spans values that tie.
    """
    found = _built_in(report, key)
    if (
        found is None
        or found.source == "driver"
        or (found.warning if any_width else found.is_in_doubt)
    ):
        return None
    if isinstance(found.value, str) or found.low is None or found.high is None:
        return None
    return Trusted(key, found.value, found.low, found.high) if found.low > 0 else None


def trusted_word(report: Report, key: str) -> str | None:
    found = _built_in(report, key)
    return found.value if found and isinstance(found.value, str) and not found.warning else None


def clock_key(report: Report) -> str:
    """The shader clock counts cycles. The other is worked out from a rate, and reads low."""
    counted = "AluCount.shader_clock_mhz"
    return counted if trusted(report, counted) else "AluCount.clock_mhz"
