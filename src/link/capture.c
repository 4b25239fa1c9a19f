#include "link/capture.h"

#include <string.h>

#include "link/port.h"
#include "link/trace.h"
#include "observe/trace.h"
#include "util/clock.h"

static void submit(const struct link *link, const struct packet *packet,
		   struct capture_record record)
{
	struct iovec parts[2 + PACKET_PART_LIMIT] = {
		{ &record, sizeof(record) },
		{ (void *)packet->header, packet->header_length },
	};

	record.own = link->port->address;
	record.peer = link->peer_address;
	record.header_length = packet->header_length;
	for (unsigned i = 0; i < packet->payload_parts; i++)
		parts[2 + i] = packet->payload[i];
	if (link->port->capture && packet->payload_length <= CAPTURE_PAYLOAD_LIMIT)
		capture_submit(link->port->capture, parts, 2 + packet->payload_parts);
}

bool capture_transmit(struct link *link, const struct packet *packet, link_transmit_fn *transmit)
{
	/* Take the time before sending, so that it precedes that of the peer's response. */
	const struct capture_record record = { .time_ns = clock_now_ns(),
					       .drop = packet->flags & PACKET_CORRUPT
							       ? COUNTER_FAULT_CORRUPTED
							       : CAPTURE_NOT_DROPPED };

	if (!transmit(link, packet))
		return false;
	submit(link, packet, record);
	if (trace_file)
		trace_packet_sent(link, packet, record.time_ns);
	return true;
}

void capture_dropped(struct link *link, const struct packet *packet, enum common_counter reason)
{
	if (link->is_captured)
		submit(link, packet,
		       (struct capture_record){ .time_ns = clock_now_ns(),
						.drop = (uint8_t)reason });
}

/* Returns the payload as one buffer, with a NULL base if it cannot be fetched. */
static struct iovec gather(struct link *link, const struct rx_packet *rx_packet)
{
	const struct iovec copy = { link->port->capture->gathered, rx_packet->payload_length };
	uint64_t *copied_bytes = &link->path.counters->value[COUNTER_RX_COPIED_BYTES];
	uint64_t before = *copied_bytes;
	bool is_placed;

	if (rx_packet->payload)
		return (struct iovec){ (void *)rx_packet->payload, rx_packet->payload_length };
	is_placed = copy.iov_len <= CAPTURE_PAYLOAD_LIMIT &&
		    (!copy.iov_len || link->path.ops->place(&link->path, rx_packet, &copy, 1));
	*copied_bytes = before;
	return is_placed ? copy : (struct iovec){ 0 };
}

/* Passes the packet to the device, whose counters then tell whether it was dropped, and why. */
static uint8_t deliver(struct link *link, const struct rx_packet *rx_packet)
{
	const uint64_t *counts = link->path.counters->value;
	uint64_t before[COUNTER_MODEL_FIRST];

	memcpy(before, counts, sizeof(before));
	faults_receive(link, rx_packet);
	if (counts[COUNTER_RX_DROPS] == before[COUNTER_RX_DROPS])
		return CAPTURE_NOT_DROPPED;
	for (unsigned reason = COUNTER_DROP_MALFORMED; reason < COUNTER_MODEL_FIRST; reason++)
		if (counts[reason] != before[reason])
			return (uint8_t)reason;
	return COUNTER_RX_DROPS;
}

static void capture_arrival(struct link *link, const struct rx_packet *rx_packet)
{
	const struct iovec payload = gather(link, rx_packet);
	const struct packet packet = {
		.header = rx_packet->header,
		.header_length = rx_packet->header_length,
		.payload = &payload,
		.payload_length = rx_packet->payload_length,
		.payload_parts = 1,
	};
	struct capture_record record = {
		.time_ns = clock_now_ns(),
		.direction = link->peer_capture_id ? CAPTURE_RECEIVED : CAPTURE_RECEIVED_BY_UDP,
	};
	bool sender_has_captured =
		link->peer_capture_id && *link->peer_capture_id == link->port->fabric->capture_id;

	record.drop = deliver(link, rx_packet);
	if (payload.iov_base && (!sender_has_captured || record.drop != CAPTURE_NOT_DROPPED))
		submit(link, &packet, record);
}

static void receive(struct link *link, const struct rx_packet *rx_packet)
{
	if (trace_file)
		trace_packet_arrived(link, rx_packet);
	if (link->port->capture)
		capture_arrival(link, rx_packet);
	else
		faults_receive(link, rx_packet);
}

void capture_attach(struct link *link)
{
	link->is_captured = true;
	link->port->captured_ops = *link->port->ops;
	link->port->captured_ops.receive = receive;
	link->ops = &link->port->captured_ops;
}
