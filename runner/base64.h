#pragma once
#include "libc.h"

static inline size_t base64_length(size_t size) { return (size + 2) / 3 * 4; }
// Writes base64_length(size) characters.
void base64_encode(const uint8_t *bytes, size_t size, char *text);
// Returns the bytes written, or a negative number if the text is not base64 or does not fit.
ptrdiff_t base64_decode(const char *text, uint8_t *bytes, size_t capacity);
