// Compute pipelines, each with its own layout.
#include "objects.h"
#include "parse.h"
#include "reply.h"
#include "result.h"
#include "steps.h"

// Drivers size tables by the highest binding number.
enum { MAX_BINDING_NUMBER = 1023 };

static bool parse_bindings(char *word, Pipeline *pipeline) {
    static const char *const names[] = {"storage", "uniform", "image", NULL};
    const VkPhysicalDeviceLimits *limits = &gpu.physical.properties.limits;
    struct {
        VkDescriptorType type;
        uint32_t limit, used;
    } kinds[] = {
        {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, limits->maxPerStageDescriptorStorageBuffers, 0},
        {VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, limits->maxPerStageDescriptorUniformBuffers, 0},
        // Vulkan guarantees 16 images and 16 samplers.
        {VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, MAX_BINDINGS, 0},
    };
    char *items[MAX_BINDINGS], *name;
    if (!parse_list(word, "bindings", items, MAX_BINDINGS, &pipeline->binding_count)) return false;
    for (uint32_t i = 0, kind; i < pipeline->binding_count; i++) {
        if (!parse_key(items[i], "a binding", MAX_BINDING_NUMBER, pipeline->bindings, i, &name) ||
            !parse_choice(name, "kind of binding", names, &kind)) {
            return false;
        }
        if (++kinds[kind].used > kinds[kind].limit) {
            return fail("unsupported", "the device binds at most %u %s buffers to a shader",
                        kinds[kind].limit, names[kind]);
        }
        pipeline->types[i] = kinds[kind].type;
    }
    return true;
}

static bool parse_push_words(const char *word, Pipeline *pipeline) {
    uint32_t limit = gpu.physical.properties.limits.maxPushConstantsSize;
    if (!parse_u32(word, "the push words", 0, MAX_PUSH_WORDS, &pipeline->push_words)) return false;
    return pipeline->push_words * 4 <= limit ||
           fail("unsupported", "the push constants exceed maxPushConstantsSize, %u bytes", limit);
}

static bool parse_constants(char *word, Constants *constants) {
    char *items[MAX_CONSTANTS], *value;
    uint32_t ids[MAX_CONSTANTS];
    if (!parse_list(word, "constants", items, MAX_CONSTANTS, &constants->count)) return false;
    for (uint32_t i = 0; i < constants->count; i++) {
        if (!parse_key(items[i], "a constant's id", UINT32_MAX, ids, i, &value) ||
            !parse_u32(value, "a constant", 0, UINT32_MAX, &constants->values[i])) {
            return false;
        }
        constants->entries[i] = (VkSpecializationMapEntry){ids[i], i * 4, 4};
    }
    return true;
}

static bool parse_subgroups(char *word, Subgroups *subgroups) {
    static const char *const names[] = {"partial", "full", NULL};
    char *name;
    uint32_t full;
    if (!parse_key(word, "the subgroup size", UINT32_MAX, &subgroups->size, 0, &name) ||
        !parse_choice(name, "kind of subgroups", names, &full)) {
        return false;
    }
    subgroups->full = full;
    uint32_t size = subgroups->size;
    return (!(size & (size - 1)) && size & physical_subgroup_sizes(&gpu.physical)) ||
           fail("unsupported", "the device cannot be held to subgroups of %u", size);
}

static bool create_layouts(Pipeline *pipeline) {
    VkDescriptorSetLayoutBinding bindings[MAX_BINDINGS];
    for (uint32_t i = 0; i < pipeline->binding_count; i++) {
        bindings[i] = (VkDescriptorSetLayoutBinding){pipeline->bindings[i], pipeline->types[i], 1,
                                                     VK_SHADER_STAGE_COMPUTE_BIT, NULL};
    }
    VkDescriptorSetLayoutCreateInfo set = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
        .bindingCount = pipeline->binding_count,
        .pBindings = bindings,
    };
    VkPushConstantRange push = {VK_SHADER_STAGE_COMPUTE_BIT, 0, pipeline->push_words * 4};
    VkPipelineLayoutCreateInfo layout = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
        .setLayoutCount = 1,
        .pSetLayouts = &pipeline->set_layout,
        .pushConstantRangeCount = pipeline->push_words != 0,
        .pPushConstantRanges = &push,
    };
    return CREATED(vk.CreateDescriptorSetLayout(gpu.device, &set, NULL, &pipeline->set_layout),
                   pipeline->set_layout, "create a descriptor set layout") &&
           CREATED(vk.CreatePipelineLayout(gpu.device, &layout, NULL, &pipeline->layout),
                   pipeline->layout, "create a pipeline layout");
}

static bool create(Pipeline *pipeline, char **words, Subgroups subgroups) {
    Object *shader = object_find(words[1], SHADER);
    if (!shader) return false;
    pipeline->shader = shader->shader;
    pipeline->subgroups = subgroups;
    return parse_bindings(words[2], pipeline) && parse_push_words(words[3], pipeline) &&
           parse_constants(words[4], &pipeline->constants) && create_layouts(pipeline) &&
           compile_or_defer(pipeline);
}

void pipeline_destroy(Pipeline *pipeline) {
    vk.DestroyPipeline(gpu.device, pipeline->handle, NULL);
    vk.DestroyPipelineLayout(gpu.device, pipeline->layout, NULL);
    vk.DestroyDescriptorSetLayout(gpu.device, pipeline->set_layout, NULL);
}

static bool claim_and_create(char **words, Subgroups subgroups) {
    Object *object = object_claim(words[0], PIPELINE);
    return object && object_keep_if(object, create(&object->pipeline, words, subgroups));
}

bool step_pipeline(char **words) { return claim_and_create(words, (Subgroups){0, false}); }

bool step_pinned(char **words) {
    Subgroups subgroups;
    return parse_subgroups(words[5], &subgroups) && claim_and_create(words, subgroups);
}
