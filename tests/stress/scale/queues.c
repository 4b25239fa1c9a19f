#include "queues.h"

#include <infiniband/efadv.h>
#include <string.h>

struct ibv_qp *queues_create_qp(const struct qp_kind *kind, struct ibv_pd *pd,
				struct ibv_cq *send_cq, struct ibv_cq *recv_cq,
				struct ibv_qp_cap cap)
{
	struct efadv_qp_init_attr srd = { .driver_qp_type = EFADV_QP_DRIVER_TYPE_SRD };
	struct ibv_qp_init_attr_ex attr = { .qp_type = IBV_QPT_RC,
					    .send_cq = send_cq,
					    .recv_cq = recv_cq,
					    .cap = cap,
					    .comp_mask = IBV_QP_INIT_ATTR_PD,
					    .pd = pd };

	if (strcmp(kind->model, "efa") != 0)
		return ibv_create_qp_ex(pd->context, &attr);
	attr.qp_type = IBV_QPT_DRIVER;
	attr.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	attr.send_ops_flags = IBV_QP_EX_WITH_SEND;
	return efadv_create_qp_ex(pd->context, &attr, &srd, sizeof(srd));
}
