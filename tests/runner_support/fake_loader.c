// A libvulkan.so.1 that passes calls on to the real one, with what lavapipe lacks added or a fault
// injected. FAKE_VULKAN picks the behaviour; REAL_VULKAN is the real loader's path.
#define VK_NO_PROTOTYPES
#include <dlfcn.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "vulkan_core.h"

#define TYPE(name) VK_STRUCTURE_TYPE_##name
#define REAL(name) ((PFN_vk##name)real_find(instance, "vk" #name))

static PFN_vkGetInstanceProcAddr real_find;
static VkInstance instance;
static const char *const added[] = {"VK_KHR_cooperative_matrix", "VK_EXT_memory_budget",
                                    "VK_KHR_pipeline_executable_properties",
                                    "VK_KHR_portability_subset"};

static bool is(const char *mode) { return !strcmp(getenv("FAKE_VULKAN"), mode); }

static void *in_chain(const void *chain, VkStructureType type) {
    VkBaseOutStructure *each = (VkBaseOutStructure *)chain;
    while (each && each->sType != type) each = each->pNext;
    return each;
}

static VkResult CreateInstance(const VkInstanceCreateInfo *info, const void *heap,
                               VkInstance *made) {
    puts("a driver's chatter");
    fflush(stdout);
    VkResult result = REAL(CreateInstance)(info, heap, made);
    instance = *made;
    return result;
}

// Lists the one device twice. Whichever is described first after a listing is the wrapper's.
static bool wrapped;

static VkResult EnumeratePhysicalDevices(VkInstance asked, uint32_t *count, VkPhysicalDevice *out) {
    VkResult result = REAL(EnumeratePhysicalDevices)(asked, count, out);
    if (out) out[1] = out[0];
    *count = 2;
    wrapped = true;
    return result;
}

static void GetPhysicalDeviceProperties(VkPhysicalDevice device, VkPhysicalDeviceProperties *out) {
    REAL(GetPhysicalDeviceProperties)(device, out);
    if (is("dozen")) strcpy(out->deviceName, wrapped ? "Microsoft Direct3D12 (GPU 9)" : "GPU 9");
    wrapped = false;
    if (is("device-1.0")) out->apiVersion = VK_API_VERSION_1_0;
    if (!is("discrete")) return;
    out->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
    strcpy(out->deviceName, "GPU\xe2\x84\xa2 \"x\\y\"\n\xf0\x9f\x98\x80\xff");
}

static void GetPhysicalDeviceProperties2(VkPhysicalDevice device,
                                         VkPhysicalDeviceProperties2 *out) {
    REAL(GetPhysicalDeviceProperties2)(device, out);
    VkPhysicalDeviceSubgroupSizeControlProperties *control =
        in_chain(out, TYPE(PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES));
    if (!control) return;
    control->minSubgroupSize = 8;
    control->maxSubgroupSize = 32;
    control->maxComputeWorkgroupSubgroups = 64;
    control->requiredSubgroupSizeStages =
        is("widths") ? VK_SHADER_STAGE_COMPUTE_BIT : VK_SHADER_STAGE_FRAGMENT_BIT;
}

static VkResult tell_width(VkDevice device, VkPipelineCache cache, uint32_t count,
                           const VkComputePipelineCreateInfo *info, const void *heap,
                           VkPipeline *made) {
    const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo *required = info->stage.pNext;
    fprintf(stderr, "width %u flags %u\n", required ? required->requiredSubgroupSize : 0,
            info->stage.flags);
    VkComputePipelineCreateInfo plain = *info;
    plain.stage.pNext = NULL;
    plain.stage.flags = 0;
    return REAL(CreateComputePipelines)(device, cache, count, &plain, heap, made);
}

static void GetPhysicalDeviceQueueFamilyProperties(VkPhysicalDevice device, uint32_t *count,
                                                   VkQueueFamilyProperties *out) {
    REAL(GetPhysicalDeviceQueueFamilyProperties)(device, count, out);
    if (out && is("no-timestamps")) out->timestampValidBits = 0;
}

// The types of a discrete GPU, ordered so that the first fit is never the best.
static void GetPhysicalDeviceMemoryProperties(VkPhysicalDevice device,
                                              VkPhysicalDeviceMemoryProperties *out) {
    enum { LOCAL = 1, HOST = 2 | 4, CACHED = 8, PROTECTED = 32 };
    REAL(GetPhysicalDeviceMemoryProperties)(device, out);
    if (is("window")) { // a small device-local heap comes first
        out->memoryTypes[1] = (VkMemoryType){out->memoryTypes[0].propertyFlags, 1};
        out->memoryHeaps[1] = out->memoryHeaps[0];
        out->memoryHeaps[0].size = 1u << 28;
        out->memoryTypeCount = out->memoryHeapCount = 2;
    }
    if (is("incoherent")) {
        out->memoryTypes[1] = (VkMemoryType){LOCAL | 2 | CACHED, 0};
        out->memoryTypeCount = 2;
    }
    if (!is("discrete")) return;
    *out = (VkPhysicalDeviceMemoryProperties){
        6,
        {{0, 0}, {LOCAL | HOST, 2}, {LOCAL | PROTECTED, 1}, {LOCAL, 1}, {HOST, 0},
         {HOST | CACHED, 0}},
        3,
        {{1u << 30, 0}, {80ull << 30, 1}, {1u << 28, 1}},
    };
}

