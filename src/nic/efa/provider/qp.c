/* Making, resetting and destroying QPs, and handing their rings to the program. */
#include "nic/efa/provider/qp.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "nic/efa/provider/cq.h"
#include "nic/efa/provider/queue_shape.h"
#include "util/verb_names.h"
#include "verbs/doorbell_calls.h"

/* One work queue, as the driver granted it. */
struct queue_grant {
	uint32_t depth;
	uint32_t entries;
	uint64_t ring_key;
	size_t ring_offset;
	size_t ring_size;
	uint64_t doorbell_key;
	uint32_t doorbell_offset;
	struct ibv_cq *cq;
	bool has_64_bit_ids;
};

static bool offers_64_bit_ids(struct ibv_context *context)
{
	return efa_can(to_efa_context(context), EFA_CAP_64_BIT_REQ_ID);
}

static struct efa_qp_slot *slot_of(const struct efa_user_qp *qp)
{
	return efa_slot_of(to_efa_context(qp->core.base.context), qp->core.base.qp_num);
}

/* If this fails, close_queue() frees whatever it had set up. */
static int open_queue(struct efa_work_queue *queue, struct ibv_pd *pd,
		      const struct queue_grant *grant, uint16_t generation)
{
	const struct core_pd *domain = to_core_pd(pd);
	int error = efa_ids_init(&queue->ids, grant->depth, generation, grant->has_64_bit_ids);

	if (!error)
		error = efa_doorbell_map(pd->context, grant->doorbell_key, grant->doorbell_offset,
					 &queue->doorbell);
	if (!error)
		error = verbsim_cmd_map(pd->context, grant->ring_key,
					grant->ring_offset + grant->ring_size,
					PROT_READ | PROT_WRITE, &queue->ring_memory);
	if (error)
		return error;
	queue->ring = (uint8_t *)queue->ring_memory.start + grant->ring_offset;
	queue->entries = grant->entries;
	queue->lock.unshared = domain->td && to_efa_cq(grant->cq)->parent == domain;
	return 0;
}

static void close_queue(struct efa_work_queue *queue)
{
	verbsim_cmd_unmap(&queue->ring_memory);
	verbsim_cmd_unmap(&queue->doorbell.page);
	efa_ids_destroy(&queue->ids);
}

static int open_queues(struct efa_user_qp *qp, const struct efa_queue_shape *shape,
		       const struct efa_qp_reply *reply)
{
	const struct queue_grant send = {
		.depth = shape->sq_depth,
		.entries = shape->sq_depth,
		.ring_key = reply->llq_desc_mmap_key,
		.ring_offset = reply->llq_desc_offset,
		.ring_size = shape->sq_depth * shape->format.size,
		.doorbell_key = reply->sq_db_mmap_key,
		.doorbell_offset = reply->sq_db_offset,
		.cq = qp->core.base.send_cq,
		.has_64_bit_ids = offers_64_bit_ids(qp->core.base.context),
	};
	const struct queue_grant receive = {
		.depth = shape->rq_depth,
		.entries = shape->rq_descriptors,
		.ring_key = reply->rq_mmap_key,
		.ring_size = reply->rq_mmap_size,
		.doorbell_key = reply->rq_db_mmap_key,
		.doorbell_offset = reply->rq_db_offset,
		.cq = qp->core.base.recv_cq,
	};
	uint16_t generation = ++slot_of(qp)->generation;
	int error = open_queue(&qp->sq.queue, qp->core.base.pd, &send, generation);

	return error ? error : open_queue(&qp->rq, qp->core.base.pd, &receive, generation);
}

static void free_qp(struct efa_user_qp *qp)
{
	close_queue(&qp->sq.queue);
	close_queue(&qp->rq);
	free(qp->sq.batch.wqes);
	free(qp);
}

