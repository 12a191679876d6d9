// The part of Android's C library that the runner calls. All of it exists from Android 5 on.
#pragma once
#include <stdarg.h>
#include <stddef.h>

#define CLOCK_MONOTONIC 1
#define EINTR 4
#define MAP_FAILED ((void *)-1)
#define MAP_PRIVATE 2
#define O_NONBLOCK 04000
#define O_RDONLY 0
#define O_RDWR 2
#define PROT_READ 1
#define SIGALRM 14
#define SIG_DFL ((void (*)(int))0)
#define errno (*__errno())
#ifdef __LP64__
#define RTLD_NOW 2
#else
#define RTLD_NOW 0
#endif

struct timespec {
    long tv_sec;
    long tv_nsec;
};

typedef long pthread_t;
typedef struct {
    long opaque[8]; // bionic's has 7 on 64 bits, and 6 on 32
} pthread_attr_t;

int *__errno(void);
void __libc_init(void *stack, void (*on_exit)(void), int (*entry)(void), void *structors);
unsigned alarm(unsigned seconds);
int clock_gettime(int clock, struct timespec *time);
int close(int file);
void *dlopen(const char *name, int flags);
void *dlsym(void *library, const char *name);
int dup(int file);
int dup2(int file, int target);
int getpid(void);
int ioctl(int file, unsigned request, ...);
void *memchr(const void *bytes, int value, size_t size);
int memcmp(const void *first, const void *second, size_t size);
void *memcpy(void *target, const void *source, size_t size);
void *memset(void *target, int value, size_t size);
void *mmap(void *at, size_t size, int protection, int flags, int file, long offset);
int munmap(void *start, size_t size);
int open(const char *path, int flags, ...);
int pthread_attr_destroy(pthread_attr_t *attributes);
int pthread_attr_init(pthread_attr_t *attributes);
int pthread_attr_setstacksize(pthread_attr_t *attributes, size_t size);
int pthread_create(pthread_t *thread, const pthread_attr_t *with, void *(*run)(void *), void *data);
int pthread_join(pthread_t thread, void **result);
ptrdiff_t read(int file, void *bytes, size_t size);
void (*signal(int number, void (*handler)(int)))(int);
char *strchr(const char *text, int character);
int strcmp(const char *first, const char *second);
char *strerror(int number);
size_t strlen(const char *text);
int vsnprintf(char *text, size_t size, const char *format, va_list arguments);
ptrdiff_t write(int file, const void *bytes, size_t size);
