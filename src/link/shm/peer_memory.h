/*
 * Reading and writing the peer's memory directly.
 *
 * A read is validated afterwards. A write cannot be undone, so the peer must first grant it,
 * through a word in the link's memory. The peer must also be able to revoke the grant while the
 * writer is stopped at any instruction. For that, the writer's remote iovec lies in the link's
 * memory too: the peer sets its first entry to NULL, and process_vm_writev() then fails before it
 * writes.
 */
#pragma once

#include "link/shm/link.h"

/* Reads into `parts`, which hold as much as `reference`. Returns 0 or -errno. */
int peer_memory_read(struct local_link *link, const struct ring_reference *reference,
		     const struct iovec *parts, unsigned count);

/* A write is allowed for as long as `word` has `value`. */
struct write_grant {
	const _Atomic uint32_t *word;
	uint32_t value;
};

/*
 * Stores parts[1] to parts[count - 1], in turn, at `to`. parts[0] is for this call's own use. False
 * if some bytes, or all, were not stored.
 */
bool peer_memory_write(struct local_link *link, struct write_grant grant, struct iovec *parts,
		       unsigned count, struct iovec to);

/* Whether the peer is allowed and able to write our memory, so that a grant is of use. */
bool peer_may_write(const struct local_link *link);

/* Call after revoking a grant. Returns once no write under that grant can still happen. */
void peer_stop_writing(struct local_link *link);
