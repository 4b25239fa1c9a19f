/*
 * Early writes: small RDMA writes to a program that waits for them by spinning on memory. Such a
 * program calls no verb, so its device gets a core only by preempting it, which takes tens of
 * microseconds.
 *
 * So a responder that has just accepted such a write may accept the next ones in advance. It makes
 * its checks, and grants the requester a run of PSNs on that MR. The requester's link then stores
 * each payload itself. The packet follows as usual, marked as placed, and needs no ACK. The
 * responder revokes the grant before anything that it checked can change.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/uio.h>

struct path;
struct port;

/* The fields that a responder checks in a write, apart from its address range. */
struct write_identity {
	uint32_t psn;
	uint32_t dest_qpn;
	uint32_t rkey;
	uint32_t partition; /* the P_Key or the Q_Key */
};

/* An MR: `address` is its iova, and `start` its virtual address in the responder's process. */
struct write_target {
	uint64_t address;
	uint64_t length;
	uint64_t start;
};

struct early_write_grant {
	struct write_identity first; /* the first write; the others have consecutive PSNs */
	struct write_target region;
};

/*
 * For the responder, while a write is being received and only if path->is_unattended. Returns the
 * port on which port_revoke_early_writes() withdraws the grant.
 */
struct port *early_writes_grant(struct path *path, const struct early_write_grant *grant);

/*
 * For the requester, with a complete write that has nothing unacknowledged before it. If this
 * returns true, the payload is in the responder's memory. The caller must then send the packet as
 * PACKET_PLACED, and there is room to do so.
 */
bool early_write_try(struct path *path, const struct write_identity *write, uint64_t address,
		     const struct iovec *payload);

/* Withdraws every grant. On return no early write can be stored. Cheap if there are no grants. */
void port_revoke_early_writes(struct port *port);
