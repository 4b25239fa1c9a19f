/* Copies for the data path. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "util/bits.h"

enum {
	/* The end of an aligned block of this size lands after the rest of it. */
	ORDERED_BLOCK = 128
};

/* Starts taking a cache line from whichever core has it. */
static inline void prefetch_for_write(const void *line)
{
#if defined(__x86_64__)
	/* The builtin gives a read prefetch unless the whole build targets newer processors. */
	__asm__ volatile("prefetchw %0" : : "m"(*(const char *)line));
#else
	__builtin_prefetch(line, 1);
#endif
}

static inline bool is_few_words(size_t length)
{
	return length >= 8 && length <= 48;
}

/* For such a length. Word by word, since a wider load would wait for the stores that it spans. */
static inline void copy_few_words(void *destination, const void *source, size_t length)
{
	uint8_t *to = destination;
	const uint8_t *from = source;

#pragma GCC unroll 5
	for (size_t offset = 0; offset < 40; offset += 8) {
		if (offset + 8 >= length)
			break;
		memcpy(to + offset, from + offset, 8);
	}
	memcpy(to + length - 8, from + length - 8, 8);
}

/* memcpy() without the call, for the few bytes of a header or a small message. */
static inline void copy_small(void *destination, const void *source, size_t length)
{
	if (likely(is_few_words(length)))
		copy_few_words(destination, source, length);
	else
		memcpy(destination, source, length);
}

/*
 * Stores each byte once, by rising address, as an adapter's DMA does: a program that sees the end
 * of a message, or of an aligned 128-byte block, may read all before it. memcpy() promises neither.
 */
void copy_in_order(void *destination, const void *source, size_t length);

/* What copy_for_other_core() has measured. It starts as zeroes. */
struct copy_timings {
	uint64_t best_rate[2]; /* in this period: through the cache, and past it */
	uint32_t bytes;
	bool goes_past;
};

/*
 * For many KiB that another core will read. Through the cache is fastest if both cores share one,
 * but three times slower than straight to memory if they are far apart. A virtual machine does not
 * say which holds, and it changes, so this times both ways and mostly takes the faster.
 */
void copy_for_other_core(struct copy_timings *timings, void *destination, const void *source,
			 size_t length);
