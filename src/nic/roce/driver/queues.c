/* The sizes of rings, and the checks that roce adds to making and changing queues. */
#include <errno.h>
#include <rdma/ib_user_ioctl_verbs.h>

#include "nic/core/udata.h"
#include "nic/ib/connection.h"
#include "nic/ib/driver.h"
#include "nic/roce/abi.h"
#include "nic/roce/driver/driver.h"
#include "nic/roce/limits.h"
#include "util/log.h"

enum {
	SMALLEST_SLOT = 64
};

static uint32_t slots_for(uint32_t depth)
{
	return (uint32_t)round_up_pow2((uint64_t)depth + 1);
}

void roce_shape_ring(enum ib_queue_kind kind, uint32_t depth, struct ib_queue *queue)
{
	static const uint32_t fixed_sizes[] = {
		[IB_QUEUE_COMPLETIONS] = sizeof(struct roce_cqe),
		[IB_QUEUE_RECEIVES] = sizeof(struct roce_receive_wqe),
		[IB_QUEUE_SENDS] = sizeof(struct roce_send_wqe),
	};
	uint64_t size = fixed_sizes[kind] + queue->sges * sizeof(struct ibv_sge);

	queue->slots = slots_for(depth);
	queue->entry_size = (uint32_t)round_up_pow2(MAX_OF(size, SMALLEST_SLOT));
}

void roce_initialise_ring(const struct ib_queue *queue)
{
	struct roce_ring *ring = queue->mapping.memory;

	ring->slot_shift = __builtin_ctz(queue->entry_size);
	ring->index_mask = queue->slots - 1;
}

size_t roce_describe_ring(const struct ib_queue *queue, void *record)
{
	const struct roce_map_record filled = { queue->mapping.key, (uint32_t)queue->mapping.size,
						0 };

	memcpy(record, &filled, sizeof(filled));
	return sizeof(filled);
}

/* SGEs and inline data share the same bytes of a send WQE. */
void roce_round_up(struct ibv_qp_cap *cap)
{
	uint32_t sge_bytes = cap->max_send_sge * sizeof(struct ibv_sge);
	uint32_t asked = MAX_OF(sge_bytes, cap->max_inline_data);

	cap->max_inline_data = MAX_OF(asked, ROCE_LEAST_INLINE);
	cap->max_send_sge = cap->max_inline_data / sizeof(struct ibv_sge);
	cap->max_send_wr = slots_for(cap->max_send_wr) - 1;
	cap->max_recv_wr = slots_for(MIN_OF(cap->max_recv_wr, ROCE_MAX_QP_WR)) - 1;
}

static int check_reply_room(const struct udata *udata, size_t size)
{
	if (udata->reply_size < size)
		return refuse(EINVAL, "the driver's reply has room for %zu bytes and needs %zu",
			      udata->reply_size, size);
	return 0;
}

int roce_create_cq(struct nic_context *context, const struct nic_cq_attr *attr, struct udata *udata,
		   struct nic_cq **cq)
{
	struct nic_cq_attr plain = *attr;
	int err = check_reply_room(udata, sizeof(struct roce_map_record));

	plain.flags &= ~IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION;
	if (!err && attr->depth > roce_max_cqe(context->nic->config))
		err = refuse(EINVAL, "a CQ's depth is %u, but must be at most %u, which is max_cqe",
			     attr->depth, roce_max_cqe(context->nic->config));
	if (!err)
		err = ib_create_cq(context, &plain, udata, cq);
	if (!err)
		ib_cq_of(*cq)->has_timestamps =
			attr->flags & IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION;
	return err;
}

int roce_create_srq(struct nic_pd *pd, const struct ibv_srq_attr *attr,
		    struct nic_listener *listener, struct udata *udata, struct nic_srq **srq)
{
	const struct ibv_srq_attr generous = { attr->max_wr, MAX_OF(attr->max_sge, 1),
					       attr->srq_limit };
	int err = check_reply_room(udata, sizeof(struct roce_create_srq_reply));

	return err ? err : ib_create_srq(pd, &generous, listener, udata, srq);
}

int roce_create_qp(struct nic_pd *pd, const struct nic_qp_attr *attr, struct udata *udata,
		   struct nic_qp **qp)
{
	struct roce_create_qp_reply reply;
	int err = udata->request_size ? refuse(EINVAL, "create_qp takes no driver data") : 0;

	if (!err)
		err = check_reply_room(udata, sizeof(reply));
	if (!err && attr->cap.max_inline_data > ROCE_MAX_INLINE)
		err = refuse(EINVAL, "max_inline_data is %u, but must be at most %d",
			     attr->cap.max_inline_data, ROCE_MAX_INLINE);
	if (!err)
		err = ib_create_qp(pd, attr, udata, qp);
	if (err)
		return err;
	if (attr->srq) {
		(*qp)->cap.max_recv_wr = 0;
		(*qp)->cap.max_recv_sge = 0;
	}
	roce_describe_ring(&ib_qp_of(*qp)->receives, &reply.receives);
	roce_describe_ring(&ib_qp_of(*qp)->sends, &reply.sends);
	udata_reply(udata, &reply, sizeof(reply));
	return 0;
}

int roce_modify_qp(struct nic_qp *base, const struct ib_uverbs_modify_qp *attr, struct udata *udata)
{
	const struct ib_qp *qp = ib_qp_of(base);
	int err = ib_connection_check(
		attr, (struct ib_connection_limits){ IBV_MTU_4096, ROCE_MAX_RD_ATOMIC });
	bool is_stopping = (attr->attr_mask & IBV_QP_STATE) &&
			   (attr->qp_state == IBV_QPS_ERR || attr->qp_state == IBV_QPS_RESET);

	if (err)
		return err;
	if ((attr->attr_mask & IBV_QP_PKEY_INDEX) && attr->pkey_index)
		return refuse(EINVAL, "pkey_index is %u, but a RoCE port has only P_Key 0",
			      attr->pkey_index);
	ib_port_catch_up(&qp->device->port);
	if (qp->is_draining && !is_stopping)
		return refuse(
			EINVAL,
			"QP %u is still draining its send queue; wait for IBV_EVENT_SQ_DRAINED",
			base->qpn);
	return ib_modify_qp(base, attr, udata);
}
