"""How many of a kernel's threads a core holds, why not more, and whether they hide latency."""

import math
from collections.abc import Iterator, Mapping

from vkbench.aspects.levels import memory_levels
from vkbench.kernels.listings import registers_used
from vkbench.model.findings import Report
from vkbench.model.units import format_bytes
from vkbench.profiling import roofs
from vkbench.profiling.counting.counted import Counted
from vkbench.profiling.limits.limit import Limit, Occupancy
from vkbench.profiling.limits.traffic import traffic_of
from vkbench.profiling.roofs import trusted_number
from vkbench.profiling.wording import counted as count_of
from vkbench.profiling.wording import format_share
from vkbench.reporting.trusted import trusted, trusted_word

ASPECTS = ("Occupancy", "RegCount", "SharedCapacity", "DispatchLatency")
MOSTLY_NEW = 0.5  # sectors for each load; with fewer, the nearest cache answers most
_ADVICE = {
    "registers": "Keep fewer values live in each thread, or load data well before it is used.",
    "shared memory": "Use less shared memory in each workgroup, or give it more threads.",
    "workgroup size": "Choose a workgroup size of which a core holds more threads.",
}


def occupancy_of(
    report: Report,
    *,
    workgroups: int,
    workgroup_threads: int,
    shared_bytes: int,
    statistics: Mapping[str, float],
    subgroup_size: int,
    spills: bool,
) -> Occupancy | None:
    cores = trusted_number(report, "CoreCount", "cores")
    if not (most := trusted_number(report, "Occupancy", "threads_per_core")) or not cores:
        return None
    threads = math.ceil(workgroup_threads / subgroup_size) * subgroup_size
    slots = trusted_number(report, "SharedCapacity", "workgroups_per_core") or math.inf
    held = [
        (
            min(slots, most // threads),
            "workgroup size",
            f"{workgroup_threads} threads in a workgroup",
        )
    ]
    file, registers = trusted(report, "RegCount.registers_per_core"), registers_used(statistics)
    if file and registers and trusted_word(report, "RegCount.register_file") == "pooled":
        # The low end leaves out the registers of the probe's own loop.
        fitting = math.sqrt(file.low * file.high) // (registers * threads)
        held.append((fitting, "registers", f"{registers} registers for each thread"))
    capacity = trusted_number(report, "SharedCapacity", "shared_bytes_per_core")
    if capacity and shared_bytes:
        detail = f"{format_bytes(shared_bytes)} of shared memory for each workgroup"
        held.append((capacity // shared_bytes, "shared memory", detail))
    groups, cause, detail = min(held, key=lambda each: each[0])
    groups = max(1, int(groups))
    share, resident = min(1, groups * threads / most), min(groups * cores, workgroups) * threads
    bound = "" if file and registers and (capacity or not shared_bytes) else "at most "
    detail = f"With {detail}, a core holds {bound}{count_of(groups, 'workgroup')}"
    return Occupancy(
        share, cause if share < 1 else None, detail, resident / cores / most, spills, resident
    )


def latency_limits(
    counted: Counted,
    occupancy: Occupancy,
    issue_share: float,
    time_ns: float,
    report: Report,
    home: roofs.Work,
) -> Iterator[Limit]:
    """Each share is what the time would be if a warp did one thing after another. Warps overlap
    some of their own work, so it is an upper bound, which can only rule latency out."""
    warps = occupancy.threads / counted.subgroup_size
    waits = _load_waits(counted, report, home)
    loads_share = sum(waits.values()) / warps / time_ns
    shared_ns = trusted_number(report, "LocalMemBanks", "latency_ns") or 0
    shared = sum(each.needed_warps for each in counted.accesses if each.memory == "shared")
    lanes, depth, cores = (
        trusted_number(report, *each) or 0
        for each in (
            ("AluCount", "fp32_lanes_per_core"),
            ("AluCount", "fma_latency_cycles"),
            ("CoreCount", "cores"),
        )
    )
    chains_share = issue_share * lanes * depth * cores / occupancy.threads
    share = loads_share + shared * shared_ns / warps / time_ns + chains_share
    if occupancy.cause:
        yield Limit(
            "latency",
            f"latency at {occupancy.filled_share:.0%} occupancy, limited by {occupancy.cause}"
            + ", which spill" * (occupancy.spills and occupancy.cause == "registers"),
            max(share, occupancy.spills),  # waits for spilled values cannot be counted
            advice=_ADVICE[occupancy.cause],
            cause=occupancy.cause,
            cured_share=occupancy.share,
        )
    if waits:
        level = max(waits, key=waits.__getitem__)
        source = f"the {level} cache" if level.startswith("level") else level
        yield Limit(
            "latency",
            f"the latency of loads from {source}",
            loads_share,
            f"One by one, a warp's loads would take {format_share(loads_share)} of its time, "
            "and no unit is near its roof.",
            "Keep more loads in flight: wider ones, and several in each thread before any is used.",
            level,
        )


def _load_waits(counted: Counted, report: Report, home: roofs.Work) -> dict[str, float]:
    """Nanoseconds over all warps, by level. A byte's first load waits for the level that holds
    the whole working set, and later ones for that which holds its own resource."""
    traffic, levels = traffic_of(counted), memory_levels(report.aspects).get("buffer", [])
    latencies = {
        it.label: float(it.latency.value)
        for it in levels
        if it.latency and not it.latency.is_in_doubt
    }
    waits: dict[str, float] = {}
    for each in (it for it in traffic if it.accesses[0].direction == "load"):
        loads = sum(
            it.needed_warps * min(1, it.pattern.new_segments / MOSTLY_NEW if it.pattern else 1)
            for it in each.accesses
        )
        first = min(1, each.touched_bytes / max(1, each.sector_bytes))
        far, near = (
            roofs.serving_level(home, 0, report),
            roofs.holding_level(each.touched_bytes, report),
        )
        for part, level in ((first, far), (1 - first, near)):
            if level in latencies:
                waits[level] = waits.get(level, 0) + part * loads * latencies[level]
    return waits
