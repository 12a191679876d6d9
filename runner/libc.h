// The C library. Android is built without the NDK, so there its few functions are declared by hand.
#pragma once
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __ANDROID__
#include "android/bionic.h"
#else
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#endif

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define PRINTF(format_at) __attribute__((format(printf, format_at, format_at + 1)))

// What %llu prints on every platform.
typedef unsigned long long ull;
