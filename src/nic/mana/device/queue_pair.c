/* Connects a QP's rings to its transport, and carries out its state changes. */
#include "nic/ib/connection.h"
#include "nic/mana/device/device.h"
#include "transport/ib/psn.h"

/*
 * A post that began before the QP entered ERR may finish later. The rings are rechecked for it at
 * growing intervals, until the interval reaches this.
 */
#define RECHECK_INTERVAL_LIMIT_NS NS_PER_S

static void on_progress(struct rc_qp *rc)
{
	struct mana_qp *qp = mana_qp_of_rc(rc);

	if (unlikely(qp->state == IBV_QPS_ERR))
		return;
	mana_sq_report(qp);
	if (unlikely(qp->sq.is_backlogged))
		mana_sq_fetch(qp);
}

static const struct rc_ops rc_ops = {
	.take_receive = mana_rq_take,
	.received = mana_rq_on_received,
	.sent = mana_sq_on_sent,
	.failed = mana_on_failed,
	.progressed = on_progress,
};

static struct mana_device *device_at(const struct ib_route *route)
{
	return container_of(route->port, struct mana_device, port);
}

static void receive(struct ib_route *from, const struct ib_packet *packet)
{
	struct mana_device *device = device_at(from);
	uint32_t qpn = packet->headers.dest_qpn;
	struct mana_qp *qp = device->qps[field_get(MANA_QPN_INDEX, qpn)];

	if (unlikely(packet->headers.opcode & IB_SERVICE_MASK))
		mana_uc_receive(qp && qp->base.qpn == qpn ? qp : NULL, from, packet);
	else if (likely(qp && qp->base.qpn == qpn && qp->route == from))
		rc_receive(ib_port_batch(&device->port), &qp->rc, packet);
	else
		count_drop(packet->path->counters, COUNTER_DROP_UNDELIVERABLE);
}

static void repeat_acks(struct ib_route *route)
{
	list_for_each(node, &device_at(route)->qp_list) {
		struct mana_qp *qp = container_of(node, struct mana_qp, in_device);

		if (qp->route == route)
			rc_repeat_ack(&qp->rc);
	}
}

static bool find_rc_end(struct ib_port *port, uint32_t qpn, struct ib_rc_end *end)
{
	struct mana_qp *qp =
		container_of(port, struct mana_device, port)->qps[field_get(MANA_QPN_INDEX, qpn)];

	if (!qp || qp->base.qpn != qpn || mana_is_uc(qp))
		return false;
	/* With a stock provider, each QP records the shared receive doorbell for all the others. */
	*end = (struct ib_rc_end){ .qp = &qp->base,
				   .rc = &qp->rc,
				   .route = &qp->route,
				   .needs_lock = !qp->rq.writes_control_last };
	return true;
}

const struct ib_port_ops mana_port_ops = {
	.receive = receive,
	.repeat_acks = repeat_acks,
	.find_rc_end = find_rc_end,
};

static bool fetch(struct mana_qp *qp)
{
	return mana_is_uc(qp) ? mana_uc_fetch(qp) : mana_sq_fetch(qp);
}

bool mana_qp_serve(struct mana_qp *qp)
{
	if (unlikely(!qp->rq.writes_control_last))
		mana_rq_sample_doorbell(qp);
	return unlikely(qp->state == IBV_QPS_ERR) ? mana_report_errors(qp) : fetch(qp);
}

static bool look_at_rings(struct engine_watch *watch)
{
	struct mana_qp *qp = container_of(watch, struct mana_qp, watch);

	if (qp->reports_doorbells && qp->rq.error.is_reported)
		engine_watch_stop(watch);
	return mana_qp_serve(qp);
}

static struct timer_queue *timers_of(const struct mana_qp *qp)
{
	return &qp->device->port.port.reactor->timers;
}

void mana_qp_recheck_after(struct mana_qp *qp, uint64_t delay_ns)
{
	qp->recheck_interval_ns = delay_ns;
	timer_set(timers_of(qp), &qp->recheck_timer, clock_now_ns() + delay_ns);
}

static void on_recheck_timer(struct timer *timer, uint64_t now_ns)
{
	struct mana_qp *qp = container_of(timer, struct mana_qp, recheck_timer);

	(void)now_ns;
	if (qp->state == IBV_QPS_ERR && qp->recheck_interval_ns < RECHECK_INTERVAL_LIMIT_NS)
		mana_qp_recheck_after(qp, 4 * qp->recheck_interval_ns);
	mana_rq_repeat(&qp->rq);
	mana_qp_serve(qp);
}

