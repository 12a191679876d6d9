// The open device, and the one command buffer that every step records into.
#pragma once
#include "physical.h"

enum { MAX_TIMED = 64 }; // commands in one submission

extern struct Gpu {
    Physical physical;
    VkDevice device;
    VkQueue queue;
    VkCommandPool command_pool;
    VkCommandBuffer commands;
    VkCommandBuffer chained[MAX_TIMED]; // `commands`, and more once a chain has needed them
    VkFence fence;
    VkQueryPool timestamps; // null on a queue without them
    VkDescriptorPool descriptors; // for the dispatches of one submission
    uint32_t timed;               // commands that are recorded, and wait for their submission
    bool lost;
} gpu;

void gpu_close(void);

// Starts recording, behind a barrier that makes every earlier write visible.
bool commands_begin(void);
void commands_barrier(void);
// Submits, waits, and makes the writes visible to the host.
bool commands_run(void);

// The same with timestamps. For each command: begin_timed, any binding, start_clock, the command,
// stop_clock. Then run_timed, which appends [start, end, ..., host_ns] to the reply.
bool commands_begin_timed(void);
void commands_start_clock(void);
void commands_stop_clock(void);
bool commands_run_timed(void);
