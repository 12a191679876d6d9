"""Picks the reader for a device."""

from collections.abc import Sequence

from vkbench.device.drivers.adreno import AdrenoCounters
from vkbench.device.drivers.drm import DrmCounters
from vkbench.device.drivers.mali import MaliCounters
from vkbench.device.drivers.source import Source
from vkbench.device.gpu import Gpu
from vkbench.model.device import ARM, NVIDIA, QUALCOMM, DeviceInfo
from vkbench.model.errors import UnsupportedError


def may_have_counters(device: DeviceInfo) -> bool:
    """NVIDIA's come through NVML."""
    has_kernel = device.platform.get("system") in ("Linux", "Android")
    return has_kernel and not device.is_software and device.vendor_id != NVIDIA


def open_source(gpu: Gpu, processes: Sequence[int] | None = None) -> Source:
    """DRM counts by process: these, on the device's machine, or else the GPU's own workers."""
    device = gpu.info
    # Mesa's drivers for the same chips run on DRM, where their makers' devices do not exist.
    if device.vendor_id == ARM and device.driver_name != "panvk":
        return MaliCounters(gpu.ask)
    if device.vendor_id == QUALCOMM and device.platform["system"] == "Android":
        return AdrenoCounters(gpu.ask, device.name)
    watched = gpu.process_ids() if processes is None else processes
    if not watched:
        raise UnsupportedError("DRM counts each process alone, and this one is on another machine")
    return DrmCounters(gpu.ask, gpu.sense, device, watched)
