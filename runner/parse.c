#include "parse.h"

#include "base64.h"
#include "reply.h"

uint32_t split(char *text, char separator, char **parts, uint32_t capacity) {
    for (uint32_t count = 1;; count++) {
        if (count <= capacity) parts[count - 1] = text;
        text = strchr(text, separator);
        if (!text) return count;
        *text++ = '\0';
    }
}

static bool read_decimal(const char *word, uint64_t *value) {
    *value = 0;
    do {
        if (*word < '0' || *word > '9' || *value > UINT64_MAX / 10) return false;
        if (__builtin_add_overflow(*value * 10, (uint64_t)(*word - '0'), value)) return false;
    } while (*++word);
    return true;
}

bool parse_u64(const char *word, const char *what, uint64_t low, uint64_t high, uint64_t *value) {
    if (read_decimal(word, value) && *value >= low && *value <= high) return true;
    return fail("usage", "%s must be a number from %llu to %llu, not '%.40s'", what, (ull)low,
                (ull)high, word);
}

bool parse_u32(const char *word, const char *what, uint32_t low, uint32_t high, uint32_t *value) {
    uint64_t wide;
    if (!parse_u64(word, what, low, high, &wide)) return false;
    *value = (uint32_t)wide;
    return true;
}

bool parse_choice(const char *word, const char *what, const char *const *names, uint32_t *index) {
    for (*index = 0; names[*index]; ++*index) {
        if (!strcmp(word, names[*index])) return true;
    }
    return fail("usage", "unknown %s '%.40s'", what, word);
}

bool parse_list(char *word, const char *what, char **items, uint32_t capacity, uint32_t *count) {
    *count = strcmp(word, "-") ? split(word, ',', items, capacity) : 0;
    return *count <= capacity || fail("usage", "at most %u %s are allowed", capacity, what);
}

bool parse_key(char *item, const char *what, uint32_t high, uint32_t *keys, uint32_t at,
               char **rest) {
    char *parts[2];
    if (split(item, ':', parts, 2) != 2) return fail("usage", "%s needs one colon", what);
    if (!parse_u32(parts[0], what, 0, high, &keys[at])) return false;
    for (uint32_t i = 0; i < at; i++) {
        if (keys[i] == keys[at]) return fail("usage", "%s, %u, is given twice", what, keys[at]);
    }
    *rest = parts[1];
    return true;
}

bool parse_bytes(const char *word, const char *what, size_t limit, void **bytes, size_t *size) {
    static uint32_t words[MAX_LINE_BYTES / sizeof(uint32_t)];
    uint8_t *decoded = (uint8_t *)words;
    limit = MIN(limit, sizeof words - 1);
    ptrdiff_t count = base64_decode(word, decoded, limit);
    if (count < 0) {
        return fail("usage", "%s must be base64 of at most %llu bytes", what, (ull)limit);
    }
    decoded[count] = 0;
    *bytes = decoded;
    *size = (size_t)count;
    return true;
}
