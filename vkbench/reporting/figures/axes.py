"""The range and the ticks of an axis, worked out before anything is drawn."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from vkbench.model.plots import Axis
from vkbench.model.units import GIB, KIB, MIB, format_bytes
from vkbench.reporting.text import format_number, text_width

TICK_SIZE = 9.0
# Room left at each end, as a share of the range.
MARGIN = 0.04
# More labels than this crowd a figure that is as narrow as a phone.
MAX_TICKS = 7


@dataclass(frozen=True)
class Scale:
    title: str
    low: float
    high: float
    log: bool
    ticks: list[float]
    labels: list[str]

    def share(self, value: float) -> float:
        """How far along the axis a value lies, from 0 to 1."""
        value = min(max(value, self.low), self.high)
        if self.log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)


def axis_title(axis: Axis) -> str:
    return f"{axis.label} ({axis.unit})" if axis.unit not in ("", "B", axis.label) else axis.label


def tick_label(value: float, unit: str = "") -> str:
    if unit == "B":
        return format_bytes(value)
    for scale, suffix in ((1e9, "G"), (1e6, "M")):
        if abs(value) >= scale:
            return format_number(value / scale) + suffix
    return format_number(value)


def fit_scale(axis: Axis, values: ArrayLike, *, from_zero: bool = False, room: float = 0) -> Scale:
    """A scale that holds the values. Labels side by side must fit in `room` points, if given."""
    data = np.asarray(values, float)
    data = data[np.isfinite(data) & ((data > 0) | (not axis.log))]
    least, most = (float(data.min()), float(data.max())) if len(data) else (1.0, 1.0)
    if axis.log:
        pad = max((most / least) ** MARGIN, 1.05 if most > 1.5 * least else 1.5)
        low, high = least / pad, most * pad
    else:
        least = min(least, 0) if from_zero else least
        pad = (most - least) * MARGIN or 1
        low, high = 0 if from_zero and least == 0 else least - pad, most + pad
    binary = axis.unit == "B" or bool(axis.log and len(data) and (np.log2(data) % 1 == 0).all())
    for count in range(MAX_TICKS, 1, -1):
        if axis.log:
            ticks = _log_ticks(low, high, count, binary)
        else:
            ticks = _linear_ticks(low, high, count, binary, whole=bool((data % 1 == 0).all()))
        labels = [tick_label(tick, axis.unit) for tick in ticks]
        scale = Scale(axis_title(axis), low, high, axis.log, ticks, labels)
        if not room or _has_room(scale, room):
            break
    return scale


def log_scale(title: str, low: float, high: float) -> Scale:
    """A scale with exactly these ends."""
    ticks = _log_ticks(low, high, MAX_TICKS, binary=False)
    return Scale(title, low, high, True, ticks, [tick_label(tick) for tick in ticks])


def _has_room(scale: Scale, room: float) -> bool:
    spots = [
        (scale.share(tick) * room, text_width(label, TICK_SIZE) / 2)
        for tick, label in zip(scale.ticks, scale.labels, strict=True)
    ]
    return all(a + half + TICK_SIZE <= b - other for (a, half), (b, other) in pairwise(spots))


def _linear_ticks(low: float, high: float, count: int, binary: bool, whole: bool) -> list[float]:
    unit = next((size for size in (GIB, MIB, KIB) if binary and high >= 4 * size), 1)
    locator = MaxNLocator(
        count + 1 if count == MAX_TICKS else count, steps=[1, 2, 5, 10], integer=whole
    )
    ticks = np.asarray(locator.tick_values(low / unit, high / unit)) * unit
    return [round(float(tick), 12) for tick in ticks if low <= tick <= high]


def _log_ticks(low: float, high: float, count: int, binary: bool) -> list[float]:
    base = 2 if binary else 10
    powers = range(math.floor(math.log(low, base)), math.ceil(math.log(high, base)) + 1)
    choices = (
        [] if binary else [(1, 1.2, 1.5, 2, 3, 4, 5, 6, 8), (1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3)]
    )
    for multiples in choices:
        ticks = [each * 10.0**power for power in powers for each in multiples]
        if len(ticks := [tick for tick in ticks if low <= tick <= high]) <= count:
            return ticks
    inside = [power for power in powers if low <= float(base) ** power <= high]
    step = max(1, math.ceil(len(inside) / count))
    return [float(base) ** power for power in inside if power % step == 0]
