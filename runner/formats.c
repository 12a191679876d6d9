#include "formats.h"

#include "reply.h"

const Format formats[FORMAT_COUNT] = {
    {"r8", VK_FORMAT_R8_UNORM, 1},
    {"r8_snorm", VK_FORMAT_R8_SNORM, 1},
    {"r8i", VK_FORMAT_R8_SINT, 1},
    {"r8ui", VK_FORMAT_R8_UINT, 1},
    {"r16", VK_FORMAT_R16_UNORM, 2},
    {"r16_snorm", VK_FORMAT_R16_SNORM, 2},
    {"r16i", VK_FORMAT_R16_SINT, 2},
    {"r16ui", VK_FORMAT_R16_UINT, 2},
    {"r16f", VK_FORMAT_R16_SFLOAT, 2},
    {"r32i", VK_FORMAT_R32_SINT, 4},
    {"r32ui", VK_FORMAT_R32_UINT, 4},
    {"r32f", VK_FORMAT_R32_SFLOAT, 4},
    {"rg8", VK_FORMAT_R8G8_UNORM, 2},
    {"rg8_snorm", VK_FORMAT_R8G8_SNORM, 2},
    {"rg8i", VK_FORMAT_R8G8_SINT, 2},
    {"rg8ui", VK_FORMAT_R8G8_UINT, 2},
    {"rg16", VK_FORMAT_R16G16_UNORM, 4},
    {"rg16_snorm", VK_FORMAT_R16G16_SNORM, 4},
    {"rg16i", VK_FORMAT_R16G16_SINT, 4},
    {"rg16ui", VK_FORMAT_R16G16_UINT, 4},
    {"rg16f", VK_FORMAT_R16G16_SFLOAT, 4},
    {"rg32i", VK_FORMAT_R32G32_SINT, 8},
    {"rg32ui", VK_FORMAT_R32G32_UINT, 8},
    {"rg32f", VK_FORMAT_R32G32_SFLOAT, 8},
    {"rgba8", VK_FORMAT_R8G8B8A8_UNORM, 4},
    {"rgba8_snorm", VK_FORMAT_R8G8B8A8_SNORM, 4},
    {"rgba8i", VK_FORMAT_R8G8B8A8_SINT, 4},
    {"rgba8ui", VK_FORMAT_R8G8B8A8_UINT, 4},
    {"rgba16", VK_FORMAT_R16G16B16A16_UNORM, 8},
    {"rgba16_snorm", VK_FORMAT_R16G16B16A16_SNORM, 8},
    {"rgba16i", VK_FORMAT_R16G16B16A16_SINT, 8},
    {"rgba16ui", VK_FORMAT_R16G16B16A16_UINT, 8},
    {"rgba16f", VK_FORMAT_R16G16B16A16_SFLOAT, 8},
    {"rgba32i", VK_FORMAT_R32G32B32A32_SINT, 16},
    {"rgba32ui", VK_FORMAT_R32G32B32A32_UINT, 16},
    {"rgba32f", VK_FORMAT_R32G32B32A32_SFLOAT, 16},
};

const Format *format_find(const char *word) {
    for (const Format *format = formats; format < formats + FORMAT_COUNT; format++) {
        if (!strcmp(word, format->name)) return format;
    }
    fail("usage", "unknown format '%.40s'", word);
    return NULL;
}
