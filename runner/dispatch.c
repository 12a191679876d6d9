// Binds a pipeline's resources and times its dispatch, alone or behind enqueued ones.
#include "objects.h"
#include "parse.h"
#include "reply.h"
#include "result.h"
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

static bool parse_push(char *word, const Pipeline *pipeline, uint32_t push[MAX_PUSH_WORDS]) {
    char *items[MAX_PUSH_WORDS];
    uint32_t count;
    if (!parse_list(word, "push words", items, MAX_PUSH_WORDS, &count)) return false;
    if (count != pipeline->push_words) {
        return fail("usage", "the pipeline takes %u push words, not %u", pipeline->push_words,
                    count);
    }
    for (uint32_t i = 0; i < count; i++) {
        if (!parse_u32(items[i], "a push word", 0, UINT32_MAX, &push[i])) return false;
    }
    return true;
}

static bool describe_buffer(const char *word, VkDescriptorType type, VkDescriptorBufferInfo *info) {
    Object *object = object_find(word, BUFFER);
    if (!object) return false;
    const VkPhysicalDeviceLimits *limits = &gpu.physical.properties.limits;
    bool uniform = type == VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER;
    uint32_t limit = uniform ? limits->maxUniformBufferRange : limits->maxStorageBufferRange;
    *info = (VkDescriptorBufferInfo){object->buffer.handle, 0, object->buffer.size};
    return info->range <= limit ||
           fail("unsupported", "a buffer of %llu bytes exceeds max%sBufferRange, %u",
                (ull)info->range, uniform ? "Uniform" : "Storage", limit);
}

static bool describe_image(const char *word, VkDescriptorImageInfo *info) {
    Object *object = object_find(word, IMAGE);
    if (!object) return false;
    *info = (VkDescriptorImageInfo){object->image.sampler, object->image.view,
                                    VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL};
    return true;
}

static bool create_descriptor_pool(void) {
    VkDescriptorPoolSize sizes[] = {
        {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, MAX_TIMED * MAX_BINDINGS},
        {VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, MAX_TIMED * MAX_BINDINGS},
        {VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, MAX_TIMED * MAX_BINDINGS},
    };
    VkDescriptorPoolCreateInfo pool = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
        .maxSets = MAX_TIMED,
        .poolSizeCount = COUNT(sizes),
        .pPoolSizes = sizes,
    };
    return CREATED(vk.CreateDescriptorPool(gpu.device, &pool, NULL, &gpu.descriptors),
                   gpu.descriptors, "create a descriptor pool");
}

// Each dispatch has its own, since a set cannot change once a recorded command has bound it.
static bool allocate_set(const Pipeline *pipeline, VkDescriptorSet *set) {
    VkDescriptorSetAllocateInfo info = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
        .descriptorPool = gpu.descriptors,
        .descriptorSetCount = 1,
        .pSetLayouts = &pipeline->set_layout,
    };
    return check(vk.AllocateDescriptorSets(gpu.device, &info, set), "allocate a set");
}

static bool bind_resources(char *word, const Pipeline *pipeline) {
    char *items[MAX_BINDINGS];
    uint32_t count;
    if (!parse_list(word, "resources", items, MAX_BINDINGS, &count)) return false;
    if (count != pipeline->binding_count) {
        return fail("usage", "the pipeline takes %u resources, not %u", pipeline->binding_count,
                    count);
    }
    if (!count) return true;
    VkDescriptorSet set;
    if (!allocate_set(pipeline, &set)) return false;
    VkDescriptorBufferInfo buffers[MAX_BINDINGS];
    VkDescriptorImageInfo images[MAX_BINDINGS];
    VkWriteDescriptorSet writes[MAX_BINDINGS];
    for (uint32_t i = 0; i < count; i++) {
        bool is_image = pipeline->types[i] == VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER;
        if (is_image ? !describe_image(items[i], &images[i])
                     : !describe_buffer(items[i], pipeline->types[i], &buffers[i])) {
            return false;
        }
        writes[i] = (VkWriteDescriptorSet){
            .sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
            .dstSet = set,
            .dstBinding = pipeline->bindings[i],
            .descriptorCount = 1,
            .descriptorType = pipeline->types[i],
            .pImageInfo = is_image ? &images[i] : NULL,
            .pBufferInfo = is_image ? NULL : &buffers[i],
        };
    }
    vk.UpdateDescriptorSets(gpu.device, count, writes, 0, NULL);
    vk.CmdBindDescriptorSets(gpu.commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline->layout, 0, 1,
                             &set, 0, NULL);
    return true;
}

bool dispatch_prepare(char **words, uint32_t counts[3]) {
    const Pipeline *pipeline = compiled_pipeline(words[0]);
    if (!pipeline) return false;
    uint32_t push[MAX_PUSH_WORDS];
    if (!parse_workgroups(words + 1, counts) || !parse_push(words[5], pipeline, push) ||
        !(gpu.descriptors || create_descriptor_pool()) || !commands_begin_timed()) {
        return false;
    }
    if (!gpu.timed) (void)vk.ResetDescriptorPool(gpu.device, gpu.descriptors, 0); // cannot fail
    if (!bind_resources(words[4], pipeline)) return false;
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
