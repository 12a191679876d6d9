// Buffers in a chosen type of memory, and the host's own copies through their mappings.
#include "objects.h"
#include "parse.h"
#include "platform.h"
#include "reply.h"
#include "result.h"
#include "steps.h"

static bool create_and_map(uint64_t size, VkMemoryPropertyFlags flags, Buffer *buffer) {
    if (!buffer_create(size, (MemoryKind)(MEMORY_TYPED + flags), buffer)) return false;
    if (!(flags & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT)) return true;
    void *mapped;
    VkResult result = vk.MapMemory(gpu.device, buffer->memory, 0, VK_WHOLE_SIZE, 0, &mapped);
    if (!check(result, "map memory")) return false;
    if (flags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT) buffer->mapped = mapped;
    else buffer->incoherent = mapped;
    return true;
}

bool step_typed(char **words) {
    uint64_t size;
    uint32_t flags;
    if (!parse_u64(words[1], "the size", 1, UINT64_MAX, &size) ||
        !parse_u32(words[2], "the flags", 0, ORDINARY_MEMORY_FLAGS, &flags)) {
        return false;
    }
    Object *object = object_claim(words[0], BUFFER);
    return object && object_keep_if(object, create_and_map(size, flags, &object->buffer));
}

static VkMappedMemoryRange whole(const Buffer *buffer) {
    return (VkMappedMemoryRange){
        .sType = VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE,
        .memory = buffer->memory,
        .size = VK_WHOLE_SIZE,
    };
}

static bool load(const Buffer *source, void *bytes, size_t size) {
    VkMappedMemoryRange range = whole(source);
    if (source->incoherent &&
        !check(vk.InvalidateMappedMemoryRanges(gpu.device, 1, &range), "invalidate a mapping")) {
        return false;
    }
    memcpy(bytes, source->incoherent ? source->incoherent : source->mapped, size);
    return true;
}

static bool store(const Buffer *target, const void *bytes, size_t size) {
    VkMappedMemoryRange range = whole(target);
    memcpy(target->incoherent ? target->incoherent : target->mapped, bytes, size);
    return !target->incoherent ||
           check(vk.FlushMappedMemoryRanges(gpu.device, 1, &range), "flush a mapping");
}

static const Buffer *find_mapped(const char *word, uint32_t size) {
    Object *object = object_find(word, BUFFER);
    if (!object) return NULL;
    const Buffer *buffer = &object->buffer;
    if ((buffer->mapped || buffer->incoherent) && size <= buffer->size) return buffer;
    fail("usage", "the host cannot reach %u bytes of buffer %s", size, word);
    return NULL;
}

// By way of ordinary memory, so that each half has just one mapping in it.
bool step_hostcopy(char **words) {
    static const char *const halves[] = {"read", "write", NULL};
    static _Alignas(64) uint8_t ordinary[MAX_TRANSFER_BYTES];
    const Buffer *source, *target;
    uint32_t size, half;
    if (!parse_u32(words[2], "the size", 1, MAX_TRANSFER_BYTES, &size) ||
        !parse_choice(words[3], "half", halves, &half) || !(source = find_mapped(words[0], size)) ||
        !(target = find_mapped(words[1], size))) {
        return false;
    }
    uint64_t start_ns = platform_now_ns();
    if (!load(source, ordinary, size)) return false;
    uint64_t middle_ns = platform_now_ns();
    if (!store(target, ordinary, size)) return false;
    reply_print(" [0,0,%llu]", (ull)(half ? platform_now_ns() - middle_ns : middle_ns - start_ns));
    return true;
}