/* The driver is not told the WQE size. It follows from the ring's size and depth. */
static int create_in_kernel(struct efa_user_qp *qp, struct ibv_qp_init_attr_ex *attr,
			    const struct efadv_qp_init_attr *options,
			    const struct efa_queue_shape *shape, struct efa_qp_reply *reply)
{
	struct efa_qp_request request = {
		.rq_ring_size = shape->rq_descriptors * sizeof(struct efa_rx_desc),
		.sq_ring_size = shape->sq_depth * shape->format.size,
		.driver_qp_type = EFA_DRIVER_QP_SRD,
		.sl = options->sl,
	};
	struct driver_data driver = { WITH_REQUEST(request), WITH_REPLY(*reply) };

	if (options->flags & EFADV_QP_FLAGS_UNSOLICITED_WRITE_RECV)
		request.flags |= EFA_QP_WITH_UNSOLICITED_WRITE_RECV;
	if (offers_64_bit_ids(attr->pd->context))
		request.flags |= EFA_QP_WITH_64_BIT_REQ_ID;
	attr->cap.max_send_wr = shape->sq_depth;
	attr->cap.max_recv_wr = shape->rq_depth;
	return verbsim_cmd_create_qp(attr, &qp->core.base, &driver);
}

static int create_qp(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr,
		     const struct efadv_qp_init_attr *options, struct ibv_qp **result)
{
	struct efa_qp_reply reply = { 0 };
	struct efa_queue_shape shape;
	struct efa_user_qp *qp;
	int error = efa_check_qp_features(to_efa_context(context), attr, options);

	if (!error)
		error = efa_shape_queues(to_efa_context(context), &attr->cap,
					 options->flags & EFADV_QP_FLAGS_INLINE_WRITE, &shape);
	if (error)
		return error;
	qp = calloc(1, sizeof(*qp));
	if (!qp)
		return -ENOMEM;
	qp->sq.format = shape.format;
	qp->sq.max_batch = shape.max_batch;
	qp->sq.signal_all = attr->sq_sig_all;
	qp->max_recv_sges = attr->cap.max_recv_sge;

	error = create_in_kernel(qp, attr, options, &shape, &reply);
	if (error)
		goto free_memory;
	error = open_queues(qp, &shape, &reply);
	if (!error && (attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS))
		error = efa_set_wr_ops(qp, attr->send_ops_flags, options->wr_flags);
	if (error)
		goto destroy_in_kernel;

	core_pd_count_queue(attr->pd, 1);
	atomic_store_explicit(&slot_of(qp)->qp, qp, memory_order_release);
	*result = &qp->core.base;
	return 0;

destroy_in_kernel:
	verbsim_cmd_destroy_qp(&qp->core.base);
free_memory:
	free_qp(qp);
	return error;
}

int efa_create_ud_qp(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr,
		     struct ibv_qp **result)
{
	static const struct efadv_qp_init_attr no_options;

	if (attr->qp_type != IBV_QPT_UD)
		return refuse(EOPNOTSUPP,
			      "EFA has no %s QPs; use UD, or SRD through efadv_create_qp_ex()",
			      qp_type_name(attr->qp_type));
	return create_qp(context, attr, &no_options, result);
}

static int create_driver_qp(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr,
			    const struct efadv_qp_init_attr *options, struct ibv_qp **result)
{
	if (attr->qp_type != IBV_QPT_DRIVER)
		return refuse(EINVAL, "qp_type is %s, but a direct verb wants IBV_QPT_DRIVER",
			      qp_type_name(attr->qp_type));
	return create_qp(context, attr, options, result);
}

EXPORTED struct ibv_qp *efadv_create_driver_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr,
					       uint32_t driver_qp_type)
{
	struct efadv_qp_init_attr options = { .driver_qp_type = driver_qp_type };
	struct ibv_qp_init_attr_ex extended = extend_qp_attr(pd, attr);
	struct ibv_qp *qp = NULL;
	int error = efa_check_adapter(__func__, pd->context);

	if (!error)
		error = create_driver_qp(pd->context, &extended, &options, &qp);
	if (!error)
		attr->cap = extended.cap;
	return verb_object(error, qp);
}

