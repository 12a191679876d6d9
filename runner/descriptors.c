// Binds the resources of one dispatch.
#include "objects.h"
#include "parse.h"
#include "reply.h"
#include "result.h"

typedef union {
    VkDescriptorBufferInfo buffer;
    VkDescriptorImageInfo image;
    VkBufferView texels;
} Descriptor;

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

static bool describe_texels(char *word, VkDescriptorType type, VkBufferView *view) {
    char *parts[2];
    if (split(word, ':', parts, 2) != 2) return fail("usage", "texels are bound as id:format");
    Object *object = object_find(parts[0], BUFFER);
    return object && buffer_view(&object->buffer, parts[1], type, view);
}

static bool describe_image(const char *word, VkDescriptorType type, VkDescriptorImageInfo *info) {
    Object *object = object_find(word, IMAGE);
    if (!object) return false;
    const Image *image = &object->image;
    bool stores = type == VK_DESCRIPTOR_TYPE_STORAGE_IMAGE;
    *info = (VkDescriptorImageInfo){image->sampler, image->view, image->layout};
    return image->usage & (stores ? VK_IMAGE_USAGE_STORAGE_BIT : VK_IMAGE_USAGE_SAMPLED_BIT) ||
           fail("usage", "image %.40s was not made to be %s", word, stores ? "storage" : "sampled");
}

static bool describe(char *word, Descriptor *descriptor, VkWriteDescriptorSet *write) {
    VkDescriptorType type = write->descriptorType;
    if (type <= VK_DESCRIPTOR_TYPE_STORAGE_IMAGE) {
        write->pImageInfo = &descriptor->image;
        return describe_image(word, type, &descriptor->image);
    }
    if (type <= VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER) {
        write->pTexelBufferView = &descriptor->texels;
        return describe_texels(word, type, &descriptor->texels);
    }
    write->pBufferInfo = &descriptor->buffer;
    return describe_buffer(word, type, &descriptor->buffer);
}

static bool create_pool(void) {
    VkDescriptorPoolSize sizes[VK_DESCRIPTOR_TYPE_STORAGE_BUFFER + 1];
    for (uint32_t type = 0; type < COUNT(sizes); type++) {
        sizes[type] = (VkDescriptorPoolSize){(VkDescriptorType)type, MAX_TIMED * MAX_BINDINGS};
    }
    VkDescriptorPoolCreateInfo pool = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
        .maxSets = MAX_TIMED * MAX_SETS,
        .poolSizeCount = COUNT(sizes),
        .pPoolSizes = sizes,
    };
    return CREATED(vk.CreateDescriptorPool(gpu.device, &pool, NULL, &gpu.descriptors),
                   gpu.descriptors, "create a descriptor pool");
}

// Each dispatch has its own, since a set cannot change once a recorded command has bound it.
static bool allocate_sets(const Pipeline *pipeline, VkDescriptorSet *sets) {
    VkDescriptorSetAllocateInfo info = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
        .descriptorPool = gpu.descriptors,
        .descriptorSetCount = pipeline->set_count,
        .pSetLayouts = pipeline->set_layouts,
    };
    return check(vk.AllocateDescriptorSets(gpu.device, &info, sets), "allocate a set");
}

bool descriptors_bind(char *word, const Pipeline *pipeline) {
    if (!gpu.descriptors && !create_pool()) return false;
    if (!gpu.timed) (void)vk.ResetDescriptorPool(gpu.device, gpu.descriptors, 0); // cannot fail
    char *items[MAX_BINDINGS];
    uint32_t count;
    if (!parse_list(word, "resources", items, MAX_BINDINGS, &count)) return false;
    if (count != pipeline->resource_count) {
        return fail("usage", "the pipeline takes %u resources, not %u", pipeline->resource_count,
                    count);
    }
    if (!count) return true;
    VkDescriptorSet sets[MAX_SETS];
    if (!allocate_sets(pipeline, sets)) return false;
    Descriptor descriptors[MAX_BINDINGS];
    VkWriteDescriptorSet writes[MAX_BINDINGS];
    const Binding *binding = pipeline->bindings;
    for (uint32_t i = 0; i < count; binding++) {
        for (uint32_t element = 0; element < binding->count; element++, i++) {
            writes[i] = (VkWriteDescriptorSet){
                .sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                .dstSet = sets[binding->set],
                .dstBinding = binding->number,
                .dstArrayElement = element,
                .descriptorCount = 1,
                .descriptorType = binding->type,
            };
            if (!describe(items[i], &descriptors[i], &writes[i])) return false;
        }
    }
    vk.UpdateDescriptorSets(gpu.device, count, writes, 0, NULL);
    vk.CmdBindDescriptorSets(gpu.commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline->layout, 0,
                             pipeline->set_count, sets, 0, NULL);
    return true;
}
