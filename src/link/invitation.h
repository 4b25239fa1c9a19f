/*
 * Small RDMA writes to a program that waits for them by spinning on memory. Its device gets a core
 * only by preempting it, which takes tens of microseconds.
 *
 * So a responder that has just accepted such a write may accept the next ones in advance: it makes
 * its checks, and invites the requester to the region that they allow. The requester's link then
 * stores each payload itself. The packet follows as usual, marked as placed, and needs no answer.
 * The responder withdraws the invitation before anything that it checked can change.
 */
#pragma once

#include <stdint.h>

/* All that a responder checks of a write, but for its range. */
struct write_identity {
	uint32_t psn;
	uint32_t dest_qpn;
	uint32_t rkey;
	uint32_t partition; /* the P_Key or the Q_Key */
};

/* A region, as writes name it and as it lies in the responder's process. */
struct write_region {
	uint64_t address;
	uint64_t length;
	uint64_t start;
};

struct invitation {
	struct write_identity first; /* of an unbroken run of PSNs */
	struct write_region region;
};
