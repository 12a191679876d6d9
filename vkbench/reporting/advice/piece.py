"""One piece of advice, and what several rules share."""

from dataclasses import dataclass, field

from vkbench.reporting.text import format_number
from vkbench.reporting.trusted import Trusted

WORD_BYTES = 4
# Under this gain, a choice matters less than the rest of the kernel.
WORTHWHILE = 1.1


@dataclass(frozen=True)
class Advice:
    name: str
    value: float | str
    unit: str
    text: str
    formula: str
    inputs: dict[str, float | str] = field(default_factory=dict)  # by "Aspect.finding"
    source: str = "derived"


def inputs_of(*inputs: Trusted) -> dict[str, float | str]:
    return {each.key: each.value for each in inputs}


def clear_winner(first: Trusted, second: Trusted) -> Trusted | None:
    """The faster, if the intervals part and the gain is worth having."""
    slower, faster = sorted((first, second), key=lambda each: each.value)
    return faster if faster.low > slower.high * WORTHWHILE else None


def choice_formula(first: Trusted, second: Trusted) -> str:
    return f"whichever of {first.key} and {second.key} has low > {WORTHWHILE} * the other's high"


def gain(first: Trusted, second: Trusted) -> str:
    slower, faster = sorted((first.value, second.value))
    return f"{format_number(round(faster / slower, 1))}×"
