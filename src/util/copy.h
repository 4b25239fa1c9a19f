/* Copies for the data path. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "util/bits.h"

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

/* memcpy() without the call, for the few bytes of a header or a small message. */
static inline void copy_small(void *destination, const void *source, size_t length)
{
	uint8_t *to = destination;
	const uint8_t *from = source;

	if (unlikely(length < 8 || length > 64)) {
		memcpy(to, from, length);
		return;
	}
	for (size_t offset = 0; offset + 8 < length; offset += 8) {
		memcpy(to + offset, from + offset, 8);
		/* Keeps the compiler from turning the loop back into a call. */
		atomic_signal_fence(memory_order_seq_cst);
	}
	memcpy(to + length - 8, from + length - 8, 8);
}

/*
 * Stores each byte once, by rising address, as an adapter's DMA does: a program that sees the end
 * of a message, or of an aligned 128-byte block, may read all before it. memcpy() promises neither.
 */
void copy_in_order(void *destination, const void *source, size_t length);
