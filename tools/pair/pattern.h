/* Payloads that either process can make from a seed, with no zero byte and no repeats. */
#pragma once

#include <stddef.h>
#include <stdint.h>

void pattern_fill(void *buffer, size_t length, uint64_t seed);

/* How many leading bytes are as pattern_fill() leaves them: `length` if all are. */
size_t pattern_match(const void *buffer, size_t length, uint64_t seed);
