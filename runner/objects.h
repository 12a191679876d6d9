// What the host has made, by id. A half-made object holds null handles and is safe to destroy.
#pragma once
#include "gpu.h"

enum { MAX_ID = 4095, MAX_BINDINGS = 16, MAX_PUSH_WORDS = 64, MAX_CONSTANTS = 64 };

typedef struct {
    uint8_t *incoherent; // a mapping that needs flushing, in place of `mapped`
    VkBuffer handle;
    VkDeviceMemory memory;
    uint64_t size;
    uint8_t *mapped; // NULL unless the host can reach it
} Buffer;

typedef struct {
    VkImage handle;
    VkDeviceMemory memory;
    VkImageView view;
    VkSampler sampler;
    VkExtent3D extent;
    uint64_t packed_size;
} Image;

typedef struct {
    VkShaderModule handle;
    bool uses_matrices;
} Shader;

typedef struct {
    uint32_t count;
    VkSpecializationMapEntry entries[MAX_CONSTANTS];
    uint32_t values[MAX_CONSTANTS];
} Constants;

typedef struct {
    uint32_t size; // 0 leaves it to the compiler
    bool full;
} Subgroups;

typedef struct {
    VkPipeline handle; // null until it is compiled, or if `result` is a refusal
    VkResult result;
    Shader shader;
    Constants constants;
    Subgroups subgroups;
    VkPipelineLayout layout;
    VkDescriptorSetLayout set_layout;
    uint32_t binding_count, push_words;
    uint32_t bindings[MAX_BINDINGS];
    VkDescriptorType types[MAX_BINDINGS];
} Pipeline;

typedef enum { UNUSED, BUFFER, IMAGE, SHADER, PIPELINE } ObjectKind;

typedef struct {
    ObjectKind kind;
    union {
        Buffer buffer;
        Image image;
        Shader shader;
        Pipeline pipeline;
    };
} Object;

// Takes the unused id that the word names. Returns NULL, with the error reply set, if it cannot.
Object *object_claim(const char *word, ObjectKind kind);
// Passes `made` on, giving the object and its id up if that is false.
bool object_keep_if(Object *object, bool made);
// Returns NULL, with the error reply set, unless the word names an object of that kind.
Object *object_find(const char *word, ObjectKind kind);
uint32_t objects_count(ObjectKind kind);
void objects_destroy_all(void);

bool compile_or_defer(Pipeline *pipeline);
// Before a shader or a pipeline is freed, since those that wait point to them.
void compile_waiting(void);
void compile_none(void);
// Returns NULL, with the error reply set, unless the word names a pipeline that compiles.
const Pipeline *compiled_pipeline(const char *word);

bool memory_allocate(const VkMemoryRequirements *needs, MemoryKind kind, VkDeviceMemory *memory);
bool buffer_create(uint64_t size, MemoryKind kind, Buffer *buffer);
void buffer_destroy(Buffer *buffer);
void image_destroy(Image *image);
void pipeline_destroy(Pipeline *pipeline);
VkPipelineCreateFlags statistics_capture_flags(void);
void transfer_release_staging(void);
// Records all that comes before the dispatch that these words describe, and gives its grid.
bool dispatch_prepare(char **words, uint32_t counts[3]);
