/* Finding the QP that a packet is for, and checking that the QP may receive it. */
#include <endian.h>

#include "nic/ib/device.h"
#include "nic/ib/port/lid.h"

enum {
	PKEY_PARTITION = 0x7fff
};

static struct ib_device *device_of(const struct ib_route *route)
{
	return container_of(route->port, struct ib_device, port);
}

/* Vendor-specific opcodes are extensions of RC. */
static uint8_t service_of(const struct ib_packet *packet)
{
	uint8_t service = packet->headers.opcode & IB_SERVICE_MASK;

	return service == IB_SERVICE_VENDOR ? IB_SERVICE_RC : service;
}

static bool may_receive(const struct ib_qp *qp, const struct ib_packet *packet)
{
	static const uint8_t services[] = {
		[IBV_QPT_RC] = IB_SERVICE_RC,
		[IBV_QPT_UC] = IB_SERVICE_UC,
		[IBV_QPT_UD] = IB_SERVICE_UD,
	};

	return qp->state >= IBV_QPS_RTR && qp->state != IBV_QPS_ERR &&
	       service_of(packet) == services[qp->base.type] && ib_pkey_of(qp) &&
	       (packet->headers.pkey & PKEY_PARTITION) == PKEY_PARTITION;
}

static void drop(const struct ib_packet *packet, enum common_counter reason)
{
	count_drop(packet->path->counters, reason);
}

/* `qp` may be NULL. The checker is not told of RC packets, whose sender gets an error itself. */
static void drop_unacceptable(const struct ib_qp *qp, const struct ib_route *from,
			      const struct ib_packet *packet)
{
	drop(packet, COUNTER_DROP_UNDELIVERABLE);
	if (qp && qp->base.check && service_of(packet) != IB_SERVICE_RC)
		ib_explain_unacceptable(ib_addressee_of(qp), from, packet);
}

static void receive_datagram(struct ib_qp *qp, const struct ib_route *from,
			     const struct ib_packet *packet, const struct ud_av *av)
{
	struct ib_recv_completion recv_completion;

	if (!ud_receive(&qp->ud, packet, av, &recv_completion))
		return;
	qp->must_fail |= recv_completion.status != IB_OK;
	ib_complete_receive(qp, &recv_completion,
			    &(struct ib_origin){
				    .qpn = packet->headers.src_qpn,
				    .flags = av->has_grh ? IBV_WC_GRH : 0,
				    .lid = ib_lid_of_address(&from->address),
				    .service_level = av->service_level,
				    .port_number = IB_PORT_NUMBER,
			    });
	ib_qp_progress(qp);
}

static void receive_multicast(const struct ib_route *from, const struct ib_packet *packet,
			      const struct ud_av *av)
{
	struct nic_mcast name = { .lid = be16toh(av->dest_lid) };
	const struct ib_mcast *mcast = NULL;

	if (av->has_grh) {
		name.gid = ud_av_dest_gid(av);
		mcast = ib_find_mcast(device_of(from), &name);
	}
	if (!mcast) {
		drop(packet, COUNTER_DROP_UNDELIVERABLE);
		return;
	}
	ib_device_count(device_of(from), IB_COUNT_MULTICAST_RX_PKTS);
	for (unsigned i = 0; i < mcast->qp_count; i++)
		if (may_receive(mcast->qps[i], packet))
			receive_datagram(mcast->qps[i], from, packet, av);
}

static NOINLINE void dispatch_datagram(struct ib_qp *qp, const struct ib_route *from,
				       const struct ib_packet *packet)
{
	const struct ib_traits *traits = device_of(from)->traits;
	struct ud_av av;

	if (unlikely(!ud_av_take(packet, &av)))
		drop(packet, COUNTER_DROP_MALFORMED);
	else if (traits->amend_av && !traits->amend_av(from, packet, &av))
		drop(packet, COUNTER_DROP_UNDELIVERABLE);
	else if (av.dest_lid)
		receive_multicast(from, packet, &av);
	else if (likely(qp && may_receive(qp, packet)))
		receive_datagram(qp, from, packet, &av);
	else
		drop_unacceptable(qp, from, packet);
}

static NOINLINE void receive_unreliably(struct ib_qp *qp, const struct ib_packet *packet)
{
	struct ib_recv_completion recv_completion;

	if (!uc_receive(&qp->uc, packet, &recv_completion))
		return;
	qp->must_fail |= recv_completion.status != IB_OK;
	ib_complete_message(qp, &recv_completion, 0);
	ib_qp_progress(qp);
}

/* Comparing routes checks the sender's LID and slot, which is all that a packet reveals. */
static inline bool is_from_peer(const struct ib_qp *qp, const struct ib_route *from,
				const struct ib_packet *packet)
{
	return qp && qp->route == from && may_receive(qp, packet);
}

static inline bool is_refusal(const struct ib_packet *packet)
{
	return packet->headers.opcode == IB_OP_ACK && packet->headers.syndrome == IB_NAK_NO_QP;
}

static inline bool awaits_first_packet(const struct ib_qp *qp)
{
	return qp->state == IBV_QPS_RTR && !qp->has_raised_comm_est;
}

/* `qp` may be NULL. */
static NOINLINE void receive_uncommon(struct ib_qp *qp, struct ib_route *from,
				      const struct ib_packet *packet)
{
	if (is_refusal(packet) && ib_loopback_take_refusal(from, packet))
		return;
	if (!is_from_peer(qp, from, packet)) {
		drop_unacceptable(qp, from, packet);
		if (service_of(packet) == IB_SERVICE_RC)
			ib_loopback_refuse(from, packet);
		return;
	}
	if (awaits_first_packet(qp)) {
		qp->has_raised_comm_est = true;
		ib_raise(qp->listener, IBV_EVENT_COMM_EST);
	}
	if (qp->base.type == IBV_QPT_RC)
		rc_receive(ib_port_batch(from->port), &qp->rc, packet);
	else
		receive_unreliably(qp, packet);
}

static void receive(struct ib_route *from, const struct ib_packet *packet)
{
	struct ib_qp *qp = ib_find_qp(device_of(from), packet->headers.dest_qpn);

	if (likely((packet->headers.opcode & IB_SERVICE_MASK) == IB_SERVICE_RC &&
		   !is_refusal(packet) && is_from_peer(qp, from, packet) &&
		   !awaits_first_packet(qp)))
		rc_receive(ib_port_batch(from->port), &qp->rc, packet);
	else if (packet->row->headers & IB_DETH)
		dispatch_datagram(qp, from, packet);
	else
		receive_uncommon(qp, from, packet);
}

static void repeat_acks(struct ib_route *route)
{
	const struct id_table *qps = &device_of(route)->qps;

	for (uint32_t index = 0; index < qps->size; index++) {
		struct ib_qp *qp = id_table_find(qps, index);

		if (qp && qp->route == route && qp->base.type == IBV_QPT_RC)
			rc_repeat_ack(&qp->rc);
	}
}

static bool find_rc_end(struct ib_port *port, uint32_t qpn, struct ib_rc_end *end)
{
	struct ib_qp *qp = ib_find_qp(container_of(port, struct ib_device, port), qpn);

	if (!qp || qp->base.type != IBV_QPT_RC)
		return false;
	*end = (struct ib_rc_end){ .qp = &qp->base, .rc = &qp->rc, .route = &qp->route };
	return true;
}

const struct ib_port_ops ib_device_port_ops = {
	.receive = receive,
	.repeat_acks = repeat_acks,
	.find_rc_end = find_rc_end,
};
