/* Segments a message into packets or bursts, and checks the segments that a peer sends. */
#pragma once

#include "transport/ib/psn.h"
#include "transport/ib/wire.h"
#include "transport/ib/work.h"
#include "util/bits.h"

/* The length of the next packet or burst of a message that has `remaining` bytes unsent. */
static inline uint32_t ib_segment_length(const struct path *path, unsigned mtu, uint32_t remaining)
{
	uint32_t mtu_bytes = 1U << ib_mtu_shift(mtu);
	uint32_t limit;

	if (likely(remaining <= mtu_bytes))
		return remaining;
	limit = path_limits(path).burst & ~(mtu_bytes - 1);
	return MIN_OF(remaining, MAX_OF(limit, mtu_bytes));
}

/*
 * The same for a payload that is not PACKET_STABLE. An RDMA write's payload never is: it must be
 * stored in order of address, which only our own copy out of the link's memory ensures.
 */
static inline uint32_t ib_copied_segment_length(const struct path *path, unsigned mtu,
						uint32_t remaining)
{
	return ib_segment_length(path, mtu, MIN_OF(remaining, PACKET_COPIED_BURST_LIMIT));
}

static inline uint8_t ib_burst_mtu(unsigned mtu, uint32_t payload_length)
{
	return payload_length > 1U << ib_mtu_shift(mtu) ? (uint8_t)mtu : 0;
}

static inline enum ib_position ib_position_of(struct ib_slice slice, uint32_t message_length)
{
	return (slice.offset ? 0 : IB_FIRST) |
	       (slice.offset + slice.length == message_length ? IB_LAST : 0);
}

/* Every packet but a message's last is exactly one MTU, and only a whole message can be empty. */
static inline bool ib_segment_is_valid(const struct ib_packet *packet, unsigned mtu)
{
	uint32_t length = packet->payload_length;
	enum ib_position position = packet->row->position;

	if (packet->headers.burst_mtu != ib_burst_mtu(mtu, length))
		return false;
	return position == IB_ONLY ||
	       (length && (position == IB_LAST || length % (1U << ib_mtu_shift(mtu)) == 0));
}

/* The RC opcode for that part of a send or a write. */
uint8_t ib_data_opcode(enum ib_operation operation, enum ib_position position);

uint8_t ib_read_response_opcode(enum ib_position position);

/* The operation of a send or a write, as given by the opcode of its last packet. */
enum ib_operation ib_operation_of(const struct ib_opcode_row *row);

/* The headers of one of a burst's packets. A vendor's header and opcode stay the burst's. */
struct ib_headers ib_headers_in_burst(const struct ib_packet *burst, struct ib_slice slice,
				      uint32_t psn_mask);

/* Fills in a receive completion from the message's length and its last packet. */
static inline void ib_describe_message(struct ib_recv_completion *recv_completion,
				       const struct ib_packet *last, uint32_t length)
{
	recv_completion->length = length;
	recv_completion->operation = (uint8_t)ib_operation_of(last->row);
	recv_completion->immediate =
		recv_completion->operation == IB_SEND ? 0 : last->headers.immediate;
	recv_completion->is_solicited = last->headers.is_solicited;
}

/*
 * Finds where a write's packet goes, after `placed` bytes. A first packet sets `*target`. The whole
 * remaining range is checked for every packet: the first packet requires it, and the MR may be
 * deregistered between packets.
 */
static inline enum ib_status ib_resolve_write(const struct ib_memory *memory,
					      const struct ib_packet *packet, struct ib_sge *target,
					      uint32_t placed, void **bytes)
{
	const struct ib_headers *headers = &packet->headers;
	struct ib_sge rest;

	if (packet->row->position & IB_FIRST)
		*target = (struct ib_sge){ headers->address, headers->length, headers->rkey };
	rest = (struct ib_sge){ target->address + placed, target->length - placed, target->key };
	if (unlikely(packet->row->position & IB_LAST ? packet->payload_length != rest.length
						     : packet->payload_length >= rest.length))
		return IB_INVALID_REQUEST;
	return ib_resolve_remote(memory, rest, IB_ACCESS_REMOTE_WRITE, bytes);
}

/* Counts packets and bytes. `packets` is the packet counter, such as COUNTER_TX_PKTS. */
static inline void ib_count(const struct path *path, enum common_counter packets, unsigned mtu,
			    uint32_t payload_length)
{
	static_assert(COUNTER_TX_BYTES == COUNTER_TX_PKTS + 1 &&
			      COUNTER_RX_BYTES == COUNTER_RX_PKTS + 1 &&
			      COUNTER_RETRANS_BYTES == COUNTER_RETRANS_PKTS + 1,
		      "bytes follow packets");
	path->counters->value[packets] += psn_span(payload_length, ib_mtu_shift(mtu));
	path->counters->value[packets + 1] += payload_length;
}
