/*
 * Reading and writing the peer's memory directly.
 *
 * A read is checked afterwards. A write cannot be undone, so the peer must first grant it, by a
 * word in the link's memory, and must be able to take that back from a writer that is stopped at
 * any instruction. It can, because the list of addresses that the writer gives the kernel lies in
 * the link's memory too: the peer spoils its first entry, and the call then fails before it writes.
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

/* Whether it is of any use to grant the peer a write. */
bool peer_may_write(const struct local_link *link);

/* After taking a grant back: returns once no write that it allowed can happen any more. */
void peer_stop_writing(struct local_link *link);
