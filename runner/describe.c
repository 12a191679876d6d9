// The `devices` step: each device as the JSON that vkbench/model/device.py reads.
#include "physical.h"
#include "reply.h"
#include "result.h"
#include "steps.h"

static void print_text(const char *key, const char *text, size_t capacity) {
    reply_print(",\"%s\":", key);
    reply_string(text, capacity);
}

static void print_number(const char *key, uint64_t value) {
    reply_print(",\"%s\":%llu", key, (ull)value);
}

static void print_triple(const char *key, const uint32_t values[3]) {
    reply_print(",\"%s\":[%u,%u,%u]", key, values[0], values[1], values[2]);
}

static void print_uuid(const char *key, const uint8_t uuid[VK_UUID_SIZE]) {
    reply_print(",\"%s\":\"", key);
    for (size_t i = 0; i < VK_UUID_SIZE; i++) reply_print("%02x", uuid[i]);
    reply_print("\"");
}

static void print_identity(const Physical *device) {
    static const char *const kinds[] = {"other", "integrated", "discrete", "virtual", "cpu"};
    const VkPhysicalDeviceProperties *properties = &device->properties;
    uint32_t kind = (uint32_t)properties->deviceType, version = properties->apiVersion;
    print_text("name", properties->deviceName, sizeof properties->deviceName);
    reply_print(",\"kind\":\"%s\"", kinds[kind < COUNT(kinds) ? kind : 0]);
    print_number("vendor_id", properties->vendorID);
    print_number("device_id", properties->deviceID);
    print_uuid("uuid", device->ids.deviceUUID);
    reply_print(",\"api_version\":\"%u.%u.%u\"", VK_API_VERSION_MAJOR(version),
                VK_API_VERSION_MINOR(version), VK_API_VERSION_PATCH(version));
    print_number("driver_version", properties->driverVersion);
    print_text("driver_name", device->driver.driverName, sizeof device->driver.driverName);
    print_text("driver_info", device->driver.driverInfo, sizeof device->driver.driverInfo);
    print_uuid("driver_uuid", properties->pipelineCacheUUID);
}

static void print_limits(const Physical *device) {
    const VkPhysicalDeviceLimits *limits = &device->properties.limits;
    print_number("subgroup_size", device->subgroup.subgroupSize);
    print_number("max_workgroup_size",
                 MIN(limits->maxComputeWorkGroupInvocations, limits->maxComputeWorkGroupSize[0]));
    print_number("max_workgroup_invocations", limits->maxComputeWorkGroupInvocations);
    print_triple("max_workgroup_dimensions", limits->maxComputeWorkGroupSize);
    print_triple("max_workgroup_count", limits->maxComputeWorkGroupCount);
    print_number("max_shared_bytes", limits->maxComputeSharedMemorySize);
    print_number("max_uniform_bytes", limits->maxUniformBufferRange);
    print_number("max_storage_bytes", limits->maxStorageBufferRange);
    print_number("max_allocation_bytes", device->maintenance3.maxMemoryAllocationSize);
    print_number("max_push_bytes", limits->maxPushConstantsSize);
    print_number("max_image_size", limits->maxImageDimension2D);
    // A tick of no length measures nothing, so such a queue counts as having no timestamps.
    bool ticks = limits->timestampPeriod > 0 && __builtin_isfinite(limits->timestampPeriod);
    reply_print(",\"timestamp_period_ns\":%.9e", ticks ? (double)limits->timestampPeriod : 1.0);
    print_number("timestamp_bits", ticks ? device->timestamp_bits : 0);
}

static void print_subgroup_sizes(const Physical *device) {
    reply_print(",\"subgroup_sizes\":[");
    for (uint32_t left = physical_subgroup_sizes(device); left; left &= left - 1) {
        reply_next_item();
        reply_print("%u", left & ~(left - 1));
    }
    reply_print("]");
    print_number("max_workgroup_subgroups", device->size_control.maxComputeWorkgroupSubgroups);
}

static uint64_t first_local_heap_size(const Physical *device) {
    for (uint32_t type = 0; type < device->memory.memoryTypeCount; type++) {
        if (device->memory.memoryTypes[type].propertyFlags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT) {
            return physical_heap_size(device, type);
        }
    }
    return 0;
}

static void print_heap(const Physical *device) {
    uint32_t type = physical_memory_type(device, MEMORY_DEVICE, UINT32_MAX);
    uint32_t heap = type == NONE ? 0 : device->memory.memoryTypes[type].heapIndex;
    uint64_t budget = device->budget.heapBudget[heap], usage = device->budget.heapUsage[heap];
    print_number("heap_bytes", device->memory.memoryHeaps[heap].size);
    // 0 means unknown, so a heap that is full reports one byte.
    print_number("heap_free_bytes", budget > usage ? budget - usage : budget != 0);
    print_number("first_heap_bytes", first_local_heap_size(device));
}

