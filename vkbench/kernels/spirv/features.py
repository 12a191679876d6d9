"""The device features that a module's capabilities call for, by Vulkan's names."""

from vkbench.kernels.spirv.codes import DEVICE_SCOPE, Op, Storage
from vkbench.kernels.spirv.constants import Constants
from vkbench.kernels.spirv.layout import Layout
from vkbench.kernels.spirv.module import Module
from vkbench.kernels.spirv.usage import Usage
from vkbench.model.errors import UnsupportedError

_FEATURES = {
    9: "shaderFloat16",
    10: "shaderFloat64",
    11: "shaderInt64",
    22: "shaderInt16",
    39: "shaderInt8",
    61: "subgroupBasic",
    62: "subgroupVote",
    63: "subgroupArithmetic",
    64: "subgroupBallot",
    65: "subgroupShuffle",
    66: "subgroupShuffleRelative",
    67: "subgroupClustered",
    68: "subgroupQuad",
    4433: "storageBuffer16BitAccess",
    4448: "storageBuffer8BitAccess",
    5345: "vulkanMemoryModel",
    5346: "vulkanMemoryModelDeviceScope",
    **dict.fromkeys((6016, 6017, 6018, 6019), "shaderIntegerDotProduct"),
    6022: "cooperativeMatrix",
}
# Core ones, those of images (a used image is refused as a descriptor), and those whose feature
# depends on the instruction: 64-bit and float atomics, and the clock.
_NO_FEATURE = {0, 1, 43, 44, 46, 47, 49, 50, 4437, 12, 5612, 6033, 5055}
_NEVER_ENABLED = {
    4423: "SubgroupBallotKHR (use GL_KHR_shader_subgroup_ballot)",
    4428: "WorkgroupMemoryExplicitLayoutKHR",
    4431: "SubgroupVoteKHR (use GL_KHR_shader_subgroup_vote)",
    4434: "UniformAndStorageBuffer16BitAccess",
    4435: "StoragePushConstant16",
    4441: "VariablePointersStorageBuffer",
    4442: "VariablePointers",
    4449: "UniformAndStorageBuffer8BitAccess",
    4450: "StoragePushConstant8",
    4472: "RayQueryKHR",
    5301: "ShaderNonUniform",
    5302: "RuntimeDescriptorArray",
    5347: "PhysicalStorageBufferAddresses (buffer references)",
    5357: "CooperativeMatrixNV (use GL_KHR_cooperative_matrix)",
    6034: "AtomicFloat64AddEXT",
    6095: "AtomicFloat16AddEXT",
}
_FLOAT_ATOMICS: dict[int, str] = {
    Op.ATOMIC_F_ADD: "AtomicAdd",
    Op.ATOMIC_F_MIN: "AtomicMinMax",
    Op.ATOMIC_F_MAX: "AtomicMinMax",
}
_SUBGROUP_OPS = range(333, 367)  # OpGroupNonUniformElect to OpGroupNonUniformQuadSwap


def require_known_capabilities(module: Module) -> None:
    for (number,) in module.find(Op.CAPABILITY):
        if number not in _FEATURES and number not in _NO_FEATURE:
            name = _NEVER_ENABLED.get(number, f"number {number}")
            raise UnsupportedError(f"vkbench does not enable the SPIR-V capability {name}")


def needed_features(
    module: Module, layout: Layout, constants: Constants, usage: Usage
) -> tuple[str, ...]:
    features = {
        _FEATURES[number] for (number,) in module.find(Op.CAPABILITY) if number in _FEATURES
    }
    for op, type_id, variable in usage.atomics:
        place = "Shared" if module.variables[variable][1] == Storage.WORKGROUP else "Buffer"
        scalar = layout.scalar_type(type_id)
        if scalar.startswith("float"):
            features.add(f"shader{place}{scalar.title()}{_FLOAT_ATOMICS.get(op, 'Atomics')}")
        elif scalar.endswith("64"):
            features.add(f"shader{place}Int64Atomics")
    for words in module.find(Op.READ_CLOCK):
        on_device = constants.word(words[2]) == DEVICE_SCOPE
        features.add("shaderDeviceClock" if on_device else "shaderSubgroupClock")
    for words in module.find(*_SUBGROUP_OPS):
        if layout.scalar_types(words[0]) - {"bool", "int32", "uint32", "float32", "float64"}:
            features.add("shaderSubgroupExtendedTypes")
    return tuple(sorted(features))
