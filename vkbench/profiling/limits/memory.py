"""The limits of DRAM, the farther caches and the texture units.

Counts show what warps ask for, not which cache answers. So the firm limit rests on what no cache
can spare: each byte that is touched must come once from where it waits.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from vkbench.aspects.levels import memory_levels
from vkbench.model.findings import Report
from vkbench.model.units import format_bytes
from vkbench.profiling import roofs
from vkbench.profiling.counting.counted import Counted, Geometry
from vkbench.profiling.limits.limit import OVERSHOOT, WASTEFUL, Limit
from vkbench.profiling.limits.traffic import (
    Traffic,
    as_uncoalesced,
    total_bytes,
    traffic_of,
    working_set_bytes,
)
from vkbench.profiling.wording import format_share, level_name
from vkbench.reporting.text import format_rate

FEWER_BYTES = "Move fewer bytes: reuse data in registers or shared memory, or store it smaller."
_FEWER_TEXELS = "Read fewer texels: use all four channels, and keep those that are read again."


def memory_limits(
    counted: Counted, time_ns: float, report: Report, home: roofs.Work
) -> Iterator[Limit]:
    if traffic := traffic_of(counted):
        yield _moved_once(traffic, home, time_ns, report)
        yield from _moved_each_time(traffic, counted.geometry, time_ns, report)
    reads = [it for it in counted.accesses if (it.memory, it.direction) == ("image", "load")]
    if texels := sum(each.executions * each.needed_warps / each.warps for each in reads):
        rate = roofs.firm_rate(report, "TextureRate", "nearest_gtexels")
        share = rate and texels / time_ns / rate
        evidence = f"It reads texels at {format_share(share or 0)} of the measured rate."
        limit = Limit("memory", "the texture units", share, evidence, _FEWER_TEXELS)
        yield replace(limit, firm=False, aspect="TextureRate")  # a storage image may pass them by


def _bandwidth(level: str, share: float, evidence: str) -> Limit:
    counter = "dram_percent" if level == "DRAM" else None
    return Limit("memory", level_name(level), share, evidence, FEWER_BYTES, level, counter=counter)


def _moved_once(
    traffic: Sequence[Traffic], home: roofs.Work, time_ns: float, report: Report
) -> Limit:
    level = roofs.serving_level(home, 0, report)
    if not (roof := roofs.roofs_for(report, "fp32").roof(level)):
        return Limit("memory", "the bandwidth of buffers", None, aspect="BufferBandwidth")
    touched = sum(each.touched_bytes for each in traffic)
    useful = sum(min(each.asked_bytes, each.touched_bytes) for each in traffic)
    share, cached = touched / time_ns / roof.value, roofs.cached_share(home, level, report)
    source = level if level == "DRAM" else f"the {level}"
    held = f"fit in {source} cache" if level.startswith("level") else f"come from {source}"
    size, moved = format_bytes(working_set_bytes(traffic)), format_bytes(touched)
    moving = "moving them once" if moved == size else f"moving {moved}, read and written,"
    evidence = (
        f"Its {size} {held}; {moving} takes "
        f"{format_rate(touched / time_ns, 'GB/s')}, {format_share(share)} of that roof."
    )
    # What a nearer cache keeps from one dispatch to the next need not come from this level.
    most_share = OVERSHOOT / max(1 - cached, 1 / roofs.REUSE)
    limit = replace(_bandwidth(level, share, evidence), most_share=most_share)
    if touched and touched >= WASTEFUL * useful:
        return as_uncoalesced(
            limit, [it for each in traffic for it in each.accesses], useful / touched
        )
    return limit


def _moved_each_time(
    traffic: Sequence[Traffic], geometry: Geometry, time_ns: float, report: Report
) -> Iterator[Limit]:
    """If each sector that a warp asks for anew came from as far as the rate allows."""
    nearest = roofs.holding_level(1, report)
    far = [each for each in traffic if roofs.holding_level(each.touched_bytes, report) != nearest]
    if not far or len(memory_levels(report.aspects)["buffer"]) < 2:
        return
    moved, useful = sum(it.sector_bytes for it in far), sum(it.asked_bytes for it in far)
    work = roofs.Work(None, moved, "", working_set_bytes(far))
    level = roofs.serving_level(work, moved / time_ns, report)
    if level == nearest:  # then it passes the next one's roof, which says that some are hits
        level = memory_levels(report.aspects)["buffer"][1].label
    if not (roof := roofs.roofs_for(report, "fp32").roof(level)):
        return
    share = moved / time_ns / roof.value
    evidence = (
        f"In whole sectors its warps ask for {format_rate(moved / time_ns, 'GB/s')}, "
        f"{format_share(share)} of the {level} roof; that level is inferred from the rate."
    )
    limit = replace(_bandwidth(level, share, evidence), firm=False)
    if moved >= WASTEFUL * useful:
        accesses = [it for each in far for it in each.accesses]
        # For a scattered sector, memory may fetch anything up to its whole line.
        line_bytes = 0 if "line_bytes" in geometry.assumed else geometry.line_bytes
        lines = total_bytes(accesses, lambda it: min(it.requests, it.new_segments) * line_bytes)
        share = max(share, min(1, lines / time_ns / roof.value))
        useful_share = useful / time_ns / roof.value / share
        yield as_uncoalesced(replace(limit, share=share), accesses, useful_share)
    elif work.reuses_data:
        yield limit
