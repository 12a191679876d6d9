// The formats of images and texel buffers, by GLSL's names.
#pragma once
#include "loader.h"

enum { FORMAT_COUNT = 36 };

typedef struct {
    const char *name;
    VkFormat format;
    uint32_t texel_bytes;
} Format;

extern const Format formats[FORMAT_COUNT];

// Returns NULL, with the error reply set, unless the word names one.
const Format *format_find(const char *word);
