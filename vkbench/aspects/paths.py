"""The three ways a kernel reads memory, and how much of it each can reach on a device."""

from collections.abc import Callable
from typing import Literal

from vkbench.aspects.aspect import Context, Probe, Setting
from vkbench.device.info import DeviceInfo
from vkbench.device.steps import Image
from vkbench.errors import AllocationError
from vkbench.measure.job import Job
from vkbench.units import GIB, MIB

Path = Literal["buffer", "image", "constant"]
TEXEL_BYTES = 16
VECTOR_BYTES = 16
# Four times the largest caches made, 256 MiB: a plateau that ends before this may be one of them.
DRAM_BYTES = GIB


def range_settings(min_bytes: int, max_bytes: int) -> dict[str, Setting]:
    return {
        "min_bytes": Setting(min_bytes, 16, 2 * GIB, "the smallest working set"),
        "max_bytes": Setting(max_bytes, 1024, 2 * GIB, "the largest working set"),
    }


def device_reach(device: DeviceInfo, path: Path) -> tuple[int, str]:
    """The largest working set of a path, and the name of the limit that sets it."""
    size_bytes, name = device.buffer_limit()
    if path == "constant":
        size_bytes, name = min(
            (size_bytes, name), (device.max_uniform_bytes, "maxUniformBufferRange")
        )
    if path == "image":
        side = 1 << device.max_image_size.bit_length() - 1
        size_bytes, name = min(
            (size_bytes, name),
            (side * side * TEXEL_BYTES, "maxImageDimension2D"),
            # An image is filled from a buffer of its own size.
            (device.memory_budget_bytes // 2, "the device's free memory"),
        )
        size_bytes = 1 << size_bytes.bit_length() - 1
    return size_bytes, name


def reach(context: Context, path: Path) -> tuple[int, str]:
    """The same, within the aspect's settings, in whole KiB."""
    asked = (int(context.settings["max_bytes"]), "the setting max_bytes")
    size_bytes, name = min(device_reach(context.device, path), asked)
    return size_bytes // 1024 * 1024, name


def largest_allocation(probe: Probe, size_bytes: int, limit: str, job: Callable[[int], Job]) -> int:
    """Halve the size until its job can be allocated, and note the limit that ends the sweep."""
    while True:
        try:
            probe.bench.measure(job(size_bytes))
        except AllocationError:
            if size_bytes <= MIB:
                raise
            probe.bench.start_afresh()
            size_bytes, limit = size_bytes // 2, "an allocation that failed"
        else:
            probe.note(limit, "limit")
            return size_bytes


def image_holding(name: str, size_bytes: int) -> Image:
    """The smallest image that holds so many bytes of texels in Z-order."""
    bits = max(8, (size_bytes // TEXEL_BYTES - 1).bit_length())
    return Image(name, 1 << (bits + 1) // 2, 1 << bits // 2)
