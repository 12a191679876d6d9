#include "objects.h"

#include "parse.h"
#include "reply.h"
#include "steps.h"

static Object objects[MAX_ID + 1];

static Object *slot(const char *word) {
    uint32_t id;
    return parse_u32(word, "an id", 1, MAX_ID, &id) ? &objects[id] : NULL;
}

static void destroy(Object *object) {
    switch (object->kind) {
    case UNUSED: return;
    case BUFFER: buffer_destroy(&object->buffer); break;
    case IMAGE: image_destroy(&object->image); break;
    case SHADER: vk.DestroyShaderModule(gpu.device, object->shader.handle, NULL); break;
    case PIPELINE: pipeline_destroy(&object->pipeline); break;
    }
    memset(object, 0, sizeof *object);
}

Object *object_claim(const char *word, ObjectKind kind) {
    Object *object = slot(word);
    if (!object) return NULL;
    if (object->kind != UNUSED) {
        fail("usage", "id %.40s is in use", word);
        return NULL;
    }
    object->kind = kind;
    return object;
}

bool object_keep_if(Object *object, bool made) {
    if (!made) destroy(object);
    return made;
}

Object *object_find(const char *word, ObjectKind kind) {
    static const char *const names[] = {"unused", "a buffer", "an image", "a shader", "a pipeline"};
    Object *object = slot(word);
    if (!object || object->kind == kind) return object;
    fail("usage", "id %.40s is %s, not %s", word, names[object->kind], names[kind]);
    return NULL;
}

uint32_t objects_count(ObjectKind kind) {
    uint32_t count = 0;
    for (size_t id = 1; id <= MAX_ID; id++) count += objects[id].kind == kind;
    return count;
}

void objects_destroy_all(void) {
    compile_none();
    for (size_t id = 1; id <= MAX_ID; id++) destroy(&objects[id]);
}

bool step_free(char **words) {
    Object *object = slot(words[0]);
    if (!object) return false;
    if (object->kind == UNUSED) return fail("usage", "id %.40s is unused", words[0]);
    compile_dependents(object);
    destroy(object);
    return true;
}
