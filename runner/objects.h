// What the host has made, by id. A half-made object holds null handles and is safe to destroy.
#pragma once
#include "formats.h"
#include "gpu.h"

enum { MAX_ID = 4095, MAX_BINDINGS = 64, MAX_SETS = 8, MAX_PUSH_WORDS = 64, MAX_CONSTANTS = 64 };

typedef struct {
    uint8_t *incoherent; // a mapping that needs flushing, in place of `mapped`
    VkBuffer handle;
    VkDeviceMemory memory;
    uint64_t size;
    uint8_t *mapped; // NULL unless the host can reach it
    bool is_general; // it can be bound as texels, and has an address where the device gives any
    VkBufferView views[FORMAT_COUNT]; // each made when it is first bound
} Buffer;

typedef struct {
    VkImage handle;
    VkDeviceMemory memory;
    VkImageView view;
    VkSampler sampler;
    VkExtent3D extent;
    uint32_t layers;
    VkImageUsageFlags usage;
    VkImageLayout layout; // between steps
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
    uint32_t set, number, count;
    VkDescriptorType type;
} Binding;

typedef struct {
    VkPipeline handle; // null until it is compiled, or if `result` is a refusal
    VkResult result;
    Shader shader;
    Constants constants;
    Subgroups subgroups;
    VkPipelineLayout layout;
    VkDescriptorSetLayout set_layouts[MAX_SETS];
    uint32_t set_count, binding_count, resource_count, push_words;
    Binding bindings[MAX_BINDINGS];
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
// Before an object is freed, since a pipeline that waits may be it, or point to it.
void compile_dependents(const Object *object);
void compile_none(void);
// Returns NULL, with the error reply set, unless the word names a pipeline that compiles.
const Pipeline *compiled_pipeline(const char *word);

bool memory_allocate(const VkMemoryRequirements *needs, MemoryKind kind, VkDeviceMemory *memory);
bool buffer_create(uint64_t size, MemoryKind kind, Buffer *buffer);
bool buffer_view(Buffer *buffer, const char *format, VkDescriptorType type, VkBufferView *view);
bool buffer_address(const Buffer *buffer, uint64_t *address);
void buffer_destroy(Buffer *buffer);
void image_destroy(Image *image);
// Records the binding of the resources that the word lists.
bool descriptors_bind(char *word, const Pipeline *pipeline);
void pipeline_destroy(Pipeline *pipeline);
VkPipelineCreateFlags statistics_capture_flags(void);
void transfer_release_staging(void);
// Records all that comes before the dispatch that these words describe, and gives its grid.
bool dispatch_prepare(char **words, uint32_t counts[3]);
