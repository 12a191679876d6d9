#include "capabilities.h"

#include "reply.h"

#define GROUP(member, type, extension)                                                             \
    {offsetof(Capabilities, member), VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##type, extension}
// Each extension depends only on Vulkan 1.1 and on others in these two lists.
static const struct {
    size_t offset;
    VkStructureType type;
    const char *extension; // NULL if Vulkan 1.1 has the structure
} groups[] = {
    GROUP(storage16, 16BIT_STORAGE_FEATURES, NULL),
    GROUP(storage8, 8BIT_STORAGE_FEATURES, "VK_KHR_8bit_storage"),
    GROUP(narrow, SHADER_FLOAT16_INT8_FEATURES, "VK_KHR_shader_float16_int8"),
    GROUP(atomic_int64, SHADER_ATOMIC_INT64_FEATURES, "VK_KHR_shader_atomic_int64"),
    GROUP(atomic_float, SHADER_ATOMIC_FLOAT_FEATURES_EXT, "VK_EXT_shader_atomic_float"),
    GROUP(atomic_float2, SHADER_ATOMIC_FLOAT_2_FEATURES_EXT, "VK_EXT_shader_atomic_float2"),
    GROUP(memory_model, VULKAN_MEMORY_MODEL_FEATURES, "VK_KHR_vulkan_memory_model"),
    GROUP(dot_product, SHADER_INTEGER_DOT_PRODUCT_FEATURES, "VK_KHR_shader_integer_dot_product"),
    GROUP(subgroup_types, SHADER_SUBGROUP_EXTENDED_TYPES_FEATURES,
          "VK_KHR_shader_subgroup_extended_types"),
    GROUP(subgroup_size, SUBGROUP_SIZE_CONTROL_FEATURES, "VK_EXT_subgroup_size_control"),
    GROUP(clock, SHADER_CLOCK_FEATURES_KHR, "VK_KHR_shader_clock"),
    GROUP(matrix, COOPERATIVE_MATRIX_FEATURES_KHR, "VK_KHR_cooperative_matrix"),
    GROUP(executables, PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR,
          "VK_KHR_pipeline_executable_properties"),
    GROUP(maintenance4, MAINTENANCE_4_FEATURES, "VK_KHR_maintenance4"),
    GROUP(pointers, VARIABLE_POINTERS_FEATURES, NULL),
    GROUP(addresses, BUFFER_DEVICE_ADDRESS_FEATURES, "VK_KHR_buffer_device_address"),
    GROUP(indexing, DESCRIPTOR_INDEXING_FEATURES, "VK_EXT_descriptor_indexing"),
    GROUP(scalar_layout, SCALAR_BLOCK_LAYOUT_FEATURES, "VK_EXT_scalar_block_layout"),
    GROUP(uniform_layout, UNIFORM_BUFFER_STANDARD_LAYOUT_FEATURES,
          "VK_KHR_uniform_buffer_standard_layout"),
    GROUP(shared_layout, WORKGROUP_MEMORY_EXPLICIT_LAYOUT_FEATURES_KHR,
          "VK_KHR_workgroup_memory_explicit_layout"),
    GROUP(shared_zeros, ZERO_INITIALIZE_WORKGROUP_MEMORY_FEATURES,
          "VK_KHR_zero_initialize_workgroup_memory"),
    GROUP(rotate, SHADER_SUBGROUP_ROTATE_FEATURES, "VK_KHR_shader_subgroup_rotate"),
    GROUP(uniform_flow, SHADER_SUBGROUP_UNIFORM_CONTROL_FLOW_FEATURES_KHR,
          "VK_KHR_shader_subgroup_uniform_control_flow"),
    GROUP(reconvergence, SHADER_MAXIMAL_RECONVERGENCE_FEATURES_KHR,
          "VK_KHR_shader_maximal_reconvergence"),
    GROUP(expect, SHADER_EXPECT_ASSUME_FEATURES, "VK_KHR_shader_expect_assume"),
    GROUP(float_controls, SHADER_FLOAT_CONTROLS_2_FEATURES, "VK_KHR_shader_float_controls2"),
    GROUP(replicated, SHADER_REPLICATED_COMPOSITES_FEATURES_EXT,
          "VK_EXT_shader_replicated_composites"),
    GROUP(bfloat16, SHADER_BFLOAT16_FEATURES_KHR, "VK_KHR_shader_bfloat16"),
    GROUP(float8, SHADER_FLOAT8_FEATURES_EXT, "VK_EXT_shader_float8"),
    GROUP(microscaling, SHADER_OCP_MICROSCALING_TYPES_FEATURES_EXT,
          "VK_EXT_shader_ocp_microscaling_types"),
    GROUP(mixed_dot, SHADER_MIXED_FLOAT_DOT_PRODUCT_FEATURES_VALVE,
          "VK_VALVE_shader_mixed_float_dot_product"),
    GROUP(matrix2, COOPERATIVE_MATRIX_2_FEATURES_NV, "VK_NV_cooperative_matrix2"),
    GROUP(decode_vector, COOPERATIVE_MATRIX_DECODE_VECTOR_FEATURES_NV,
          "VK_NV_cooperative_matrix_decode_vector"),
    GROUP(vector, COOPERATIVE_VECTOR_FEATURES_NV, "VK_NV_cooperative_vector"),
    GROUP(sm_builtins, SHADER_SM_BUILTINS_FEATURES_NV, "VK_NV_shader_sm_builtins"),
    GROUP(core_builtins, SHADER_CORE_BUILTINS_FEATURES_ARM, "VK_ARM_shader_core_builtins"),
};
// These two are listed among the features, since a shader's capability needs them.
#define BALLOT "VK_EXT_shader_subgroup_ballot"
#define VOTE "VK_EXT_shader_subgroup_vote"
static const char *const featureless[] = {
    "VK_KHR_portability_subset", // a device that offers it, as MoltenVK does, must be given it
    "VK_KHR_shader_float_controls",
    "VK_KHR_shader_non_semantic_info",
    BALLOT,
    VOTE,
};
_Static_assert(COUNT(groups) + COUNT(featureless) <= MAX_ENABLED_EXTENSIONS, "room for all");

#define LISTED(group, feature) {offsetof(Capabilities, group.feature), #feature}
#define UNLISTED(group, feature) {offsetof(Capabilities, group.feature), NULL}
static const struct {
    size_t offset;
    const char *name;
} features[] = {
    LISTED(narrow, shaderFloat16),
    LISTED(narrow, shaderInt8),
    LISTED(core.features, shaderInt16),
    LISTED(core.features, shaderInt64),
    LISTED(core.features, shaderFloat64),
    LISTED(storage16, storageBuffer16BitAccess),
    LISTED(storage8, storageBuffer8BitAccess),
    LISTED(atomic_int64, shaderBufferInt64Atomics),
    LISTED(atomic_int64, shaderSharedInt64Atomics),
    LISTED(atomic_float, shaderBufferFloat32Atomics),
    LISTED(atomic_float, shaderBufferFloat32AtomicAdd),
    LISTED(atomic_float2, shaderBufferFloat32AtomicMinMax),
    LISTED(atomic_float, shaderSharedFloat32Atomics),
    LISTED(atomic_float, shaderSharedFloat32AtomicAdd),
    LISTED(atomic_float2, shaderSharedFloat32AtomicMinMax),
    LISTED(memory_model, vulkanMemoryModel),
    LISTED(memory_model, vulkanMemoryModelDeviceScope),
    LISTED(dot_product, shaderIntegerDotProduct),
    LISTED(subgroup_types, shaderSubgroupExtendedTypes),
    LISTED(clock, shaderSubgroupClock),
    LISTED(clock, shaderDeviceClock),
    LISTED(matrix, cooperativeMatrix),
    LISTED(executables, pipelineExecutableInfo),
    LISTED(core.features, shaderImageGatherExtended),
    LISTED(core.features, shaderStorageImageExtendedFormats),
    LISTED(core.features, shaderStorageImageReadWithoutFormat),
    LISTED(core.features, shaderStorageImageWriteWithoutFormat),
    LISTED(core.features, shaderUniformBufferArrayDynamicIndexing),
    LISTED(core.features, shaderStorageBufferArrayDynamicIndexing),
    LISTED(core.features, shaderSampledImageArrayDynamicIndexing),
    LISTED(core.features, shaderStorageImageArrayDynamicIndexing),
    LISTED(storage16, uniformAndStorageBuffer16BitAccess),
    LISTED(storage16, storagePushConstant16),
    LISTED(storage8, uniformAndStorageBuffer8BitAccess),
    LISTED(storage8, storagePushConstant8),
    LISTED(atomic_float, shaderImageFloat32Atomics),
    LISTED(atomic_float, shaderImageFloat32AtomicAdd),
    LISTED(atomic_float, shaderBufferFloat64Atomics),
    LISTED(atomic_float, shaderBufferFloat64AtomicAdd),
    LISTED(atomic_float, shaderSharedFloat64Atomics),
    LISTED(atomic_float, shaderSharedFloat64AtomicAdd),
    LISTED(atomic_float2, shaderImageFloat32AtomicMinMax),
    LISTED(atomic_float2, shaderBufferFloat16Atomics),
    LISTED(atomic_float2, shaderBufferFloat16AtomicAdd),
    LISTED(atomic_float2, shaderBufferFloat16AtomicMinMax),
    LISTED(atomic_float2, shaderBufferFloat64AtomicMinMax),
    LISTED(atomic_float2, shaderSharedFloat16Atomics),
    LISTED(atomic_float2, shaderSharedFloat16AtomicAdd),
    LISTED(atomic_float2, shaderSharedFloat16AtomicMinMax),
    LISTED(atomic_float2, shaderSharedFloat64AtomicMinMax),
    LISTED(pointers, variablePointersStorageBuffer),
    LISTED(pointers, variablePointers),
    LISTED(addresses, bufferDeviceAddress),
    LISTED(indexing, runtimeDescriptorArray),
    LISTED(indexing, shaderUniformBufferArrayNonUniformIndexing),
    LISTED(indexing, shaderStorageBufferArrayNonUniformIndexing),
    LISTED(indexing, shaderSampledImageArrayNonUniformIndexing),
    LISTED(indexing, shaderStorageImageArrayNonUniformIndexing),
    LISTED(indexing, shaderUniformTexelBufferArrayDynamicIndexing),
    LISTED(indexing, shaderStorageTexelBufferArrayDynamicIndexing),
    LISTED(indexing, shaderUniformTexelBufferArrayNonUniformIndexing),
    LISTED(indexing, shaderStorageTexelBufferArrayNonUniformIndexing),
    LISTED(scalar_layout, scalarBlockLayout),
    LISTED(shared_layout, workgroupMemoryExplicitLayout),
    LISTED(shared_layout, workgroupMemoryExplicitLayout8BitAccess),
    LISTED(shared_layout, workgroupMemoryExplicitLayout16BitAccess),
    LISTED(shared_zeros, shaderZeroInitializeWorkgroupMemory),
    LISTED(rotate, shaderSubgroupRotate),
    LISTED(uniform_flow, shaderSubgroupUniformControlFlow),
    LISTED(reconvergence, shaderMaximalReconvergence),
    LISTED(expect, shaderExpectAssume),
    LISTED(float_controls, shaderFloatControls2),
    LISTED(replicated, shaderReplicatedComposites),
    LISTED(bfloat16, shaderBFloat16Type),
    LISTED(bfloat16, shaderBFloat16DotProduct),
    LISTED(bfloat16, shaderBFloat16CooperativeMatrix),
    LISTED(float8, shaderFloat8),
    LISTED(float8, shaderFloat8CooperativeMatrix),
    LISTED(microscaling, shaderFloat4),
    LISTED(microscaling, shaderFloat6),
    LISTED(microscaling, shaderFloat8UnsignedE8M0),
    LISTED(microscaling, shaderMXInt8),
    LISTED(mixed_dot, shaderMixedFloatDotProductFloat16AccFloat32),
    LISTED(mixed_dot, shaderMixedFloatDotProductFloat16AccFloat16),
    LISTED(mixed_dot, shaderMixedFloatDotProductBFloat16Acc),
    LISTED(mixed_dot, shaderMixedFloatDotProductFloat8AccFloat32),
    LISTED(matrix2, cooperativeMatrixWorkgroupScope),
    LISTED(matrix2, cooperativeMatrixFlexibleDimensions),
    LISTED(matrix2, cooperativeMatrixReductions),
    LISTED(matrix2, cooperativeMatrixConversions),
    LISTED(matrix2, cooperativeMatrixPerElementOperations),
    LISTED(matrix2, cooperativeMatrixTensorAddressing),
    LISTED(matrix2, cooperativeMatrixBlockLoads),
    LISTED(decode_vector, cooperativeMatrixDecodeVector),
    LISTED(vector, cooperativeVector),
    LISTED(vector, cooperativeVectorTraining),
    LISTED(sm_builtins, shaderSMBuiltins),
    LISTED(core_builtins, shaderCoreBuiltins),
    UNLISTED(uniform_layout, uniformBufferStandardLayout),
    UNLISTED(shared_layout, workgroupMemoryExplicitLayoutScalarBlockLayout),
    UNLISTED(rotate, shaderSubgroupRotateClustered),
    UNLISTED(subgroup_size, computeFullSubgroups), // pipelines with cooperative matrices need it
    UNLISTED(subgroup_size, subgroupSizeControl),  // shown as the device's subgroup_sizes
    UNLISTED(maintenance4, maintenance4),          // SPIR-V 1.6 sets its workgroup size this way
};

static VkBool32 *flag(const Capabilities *capabilities, size_t feature) {
    return (VkBool32 *)((uintptr_t)capabilities + features[feature].offset);
}

static void link_chain(const VkExtensionProperties *offered, uint32_t offered_count,
                       Capabilities *capabilities) {
    memset(capabilities, 0, sizeof *capabilities);
    capabilities->core.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2;
    for (size_t i = 0; i < COUNT(groups); i++) {
        const char *extension = groups[i].extension;
        if (extension && !has_extension(offered, offered_count, extension)) continue;
        if (extension) capabilities->extensions[capabilities->extension_count++] = extension;
        VkBaseOutStructure head = {groups[i].type, capabilities->core.pNext};
        void *group = (char *)capabilities + groups[i].offset;
        capabilities->core.pNext = memcpy(group, &head, sizeof head);
    }
    for (size_t i = 0; i < COUNT(featureless); i++) {
        if (!has_extension(offered, offered_count, featureless[i])) continue;
        capabilities->extensions[capabilities->extension_count++] = featureless[i];
    }
}

void capabilities_query(VkPhysicalDevice device, const VkExtensionProperties *offered,
                        uint32_t offered_count, Capabilities *capabilities) {
    Capabilities supported;
    link_chain(offered, offered_count, &supported);
    vk.GetPhysicalDeviceFeatures2(device, &supported.core);
    link_chain(offered, offered_count, capabilities);
    for (size_t i = 0; i < COUNT(features); i++) *flag(capabilities, i) = *flag(&supported, i);
}

void capabilities_print(const Capabilities *capabilities) {
    for (size_t i = 0; i < COUNT(features); i++) {
        if (!features[i].name || !*flag(capabilities, i)) continue;
        reply_next_item();
        reply_print("\"%s\"", features[i].name);
    }
    for (uint32_t i = 0; i < capabilities->extension_count; i++) {
        const char *name = capabilities->extensions[i];
        if (strcmp(name, BALLOT) && strcmp(name, VOTE)) continue;
        reply_next_item();
        reply_print("\"%s\"", name);
    }
}