static void GetPhysicalDeviceMemoryProperties2(VkPhysicalDevice device,
                                               VkPhysicalDeviceMemoryProperties2 *out) {
    GetPhysicalDeviceMemoryProperties(device, &out->memoryProperties);
    VkPhysicalDeviceMemoryBudgetPropertiesEXT *budget =
        in_chain(out, TYPE(PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT));
    budget->heapBudget[1] = 70ull << 30;
    budget->heapUsage[1] = 10ull << 30;
}

static void GetBufferMemoryRequirements(VkDevice device, VkBuffer buffer,
                                        VkMemoryRequirements *out) {
    REAL(GetBufferMemoryRequirements)(device, buffer, out);
    out->memoryTypeBits = 0x3F;
}

static VkResult EnumerateDeviceExtensionProperties(VkPhysicalDevice device, const char *layer,
                                                   uint32_t *count, VkExtensionProperties *out) {
    VkResult result = REAL(EnumerateDeviceExtensionProperties)(device, layer, count, out);
    for (size_t i = 0; i < 4; i++) strcpy(out[(*count)++].extensionName, added[i]);
    return result;
}

static void GetPhysicalDeviceFeatures2(VkPhysicalDevice device, VkPhysicalDeviceFeatures2 *out) {
    REAL(GetPhysicalDeviceFeatures2)(device, out);
    VkPhysicalDeviceCooperativeMatrixFeaturesKHR *matrix =
        in_chain(out, TYPE(PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR));
    VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR *executables =
        in_chain(out, TYPE(PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR));
    matrix->cooperativeMatrix = matrix->cooperativeMatrixRobustBufferAccess = VK_TRUE;
    executables->pipelineExecutableInfo = VK_TRUE;
}

static VkResult CreateDevice(VkPhysicalDevice device, const VkDeviceCreateInfo *info,
                             const void *heap, VkDevice *made) {
    const VkPhysicalDeviceFeatures2 *core = in_chain(info, TYPE(PHYSICAL_DEVICE_FEATURES_2));
    const VkPhysicalDeviceCooperativeMatrixFeaturesKHR *matrix =
        in_chain(info, TYPE(PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR));
    for (uint32_t i = 0; i < info->enabledExtensionCount; i++) {
        fprintf(stderr, "extension %s\n", info->ppEnabledExtensionNames[i]);
    }
    fprintf(stderr, "matrices %u robust %u\n", matrix->cooperativeMatrix,
            matrix->cooperativeMatrixRobustBufferAccess | core->features.robustBufferAccess);
    VkDeviceCreateInfo plain = *info;
    plain.pNext = NULL;
    plain.enabledExtensionCount = 0;
    return REAL(CreateDevice)(device, &plain, heap, made);
}

static VkResult flush(void) { return fputs("flush\n", stderr), VK_SUCCESS; }
static VkResult invalidate(void) { return fputs("invalidate\n", stderr), VK_SUCCESS; }

static VkResult AllocateMemory(VkDevice device, const VkMemoryAllocateInfo *info, const void *heap,
                               VkDeviceMemory *made) {
    fprintf(stderr, "memory type %u\n", info->memoryTypeIndex);
    VkMemoryAllocateInfo only_type = *info;
    only_type.memoryTypeIndex = 0;
    return REAL(AllocateMemory)(device, &only_type, heap, made);
}

static VkResult GetPhysicalDeviceCooperativeMatrixPropertiesKHR(
    VkPhysicalDevice device, uint32_t *count, VkCooperativeMatrixPropertiesKHR *out) {
    enum { F16 = 0, F32 = 1, S8 = 3, S32 = 5, BF16 = 1000141000, WORKGROUP = 2, SUBGROUP = 3 };
    const VkStructureType type = TYPE(COOPERATIVE_MATRIX_PROPERTIES_KHR);
    const VkCooperativeMatrixPropertiesKHR shapes[] = {
        {type, NULL, 16, 8, 32, F16, F16, F32, F32, VK_FALSE, SUBGROUP},
        {type, NULL, 16, 16, 16, BF16, BF16, F32, F32, VK_FALSE, SUBGROUP},
        {type, NULL, 64, 64, 16, F16, F16, F16, F16, VK_FALSE, WORKGROUP},
        {type, NULL, 16, 16, 32, S8, S8, S32, S32, VK_TRUE, SUBGROUP},
        {type, NULL, 16, 16, 32, S8, S8, S32, S32, VK_FALSE, SUBGROUP},
    };
    if (out && (*count != 5 || out[4].sType != type)) abort();
    if (out) memcpy(out, shapes, sizeof shapes);
    *count = 5;
    return VK_SUCCESS;
}

