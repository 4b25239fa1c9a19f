/* InfiniBand's sequence arithmetic, at MANA's 24 bits. It must agree with the device's. */
#pragma once

#include <infiniband/verbs.h>

#include "nic/mana/rings.h"
#include "transport/ib/psn.h"

static inline uint32_t mana_psn_next(uint32_t psn)
{
	return psn_add(MANA_PSN_MASK, psn, 1);
}

static inline uint32_t mana_psn_previous(uint32_t psn)
{
	return psn_previous(MANA_PSN_MASK, psn);
}

static inline bool mana_psn_precedes(uint32_t psn, uint32_t other)
{
	return psn_precedes(MANA_PSN_MASK, psn, other);
}

static inline unsigned mana_mtu_shift(enum ibv_mtu mtu)
{
	return mtu + 7;
}

/*
 * The last PSN of a request that starts at `first`. A read uses one PSN for each response packet.
 */
static inline uint32_t mana_psn_last(uint32_t first, uint32_t length, enum ibv_mtu mtu)
{
	return psn_add(MANA_PSN_MASK, first, psn_span(length, mana_mtu_shift(mtu)) - 1);
}
