// What the NDK's start-up object would provide: the entry point, which hands main to the C library.
#include "../libc.h"

int main(void);

__attribute__((used)) static void start_main(void *stack) {
    static void *no_structors[6];
    __libc_init(stack, NULL, main, no_structors);
}

#if defined(__aarch64__)
#define START "mov x29, #0; mov x30, #0; mov x0, sp; b start_main"
#elif defined(__arm__)
#define START "mov fp, #0; mov lr, #0; mov r0, sp; b start_main"
#else
#define START "xor %ebp, %ebp; mov %rsp, %rdi; and $-16, %rsp; call start_main"
#endif
__asm__(".text; .balign 4; .globl _start; .type _start, %function; _start: " START);

#ifdef __arm__
// The compiler calls these for its own copies, and the NDK would link them in.
#define DEFINE_HELPERS(alignment)                                                                  \
    void __aeabi_memcpy##alignment(void *target, const void *source, size_t size) {                \
        copy(target, source, size);                                                                \
    }                                                                                              \
    void __aeabi_memclr##alignment(void *target, size_t size) { set(target, 0, size); }

// Through volatile pointers, or the compiler would turn these calls into the helpers themselves.
static void *(*volatile copy)(void *, const void *, size_t) = memcpy;
static void *(*volatile set)(void *, int, size_t) = memset;
DEFINE_HELPERS()
DEFINE_HELPERS(4)
DEFINE_HELPERS(8)
#endif
