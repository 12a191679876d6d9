#include "input.h"

#include "platform.h"
#include "reply.h"

static char chunk[1 << 16];
static size_t chunk_start, chunk_end;
static char line[MAX_LINE_BYTES + 2]; // with a carriage return and the terminator

static bool is_printable(const char *text, size_t length) {
    bool printable = true;
    for (size_t i = 0; i < length; i++) printable &= text[i] >= ' ' && text[i] <= '~';
    return printable;
}

char *input_next_line(const char **problem) {
    size_t length = 0;
    bool too_long = false;
    for (const char *feed = NULL; !feed;) {
        if (chunk_start == chunk_end) {
            chunk_start = 0;
            chunk_end = platform_read(chunk, sizeof chunk);
            if (!chunk_end) return NULL; // a line that was cut short is never run
        }
        const char *start = chunk + chunk_start;
        feed = memchr(start, '\n', chunk_end - chunk_start);
        size_t size = feed ? (size_t)(feed - start) : chunk_end - chunk_start;
        chunk_start += size + (feed != NULL);
        too_long |= size >= sizeof line - length;
        if (too_long) continue;
        memcpy(line + length, start, size);
        length += size;
    }
    if (length && line[length - 1] == '\r') length--;
    *problem = too_long || length > MAX_LINE_BYTES ? "a line holds at most 8 MiB"
               : !is_printable(line, length)       ? "a line holds printable ASCII only"
                                                   : NULL;
    line[*problem ? 0 : length] = '\0';
    return line;
}
