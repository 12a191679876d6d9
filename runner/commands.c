// Records commands with a barrier before each, submits them and times each.
#include "gpu.h"
#include "platform.h"
#include "reply.h"
#include "result.h"

#define WORK_STAGES (VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT)
#define WORK_WRITES (VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT)
#define WORK_READS                                                                                 \
    (VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_UNIFORM_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT)

static void publish_writes(VkPipelineStageFlags stages, VkAccessFlags access) {
    VkMemoryBarrier barrier = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
        .srcAccessMask = WORK_WRITES,
        .dstAccessMask = access,
    };
    vk.CmdPipelineBarrier(gpu.commands, WORK_STAGES, stages, 0, 1, &barrier, 0, NULL, 0, NULL);
}

void commands_barrier(void) { publish_writes(WORK_STAGES, WORK_READS | WORK_WRITES); }

bool commands_begin(void) {
    VkCommandBufferBeginInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
        .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT,
    };
    if (!check(vk.ResetCommandPool(gpu.device, gpu.command_pool, 0), "reset commands") ||
        !check(vk.BeginCommandBuffer(gpu.commands, &info), "begin commands")) {
        return false;
    }
    commands_barrier();
    return true;
}

static bool submit_and_wait(uint64_t *host_ns) {
    publish_writes(VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT);
    if (!check(vk.EndCommandBuffer(gpu.commands), "record commands") ||
        !check(vk.ResetFences(gpu.device, 1, &gpu.fence), "reset the fence")) {
        return false;
    }
    VkSubmitInfo info = {
        .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
        .commandBufferCount = 1,
        .pCommandBuffers = &gpu.commands,
    };
    uint64_t start_ns = platform_now_ns();
    if (!check(vk.QueueSubmit(gpu.queue, 1, &info, gpu.fence), "submit")) return false;
    // No timeout: the watchdog also covers a driver that would not honour one.
    VkResult waited = vk.WaitForFences(gpu.device, 1, &gpu.fence, VK_TRUE, UINT64_MAX);
    *host_ns = platform_now_ns() - start_ns;
    if (waited != VK_SUCCESS) gpu.lost = true; // the commands may still be running
    return check(waited, "finish the work");
}

bool commands_run(void) {
    uint64_t host_ns;
    return submit_and_wait(&host_ns);
}

bool commands_begin_timed(void) {
    if (gpu.timed == MAX_TIMED) return fail("usage", "a submission holds %u dispatches", MAX_TIMED);
    if (gpu.timed) {
        commands_barrier();
        return true;
    }
    if (!commands_begin()) return false;
    if (gpu.timestamps) vk.CmdResetQueryPool(gpu.commands, gpu.timestamps, 0, 2 * MAX_TIMED);
    return true;
}

// At the bottom of the pipe for the start too, so that it waits out the barrier and the reset.
static void write_timestamp(uint32_t query) {
    if (!gpu.timestamps) return;
    vk.CmdWriteTimestamp(gpu.commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, gpu.timestamps, query);
}

void commands_start_clock(void) { write_timestamp(2 * gpu.timed); }

void commands_stop_clock(void) { write_timestamp(2 * gpu.timed++ + 1); }

bool commands_run_timed(void) {
    uint32_t count = 2 * gpu.timed;
    uint64_t host_ns, ticks[2 * MAX_TIMED] = {0};
    gpu.timed = 0;
    if (!submit_and_wait(&host_ns)) return false;
    if (gpu.timestamps &&
        !check(vk.GetQueryPoolResults(gpu.device, gpu.timestamps, 0, count, sizeof ticks, ticks,
                                      sizeof *ticks,
                                      VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
               "read the timestamps")) {
        return false;
    }
    reply_print(" [");
    for (uint32_t i = 0; i < count; i++) reply_print("%llu,", (ull)ticks[i]);
    reply_print("%llu]", (ull)host_ns);
    return true;
}
