/* Packet sequence numbers. Their width is the adapter's, given as a mask. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define PSN_MASK_24 UINT32_C(0x00ffffff)
#define PSN_MASK_31 UINT32_C(0x7fffffff)

static inline uint32_t psn_add(uint32_t mask, uint32_t psn, uint32_t count)
{
	return (psn + count) & mask;
}

static inline uint32_t psn_previous(uint32_t mask, uint32_t psn)
{
	return (psn - 1) & mask;
}

/* How many steps forward lead from `from` to `to`. */
static inline uint32_t psn_distance(uint32_t mask, uint32_t from, uint32_t to)
{
	return (to - from) & mask;
}

/* Wrap-aware comparison: the half of the PSN space that is behind `other` precedes it. */
static inline bool psn_precedes(uint32_t mask, uint32_t psn, uint32_t other)
{
	return psn_distance(mask, other, psn) > mask / 2;
}

/* A message takes one PSN for each MTU, and at least one. */
static inline uint32_t psn_span(uint32_t length, unsigned mtu_shift)
{
	return length ? ((length - 1) >> mtu_shift) + 1 : 1;
}
