/* Which operations and options a QP may ask for. The order of the checks decides the errno. */
#include "nic/efa/provider/qp.h"

static uint64_t offered_send_ops(const struct efa_user_context *context, enum ibv_qp_type type)
{
	uint64_t ops = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;

	if (type == IBV_QPT_UD)
		return ops;
	if (efa_can(context, EFA_CAP_RDMA_READ))
		ops |= IBV_QP_EX_WITH_RDMA_READ;
	if (efa_can(context, EFA_CAP_RDMA_WRITE))
		ops |= IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
	return ops;
}

static uint16_t offered_flags(const struct efa_user_context *context)
{
	uint16_t flags = 0;

	if (efa_can(context, EFA_CAP_RDMA_WRITE))
		flags |= EFADV_QP_FLAGS_INLINE_WRITE;
	if (efa_can(context, EFA_CAP_UNSOLICITED_WRITE_RECV))
		flags |= EFADV_QP_FLAGS_UNSOLICITED_WRITE_RECV;
	return flags;
}

int efa_check_qp_features(const struct efa_user_context *context,
			  const struct ibv_qp_init_attr_ex *attr,
			  const struct efadv_qp_init_attr *options)
{
	int error;

	if (options->driver_qp_type != EFADV_QP_DRIVER_TYPE_SRD)
		return refuse(EOPNOTSUPP, "driver_qp_type is %u, but EFA has only SRD, which is 0",
			      options->driver_qp_type);
	error = efa_check_offered("efadv_qp_init_attr.flags", options->flags,
				  offered_flags(context));
	if (!error)
		error = efa_check_offered("a QP's comp_mask", attr->comp_mask,
					  IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS);
	if (!error && (!(attr->comp_mask & IBV_QP_INIT_ATTR_PD) || !attr->pd))
		error = refuse(EINVAL, "a QP needs a PD, and IBV_QP_INIT_ATTR_PD in comp_mask");
	if (!error && (attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS))
		error = efa_check_offered("send_ops_flags", attr->send_ops_flags,
					  offered_send_ops(context, attr->qp_type));
	if (!error)
		error = efa_check_offered("wr_flags", options->wr_flags,
					  EFADV_WR_EX_WITH_PROCESSING_HINTS);
	if (!error && (!attr->send_cq || !attr->recv_cq || attr->srq))
		error = refuse(EINVAL,
			       "a QP needs a send and a receive CQ, and cannot have an SRQ");
	return error;
}
