// Mali's hardware counters, through either interface of Arm's kernel driver. The host knows which
// a driver has, and what each counter means.
#include "kernel.h"
#include "parse.h"
#include "platform.h"
#include "steps.h"

#ifdef __linux__
enum { KBASE = 0x80, VINSTR = 0xbe, KINSTR = 0xbf };
enum { FRONT_END, TILER, MEMORY, CORE, BLOCK_TYPES, WHOLE_DUMP = 255 };
enum { MAX_PROPERTY_BYTES = 8192, MAX_MAPPED_BYTES = 64 << 20, MAX_ITEMS = 256, MAX_VALUES = 128 };

static int device = -1, reader = -1;
static bool is_kinstr;
static uint8_t *mapped;
static size_t mapped_bytes;

static void close_reader(void) {
    if (mapped) munmap(mapped, mapped_bytes);
    mapped = NULL;
    kernel_close(&reader);
}

static bool map_reader(uint64_t size) {
    if (!size || size > MAX_MAPPED_BYTES) return fail("unsupported", "its buffer's size is absurd");
    void *start = mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, reader, 0);
    if (start == MAP_FAILED) return kernel_refused("mapping its counters");
    mapped = start;
    mapped_bytes = (size_t)size;
    return true;
}

static bool is_mapped(uint64_t offset, uint64_t size) {
    return offset <= mapped_bytes && size <= mapped_bytes - offset;
}

static bool describe(void) {
    close_reader();
    kernel_close(&device);
    if ((device = open("/dev/mali0", O_RDONLY)) < 0) return kernel_refused("/dev/mali0");
    // Job-manager and command-stream GPUs each answer a request of their own.
    struct { uint16_t major, minor; } version = {0};
    bool has_streams = ioctl(device, REQUEST(BOTH_WAYS, KBASE, 0, version), &version) < 0;
    if (has_streams && ioctl(device, REQUEST(BOTH_WAYS, KBASE, 0x34, version), &version) < 0) {
        return kernel_refused("asking /dev/mali0 for its version");
    }
    uint32_t cannot_submit = 2; // where this fails, the next request says whether it matters
    ioctl(device, REQUEST(TO_KERNEL, KBASE, 1, cannot_submit), &cannot_submit);
    static uint8_t properties[MAX_PROPERTY_BYTES];
    struct { uint64_t buffer; uint32_t size, flags; } ask = {.size = sizeof properties};
    ask.buffer = (uintptr_t)properties;
    int size = ioctl(device, REQUEST(TO_KERNEL, KBASE, 3, ask), &ask);
    if (size < 0) return kernel_refused("asking /dev/mali0 for its properties");
    reply_print(" [%d,%u,%u,", has_streams, version.major, version.minor);
    reply_bytes(properties, MIN((size_t)size, sizeof properties));
    reply_print("]");
    return true;
}

// Both interfaces answer [[[type, values], ...], is whole, [top cycles, core cycles], ns].
static void reply_block(unsigned type, uint64_t offset, size_t size) {
    reply_next_item();
    reply_print("[%u,", type);
    reply_bytes(mapped + offset, size);
    reply_print("]");
}

static void reply_sample(bool is_whole, const uint64_t *cycles) {
    reply_print("],%d,[%llu,%llu],%llu]", is_whole, (ull)cycles[0], (ull)cycles[1],
                (ull)platform_now_ns());
}

static uint32_t dump_bytes;
static bool has_cycles;

static bool start_vinstr(void) {
    // 16 or more dumps fill whole pages, and the driver maps nothing else.
    struct { uint32_t dumps, enabled[BLOCK_TYPES]; } setup = {32, {~0u, ~0u, 0, ~0u}};
    unsigned request = REQUEST(TO_KERNEL, KBASE, 8, setup);
    if ((reader = ioctl(device, request, &setup)) < 0) {
        setup.dumps = 16;
        if ((reader = ioctl(device, request, &setup)) < 0) return kernel_refused("vinstr's set-up");
    }
    struct { uint32_t version, features; } api = {0};
    if (ioctl(reader, REQUEST(TO_KERNEL, VINSTR, 0xff, api), &api) < 0 &&
        ioctl(reader, REQUEST(TO_KERNEL, VINSTR, 0xff, api.version), &api.version) < 0) {
        return kernel_refused("vinstr's version");
    }
    has_cycles = api.features != 0;
    uint32_t layout = 0;
    if (ioctl(reader, REQUEST(FROM_KERNEL, VINSTR, 0, layout), &layout) < 0 ||
        ioctl(reader, REQUEST(FROM_KERNEL, VINSTR, 1, dump_bytes), &dump_bytes) < 0) {
        return kernel_refused("vinstr's layout");
    }
    if (api.version != 1 || layout != 5) {
        return fail("unsupported", "vinstr's version %u or layout %u is unknown", api.version,
                    layout);
    }
    return map_reader((uint64_t)dump_bytes * setup.dumps);
}

