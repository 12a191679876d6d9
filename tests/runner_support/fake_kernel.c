// Preloaded into the runner, answers the ioctls of /dev/mali0 and /dev/kgsl-3d0 as their drivers do.
//
// FAKE_GPU: the GPU's id, whether it has command streams, and the driver's major and minor version.
// FAKE_COUNTS: `block:index=value` for what each block of that type counts between two samples.
// FAKE_FAULT: one way to misbehave. FAKE_LOG: a file that lists kgsl's gets and puts.
// FAKE_PROC: a folder that stands for /proc/PID/fdinfo.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/ioctl.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { CORE_MASK = 0x13, CORES = 3, CORE_SLOTS = 5, SLICES = 2, DUMP = 256 * (2 + SLICES + CORE_SLOTS) };
enum { SAMPLE_BYTES = 16384, ITEM_BYTES = 56 };
static int mali = -1, kgsl = -1, reader = -1, streams, major, minor;
static int is_set_up, is_started, waiting, is_taken, samples, slots, enabled[4];
static unsigned long long gpu_id;

static int fault(const char *name) { return !strcmp(getenv("FAKE_FAULT") ?: "", name); }
static int refuse(int number) { return errno = number, -1; }

static uint64_t count(int block, int index) {
    char key[32];
    sprintf(key, " %d:%d=", block, index);
    const char *found = strstr(getenv("FAKE_COUNTS") ?: "", key);
    return found ? strtoull(found + strlen(key), NULL, 0) : 0;
}

int open(const char *path, int flags, ...) {
    int is_mali = !strcmp(path, "/dev/mali0"), file;
    char moved[4096];
    if (getenv("FAKE_PROC") && sscanf(path, "/proc/%*d/fdinfo/%d", &file) == 1) {
        sprintf(moved, "%s/%d", getenv("FAKE_PROC"), file);
        path = moved;
    }
    if (!is_mali && strcmp(path, "/dev/kgsl-3d0")) {
        va_list rest;
        va_start(rest, flags);
        return syscall(SYS_openat, AT_FDCWD, path, flags, va_arg(rest, int));
    }
    if (fault("denied")) return refuse(EACCES);
    sscanf(getenv("FAKE_GPU") ?: "", "%llx %d %d %d", &gpu_id, &streams, &major, &minor);
    mali = kgsl = reader = -1;
    is_set_up = is_started = waiting = is_taken = 0;
    return *(is_mali ? &mali : &kgsl) = memfd_create("device", 0);
}

static int properties(uint8_t *at) {
    // Key, log2 of its size, value. The first is one that vkbench has no use for.
    uint64_t all[][3] = {{6, 2, 850000}, {14, 0, 18}, {15, 0, SLICES}, {25, 3, CORE_MASK},
                         {29, 2, 7 << 24}, {62, 2, 1}, {64, 3, CORE_MASK}, {55, 3, gpu_id}};
    int size = 0;
    for (int i = 0; i < 8; i++) {
        uint32_t word = all[i][0] << 2 | all[i][1];
        memcpy(at + size, &word, 4);
        memcpy(at + size + 4, &all[i][2], 1 << all[i][1]);
        size += 4 + (1 << all[i][1]);
    }
    return fault("short-properties") ? size - 3 : size;
}

static int new_reader(size_t size) {
    reader = memfd_create("reader", 0);
    return ftruncate(reader, size) ?: reader;
}

