"""How large a working set a memory aspect may use."""

from collections.abc import Callable

from vkbench.kernels.paths import Path, device_reach
from vkbench.model.units import GIB
from vkbench.probe import Context, Job, Probe, Setting, halvings

# Four times the largest caches made, 256 MiB: a plateau that ends before this may be one of them.
DRAM_BYTES = GIB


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
    probe.note(limit if granted_bytes == size_bytes else "an allocation that failed", "limit")
    return granted_bytes
