/* The direct verbs that describe an AH or an MR. */
#include <rdma/ib_user_ioctl_cmds.h>

#include "nic/efa/provider/context.h"

EXPORTED int efadv_query_ah(struct ibv_ah *ah, struct efadv_ah_attr *attr, uint32_t inlen)
{
	int error = CHECK_DIRECT_VERB(ah->context, attr, ahn, inlen);

	if (error)
		return verb_status(error);
	memset(attr, 0, inlen);
	attr->ahn = efa_ah_number(ah);
	return 0;
}

static struct method_attr output_of(uint16_t id, uint16_t *value)
{
	return (struct method_attr){ .id = id, .size = sizeof(*value), .output = value };
}

EXPORTED int efadv_query_mr(struct ibv_mr *mr, struct efadv_mr_attr *attr, uint32_t inlen)
{
	struct efadv_mr_attr reply = { 0 }; /* the driver's validity bits are those of efadv.h */
	struct method_attr attrs[] = {
		{ .id = EFA_QUERY_MR_HANDLE, .value = mr->handle },
		output_of(EFA_QUERY_MR_IC_ID_VALIDITY, &reply.ic_id_validity),
		output_of(EFA_QUERY_MR_RECV_IC_ID, &reply.recv_ic_id),
		output_of(EFA_QUERY_MR_RDMA_READ_IC_ID, &reply.rdma_read_ic_id),
		output_of(EFA_QUERY_MR_RDMA_RECV_IC_ID, &reply.rdma_recv_ic_id),
	};
	int error = CHECK_DIRECT_VERB(mr->context, attr, rdma_recv_ic_id, inlen);

	if (!error)
		error = verbsim_cmd_method(mr->context, UVERBS_OBJECT_MR, EFA_METHOD_QUERY_MR,
					   attrs, ARRAY_SIZE(attrs));
	if (error)
		return verb_status(error);

	memset(attr, 0, inlen);
	attr->ic_id_validity = reply.ic_id_validity;
	if (reply.ic_id_validity & EFADV_MR_ATTR_VALIDITY_RECV_IC_ID)
		attr->recv_ic_id = reply.recv_ic_id;
	if (reply.ic_id_validity & EFADV_MR_ATTR_VALIDITY_RDMA_READ_IC_ID)
		attr->rdma_read_ic_id = reply.rdma_read_ic_id;
	if (reply.ic_id_validity & EFADV_MR_ATTR_VALIDITY_RDMA_RECV_IC_ID)
		attr->rdma_recv_ic_id = reply.rdma_recv_ic_id;
	return 0;
}
