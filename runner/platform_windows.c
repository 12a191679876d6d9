#ifdef _WIN32
#include "platform.h"

#define WIN32_LEAN_AND_MEAN
#include <fcntl.h>
#include <io.h>
#include <windows.h>

// What a POSIX shell reports of a process ended by its alarm.
enum { WATCHDOG_EXIT_STATUS = 142 };

const char *const platform_loader_advice =
    "vulkan-1.dll cannot be opened; install your GPU's current driver";

static int protocol_output;
static HANDLE watchdog_timer;

static DWORD WINAPI watch(void *unused) {
    (void)unused;
    WaitForSingleObject(watchdog_timer, INFINITE);
    return (DWORD)TerminateProcess(GetCurrentProcess(), WATCHDOG_EXIT_STATUS);
}

bool platform_start(void) {
    // A driver's crash must end the process, not wait in a dialog.
    SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);
    protocol_output = _dup(1);
    watchdog_timer = CreateWaitableTimerW(NULL, FALSE, NULL);
    return protocol_output >= 0 && _dup2(2, 1) >= 0 && _setmode(0, _O_BINARY) >= 0 &&
           _setmode(protocol_output, _O_BINARY) >= 0 && watchdog_timer &&
           CreateThread(NULL, 0, watch, NULL, 0, NULL);
}

size_t platform_read(void *bytes, size_t capacity) {
    int size = _read(0, bytes, (unsigned)capacity);
    return size < 0 ? 0 : (size_t)size;
}

bool platform_write(const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        int written = _write(protocol_output, (const char *)bytes + done, (unsigned)(size - done));
        if (written <= 0) return false;
        done += (size_t)written;
    }
    return true;
}

ptrdiff_t platform_read_file(const char *path, void *bytes, size_t capacity) {
    int file = _open(path, _O_RDONLY | _O_BINARY);
    if (file < 0) return -1;
    int size = _read(file, bytes, (unsigned)capacity);
    _close(file);
    return size;
}

uint64_t platform_now_ns(void) {
    LARGE_INTEGER counter, frequency;
    QueryPerformanceCounter(&counter);
    QueryPerformanceFrequency(&frequency);
    uint64_t ticks = (uint64_t)counter.QuadPart, hertz = (uint64_t)frequency.QuadPart;
    return ticks / hertz * 1000000000u + ticks % hertz * 1000000000u / hertz;
}

void platform_set_watchdog(uint32_t seconds) {
    LARGE_INTEGER due = {.QuadPart = -10000000LL * seconds}; // negative is from now, in 100 ns
    SetWaitableTimer(watchdog_timer, &due, 0, NULL, NULL, FALSE);
}

static DWORD WINAPI call(void *function) {
    (*(AnyFunction *)function)();
    return 0;
}

void platform_run_on_threads(AnyFunction function, uint32_t count) {
    HANDLE threads[MAX_THREADS];
    uint32_t started = 0;
    while (started + 1 < count &&
           (threads[started] = CreateThread(NULL, THREAD_STACK_BYTES, call, &function,
                                            STACK_SIZE_PARAM_IS_A_RESERVATION, NULL))) {
        started++;
    }
    function();
    while (started) {
        WaitForSingleObject(threads[--started], INFINITE);
        CloseHandle(threads[started]);
    }
}

AnyFunction platform_open_loader(void) {
    HMODULE library = LoadLibraryW(L"vulkan-1.dll");
    return library ? (AnyFunction)GetProcAddress(library, "vkGetInstanceProcAddr") : NULL;
}
#endif
