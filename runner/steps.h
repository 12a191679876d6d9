// One function for each step of docs/protocol.md. It takes the words after the step's name, and
// either appends its answer to the reply or returns fail(...).
#pragma once
#include "libc.h"

bool step_buffer(char **words);
bool step_chain(char **words);
bool step_compilers(char **words);
bool step_copy(char **words);
bool step_devices(char **words);
bool step_dispatch(char **words);
bool step_download(char **words);
bool step_enqueue(char **words);
bool step_fdinfo(char **words);
bool step_fill(char **words);
bool step_free(char **words);
bool step_hostcopy(char **words);
bool step_image(char **words);
bool step_kgsl(char **words);
bool step_mali(char **words);
bool step_open(char **words);
bool step_pinned(char **words);
bool step_pipeline(char **words);
bool step_read(char **words);
bool step_sense(char **words);
bool step_shader(char **words);
bool step_statistics(char **words);
bool step_texture(char **words);
bool step_upload(char **words);
bool step_write(char **words);
bool step_typed(char **words);
