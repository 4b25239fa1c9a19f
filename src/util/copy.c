#include "util/copy.h"

enum {
	STEP = 16
};

/* The fence costs nothing on x86-64, where it only holds the compiler to this order. */
static inline size_t copy_last(uint8_t *to, const uint8_t *from, size_t offset, size_t size)
{
	atomic_thread_fence(memory_order_release);
	memcpy(to + offset, from + offset, size);
	return offset + size;
}

static inline size_t copy_short(uint8_t *to, const uint8_t *from, size_t offset, size_t end)
{
	while (end - offset >= 8)
		offset = copy_last(to, from, offset, 8);
	while (offset < end)
		offset = copy_last(to, from, offset, 1);
	return offset;
}

void copy_in_order(void *destination, const void *source, size_t length)
{
	uint8_t *to = destination;
	const uint8_t *from = source;
	size_t offset = 0;

	if (length >= ORDERED_BLOCK)
		offset = copy_short(to, from, 0, -(uintptr_t)to % ORDERED_BLOCK);
	while (length - offset >= ORDERED_BLOCK) {
#pragma GCC unroll 8
		for (size_t step = 0; step < ORDERED_BLOCK - STEP; step += STEP) {
			memcpy(to + offset + step, from + offset + step, STEP);
			atomic_signal_fence(memory_order_seq_cst);
		}
		offset = copy_last(to, from, offset + ORDERED_BLOCK - STEP, STEP);
	}
	copy_short(to, from, offset, length);
}
