"""The limits of the nearest cache and of shared memory, which every request must pass.

Each has two shares: a firm one, where the compiler merges all the accesses that it might, and one
where it merges none.
"""

from collections.abc import Iterator
from dataclasses import replace

from vkbench.model.findings import Report
from vkbench.profiling import roofs
from vkbench.profiling.counting.counted import AccessCount, Counted, Pattern
from vkbench.profiling.counting.patterns import BANK_BYTES, WIDEST_ACCESS_BYTES
from vkbench.profiling.limits.limit import WASTEFUL, Limit, where
from vkbench.profiling.limits.traffic import as_uncoalesced, most_wasteful, total_bytes
from vkbench.profiling.wording import format_share, level_name

NEAREST = "level 1"
CONFLICTED = 1.5  # times the least number of passes
_WIDER = "Make fewer requests: load vectors, and keep in registers what is read again."


def _plain(counted: Counted, memory: str) -> list[AccessCount]:
    its = (each for each in counted.accesses if each.memory == memory and each.needed_warps)
    return [each for each in its if each.direction != "atomic"]


def _merged_bytes(access: AccessCount, segment_bytes: int) -> float:
    """The turns of an unrolled loop may hold neighbours that did not follow each other."""
    joined = max(1, WIDEST_ACCESS_BYTES / access.size_bytes) if access.in_fixed_loop else 1

    def for_a_warp(it: Pattern) -> float:
        whole = it.segments * segment_bytes
        return min(whole * it.merged_requests / it.requests, max(whole / joined, it.distinct_bytes))

    return total_bytes([access], for_a_warp)


def _evidence(unit: str, share: float, *, firm: bool) -> str:
    busy = f"keep {unit} busy for {format_share(share)} of the time"
    return f"Its requests {busy} at least." if firm else f"If none are merged, its requests {busy}."


def nearest_cache_limits(counted: Counted, time_ns: float, report: Report) -> Iterator[Limit]:
    """A request takes at least the time of its sectors, and at most that of its whole lines."""
    accesses, geometry = _plain(counted, "buffer"), counted.geometry
    roof = roofs.roofs_for(report, "fp32").roof(NEAREST)
    if not (accesses and roof) or {"sector_bytes", "line_bytes"} & {*geometry.assumed}:
        return
    at_roof_bytes, sector_bytes = roof.value * time_ns, geometry.sector_bytes
    sectors = total_bytes(accesses, lambda it: it.segments * sector_bytes)
    least = total_bytes(accesses, lambda it: it.least_segments * sector_bytes)
    lines = total_bytes(accesses, lambda it: it.requests * geometry.line_bytes)
    # Some GPUs have another path for an address that all lanes share.
    merged = sum(_merged_bytes(each, sector_bytes) for each in accesses if not each.is_uniform)
    for firm, moved in ((True, merged), (False, max(sectors, min(lines, at_roof_bytes)))):
        share = moved / at_roof_bytes
        evidence = _evidence("the nearest cache", share, firm=firm)
        limit = Limit("memory", level_name(NEAREST), share, evidence, _WIDER, NEAREST, firm=firm)
        is_wasteful = sectors >= WASTEFUL * least and (not firm or merged >= WASTEFUL * least)
        yield as_uncoalesced(limit, accesses, least / sectors) if is_wasteful else limit


def shared_limits(counted: Counted, time_ns: float, report: Report) -> Iterator[Limit]:
    if not (accesses := _plain(counted, "shared")):
        return
    if not (roof := roofs.roofs_for(report, "fp32").roof("shared")):
        yield Limit("shared", "shared memory", None, aspect="LocalMemBandwidth")
        return
    banks = counted.geometry.banks
    pass_bytes = BANK_BYTES * banks
    least = total_bytes(accesses, lambda it: it.least_requests * pass_bytes)
    moved_by_firmness = {
        True: sum(_merged_bytes(each, pass_bytes) for each in accesses),
        False: total_bytes(accesses, lambda it: it.requests * pass_bytes),
    }
    if "banks" in counted.geometry.assumed:
        least = total_bytes(accesses, lambda it: it.distinct_bytes)
        moved_by_firmness = {True: least}
    for firm, moved in moved_by_firmness.items():
        share = moved / time_ns / roof.value
        evidence = _evidence("shared memory", share, firm=firm)
        limit = Limit("shared", "shared memory's bandwidth", share, evidence, _WIDER, firm=firm)
        if moved > CONFLICTED * least:
            worst, seen = most_wasteful(accesses)
            limit = replace(
                limit,
                name=f"bank conflicts in shared memory, at {worst.name}{where(worst)}",
                evidence=f"{evidence} {seen}",
                advice=f"Spread a warp over the {banks} banks: pad each row by a word, or swizzle.",
                cause="bank conflicts",
                cured_share=share * least / moved,
            )
        yield limit
