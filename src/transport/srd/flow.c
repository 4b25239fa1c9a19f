/* Initialises a flow, and parses its incoming packets. No other code of a flow parses them. */
#include <string.h>

#include "transport/srd/internal.h"

void srd_flow_init(struct srd_flow *flow, struct path *path, const struct srd_ops *ops,
		   struct srd_counter_map counts)
{
	struct srd_requester *requester = &flow->requester;

	flow->path = path;
	flow->ops = ops;
	flow->counts = counts;
	requester->oldest_psn = SRD_FIRST_PSN;
	requester->next_psn = SRD_FIRST_PSN;
	requester->overtaken_psn = SRD_FIRST_PSN;
	list_init(&requester->ready);
	list_init(&requester->datagrams);
	list_init(&requester->awaiting_receive);
	timer_init(&requester->retry_timer, srd_on_retry_timer);
	timer_init(&requester->period_timer, srd_on_period_timer);
	flow->responder.oldest_psn = SRD_FIRST_PSN;
}

bool srd_flow_is_idle(const struct srd_flow *flow)
{
	const struct srd_requester *requester = &flow->requester;

	return !has_segments_in_flight(requester) && list_is_empty(&requester->ready) &&
	       list_is_empty(&requester->datagrams) &&
	       list_is_empty(&requester->awaiting_receive) &&
	       flow->responder.reads_answered == flow->responder.reads_taken;
}

static bool lengths_agree(const struct srd_header *header, uint32_t payload_length)
{
	const struct srd_rdma_header *rdma = &header->rdma;
	uint8_t traits = srd_opcodes[header->opcode].traits;

	if (!(traits & SRD_IS_RDMA))
		return payload_length <= SRD_MTU;
	return rdma->segment_length <= MIN_OF(rdma->length, PACKET_PAYLOAD_LIMIT) &&
	       rdma->segment_offset <= rdma->length - rdma->segment_length &&
	       payload_length == (traits & SRD_HAS_PAYLOAD ? rdma->segment_length : 0);
}

static bool parse(struct srd_flow *flow, const struct rx_packet *rx_packet)
{
	union {
		struct srd_reply reply;
		struct srd_header header;
	} copy;
	const struct srd_opcode_row *row;

	/* Every header starts with as many bytes as a reply has, and each byte is read once. */
	if (rx_packet->header_length < sizeof(copy.reply))
		return false;
	memcpy(&copy.reply, rx_packet->header, sizeof(copy.reply));
	if (copy.reply.opcode >= SRD_OP_COUNT)
		return false;
	row = &srd_opcodes[copy.reply.opcode];
	if (rx_packet->header_length != row->header_length)
		return false;
	if (row->traits & SRD_IS_REPLY) {
		if (copy.reply.count > SRD_WINDOW)
			return false;
		srd_take_reply(flow, &copy.reply, rx_packet);
		return true;
	}

	/* Copy as bytes, since a link need not align the header. */
	const uint8_t *outside = rx_packet->header;

	memcpy(&copy.header.psn, outside + offsetof(struct srd_header, psn),
	       offsetof(struct srd_header, rdma) - offsetof(struct srd_header, psn));
	if (row->traits & SRD_IS_RDMA)
		memcpy(&copy.header.rdma, outside + offsetof(struct srd_header, rdma),
		       sizeof(copy.header.rdma));
	if (!lengths_agree(&copy.header, rx_packet->payload_length) ||
	    copy.header.psn - copy.header.oldest_psn >= SRD_WINDOW)
		return false;
	srd_take_request(flow, &copy.header, rx_packet);
	return true;
}

void srd_receive(struct srd_flow *flow, const struct rx_packet *rx_packet)
{
	if (unlikely(!parse(flow, rx_packet)))
		count_drop(flow->path->counters, COUNTER_DROP_MALFORMED);
}

void srd_resume(struct srd_flow *flow)
{
	srd_send_responses(flow);
	if (flow->requester.resends_due || !list_is_empty(&flow->requester.ready) ||
	    !list_is_empty(&flow->requester.datagrams))
		srd_send_due(flow);
}
