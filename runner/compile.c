// Compiles pipelines: each as it is made, or all that wait, in parallel, when one is first needed.
#include "objects.h"
#include "parse.h"
#include "platform.h"
#include "reply.h"
#include "result.h"
#include "steps.h"

// No new compilation starts later than this into a step, which must end within its deadline.
#define SPELL_NS 2000000000ull

static uint32_t compilers = 1;
static Pipeline *waiting[MAX_ID];
static uint32_t waiting_count, next_waiting;
static uint64_t spell_ends_ns;

bool step_compilers(char **words) {
    uint32_t count;
    if (!parse_u32(words[0], "the compilers", 1, MAX_THREADS, &count)) return false;
    compilers = count;
    return true;
}

static void compile(Pipeline *pipeline) {
    const Capabilities *enabled = &gpu.physical.capabilities;
    const Constants *constants = &pipeline->constants;
    VkSpecializationInfo specialization = {constants->count, constants->entries,
                                           constants->count * 4, constants->values};
    VkPipelineShaderStageRequiredSubgroupSizeCreateInfo required = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
        .requiredSubgroupSize = pipeline->subgroups.size,
    };
    VkComputePipelineCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
        .stage.pNext = pipeline->subgroups.size ? &required : NULL,
        .stage.stage = VK_SHADER_STAGE_COMPUTE_BIT,
        .stage.module = pipeline->shader.handle,
        .stage.pName = "main",
        .stage.pSpecializationInfo = constants->count ? &specialization : NULL,
        .layout = pipeline->layout,
        .basePipelineIndex = -1,
    };
    if (enabled->executables.pipelineExecutableInfo) {
        info.flags = statistics_capture_flags();
    }
    // Vulkan requires this of cooperative matrices in SPIR-V before 1.6.
    if ((pipeline->shader.uses_matrices || pipeline->subgroups.full) &&
        enabled->subgroup_size.computeFullSubgroups) {
        info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
    }
    VkPipeline handle = VK_NULL_HANDLE;
    pipeline->result = vk.CreateComputePipelines(gpu.device, VK_NULL_HANDLE, 1, &info, NULL, &handle);
    // Adreno's driver answers VK_INCOMPLETE when its compiler gives up.
    if (pipeline->result == VK_SUCCESS) pipeline->handle = handle;
}

static void compile_in_turn(void) {
    do {
        uint32_t index = __atomic_fetch_add(&next_waiting, 1, __ATOMIC_RELAXED);
        if (index >= waiting_count) return;
        compile(waiting[index]);
    } while (platform_now_ns() < spell_ends_ns);
}

static void compile_for_a_spell(void) {
    spell_ends_ns = platform_now_ns() + SPELL_NS;
    platform_run_on_threads(compile_in_turn, MIN(compilers, waiting_count));
    uint32_t left = 0;
    while (next_waiting < waiting_count) waiting[left++] = waiting[next_waiting++];
    waiting_count = left;
    next_waiting = 0;
}

static bool is_awaited(const Object *object) {
    for (uint32_t i = 0; i < waiting_count; i++) {
        if (object->kind == PIPELINE && waiting[i] == &object->pipeline) return true;
        if (object->kind == SHADER && waiting[i]->shader.handle == object->shader.handle) return true;
    }
    return false;
}

void compile_dependents(const Object *object) {
    while (is_awaited(object)) compile_for_a_spell();
}

void compile_none(void) { waiting_count = 0; }

static bool is_compiled(const Pipeline *pipeline) {
    if (pipeline->handle) return true;
    if (pipeline->result == VK_ERROR_DEVICE_LOST) return check(pipeline->result, "compile");
    return refuse(pipeline->result, "the driver's compiler refused the shader");
}

bool compile_or_defer(Pipeline *pipeline) {
    if (compilers > 1) {
        waiting[waiting_count++] = pipeline;
        return true;
    }
    compile(pipeline);
    return is_compiled(pipeline);
}

const Pipeline *compiled_pipeline(const char *word) {
    Object *object = object_find(word, PIPELINE);
    if (!object) return NULL;
    const Pipeline *pipeline = &object->pipeline;
    while (waiting_count && !pipeline->handle && !pipeline->result) compile_for_a_spell();
    return is_compiled(pipeline) ? pipeline : NULL;
}
