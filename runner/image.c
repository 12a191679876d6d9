// Images, each with its view and sampler. Between steps each is in the layout that shaders use.
#include "objects.h"
#include "parse.h"
#include "reply.h"
#include "result.h"
#include "steps.h"

typedef struct {
    const Format *format;
    uint32_t shape, filter, wrap;
    VkImageUsageFlags usage;
} Options;

static const char *const shape_names[] = {"2d", "1d", "3d", "1d-array", "2d-array", NULL};
static const struct {
    VkImageType type;
    VkImageViewType view;
    bool layered;
} shapes[] = {
    {VK_IMAGE_TYPE_2D, VK_IMAGE_VIEW_TYPE_2D, false},
    {VK_IMAGE_TYPE_1D, VK_IMAGE_VIEW_TYPE_1D, false},
    {VK_IMAGE_TYPE_3D, VK_IMAGE_VIEW_TYPE_3D, false},
    {VK_IMAGE_TYPE_1D, VK_IMAGE_VIEW_TYPE_1D_ARRAY, true},
    {VK_IMAGE_TYPE_2D, VK_IMAGE_VIEW_TYPE_2D_ARRAY, true},
};
// In the order of VkFilter, and of VkSamplerAddressMode.
static const char *const filter_names[] = {"nearest", "linear", NULL};
static const char *const wrap_names[] = {"repeat", "mirror", "clamp", "border", NULL};

static VkImageSubresourceRange whole(const Image *image) {
    return (VkImageSubresourceRange){VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, image->layers};
}

static bool has_format(const Options *options) {
    VkFormatProperties offered;
    vk.GetPhysicalDeviceFormatProperties(gpu.physical.handle, options->format->format, &offered);
    VkFormatFeatureFlags has = offered.optimalTilingFeatures;
    VkFormatFeatureFlags sampling = VK_FORMAT_FEATURE_SAMPLED_IMAGE_BIT;
    if (options->filter) sampling |= VK_FORMAT_FEATURE_SAMPLED_IMAGE_FILTER_LINEAR_BIT;
    if (options->usage & VK_IMAGE_USAGE_SAMPLED_BIT && (has & sampling) != sampling) {
        return fail("unsupported", "the device cannot sample %s images with the %s filter",
                    options->format->name, filter_names[options->filter]);
    }
    return !(options->usage & VK_IMAGE_USAGE_STORAGE_BIT) ||
           has & VK_FORMAT_FEATURE_STORAGE_IMAGE_BIT ||
           fail("unsupported", "the device has no storage images of %s", options->format->name);
}

static bool fits(Image *image, const Options *options) {
    VkImageFormatProperties most;
    if (!check(vk.GetPhysicalDeviceImageFormatProperties(
                   gpu.physical.handle, options->format->format, shapes[options->shape].type,
                   VK_IMAGE_TILING_OPTIMAL, image->usage, 0, &most),
               "use this image format")) {
        return false;
    }
    VkExtent3D size = image->extent, largest = most.maxExtent;
    if (size.width > largest.width || size.height > largest.height || size.depth > largest.depth ||
        image->layers > most.maxArrayLayers) {
        return fail("unsupported", "an image may be at most %u x %u x %u when it is %s",
                    largest.width, largest.height,
                    shapes[options->shape].layered ? most.maxArrayLayers : largest.depth,
                    shape_names[options->shape]);
    }
    image->packed_size = (uint64_t)size.width * size.height * size.depth * image->layers *
                         options->format->texel_bytes;
    uint64_t limit = MIN(most.maxResourceSize, gpu.physical.maintenance3.maxMemoryAllocationSize);
    if (image->packed_size > limit) {
        return fail("memory", "an image may hold at most %llu bytes", (ull)limit);
    }
    return objects_count(IMAGE) <= gpu.physical.properties.limits.maxSamplerAllocationCount ||
           fail("memory", "too many images (maxSamplerAllocationCount)");
}

static bool create_storage(Image *image, const Options *options) {
    VkImageCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
        .imageType = shapes[options->shape].type,
        .format = options->format->format,
        .extent = image->extent,
        .mipLevels = 1,
        .arrayLayers = image->layers,
        .samples = VK_SAMPLE_COUNT_1_BIT,
        .tiling = VK_IMAGE_TILING_OPTIMAL,
        .usage = image->usage,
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

static bool create_view_and_sampler(Image *image, const Options *options) {
    VkImageViewCreateInfo view = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
        .image = image->handle,
        .viewType = shapes[options->shape].view,
        .format = options->format->format,
        .subresourceRange = whole(image),
    };
    // Of the names of formats, only those of integers hold an i.
    bool is_integer = strchr(options->format->name, 'i');
    VkSamplerCreateInfo sampler = {
        .sType = VK_STRUCTURE_TYPE_SAMPLER_CREATE_INFO,
        .magFilter = (VkFilter)options->filter,
        .minFilter = (VkFilter)options->filter,
        .addressModeU = (VkSamplerAddressMode)options->wrap,
        .addressModeV = (VkSamplerAddressMode)options->wrap,
        .addressModeW = (VkSamplerAddressMode)options->wrap,
        .borderColor = is_integer ? VK_BORDER_COLOR_INT_TRANSPARENT_BLACK
                                  : VK_BORDER_COLOR_FLOAT_TRANSPARENT_BLACK,
    };
    return CREATED(vk.CreateImageView(gpu.device, &view, NULL, &image->view), image->view,
                   "create an image view") &&
           CREATED(vk.CreateSampler(gpu.device, &sampler, NULL, &image->sampler), image->sampler,
                   "create a sampler");
}

