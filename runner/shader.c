// Shader modules. Drivers trust SPIR-V, so its framing and entry point are checked first.
#include "objects.h"
#include "parse.h"
#include "reply.h"
#include "result.h"
#include "steps.h"

enum {
    SPIRV_MAGIC = 0x07230203,
    HEADER_WORDS = 5,
    OP_ENTRY_POINT = 15,
    OP_CAPABILITY = 17,
    OP_FUNCTION_END = 56,
    MODEL_GL_COMPUTE = 5,
    CAPABILITY_COOPERATIVE_MATRIX = 6022,
};

static bool accepts_version(uint32_t version) {
    uint32_t api = MIN(gpu.physical.properties.apiVersion, HIGHEST_API_VERSION);
    uint32_t newest = api >= VK_API_VERSION_1_3 ? 6 : api >= VK_API_VERSION_1_2 ? 5 : 3;
    uint32_t major = version >> 16, minor = version >> 8 & 0xFF;
    return (major == 1 && minor <= newest) ||
           fail("unsupported", "the shader is SPIR-V %u.%u and the device takes up to 1.%u", major,
                minor, newest);
}

static bool inspect(const uint32_t *code, size_t size, Shader *shader) {
    size_t count = size / sizeof *code;
    if (size % sizeof *code || count < HEADER_WORDS || code[0] != SPIRV_MAGIC) {
        return fail("usage", "the shader is not SPIR-V");
    }
    bool has_main = false, has_function = false;
    for (size_t at = HEADER_WORDS, length; at < count; at += length) {
        const uint32_t *instruction = code + at;
        uint32_t opcode = instruction[0] & 0xFFFF;
        length = instruction[0] >> 16;
        if (!length || length > count - at) return fail("usage", "the SPIR-V is damaged");
        has_main |= opcode == OP_ENTRY_POINT && length >= 5 && instruction[1] == MODEL_GL_COMPUTE &&
                    !memcmp(instruction + 3, "main", sizeof "main");
        shader->uses_matrices |= opcode == OP_CAPABILITY && length == 2 &&
                                 instruction[1] == CAPABILITY_COOPERATIVE_MATRIX;
        has_function |= opcode == OP_FUNCTION_END;
    }
    if (!has_main) return fail("usage", "the shader has no compute entry point named main");
    if (!has_function) return fail("usage", "the SPIR-V is cut short");
    return accepts_version(code[1]);
}

static bool create(Shader *shader, const char *word) {
    void *code;
    VkShaderModuleCreateInfo info = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO};
    if (!parse_bytes(word, "the shader", MAX_LINE_BYTES, &code, &info.codeSize) ||
        !inspect(code, info.codeSize, shader)) {
        return false;
    }
    if (shader->uses_matrices && !gpu.physical.capabilities.matrix.cooperativeMatrix) {
        return fail("unsupported", "the shader needs cooperativeMatrix, which the device lacks");
    }
    info.pCode = code;
    return CREATED(vk.CreateShaderModule(gpu.device, &info, NULL, &shader->handle), shader->handle,
                   "create a shader module");
}

bool step_shader(char **words) {
    Object *object = object_claim(words[0], SHADER);
    return object && object_keep_if(object, create(&object->shader, words[1]));
}
