/* What the examples share: opening the adapter, bringing up an SRD QP, and checking results. */
#pragma once

#include <err.h>
#include <errno.h>
#include <infiniband/efadv.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                                           \
	((condition) ? (void)0                                                                     \
		     : errx(EXIT_FAILURE, "%s:%d: expected %s", __FILE__, __LINE__, #condition))

enum {
	PORT = 1,
	QKEY = 0x1234,
	DEPTH = 16,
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
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_ah_attr route = { .is_global = 1, .port_num = PORT };
	struct adapter adapter;

	if (!devices || !devices[0])
		errx(EXIT_FAILURE, "no RDMA device; run this under `verbsim run --device efa`");
	adapter.context = ibv_open_device(devices[0]);
	CHECK(adapter.context);
	ibv_free_device_list(devices);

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

static inline struct ibv_mr *region_create(const struct adapter *adapter, size_t length,
					   unsigned access)
{
	void *bytes = calloc(1, length);

	CHECK(bytes);
	struct ibv_mr *mr = ibv_reg_mr(adapter->pd, bytes, length, access);
	CHECK(mr);
	return mr;
}

static inline void region_destroy(struct ibv_mr *mr)
{
	void *bytes = mr->addr;

	CHECK(ibv_dereg_mr(mr) == 0);
	free(bytes);
}

/* Fills memory with bytes that depend on their place and on `seed`. */
static inline void fill(void *bytes, size_t length, unsigned seed)
{
	for (size_t i = 0; i < length; i++)
		((uint8_t *)bytes)[i] = (uint8_t)(seed + i % 251);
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

/* Waits for the CQ's next completion, which must be a success. */
static inline struct ibv_wc await_success(struct ibv_cq *cq)
{
	struct ibv_wc wc;
	int count;

	do
		count = ibv_poll_cq(cq, 1, &wc);
	while (count == 0);
	CHECK(count == 1);
	if (wc.status != IBV_WC_SUCCESS)
		errx(EXIT_FAILURE, "%s (vendor error %u)", ibv_wc_status_str(wc.status),
		     wc.vendor_err);
	return wc;
}
