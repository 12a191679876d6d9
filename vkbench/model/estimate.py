"""A value with its interval."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float

    def scaled(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.low * factor, self.high * factor)

    def inverted(self) -> "Estimate":
        """A rate from a time, or a time from a rate."""
        return Estimate(1 / self.value, 1 / self.high, 1 / self.low)

    def times(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value * other.value, self.low * other.low, self.high * other.high)

    def over(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value / other.value, self.low / other.high, self.high / other.low)

    def widened(self, share: float) -> "Estimate":
        """With an interval of at least this share of the value on either side."""
        low, high = self.value * (1 - share), self.value * (1 + share)
        return Estimate(self.value, min(self.low, low), max(self.high, high))
