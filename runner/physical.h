// What the driver says about one device.
#pragma once
#include "capabilities.h"

#define NONE UINT32_MAX

// In the order of the protocol's names for them.
typedef enum {
    MEMORY_DEVICE, MEMORY_PRIVATE, MEMORY_HOST, MEMORY_STAGING, MEMORY_GENERAL
} MemoryKind;

// What Vulkan 1.0 cannot report stays zero on such a device.
typedef struct {
    VkPhysicalDevice handle;
    VkPhysicalDeviceProperties properties;
    VkPhysicalDeviceIDProperties ids;
    VkPhysicalDeviceSubgroupProperties subgroup;
    VkPhysicalDeviceSubgroupSizeControlProperties size_control;
    VkPhysicalDeviceMaintenance3Properties maintenance3;
    VkPhysicalDeviceDriverProperties driver;
    VkPhysicalDeviceMemoryProperties memory;
    VkPhysicalDeviceMemoryBudgetPropertiesEXT budget;
    Capabilities capabilities;
    uint32_t queue_family; // the first that computes, or NONE
    uint32_t timestamp_bits;
} Physical;

bool physical_query(VkPhysicalDevice handle, Physical *device);
// The subgroup sizes that a compute pipeline can require: powers of two, so each is its own bit.
uint32_t physical_subgroup_sizes(const Physical *device);
uint64_t physical_heap_size(const Physical *device, uint32_t type);
// Device-local, host-visible, coherent and cached. MEMORY_TYPED plus some of them is a MemoryKind
// too: a type with exactly those, in the largest heap that has one.
enum { ORDINARY_MEMORY_FLAGS = 15, MEMORY_TYPED = 16 };
// The best memory type among the `allowed` bits, or NONE.
uint32_t physical_memory_type(const Physical *device, MemoryKind kind, uint32_t allowed);
