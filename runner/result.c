#include "result.h"

#include "gpu.h"
#include "reply.h"

#define FAILURE(kind, result) {result, kind, #result}
static const struct {
    VkResult result;
    const char *kind, *name;
} failures[] = {
    FAILURE("memory", VK_ERROR_OUT_OF_HOST_MEMORY),
    FAILURE("memory", VK_ERROR_OUT_OF_DEVICE_MEMORY),
    FAILURE("memory", VK_ERROR_MEMORY_MAP_FAILED),
    FAILURE("memory", VK_ERROR_TOO_MANY_OBJECTS),
    FAILURE("memory", VK_ERROR_OUT_OF_POOL_MEMORY),
    FAILURE("lost", VK_ERROR_DEVICE_LOST),
    FAILURE("unsupported", VK_ERROR_EXTENSION_NOT_PRESENT),
    FAILURE("unsupported", VK_ERROR_FEATURE_NOT_PRESENT),
    FAILURE("unsupported", VK_ERROR_FORMAT_NOT_SUPPORTED),
    FAILURE("loader", VK_ERROR_LAYER_NOT_PRESENT),
    FAILURE("vulkan", VK_ERROR_INITIALIZATION_FAILED),
    FAILURE("vulkan", VK_ERROR_UNKNOWN),
    FAILURE("vulkan", VK_INCOMPLETE),
};

bool check(VkResult result, const char *action) {
    if (result == VK_SUCCESS || result == VK_INCOMPLETE) return true; // a list cut at our capacity
    if (result == VK_ERROR_DEVICE_LOST) gpu.lost = true;
    for (size_t i = 0; i < COUNT(failures); i++) {
        if (failures[i].result == result) {
            return fail(failures[i].kind, "could not %s: %s", action, failures[i].name);
        }
    }
    return fail("vulkan", "could not %s: VkResult %d", action, (int)result);
}

bool refuse(VkResult result, const char *what) {
    for (size_t i = 0; i < COUNT(failures); i++) {
        if (failures[i].result == result) return fail("refused", "%s: %s", what, failures[i].name);
    }
    return fail("refused", "%s: VkResult %d", what, (int)result);
}
