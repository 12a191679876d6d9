// What the driver's compiler says about a pipeline: registers, spills, and its machine code.
#include "objects.h"
#include "reply.h"
#include "result.h"
#include "steps.h"

enum { MAX_EXECUTABLES = 16, MAX_STATISTICS = 256, MAX_REPRESENTATIONS = 16 };
enum { MAX_LISTING_BYTES = 2 << 20 };

// Capturing machine code slows a compiler and may bypass its cache, so only those drivers are asked
// whose listings vkbench/kernels/listings.py can read.
static bool lists_machine_code(void) {
    VkDriverId driver = gpu.physical.driver.driverID;
    return driver == VK_DRIVER_ID_MESA_RADV || driver == VK_DRIVER_ID_INTEL_OPEN_SOURCE_MESA ||
           driver == VK_DRIVER_ID_MESA_TURNIP || driver == VK_DRIVER_ID_MESA_PANVK;
}

VkPipelineCreateFlags statistics_capture_flags(void) {
    VkPipelineCreateFlags flags = VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR;
    if (lists_machine_code()) flags |= VK_PIPELINE_CREATE_CAPTURE_INTERNAL_REPRESENTATIONS_BIT_KHR;
    return flags;
}

static bool is_assembly(const char *name) {
    size_t length = strlen(name), suffix = strlen("Assembly");
    return length >= suffix && !strcmp(name + length - suffix, "Assembly");
}

// A listing too long for a reply is left out: part of one would mislead.
static bool print_machine_code(const VkPipelineExecutableInfoKHR *info, uint32_t subgroup_size) {
    static VkPipelineExecutableInternalRepresentationKHR forms[MAX_REPRESENTATIONS];
    static char text[MAX_LISTING_BYTES];
    const char *action = "read the compiler's machine code";
    PFN_vkGetPipelineExecutableInternalRepresentationsKHR get =
        (PFN_vkGetPipelineExecutableInternalRepresentationsKHR)vk.GetDeviceProcAddr(
            gpu.device, "vkGetPipelineExecutableInternalRepresentationsKHR");
    uint32_t count = MAX_REPRESENTATIONS;
    memset(forms, 0, sizeof forms);
    for (uint32_t i = 0; i < count; i++) {
        forms[i].sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INTERNAL_REPRESENTATION_KHR;
    }
    if (!get) return true;
    if (!check(get(gpu.device, info, &count, forms), action)) return false;
    for (VkPipelineExecutableInternalRepresentationKHR *form = forms; form < forms + count; form++) {
        if (!is_assembly(form->name) || form->dataSize >= sizeof text) continue;
        memset(text, 0, form->dataSize + 1);
        form->pData = text;
        if (!check(get(gpu.device, info, &count, forms), action)) return false;
        reply_next_item();
        reply_print("{\"name\":");
        reply_string(form->name, sizeof form->name);
        reply_print(",\"subgroup_size\":%u,\"text\":", subgroup_size);
        reply_string(text, sizeof text);
        reply_print("}");
        break;
    }
    return true;
}

static void print_value(const VkPipelineExecutableStatisticKHR *statistic) {
    VkPipelineExecutableStatisticValueKHR value = statistic->value;
    switch (statistic->format) {
    case VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_BOOL32_KHR:
        reply_print("%d", value.b32 != 0);
        break;
    case VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_INT64_KHR:
        reply_print("%lld", (long long)value.i64);
        break;
    case VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_UINT64_KHR:
        reply_print("%llu", (ull)value.u64);
        break;
    default: reply_print("%.17g", value.f64);
    }
}

static bool print_executable(VkPipeline pipeline, uint32_t index, uint32_t subgroup_size) {
    static VkPipelineExecutableStatisticKHR statistics[MAX_STATISTICS];
    VkPipelineExecutableInfoKHR info = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR,
        .pipeline = pipeline,
        .executableIndex = index,
    };
    const char *action = "read the compiler's statistics";
    uint32_t count = 0;
    if (!check(vk.GetPipelineExecutableStatisticsKHR(gpu.device, &info, &count, NULL), action)) {
        return false;
    }
    count = MIN(count, MAX_STATISTICS);
    // Zeroed, since a driver may write only the low half of a value.
    memset(statistics, 0, count * sizeof *statistics);
    for (uint32_t i = 0; i < count; i++) {
        statistics[i].sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR;
    }
    VkResult result = vk.GetPipelineExecutableStatisticsKHR(gpu.device, &info, &count, statistics);
    if (!check(result, action)) return false;
    for (const VkPipelineExecutableStatisticKHR *each = statistics; count--; each++) {
        bool is_real = each->format >= VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_FLOAT64_KHR;
        if (is_real && !__builtin_isfinite(each->value.f64)) continue; // JSON cannot hold it
        reply_next_item();
        reply_print("{\"name\":");
        reply_string(each->name, sizeof each->name);
        reply_print(",\"description\":");
        reply_string(each->description, sizeof each->description);
        reply_print(",\"value\":");
        print_value(each);
        reply_print("}");
    }
    return !lists_machine_code() || print_machine_code(&info, subgroup_size);
}

bool step_statistics(char **words) {
    const Pipeline *pipeline = compiled_pipeline(words[0]);
    if (!pipeline) return false;
    VkPipelineInfoKHR info = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_INFO_KHR,
        .pipeline = pipeline->handle,
    };
    static VkPipelineExecutablePropertiesKHR executables[MAX_EXECUTABLES];
    const char *action = "list the pipeline's executables";
    uint32_t count = 0;
    if (gpu.physical.capabilities.executables.pipelineExecutableInfo &&
        !check(vk.GetPipelineExecutablePropertiesKHR(gpu.device, &info, &count, NULL), action)) {
        return false;
    }
    count = MIN(count, MAX_EXECUTABLES);
    memset(executables, 0, sizeof executables);
    for (uint32_t index = 0; index < count; index++) {
        executables[index].sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_PROPERTIES_KHR;
    }
    if (count && lists_machine_code() &&
        !check(vk.GetPipelineExecutablePropertiesKHR(gpu.device, &info, &count, executables),
               action)) {
        return false;
    }
    reply_print(" [");
    for (uint32_t index = 0; index < count; index++) {
        if (!print_executable(info.pipeline, index, executables[index].subgroupSize)) return false;
    }
    reply_print("]");
    return true;
}
