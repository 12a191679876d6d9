#include "loader.h"

#include "platform.h"
#include "reply.h"
#include "result.h"

struct Vulkan vk;
static PFN_vkGetInstanceProcAddr find;
static VkInstance instance;

#define FIND_GLOBAL(name) PFN_vk##name name = (PFN_vk##name)find(NULL, "vk" #name)

bool has_extension(const VkExtensionProperties *extensions, uint32_t count, const char *name) {
    for (uint32_t i = 0; i < count; i++) {
        if (!strcmp(extensions[i].extensionName, name)) return true;
    }
    return false;
}

static bool offers_instance_extension(const char *name, bool *offered) {
    static VkExtensionProperties extensions[256];
    uint32_t count = COUNT(extensions);
    FIND_GLOBAL(EnumerateInstanceExtensionProperties);
    if (!EnumerateInstanceExtensionProperties) return fail("loader", "the Vulkan loader is broken");
    if (!check(EnumerateInstanceExtensionProperties(NULL, &count, extensions), "list extensions")) {
        return false;
    }
    *offered = has_extension(extensions, count, name);
    return true;
}

static bool load_instance_functions(void) {
#define LOAD(name)                                                                                 \
    vk.name = (PFN_vk##name)find(instance, "vk" #name);                                            \
    if (!vk.name) return fail("loader", "the Vulkan loader lacks vk" #name);
    INSTANCE_FUNCTIONS(LOAD)
#undef LOAD
    vk.GetPhysicalDeviceCooperativeMatrixPropertiesKHR =
        (PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR)find(
            instance, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR");
    return true;
}

// Succeeds without an instance where the loader finds no driver.
static bool create_instance(void) {
    if (!find) find = (PFN_vkGetInstanceProcAddr)platform_open_loader();
    if (!find) return fail("loader", "no Vulkan loader: %s", platform_loader_advice);
    FIND_GLOBAL(EnumerateInstanceVersion);
    FIND_GLOBAL(CreateInstance);
    uint32_t version = VK_API_VERSION_1_0;
    if (EnumerateInstanceVersion && !check(EnumerateInstanceVersion(&version), "get the version")) {
        return false;
    }
    if (version < VK_API_VERSION_1_1 || !CreateInstance) {
        return fail("loader", "this system has only Vulkan 1.0, and vkbench needs 1.1; "
                              "update the system or its GPU driver");
    }

    // Without this extension the loader hides MoltenVK.
    const char *portability = VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME;
    bool portable = false;
    if (!offers_instance_extension(portability, &portable)) return false;
    VkApplicationInfo application = {
        .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
        .pApplicationName = "vkbench",
        .apiVersion = HIGHEST_API_VERSION,
    };
    VkInstanceCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
        .flags = portable ? VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR : 0,
        .pApplicationInfo = &application,
        .enabledExtensionCount = portable,
        .ppEnabledExtensionNames = &portability,
    };
    VkResult result = CreateInstance(&info, NULL, &instance);
    if (result == VK_SUCCESS && load_instance_functions()) return true;
    if (result == VK_SUCCESS) {
        loader_close();
        return false;
    }
    instance = NULL;
    return result == VK_ERROR_INCOMPATIBLE_DRIVER || check(result, "start Vulkan");
}

bool loader_list_devices(VkPhysicalDevice devices[MAX_DEVICES], uint32_t *count) {
    *count = 0;
    if (!instance && !create_instance()) return false;
    if (!instance) return true;
    uint32_t found = MAX_DEVICES;
    VkResult result = vk.EnumeratePhysicalDevices(instance, &found, devices);
    // What the loader answers when drivers are installed, but none has a device.
    if (result == VK_ERROR_INITIALIZATION_FAILED) return true;
    *count = found;
    return check(result, "list devices");
}

bool loader_load_device(VkDevice device, bool with_statistics) {
#define LOAD(name)                                                                                 \
    vk.name = (PFN_vk##name)vk.GetDeviceProcAddr(device, "vk" #name);                              \
    if (!vk.name) return fail("vulkan", "the driver lacks vk" #name);
    DEVICE_FUNCTIONS(LOAD)
    vk.GetBufferDeviceAddressKHR =
        (PFN_vkGetBufferDeviceAddressKHR)vk.GetDeviceProcAddr(device, "vkGetBufferDeviceAddressKHR");
    if (with_statistics) {
        STATISTICS_FUNCTIONS(LOAD)
    }
#undef LOAD
    return true;
}

void loader_close(void) {
    if (instance && vk.DestroyInstance) vk.DestroyInstance(instance, NULL);
    instance = NULL;
}
