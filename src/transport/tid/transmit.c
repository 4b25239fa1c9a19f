/* Sends TID RDMA's packets, filling in the headers that they share, and restarts its timers. */
#include "transport/tid/internal.h"

/*
 * Every step of the exchange is marked one-sided: each may be what a program that only watches its
 * memory is waiting for, at either end.
 */
static bool transmit(struct tid_qp *tid, struct ib_headers *headers, struct packet *packet)
{
	KDETH(*headers).word |= KDETH_VERSION_1;
	KDETH(*headers).j_key = tid->peer.j_key;
	packet->flags |= PACKET_ONE_SIDED;
	if (tid_opcode_row(headers->opcode)->headers & IB_AETH)
		packet->flags |= PACKET_REPLY;
	return rc_transmit_as(tid->rc, headers, packet, tid_put_headers);
}

bool tid_send_control(struct tid_qp *tid, struct ib_headers *headers,
		      const struct tid_segment *grant)
{
	struct packet packet = { 0 };
	struct iovec entries;

	KDETH(*headers).qp = tid->peer.kdeth_qp;
	KDETH(*headers).tid_socket = tid->granter.tid_socket.number;
	headers->ack_req = !(tid_opcode_row(headers->opcode)->headers & IB_AETH);
	if (grant) {
		KDETH(*headers).flow_psn = grant->first_psn;
		KDETH(*headers).flow_qp = grant->flow_qp;
		entries = (struct iovec){ (void *)grant->entries,
					  grant->entry_count * sizeof(grant->entries[0]) };
		packet.payload = &entries;
		packet.payload_parts = 1;
		packet.payload_length = (uint32_t)entries.iov_len;
	}
	return transmit(tid, headers, &packet);
}

uint32_t tid_data_length(const struct tid_qp *tid, const struct tid_segment *segment,
			 uint32_t offset)
{
	return ib_segment_length(tid->rc->path, segment->mtu,
				 tid_place_of(segment, offset).slice.length);
}

bool tid_send_data(struct tid_qp *tid, struct ib_headers *headers, struct packet *packet,
		   const struct tid_segment *segment, uint32_t offset)
{
	headers->psn = tid_psn_at(segment, offset);
	KDETH(*headers).qp = segment->flow_qp;
	KDETH(*headers).word = tid_place_word(tid_place_of(segment, offset));
	if (offset + packet->payload_length < segment->length)
		KDETH(*headers).word |=
			KDETH_SUPPRESS_HEADER | (tid->peer.wants_interrupts ? KDETH_INTERRUPT : 0);
	return transmit(tid, headers, packet);
}

void tid_restart_timer(const struct tid_qp *tid, struct timer *timer, struct silence *silence,
		       uint64_t delay_ns)
{
	struct path *path = tid->rc->path;

	path_stop_timer(path, timer);
	if (!delay_ns)
		return;
	silence_begin(path, silence);
	path_start_timer(path, timer, delay_ns);
}
