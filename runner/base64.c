#include "base64.h"

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void base64_encode(const uint8_t *bytes, size_t size, char *text) {
    for (size_t at = 0; at < size; at += 3) {
        size_t left = size - at;
        uint32_t group = (uint32_t)bytes[at] << 16;
        if (left > 1) group |= (uint32_t)bytes[at + 1] << 8;
        if (left > 2) group |= bytes[at + 2];
        *text++ = alphabet[group >> 18];
        *text++ = alphabet[group >> 12 & 63];
        *text++ = left > 1 ? alphabet[group >> 6 & 63] : '=';
        *text++ = left > 2 ? alphabet[group & 63] : '=';
    }
}

ptrdiff_t base64_decode(const char *text, uint8_t *bytes, size_t capacity) {
    static uint8_t value_plus_one[256]; // 0 outside the alphabet
    for (uint8_t i = 0; i < 64; i++) value_plus_one[(uint8_t)alphabet[i]] = (uint8_t)(i + 1);

    size_t length = strlen(text);
    if (length % 4) return -1;
    for (int padding = 0; padding < 2 && length && text[length - 1] == '='; padding++) length--;
    if (length * 3 / 4 > capacity) return -1;

    size_t size = 0;
    uint32_t bits = 0, held = 0;
    for (size_t at = 0; at < length; at++) {
        uint32_t value = value_plus_one[(uint8_t)text[at]];
        if (!value) return -1;
        bits = bits << 6 | (value - 1);
        held += 6;
        if (held >= 8) {
            held -= 8;
            bytes[size++] = (uint8_t)(bits >> held);
        }
    }
    return (ptrdiff_t)size;
}
