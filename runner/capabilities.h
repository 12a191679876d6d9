// Optional features: one table says what is queried, listed and enabled, so the three agree.
#pragma once
#include "loader.h"

enum { MAX_ENABLED_EXTENSIONS = 64 };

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
    VkPhysicalDeviceVariablePointersFeatures pointers;
    VkPhysicalDeviceBufferDeviceAddressFeatures addresses;
    VkPhysicalDeviceDescriptorIndexingFeatures indexing;
    VkPhysicalDeviceScalarBlockLayoutFeatures scalar_layout;
    VkPhysicalDeviceUniformBufferStandardLayoutFeatures uniform_layout;
    VkPhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR shared_layout;
    VkPhysicalDeviceZeroInitializeWorkgroupMemoryFeatures shared_zeros;
    VkPhysicalDeviceShaderSubgroupRotateFeatures rotate;
    VkPhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR uniform_flow;
    VkPhysicalDeviceShaderMaximalReconvergenceFeaturesKHR reconvergence;
    VkPhysicalDeviceShaderExpectAssumeFeatures expect;
    VkPhysicalDeviceShaderFloatControls2Features float_controls;
    VkPhysicalDeviceShaderReplicatedCompositesFeaturesEXT replicated;
    VkPhysicalDeviceShaderBfloat16FeaturesKHR bfloat16;
    VkPhysicalDeviceShaderFloat8FeaturesEXT float8;
    VkPhysicalDeviceShaderOCPMicroscalingTypesFeaturesEXT microscaling;
    VkPhysicalDeviceShaderMixedFloatDotProductFeaturesVALVE mixed_dot;
    VkPhysicalDeviceCooperativeMatrix2FeaturesNV matrix2;
    VkPhysicalDeviceCooperativeMatrixDecodeVectorFeaturesNV decode_vector;
    VkPhysicalDeviceCooperativeVectorFeaturesNV vector;
    VkPhysicalDeviceShaderSMBuiltinsFeaturesNV sm_builtins;
    VkPhysicalDeviceShaderCoreBuiltinsFeaturesARM core_builtins;
    const char *extensions[MAX_ENABLED_EXTENSIONS];
    uint32_t extension_count;
} Capabilities;

// Leaves the chain and extensions to create the device with; features outside the table are off.
void capabilities_query(VkPhysicalDevice device, const VkExtensionProperties *offered,
                        uint32_t offered_count, Capabilities *capabilities);
// Appends the features' names to a JSON list.
void capabilities_print(const Capabilities *capabilities);
