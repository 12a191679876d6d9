// Reads small files, such as a phone's thermal zones, without starting a shell for each.
#include "parse.h"
#include "platform.h"
#include "reply.h"
#include "steps.h"

enum { MAX_PATHS = 1024, MAX_PATH_BYTES = 4096, SENSED_BYTES = 256 };

bool step_sense(char **words) {
    char *items[MAX_PATHS];
    uint32_t count;
    if (!parse_list(words[0], "paths", items, MAX_PATHS, &count)) return false;
    reply_print(" [");
    for (uint32_t i = 0; i < count; i++) {
        void *path;
        size_t length;
        if (!parse_bytes(items[i], "a path", MAX_PATH_BYTES, &path, &length)) return false;
        if (strlen(path) != length) return fail("usage", "a path holds a zero byte");
        uint8_t contents[SENSED_BYTES];
        ptrdiff_t size = platform_read_file(path, contents, sizeof contents);
        reply_next_item();
        if (size < 0) reply_print("null");
        else reply_bytes(contents, (size_t)size);
    }
    reply_print("]");
    return true;
}