static bool sample_vinstr(void) {
    struct Dump { uint64_t time_ns; uint32_t event, index; };
    struct { struct Dump dump; uint64_t cycles[2]; } got = {0};
    unsigned get = has_cycles ? REQUEST(FROM_KERNEL, VINSTR, 0x20, got)
                              : REQUEST(FROM_KERNEL, VINSTR, 0x20, got.dump);
    if (ioctl(reader, REQUEST(TO_KERNEL, VINSTR, 0x10, uint32_t), NULL) < 0 ||
        ioctl(reader, get, &got) < 0) {
        return kernel_refused("vinstr's dump");
    }
    uint64_t offset = (uint64_t)got.dump.index * dump_bytes;
    bool is_whole = is_mapped(offset, dump_bytes);
    reply_print(" [[");
    if (is_whole) reply_block(WHOLE_DUMP, offset, dump_bytes);
    reply_sample(is_whole, got.cycles);
    return ioctl(reader, REQUEST(TO_KERNEL, VINSTR, 0x21, got.dump), &got.dump) >= 0 ||
           kernel_refused("returning vinstr's dump");
}

// kinstr_prfcnt's lists are of items like this, which a later driver may lengthen.
enum { ASK_MODE = 0x1000, ASK_ENABLE, SAMPLE_ITEM = 0x2000, CLOCK_ITEM, BLOCK_ITEM };
typedef struct {
    uint16_t type, version;
    uint32_t unused;
    union {
        struct { uint8_t type, set, unused[2]; uint16_t instances, values; } offered;
        struct { uint8_t type, set, unused[6]; uint64_t mask[2]; } enable;
        struct { uint64_t start_ns, end_ns, sequence, user; uint32_t flags; } sample;
        struct { uint32_t domains, unused; uint64_t cycles[4]; } clock;
        struct { uint8_t type, index, set, unused; uint32_t state, offset; } block;
    };
} Item;
enum { LIST_ITEM_BYTES = 32 }; // of what is offered and asked; a sample's items are whole

static uint32_t item_bytes, block_values[BLOCK_TYPES];

static bool kinstr_command(uint16_t code) {
    struct { uint16_t code, unused[3]; uint64_t user; } command = {.code = code};
    return ioctl(reader, REQUEST(TO_KERNEL, KINSTR, 0, command), &command) >= 0 ||
           kernel_refused("kinstr_prfcnt's command");
}

static bool list_kinstr_blocks(void) {
    static uint64_t items[2048];
    struct { uint32_t item_bytes, count; uint64_t items; } list = {0};
    unsigned request = REQUEST(BOTH_WAYS, KBASE, 0x38, list);
    if (ioctl(device, request, &list) < 0) return kernel_refused("kinstr_prfcnt's list");
    uint32_t stride = list.item_bytes, count = list.count;
    if (stride < LIST_ITEM_BYTES || (uint64_t)stride * count > sizeof items) {
        return fail("unsupported", "kinstr_prfcnt's list has an unknown form");
    }
    list.items = (uintptr_t)items;
    if (ioctl(device, request, &list) < 0) return kernel_refused("kinstr_prfcnt's list");
    memset(block_values, 0, sizeof block_values);
    for (uint32_t i = 0; i < count; i++) {
        Item item = {0};
        memcpy(&item, (uint8_t *)items + i * stride, LIST_ITEM_BYTES);
        // The list's end has a block's type, and no values. Other sets count other things.
        if (item.type || item.version || item.offered.set || !item.offered.values) continue;
        if (item.offered.type >= BLOCK_TYPES) continue;
        block_values[item.offered.type] = MIN(item.offered.values, (uint32_t)MAX_VALUES);
    }
    return (block_values[FRONT_END] && block_values[MEMORY] && block_values[CORE]) ||
           fail("unsupported", "kinstr_prfcnt offers no primary counters in a known version");
}

