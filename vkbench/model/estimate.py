"""A value with its interval."""

from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    basis: str = field(default="assumed", compare=False)  # what the interval rests on

    def scaled(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.low * factor, self.high * factor, self.basis)

    def inverted(self) -> "Estimate":
        """A rate from a time, or a time from a rate."""
        return Estimate(1 / self.value, 1 / self.high, 1 / self.low, self.basis)

    def times(self, other: "Estimate") -> "Estimate":
        basis = other.basis if other.basis == "assumed" else self.basis
        return Estimate(
            self.value * other.value, self.low * other.low, self.high * other.high, basis
        )

    def over(self, other: "Estimate") -> "Estimate":
        return self.times(other.inverted())

    def assuming(self, factor: float) -> "Estimate":
        """With an interval of at least this factor either way, for what no rounds can show."""
        low, high = self.value / factor, self.value * factor
        return Estimate(self.value, min(self.low, low), max(self.high, high), "assumed")

    def widened(self, share: float) -> "Estimate":
        """With an interval of at least this share of the value on either side."""
        low, high = self.value * (1 - share), self.value * (1 + share)
        return replace(self, low=min(self.low, low), high=max(self.high, high))
