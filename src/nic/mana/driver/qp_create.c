/* Creating and destroying QPs. */
#include <errno.h>
#include <stdlib.h>

#include "nic/core/open_port.h"
#include "nic/core/resource.h"
#include "nic/mana/driver/driver.h"
#include "util/log.h"
#include "util/verb_names.h"

static int check_attributes(const struct nic_qp_attr *attr)
{
	if (attr->type != IBV_QPT_RC && attr->type != IBV_QPT_UC)
		return refuse(EOPNOTSUPP, "MANA has only RC and UC QPs, not %s",
			      qp_type_name(attr->type));
	if (attr->create_flags)
		return refuse(EOPNOTSUPP, "MANA takes no QP creation flags, but got %#x",
			      attr->create_flags);
	if (attr->cap.max_send_sge > MANA_MAX_SEND_SGE ||
	    attr->cap.max_recv_sge > MANA_MAX_RECV_SGE)
		return refuse(EINVAL,
			      "%u send and %u receive SGEs are over the limits of %u and %u",
			      attr->cap.max_send_sge, attr->cap.max_recv_sge, MANA_MAX_SEND_SGE,
			      MANA_MAX_RECV_SGE);
	return 0;
}

/* The queues that the device uses. A UC QP has only the first two. */
struct queues {
	struct mana_ring sends;
	struct mana_ring receives;
	struct mana_ring reads;
	struct mana_rollback *rollback;
};

/* A queue's memory, as a request gives it. */
struct buffer {
	uint64_t address;
	uint32_t size;
	bool is_send;
	uint32_t trailer_size; /* of what follows the ring */
};

/* The firmware limits a queue's bytes; max_qp_wr is how many of the largest WQEs fit. */
static int take_ring(const struct nic_context *context, struct buffer buffer,
		     struct mana_ring *ring)
{
	uint32_t limit = MANA_MAX_QP_WR * (buffer.is_send ? MANA_MAX_SEND_WQE : MANA_MAX_RECV_WQE);
	uint32_t size = buffer.size - buffer.trailer_size;

	if (!is_pow2(size) || size < MANA_PAGE_SIZE || size > limit)
		return refuse(EINVAL,
			      "a %s queue of %u bytes is not a power of two from %u to %u: ask for "
			      "fewer requests or SGEs",
			      buffer.is_send ? "send" : "receive", size, MANA_PAGE_SIZE, limit);
	*ring = (struct mana_ring){ .bytes = pointer_from(buffer.address),
				    .units = size / MANA_UNIT };
	return mana_check_buffer(context, buffer.address, buffer.size);
}

static int read_rc_request(const struct nic_context *context, const struct udata *udata,
			   struct queues *queues)
{
	struct mana_rc_qp_request request;
	struct mana_ring rings[MANA_RC_QUEUES];
	int err = udata_read(udata, &request, sizeof(request), sizeof(request));

	for (unsigned queue = 0; !err && queue < MANA_RC_QUEUES; queue++) {
		const struct buffer buffer = {
			.address = request.buffers[queue],
			.size = request.sizes[queue],
			.is_send = queue == MANA_REQUESTER_SQ || queue == MANA_RESPONDER_SQ,
			.trailer_size =
				queue == MANA_REQUESTER_SQ ? sizeof(struct mana_rollback) : 0,
		};

		err = take_ring(context, buffer, &rings[queue]);
	}
	if (err)
		return err;
	*queues = (struct queues){
		.sends = rings[MANA_REQUESTER_SQ],
		.receives = rings[MANA_RESPONDER_RQ],
		.reads = rings[MANA_REQUESTER_RQ],
		.rollback = pointer_from(request.buffers[MANA_REQUESTER_SQ] +
					 request.sizes[MANA_REQUESTER_SQ] -
					 sizeof(struct mana_rollback)),
	};
	return 0;
}

