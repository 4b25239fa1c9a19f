/* The words that TID RDMA puts on the wire: sequence numbers, TID entries and OPFN parameters. */
#pragma once

#include "transport/tid/wire.h"
#include "util/bits.h"

enum {
	TID_PAGE_SHIFT = 12,
	TID_PAGE_SIZE = 1 << TID_PAGE_SHIFT,
	TID_SEGMENT_LENGTH = 256 * 1024,
	TID_ENTRY_LIMIT = 64,       /* in one grant */
	TID_ENTRY_PAGE_LIMIT = 512, /* all that a data packet's offset can reach */
	TID_KDETH_QP_PREFIX = 0x80,
	TID_J_KEY = 32,
	TID_FLOW_QP_SHIFT = 11,
};

/*
 * A KDETH PSN has a generation in its high bits, and a sequence number in its low bits. The
 * receiver of the data picks both.
 */
#define TID_PSN_GENERATION UINT32_C(0x7ffff800)
#define TID_PSN_SEQUENCE UINT32_C(0x000007ff)

enum {
	TID_RESYNC_SEQUENCE = 2047,    /* no data packet has this sequence number */
	TID_IDLE_GENERATION = 0xfffff, /* nor this generation */
};

static inline uint32_t tid_psn(uint32_t generation, uint32_t sequence)
{
	return field_prep(TID_PSN_GENERATION, generation) | sequence;
}

static inline uint32_t tid_generation_of(uint32_t psn)
{
	return field_get(TID_PSN_GENERATION, psn);
}

static inline uint32_t tid_next_generation(uint32_t generation)
{
	return (generation + 1) % TID_IDLE_GENERATION;
}

static inline bool tid_generation_precedes(uint32_t generation, uint32_t other)
{
	return ((generation - other) & TID_IDLE_GENERATION) > TID_IDLE_GENERATION / 2;
}

/* A RESYNC has the PSN just before the generation that it proposes. */
static inline uint32_t tid_resync_psn(uint32_t proposal)
{
	return tid_psn(proposal - 1, TID_RESYNC_SEQUENCE);
}

static inline uint32_t tid_resync_proposal(uint32_t psn)
{
	return tid_generation_of(psn + 1);
}

/* A TID entry names one or both slots of a pair in the receive array. */
#define TID_ENTRY_PAIR UINT32_C(0xffc00000)
#define TID_ENTRY_SLOTS UINT32_C(0x00300000) /* a bit for each */
#define TID_ENTRY_PAGES UINT32_C(0x000007ff)

static inline uint32_t tid_entry_length(uint32_t entry)
{
	return field_get(TID_ENTRY_PAGES, entry) << TID_PAGE_SHIFT;
}

/* The first KDETH word. A control packet has only the version. */
#define KDETH_VERSION_1 UINT32_C(0x40000000)
#define KDETH_SUPPRESS_HEADER UINT32_C(0x20000000)
#define KDETH_INTERRUPT UINT32_C(0x10000000)
#define KDETH_SLOTS UINT32_C(0x0c000000)
#define KDETH_PAIR UINT32_C(0x03ff0000)
#define KDETH_LARGE_UNITS UINT32_C(0x00008000)
#define KDETH_OFFSET UINT32_C(0x00007fff)

enum {
	KDETH_SMALL_UNIT = 4,
	KDETH_LARGE_UNIT = 64,
};

/* OPFN is a compare and swap of this address, with the sender's parameters as the comparand. */
#define OPFN_ADDRESS UINT64_MAX

/* The parameter word's upper half, then its lower. */
#define OPFN_HIGH_CONTEXT UINT32_C(0xff000000)
#define OPFN_HIGH_QP_PREFIX UINT32_C(0x00ff0000)
#define OPFN_HIGH_LAST_PAGE UINT32_C(0x0000ffe0) /* of a segment, counting from 0 */
#define OPFN_HIGH_TIMEOUT UINT32_C(0x0000001f)
#define OPFN_LOW_URGENT UINT32_C(0x02000000)
#define OPFN_LOW_J_KEY UINT32_C(0x003f0000)
#define OPFN_LOW_MAX_READ UINT32_C(0x0000fc00)
#define OPFN_LOW_MAX_WRITE UINT32_C(0x000003f0)
#define OPFN_LOW_CAPABILITY UINT32_C(0x0000000f)

enum {
	OPFN_CAPABILITY_TID_RDMA = 1
};

/* The number of bytes that one step of a KDETH word's offset stands for. */
static inline uint32_t kdeth_offset_unit(uint32_t word)
{
	return word & KDETH_LARGE_UNITS ? KDETH_LARGE_UNIT : KDETH_SMALL_UNIT;
}
