/* The sealed memfd that the two ends of a local link share. See LINK_PROTOCOL_VERSION. */
#pragma once

#include "link/early_write.h"
#include "link/shm/ring.h"
#include "rundir/layout.h"

enum link_trait {
	LINK_TRAIT_KNOWN = 1 << 0,
	LINK_TRAIT_FAULTY = 1 << 1,     /* this end's run injects faults */
	LINK_TRAIT_READS_PEER = 1 << 2, /* this end can fetch a payload from the other's memory */
	LINK_TRAIT_CAPTURED = 1 << 3,   /* this end's run wants to see single packets */
	LINK_TRAIT_CROSSED = 1 << 4,    /* this end connected too, and may respond on that link */
	LINK_TRAIT_TAKES_CHANNELS = 1 << 5, /* see LINK_LIMIT_FOR_CHANNELS */
};

/* What one end tells the other. It is rarely written, so reading it for every packet is cheap. */
struct link_status {
	alignas(RING_SLOT_SIZE) _Atomic uint32_t traits;
	_Atomic uint32_t wake_for; /* enum link_wake; the other end clears it as it wakes us */
	/* Not bools, since the other end may store any value. */
	_Atomic uint8_t is_closed;
	_Atomic uint8_t is_unpolled;         /* see idle_links.h */
	_Atomic uint8_t has_pending_replies; /* responses to consumed packets await room */
	_Atomic uint64_t cookie_address; /* of link_memory.cookie, in this end's address space */
	_Atomic uint64_t capture_id;
};

/* The other end's write in progress: see peer_memory.h. */
struct link_writer {
	alignas(RING_SLOT_SIZE) _Atomic int32_t thread; /* its id, or 0 */
	struct iovec targets[2];                        /* guard_byte, then the payload's target */
};

struct link_early_write_grant {
	alignas(RING_SLOT_SIZE) _Atomic uint32_t number; /* 0 while there is none */
	struct early_write_grant terms;
};

enum link_share_state {
	LINK_SHARE_NONE,
	LINK_SHARE_OFFERED,
	LINK_SHARE_TAKEN,
	LINK_SHARE_DONE,
};

/* The part of a large payload that its sender may copy: see shared_copy.h. */
struct link_share {
	alignas(RING_SLOT_SIZE) _Atomic uint32_t state; /* enum link_share_state */
	_Atomic uint32_t length;
	_Atomic uint64_t from;
	_Atomic uint64_t to;
};

/* How the other end gets to write into one end's memory. */
struct link_access {
	struct link_writer writer;
	struct link_early_write_grant early_write_grant;
	struct link_share share;
};

enum link_side {
	LINK_SIDE_CALLER,
	LINK_SIDE_CALLED,
};

struct link_memory {
	uint64_t cookie; /* random: finding it in a process proves that the process is the peer */
	struct link_status statuses[2];
	/* Written first by each peer_memory_write(); never read. */
	alignas(RING_SLOT_SIZE) uint8_t guard_byte;
	struct link_access accesses[2];
	struct ring_memory rings[2]; /* by the side that produces */
};
