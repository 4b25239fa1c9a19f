/* The responder: executes each segment once, and responds to it and to every duplicate. */
#include "transport/srd/internal.h"

/* Sends the ACK being gathered. If the path has no room, the ACK is simply lost. */
static void flush_ack(struct srd_flow *flow)
{
	struct srd_reply *ack = &flow->responder.ack;
	const struct packet packet = {
		.header = ack,
		.header_length = sizeof(*ack),
		.flags = PACKET_REPLY,
	};

	if (!ack->count)
		return;
	(void)flow->path->ops->send(flow->path, &packet);
	ack->count = 0;
}

static void acknowledge(struct srd_flow *flow, uint32_t psn, uint8_t status)
{
	struct srd_reply *ack = &flow->responder.ack;

	if (ack->count && ack->count < SRD_WINDOW && ack->status == status &&
	    ack->psn + ack->count == psn) {
		ack->count++;
		return;
	}
	flush_ack(flow);
	*ack = (struct srd_reply){ .opcode = SRD_OP_ACK, .status = status, .count = 1, .psn = psn };
}

/* A duplicate read is simply executed again, so no result is saved for a read. */
static void take_read(struct srd_flow *flow, const struct srd_header *header)
{
	struct srd_responder *responder = &flow->responder;

	/* Clear this entry's old result, which would match again when the PSNs wrap. */
	responder->results[header->psn % SRD_WINDOW].is_valid = false;
	if (responder->reads_taken - responder->reads_answered == SRD_WINDOW) {
		++*counter(flow, COUNTER_RX_DUPLICATES);
		return;
	}
	responder->reads[responder->reads_taken++ % SRD_WINDOW] = *header;
	count_received(flow, 0);
}

static void count_refusal(const struct srd_flow *flow, int status)
{
	count_drop(flow->path->counters,
		   status == SRD_RNR ? COUNTER_DROP_NOT_READY : COUNTER_DROP_UNDELIVERABLE);
}

static NOINLINE void count_other_status(struct srd_flow *flow, int status, uint32_t payload_length)
{
	if (status == SRD_AWAITS_END)
		count_received(flow, payload_length);
	else
		count_refusal(flow, status);
}

static void take_datagram(struct srd_flow *flow, const struct srd_header *header,
			  const struct rx_packet *rx_packet)
{
	int status = flow->ops->deliver(flow, header, rx_packet);

	if (status == SRD_OK)
		count_received(flow, rx_packet->payload_length);
	else if (status != SRD_NOT_PLACED)
		count_refusal(flow, status);
}

static void take_once(struct srd_flow *flow, const struct srd_header *header,
		      const struct rx_packet *rx_packet)
{
	struct srd_result *result = &flow->responder.results[header->psn % SRD_WINDOW];

	if (unlikely(result->is_valid && result->psn == header->psn)) {
		++*counter(flow, COUNTER_RX_DUPLICATES);
	} else {
		int status = flow->ops->deliver(flow, header, rx_packet);

		if (unlikely(status == SRD_NOT_PLACED))
			return;
		*result = (struct srd_result){ header->psn, (uint8_t)status, true };
		if (likely(status == SRD_OK))
			count_received(flow, rx_packet->payload_length);
		else
			count_other_status(flow, status, rx_packet->payload_length);
	}
	if (likely(!rx_packet->is_placed))
		acknowledge(flow, header->psn, result->status);
}

void srd_take_request(struct srd_flow *flow, const struct srd_header *header,
		      const struct rx_packet *rx_packet)
{
	struct srd_responder *responder = &flow->responder;

	if (unlikely(header->opcode == SRD_OP_DATAGRAM)) {
		take_datagram(flow, header, rx_packet);
		return;
	}
	/*
	 * A saved result is overwritten only by a packet that also moves oldest_psn past its PSN.
	 */
	if (psn_is_before(responder->oldest_psn, header->oldest_psn))
		responder->oldest_psn = header->oldest_psn;
	if (unlikely(psn_is_before(header->psn, responder->oldest_psn)))
		++*counter(flow, COUNTER_RX_DUPLICATES);
	else if (header->opcode == SRD_OP_READ)
		take_read(flow, header);
	else
		take_once(flow, header, rx_packet);
}

static NOINLINE bool respond_to_read(struct srd_flow *flow, const struct srd_header *read)
{
	struct srd_reply reply = { .opcode = SRD_OP_READ_DATA, .count = 1, .psn = read->psn };
	struct iovec source = { .iov_len = read->rdma.segment_length };
	const struct packet packet = {
		.header = &reply,
		.header_length = sizeof(reply),
		.payload = &source,
		.payload_parts = source.iov_len ? 1 : 0,
		.payload_length = read->rdma.segment_length,
		.flags = PACKET_REPLY | PACKET_STABLE,
	};
	enum srd_status status = flow->ops->find_source(flow, read, &source.iov_base);

	if (unlikely(status != SRD_OK)) {
		if (status != SRD_AWAITS_END) {
			acknowledge(flow, read->psn, status);
			return true;
		}
		reply.status = SRD_AWAITS_END;
	}
	if (!flow->path->ops->send(flow->path, &packet))
		return false;
	count_sent(flow, packet.payload_length);
	*counter(flow, flow->counts.read_response_bytes) += packet.payload_length;
	return true;
}

void srd_send_responses(struct srd_flow *flow)
{
	struct srd_responder *responder = &flow->responder;

	flush_ack(flow);
	if (likely(responder->reads_answered == responder->reads_taken))
		return;
	for (; responder->reads_answered != responder->reads_taken; responder->reads_answered++) {
		const struct srd_header *read =
			&responder->reads[responder->reads_answered % SRD_WINDOW];

		if (!psn_is_before(read->psn, responder->oldest_psn) &&
		    !respond_to_read(flow, read))
			break;
	}
	flush_ack(flow);
}

void srd_repeat_acks(struct srd_flow *flow)
{
	const struct srd_responder *responder = &flow->responder;

	for (uint32_t i = 0; i < SRD_WINDOW; i++) {
		uint32_t psn = responder->oldest_psn + i;
		const struct srd_result *result = &responder->results[psn % SRD_WINDOW];

		if (result->is_valid && result->psn == psn)
			acknowledge(flow, psn, result->status);
	}
	flush_ack(flow);
}
