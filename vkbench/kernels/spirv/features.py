"""The device features that a module's capabilities call for, by Vulkan's names."""

from vkbench.kernels.spirv.codes import DEVICE_SCOPE, WORKGROUP_SCOPE, Op, Storage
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
    25: "shaderImageGatherExtended",
    28: "shaderUniformBufferArrayDynamicIndexing",
    29: "shaderSampledImageArrayDynamicIndexing",
    30: "shaderStorageBufferArrayDynamicIndexing",
    31: "shaderStorageImageArrayDynamicIndexing",
    39: "shaderInt8",
    55: "shaderStorageImageReadWithoutFormat",
    56: "shaderStorageImageWriteWithoutFormat",
    61: "subgroupBasic",
    62: "subgroupVote",
    63: "subgroupArithmetic",
    64: "subgroupBallot",
    65: "subgroupShuffle",
    66: "subgroupShuffleRelative",
    67: "subgroupClustered",
    68: "subgroupQuad",
    4165: "shaderCoreBuiltins",
    4212: "shaderFloat8",
    4213: "shaderFloat8CooperativeMatrix",
    4228: "shaderFloat6",
    4229: "shaderFloat4",
    4230: "shaderFloat8UnsignedE8M0",
    4231: "shaderMXInt8",
    4423: "VK_EXT_shader_subgroup_ballot",
    4428: "workgroupMemoryExplicitLayout",
    4429: "workgroupMemoryExplicitLayout8BitAccess",
    4430: "workgroupMemoryExplicitLayout16BitAccess",
    4431: "VK_EXT_shader_subgroup_vote",
    4433: "storageBuffer16BitAccess",
    4434: "uniformAndStorageBuffer16BitAccess",
    4435: "storagePushConstant16",
    4441: "variablePointersStorageBuffer",
    4442: "variablePointers",
    4448: "storageBuffer8BitAccess",
    4449: "uniformAndStorageBuffer8BitAccess",
    4450: "storagePushConstant8",
    5116: "shaderBFloat16Type",
    5117: "shaderBFloat16DotProduct",
    5118: "shaderBFloat16CooperativeMatrix",
    5302: "runtimeDescriptorArray",
    5304: "shaderUniformTexelBufferArrayDynamicIndexing",
    5305: "shaderStorageTexelBufferArrayDynamicIndexing",
    5306: "shaderUniformBufferArrayNonUniformIndexing",
    5307: "shaderSampledImageArrayNonUniformIndexing",
    5308: "shaderStorageBufferArrayNonUniformIndexing",
    5309: "shaderStorageImageArrayNonUniformIndexing",
    5311: "shaderUniformTexelBufferArrayNonUniformIndexing",
    5312: "shaderStorageTexelBufferArrayNonUniformIndexing",
    5345: "vulkanMemoryModel",
    5346: "vulkanMemoryModelDeviceScope",
    5347: "bufferDeviceAddress",
    5373: "shaderSMBuiltins",
    5394: "cooperativeVector",
    5430: "cooperativeMatrixReductions",
    5431: "cooperativeMatrixConversions",
    5432: "cooperativeMatrixPerElementOperations",
    5433: "cooperativeMatrixTensorAddressing",
    5434: "cooperativeMatrixBlockLoads",
    5435: "cooperativeVectorTraining",
    5439: "cooperativeMatrixTensorAddressing",
    5447: "cooperativeMatrixDecodeVector",
    5629: "shaderExpectAssume",
    **dict.fromkeys((6016, 6017, 6018, 6019), "shaderIntegerDotProduct"),
    6022: "cooperativeMatrix",
    6024: "shaderReplicatedComposites",
    6026: "shaderSubgroupRotate",
    6029: "shaderFloatControls2",
    6912: "shaderMixedFloatDotProductFloat16AccFloat32",
    6913: "shaderMixedFloatDotProductFloat16AccFloat16",
    6914: "shaderMixedFloatDotProductBFloat16Acc",
    6915: "shaderMixedFloatDotProductFloat8AccFloat32",
}
_NO_FEATURE = {
    *(0, 1, 43, 44, 46, 47, 49, 50, 4437),  # core
    *(12, 5612, 5613, 5616, 6033, 6034, 6095, 5055),  # by the instruction: atomics and the clock
    *(4232, 5301),  # by the capability that comes with them
    *range(4464, 4469),  # float controls, which are properties and need no enabling
}
_NEVER_ENABLED = {
    34: "ImageCubeArray",
    45: "SampledCubeArray",
    4472: "RayQueryKHR",
    5016: "Int64ImageEXT",
    5357: "CooperativeMatrixNV (use GL_KHR_cooperative_matrix)",
}
# These need a feature that no capability stands for.
_MODES = {4421: "shaderSubgroupUniformControlFlow", 6023: "shaderMaximalReconvergence"}
_PLACES: dict[int, str] = {Storage.WORKGROUP: "Shared", Storage.UNIFORM_CONSTANT: "Image"}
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
    features |= {_MODES[words[1]] for words in module.find(Op.EXECUTION_MODE) if words[1] in _MODES}
    for op, type_id, storage in usage.atomics:
        place = _PLACES.get(storage, "Buffer")
        scalar = layout.scalar_type(type_id)
        if scalar.startswith("float"):
            features.add(f"shader{place}{scalar.title()}{_FLOAT_ATOMICS.get(op, 'Atomics')}")
        elif scalar.endswith("64"):
            features.add(f"shader{place}Int64Atomics")
    for words in module.find(Op.TYPE_COOPERATIVE_MATRIX):
        if constants.word(words[2]) == WORKGROUP_SCOPE:
            features.add("cooperativeMatrixWorkgroupScope")
    for words in module.find(Op.READ_CLOCK):
        on_device = constants.word(words[2]) == DEVICE_SCOPE
        features.add("shaderDeviceClock" if on_device else "shaderSubgroupClock")
    for words in module.find(*_SUBGROUP_OPS):
        if layout.scalar_types(words[0]) - {"bool", "int32", "uint32", "float32", "float64"}:
            features.add("shaderSubgroupExtendedTypes")
    return tuple(sorted(features))
