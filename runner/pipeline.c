// Compute pipelines, each with its own layout.
#include "objects.h"
#include "parse.h"
#include "reply.h"
#include "result.h"
#include "steps.h"

// Drivers size tables by the highest binding number.
enum { MAX_BINDING_NUMBER = 1023 };

// In the order of VkDescriptorType.
static const char *const kind_names[] = {"sampler", "image", "sampled-image", "storage-image",
                                         "uniform-texels", "storage-texels", "uniform", "storage",
                                         NULL};

// From `number:kind`, or `number:kind:set:count`.
static bool parse_binding(char *item, Binding *binding) {
    char *parts[4];
    uint32_t count = split(item, ':', parts, COUNT(parts)), kind;
    if (count != 2 && count != 4) return fail("usage", "a binding needs one colon, or three");
    binding->count = 1;
    if (!parse_u32(parts[0], "a binding", 0, MAX_BINDING_NUMBER, &binding->number) ||
        !parse_choice(parts[1], "kind of binding", kind_names, &kind)) {
        return false;
    }
    binding->type = (VkDescriptorType)kind;
    return count == 2 || (parse_u32(parts[2], "a set", 0, MAX_SETS - 1, &binding->set) &&
                          parse_u32(parts[3], "an array", 1, MAX_BINDINGS, &binding->count));
}

static bool fit_the_device(const Pipeline *pipeline) {
#define KIND(name) (1u << VK_DESCRIPTOR_TYPE_##name)
    const VkPhysicalDeviceLimits *limits = &gpu.physical.properties.limits;
    const struct {
        const char *name;
        uint32_t kinds, limit;
    } groups[] = {
        {"storage buffers", KIND(STORAGE_BUFFER), limits->maxPerStageDescriptorStorageBuffers},
        {"uniform buffers", KIND(UNIFORM_BUFFER), limits->maxPerStageDescriptorUniformBuffers},
        {"samplers", KIND(SAMPLER) | KIND(COMBINED_IMAGE_SAMPLER),
         limits->maxPerStageDescriptorSamplers},
        {"sampled images",
         KIND(COMBINED_IMAGE_SAMPLER) | KIND(SAMPLED_IMAGE) | KIND(UNIFORM_TEXEL_BUFFER),
         limits->maxPerStageDescriptorSampledImages},
        {"storage images", KIND(STORAGE_IMAGE) | KIND(STORAGE_TEXEL_BUFFER),
         limits->maxPerStageDescriptorStorageImages},
        {"resources", UINT32_MAX, MAX_BINDINGS},
    };
#undef KIND
    for (size_t group = 0; group < COUNT(groups); group++) {
        uint32_t used = 0;
        for (uint32_t i = 0; i < pipeline->binding_count; i++) {
            const Binding *binding = &pipeline->bindings[i];
            if (groups[group].kinds >> binding->type & 1) used += binding->count;
        }
        if (used > groups[group].limit) {
            return fail("unsupported", "the device binds at most %u %s to a shader",
                        groups[group].limit, groups[group].name);
        }
    }
    return pipeline->set_count <= limits->maxBoundDescriptorSets ||
           fail("unsupported", "the sets exceed maxBoundDescriptorSets, %u",
                limits->maxBoundDescriptorSets);
}

static bool parse_bindings(char *word, Pipeline *pipeline) {
    char *items[MAX_BINDINGS];
    if (!parse_list(word, "bindings", items, MAX_BINDINGS, &pipeline->binding_count)) return false;
    for (uint32_t i = 0; i < pipeline->binding_count; i++) {
        Binding *binding = &pipeline->bindings[i];
        if (!parse_binding(items[i], binding)) return false;
        for (const Binding *earlier = pipeline->bindings; earlier < binding; earlier++) {
            if (earlier->set != binding->set || earlier->number != binding->number) continue;
            return fail("usage", "a binding, %u, is given twice", binding->number);
        }
        pipeline->resource_count += binding->count;
        if (binding->set >= pipeline->set_count) pipeline->set_count = binding->set + 1;
    }
    return fit_the_device(pipeline);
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

static bool create_set_layout(Pipeline *pipeline, uint32_t set) {
    VkDescriptorSetLayoutBinding bindings[MAX_BINDINGS];
    VkDescriptorSetLayoutCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
        .pBindings = bindings,
    };
    for (uint32_t i = 0; i < pipeline->binding_count; i++) {
        const Binding *binding = &pipeline->bindings[i];
        if (binding->set != set) continue;
        bindings[info.bindingCount++] = (VkDescriptorSetLayoutBinding){
            binding->number, binding->type, binding->count, VK_SHADER_STAGE_COMPUTE_BIT, NULL};
    }
    VkDescriptorSetLayout *layout = &pipeline->set_layouts[set];
    return CREATED(vk.CreateDescriptorSetLayout(gpu.device, &info, NULL, layout), *layout,
                   "create a descriptor set layout");
}

static bool create_layouts(Pipeline *pipeline) {
    for (uint32_t set = 0; set < pipeline->set_count; set++) {
        if (!create_set_layout(pipeline, set)) return false;
    }
    VkPushConstantRange push = {VK_SHADER_STAGE_COMPUTE_BIT, 0, pipeline->push_words * 4};
    VkPipelineLayoutCreateInfo layout = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
        .setLayoutCount = pipeline->set_count,
        .pSetLayouts = pipeline->set_layouts,
        .pushConstantRangeCount = pipeline->push_words != 0,
        .pPushConstantRanges = &push,
    };
    return CREATED(vk.CreatePipelineLayout(gpu.device, &layout, NULL, &pipeline->layout),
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
    for (uint32_t set = 0; set < pipeline->set_count; set++) {
        vk.DestroyDescriptorSetLayout(gpu.device, pipeline->set_layouts[set], NULL);
    }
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
