// What the generated vulkan_core.h expects of its platform: integer types and calling conventions.
#pragma once
#include <stddef.h>
#include <stdint.h>

#if defined(__ANDROID__) && defined(__arm__)
// Android's Vulkan passes floats in registers, although the rest of armeabi-v7a does not.
#define VKAPI_ATTR __attribute__((pcs("aapcs-vfp")))
#else
#define VKAPI_ATTR
#endif
#define VKAPI_CALL
#define VKAPI_PTR VKAPI_ATTR
