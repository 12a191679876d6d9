"""Writes vulkan_core.h from Khronos's registry, so that building needs no system headers."""

from importlib.resources import files
from pathlib import Path

from scripts.outputs import SCRATCH, is_current, replacing

# Those whose structures the runner uses; the header also holds every core version.
_EXTENSIONS = (
    "VK_ARM_shader_core_builtins",
    "VK_EXT_memory_budget",
    "VK_EXT_shader_atomic_float",
    "VK_EXT_shader_atomic_float2",
    "VK_EXT_shader_float8",
    "VK_EXT_shader_ocp_microscaling_types",
    "VK_EXT_shader_replicated_composites",
    "VK_KHR_buffer_device_address",
    "VK_KHR_cooperative_matrix",
    "VK_KHR_pipeline_executable_properties",
    "VK_KHR_portability_enumeration",
    "VK_KHR_shader_bfloat16",
    "VK_KHR_shader_clock",
    "VK_KHR_shader_maximal_reconvergence",
    "VK_KHR_shader_subgroup_uniform_control_flow",
    "VK_KHR_workgroup_memory_explicit_layout",
    "VK_NV_cooperative_matrix2",
    "VK_NV_cooperative_matrix_decode_vector",
    "VK_NV_cooperative_vector",
    "VK_NV_shader_sm_builtins",
    "VK_VALVE_shader_mixed_float_dot_product",
)


def include_folder() -> Path:
    """The folder that holds a current vulkan_core.h."""
    header = SCRATCH / "include" / "vulkan_core.h"
    if not is_current(header, [Path(__file__)]):
        with replacing(header) as draft:
            _generate(draft)
    return header.parent


def _generate(header: Path) -> None:
    from vulkan_object.cgenerator import CGeneratorOptions, COutputGenerator
    from vulkan_object.reg import Registry
    from vulkan_object.vkconventions import VulkanConventions

    extensions = f"^({'|'.join(_EXTENSIONS)})$"
    options = CGeneratorOptions(
        conventions=VulkanConventions(),
        directory=str(header.parent),
        filename=header.name,
        apiname="vulkan",
        versions=".*",
        emitversions=".*",
        addExtensions=extensions,
        emitExtensions=extensions,
        prefixText=[],
        protectFeature=False,
        protectProto="#ifndef",
        protectProtoStr="VK_NO_PROTOTYPES",
        apicall="VKAPI_ATTR ",
        apientry="VKAPI_CALL ",
        apientryp="VKAPI_PTR *",
    )
    registry = Registry(COutputGenerator(diagFile=None), options)
    registry.loadFile(str(files("vulkan_object") / "vk.xml"))
    registry.apiGen()
