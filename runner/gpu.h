// The open device, and the one command buffer that every step records into.
#pragma once
#include "physical.h"

extern struct Gpu {
    Physical physical;
    VkDevice device;
    VkQueue queue;
    VkCommandPool command_pool;
    VkCommandBuffer commands;
    VkFence fence;
    VkQueryPool timestamps; // null on a queue without them
    bool lost;
} gpu;

void gpu_close(void);

// Starts recording, behind a barrier that makes every earlier write visible.
bool commands_begin(void);
// Submits, waits, and makes the writes visible to the host.
bool commands_run(void);

// The same with timestamps: begin_timed, any binding, start_clock, the one command, run_timed.
bool commands_begin_timed(void);
void commands_start_clock(void);
// Appends [start, end, host_ns] to the reply.
bool commands_run_timed(void);
