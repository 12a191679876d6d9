"""What the aspects share that pass once over a working set too large for any cache."""

from dataclasses import replace

import pandas as pd

from vkbench.aspects.levels import PATHS
from vkbench.aspects.working_sets import DRAM_BYTES
from vkbench.model.errors import AllocationError, UnsupportedError
from vkbench.model.units import MIB, format_bytes
from vkbench.probe import Context, Fault, Job, Point, Probe, Schedule, Step, drop_if_unsupported

HIERARCHY = PATHS["buffer"][0]
CACHE_MULTIPLE = 16  # wished for; a set of five times a cache has been seen to read 14% fast
LEAST_CACHE_MULTIPLE = 4
LEAST_BYTES = 64 * MIB  # a shorter pass would time its own start
SOFTWARE_BYTES = 2 * MIB
SETUP_STEPS = 4  # a job with more is not measured beside others


def floor_power_of_two(number: float) -> int:
    return 1 << max(1, int(number)).bit_length() - 1


def schedule(probe: Probe) -> Schedule:
    """A CPU's rounds never agree closely, so more of them would only take time."""
    return Schedule(3) if probe.device.is_software else Schedule(3, 5, half_width=0.01, retakes=3)


def last_cache_bytes(context: Context) -> float | None:
    levels = int(context.number(HIERARCHY, "cache_levels") or 0)
    return context.number(HIERARCHY, f"level{levels}_size_bytes")


def uncached_bytes(context: Context) -> int:
    """A power of two. Only a discrete GPU has memory of its own to be generous with."""
    device, cache_bytes = context.device, last_cache_bytes(context)
    least = 2 * LEAST_BYTES if device.kind == "discrete" else LEAST_BYTES
    if device.is_software:
        wanted = SOFTWARE_BYTES
    elif cache_bytes:
        wanted = max(least, 2 * floor_power_of_two(CACHE_MULTIPLE * cache_bytes - 1))
    else:
        wanted = DRAM_BYTES if device.kind == "discrete" else 2 * least
    most = min(DRAM_BYTES, device.buffer_limit()[0], device.memory_budget_bytes // 2)
    return floor_power_of_two(min(wanted, most))


def cache_warning(rows: pd.DataFrame, context: Context) -> str | None:
    size_bytes, cache_bytes = rows["size_bytes"].min(), last_cache_bytes(context)
    if cache_bytes and size_bytes < LEAST_CACHE_MULTIPLE * cache_bytes:
        return (
            f"A cache of {format_bytes(cache_bytes)} may hold much of {format_bytes(size_bytes)}."
        )
    if context.device.is_software:
        return f"The CPU's caches may hold these {format_bytes(size_bytes)}."
    return None


def even_groups(probe: Probe, workgroup_size: int, tiles: int, waves: int) -> int:
    """A power of two, as `tiles` is, so that whole iterations cover them."""
    most = min(tiles, probe.device.max_workgroup_count[0])
    return floor_power_of_two(min(most, 2 * probe.filling_groups(workgroup_size, waves)))


def as_setup(job: Job) -> tuple[Step, ...]:
    """A whole pass, untimed."""
    total = job.iterations or 1
    part = -(-total // SETUP_STEPS)
    return tuple(job.with_iterations(min(part, total - at), at) for at in range(0, total, part))


def briefly(job: Job) -> Job:
    """Three samples a round, and not the pass that writes back what another job left in a cache.
    Kompute would compile anew for each of the many grids."""
    return replace(job, min_samples=3, max_seconds=0.0, prefers_native=True, leads_in=True)


def drop_if_refused(probe: Probe, point: Point, fault: Fault) -> bool:
    """The `recover` of points that each have their own memory, which there may be no room for."""
    refusal = UnsupportedError(str(fault)) if isinstance(fault, AllocationError) else fault
    return drop_if_unsupported(probe, point, refusal)
