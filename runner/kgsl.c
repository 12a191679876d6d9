// Adreno's hardware counters, through Qualcomm's kernel driver, which lends them out.
#include "kernel.h"
#include "parse.h"
#include "platform.h"
#include "steps.h"

#ifdef __linux__
enum { KGSL = 0x09, MAX_COUNTERS = 32 };

typedef struct {
    uint32_t group, countable;
    uint64_t value;
} Counter;

static int device = -1;
static Counter held[MAX_COUNTERS];
static uint32_t held_count;

static void put_back(void) {
    for (; held_count; held_count--) {
        const Counter *counter = &held[held_count - 1];
        uint32_t put[4] = {counter->group, counter->countable};
        ioctl(device, REQUEST(TO_KERNEL, KGSL, 0x39, put), put);
    }
    kernel_close(&device);
}

// A group has few registers, and other programs may hold them all.
static bool borrow(char *word) {
    char *items[MAX_COUNTERS], *parts[2];
    uint32_t count;
    put_back();
    if (!parse_list(word, "counters", items, MAX_COUNTERS, &count)) return false;
    if (!count) return true;
    if ((device = open("/dev/kgsl-3d0", O_RDWR)) < 0) return kernel_refused("/dev/kgsl-3d0");
    for (uint32_t i = 0; i < count; i++) {
        Counter wanted = {0};
        if (split(items[i], ':', parts, 2) != 2) return fail("usage", "a counter has two parts");
        if (!parse_u32(parts[0], "a group", 0, 255, &wanted.group)) return false;
        if (!parse_u32(parts[1], "a countable", 0, 1023, &wanted.countable)) return false;
        uint32_t get[5] = {wanted.group, wanted.countable};
        if (ioctl(device, REQUEST(BOTH_WAYS, KGSL, 0x38, get), get) < 0) continue;
        held[held_count++] = wanted;
    }
    return held_count || kernel_refused("borrowing kgsl's counters");
}

bool step_kgsl(char **words) {
    if (strcmp(words[0], "read")) return borrow(words[0]);
    if (!held_count) return fail("usage", "no counters are held");
    struct { Counter *counters; uint32_t count, unused[2]; } read = {held, held_count, {0}};
    if (ioctl(device, REQUEST(BOTH_WAYS, KGSL, 0x3b, read), &read) < 0) {
        return kernel_refused("reading kgsl's counters");
    }
    reply_print(" [[");
    for (const Counter *each = held; each < held + held_count; each++) {
        reply_next_item();
        reply_print("[%u,%u,%llu]", each->group, each->countable, (ull)each->value);
    }
    reply_print("],%llu]", (ull)platform_now_ns());
    return true;
}
#else
bool step_kgsl(char **words) { return no_kernel_counters(words); }
#endif