static int kbase(unsigned request, void *argument) {
    uint32_t *words = argument;
    uint64_t *longs = argument;
    int has_kinstr = minor >= (streams ? 10 : 34), has_vinstr = minor < (streams ? 21 : 40);
    if (request == _IOWR(0x80, 0, uint32_t) || request == _IOWR(0x80, 0x34, uint32_t)) {
        if (streams != (_IOC_NR(request) != 0)) return refuse(EPERM);
        return *words = major | minor << 16, 0;
    }
    if (request == _IOW(0x80, 1, uint32_t)) return is_set_up = *words == 2, 0;
    if (!is_set_up) return refuse(EPERM);
    if (request == _IOW(0x80, 3, uint8_t[16])) return properties((uint8_t *)longs[0]);
    if (request == _IOW(0x80, 8, uint8_t[20]) && has_vinstr && !fault("no-vinstr")) {
        if (words[0] & (words[0] - 1) || words[0] * DUMP % 4096) return refuse(EINVAL);
        enabled[0] = words[1], enabled[3] = words[2], enabled[2] = words[4];
        slots = words[0];
        return new_reader(slots * DUMP);
    }
    if (request == _IOWR(0x80, 0x38, uint8_t[16]) && has_kinstr) {
        for (int i = 0; longs[1] && i < 6; i++) { // four blocks, a request's item, and the end
            uint16_t item[16] = {i == 4, fault("new-version"), [4] = i % 4, [6] = 1, i < 4 ? 128 : 0};
            item[4] |= fault("other-set") << 8;
            memcpy((uint8_t *)longs[1] + 32 * i, item, 32);
        }
        return words[0] = 32, words[1] = 6, 0;
    }
    if (request == _IOWR(0x80, 0x39, uint8_t[16]) && has_kinstr) {
        uint8_t(*items)[32] = (void *)longs[1];
        if (words[1] != 32 || *(uint16_t *)items[0] != 0x1000 || items[0][8]) return refuse(EINVAL);
        if (*(uint32_t *)items[words[0] - 1]) return refuse(EINVAL);
        for (int i = 1; i < words[0] - 1; i++) {
            if (*(uint32_t *)items[i] != 0x1001 || items[i][9]) return refuse(EINVAL);
            enabled[items[i][8]] = *(int *)(items[i] + 28);
        }
        words[0] = ITEM_BYTES, words[1] = 4 * SAMPLE_BYTES;
        return new_reader(words[1]);
    }
    return refuse(ENOTTY);
}

static int is_bad_sample(const char *name) { return fault(name) && samples % 2; }

static int vinstr(unsigned request, uint32_t *words) {
    int has_cycles = minor >= 20 || streams, slot = samples % slots;
    if (request == _IOW(0xbe, 0xff, uint8_t[8]) && has_cycles) words[1] = 3;
    else if (request == _IOW(0xbe, 0xff, uint8_t[8])) return refuse(EINVAL);
    if (_IOC_NR(request) == 0xff) return words[0] = 1 + fault("new-version"), 0;
    if (request == _IOR(0xbe, 0, uint32_t)) return *words = 5, 0;
    if (request == _IOR(0xbe, 1, uint32_t)) return *words = fault("short-dump") ? DUMP - 256 : DUMP, 0;
    if (request == _IOW(0xbe, 0x10, uint32_t)) {
        if (fault("lost") && samples >= 3) return refuse(ENODEV);
        uint32_t dump[DUMP / 256][64];
        slot = ++samples % slots;
        for (int at = 0; at < DUMP / 256; at++) {
            int type = at < 2 ? at : at < 2 + SLICES ? 2 : 3;
            int is_absent = type == 3 && !(CORE_MASK >> (at - 2 - SLICES) & 1);
            for (int i = 0; i < 64; i++) dump[at][i] = is_absent ? 999 : enabled[type] ? count(type, i) : 0;
        }
        if (is_bad_sample("saturated")) dump[0][4] = dump[0][6] = UINT32_MAX;
        waiting = 1;
        return pwrite(reader, dump, DUMP, slot * DUMP) < 0;
    }
    if (request == _IOR(0xbe, 0x20, uint8_t[16]) || (has_cycles && request == _IOR(0xbe, 0x20, uint8_t[32]))) {
        if (!waiting || is_taken) return refuse(is_taken ? EBUSY : EAGAIN);
        words[3] = is_bad_sample("outside") ? slots : slot;
        if (_IOC_SIZE(request) == 32) words[4] = count(9, 0), words[6] = count(9, 1);
        return waiting = 0, is_taken = 1, 0;
    }
    if (request == _IOW(0xbe, 0x21, uint8_t[16])) return is_taken-- ? 0 : refuse(EPERM);
    return refuse(EINVAL);
}

