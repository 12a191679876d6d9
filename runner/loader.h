// Vulkan's entry points, found at run time, and the instance.
#pragma once
#define VK_NO_PROTOTYPES
#include "libc.h"
#include "vulkan_core.h"

#define INSTANCE_FUNCTIONS(X)                                                                      \
    X(DestroyInstance) X(EnumeratePhysicalDevices) X(EnumerateDeviceExtensionProperties)           \
    X(GetPhysicalDeviceProperties) X(GetPhysicalDeviceProperties2) X(GetPhysicalDeviceFeatures2)   \
    X(GetPhysicalDeviceMemoryProperties) X(GetPhysicalDeviceMemoryProperties2)                     \
    X(GetPhysicalDeviceQueueFamilyProperties) X(GetPhysicalDeviceFormatProperties)                 \
    X(GetPhysicalDeviceImageFormatProperties) X(CreateDevice) X(DestroyDevice) X(GetDeviceProcAddr)

#define DEVICE_FUNCTIONS(X)                                                                        \
    X(GetDeviceQueue) X(QueueSubmit) X(DeviceWaitIdle) X(CreateFence) X(DestroyFence)              \
    X(ResetFences) X(WaitForFences) X(CreateQueryPool) X(DestroyQueryPool) X(GetQueryPoolResults)  \
    X(CreateCommandPool) X(DestroyCommandPool) X(ResetCommandPool) X(AllocateCommandBuffers)       \
    X(BeginCommandBuffer) X(EndCommandBuffer) X(AllocateMemory) X(FreeMemory) X(MapMemory)         \
    X(FlushMappedMemoryRanges) X(InvalidateMappedMemoryRanges)                                     \
    X(CreateBuffer) X(DestroyBuffer) X(GetBufferMemoryRequirements) X(BindBufferMemory)            \
    X(CreateImage) X(DestroyImage) X(GetImageMemoryRequirements) X(BindImageMemory)                \
    X(CreateImageView) X(DestroyImageView) X(CreateSampler) X(DestroySampler)                      \
    X(CreateShaderModule) X(DestroyShaderModule) X(CreateComputePipelines) X(DestroyPipeline)      \
    X(CreatePipelineLayout) X(DestroyPipelineLayout) X(CreateDescriptorSetLayout)                  \
    X(DestroyDescriptorSetLayout) X(CreateDescriptorPool) X(DestroyDescriptorPool)                 \
    X(AllocateDescriptorSets) X(UpdateDescriptorSets) X(CmdPipelineBarrier) X(CmdResetQueryPool)   \
    X(CmdWriteTimestamp) X(CmdBindPipeline) X(CmdBindDescriptorSets) X(CmdPushConstants)           \
    X(CmdDispatch) X(CmdCopyBuffer) X(CmdFillBuffer) X(CmdCopyBufferToImage) X(ResetDescriptorPool) \
    X(CmdCopyImageToBuffer) X(CreateBufferView) X(DestroyBufferView)

// Loaded only on a device that has the extension.
#define STATISTICS_FUNCTIONS(X)                                                                    \
    X(GetPipelineExecutablePropertiesKHR) X(GetPipelineExecutableStatisticsKHR)

#define DECLARE(name) PFN_vk##name name;
extern struct Vulkan {
    INSTANCE_FUNCTIONS(DECLARE)
    DEVICE_FUNCTIONS(DECLARE)
    STATISTICS_FUNCTIONS(DECLARE)
    DECLARE(GetPhysicalDeviceCooperativeMatrixPropertiesKHR) // may be NULL
    DECLARE(GetBufferDeviceAddressKHR)                       // may be NULL
} vk;
#undef DECLARE

// The runner needs 1.1. Declaring 1.3 lets a device that has it take users' newer SPIR-V.
#define HIGHEST_API_VERSION VK_API_VERSION_1_3
enum { MAX_DEVICES = 64 };

// Opens the loader if need be. With a loader but no driver, the list is empty.
bool loader_list_devices(VkPhysicalDevice devices[MAX_DEVICES], uint32_t *count);
bool loader_load_device(VkDevice device, bool with_statistics);
void loader_close(void);
bool has_extension(const VkExtensionProperties *extensions, uint32_t count, const char *name);
