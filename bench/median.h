#pragma once

#include <stdint.h>
#include <stdlib.h>

static inline int compare_samples(const void *one, const void *other)
{
	uint64_t first = *(const uint64_t *)one;
	uint64_t second = *(const uint64_t *)other;

	return (first > second) - (first < second);
}

/* Sorts the samples. */
static inline double median(uint64_t *samples, size_t count)
{
	size_t middle = count / 2;

	qsort(samples, count, sizeof(*samples), compare_samples);
	return (double)samples[middle];
}
