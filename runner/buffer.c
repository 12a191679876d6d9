// Device memory, and buffers that each own an allocation.
#include "objects.h"
#include "parse.h"
#include "reply.h"
#include "result.h"
#include "steps.h"

static bool fits_one_allocation(uint64_t size) {
    uint64_t limit = gpu.physical.maintenance3.maxMemoryAllocationSize;
    return size <= limit || fail("memory", "%llu bytes exceed maxMemoryAllocationSize, %llu",
                                 (ull)size, (ull)limit);
}

static bool fits_heap(uint64_t size, uint32_t type) {
    if (type == NONE) return fail("unsupported", "the device has no memory of that kind for it");
    uint64_t limit = physical_heap_size(&gpu.physical, type);
    return size <= limit ||
           fail("memory", "%llu bytes exceed the memory heap's %llu", (ull)size, (ull)limit);
}

static bool has_address(MemoryKind kind) {
    return kind == MEMORY_GENERAL && gpu.physical.capabilities.addresses.bufferDeviceAddress;
}

bool memory_allocate(const VkMemoryRequirements *needs, MemoryKind kind, VkDeviceMemory *memory) {
    VkMemoryAllocateFlagsInfo addressed = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
        .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT,
    };
    VkMemoryAllocateInfo info = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
        .pNext = has_address(kind) ? &addressed : NULL,
        .allocationSize = needs->size,
        .memoryTypeIndex = physical_memory_type(&gpu.physical, kind, needs->memoryTypeBits),
    };
    return fits_one_allocation(needs->size) && fits_heap(needs->size, info.memoryTypeIndex) &&
           CREATED(vk.AllocateMemory(gpu.device, &info, NULL, memory), *memory, "allocate memory");
}

bool buffer_create(uint64_t size, MemoryKind kind, Buffer *buffer) {
    // Before the driver sees the size: some round it up without minding overflow.
    if (!fits_one_allocation(size)) return false;
    if (!fits_heap(size, physical_memory_type(&gpu.physical, kind, UINT32_MAX))) return false;
    VkBufferCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .size = size,
        .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
                 VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT,
    };
    buffer->is_general = kind == MEMORY_GENERAL;
    if (buffer->is_general) {
        info.usage |=
            VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT | VK_BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT;
    }
    if (has_address(kind)) info.usage |= VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
    if (!CREATED(vk.CreateBuffer(gpu.device, &info, NULL, &buffer->handle), buffer->handle,
                 "create a buffer")) {
        return false;
    }
    VkMemoryRequirements needs;
    vk.GetBufferMemoryRequirements(gpu.device, buffer->handle, &needs);
    if (!memory_allocate(&needs, kind, &buffer->memory) ||
        !check(vk.BindBufferMemory(gpu.device, buffer->handle, buffer->memory, 0), "bind memory")) {
        return false;
    }
    buffer->size = size;
    if (kind != MEMORY_HOST && kind != MEMORY_STAGING) return true;
    void *mapped;
    VkResult result = vk.MapMemory(gpu.device, buffer->memory, 0, VK_WHOLE_SIZE, 0, &mapped);
    if (!check(result, "map memory")) return false;
    buffer->mapped = mapped;
    return true;
}

bool buffer_view(Buffer *buffer, const char *name, VkDescriptorType type, VkBufferView *view) {
    const Format *format = format_find(name);
    if (!format) return false;
    if (!buffer->is_general) return fail("usage", "only a general buffer can be bound as texels");
    VkFormatProperties offered;
    vk.GetPhysicalDeviceFormatProperties(gpu.physical.handle, format->format, &offered);
    VkFormatFeatureFlags needed = type == VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER
                                      ? VK_FORMAT_FEATURE_STORAGE_TEXEL_BUFFER_BIT
                                      : VK_FORMAT_FEATURE_UNIFORM_TEXEL_BUFFER_BIT;
    if (!(offered.bufferFeatures & needed)) {
        return fail("unsupported", "the device has no such texel buffers of %s", format->name);
    }
    uint32_t limit = gpu.physical.properties.limits.maxTexelBufferElements;
    if (buffer->size < format->texel_bytes) return fail("usage", "the buffer holds no whole texel");
    if (buffer->size > (uint64_t)limit * format->texel_bytes) {
        return fail("unsupported", "the buffer exceeds maxTexelBufferElements, %u", limit);
    }
    VkBufferViewCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_VIEW_CREATE_INFO,
        .buffer = buffer->handle,
        .format = format->format,
        .range = buffer->size & ~(uint64_t)(format->texel_bytes - 1),
    };
    VkBufferView *kept = &buffer->views[format - formats];
    bool exists = *kept || CREATED(vk.CreateBufferView(gpu.device, &info, NULL, kept), *kept,
                                   "create a buffer view");
    *view = *kept;
    return exists;
}

bool buffer_address(const Buffer *buffer, uint64_t *address) {
    if (!buffer->is_general) return fail("usage", "only a general buffer has an address");
    if (!has_address(MEMORY_GENERAL) || !vk.GetBufferDeviceAddressKHR) {
        return fail("unsupported", "the device lacks bufferDeviceAddress");
    }
    VkBufferDeviceAddressInfo info = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
        .buffer = buffer->handle,
    };
    *address = vk.GetBufferDeviceAddressKHR(gpu.device, &info);
    return true;
}

void buffer_destroy(Buffer *buffer) {
    for (size_t i = 0; i < FORMAT_COUNT; i++) {
        if (buffer->views[i]) vk.DestroyBufferView(gpu.device, buffer->views[i], NULL);
    }
    vk.DestroyBuffer(gpu.device, buffer->handle, NULL);
    vk.FreeMemory(gpu.device, buffer->memory, NULL);
    memset(buffer, 0, sizeof *buffer);
}

bool step_buffer(char **words) {
    static const char *const kinds[] = {"device", "private", "host", "staging", "general", NULL};
    uint64_t size;
    uint32_t kind;
    if (!parse_u64(words[1], "the size", 1, UINT64_MAX, &size) ||
        !parse_choice(words[2], "memory", kinds, &kind)) {
        return false;
    }
    Object *object = object_claim(words[0], BUFFER);
    return object && object_keep_if(object, buffer_create(size, (MemoryKind)kind, &object->buffer));
}
