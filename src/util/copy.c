#include "util/copy.h"

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

#include "util/clock.h"

enum {
	STEP = 16,
	PREFETCH_DISTANCE = 2048, /* the processor's own prefetching stops at each page */
};

/* Copies `size` bytes after all earlier stores. On x86-64 the fence only restrains the compiler. */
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
		if (length - offset >= PREFETCH_DISTANCE + ORDERED_BLOCK) {
			__builtin_prefetch(from + offset + PREFETCH_DISTANCE);
			__builtin_prefetch(from + offset + PREFETCH_DISTANCE + CACHE_LINE);
		}
#pragma GCC unroll 8
		for (size_t step = 0; step < ORDERED_BLOCK - STEP; step += STEP) {
			memcpy(to + offset + step, from + offset + step, STEP);
			atomic_signal_fence(memory_order_seq_cst);
		}
		offset = copy_last(to, from, offset + ORDERED_BLOCK - STEP, STEP);
	}
	copy_short(to, from, offset, length);
}

/*
 * The last MiBs of each period compare the two ways of copying: one MiB times the current way, the
 * next warms up the other way, and the last times that.
 */
enum {
	PERIOD_MIBS = 128,
	TIMED_MIB = PERIOD_MIBS - 3,
	FIRST_TRIAL_MIB,
	TIMED_TRIAL_MIB,
};

static void copy_past_cache(void *destination, const void *source, size_t length)
{
	uint8_t *to = destination;
	const uint8_t *from = source;
	size_t offset = 0;

#if defined(__x86_64__)
	offset = MIN_OF(-(uintptr_t)to % CACHE_LINE, length);
	memcpy(to, from, offset);
	for (; length - offset >= CACHE_LINE; offset += CACHE_LINE)
#pragma GCC unroll 4
		for (size_t at = offset; at < offset + CACHE_LINE; at += STEP)
			_mm_stream_si128((void *)(to + at),
					 _mm_loadu_si128((const void *)(from + at)));
	_mm_sfence();
#endif
	memcpy(to + offset, from + offset, length - offset);
}

void copy_for_other_core(struct copy_timings *timings, void *destination, const void *source,
			 size_t length)
{
	uint32_t mib = timings->bytes >> 20;
	bool goes_past = timings->goes_past != (mib >= FIRST_TRIAL_MIB);
	uint64_t began_ns = mib == TIMED_MIB || mib == TIMED_TRIAL_MIB ? clock_now_ns() : 0;

	if (goes_past)
		copy_past_cache(destination, source, length);
	else
		memcpy(destination, source, length);
	/* Keep the best rate, since any single copy may have been slowed by an interrupt. */
	if (began_ns)
		timings->best_rate[goes_past] =
			MAX_OF(timings->best_rate[goes_past],
			       (length << 10) / (clock_now_ns() - began_ns + 1));
	timings->bytes += (uint32_t)MIN_OF(length, 1 << 20);
	if (timings->bytes >> 20 == PERIOD_MIBS)
		*timings = (struct copy_timings){ .goes_past = timings->best_rate[true] >
							       timings->best_rate[false] };
}
