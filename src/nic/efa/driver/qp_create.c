/* Creating and destroying queue pairs. */
#include <errno.h>
#include <stdlib.h>

#include "check/check.h"
#include "nic/core/open_port.h"
#include "nic/efa/driver/driver.h"
#include "util/log.h"
#include "util/verb_names.h"

static int check_limits(const struct efa_profile *profile, const struct ibv_qp_cap *cap,
			uint32_t sq_ring_size)
{
	const struct {
		const char *name;
		uint32_t value;
		uint32_t limit;
	} limits[] = {
		{ "max_send_wr", cap->max_send_wr, profile->max_sq_wr },
		{ "the send ring's size", sq_ring_size, efa_max_llq_size(profile) },
		{ "max_recv_wr", cap->max_recv_wr, EFA_MAX_RQ_WR },
		{ "max_send_sge", cap->max_send_sge, EFA_MAX_SQ_SGE },
		{ "max_recv_sge", cap->max_recv_sge, EFA_MAX_RQ_SGE },
		{ "max_inline_data", cap->max_inline_data, profile->inline_size_ex },
	};

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++)
		if (limits[i].value > limits[i].limit)
			return refuse(EINVAL, "%s %u is over this device's limit of %u",
				      limits[i].name, limits[i].value, limits[i].limit);
	return 0;
}

static int check_attributes(const struct nic_qp_attr *attr, const struct efa_qp_request *request)
{
	if (attr->type != IBV_QPT_UD && attr->type != IBV_QPT_DRIVER)
		return refuse(EOPNOTSUPP, "EFA has UD and SRD QPs, but not %s",
			      qp_type_name(attr->type));
	if (attr->create_flags)
		return refuse(EOPNOTSUPP, "EFA takes no QP creation flags, but got %#x",
			      attr->create_flags);
	if (attr->type == IBV_QPT_DRIVER && request->driver_qp_type != EFA_DRIVER_QP_SRD)
		return refuse(EOPNOTSUPP, "driver QP type %u is not SRD", request->driver_qp_type);
	return 0;
}

static int read_request(const struct efa_profile *profile, const struct udata *udata,
			struct efa_qp_request *request)
{
	uint16_t known_flags = 0;
	int err = udata_read(udata, request, sizeof(*request),
			     offsetof(struct efa_qp_request, flags));

	if (err)
		return err;
	if (request->comp_mask)
		return refuse(EOPNOTSUPP, "the QP request's comp_mask must be zero");
	if (!is_all_zero(request->reserved, sizeof(request->reserved)))
		return refuse(EINVAL, "the QP request's reserved bytes must be zero");
	if (profile->caps & EFA_CAP_UNSOLICITED_WRITE_RECV)
		known_flags |= EFA_QP_WITH_UNSOLICITED_WRITE_RECV;
	if (profile->caps & EFA_CAP_64_BIT_REQ_ID)
		known_flags |= EFA_QP_WITH_64_BIT_REQ_ID;
	if (request->flags & ~known_flags)
		return refuse(EOPNOTSUPP, "QP flags %#x go beyond this device's %#x",
			      request->flags, known_flags);
	return 0;
}

/* No field carries the WQE size: it follows from the ring's size and depth. */
static int size_queues(struct efa_qp *qp, const struct efa_qp_request *request)
{
	bool has_wide_wqes = qp->device->profile.inline_size_ex > EFA_WQE_INLINE_NARROW;
	uint32_t sq_size = request->sq_ring_size;
	uint32_t rq_size = request->rq_ring_size;

	qp->sq.depth = qp->base.cap.max_send_wr;
	if (!is_pow2(qp->sq.depth) || !is_pow2(sq_size))
		return refuse(EINVAL, "an SQ of %u WQEs in %u bytes needs powers of two",
			      qp->sq.depth, sq_size);
	qp->wqe_size = sq_size / qp->sq.depth;
	if (qp->wqe_size != EFA_WQE_SIZE_NARROW &&
	    (qp->wqe_size != EFA_WQE_SIZE_WIDE || !has_wide_wqes))
		return refuse(EINVAL, "WQEs of %u bytes were asked for, but this device has %s",
			      qp->wqe_size, has_wide_wqes ? "64 or 128" : "only 64");
	qp->rq.depth = rq_size / sizeof(struct efa_rx_desc);
	if (rq_size && (!is_pow2(rq_size) || !qp->rq.depth || qp->rq.depth > EFA_MAX_RQ_WR))
		return refuse(EINVAL,
			      "an RQ of %u bytes is not a power of two of up to %u descriptors",
			      rq_size, EFA_MAX_RQ_WR);
	return 0;
}

static int map_queue(struct mapping_space *space, struct efa_work_queue *queue, size_t entry_size)
{
	int err;

	if (!queue->depth)
		return 0;
	err = mapping_create(space, queue->depth * entry_size, &queue->ring);
	return err ? err : mapping_create(space, sizeof(uint32_t), &queue->doorbell);
}

