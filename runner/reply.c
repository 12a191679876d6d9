#include "reply.h"

#include "base64.h"
#include "platform.h"

static char line[MAX_LINE_BYTES];
static size_t length; // always leaves room for the line feed
static bool overflowed;

static void append(const char *format, va_list arguments) {
    size_t room = sizeof line - length;
    int size = vsnprintf(line + length, room, format, arguments);
    if (size < 0 || (size_t)size >= room) overflowed = true;
    else length += (size_t)size;
}

void reply_begin(const char *word) {
    length = 0;
    overflowed = false;
    reply_print("%s", word);
}

void reply_print(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    append(format, arguments);
    va_end(arguments);
}

// Takes one character off the text; a malformed one becomes U+FFFD.
static uint32_t next_code_point(const uint8_t **text, const uint8_t *end) {
    uint32_t code = *(*text)++;
    if (code < 0x80) return code;
    if (code < 0xC2 || code > 0xF4) return 0xFFFD;
    int following = code >= 0xF0 ? 3 : code >= 0xE0 ? 2 : 1;
    for (code &= 0x3Fu >> following; following; following--) {
        if (*text == end || (**text & 0xC0) != 0x80) return 0xFFFD;
        code = code << 6 | (*(*text)++ & 0x3Fu);
    }
    return code > 0x10FFFF || (code >= 0xD800 && code < 0xE000) ? 0xFFFD : code;
}

void reply_string(const char *text, size_t capacity) {
    const uint8_t *at = (const uint8_t *)text, *end = at + capacity;
    reply_print("\"");
    while (at < end && *at) {
        uint32_t code = next_code_point(&at, end);
        if (code > 0xFFFF) {
            reply_print("\\u%04x\\u%04x", 0xD7C0 + (code >> 10), 0xDC00 + (code & 0x3FF));
        } else if (code < ' ' || code > '~' || code == '"' || code == '\\') {
            reply_print("\\u%04x", code);
        } else {
            reply_print("%c", (char)code);
        }
    }
    reply_print("\"");
}

void reply_bytes(const void *bytes, size_t size) {
    reply_print("\"");
    if (base64_length(size) >= sizeof line - length) {
        overflowed = true;
        return;
    }
    base64_encode(bytes, size, line + length);
    length += base64_length(size);
    reply_print("\"");
}

void reply_next_item(void) {
    if (line[length - 1] != '[') reply_print(",");
}

bool fail(const char *kind, const char *format, ...) {
    reply_begin("error");
    reply_print(" %s ", kind);
    va_list arguments;
    va_start(arguments, format);
    append(format, arguments);
    va_end(arguments);
    return false;
}

bool reply_send(bool hold) {
    static char held[64 << 10];
    static size_t held_length;
    if (overflowed) fail("vulkan", "the driver's answer does not fit in a line");
    line[length] = '\n';
    bool fits = length < sizeof held - held_length;
    if (fits) {
        memcpy(held + held_length, line, length + 1);
        held_length += length + 1;
        if (hold) return true;
    }
    size_t size = held_length;
    held_length = 0;
    return platform_write(held, size) && (fits || platform_write(line, length + 1));
}
