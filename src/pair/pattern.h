/* Payloads that either process can make from a seed, and in which no stretch repeats. */
#pragma once

#include <stddef.h>
#include <stdint.h>

void pattern_fill(uint8_t *bytes, size_t length, uint64_t seed);

/* How many leading bytes are as pattern_fill() leaves them: `length` if all are. */
size_t pattern_match(const uint8_t *bytes, size_t length, uint64_t seed);
