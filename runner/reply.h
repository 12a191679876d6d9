// The one line that answers a step.
#pragma once
#include "libc.h"

enum { MAX_LINE_BYTES = 8 << 20, MAX_TRANSFER_BYTES = 4 << 20 };

// Starts the line afresh.
void reply_begin(const char *word);
PRINTF(1) void reply_print(const char *format, ...);
// Appends a driver's UTF-8 text, from an array of that capacity, as a JSON string in ASCII.
void reply_string(const char *text, size_t capacity);
// Appends a JSON string of base64.
void reply_bytes(const void *bytes, size_t size);
// Appends a comma, unless a JSON list has only just begun.
void reply_next_item(void);
// Replaces the line with an error. Returns false, so that a step can end with `return fail(...)`.
PRINTF(2) bool fail(const char *kind, const char *format, ...);
// Sends the line after any that were held; with `hold`, keeps it for later if there is room.
bool reply_send(bool hold);
