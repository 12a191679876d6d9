"""The three ways a kernel reads memory, and how much of it each can reach on a device."""

from typing import Literal

from vkbench.device.steps import Image
from vkbench.model.device import DeviceInfo

Path = Literal["buffer", "image", "constant"]
TEXEL_BYTES = 16
VECTOR_BYTES = 16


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


def image_holding(name: str, size_bytes: int) -> Image:
    """The smallest image that holds so many bytes of texels in Z-order."""
    bits = max(8, (size_bytes // TEXEL_BYTES - 1).bit_length())
    return Image(name, 1 << (bits + 1) // 2, 1 << bits // 2)
