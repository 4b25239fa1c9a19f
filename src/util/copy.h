/* Copies for the data path. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "util/bits.h"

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
