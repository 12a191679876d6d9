#include "physical.h"

#include "reply.h"
#include "result.h"

static void find_compute_queue(Physical *device) {
    VkQueueFamilyProperties families[32];
    uint32_t count = COUNT(families);
    vk.GetPhysicalDeviceQueueFamilyProperties(device->handle, &count, families);
    device->queue_family = NONE;
    for (uint32_t i = 0; i < count && device->queue_family == NONE; i++) {
        if (!(families[i].queueFlags & VK_QUEUE_COMPUTE_BIT)) continue;
        device->queue_family = i;
        device->timestamp_bits = families[i].timestampValidBits;
    }
}

static void query_properties(Physical *device, bool with_driver) {
    device->driver.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES;
    device->ids.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES;
    device->ids.pNext = with_driver ? &device->driver : NULL;
    device->subgroup.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES;
    device->subgroup.pNext = &device->ids;
    device->maintenance3.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES;
    device->maintenance3.pNext = &device->subgroup;
    VkPhysicalDeviceProperties2 head = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
        .pNext = &device->maintenance3,
    };
    vk.GetPhysicalDeviceProperties2(device->handle, &head);
}

static void query_size_control(Physical *device) {
    device->size_control.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES;
    VkPhysicalDeviceProperties2 head = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
        .pNext = &device->size_control,
    };
    vk.GetPhysicalDeviceProperties2(device->handle, &head);
}

static void query_budget(Physical *device) {
    device->budget.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT;
    VkPhysicalDeviceMemoryProperties2 head = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2,
        .pNext = &device->budget,
    };
    vk.GetPhysicalDeviceMemoryProperties2(device->handle, &head);
}

bool physical_query(VkPhysicalDevice handle, Physical *device) {
    memset(device, 0, sizeof *device);
    device->handle = handle;
    vk.GetPhysicalDeviceProperties(handle, &device->properties);
    vk.GetPhysicalDeviceMemoryProperties(handle, &device->memory);
    find_compute_queue(device);
    if (device->properties.apiVersion < VK_API_VERSION_1_1) return true;

    static VkExtensionProperties offered[2048];
    uint32_t count = COUNT(offered);
    VkResult listed = vk.EnumerateDeviceExtensionProperties(handle, NULL, &count, offered);
    if (!check(listed, "list the device's extensions")) return false;
    query_properties(device, device->properties.apiVersion >= VK_API_VERSION_1_2 ||
                                 has_extension(offered, count, "VK_KHR_driver_properties"));
    if (has_extension(offered, count, "VK_EXT_memory_budget")) query_budget(device);
    capabilities_query(handle, offered, count, &device->capabilities);
    if (device->capabilities.subgroup_size.subgroupSizeControl) query_size_control(device);
    return true;
}

uint32_t physical_subgroup_sizes(const Physical *device) {
    const VkPhysicalDeviceSubgroupSizeControlProperties *control = &device->size_control;
    if (!(control->requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT)) return 0;
    uint32_t sizes = 0;
    for (uint32_t size = 1; size && size <= control->maxSubgroupSize; size *= 2) {
        if (size >= control->minSubgroupSize) sizes |= size;
    }
    return sizes;
}

static bool is_device_local(MemoryKind kind) {
    return kind == MEMORY_DEVICE || kind == MEMORY_PRIVATE || kind == MEMORY_GENERAL;
}

// 0 for a type that cannot serve; otherwise higher is better.
static int suitability(VkMemoryPropertyFlags flags, MemoryKind kind, bool discrete) {
    bool local = flags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
    bool visible = flags & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
    bool coherent = flags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    bool cached = flags & VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
    // Any higher bit marks a special type: lazily allocated, protected, or behind a feature.
    if (flags >= VK_MEMORY_PROPERTY_LAZILY_ALLOCATED_BIT) return 0;
    if ((uint32_t)kind >= MEMORY_TYPED) return flags == (uint32_t)kind - MEMORY_TYPED;
    if (is_device_local(kind)) return local ? 1 + (discrete && !visible) : 0;
    if (!visible || !coherent) return 0;
    return kind == MEMORY_HOST ? 1 : 1 + 2 * !local + cached;
}

uint64_t physical_heap_size(const Physical *device, uint32_t type) {
    return device->memory.memoryHeaps[device->memory.memoryTypes[type].heapIndex].size;
}

uint32_t physical_memory_type(const Physical *device, MemoryKind kind, uint32_t allowed) {
    bool discrete = device->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
    uint32_t best = NONE;
    int best_score = 0;
    uint64_t best_size = 0;
    for (uint32_t i = 0; i < device->memory.memoryTypeCount; i++) {
        int score = suitability(device->memory.memoryTypes[i].propertyFlags, kind, discrete);
        // A small device-local heap is a window or a carve-out beside the real one.
        bool by_size = is_device_local(kind) || (uint32_t)kind >= MEMORY_TYPED;
        uint64_t size = by_size ? physical_heap_size(device, i) : 0;
        if (!(allowed >> i & 1) || !score || size < best_size) continue;
        if (size == best_size && score <= best_score) continue;
        best = i;
        best_score = score;
        best_size = size;
    }
    return best;
}
