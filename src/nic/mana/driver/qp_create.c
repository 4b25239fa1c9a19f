/* Creating and destroying RC QPs. */
#include <errno.h>
#include <stdlib.h>

#include "nic/core/open_port.h"
#include "nic/core/resource.h"
#include "nic/mana/driver/driver.h"
#include "util/log.h"

static int check_attributes(const struct nic_qp_attr *attr)
{
	if (attr->type != IBV_QPT_RC)
		return refuse(EOPNOTSUPP, "MANA has only RC QPs, not type %u", attr->type);
	if (attr->create_flags)
		return refuse(EOPNOTSUPP, "MANA takes no QP creation flags, but got %#x",
			      attr->create_flags);
	if (!mana_cq_of(attr->send_cq)->entries || !mana_cq_of(attr->recv_cq)->entries)
		return refuse(EINVAL, "an RC QP cannot use an Ethernet CQ");
	if (attr->cap.max_send_sge > MANA_MAX_SEND_SGE ||
	    attr->cap.max_recv_sge > MANA_MAX_RECV_SGE)
		return refuse(EINVAL,
			      "%u send and %u receive SGEs are over the limits of %u and %u",
			      attr->cap.max_send_sge, attr->cap.max_recv_sge, MANA_MAX_SEND_SGE,
			      MANA_MAX_RECV_SGE);
	return 0;
}

static uint32_t ring_size(const struct mana_rc_qp_request *request, enum mana_queue queue)
{
	return request->sizes[queue] -
	       (queue == MANA_REQUESTER_SQ ? sizeof(struct mana_rollback) : 0);
}

/* The firmware limits a queue's bytes; max_qp_wr is how many of the largest WQEs fit. */
static int check_queue(const struct nic_context *context, const struct mana_rc_qp_request *request,
		       enum mana_queue queue)
{
	bool is_send = queue == MANA_REQUESTER_SQ || queue == MANA_RESPONDER_SQ;
	uint32_t limit = MANA_MAX_QP_WR * (is_send ? MANA_MAX_SEND_WQE : MANA_MAX_RECV_WQE);
	uint32_t size = ring_size(request, queue);

	if (!is_pow2(size) || size < MANA_PAGE_SIZE || size > limit)
		return refuse(EINVAL,
			      "a %s queue of %u bytes is not a power of two from %u to %u: ask for "
			      "fewer requests or SGEs",
			      is_send ? "send" : "receive", size, MANA_PAGE_SIZE, limit);
	return mana_check_buffer(context, request->buffers[queue], request->sizes[queue]);
}

static int read_request(const struct nic_context *context, const struct udata *udata,
			struct mana_rc_qp_request *request)
{
	int err = udata_read(udata, request, sizeof(*request), sizeof(*request));

	for (unsigned queue = 0; !err && queue < MANA_RC_QUEUES; queue++)
		err = check_queue(context, request, queue);
	return err;
}

static struct mana_ring ring_of(const struct mana_rc_qp_request *request, enum mana_queue queue)
{
	return (struct mana_ring){
		.bytes = pointer_from(request->buffers[queue]),
		.units = ring_size(request, queue) / MANA_UNIT,
	};
}

static void set_up(struct mana_qp *qp, struct nic_pd *pd, const struct nic_qp_attr *attr,
		   const struct mana_rc_qp_request *request)
{
	qp->base = (struct nic_qp){ .pd = pd, .cap = attr->cap, .type = IBV_QPT_RC };
	qp->device = mana_device_of(pd->context->nic);
	qp->context = pd->context->driver_data;
	qp->listener = attr->listener;
	qp->reports_doorbells = pd->context->reports & NIC_REPORTS_POSTS;
	qp->sq.ring = ring_of(request, MANA_REQUESTER_SQ);
	qp->sq.reads = ring_of(request, MANA_REQUESTER_RQ);
	qp->sq.rollback = pointer_from(request->buffers[MANA_REQUESTER_SQ] +
				       ring_size(request, MANA_REQUESTER_SQ));
	qp->sq.cq = mana_cq_of(attr->send_cq);
	qp->rq.ring = ring_of(request, MANA_RESPONDER_RQ);
	qp->rq.cq = mana_cq_of(attr->recv_cq);
	qp->rq.writes_control_last = pd->context->reports & NIC_REPORTS_RECEIVES;
}

/*
 * Indices are used round robin. A destroyed QP's CQEs stay in its CQs, and must not match a new QP
 * with the same number.
 */
static void allocate_qpn(struct mana_device *device, struct mana_qp *qp)
{
	uint32_t index;

	do
		index = nic_use_qp_index(&device->base, &device->port.port,
					 device->next_qp_index++) %
			MANA_MAX_QP;
	while (device->qps[index]);
	device->qps[index] = qp;
	device->qp_count++;
	list_append(&device->qp_list, &qp->in_device);
	qp->base.qpn = field_prep(MANA_QPN_SLOT, device->port.port.slot + 1) |
		       field_prep(MANA_QPN_INDEX, index);
}

static void reply_for(const struct mana_qp *qp, struct udata *udata)
{
	const struct mana_rc_qp_reply
		reply = { .ids = {
				  [MANA_REQUESTER_SQ] = mana_queue_id(qp, MANA_ROLE_REQUESTER_SQ),
				  [MANA_RESPONDER_SQ] = mana_queue_id(qp, MANA_ROLE_RESPONDER_SQ),
				  [MANA_REQUESTER_RQ] = mana_queue_id(qp, MANA_ROLE_REQUESTER_RQ),
				  [MANA_RESPONDER_RQ] = mana_queue_id(qp, MANA_ROLE_RESPONDER_RQ),
			  } };

	udata_reply(udata, &reply, sizeof(reply));
}

int mana_create_qp(struct nic_pd *pd, const struct nic_qp_attr *attr, struct udata *udata,
		   struct nic_qp **created)
{
	struct mana_device *device = mana_device_of(pd->context->nic);
	struct mana_rc_qp_request request;
	struct mana_qp *qp;
	int err = check_attributes(attr);

	if (!err)
		err = read_request(pd->context, udata, &request);
	if (!err && device->qp_count == MANA_MAX_QP)
		err = nic_refuse_in_process(NIC_QPS, MANA_MAX_QP);
	if (!err)
		err = ib_port_open(&device->port);
	if (err)
		return err;
	qp = nic_allocate(&device->base, NIC_QPS, sizeof(*qp));
	if (!qp)
		return -ENOMEM;
	set_up(qp, pd, attr, &request);
	err = mana_qp_init(qp);
	if (err) {
		nic_release(&device->base, NIC_QPS, qp);
		return err;
	}
	allocate_qpn(device, qp);
	reply_for(qp, udata);
	*created = &qp->base;
	return 0;
}

void mana_destroy_qp(struct nic_qp *base)
{
	struct mana_qp *qp = mana_qp_of(base);

	mana_qp_stop(qp);
	rc_free(&qp->rc);
	list_remove(&qp->in_device);
	qp->device->qps[field_get(MANA_QPN_INDEX, base->qpn)] = NULL;
	qp->device->qp_count--;
	nic_release(&qp->device->base, NIC_QPS, qp);
}
