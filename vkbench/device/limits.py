"""Refuses, by name, work that a device cannot take. Kompute checks none of this itself."""

from collections.abc import Iterable

from vkbench.device.steps import Buffer, Dispatch, Image, Step, Uniform, resources
from vkbench.model.device import DeviceInfo
from vkbench.model.errors import UnsupportedError


def require_supported(steps: Iterable[Step], device: DeviceInfo) -> None:
    held: set[Buffer | Image] = set()
    for step in steps:
        held.update(resources(step))
        if isinstance(step, Dispatch):
            for part in step.parts:
                _check_dispatch(part, device)
    for each in held:
        _at_most(each.size_bytes, "bytes", device.max_allocation_bytes, "maxMemoryAllocationSize")
        if isinstance(each, Image) and each.shape == "2d":  # the runner knows the others' limits
            side = max(each.width, each.height)
            _at_most(side, "texels", device.max_image_size, "maxImageDimension2D")
    _at_most(sum(each.size_bytes for each in held), "bytes", device.heap_bytes, "memory heap")


def _check_dispatch(dispatch: Dispatch, device: DeviceInfo) -> None:
    missing = [name for name in dispatch.kernel.features if name not in device.features]
    if dispatch.addresses and "bufferDeviceAddress" not in (*device.features, *missing):
        missing.append("bufferDeviceAddress")
    if missing:
        raise UnsupportedError(f"the device lacks {', '.join(missing)}")
    for count, limit in zip(dispatch.grid, device.max_workgroup_count, strict=True):
        _at_most(count, "workgroups", limit, "maxComputeWorkGroupCount")
    _at_most(4 * len(dispatch.push), "bytes", device.max_push_bytes, "maxPushConstantsSize")
    for binding in dispatch.bindings:
        if isinstance(binding, Uniform):
            size_bytes = binding.buffer.size_bytes
            _at_most(size_bytes, "bytes", device.max_uniform_bytes, "maxUniformBufferRange")
        elif isinstance(binding, Buffer):
            _at_most(binding.size_bytes, "bytes", device.max_storage_bytes, "maxStorageBufferRange")


def _at_most(amount: int, unit: str, limit: int, name: str) -> None:
    if amount > limit:
        raise UnsupportedError(f"{amount:,} {unit} exceed the device's {name} of {limit:,}")
