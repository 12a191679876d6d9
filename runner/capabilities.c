#include "capabilities.h"

#include "reply.h"

#define GROUP(member, type, extension)                                                             \
    {offsetof(Capabilities, member), VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##type, extension}
// Each extension depends on Vulkan 1.1 alone, but atomic_float2, which implies atomic_float.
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
};
_Static_assert(COUNT(groups) < MAX_ENABLED_EXTENSIONS, "room for these and portability_subset");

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
    // A device that offers this one, as MoltenVK does, must be opened with it.
    const char *subset = "VK_KHR_portability_subset";
    if (has_extension(offered, offered_count, subset)) {
        capabilities->extensions[capabilities->extension_count++] = subset;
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
}
