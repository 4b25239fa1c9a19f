#include "link/trace.h"

#include "link/port.h"
#include "observe/trace.h"

/* Packets from within a message are left out, unless something has happened to them. */
static void add(const struct link *link, const struct packet *packet, struct trace_record record)
{
	const struct packet_labeler *labeler =
		link->port->faults ? link->port->faults->labeler : NULL;
	bool is_arrival = record.kind == TRACE_PACKET_ARRIVED;
	struct packet_label label;
	uint32_t sender;
	uint32_t receiver;

	if (!labeler || !labeler->label(packet, &label) ||
	    (label.is_inside_message && record.kind != TRACE_FAULT && !record.value))
		return;
	sender = label.src_qpn == LABEL_NO_QP ? TRACE_NO_QP : label.src_qpn;
	receiver = label.dest_qpn == LABEL_NO_QP ? TRACE_NO_QP : label.dest_qpn;
	record.qpn = is_arrival ? receiver : sender;
	record.peer_qpn = is_arrival ? sender : receiver;
	record.number = label.psn;
	record.own = link->port->address;
	record.peer = link->peer_address;
	trace_add(record, labeler->opcode_name(label.opcode));
}

void trace_packet_sent(const struct link *link, const struct packet *packet, uint64_t time_ns)
{
	add(link, packet,
	    (struct trace_record){ .kind = TRACE_PACKET_SENT,
				   .time_ns = time_ns,
				   .value = packet->flags & (PACKET_RESENT | PACKET_PROBE) });
}

void trace_packet_arrived(const struct link *link, const struct rx_packet *rx_packet)
{
	const struct iovec payload = { (void *)rx_packet->payload, rx_packet->payload_length };

	add(link,
	    &(struct packet){ .header = rx_packet->header,
			      .header_length = rx_packet->header_length,
			      .payload = &payload,
			      .payload_parts = rx_packet->payload != NULL,
			      .payload_length = rx_packet->payload_length },
	    (struct trace_record){ .kind = TRACE_PACKET_ARRIVED });
}

void trace_packet_fault(const struct link *link, const struct packet *packet, unsigned spec_number)
{
	add(link, packet, (struct trace_record){ .kind = TRACE_FAULT, .value = spec_number });
}
