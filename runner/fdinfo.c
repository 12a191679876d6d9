// What DRM's drivers say of each descriptor that a process holds on a GPU.
#include "kernel.h"
#include "parse.h"
#include "platform.h"
#include "steps.h"

#ifdef __linux__
enum { MAX_PROCESSES = 4, MAX_DESCRIPTORS = 1024, MAX_CLIENTS = 64, MAX_TEXT_BYTES = 8192 };

PRINTF(3) static void print_to(char *text, size_t size, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
}

static bool is_drm_client(const char *text, ptrdiff_t size) {
    static const char key[] = "\ndrm-driver:";
    for (ptrdiff_t at = 0; at + (ptrdiff_t)sizeof key <= size; at++) {
        if (!memcmp(text + at, key, sizeof key - 1)) return true;
    }
    return false;
}

bool step_fdinfo(char **words) {
    static char text[MAX_TEXT_BYTES];
    char *items[MAX_PROCESSES], path[48];
    uint32_t count, process, clients = 0;
    if (!parse_list(words[0], "processes", items, MAX_PROCESSES, &count)) return false;
    reply_print(" [[");
    for (uint32_t i = 0; i < count; i++) {
        if (!parse_u32(items[i], "a process", 1, INT32_MAX, &process)) return false;
        for (int file = 0; file < MAX_DESCRIPTORS && clients < MAX_CLIENTS; file++) {
            print_to(path, sizeof path, "/proc/%u/fdinfo/%d", process, file);
            ptrdiff_t size = platform_read_file(path, text, sizeof text);
            if (!is_drm_client(text, size)) continue;
            clients++;
            reply_next_item();
            reply_bytes(text, (size_t)size);
        }
    }
    reply_print("],%llu,%d]", (ull)platform_now_ns(), getpid());
    return true;
}
#else
bool step_fdinfo(char **words) { return no_kernel_counters(words); }
#endif