static bool start_kinstr(void) {
    if (!list_kinstr_blocks()) return false;
    static const uint8_t wanted[] = {FRONT_END, MEMORY, CORE};
    uint64_t asked[COUNT(wanted) + 2][LIST_ITEM_BYTES / 8] = {{ASK_MODE}}; // manual; zeros end it
    for (size_t i = 0; i < COUNT(wanted); i++) {
        Item item = {.type = ASK_ENABLE, .enable = {.type = wanted[i], .mask = {~0ull, ~0ull}}};
        memcpy(asked[i + 1], &item, LIST_ITEM_BYTES);
    }
    union {
        struct { uint32_t count, item_bytes; uint64_t items; } in;
        struct { uint32_t item_bytes, mapped_bytes; } out;
    } setup = {.in = {COUNT(asked), LIST_ITEM_BYTES, (uintptr_t)asked}};
    reader = ioctl(device, REQUEST(BOTH_WAYS, KBASE, 0x39, setup), &setup);
    if (reader < 0) return kernel_refused("kinstr_prfcnt's set-up");
    item_bytes = setup.out.item_bytes;
    if (item_bytes < sizeof(Item)) return fail("unsupported", "kinstr_prfcnt's items are short");
    return map_reader(setup.out.mapped_bytes) && kinstr_command(1);
}

// Returns whether all of the sample was there, and was counted all the time.
static bool reply_kinstr_blocks(uint64_t offset, uint64_t *cycles) {
    enum { FAULTY = 1 << 30, TAKEN_AWAY = 1 << 3, PROTECTED = 1 << 5 };
    for (int i = 0; i < MAX_ITEMS && is_mapped(offset, sizeof(Item)); i++, offset += item_bytes) {
        Item item;
        memcpy(&item, mapped + offset, sizeof item);
        if (!item.type) return true;
        if (item.version || (item.type == SAMPLE_ITEM && item.sample.flags & FAULTY)) return false;
        for (uint32_t at = 0; item.type == CLOCK_ITEM && at < MIN(item.clock.domains, 2u); at++) {
            cycles[at] = item.clock.cycles[at];
        }
        if (item.type != BLOCK_ITEM || item.block.type >= BLOCK_TYPES) continue;
        size_t size = block_values[item.block.type] * sizeof(uint64_t);
        if (item.block.state & (TAKEN_AWAY | PROTECTED)) return false;
        if (!is_mapped(item.block.offset, size)) return false;
        reply_block(item.block.type, item.block.offset, size);
    }
    return false;
}

static bool sample_kinstr(void) {
    struct { uint64_t sequence, offset; } sample = {0};
    if (!kinstr_command(3)) return false;
    if (ioctl(reader, REQUEST(FROM_KERNEL, KINSTR, 1, sample), &sample) < 0) {
        return kernel_refused("kinstr_prfcnt's sample");
    }
    uint64_t cycles[2] = {0};
    reply_print(" [[");
    bool is_whole = reply_kinstr_blocks(sample.offset, cycles);
    reply_sample(is_whole, cycles);
    return ioctl(reader, REQUEST(TO_KERNEL, KINSTR, 0x10, sample), &sample) >= 0 ||
           kernel_refused("returning kinstr_prfcnt's sample");
}

bool step_mali(char **words) {
    enum { DESCRIBE, START_VINSTR, START_KINSTR, SAMPLE, CLOSE };
    static const char *const actions[] = {"describe", "vinstr", "kinstr", "sample", "close", NULL};
    uint32_t action;
    if (!parse_choice(words[0], "the action", actions, &action)) return false;
    if (action == DESCRIBE) return describe();
    if (action == SAMPLE) {
        if (!mapped) return fail("usage", "no reader of counters is started");
        return is_kinstr ? sample_kinstr() : sample_vinstr();
    }
    close_reader();
    if (action == CLOSE) {
        kernel_close(&device);
        return true;
    }
    if (device < 0) return fail("usage", "describe comes first");
    is_kinstr = action == START_KINSTR;
    return is_kinstr ? start_kinstr() : start_vinstr();
}
#else
bool step_mali(char **words) { return no_kernel_counters(words); }
#endif
