"""Holds a kernel to one wave width.

On RDNA, Intel and Adreno the compiler picks a width for each pipeline, by its workgroup's size
and its registers, whatever `gl_SubgroupSize` says. A sweep over either would change width midway.
"""

from dataclasses import replace

from vkbench.device.steps import Kernel
from vkbench.model.device import DeviceInfo
from vkbench.model.errors import UnsupportedError


def wave_widths(device: DeviceInfo) -> tuple[int, ...]:
    """The widths to choose from, rising; empty where the device offers no choice."""
    return device.subgroup_sizes if len(device.subgroup_sizes) > 1 else ()


def usual_width(device: DeviceInfo) -> int:
    """The width for a probe that needs just one: the driver's default. 0 if it names none."""
    widths = wave_widths(device)
    return widths[-1] if widths and device.subgroup_size not in widths else device.subgroup_size


def largest_workgroup(device: DeviceInfo, width: int) -> int:
    """The most threads in a workgroup that is held to this width."""
    if not wave_widths(device):
        return device.max_workgroup_size
    return min(device.max_workgroup_size, width * device.max_workgroup_subgroups)


def pinned(kernel: Kernel, device: DeviceInfo, width: int, workgroup_size: int) -> Kernel:
    """For workgroups that lie along x. Unchanged on a device that offers no choice."""
    widths = wave_widths(device)
    if not widths:
        return kernel
    if width not in widths:
        offered = ", ".join(map(str, widths))
        raise UnsupportedError(f"the device's subgroup sizes are {offered}, not {width}")
    if workgroup_size > (most := largest_workgroup(device, width)):
        raise UnsupportedError(
            f"a workgroup with subgroups of {width} holds {most} threads, not {workgroup_size}"
        )
    # Vulkan allows full subgroups to be required only of a workgroup that can fill them.
    return replace(kernel, subgroup_size=width, full_subgroups=workgroup_size % width == 0)
