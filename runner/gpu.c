// Opens and closes the device.
#include "gpu.h"

#include "objects.h"
#include "parse.h"
#include "reply.h"
#include "result.h"
#include "steps.h"

struct Gpu gpu;

static bool create_device(void) {
    const Capabilities *capabilities = &gpu.physical.capabilities;
    float priority = 1;
    VkDeviceQueueCreateInfo queue = {
        .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
        .queueFamilyIndex = gpu.physical.queue_family,
        .queueCount = 1,
        .pQueuePriorities = &priority,
    };
    VkDeviceCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
        .pNext = &capabilities->core,
        .queueCreateInfoCount = 1,
        .pQueueCreateInfos = &queue,
        .enabledExtensionCount = capabilities->extension_count,
        .ppEnabledExtensionNames = capabilities->extensions,
    };
    VkDevice device;
    if (!check(vk.CreateDevice(gpu.physical.handle, &info, NULL, &device), "open the device")) {
        return false;
    }
    if (!loader_load_device(device, capabilities->executables.pipelineExecutableInfo)) {
        vk.DestroyDevice(device, NULL);
        return false;
    }
    gpu.device = device;
    vk.GetDeviceQueue(device, gpu.physical.queue_family, 0, &gpu.queue);
    return true;
}

static bool create_command_buffer(void) {
    VkCommandPoolCreateInfo pool = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
        .flags = VK_COMMAND_POOL_CREATE_TRANSIENT_BIT,
        .queueFamilyIndex = gpu.physical.queue_family,
    };
    if (!CREATED(vk.CreateCommandPool(gpu.device, &pool, NULL, &gpu.command_pool),
                 gpu.command_pool, "create a command pool")) {
        return false;
    }
    VkCommandBufferAllocateInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
        .commandPool = gpu.command_pool,
        .level = VK_COMMAND_BUFFER_LEVEL_PRIMARY,
        .commandBufferCount = 1,
    };
    return check(vk.AllocateCommandBuffers(gpu.device, &info, &gpu.commands), "allocate commands");
}

static bool create_fence_and_timestamps(void) {
    VkFenceCreateInfo fence = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    VkQueryPoolCreateInfo pool = {
        .sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
        .queryType = VK_QUERY_TYPE_TIMESTAMP,
        .queryCount = 2 * MAX_TIMED,
    };
    return CREATED(vk.CreateFence(gpu.device, &fence, NULL, &gpu.fence), gpu.fence,
                   "create a fence") &&
           (!gpu.physical.timestamp_bits ||
            CREATED(vk.CreateQueryPool(gpu.device, &pool, NULL, &gpu.timestamps), gpu.timestamps,
                    "create a query pool"));
}

bool step_open(char **words) {
    VkPhysicalDevice handles[MAX_DEVICES];
    uint32_t index, count;
    if (!parse_u32(words[0], "the device's index", 0, UINT32_MAX, &index)) return false;
    if (gpu.device) return fail("usage", "a device is already open");
    if (!loader_list_devices(handles, &count)) return false;
    if (index >= count) return fail("usage", "there is no device %u among %u", index, count);
    if (!physical_query(handles[index], &gpu.physical)) return false;
    if (gpu.physical.properties.apiVersion < VK_API_VERSION_1_1) {
        return fail("unsupported", "this device's driver has only Vulkan 1.0, and vkbench needs "
                                   "1.1; update the system or its GPU driver");
    }
    if (gpu.physical.queue_family == NONE) {
        return fail("unsupported", "this device has no compute queue");
    }
    if (create_device() && create_command_buffer() && create_fence_and_timestamps()) return true;
    gpu_close();
    return false;
}

void gpu_close(void) {
    if (gpu.device) {
        // Any other work has been waited for, and under RADV_FORCE_FAMILY a wait crashes RADV.
        // Whatever it answers, all that is left is to destroy.
        if (gpu.lost) (void)vk.DeviceWaitIdle(gpu.device);
        objects_destroy_all();
        transfer_release_staging();
        vk.DestroyQueryPool(gpu.device, gpu.timestamps, NULL);
        vk.DestroyDescriptorPool(gpu.device, gpu.descriptors, NULL);
        vk.DestroyFence(gpu.device, gpu.fence, NULL);
        vk.DestroyCommandPool(gpu.device, gpu.command_pool, NULL);
        vk.DestroyDevice(gpu.device, NULL);
    }
    memset(&gpu, 0, sizeof gpu);
}