static VkResult CreateComputePipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                                       const VkComputePipelineCreateInfo *info, const void *heap,
                                       VkPipeline *made) {
    if (!(info->flags & VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR)) abort();
    return REAL(CreateComputePipelines)(device, cache, count, info, heap, made);
}

static VkResult GetPipelineExecutablePropertiesKHR(VkDevice device, const void *info,
                                                   uint32_t *count, void *out) {
    *count = 1;
    return VK_SUCCESS;
}

static VkResult GetPipelineExecutableStatisticsKHR(VkDevice device, const void *info,
                                                   uint32_t *count,
                                                   VkPipelineExecutableStatisticKHR *out) {
    const VkStructureType type = TYPE(PIPELINE_EXECUTABLE_STATISTIC_KHR);
    const VkPipelineExecutableStatisticKHR statistics[] = {
        {type, NULL, "Spills", "", 0, {.b32 = VK_TRUE}},
        {type, NULL, "Slack", "", 1, {.i64 = -3}},
        {type, NULL, "Register Count", "Per \"thread\"", 2, {.u64 = 1ull << 40}},
        {type, NULL, "Occupancy", "", 3, {.f64 = 0.25}},
        {type, NULL, "Cycles", "", 3, {.f64 = NAN}},
    };
    if (out && (*count != 5 || out[4].sType != type)) abort();
    if (out) memcpy(out, statistics, sizeof statistics);
    *count = 5;
    return VK_SUCCESS;
}

// As Adreno's driver does when its compiler gives up: here on a specialization constant of 64.
static VkResult give_up(VkDevice device, VkPipelineCache cache, uint32_t count,
                        const VkComputePipelineCreateInfo *info, const void *heap,
                        VkPipeline *made) {
    const VkSpecializationInfo *constants = info->stage.pSpecializationInfo;
    if (constants && *(const uint32_t *)constants->pData == 64) {
        *made = VK_NULL_HANDLE;
        return is("incomplete") ? VK_INCOMPLETE : VK_ERROR_UNKNOWN;
    }
    return REAL(CreateComputePipelines)(device, cache, count, info, heap, made);
}

static VkResult out_of_memory(void) { return VK_ERROR_OUT_OF_DEVICE_MEMORY; }
static VkResult lose_device(void) { return VK_ERROR_DEVICE_LOST; }
static VkResult hang(void) { for (;;) pause(); }

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance asked, const char *name);

static PFN_vkVoidFunction GetDeviceProcAddr(VkDevice device, const char *name) {
    return vkGetInstanceProcAddr(instance, name);
}

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance asked, const char *name) {
    if (!real_find) {
        real_find = dlsym(dlopen(getenv("REAL_VULKAN"), RTLD_NOW), "vkGetInstanceProcAddr");
    }
#define REPLACE(function, with) if (!strcmp(name, "vk" #function)) return (PFN_vkVoidFunction)with
#define WRAP(function) REPLACE(function, function)
    if (is(name)) return (PFN_vkVoidFunction)out_of_memory;
    if (is("loader-1.0")) REPLACE(EnumerateInstanceVersion, NULL);
    if (is("incomplete") || is("uncompiled")) REPLACE(CreateComputePipelines, give_up);
    if (is("lost")) REPLACE(QueueSubmit, lose_device);
    if (is("hang")) REPLACE(WaitForFences, hang);
    if (is("widths") || is("fragment-widths")) WRAP(GetPhysicalDeviceProperties2);
    if (is("widths")) REPLACE(CreateComputePipelines, tell_width);
    WRAP(CreateInstance);
    WRAP(GetDeviceProcAddr);
    WRAP(GetPhysicalDeviceProperties);
    WRAP(GetPhysicalDeviceQueueFamilyProperties);
    if (is("dozen")) WRAP(EnumeratePhysicalDevices);
    if (is("incoherent")) REPLACE(FlushMappedMemoryRanges, flush);
    if (is("incoherent")) REPLACE(InvalidateMappedMemoryRanges, invalidate);
    if (is("discrete") || is("window") || is("incoherent")) {
        WRAP(GetPhysicalDeviceMemoryProperties);
        WRAP(GetBufferMemoryRequirements);
        WRAP(AllocateMemory);
    }
    if (is("discrete")) {
        WRAP(GetPhysicalDeviceMemoryProperties2);
        WRAP(EnumerateDeviceExtensionProperties);
        WRAP(GetPhysicalDeviceFeatures2);
        WRAP(CreateDevice);
        WRAP(GetPhysicalDeviceCooperativeMatrixPropertiesKHR);
        WRAP(CreateComputePipelines);
        WRAP(GetPipelineExecutablePropertiesKHR);
        WRAP(GetPipelineExecutableStatisticsKHR);
    }
    return real_find(asked, name);
}
