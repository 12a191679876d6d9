// Optional features: one table says what is queried, listed and enabled, so the three agree.
#pragma once
#include "loader.h"

enum { MAX_ENABLED_EXTENSIONS = 16 };

// Points into itself, so it must stay where it was filled.
typedef struct {
    VkPhysicalDeviceFeatures2 core; // the head of the chain
    VkPhysicalDevice16BitStorageFeatures storage16;
    VkPhysicalDevice8BitStorageFeatures storage8;
    VkPhysicalDeviceShaderFloat16Int8Features narrow;
    VkPhysicalDeviceShaderAtomicInt64Features atomic_int64;
    VkPhysicalDeviceShaderAtomicFloatFeaturesEXT atomic_float;
    VkPhysicalDeviceShaderAtomicFloat2FeaturesEXT atomic_float2;
    VkPhysicalDeviceVulkanMemoryModelFeatures memory_model;
    VkPhysicalDeviceShaderIntegerDotProductFeatures dot_product;
    VkPhysicalDeviceShaderSubgroupExtendedTypesFeatures subgroup_types;
    VkPhysicalDeviceSubgroupSizeControlFeatures subgroup_size;
    VkPhysicalDeviceShaderClockFeaturesKHR clock;
    VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrix;
    VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR executables;
    VkPhysicalDeviceMaintenance4Features maintenance4;
    const char *extensions[MAX_ENABLED_EXTENSIONS];
    uint32_t extension_count;
} Capabilities;

// Leaves the chain and extensions to create the device with; features outside the table are off.
void capabilities_query(VkPhysicalDevice device, const VkExtensionProperties *offered,
                        uint32_t offered_count, Capabilities *capabilities);
// Appends the features' names to a JSON list.
void capabilities_print(const Capabilities *capabilities);
