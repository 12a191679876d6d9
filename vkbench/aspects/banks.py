"""How many banks has shared memory, and what does a conflict cost?

A warp's lanes chase through shared memory a fixed stride apart. Each doubling of the stride
doubles the lanes on one bank, until all are on the same one: that stride is the number of banks.
An odd stride must be as fast as stride 1. If it is not, the memory is a cache with lines, as on
Mali, and has no banks to count.
"""

import numpy as np
import pandas as pd

from vkbench.probe import (
    FIGURES,
    Aspect,
    Axis,
    Checksum,
    Context,
    Curve,
    Dispatch,
    Estimate,
    Finding,
    InconclusiveError,
    Job,
    Kernel,
    Points,
    Probe,
    Reading,
    Sweep,
    attempt,
    estimated,
    exact,
    latency_findings,
    marker,
    points,
    select,
    time_estimate,
    warp_size,
    wave_widths,
)

POWERS = (1, 2, 4, 8, 16, 32, 64, 128)
ODD = (3, 5, 9, 17, 33, 65)
WORDS = 4096  # 16 KiB, which every device has
MAX_LANES = WORDS // POWERS[-1]
LOADS_PER_ITERATION = 16
MIN_PENALTY = 1.25
SATURATED_SHARE = 0.75  # of the full penalty; at half the stride a conflict costs half of it
# With as few as 4 lanes it is a third. Well over half, that stride ran at another clock.
HALF_STRIDE_SHARES = (0.28, 0.62)
FASTER_RATIO = 0.85
PLOT = "shared_banks"


def sweep(probe: Probe) -> None:
    # Left to itself, a compiler may split the lanes over two waves, which never conflict.
    width = max(wave_widths(probe.device), default=0)
    lanes = min(width or warp_size(probe.context) or MAX_LANES, MAX_LANES)
    proof = Checksum(lanes, lambda count: count * LOADS_PER_ITERATION % WORDS + count)

    def make(stride: int) -> tuple[Job, float]:
        step = Dispatch(Kernel("shared_chase", (lanes,)), 1, (proof.buffer,), (stride, 1))
        job = Job(step, proof, max_iterations=40_000, differential=True, target_ms=0.5)
        return job.pinned(probe.device, width, lanes), LOADS_PER_ITERATION

    strides = Sweep(probe, "chase", "stride_words", make, lanes=lanes)
    strides.cover(POWERS, FIGURES)
    strides.cover(ODD)


def read(table: pd.DataFrame, context: Context) -> Reading:
    curve = points(select(table, "chase"), "stride_words")
    powers = np.isin(curve.x, POWERS)
    latency = time_estimate(select(table, "chase", stride_words=1))
    meaning = "The time for a dependent load from shared memory, with no conflict."
    reading = Reading(latency_findings("", latency, meaning, PLOT, context))
    with attempt(reading, "banks", "conflict_penalty"):
        banks = _count_banks(curve.where(powers), curve.where(~powers))
        meaning = "Banks of 32-bit words; lanes that meet on one are served in turn."
        reading.findings["banks"] = exact(banks, "banks", meaning, plot=PLOT)
        worst = time_estimate(select(table, "chase", stride_words=banks))
        reading.findings["conflict_penalty"] = estimated(
            worst.over(latency),
            "x",
            f"How much longer a load takes with a warp's lanes, up to {MAX_LANES}, on one bank.",
            better="lower",
            plot=PLOT,
        )
    with attempt(reading, "faster_than_cache"):
        _compare_with_cache(latency, context, reading)
    for name, size_bytes, meaning in (
        ("shared_bytes", context.device.max_shared_bytes, "Shared memory for one workgroup."),
        ("constant_bytes", context.device.max_uniform_bytes, "The largest uniform buffer."),
    ):
        reading.findings[name] = exact(size_bytes, "B", meaning, source="driver")
    reading.plots.append(
        Curve(
            PLOT,
            "Shared memory latency against the stride between lanes",
            Axis("stride", "words", log=True),
            Axis("latency", "ns"),
            [
                points(rows, "stride_words").series(label)
                for label, strides in (("powers of two", POWERS), ("odd strides", ODD))
                if len(rows := table[table["stride_words"].isin(strides)])
            ],
            marker("banks", reading.findings.get("banks")),
        )
    )
    return reading


def _count_banks(powers: Points, odd: Points) -> int:
    if len(powers.trusted()) < len(POWERS):
        raise InconclusiveError("not every stride has a clean measurement")
    base, top = powers.y[0], float(np.mean(powers.y[-2:]))
    if top < MIN_PENALTY * base:
        raise InconclusiveError("no stride is much slower than another, so no banks show")
    share = (powers.y - base) / (top - base)
    if np.median(odd.trusted().y[-3:]) - base > (1 - SATURATED_SHARE) * (top - base):
        raise InconclusiveError("odd strides are slow too, as in a cache and not in banks")
    first = int(np.argmax(share >= SATURATED_SHARE))
    if first == len(POWERS) - 1 or (share[first:] < SATURATED_SHARE).any():
        raise InconclusiveError(f"conflicts do not level off by a stride of {POWERS[-1]} words")
    least, most = HALF_STRIDE_SHARES
    if not least <= share[first - 1] <= most:
        raise InconclusiveError("the cost of conflicts does not double with the stride")
    return POWERS[first]


def _compare_with_cache(latency: Estimate, context: Context, reading: Reading) -> None:
    cached_ns = context.number("BufferCacheHierarchyPChase", "level1_latency_ns")
    if cached_ns is None:
        raise InconclusiveError("the nearest buffer cache's latency is not known")
    faster = latency.value < FASTER_RATIO * cached_ns
    meaning = "Whether shared memory answers clearly sooner than the nearest buffer cache."
    reading.findings["faster_than_cache"] = Finding(
        "yes" if faster else "no", "", source="derived", meaning=meaning
    )
    if not faster:
        reading.notes.append(
            f"Shared memory ({latency.value:.1f} ns) is no faster than a cached buffer "
            f"({cached_ns:.1f} ns), so staging data in it gains little."
        )


ASPECTS = (
    Aspect(
        "LocalMemBanks",
        "banks, conflict penalty and latency of shared memory",
        sweep,
        read,
        needs=("BufferCacheHierarchyPChase",),
        typical_seconds=0.4,
    ),
)
