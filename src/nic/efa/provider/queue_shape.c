#include "nic/efa/provider/queue_shape.h"

static int check_limit(const char *name, uint32_t value, uint32_t limit)
{
	if (value > limit)
		return refuse(EINVAL, "%s is %u, but can be at most %u", name, value, limit);
	return 0;
}

/* The inline size is checked first, because it decides the WQE's size. */
static int choose_format(const struct efa_user_context *context, uint32_t max_send_sge,
			 uint32_t max_inline_data, bool inline_write, struct efa_wqe_format *format)
{
	bool wide = inline_write || max_inline_data > EFA_WQE_INLINE_NARROW;
	int error = check_limit("max_inline_data", max_inline_data,
				MIN_OF(context->queues.inline_buf_size_ex, EFA_WQE_INLINE_WIDE));

	if (!error)
		error = check_limit("max_send_sge", max_send_sge,
				    MIN_OF(context->device.max_sq_sge, EFA_WQE_SEND_SGES));
	if (error)
		return error;
	*format = (struct efa_wqe_format){
		.size = wide ? EFA_WQE_SIZE_WIDE : EFA_WQE_SIZE_NARROW,
		.max_send_sges = max_send_sge,
		.max_rdma_sges = MIN_OF(context->max_rdma_sge, EFA_WQE_RDMA_SGES),
		.max_inline = max_inline_data,
		.inline_write = inline_write,
	};
	return 0;
}

static uint32_t max_sq_depth(const struct efa_user_context *context,
			     const struct efa_wqe_format *format)
{
	return round_down_pow2(context->queues.max_llq_size / format->size);
}

/* Returns the largest max_recv_wr for that many SGEs, or -errno. */
static int max_rq_depth(const struct efa_user_context *context, uint32_t max_recv_sge)
{
	if (!max_recv_sge || max_recv_sge > context->device.max_rq_sge)
		return refuse(EINVAL, "max_recv_sge is %u, but must be from 1 to %u", max_recv_sge,
			      context->device.max_rq_sge);
	return (int)(context->device.max_rq_wr / max_recv_sge);
}

static uint32_t max_batch(const struct efa_context_reply *limits, uint32_t wqe_size, uint32_t depth)
{
	uint32_t batch = limits->max_tx_batch
				 ? limits->max_tx_batch * EFA_WQE_SIZE_NARROW / wqe_size
				 : EFA_DOORBELL_COUNT;

	/* A device that reports a min_sq_wr cannot take a whole ring of WQEs with one doorbell. */
	return limits->min_sq_wr ? MIN_OF(batch, depth - 1) : batch;
}

static int shape_sq(const struct efa_user_context *context, const struct ibv_qp_cap *wanted,
		    bool inline_write, struct efa_queue_shape *shape)
{
	int error = choose_format(context, wanted->max_send_sge, wanted->max_inline_data,
				  inline_write, &shape->format);

	if (!error)
		error = check_limit("with this size of WQE, max_send_wr", wanted->max_send_wr,
				    max_sq_depth(context, &shape->format));
	if (error)
		return error;
	shape->sq_depth = round_up_pow2(MAX_OF(wanted->max_send_wr, context->queues.min_sq_wr));
	shape->max_batch = max_batch(&context->queues, shape->format.size, shape->sq_depth);
	return 0;
}

static int shape_rq(const struct efa_user_context *context, const struct ibv_qp_cap *wanted,
		    struct efa_queue_shape *shape)
{
	int depth = max_rq_depth(context, wanted->max_recv_sge);
	int error = depth < 0 ? depth
			      : check_limit("with this many SGEs, max_recv_wr", wanted->max_recv_wr,
					    depth);

	if (error)
		return error;
	shape->rq_descriptors = round_up_pow2(wanted->max_recv_wr * wanted->max_recv_sge);
	shape->rq_depth = shape->rq_descriptors / wanted->max_recv_sge;
	return 0;
}

int efa_shape_queues(const struct efa_user_context *context, const struct ibv_qp_cap *wanted,
		     bool inline_write, struct efa_queue_shape *shape)
{
	int error = shape_sq(context, wanted, inline_write, shape);

	return error ? error : shape_rq(context, wanted, shape);
}

EXPORTED int efadv_get_max_sq_depth(struct ibv_context *context, struct efadv_sq_depth_attr *attr,
				    uint32_t inlen)
{
	const struct efa_user_context *efa = to_efa_context(context);
	struct efa_wqe_format format;
	int error = CHECK_DIRECT_VERB(context, attr, max_inline_data, inlen);

	if (!error)
		error = efa_check_unset("comp_mask", attr->comp_mask);
	if (!error)
		error = check_limit("max_rdma_sge", attr->max_rdma_sge, efa->max_rdma_sge);
	if (!error)
		error = choose_format(efa, attr->max_send_sge, attr->max_inline_data,
				      attr->flags & EFADV_SQ_DEPTH_ATTR_INLINE_WRITE, &format);
	return error ? error : (int)max_sq_depth(efa, &format);
}

EXPORTED int efadv_get_max_rq_depth(struct ibv_context *context, struct efadv_rq_depth_attr *attr,
				    uint32_t inlen)
{
	int error = CHECK_DIRECT_VERB(context, attr, max_recv_sge, inlen);

	if (!error)
		error = efa_check_unset("comp_mask", attr->comp_mask);
	return error ? error : max_rq_depth(to_efa_context(context), attr->max_recv_sge);
}
