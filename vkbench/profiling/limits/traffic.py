"""Counted accesses as bytes: those that warps ask for, and those that they touch at all."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from vkbench.profiling.counting.counted import AccessCount, Counted, Geometry, Pattern
from vkbench.profiling.counting.wording import spread_text
from vkbench.profiling.limits.limit import Limit, where
from vkbench.profiling.roofs import Work

SPAN_SAMPLES = 16  # with fewer, the addresses that were seen say little of the range of all
WHOLE_SHARE = 0.9  # a sample that spans so much has merely missed the ends
Measure = Callable[[Pattern], float]  # bytes, for one warp


@dataclass(frozen=True)
class Traffic:
    """What the loads of one resource, or its stores, ask of it."""

    resource: str
    accesses: Sequence[AccessCount]
    asked_bytes: float  # with a warp's lanes that want the same counted once
    sector_bytes: float  # in whole sectors, less those that the warp has just had
    touched_bytes: float  # each of those sectors once, as far as can be told


def total_bytes(accesses: Sequence[AccessCount], measure: Measure) -> float:
    """An access that was not sampled is taken to waste nothing."""
    return sum(
        each.needed_warps * (measure(each.pattern) if each.pattern else each.least_bytes)
        for each in accesses
    )


def traffic_of(counted: Counted) -> list[Traffic]:
    groups = defaultdict(list)
    for each in counted.accesses:
        if each.memory in ("buffer", "image") and each.direction != "atomic" and each.needed_warps:
            groups[each.resource or each.name, each.direction].append(each)
    return [_traffic(name, its, counted.geometry) for (name, _), its in groups.items()]


def _traffic(resource: str, accesses: Sequence[AccessCount], geometry: Geometry) -> Traffic:
    asked = sectors = total_bytes(accesses, lambda it: it.distinct_bytes)
    if "sector_bytes" not in geometry.assumed:
        sectors = total_bytes(accesses, lambda it: it.new_segments * geometry.sector_bytes)
    seen = [it for each in accesses if (it := each.pattern) and it.samples >= SPAN_SAMPLES]
    bounds = [sectors, accesses[0].resource_bytes or sectors]
    if len(seen) == len(accesses):
        span_bytes = sum(it.span_bytes * (it.samples + 1) / (it.samples - 1) for it in seen)
        bounds += [span_bytes] * (span_bytes < WHOLE_SHARE * min(bounds))
    return Traffic(resource, accesses, asked, sectors, min(bounds))


def working_set_bytes(traffic: Sequence[Traffic]) -> float:
    touched: dict[str, float] = defaultdict(float)
    for each in traffic:
        touched[each.resource] = max(touched[each.resource], each.touched_bytes)
    return sum(touched.values())


def home_of(counted: Counted, *, cold: bool) -> Work:
    """What decides the level in which the data waits between dispatches."""
    return Work(None, None, "", max(1, working_set_bytes(traffic_of(counted))), cold)


def most_wasteful(accesses: Sequence[AccessCount]) -> tuple[AccessCount, str]:
    """And a sentence on it. One of them must have been sampled."""
    worst = max(
        (each for each in accesses if each.pattern),
        key=lambda each: total_bytes([each], lambda it: it.segments - it.least_segments),
    )
    return worst, f"On average, {spread_text(worst)}."


def as_uncoalesced(limit: Limit, accesses: Sequence[AccessCount], useful_share: float) -> Limit:
    worst, seen = most_wasteful(accesses)
    return Limit(
        "uncoalesced",
        f"uncoalesced {worst.direction}s of {worst.name}{where(worst)}",
        limit.share,
        f"{limit.evidence} {seen}",
        "Let neighbouring threads touch neighbouring addresses, through shared memory if need be.",
        limit.level,
        cured_share=(limit.share or 0) * useful_share,
        firm=limit.firm,
        most_share=limit.most_share,
        counter=limit.counter,
    )
