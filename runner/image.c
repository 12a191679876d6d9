// Sampled images. Between steps each one is in the layout that shaders read.
#include "objects.h"
#include "parse.h"
#include "reply.h"
#include "result.h"
#include "steps.h"

#define USAGE (VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT)

static const char *const format_names[] = {"rgba32ui", "rgba32f", "rgba8", NULL};
static const struct {
    VkFormat format;
    uint32_t texel_bytes;
} formats[] = {
    {VK_FORMAT_R32G32B32A32_UINT, 16},
    {VK_FORMAT_R32G32B32A32_SFLOAT, 16},
    {VK_FORMAT_R8G8B8A8_UNORM, 4},
};
static const char *const filter_names[] = {"nearest", "linear", NULL}; // in VkFilter's order
static const VkImageSubresourceRange whole_image = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};

static bool is_supported(const Image *image, uint32_t format_index, VkFilter filter) {
    VkFormat format = formats[format_index].format;
    VkFormatProperties offered;
    vk.GetPhysicalDeviceFormatProperties(gpu.physical.handle, format, &offered);
    VkFormatFeatureFlags needed = VK_FORMAT_FEATURE_SAMPLED_IMAGE_BIT;
    if (filter == VK_FILTER_LINEAR) needed |= VK_FORMAT_FEATURE_SAMPLED_IMAGE_FILTER_LINEAR_BIT;
    if ((offered.optimalTilingFeatures & needed) != needed) {
        return fail("unsupported", "the device cannot sample %s images with the %s filter",
                    format_names[format_index], filter_names[filter]);
    }
    VkImageFormatProperties most;
    if (!check(vk.GetPhysicalDeviceImageFormatProperties(gpu.physical.handle, format,
                                                         VK_IMAGE_TYPE_2D, VK_IMAGE_TILING_OPTIMAL,
                                                         USAGE, 0, &most),
               "use this image format")) {
        return false;
    }
    if (image->extent.width > most.maxExtent.width ||
        image->extent.height > most.maxExtent.height) {
        return fail("unsupported", "an image may be at most %u x %u (maxImageDimension2D)",
                    most.maxExtent.width, most.maxExtent.height);
    }
    uint64_t limit = MIN(most.maxResourceSize, gpu.physical.maintenance3.maxMemoryAllocationSize);
    if (image->packed_size > limit) {
        return fail("memory", "an image may hold at most %llu bytes", (ull)limit);
    }
    return objects_count(IMAGE) <= gpu.physical.properties.limits.maxSamplerAllocationCount ||
           fail("memory", "too many images (maxSamplerAllocationCount)");
}

static bool create_storage(Image *image, VkFormat format) {
    VkImageCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
        .imageType = VK_IMAGE_TYPE_2D,
        .format = format,
        .extent = image->extent,
        .mipLevels = 1,
        .arrayLayers = 1,
        .samples = VK_SAMPLE_COUNT_1_BIT,
        .tiling = VK_IMAGE_TILING_OPTIMAL,
        .usage = USAGE,
    };
    if (!CREATED(vk.CreateImage(gpu.device, &info, NULL, &image->handle), image->handle,
                 "create an image")) {
        return false;
    }
    VkMemoryRequirements needs;
    vk.GetImageMemoryRequirements(gpu.device, image->handle, &needs);
    return memory_allocate(&needs, MEMORY_DEVICE, &image->memory) &&
           check(vk.BindImageMemory(gpu.device, image->handle, image->memory, 0), "bind memory");
}

static bool create_view_and_sampler(Image *image, VkFormat format, VkFilter filter) {
    VkImageViewCreateInfo view = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
        .image = image->handle,
        .viewType = VK_IMAGE_VIEW_TYPE_2D,
        .format = format,
        .subresourceRange = whole_image,
    };
    VkSamplerCreateInfo sampler = {
        .sType = VK_STRUCTURE_TYPE_SAMPLER_CREATE_INFO,
        .magFilter = filter,
        .minFilter = filter,
        .addressModeU = VK_SAMPLER_ADDRESS_MODE_REPEAT,
        .addressModeV = VK_SAMPLER_ADDRESS_MODE_REPEAT,
    };
    return CREATED(vk.CreateImageView(gpu.device, &view, NULL, &image->view), image->view,
                   "create an image view") &&
           CREATED(vk.CreateSampler(gpu.device, &sampler, NULL, &image->sampler), image->sampler,
                   "create a sampler");
}

static void change_layout(const Image *image, VkImageLayout from, VkImageLayout to) {
    VkImageMemoryBarrier barrier = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
        .srcAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
        .dstAccessMask = to == VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL ? VK_ACCESS_TRANSFER_WRITE_BIT
                                                                    : VK_ACCESS_SHADER_READ_BIT,
        .oldLayout = from,
        .newLayout = to,
        .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .image = image->handle,
        .subresourceRange = whole_image,
    };
    VkPipelineStageFlags stages =
        VK_PIPELINE_STAGE_TRANSFER_BIT | VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
    vk.CmdPipelineBarrier(gpu.commands, stages, stages, 0, 0, NULL, 0, NULL, 1, &barrier);
}

static bool create(Image *image, char **words) {
    uint32_t width, height, format_index, filter;
    if (!parse_u32(words[1], "the width", 1, UINT32_MAX, &width) ||
        !parse_u32(words[2], "the height", 1, UINT32_MAX, &height) ||
        !parse_choice(words[3], "format", format_names, &format_index) ||
        !parse_choice(words[4], "filter", filter_names, &filter)) {
        return false;
    }
    VkFormat format = formats[format_index].format;
    image->extent = (VkExtent3D){width, height, 1};
    image->packed_size = (uint64_t)width * height * formats[format_index].texel_bytes;
    if (!is_supported(image, format_index, (VkFilter)filter) || !create_storage(image, format) ||
        !create_view_and_sampler(image, format, (VkFilter)filter) || !commands_begin()) {
        return false;
    }
    change_layout(image, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL);
    return commands_run();
}

void image_destroy(Image *image) {
    vk.DestroySampler(gpu.device, image->sampler, NULL);
    vk.DestroyImageView(gpu.device, image->view, NULL);
    vk.DestroyImage(gpu.device, image->handle, NULL);
    vk.FreeMemory(gpu.device, image->memory, NULL);
}

bool step_image(char **words) {
    Object *object = object_claim(words[0], IMAGE);
    return object && object_keep_if(object, create(&object->image, words));
}

bool step_upload(char **words) {
    Object *target, *source;
    if (!(target = object_find(words[0], IMAGE)) || !(source = object_find(words[1], BUFFER))) {
        return false;
    }
    const Image *image = &target->image;
    if (source->buffer.size < image->packed_size) {
        return fail("usage", "the image needs %llu bytes and the buffer holds %llu",
                    (ull)image->packed_size, (ull)source->buffer.size);
    }
    if (!commands_begin()) return false;
    VkBufferImageCopy region = {
        .imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
        .imageExtent = image->extent,
    };
    VkImageLayout writable = VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL;
    change_layout(image, VK_IMAGE_LAYOUT_UNDEFINED, writable);
    vk.CmdCopyBufferToImage(gpu.commands, source->buffer.handle, image->handle, writable, 1,
                            &region);
    change_layout(image, writable, VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL);
    return commands_run();
}
