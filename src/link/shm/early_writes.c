#include "link/shm/early_writes.h"

#include <string.h>

#include "link/port.h"
#include "link/shm/peer_memory.h"

enum {
	/*
	 * Grants run out, because the ring is faster for a program that has gone back to polling.
	 */
	EARLY_WRITES_PER_GRANT = 1024,
	LAST_WORD = 8,
#if defined(__x86_64__)
	LENGTH_LIMIT = 4096,
#else
	LENGTH_LIMIT = LAST_WORD, /* the kernel puts no barrier between the parts of a write */
#endif
	PART_LIMIT = 1 + 2 * (LENGTH_LIMIT / ORDERED_BLOCK + 2),
};

/* Faults and captures must see every payload. */
static bool is_plain(const struct local_link *link)
{
	return !link->base.is_faulty && !link->base.is_captured &&
	       !(local_link_peer_traits(link) & (LINK_TRAIT_FAULTY | LINK_TRAIT_CAPTURED));
}

struct port *early_writes_grant(struct path *path, const struct early_write_grant *grant)
{
	struct local_link *link = local_link_of(path);
	struct link_early_write_grant *shared = &link->own_access->early_write_grant;
	struct local_early_writes *early_writes = &link->early_writes;

	if (!peer_may_write(link) || !is_plain(link) ||
	    address_is_indirect(pointer_from(grant->region.start)))
		return link->base.port;
	/* The previous grant's checks still hold, so a write in progress under it may finish. */
	atomic_store_explicit(&shared->number, 0, memory_order_relaxed);
	atomic_thread_fence(memory_order_release);
	shared->terms = *grant;
	early_writes->given = early_writes->given % UINT32_MAX + 1;
	atomic_store_explicit(&shared->number, early_writes->given, memory_order_release);
	if (!list_is_linked(&early_writes->in_port))
		list_append(&link->base.port->granting_links, &early_writes->in_port);
	return link->base.port;
}

void early_writes_revoke(struct local_link *link)
{
	if (!list_is_linked(&link->early_writes.in_port))
		return;
	list_remove(&link->early_writes.in_port);
	atomic_store(&link->own_access->early_write_grant.number, 0);
	peer_stop_writing(link);
}

/*
 * Splits the payload so that the kernel stores it in the order that copy_in_order() guarantees.
 * Fills from parts[1] on, and returns the count including parts[0].
 */
static unsigned cut_in_order(const struct iovec *payload, uint64_t to, struct iovec *parts)
{
	uint8_t *from = payload->iov_base;
	unsigned count = 1;

	for (size_t left = payload->iov_len; left;) {
		size_t block = MIN_OF(left, ORDERED_BLOCK - to % ORDERED_BLOCK);
		size_t last = MIN_OF(block, LAST_WORD);

		if (block > last)
			parts[count++] = (struct iovec){ from, block - last };
		parts[count++] = (struct iovec){ from + block - last, last };
		from += block;
		to += block;
		left -= block;
	}
	return count;
}

static bool try_write(struct local_link *link, const struct write_identity *write, uint64_t address,
		      const struct iovec *payload)
{
	struct local_early_writes *early_writes = &link->early_writes;
	struct iovec parts[PART_LIMIT];
	struct write_grant grant;
	struct early_write_grant terms;
	uint64_t offset;

	if (!link->memory)
		return false;
	grant.word = &link->peer_access->early_write_grant.number;
	grant.value = atomic_load_explicit(grant.word, memory_order_acquire);
	if (likely(!grant.value) || payload->iov_len > LENGTH_LIMIT || !is_plain(link) ||
	    address_is_indirect(payload->iov_base))
		return false;
	if (early_writes->taken != grant.value) {
		early_writes->taken = grant.value;
		early_writes->writes = 0;
	}
	/*
	 * If the terms change while they are copied, peer_memory_write() sees a new grant number.
	 */
	terms = link->peer_access->early_write_grant.terms;
	atomic_thread_fence(memory_order_acquire);
	terms.first.psn += early_writes->writes;
	offset = address - terms.region.address;
	if (early_writes->writes == EARLY_WRITES_PER_GRANT ||
	    memcmp(&terms.first, write, sizeof(*write)) != 0 || offset > terms.region.length ||
	    payload->iov_len > terms.region.length - offset ||
	    !ring_has_request_slot(&link->outbound) ||
	    !peer_memory_write(
		    link, grant, parts, cut_in_order(payload, terms.region.start + offset, parts),
		    (struct iovec){ pointer_from(terms.region.start + offset), payload->iov_len }))
		return false;
	early_writes->writes++;
	return true;
}

bool early_write_try(struct path *path, const struct write_identity *write, uint64_t address,
		     const struct iovec *payload)
{
	struct link *link = path->is_remote ? NULL : path->ops->link(path);

	return link &&
	       try_write(container_of(link, struct local_link, base), write, address, payload);
}

void port_revoke_early_writes(struct port *port)
{
	list_for_each(node, &port->granting_links)
		early_writes_revoke(container_of(node, struct local_link, early_writes.in_port));
}