static void print_memory_types(const Physical *device) {
    reply_print(",\"memory_types\":[");
    for (uint32_t type = 0; type < device->memory.memoryTypeCount; type++) {
        reply_next_item();
        reply_print("{\"flags\":%u", device->memory.memoryTypes[type].propertyFlags);
        print_number("heap_bytes", physical_heap_size(device, type));
        reply_print("}");
    }
    reply_print("]");
}

static void print_features(const Physical *device) {
    static const struct {
        VkSubgroupFeatureFlags bit;
        const char *name;
    } operations[] = {
        {VK_SUBGROUP_FEATURE_BASIC_BIT, "subgroupBasic"},
        {VK_SUBGROUP_FEATURE_VOTE_BIT, "subgroupVote"},
        {VK_SUBGROUP_FEATURE_BALLOT_BIT, "subgroupBallot"},
        {VK_SUBGROUP_FEATURE_SHUFFLE_BIT, "subgroupShuffle"},
        {VK_SUBGROUP_FEATURE_ARITHMETIC_BIT, "subgroupArithmetic"},
        {VK_SUBGROUP_FEATURE_SHUFFLE_RELATIVE_BIT, "subgroupShuffleRelative"},
        {VK_SUBGROUP_FEATURE_CLUSTERED_BIT, "subgroupClustered"},
        {VK_SUBGROUP_FEATURE_QUAD_BIT, "subgroupQuad"},
    };
    bool in_compute = device->subgroup.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT;
    reply_print(",\"features\":[");
    capabilities_print(&device->capabilities);
    for (size_t i = 0; in_compute && i < COUNT(operations); i++) {
        if (!(device->subgroup.supportedOperations & operations[i].bit)) continue;
        reply_next_item();
        reply_print("\"%s\"", operations[i].name);
    }
    reply_print("]");
}

// NULL for a type that vkbench has no name for.
static const char *component_name(VkComponentTypeKHR type) {
    if (type == VK_COMPONENT_TYPE_BFLOAT16_KHR) return "bf16";
    if (type == VK_COMPONENT_TYPE_FLOAT8_E4M3_EXT) return "e4m3";
    if (type == VK_COMPONENT_TYPE_FLOAT8_E5M2_EXT) return "e5m2";
    static const char *const names[] = {"f16", "f32", "f64", "s8",  "s16", "s32",
                                        "s64", "u8",  "u16", "u32", "u64"};
    return (uint32_t)type < COUNT(names) ? names[type] : NULL;
}

static bool print_matrix_shapes(const Physical *device) {
    static VkCooperativeMatrixPropertiesKHR shapes[1024];
    uint32_t count = 0;
    if (device->capabilities.matrix.cooperativeMatrix &&
        vk.GetPhysicalDeviceCooperativeMatrixPropertiesKHR) {
        for (; count < COUNT(shapes); count++) {
            shapes[count].sType = VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR;
        }
        PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR list =
            vk.GetPhysicalDeviceCooperativeMatrixPropertiesKHR;
        const char *action = "list matrix shapes";
        if (!check(list(device->handle, &count, NULL), action)) return false;
        count = MIN(count, (uint32_t)COUNT(shapes));
        if (!check(list(device->handle, &count, shapes), action)) return false;
    }
    reply_print(",\"matrix_shapes\":[");
    for (const VkCooperativeMatrixPropertiesKHR *shape = shapes; shape < shapes + count; shape++) {
        const char *a = component_name(shape->AType), *b = component_name(shape->BType);
        const char *c = component_name(shape->CType), *result = component_name(shape->ResultType);
        if (shape->scope != VK_SCOPE_SUBGROUP_KHR || shape->saturatingAccumulation) continue;
        if (!a || !b || !c || !result) continue;
        reply_next_item();
        reply_print("{\"m\":%u,\"n\":%u,\"k\":%u,", shape->MSize, shape->NSize, shape->KSize);
        reply_print("\"a\":\"%s\",\"b\":\"%s\",\"c\":\"%s\",\"result\":\"%s\"}", a, b, c, result);
    }
    reply_print("]");
    return true;
}

bool step_devices(char **words) {
    (void)words;
    VkPhysicalDevice handles[MAX_DEVICES];
    uint32_t count;
    if (!loader_list_devices(handles, &count)) return false;
    reply_print(" [");
    for (uint32_t index = 0; index < count; index++) {
        Physical device;
        if (!physical_query(handles[index], &device)) return false;
        reply_next_item();
        reply_print("{\"index\":%u", index);
        print_identity(&device);
        print_limits(&device);
        print_subgroup_sizes(&device);
        print_heap(&device);
        print_memory_types(&device);
        print_features(&device);
        if (!print_matrix_shapes(&device)) return false;
        reply_print("}");
    }
    reply_print("]");
    return true;
}