static int read_uc_request(const struct nic_context *context, const struct udata *udata,
			   struct queues *queues)
{
	struct mana_uc_qp_request request;
	struct mana_ring rings[MANA_UC_QUEUES];
	int err = udata_read(udata, &request, sizeof(request), sizeof(request));

	if (!err && request.comp_mask)
		err = refuse(EOPNOTSUPP, "a UC QP's comp_mask is %#x, but must be 0",
			     request.comp_mask);
	for (unsigned queue = 0; !err && queue < MANA_UC_QUEUES; queue++) {
		const struct buffer buffer = { .address = request.buffers[queue],
					       .size = request.sizes[queue],
					       .is_send = queue != MANA_UC_RQ };

		err = take_ring(context, buffer, &rings[queue]);
	}
	if (!err)
		*queues = (struct queues){ .sends = rings[MANA_UC_SQ],
					   .receives = rings[MANA_UC_RQ] };
	return err;
}

static void set_up(struct mana_qp *qp, struct nic_pd *pd, const struct nic_qp_attr *attr,
		   const struct queues *queues)
{
	qp->base = (struct nic_qp){ .pd = pd, .cap = attr->cap, .type = attr->type };
	qp->device = mana_device_of(pd->context->nic);
	qp->context = pd->context->driver_data;
	qp->listener = attr->listener;
	qp->reports_doorbells = pd->context->reports & NIC_REPORTS_POSTS;
	qp->sq.ring = queues->sends;
	qp->sq.reads = queues->reads;
	qp->sq.rollback = queues->rollback;
	qp->sq.cq = mana_cq_of(attr->send_cq);
	qp->rq.ring = queues->receives;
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
	struct mana_rc_qp_reply rc;
	struct mana_uc_qp_reply uc = { 0 };

	if (mana_is_uc(qp)) {
		uc.ids[MANA_UC_SQ] = mana_queue_id(qp, MANA_ROLE_REQUESTER_SQ);
		uc.ids[MANA_UC_RQ] = mana_queue_id(qp, MANA_ROLE_RESPONDER_RQ);
		uc.ids[MANA_UC_MEMORY_SQ] = mana_queue_id(qp, MANA_ROLE_MEMORY_SQ);
		udata_reply(udata, &uc, sizeof(uc));
		return;
	}
	rc.ids[MANA_REQUESTER_SQ] = mana_queue_id(qp, MANA_ROLE_REQUESTER_SQ);
	rc.ids[MANA_RESPONDER_SQ] = mana_queue_id(qp, MANA_ROLE_RESPONDER_SQ);
	rc.ids[MANA_REQUESTER_RQ] = mana_queue_id(qp, MANA_ROLE_REQUESTER_RQ);
	rc.ids[MANA_RESPONDER_RQ] = mana_queue_id(qp, MANA_ROLE_RESPONDER_RQ);
	udata_reply(udata, &rc, sizeof(rc));
}

int mana_create_qp(struct nic_pd *pd, const struct nic_qp_attr *attr, struct udata *udata,
		   struct nic_qp **created)
{
	struct mana_device *device = mana_device_of(pd->context->nic);
	struct queues queues = { 0 };
	struct mana_qp *qp;
	int err = check_attributes(attr);

	if (!err)
		err = attr->type == IBV_QPT_UC ? read_uc_request(pd->context, udata, &queues)
					       : read_rc_request(pd->context, udata, &queues);
	if (!err && device->qp_count == MANA_MAX_QP)
		err = nic_refuse_in_process(NIC_QPS, MANA_MAX_QP);
	if (!err)
		err = ib_port_open(&device->port);
	if (err)
		return err;
	qp = nic_allocate(&device->base, NIC_QPS, sizeof(*qp));
	if (!qp)
		return -ENOMEM;
	set_up(qp, pd, attr, &queues);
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

	mana_qp_free(qp);
	list_remove(&qp->in_device);
	qp->device->qps[field_get(MANA_QPN_INDEX, base->qpn)] = NULL;
	qp->device->qp_count--;
	nic_release(&qp->device->base, NIC_QPS, qp);
}
