// Moves bytes into, out of and between buffers.
#include "objects.h"
#include "parse.h"
#include "reply.h"
#include "steps.h"

static Buffer staging; // carries reads and writes of memory that the host cannot reach

void transfer_release_staging(void) { buffer_destroy(&staging); }

static bool prepare_staging(void) {
    if (staging.mapped || buffer_create(MAX_TRANSFER_BYTES, MEMORY_STAGING, &staging)) return true;
    transfer_release_staging();
    return false;
}

static bool within(const Buffer *buffer, uint64_t offset, uint64_t size) {
    return (offset <= buffer->size && size <= buffer->size - offset) ||
           fail("usage", "%llu bytes at offset %llu do not fit a buffer of %llu", (ull)size,
                (ull)offset, (ull)buffer->size);
}

static const Buffer *parse_place(char **words, uint64_t *offset) {
    Object *object = object_find(words[0], BUFFER);
    if (!object || !parse_u64(words[1], "the offset", 0, UINT64_MAX, offset)) return NULL;
    return &object->buffer;
}

static bool copy(const Buffer *source, const Buffer *target, VkBufferCopy region) {
    if (!commands_begin()) return false;
    if (region.size) vk.CmdCopyBuffer(gpu.commands, source->handle, target->handle, 1, &region);
    return commands_run();
}

bool step_write(char **words) {
    uint64_t offset;
    void *bytes;
    size_t size;
    const Buffer *buffer = parse_place(words, &offset);
    if (!buffer || !parse_bytes(words[2], "the data", MAX_TRANSFER_BYTES, &bytes, &size) ||
        !within(buffer, offset, size)) {
        return false;
    }
    if (buffer->mapped) {
        memcpy(buffer->mapped + offset, bytes, size);
        return true;
    }
    if (!prepare_staging()) return false;
    memcpy(staging.mapped, bytes, size);
    return copy(&staging, buffer, (VkBufferCopy){.dstOffset = offset, .size = size});
}

bool step_read(char **words) {
    uint64_t offset;
    uint32_t size;
    const Buffer *buffer = parse_place(words, &offset);
    if (!buffer || !parse_u32(words[2], "the size", 0, MAX_TRANSFER_BYTES, &size) ||
        !within(buffer, offset, size)) {
        return false;
    }
    VkBufferCopy region = {.srcOffset = offset, .size = size};
    if (!buffer->mapped && !(prepare_staging() && copy(buffer, &staging, region))) return false;
    reply_print(" ");
    reply_bytes(buffer->mapped ? buffer->mapped + offset : staging.mapped, size);
    return true;
}

bool step_fill(char **words) {
    uint64_t offset, size;
    uint32_t word;
    const Buffer *buffer = parse_place(words, &offset);
    if (!buffer || !parse_u64(words[2], "the size", 0, UINT64_MAX, &size) ||
        !parse_u32(words[3], "the word", 0, UINT32_MAX, &word) || !within(buffer, offset, size)) {
        return false;
    }
    if ((offset | size) % 4) return fail("usage", "a fill's offset and size are multiples of 4");
    if (!commands_begin()) return false;
    if (size) vk.CmdFillBuffer(gpu.commands, buffer->handle, offset, size, word);
    return commands_run();
}

bool step_copy(char **words) {
    Object *source, *target;
    uint64_t size;
    if (!(source = object_find(words[0], BUFFER)) || !(target = object_find(words[1], BUFFER)) ||
        !parse_u64(words[2], "the size", 1, UINT64_MAX, &size) ||
        !within(&source->buffer, 0, size) || !within(&target->buffer, 0, size)) {
        return false;
    }
    if (source == target) return fail("usage", "a buffer cannot be copied onto itself");
    if (!commands_begin_timed()) return false;
    VkBufferCopy region = {.size = size};
    commands_start_clock();
    vk.CmdCopyBuffer(gpu.commands, source->buffer.handle, target->buffer.handle, 1, &region);
    commands_stop_clock();
    return commands_run_timed();
}
