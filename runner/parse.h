// The words of a step. A function that returns false has already set the error reply.
#pragma once
#include "libc.h"

// Cuts the text in place. Returns the number of parts, which may exceed the `capacity` stored.
uint32_t split(char *text, char separator, char **parts, uint32_t capacity);
// `what` names the word in an error.
bool parse_u64(const char *word, const char *what, uint64_t low, uint64_t high, uint64_t *value);
bool parse_u32(const char *word, const char *what, uint32_t low, uint32_t high, uint32_t *value);
// `names` ends with NULL.
bool parse_choice(const char *word, const char *what, const char *const *names, uint32_t *index);
bool parse_list(char *word, const char *what, char **items, uint32_t capacity, uint32_t *count);
// Parses `key:rest` into keys[at], refusing a key that came before.
bool parse_key(char *item, const char *what, uint32_t high, uint32_t *keys, uint32_t at,
               char **rest);
// The bytes are aligned for words, followed by a zero byte, and last until the next call.
bool parse_bytes(const char *word, const char *what, size_t limit, void **bytes, size_t *size);
