// What the readers of the GPU drivers' own counters share. They exist on Linux and Android only.
#pragma once
#include "libc.h"
#include "reply.h"

#ifdef __linux__
#ifndef __ANDROID__
#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>
#endif

// An ioctl's number, as Arm and x86 encode it. The direction is seen from user space.
enum { TO_KERNEL = 1, FROM_KERNEL = 2, BOTH_WAYS = 3 };
#define REQUEST(direction, family, number, argument) \
    ((unsigned)(direction) << 30 | (unsigned)sizeof(argument) << 16 | (family) << 8 | (number))

static inline bool kernel_refused(const char *what) {
    return fail("unsupported", "%s: %s", what, strerror(errno));
}

static inline void kernel_close(int *file) {
    if (*file >= 0) close(*file);
    *file = -1;
}
#else
static inline bool no_kernel_counters(char **words) {
    (void)words;
    return fail("unsupported", "only Linux and Android have this interface");
}
#endif