static int allocate_queues(struct efa_qp *qp)
{
	struct mapping_space *space = &qp->base.pd->context->mappings;
	int err = map_queue(space, &qp->sq, qp->wqe_size);

	if (!err)
		err = map_queue(space, &qp->rq, sizeof(struct efa_rx_desc));
	if (err)
		return err;
	qp->works = calloc(qp->sq.depth, sizeof(*qp->works));
	/* Without memory for these, batches are simply not checked. */
	qp->slot_marks = check_is_on ? calloc(qp->sq.depth, 1) : NULL;
	return qp->works ? 0 : -ENOMEM;
}

static void free_qp(struct efa_qp *qp)
{
	struct mapping_space *space = &qp->base.pd->context->mappings;

	mapping_destroy(space, &qp->sq.ring);
	mapping_destroy(space, &qp->sq.doorbell);
	mapping_destroy(space, &qp->rq.ring);
	mapping_destroy(space, &qp->rq.doorbell);
	free(qp->works);
	free(qp->slot_marks);
	free(qp);
}

static int claim_number(struct efa_qp *qp)
{
	uint32_t index;
	int err = efa_open_port(qp->device);

	if (!err)
		err = efa_allocate_id(qp->device, NIC_QPS, &qp->device->qps, qp, &index);
	if (!err)
		qp->base.qpn =
			qp->device->port.slot << EFA_QPN_INDEX_BITS |
			nic_use_qp_index(&qp->device->base, &qp->device->port, index) % EFA_MAX_QP;
	return err;
}

/* Binds a work queue to the sub-CQ that has the fewest queues. Returns that sub-CQ's index. */
static uint16_t bind_queue(struct efa_work_queue *queue, struct efa_cq *cq)
{
	uint16_t best = 0;

	for (uint16_t i = 1; i < cq->device->profile.sub_cqs; i++)
		if (cq->subs[i].queues < cq->subs[best].queues)
			best = i;
	queue->cq = cq;
	queue->sub_cq = &cq->subs[best];
	queue->sub_cq->queues++;
	return best;
}

static void bind_and_reply(struct efa_qp *qp, const struct nic_qp_attr *attr, struct udata *udata)
{
	struct efa_qp_reply reply = {
		.rq_mmap_key = qp->rq.ring.key,
		.rq_mmap_size = qp->rq.ring.size,
		.rq_db_mmap_key = qp->rq.doorbell.key,
		.sq_db_mmap_key = qp->sq.doorbell.key,
		.llq_desc_mmap_key = qp->sq.ring.key,
	};

	reply.send_sub_cq_idx = bind_queue(&qp->sq, efa_cq_of(attr->send_cq));
	reply.recv_sub_cq_idx = bind_queue(&qp->rq, efa_cq_of(attr->recv_cq));
	udata_reply(udata, &reply, sizeof(reply));
}

static int create_qp(struct nic_pd *pd, const struct nic_qp_attr *attr, struct udata *udata,
		     struct nic_qp **created)
{
	struct efa_device *device = efa_device_of(pd->context);
	struct efa_qp_request request;
	struct efa_qp *qp;
	int err = read_request(&device->profile, udata, &request);

	if (!err)
		err = check_limits(&device->profile, &attr->cap, request.sq_ring_size);
	if (!err)
		err = check_attributes(attr, &request);
	if (err)
		return err;
	qp = malloc(sizeof(*qp));
	if (!qp)
		return -ENOMEM;
	*qp = (struct efa_qp){
		.base = { .pd = pd, .cap = attr->cap },
		.device = device,
		.is_srd = attr->type == IBV_QPT_DRIVER,
		.takes_unsolicited = request.flags & EFA_QP_WITH_UNSOLICITED_WRITE_RECV,
		.rnr_retry = SRD_RNR_FOREVER,
	};
	engine_watch_init(&qp->watch, NULL);
	err = size_queues(qp, &request);
	if (!err)
		err = allocate_queues(qp);
	if (!err)
		err = claim_number(qp);
	if (err) {
		free_qp(qp);
		return err;
	}
	bind_and_reply(qp, attr, udata);
	if ((request.flags & EFA_QP_WITH_64_BIT_REQ_ID) && qp->sq.cq->returns_64_bit_ids) {
		qp->id_high_mask = EFA_ID_HIGH_BITS;
		efa_count(device, EFA_COUNT_64_BIT_ID_QPS, 1);
	}
	if (!(pd->context->reports & NIC_REPORTS_POSTS))
		efa_qp_watch(qp);
	*created = &qp->base;
	return 0;
}

int efa_create_qp(struct nic_pd *pd, const struct nic_qp_attr *attr, struct udata *udata,
		  struct nic_qp **qp)
{
	return efa_count_creation(efa_device_of(pd->context), EFA_COUNT_CREATE_QP_ERR,
				  create_qp(pd, attr, udata, qp));
}

void efa_destroy_qp(struct nic_qp *base)
{
	struct efa_qp *qp = efa_qp_of(base);

	efa_qp_set_state(qp, IBV_QPS_RESET);
	engine_watch_stop(&qp->watch);
	qp->sq.sub_cq->queues--;
	qp->rq.sub_cq->queues--;
	efa_free_id(qp->device, NIC_QPS, &qp->device->qps, efa_qp_id(qp->device, base->qpn));
	efa_count_command(qp->device, 0);
	free_qp(qp);
}