static void change_layout(const Image *image, VkImageLayout from, VkImageLayout to) {
    VkAccessFlags writes = VK_ACCESS_TRANSFER_WRITE_BIT | VK_ACCESS_SHADER_WRITE_BIT;
    VkImageMemoryBarrier barrier = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
        .srcAccessMask = writes,
        .dstAccessMask = writes | VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_SHADER_READ_BIT,
        .oldLayout = from,
        .newLayout = to,
        .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .image = image->handle,
        .subresourceRange = whole(image),
    };
    VkPipelineStageFlags stages =
        VK_PIPELINE_STAGE_TRANSFER_BIT | VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
    vk.CmdPipelineBarrier(gpu.commands, stages, stages, 0, 0, NULL, 0, NULL, 1, &barrier);
}

static bool create(Image *image, VkExtent3D extent, const Options *options) {
    bool layered = shapes[options->shape].layered;
    image->layers = layered ? extent.depth : 1;
    image->extent = (VkExtent3D){extent.width, extent.height, layered ? 1 : extent.depth};
    image->usage = options->usage | VK_IMAGE_USAGE_TRANSFER_DST_BIT;
    image->layout = VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL;
    if (options->usage & VK_IMAGE_USAGE_STORAGE_BIT) {
        image->usage |= VK_IMAGE_USAGE_TRANSFER_SRC_BIT;
        image->layout = VK_IMAGE_LAYOUT_GENERAL;
    }
    if (!has_format(options) || !fits(image, options) || !create_storage(image, options) ||
        !create_view_and_sampler(image, options) || !commands_begin()) {
        return false;
    }
    change_layout(image, VK_IMAGE_LAYOUT_UNDEFINED, image->layout);
    return commands_run();
}

void image_destroy(Image *image) {
    vk.DestroySampler(gpu.device, image->sampler, NULL);
    vk.DestroyImageView(gpu.device, image->view, NULL);
    vk.DestroyImage(gpu.device, image->handle, NULL);
    vk.FreeMemory(gpu.device, image->memory, NULL);
}

static bool claim_and_create(const char *id, VkExtent3D extent, const Options *options) {
    Object *object = object_claim(id, IMAGE);
    return object && object_keep_if(object, create(&object->image, extent, options));
}

static bool parse_area(char **words, VkExtent3D *extent) {
    return parse_u32(words[0], "the width", 1, UINT32_MAX, &extent->width) &&
           parse_u32(words[1], "the height", 1, UINT32_MAX, &extent->height);
}

bool step_image(char **words) {
    VkExtent3D extent = {.depth = 1};
    Options options = {.usage = VK_IMAGE_USAGE_SAMPLED_BIT};
    return parse_area(words + 1, &extent) && (options.format = format_find(words[3])) &&
           parse_choice(words[4], "filter", filter_names, &options.filter) &&
           claim_and_create(words[0], extent, &options);
}

bool step_texture(char **words) {
    static const char *const use_names[] = {"sampled", "storage", "both", NULL};
    char *sides[3], *sampler[2];
    if (split(words[2], ',', sides, 3) != 3) return fail("usage", "an extent has three numbers");
    if (split(words[5], ':', sampler, 2) != 2) return fail("usage", "a sampler needs one colon");
    VkExtent3D extent;
    Options options;
    uint32_t use;
    if (!parse_choice(words[1], "shape", shape_names, &options.shape) ||
        !parse_area(sides, &extent) ||
        !parse_u32(sides[2], "the depth", 1, UINT32_MAX, &extent.depth) ||
        !(options.format = format_find(words[3])) ||
        !parse_choice(words[4], "use", use_names, &use) ||
        !parse_choice(sampler[0], "filter", filter_names, &options.filter) ||
        !parse_choice(sampler[1], "wrap", wrap_names, &options.wrap)) {
        return false;
    }
    options.usage = (use != 1 ? VK_IMAGE_USAGE_SAMPLED_BIT : 0) |
                    (use != 0 ? VK_IMAGE_USAGE_STORAGE_BIT : 0);
    return claim_and_create(words[0], extent, &options);
}

static bool transfer(char **words, bool is_upload) {
    Object *texels, *rows;
    if (!(texels = object_find(words[0], IMAGE)) || !(rows = object_find(words[1], BUFFER))) {
        return false;
    }
    const Image *image = &texels->image;
    const Buffer *buffer = &rows->buffer;
    if (buffer->size < image->packed_size) {
        return fail("usage", "the image needs %llu bytes and the buffer holds %llu",
                    (ull)image->packed_size, (ull)buffer->size);
    }
    if (!is_upload && !(image->usage & VK_IMAGE_USAGE_STORAGE_BIT)) {
        return fail("usage", "only a storage image can be downloaded");
    }
    if (!commands_begin()) return false;
    VkBufferImageCopy region = {
        .imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, image->layers},
        .imageExtent = image->extent,
    };
    if (is_upload) {
        VkImageLayout writable = VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL;
        change_layout(image, VK_IMAGE_LAYOUT_UNDEFINED, writable);
        vk.CmdCopyBufferToImage(gpu.commands, buffer->handle, image->handle, writable, 1, &region);
        change_layout(image, writable, image->layout);
    } else {
        vk.CmdCopyImageToBuffer(gpu.commands, image->handle, image->layout, buffer->handle, 1,
                                &region);
    }
    return commands_run();
}

bool step_upload(char **words) { return transfer(words, true); }

bool step_download(char **words) { return transfer(words, false); }
