// Linux, Android and macOS.
#ifndef _WIN32
#include "platform.h"

#ifndef __ANDROID__
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>
#endif

#if defined(__ANDROID__)
static const char *const loader_names[] = {"libvulkan.so"};
const char *const platform_loader_advice = "libvulkan.so cannot be opened; it needs Android 9";
#elif defined(__APPLE__)
static const char *const loader_names[] = {
    "libvulkan.1.dylib", "/opt/homebrew/lib/libvulkan.1.dylib", "/usr/local/lib/libvulkan.1.dylib",
    "libMoltenVK.dylib", "/opt/homebrew/lib/libMoltenVK.dylib", "/usr/local/lib/libMoltenVK.dylib",
};
const char *const platform_loader_advice = "install MoltenVK (brew install molten-vk)";
#else
static const char *const loader_names[] = {"libvulkan.so.1"};
const char *const platform_loader_advice =
    "libvulkan.so.1 cannot be opened; install it (libvulkan1 on Debian and Ubuntu)";
#endif

static int protocol_output;

bool platform_start(void) {
    signal(SIGALRM, SIG_DFL); // an ignored signal is inherited, and would silence the watchdog
    protocol_output = dup(1);
    return protocol_output >= 0 && dup2(2, 1) >= 0;
}

size_t platform_read(void *bytes, size_t capacity) {
    for (;;) {
        ptrdiff_t size = read(0, bytes, capacity);
        if (size >= 0) return (size_t)size;
        if (errno != EINTR) return 0;
    }
}

bool platform_write(const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ptrdiff_t written = write(protocol_output, (const char *)bytes + done, size - done);
        if (written < 0 && errno != EINTR) return false;
        if (written > 0) done += (size_t)written;
    }
    return true;
}

ptrdiff_t platform_read_file(const char *path, void *bytes, size_t capacity) {
    int file = open(path, O_RDONLY | O_NONBLOCK);
    if (file < 0) return -1;
    ptrdiff_t size = read(file, bytes, capacity);
    close(file);
    return size;
}

uint64_t platform_now_ns(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

void platform_set_watchdog(uint32_t seconds) { alarm(seconds); }

static void *call(void *function) {
    (*(AnyFunction *)function)();
    return NULL;
}

void platform_run_on_threads(AnyFunction function, uint32_t count) {
    pthread_t threads[MAX_THREADS];
    pthread_attr_t attributes;
    uint32_t started = 0;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    while (started + 1 < count && !pthread_create(&threads[started], &attributes, call, &function)) {
        started++;
    }
    function();
    while (started) pthread_join(threads[--started], NULL);
    pthread_attr_destroy(&attributes);
}

AnyFunction platform_open_loader(void) {
    for (size_t i = 0; i < COUNT(loader_names); i++) {
        void *library = dlopen(loader_names[i], RTLD_NOW);
        if (library) return (AnyFunction)dlsym(library, "vkGetInstanceProcAddr");
    }
    return NULL;
}
#endif
