/*
 * rdmavt sends no packets to its own LID. It copies from QP to QP, so a request whose peer is not
 * ready, or of another type, fails at once with RETRY_EXC_ERR, whatever its timeout and retry_cnt.
 * Here such requests do travel as packets, and a NAK with a reserved code gives the same outcome.
 */
#include "nic/ib/device.h"

static struct ib_device *device_of(const struct ib_route *route)
{
	return container_of(route->port, struct ib_device, port);
}

bool ib_is_loopback(const struct ib_route *route)
{
	return route && device_of(route)->traits->has_loopback &&
	       fabric_address_equal(&route->address, &route->port->port.address);
}

/*
 * The NAK takes the route, as a QP's responses do, so that it cannot overtake them. If there is no
 * room for it, the request times out instead.
 */
void ib_loopback_refuse(struct ib_route *from, const struct ib_packet *request)
{
	const struct ib_headers nak = {
		.opcode = IB_OP_ACK,
		.pkey = IB_DEFAULT_PKEY,
		.syndrome = IB_NAK_NO_QP,
		.dest_qpn = request->headers.dest_qpn,
		.psn = request->headers.psn,
	};

	if (ib_is_loopback(from) && request->row->kind < IB_KIND_READ_RESPONSE)
		ib_send(&from->path, &nak, &(struct packet){ .flags = PACKET_REPLY });
}

NOINLINE bool ib_loopback_take_refusal(struct ib_route *from, const struct ib_packet *packet)
{
	const struct id_table *qps = &device_of(from)->qps;

	if (!ib_is_loopback(from))
		return false;
	for (uint32_t id = 0; id < qps->size; id++) {
		struct ib_qp *qp = id_table_find(qps, id);

		if (qp && qp->base.type == IBV_QPT_RC &&
		    ib_route_leads_to(qp->route, &from->address, from->slot) &&
		    qp->attr.dest_qp_num == packet->headers.dest_qpn)
			rc_receive(ib_port_batch(from->port), &qp->rc, packet);
	}
	return true;
}

NOINLINE void ib_loopback_check_peer(struct ib_qp *qp)
{
	if (qp->base.type == IBV_QPT_RC && ib_is_loopback(qp->route) &&
	    !port_slot_is_claimed(&qp->device->port.port, qp->route->slot))
		rc_give_up(&qp->rc);
}
