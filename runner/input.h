#pragma once
#include "libc.h"

// Returns the next line without its ending, or NULL at the end of the input. A line that is too
// long or not printable ASCII is consumed and comes back empty, with `problem` saying why.
char *input_next_line(const char **problem);
