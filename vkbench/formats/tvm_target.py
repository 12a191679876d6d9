"""A device as the attributes of Apache TVM's "vulkan" target kind."""

from typing import Any

from vkbench.model.device import DeviceInfo
from vkbench.model.errors import UsageError

_FEATURES = {
    "supports_float16": "shaderFloat16",
    "supports_float64": "shaderFloat64",
    "supports_int8": "shaderInt8",
    "supports_int16": "shaderInt16",
    "supports_int64": "shaderInt64",
    "supports_8bit_buffer": "storageBuffer8BitAccess",
    "supports_16bit_buffer": "storageBuffer16BitAccess",
    "supports_integer_dot_product": "shaderIntegerDotProduct",
}
# In the order of VkSubgroupFeatureFlagBits.
_SUBGROUP_OPERATIONS = (
    *("Basic", "Vote", "Arithmetic", "Ballot"),
    *("Shuffle", "ShuffleRelative", "Clustered", "Quad"),
)
_SPIRV_1_3, _SPIRV_1_5 = 0x10300, 0x10500  # what Vulkan 1.1 and 1.2 must accept


def tvm_target(device: DeviceInfo) -> dict[str, Any]:
    """All from the driver, as `from_device` would give it: TVM's code must be valid there."""
    try:
        major, minor, patch = map(int, device.api_version.split("."))
        x, y, z = device.max_workgroup_dimensions
    except ValueError:
        raise UsageError("the run's api_version or max_workgroup_dimensions is damaged") from None
    subgroups = [f"subgroup{name}" in device.features for name in _SUBGROUP_OPERATIONS]
    return {
        "kind": "vulkan",
        **{name: feature in device.features for name, feature in _FEATURES.items()},
        "supports_storage_buffer_storage_class": True,  # part of Vulkan 1.1
        "supported_subgroup_operations": sum(has << bit for bit, has in enumerate(subgroups)),
        "max_num_threads": device.max_workgroup_invocations,
        "max_threads_per_block": device.max_workgroup_invocations,
        "thread_warp_size": device.subgroup_size or 1,
        "max_block_size_x": x,
        "max_block_size_y": y,
        "max_block_size_z": z,
        "max_push_constants_size": device.max_push_bytes,
        "max_uniform_buffer_range": device.max_uniform_bytes,
        "max_storage_buffer_range": device.max_storage_bytes,
        "max_shared_memory_per_block": device.max_shared_bytes,
        "device_type": device.kind,
        "device_name": device.name,
        "driver_name": device.driver_name,
        "driver_version": device.driver_version,
        "vulkan_api_version": major << 22 | minor << 12 | patch,
        "max_spirv_version": _SPIRV_1_5 if (major, minor) >= (1, 2) else _SPIRV_1_3,
    }
