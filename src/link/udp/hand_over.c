/*
 * Forwards a datagram unchanged, on a local link, to the process of this adapter that it is for.
 * The forwarded packet's header is the datagram's struct udp_endpoints.
 */
#include "link/shm/link.h"
#include "link/udp/link.h"

static int adopt(struct link *link)
{
	struct udp_port *udp = link->port->udp;
	struct link **own = &udp->hand_overs[link->peer_slot];

	if (!*own || !link_is_usable(*own))
		*own = link;
	link->device_state = udp;
	return 0;
}

static void forget(struct link *link)
{
	struct udp_port *udp = link->device_state;

	if (udp->hand_overs[link->peer_slot] == link)
		udp->hand_overs[link->peer_slot] = NULL;
}

static void receive(struct link *link, const struct rx_packet *rx_packet)
{
	struct udp_endpoints endpoints;

	if (rx_packet->header_length != sizeof(endpoints) || !rx_packet->payload) {
		count_drop(link->port->counters, COUNTER_DROP_MALFORMED);
		return;
	}
	memcpy(&endpoints, rx_packet->header, sizeof(endpoints));
	udp_port_take_handed_over(link->device_state, &endpoints, rx_packet->payload,
				  rx_packet->payload_length);
}

static void resume(struct link *link)
{
	udp_port_finish_delivery(link->device_state);
}

const struct port_ops udp_hand_over_ops = {
	.adopt = adopt,
	.forget = forget,
	.receive = receive,
	.resume = resume,
};

void udp_port_hand_over(struct udp_port *udp, unsigned slot, const struct udp_endpoints *endpoints,
			struct iovec datagram)
{
	struct port *port = udp->port;
	struct link *link = udp->hand_overs[slot];
	const struct packet packet = {
		.header = endpoints,
		.header_length = sizeof(*endpoints),
		.payload = &datagram,
		.payload_parts = 1,
		.payload_length = (uint32_t)datagram.iov_len,
		/* It may be a response or one-sided, and we cannot wait for room. */
		.flags = PACKET_REPLY | PACKET_ONE_SIDED,
	};
	bool has_link =
		(link && link_is_usable(link)) ||
		!local_link_create(port, &port->address, slot, 0, LOCAL_LINK_FOR_HAND_OVER, &link);

	if (has_link && link->transmit(link, &packet) && link_is_usable(link))
		port->counters->value[COUNTER_RX_HANDED_OVER]++;
	else
		count_drop(port->counters, COUNTER_DROP_UNDELIVERABLE);
}
