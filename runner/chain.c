// Times many copies of one dispatch together: back to back, behind barriers, or submitted singly.
#include "objects.h"
#include "parse.h"
#include "platform.h"
#include "reply.h"
#include "result.h"
#include "steps.h"

enum { MAX_LINKS = 4096, MAX_LIST_BYTES = 1024 };
enum { NOTHING, BARRIER, SUBMISSION };

static bool run_in_one_submission(char **words, uint32_t links, bool with_barriers) {
    uint32_t counts[3];
    if (!dispatch_prepare(words, counts)) return false;
    commands_start_clock();
    for (uint32_t link = 0; link < links; link++) {
        if (link && with_barriers) commands_barrier();
        vk.CmdDispatch(gpu.commands, counts[0], counts[1], counts[2]);
    }
    commands_stop_clock();
    return commands_run_timed();
}

static bool allocate_spares(void) {
    VkCommandBufferAllocateInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
        .commandPool = gpu.command_pool,
        .level = VK_COMMAND_BUFFER_LEVEL_PRIMARY,
        .commandBufferCount = MAX_TIMED - 1,
    };
    gpu.chained[0] = gpu.commands;
    if (gpu.chained[1]) return true;
    VkResult result = vk.AllocateCommandBuffers(gpu.device, &info, gpu.chained + 1);
    return check(result, "allocate commands");
}

// Parsing cuts a list in place, and these are needed again.
static bool prepare_from_copies(char **words, uint32_t counts[3]) {
    char lists[2][MAX_LIST_BYTES];
    for (size_t i = 0; i < COUNT(lists); i++) {
        size_t size = strlen(words[4 + i]) + 1;
        if (size > MAX_LIST_BYTES) return fail("usage", "a list is too long");
        memcpy(lists[i], words[4 + i], size);
    }
    char *copies[] = {words[0], words[1], words[2], words[3], lists[0], lists[1]};
    return dispatch_prepare(copies, counts);
}

// As if `link` dispatches were enqueued: only the first resets the pools, and each has a barrier.
static bool record_alone(char **words, uint32_t link) {
    VkCommandBufferBeginInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
        .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT,
    };
    uint32_t counts[3];
    gpu.commands = gpu.chained[link];
    gpu.timed = link;
    if (link && !check(vk.BeginCommandBuffer(gpu.commands, &info), "begin commands")) return false;
    if (!prepare_from_copies(words, counts)) return false;
    vk.CmdDispatch(gpu.commands, counts[0], counts[1], counts[2]);
    return check(vk.EndCommandBuffer(gpu.commands), "record commands");
}

static bool submit_all_and_wait(uint32_t links) {
    for (uint32_t link = 0; link < links; link++) {
        VkSubmitInfo info = {
            .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
            .commandBufferCount = 1,
            .pCommandBuffers = &gpu.chained[link],
        };
        VkFence fence = link + 1 == links ? gpu.fence : VK_NULL_HANDLE;
        if (!check(vk.QueueSubmit(gpu.queue, 1, &info, fence), "submit")) return false;
    }
    return check(vk.WaitForFences(gpu.device, 1, &gpu.fence, VK_TRUE, UINT64_MAX),
                 "finish the work");
}

static bool run_in_submissions(char **words, uint32_t links) {
    bool recorded = allocate_spares();
    for (uint32_t link = 0; recorded && link < links; link++) recorded = record_alone(words, link);
    gpu.commands = gpu.chained[0];
    gpu.timed = 0;
    if (!recorded || !check(vk.ResetFences(gpu.device, 1, &gpu.fence), "reset the fence")) {
        return false;
    }
    uint64_t start_ns = platform_now_ns();
    if (!submit_all_and_wait(links)) {
        gpu.lost = true; // the earlier ones may still be running
        return false;
    }
    reply_print(" [0,0,%llu]", (ull)(platform_now_ns() - start_ns));
    return true;
}

bool step_chain(char **words) {
    static const char *const names[] = {"nothing", "barrier", "submission", NULL};
    uint32_t between, links;
    if (!parse_choice(words[7], "link", names, &between) ||
        !parse_u32(words[6], "the length", 1, between == SUBMISSION ? MAX_TIMED : MAX_LINKS,
                   &links)) {
        return false;
    }
    return between == SUBMISSION ? run_in_submissions(words, links)
                                 : run_in_one_submission(words, links, between == BARRIER);
}
