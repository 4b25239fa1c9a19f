/* Copies for the data path. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "util/bits.h"

enum {
	/*
	 * copy_in_order() stores the end of each aligned block of this size after the rest of it.
	 */
	ORDERED_BLOCK = 128
};

/* Starts fetching a cache line for writing, from whichever core has it. */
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

/*
 * Needs is_few_words(length). Copies word by word, since a wider load would stall on the recent
 * narrower stores that it spans.
 */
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
	uint64_t best_rate[2]; /* in this period: [0] cached, [1] non-temporal stores */
	uint32_t bytes;
	bool goes_past;
};

/*
 * Copies many KiB that another core will read. Ordinary stores are fastest if the two cores share a
 * cache, but three times slower than non-temporal stores if the cores are far apart. A virtual
 * machine does not reveal which is the case, and it can change. So this times both ways
 * periodically, and uses the faster.
 */
void copy_for_other_core(struct copy_timings *timings, void *destination, const void *source,
			 size_t length);
