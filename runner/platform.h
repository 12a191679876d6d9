// All that the runner asks of the operating system.
#pragma once
#include "libc.h"

typedef void (*AnyFunction)(void);

enum { MAX_THREADS = 16, THREAD_STACK_BYTES = 8 << 20 }; // a compiler recurses deeply

// Takes standard output for the protocol and sends what drivers print there to standard error.
bool platform_start(void);
// Returns the bytes read from standard input: 0 at its end.
size_t platform_read(void *bytes, size_t capacity);
bool platform_write(const void *bytes, size_t size);
// Returns the bytes read from the start of a file, or a negative number.
ptrdiff_t platform_read_file(const char *path, void *bytes, size_t capacity);
uint64_t platform_now_ns(void);
// Ends the process unless it is called again within that time.
void platform_set_watchdog(uint32_t seconds);
// Calls it on this thread and on up to `count` - 1 others, and waits for all.
void platform_run_on_threads(AnyFunction function, uint32_t count);
// Returns the loader's vkGetInstanceProcAddr, or NULL where there is no loader.
AnyFunction platform_open_loader(void);
extern const char *const platform_loader_advice;
