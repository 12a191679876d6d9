// Times a dispatch, alone or behind enqueued ones.
#include "objects.h"
#include "parse.h"
#include "reply.h"
#include "steps.h"

static bool parse_workgroups(char **words, uint32_t counts[3]) {
    const uint32_t *limits = gpu.physical.properties.limits.maxComputeWorkGroupCount;
    for (size_t axis = 0; axis < 3; axis++) {
        if (!parse_u32(words[axis], "a workgroup count", 1, UINT32_MAX, &counts[axis])) {
            return false;
        }
        if (counts[axis] > limits[axis]) {
            return fail("unsupported", "%u workgroups exceed maxComputeWorkGroupCount, %u",
                        counts[axis], limits[axis]);
        }
    }
    return true;
}

// `@ID` is the low word of that buffer's address, and `^ID` the high one.
static bool parse_push_word(const char *item, uint32_t *value) {
    if (*item != '@' && *item != '^') return parse_u32(item, "a push word", 0, UINT32_MAX, value);
    Object *object = object_find(item + 1, BUFFER);
    uint64_t address;
    if (!object || !buffer_address(&object->buffer, &address)) return false;
    *value = (uint32_t)(*item == '@' ? address : address >> 32);
    return true;
}

static bool parse_push(char *word, const Pipeline *pipeline, uint32_t push[MAX_PUSH_WORDS]) {
    char *items[MAX_PUSH_WORDS];
    uint32_t count;
    if (!parse_list(word, "push words", items, MAX_PUSH_WORDS, &count)) return false;
    if (count != pipeline->push_words) {
        return fail("usage", "the pipeline takes %u push words, not %u", pipeline->push_words,
                    count);
    }
    for (uint32_t i = 0; i < count; i++) {
        if (!parse_push_word(items[i], &push[i])) return false;
    }
    return true;
}

bool dispatch_prepare(char **words, uint32_t counts[3]) {
    const Pipeline *pipeline = compiled_pipeline(words[0]);
    if (!pipeline) return false;
    uint32_t push[MAX_PUSH_WORDS];
    if (!parse_workgroups(words + 1, counts) || !parse_push(words[5], pipeline, push) ||
        !commands_begin_timed() || !descriptors_bind(words[4], pipeline)) {
        return false;
    }
    vk.CmdBindPipeline(gpu.commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline->handle);
    if (pipeline->push_words) {
        vk.CmdPushConstants(gpu.commands, pipeline->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                            pipeline->push_words * 4, push);
    }
    return true;
}

bool step_enqueue(char **words) {
    uint32_t counts[3];
    if (!dispatch_prepare(words, counts)) return false;
    commands_start_clock();
    vk.CmdDispatch(gpu.commands, counts[0], counts[1], counts[2]);
    commands_stop_clock();
    return true;
}

bool step_dispatch(char **words) { return step_enqueue(words) && commands_run_timed(); }
