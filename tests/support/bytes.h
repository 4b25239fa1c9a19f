/* Making and checking the contents of buffers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "pair/pattern.h"

static inline bool pattern_matches(const void *buffer, size_t length, uint64_t seed)
{
	return pattern_match(buffer, length, seed) == length;
}

#define assert_pattern(buffer, length, seed) assert_true(pattern_matches(buffer, length, seed))
#define assert_zeroed(buffer, length) assert_true(is_all_zero(buffer, length))

/* `hex` gives bytes in memory order, with spaces anywhere between them. Returns how many. */
size_t bytes_from_hex(uint8_t *bytes, const char *hex);
void assert_hex(const uint8_t *bytes, const char *hex);
