"""How large a working set a memory aspect may use."""

from collections.abc import Callable

import pandas as pd

from vkbench.kernels.paths import Path, device_reach
from vkbench.model.units import GIB, MIB, format_bytes
from vkbench.probe import Context, Job, Probe, Setting, halvings, remarks

LARGEST_CACHE_BYTES = 256 * MIB  # that any GPU is made with
DRAM_BYTES = 4 * LARGEST_CACHE_BYTES  # a plateau that ends before this may be a cache
MIN_PART_BYTES = 128 * MIB  # the least maxStorageBufferRange; a uniform buffer's 64 KiB is no part
HEADROOM_BYTES = 96 * MIB  # for unused ballast and for proofs, which must not displace a part
REFUSED = "an allocation that failed"


def range_settings(min_bytes: int, max_bytes: int) -> dict[str, Setting]:
    return {
        "min_bytes": Setting(min_bytes, 16, 2 * GIB, "the smallest working set"),
        "max_bytes": Setting(max_bytes, 1024, 2 * GIB, "the largest working set"),
    }


def reach(context: Context, path: Path) -> tuple[int, str]:
    """The same, within the aspect's settings, in whole KiB."""
    asked = (int(context.settings["max_bytes"]), "the setting max_bytes")
    size_bytes, name = min(device_reach(context.device, path), asked)
    return size_bytes // 1024 * 1024, name


def largest_working_set(
    probe: Probe, size_bytes: int, limit: str, job: Callable[[int], Job]
) -> int:
    """As much of this size as can be allocated. Notes the limit that ends the sweep."""
    granted_bytes = probe.largest_allocation(halvings(size_bytes), job)
    probe.note(limit if granted_bytes == size_bytes else REFUSED, "limit")
    return granted_bytes


def spanned_working_set(
    probe: Probe, path: Path, part_bytes: int, job: Callable[[int], Job]
) -> int:
    """DRAM_BYTES, if several buffers or images can make up what one cannot. Else `part_bytes`."""
    was_refused = 2 * part_bytes <= reach(probe.context, path)[0]
    too_small = MIN_PART_BYTES <= part_bytes < DRAM_BYTES <= probe.context.settings["max_bytes"]
    if was_refused or not too_small:
        return part_bytes
    source_bytes = part_bytes if path == "image" else 0  # an image is filled from a buffer
    if DRAM_BYTES + source_bytes + HEADROOM_BYTES > probe.device.memory_budget_bytes:
        probe.note("the device's free memory", "limit")
        return part_bytes
    granted_bytes = probe.largest_allocation((DRAM_BYTES, part_bytes), job)
    if granted_bytes == part_bytes:
        probe.note(REFUSED, "limit")
    return granted_bytes


def sweep_end(table: pd.DataFrame, end_bytes: float) -> str:
    """Where a sweep ends, and the limits that it noted."""
    limits = " and ".join(dict.fromkeys(remarks(table, "limit")))
    return f"the sweep ends at {format_bytes(end_bytes)}{limits and f', set by {limits}'}"
