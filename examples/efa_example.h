/* What EFA's examples share: opening the adapter, and bringing up an SRD QP. */
#pragma once

#include <infiniband/efadv.h>

#include "example.h"

enum {
	QKEY = 0x1234
};

/*
 * Each example plays both ends of a transfer through one adapter. Between real hosts, the two would
 * first trade GIDs, QP numbers, addresses and rkeys over some other channel.
 */
struct adapter {
	struct ibv_context *context;
	struct efadv_device_attr attr;
	struct ibv_pd *pd;
	struct ibv_ah *ah; /* to the adapter itself */
};

/* Opens the first device, which must have all of `needed_caps`. */
static inline struct adapter adapter_open(uint32_t needed_caps)
{
	struct ibv_ah_attr route = { .is_global = 1, .port_num = PORT };
	struct adapter adapter = { .context = first_device_open("efa") };

	CHECK(efadv_query_device(adapter.context, &adapter.attr, sizeof(adapter.attr)) == 0);
	if (needed_caps & ~adapter.attr.device_caps)
		errx(EXIT_FAILURE, "this needs device_caps %#x, and the device has %#x",
		     needed_caps, adapter.attr.device_caps);

	adapter.pd = ibv_alloc_pd(adapter.context);
	CHECK(adapter.pd);
	/* The target of an RDMA operation also needs a handle, back to the initiator. */
	CHECK(ibv_query_gid(adapter.context, PORT, 0, &route.grh.dgid) == 0);
	adapter.ah = ibv_create_ah(adapter.pd, &route);
	CHECK(adapter.ah);
	return adapter;
}

static inline void adapter_close(struct adapter *adapter)
{
	CHECK(ibv_destroy_ah(adapter->ah) == 0);
	CHECK(ibv_dealloc_pd(adapter->pd) == 0);
	CHECK(ibv_close_device(adapter->context) == 0);
}

/* A small SRD QP that signals every request. `operations` are IBV_QP_EX_WITH_* flags. */
static inline struct ibv_qp_init_attr_ex srd_attr(const struct adapter *adapter, struct ibv_cq *cq,
						  uint64_t operations)
{
	return (struct ibv_qp_init_attr_ex){
		.qp_type = IBV_QPT_DRIVER,
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { .max_send_wr = DEPTH,
			 .max_recv_wr = DEPTH,
			 .max_send_sge = 1,
			 .max_recv_sge = 1 },
		.sq_sig_all = 1,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = adapter->pd,
		.send_ops_flags = operations,
	};
}

/* Returns a QP that is ready to send, or NULL with errno set. `flags` are EFADV_QP_FLAGS_*. */
static inline struct ibv_qp *srd_create(struct ibv_qp_init_attr_ex *attr, uint16_t flags)
{
	struct efadv_qp_init_attr efa = { .driver_qp_type = EFADV_QP_DRIVER_TYPE_SRD,
					  .flags = flags };
	struct ibv_qp_attr next = { .qp_state = IBV_QPS_INIT, .port_num = PORT, .qkey = QKEY };
	struct ibv_qp *qp = efadv_create_qp_ex(attr->pd->context, attr, &efa, sizeof(efa));

	if (!qp)
		return NULL;
	CHECK(ibv_modify_qp(qp, &next,
			    IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY) == 0);
	next.qp_state = IBV_QPS_RTR;
	CHECK(ibv_modify_qp(qp, &next, IBV_QP_STATE) == 0);
	next.qp_state = IBV_QPS_RTS;
	CHECK(ibv_modify_qp(qp, &next, IBV_QP_STATE | IBV_QP_SQ_PSN) == 0);
	return qp;
}
