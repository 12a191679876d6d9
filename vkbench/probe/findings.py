"""Small steps that many readers share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pandas as pd

from vkbench.model.estimate import Estimate
from vkbench.model.findings import Finding, Reading
from vkbench.probe.aspect import Context, InconclusiveError
from vkbench.probe.peak import flagged_warning
from vkbench.probe.table import rate_estimate

HOST_FACTOR = 1.2  # by which another placement of a process may change it


@contextmanager
def attempt(reading: Reading, *names: str) -> Iterator[None]:
    """If the block cannot tell, note why for these findings, and let the reader go on."""
    try:
        yield
    except InconclusiveError as error:
        reading.unknown.update({name: str(error) for name in names if name not in reading.findings})


def of_the_host(found: Finding) -> Finding:
    """A figure that the host sets. A run's rounds share one placement on its cores and memory."""
    ends = float(found.value) / HOST_FACTOR, float(found.value) * HOST_FACTOR
    low, high = found.low and min(found.low, *ends), found.high and max(found.high, *ends)
    return replace(found, low=low, high=high, basis="host")


def exact(value: float, unit: str, meaning: str, **more: Any) -> Finding:
    return Finding(value, unit, value, value, meaning=meaning, **more)


def estimated(found: Estimate, unit: str, meaning: str, **more: Any) -> Finding:
    return Finding(
        found.value, unit, found.low, found.high, meaning=meaning, basis=found.basis, **more
    )


def rate_finding(
    rows: pd.DataFrame, unit: str, meaning: str, plot: str, warning: str | None = None
) -> Finding:
    """The rate of one point. With no clean round it is only the least that it can be."""
    found = estimated(rate_estimate(rows), unit, meaning, better="higher", plot=plot)
    if flagged := flagged_warning(rows):
        found = replace(found, high=None)
    return replace(found, warning=" ".join(filter(None, (warning, flagged))) or None)


def latency_findings(
    prefix: str, time_ns: Estimate, meaning: str, plot: str, context: Context
) -> dict[str, Finding]:
    """A latency in nanoseconds and, where the clock is known, in cycles."""
    found = {f"{prefix}latency_ns": estimated(time_ns, "ns", meaning, better="lower", plot=plot)}
    # The shader clock counts cycles. The other is worked out from a rate, and reads low.
    counted = context.finding("AluCount", "shader_clock_mhz")
    clock = counted or context.finding("AluCount", "clock_mhz")
    if clock and clock.low and clock.high:
        cycles = time_ns.times(Estimate(float(clock.value), clock.low, clock.high)).scaled(1e-3)
        found[f"{prefix}latency_cycles"] = estimated(
            cycles, "cycles", meaning, source="derived", better="lower", plot=plot
        )
    return found


def warp_size(context: Context) -> int | None:
    """The measured warp size, unless the two methods contradict each other."""
    sizes = {
        int(found.value)
        for name in ("WarpSizeMethodA", "WarpSizeMethodB")
        if (found := context.finding(name, "warp_size")) and found.low == found.high
    }
    return sizes.pop() if len(sizes) == 1 else None