EXPORTED struct ibv_qp *efadv_create_qp_ex(struct ibv_context *context,
					   struct ibv_qp_init_attr_ex *attr_ex,
					   struct efadv_qp_init_attr *efa_attr, uint32_t inlen)
{
	struct efadv_qp_init_attr options;
	struct ibv_qp *qp = NULL;
	int error = CHECK_DIRECT_VERB(context, efa_attr, driver_qp_type, inlen);

	if (!error)
		error = efa_import_attr(&options, sizeof(options), efa_attr, inlen);
	if (!error)
		error = efa_check_unset("comp_mask", options.comp_mask);
	/* Every version of the structure has this byte, and rdma-core reads it whatever inlen says.
	 */
	if (!error)
		error = efa_check_unset("reserved", efa_attr->reserved);
	if (!error)
		error = create_driver_qp(context, attr_ex, &options, &qp);
	return verb_object(error, qp);
}

static void reset_queue(struct efa_work_queue *queue)
{
	queue->produced = 0;
	efa_ids_free_all(&queue->ids);
}

int efa_modify_qp(struct ibv_qp *base, const struct ibv_qp_attr *attr, int mask)
{
	struct efa_user_qp *qp = to_efa_qp(base);
	int error = verbsim_cmd_modify_qp(base, attr, mask, NULL);

	if (error || !(mask & IBV_QP_STATE) || attr->qp_state != IBV_QPS_RESET)
		return error;

	queue_lock(&qp->sq.queue.lock);
	/* rdma-core also keeps the phase across a reset. */
	qp->sq.first_phase = efa_sq_phase(&qp->sq);
	reset_queue(&qp->sq.queue);
	queue_unlock(&qp->sq.queue.lock);

	queue_lock(&qp->rq.lock);
	reset_queue(&qp->rq);
	queue_unlock(&qp->rq.lock);
	return 0;
}

int efa_destroy_qp(struct ibv_qp *base)
{
	struct efa_user_qp *qp = to_efa_qp(base);
	struct efa_user_qp *expected = qp;
	int error = verbsim_cmd_destroy_qp(base);

	if (error)
		return error;
	/* The QP number is already free, so another thread's new QP may have taken the slot. */
	atomic_compare_exchange_strong(&slot_of(qp)->qp, &expected, NULL);
	efa_cq_forget(to_efa_cq(base->send_cq), &qp->sq.queue.ids);
	efa_cq_forget(to_efa_cq(base->recv_cq), &qp->rq.ids);
	core_pd_count_queue(base->pd, -1);
	free_qp(qp);
	return 0;
}

static void describe_queue(const struct efa_work_queue *queue, uint32_t entry_size,
			   uint32_t max_batch, struct efadv_wq_attr *attr, uint32_t inlen)
{
	attr->comp_mask = 0;
	attr->buffer = queue->ring;
	attr->entry_size = entry_size;
	attr->num_entries = queue->entries;
	attr->doorbell = (uint32_t *)queue->doorbell.word;
	attr->max_batch = max_batch;
	if (HAS_FIELD(attr, reserved, inlen)) {
		attr->caps = queue->ids.are_64_bit ? EFADV_WQ_CAPS_64_BIT_REQ_ID : 0;
		memset(attr->reserved, 0, sizeof(attr->reserved));
	}
}

EXPORTED int efadv_query_qp_wqs(struct ibv_qp *base, struct efadv_wq_attr *sq_attr,
				struct efadv_wq_attr *rq_attr, uint32_t inlen)
{
	const struct efa_user_qp *qp = to_efa_qp(base);
	int error = CHECK_DIRECT_VERB(base->context, sq_attr, max_batch, inlen);

	if (error)
		return verb_status(error);
	describe_queue(&qp->sq.queue, qp->sq.format.size, qp->sq.max_batch, sq_attr, inlen);
	describe_queue(&qp->rq, sizeof(struct efa_rx_desc), qp->rq.entries, rq_attr, inlen);
	verbsim_qp_exposed(base->handle);
	return 0;
}

EXPORTED struct efadv_qp *efadv_qp_from_ibv_qp_ex(struct ibv_qp_ex *qp)
{
	return &to_efa_qp(&qp->qp_base)->direct;
}