int mana_qp_init(struct mana_qp *qp)
{
	/* Providers enforce neither capacity exactly. WQEs beyond these limits wait in the ring. */
	uint32_t depth = MIN_OF(qp->base.cap.max_send_wr, qp->sq.ring.units);
	uint32_t sges = MAX_OF(qp->base.cap.max_send_sge, 1);

	list_init(&qp->sq.in_reported_qps);
	engine_watch_init(&qp->watch, look_at_rings);
	timer_init(&qp->recheck_timer, on_recheck_timer);
	ib_domain_init(&qp->domain, &qp->device->mrs, qp->base.pd);
	qp->rc.attr.psn_mask = PSN_MASK_24;
	qp->rc.attr.pkey = IB_DEFAULT_PKEY;
	depth = (uint32_t)round_up_pow2(depth);
	return mana_is_uc(qp) ? mana_uc_init(qp, depth, sges)
			      : rc_init(&qp->rc, &rc_ops, &qp->domain.memory, depth, sges);
}

/* A real adapter would already have fetched the posted WQEs, and received the responses. */
static void quiesce(struct mana_qp *qp)
{
	qp->sq.uc.has_ended = true;
	if (qp->route && qp->state != IBV_QPS_ERR) {
		if (!qp->base.has_late_doorbell)
			fetch(qp);
		ib_port_catch_up(&qp->device->port);
		ib_connection_linger(&qp->rc, qp->route);
	}
	engine_watch_stop(&qp->watch);
}

static void stop(struct mana_qp *qp)
{
	quiesce(qp);
	timer_cancel(timers_of(qp), &qp->recheck_timer);
	mana_sq_unlink_from_cq(&qp->sq);
	qp->state = IBV_QPS_RESET;
	if (mana_is_uc(qp))
		uc_reset(&qp->uc);
	else
		rc_reset(&qp->rc);
	if (qp->route)
		ib_route_put(qp->route);
	qp->route = NULL;
}

void mana_qp_free(struct mana_qp *qp)
{
	stop(qp);
	if (mana_is_uc(qp))
		unreliable_free(&qp->uc.base);
	else
		rc_free(&qp->rc);
}

/* A doorbell may hold an index from before the QP's reset. */
static void forget_doorbell(const struct mana_qp *qp, enum mana_doorbell offset)
{
	uint32_t index;

	if (mana_read_doorbell(qp, offset, &index) == qp)
		atomic_store(mana_doorbell(qp->context, offset), 0);
}

void mana_qp_reset(struct mana_qp *qp)
{
	struct mana_send_queue *sq = &qp->sq;
	struct mana_receive_queue *rq = &qp->rq;

	stop(qp);
	*sq = (struct mana_send_queue){
		.ring = sq->ring, .reads = sq->reads, .rollback = sq->rollback, .cq = sq->cq
	};
	*rq = (struct mana_receive_queue){ .ring = rq->ring,
					   .cq = rq->cq,
					   .writes_control_last = rq->writes_control_last };
	list_init(&sq->in_reported_qps);
	sq->ring.next = 0;
	mana_ring_erase_all(mana_is_uc(qp) ? &sq->ring : &sq->reads);
	mana_ring_erase_all(&rq->ring);
	if (!rq->writes_control_last) {
		forget_doorbell(qp, MANA_DOORBELL_SEND);
		forget_doorbell(qp, MANA_DOORBELL_RECV);
	}
}

void mana_qp_start_responder(struct mana_qp *qp, struct ib_route *route, uint32_t psn)
{
	qp->route = route;
	if (mana_is_uc(qp))
		qp->uc.expected_psn = psn & PSN_MASK_24;
	else
		rc_start_responder(&qp->rc, &route->path, psn);
}

void mana_qp_start_requester(struct mana_qp *qp, uint32_t psn)
{
	struct mana_send_queue *sq = &qp->sq;

	sq->open_units = sq->ring.units;
	sq->mtu_field = field_prep(MANA_WQE_MTU, 1U << ib_mtu_shift(qp->rc.attr.mtu));
	if (mana_is_uc(qp)) {
		qp->uc.base.send_psn = psn & PSN_MASK_24;
		sq->uc.next_psn = sq->uc.unreported_psn = qp->uc.base.send_psn;
	} else {
		/*
		 * `right` is 0 both before and after the first WQE is posted, so give it an
		 * impossible value until then. The provider never reads this word.
		 */
		atomic_store(&sq->rollback->right, UINT32_MAX);
		sq->finished.psn = psn_previous(PSN_MASK_24, psn);
		rc_start_requester(&qp->rc, psn);
	}
	if (!qp->reports_doorbells)
		engine_watch_start(&qp->watch);
}

void mana_qp_disable(struct mana_qp *qp)
{
	quiesce(qp);
	if (mana_is_uc(qp))
		mana_uc_flush(qp);
	else
		rc_flush(&qp->rc);
	mana_qp_recheck_after(qp, MANA_POST_GRACE_NS);
	mana_report_errors(qp);
}