static void write_kinstr_sample(uint32_t start) {
    static uint32_t sample[SAMPLE_BYTES / 4];
    memset(sample, 0, sizeof sample);
    uint32_t *item = sample;
    item[0] = 0x2000, item[10] = is_bad_sample("flagged") << 30;
    item += ITEM_BYTES / 4;
    item[0] = 0x2001, item[2] = 2, item[4] = count(9, 0), item[6] = count(9, 1);
    for (int at = 0; at < 1 + SLICES + CORES - fault("short-dump"); at++) {
        int type = at == 0 ? 0 : at <= SLICES ? 2 : 3, offset = 1024 * (1 + at);
        item += ITEM_BYTES / 4;
        item[0] = 0x2002, item[2] = type | at << 8, item[3] = 1;
        item[4] = is_bad_sample("outside") ? 4 * SAMPLE_BYTES - 8 : start + offset;
        for (int i = 0; i < 128 && enabled[type]; i++) {
            ((uint64_t *)sample)[offset / 8 + i] = count(type, i) * (1 + 9 * is_bad_sample("flagged"));
        }
    }
    pwrite(reader, sample, sizeof sample, start);
}

static int kinstr(unsigned request, uint64_t *longs) {
    if (request == _IOW(0xbf, 0, uint8_t[16])) {
        if (longs[0] == 1) return is_started = 1, 0;
        if (longs[0] != 3 || !is_started) return refuse(EINVAL);
        if (fault("lost") && samples >= 3) return refuse(ENODEV);
        write_kinstr_sample(++samples % 4 * SAMPLE_BYTES);
        return waiting = 1, 0;
    }
    if (request == _IOR(0xbf, 1, uint8_t[16])) {
        if (!waiting || is_taken) return refuse(is_taken ? EBUSY : EINVAL);
        longs[0] = samples, longs[1] = samples % 4 * SAMPLE_BYTES;
        return waiting = 0, is_taken = 1, 0;
    }
    if (request == _IOW(0xbf, 0x10, uint8_t[16]) && longs[0] == samples) return is_taken = 0;
    return refuse(EINVAL);
}

static int adreno(unsigned request, uint32_t *words) {
    int is_get = request == _IOWR(9, 0x38, uint8_t[20]);
    if (is_get || request == _IOW(9, 0x39, uint8_t[16])) {
        if (is_get && fault("busy") && words[0] == 8) return refuse(EBUSY);
        FILE *log = fopen(getenv("FAKE_LOG") ?: "/dev/null", "a");
        fprintf(log, "%s %u:%u\n", is_get ? "get" : "put", words[0], words[1]);
        return fclose(log);
    }
    if (request != _IOWR(9, 0x3b, uint8_t[24])) return refuse(ENOTTY);
    if (fault("switched-off")) return refuse(EPERM);
    struct { uint32_t group, countable; uint64_t value; } *reads = *(void **)words;
    samples = fault("reset") ? samples % 2 + 1 : samples + 1;
    for (int i = 0; i < words[2]; i++) reads[i].value = samples * count(reads[i].group, reads[i].countable);
    return 0;
}

int ioctl(int file, unsigned long request, void *argument) {
    if (file == reader && _IOC_TYPE(request) == 0xbe) return vinstr(request, argument);
    if (file == reader && _IOC_TYPE(request) == 0xbf) return kinstr(request, argument);
    if (file == mali && _IOC_TYPE(request) == 0x80) return kbase(request, argument);
    if (file == kgsl && _IOC_TYPE(request) == 9) return adreno(request, argument);
    return syscall(SYS_ioctl, file, request, argument);
}
