/* The sealed memfd that the two ends of a local link share. Private to the fabric layer. */
#pragma once

#include "fabric/local/ring.h"

/* Changes with anything that crosses a link: this layout, the greeting, a transport's headers. */
enum {
	LINK_PROTOCOL_VERSION = 1
};

enum link_trait {
	LINK_TRAIT_KNOWN = 1 << 0,
	LINK_TRAIT_FAULTY = 1 << 1,     /* this end's run injects faults */
	LINK_TRAIT_READS_PEER = 1 << 2, /* this end can fetch a payload from the other's memory */
	LINK_TRAIT_CAPTURED = 1 << 3,   /* this end's run wants to see single packets */
};

/* What one end tells the other. Written rarely, so that reading it for every packet is free. */
struct link_notice {
	alignas(RING_SLOT_SIZE) _Atomic uint32_t traits;
	_Atomic uint32_t wake_for; /* enum link_wake; the other end clears it as it wakes us */
	atomic_bool is_closed;
	_Atomic uint64_t cookie_address; /* of link_memory.cookie, in this end's address space */
	_Atomic uint64_t capture_id;
};

enum link_side {
	LINK_SIDE_CALLER,
	LINK_SIDE_CALLED,
};

struct link_memory {
	uint64_t cookie; /* random: finding it in a process proves that the process is the peer */
	struct link_notice notices[2];
	struct ring_memory rings[2]; /* by the side that produces */
};
