/* Making and checking the contents of buffers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A pattern has no zero byte and no period, so a missing or misplaced piece shows. */
void pattern_fill(void *buffer, size_t length, uint64_t seed);
bool pattern_matches(const void *buffer, size_t length, uint64_t seed);

#define assert_pattern(buffer, length, seed) assert_true(pattern_matches(buffer, length, seed))
#define assert_zeroed(buffer, length) assert_true(is_all_zero(buffer, length))

/* `hex` gives bytes in memory order, with spaces anywhere between them. Returns how many. */
size_t bytes_from_hex(uint8_t *bytes, const char *hex);
void assert_hex(const uint8_t *bytes, const char *hex);
