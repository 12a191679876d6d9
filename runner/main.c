// vkbench's native worker: reads the steps of docs/protocol.md and answers each with one line.
#include "gpu.h"
#include "input.h"
#include "parse.h"
#include "platform.h"
#include "reply.h"
#include "steps.h"

enum { IDLE_SECONDS = 15 * 60, MAX_DEADLINE_SECONDS = 7 * 24 * 3600, MAX_WORDS = 9 };
enum { MAX_GATHER_MS = 5000 };

static uint32_t deadline_seconds = 60;
static uint32_t gather_ms;

static bool step_deadline(char **words) {
    uint32_t seconds;
    if (!parse_u32(words[0], "the deadline", 1, MAX_DEADLINE_SECONDS, &seconds)) return false;
    deadline_seconds = seconds;
    return true;
}

static bool step_gather(char **words) {
    uint32_t milliseconds;
    if (!parse_u32(words[0], "the wait", 0, MAX_GATHER_MS, &milliseconds)) return false;
    gather_ms = milliseconds;
    return true;
}

static const struct Step {
    const char *name;
    bool (*run)(char **words);
    uint32_t word_count;
    bool needs_device;
} steps[] = {
    {"devices", step_devices, 0, false},
    {"open", step_open, 1, false},
    {"deadline", step_deadline, 1, false},
    {"gather", step_gather, 1, false},
    {"compilers", step_compilers, 1, false},
    {"sense", step_sense, 1, false},
    {"mali", step_mali, 1, false},
    {"kgsl", step_kgsl, 1, false},
    {"fdinfo", step_fdinfo, 1, false},
    {"buffer", step_buffer, 3, true},
    {"image", step_image, 5, true},
    {"texture", step_texture, 6, true},
    {"upload", step_upload, 2, true},
    {"download", step_download, 2, true},
    {"shader", step_shader, 2, true},
    {"pipeline", step_pipeline, 5, true},
    {"pinned", step_pinned, 6, true},
    {"write", step_write, 3, true},
    {"fill", step_fill, 4, true},
    {"read", step_read, 3, true},
    {"enqueue", step_enqueue, 6, true},
    {"dispatch", step_dispatch, 6, true},
    {"copy", step_copy, 3, true},
    {"chain", step_chain, 8, true},
    {"typed", step_typed, 3, true},
    {"hostcopy", step_hostcopy, 4, true},
    {"statistics", step_statistics, 1, true},
    {"free", step_free, 1, true},
};

static bool run_step(char *line) {
    char *words[MAX_WORDS];
    uint32_t count = split(line, ' ', words, MAX_WORDS) - 1;
    for (const struct Step *step = steps; step < steps + COUNT(steps); step++) {
        if (strcmp(words[0], step->name)) continue;
        if (count != step->word_count) {
            return fail("usage", "%s takes %u words, not %u", step->name, step->word_count, count);
        }
        if (step->needs_device && !gpu.device) return fail("usage", "no device is open");
        if (step->needs_device && gpu.lost) return fail("lost", "the device was lost earlier");
        if (gpu.timed && step->run != step_enqueue && step->run != step_dispatch) {
            return fail("usage", "only a dispatch can follow an enqueue");
        }
        return step->run(words + 1);
    }
    return fail("usage", "unknown step '%.40s'", words[0]);
}

int main(void) {
    if (!platform_start()) return 1;
    platform_set_watchdog(IDLE_SECONDS);
    reply_begin("vkbench-worker 1");

    bool request_failed = false, hold = false;
    uint64_t hold_until_ns = 0;
    const char *problem;
    for (char *line; reply_send(hold) && (line = input_next_line(&problem));) {
        if (!hold) hold_until_ns = platform_now_ns() + (uint64_t)gather_ms * 1000000u;
        platform_set_watchdog(deadline_seconds);
        reply_begin("ok");
        bool at_end = !strcmp(line, "end");
        if (at_end) request_failed = false;
        else if (request_failed) reply_begin("skip");
        else request_failed = problem ? !fail("usage", "%s", problem) : !run_step(line);
        if (at_end || request_failed) gpu.timed = 0; // what was enqueued never runs
        hold = !at_end && (gpu.timed || platform_now_ns() < hold_until_ns);
        platform_set_watchdog(IDLE_SECONDS);
    }

    platform_set_watchdog(deadline_seconds);
    gpu_close();
    loader_close();
    return 0;
}
