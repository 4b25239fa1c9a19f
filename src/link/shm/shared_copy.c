#include "link/shm/shared_copy.h"

#include "link/shm/peer_memory.h"
#include "util/spin.h"

/* Several times what copying a share takes. A slower sender has lost its core, or been stopped. */
#define SHARE_WAIT_LIMIT_NS (500 * NS_PER_US)

enum {
	/* Below this, the further system calls cost more than the second core gains. */
	SHARE_THRESHOLD = 64 * 1024,
	/* An offer that nobody takes costs a system call, so few are made to a busy sender. */
	COPIES_AFTER_REFUSAL = 3,
	/* The sender starts later, so its share is trimmed until both finish together. */
	TRIM_STEP = 1024,
	TRIM_LIMIT = 64 * 1024,
};

struct transfer {
	struct local_link *link;
	uint8_t *from;
	uint8_t *to;
};

/* Reads from `start` on into `parts`, which hold `length` bytes. */
static int read_from(const struct transfer *transfer, size_t start, size_t length,
		     const struct iovec *parts, unsigned count)
{
	const struct ring_reference from = { { { transfer->from + start, length } }, 1 };

	return peer_memory_read(transfer->link, &from, parts, count);
}

/* Rounds `offset` down to an ORDERED_BLOCK boundary, so that no block is split between copies. */
static size_t block_start(const struct transfer *transfer, size_t offset)
{
	return offset - (uintptr_t)(transfer->to + offset) % ORDERED_BLOCK;
}

static void offer_share(const struct transfer *transfer, size_t length)
{
	struct link_share *share = &transfer->link->own_access->share;

	atomic_store_explicit(&share->from, (uintptr_t)transfer->from, memory_order_relaxed);
	atomic_store_explicit(&share->to, (uintptr_t)transfer->to, memory_order_relaxed);
	atomic_store_explicit(&share->length, (uint32_t)length, memory_order_relaxed);
	atomic_store_explicit(&share->state, LINK_SHARE_OFFERED, memory_order_release);
}

/* Ends the offer. Returns whether the sender wrote its share; either way it writes no more. */
static bool end_share(struct local_link *link)
{
	struct link_share *share = &link->own_access->share;
	uint64_t give_up_ns = clock_now_ns() + SHARE_WAIT_LIMIT_NS;

	if (atomic_load_explicit(&share->state, memory_order_relaxed) == LINK_SHARE_TAKEN)
		link->head_start = MIN_OF(link->head_start + TRIM_STEP, TRIM_LIMIT);
	else
		link->head_start -= MIN_OF(link->head_start, TRIM_STEP);
	while (atomic_load_explicit(&share->state, memory_order_relaxed) == LINK_SHARE_TAKEN &&
	       clock_now_ns() < give_up_ns)
		cpu_relax();
	if (atomic_exchange(&share->state, LINK_SHARE_NONE) == LINK_SHARE_DONE)
		return true;
	peer_stop_writing(link);
	link->copies_alone = COPIES_AFTER_REFUSAL;
	return false;
}

static int fetch_with_help(const struct transfer *transfer, size_t length)
{
	size_t middle =
		block_start(transfer, length / 2 - MIN_OF(transfer->link->head_start, length / 4));
	size_t tail = block_start(transfer, length - ORDERED_BLOCK);
	uint8_t last_bytes[2 * ORDERED_BLOCK];
	const struct iovec front = { transfer->to, middle };
	const struct iovec back[] = { { transfer->to + middle, tail - middle },
				      { last_bytes, length - tail } };
	int err;

	offer_share(transfer, middle);
	err = read_from(transfer, middle, length - middle, back, ARRAY_SIZE(back));
	if (!end_share(transfer->link) && !err)
		err = read_from(transfer, 0, middle, &front, 1);
	if (!err)
		copy_in_order(transfer->to + tail, last_bytes, length - tail);
	return err;
}

int shared_copy_fetch(struct local_link *link, const struct ring_reference *reference,
		      const struct iovec *parts, unsigned count)
{
	if (count == 1 && reference->count == 1 && parts->iov_len >= SHARE_THRESHOLD &&
	    peer_may_write(link)) {
		const struct transfer transfer = { link, reference->parts[0].iov_base,
						   parts->iov_base };

		if (!link->copies_alone)
			return fetch_with_help(&transfer, parts->iov_len);
		link->copies_alone--;
	}
	return peer_memory_read(link, reference, parts, count);
}

NOINLINE bool shared_copy_help(struct local_link *link)
{
	struct link_share *share = &link->peer_access->share;
	const struct write_grant grant = { &share->state, LINK_SHARE_TAKEN };
	uint32_t state = LINK_SHARE_OFFERED;
	struct iovec parts[2];
	struct iovec to;

	if (atomic_load_explicit(&share->state, memory_order_relaxed) != state) {
		link->has_references_out =
			!ring_has_consumed(&link->outbound, link->outbound.produced);
		return false;
	}
	if (link->cannot_write ||
	    !atomic_compare_exchange_strong(&share->state, &state, grant.value))
		return false;
	/* The peer can read all our memory anyway, and the kernel checks the addresses. */
	to = (struct iovec){ pointer_from(share->to), MIN_OF(share->length, PACKET_PAYLOAD_LIMIT) };
	parts[1] = (struct iovec){ pointer_from(share->from), to.iov_len };
	state = grant.value;
	atomic_compare_exchange_strong(&share->state, &state,
				       peer_memory_write(link, grant, parts, ARRAY_SIZE(parts), to)
					       ? LINK_SHARE_DONE
					       : LINK_SHARE_NONE);
	return true;
}
