/*
 * Direct verbs of the AWS Elastic Fabric Adapter: what EFA offers beyond <infiniband/verbs.h>.
 * Source and binary compatible with the header of that name in rdma-core 65, and usable with the
 * verbs.h of rdma-core 44 and later.
 *
 * Conventions:
 * - `inlen` is the caller's sizeof of the EFA structure, which lets structures grow.
 * - `comp_mask` and reserved fields must be zero on input.
 * - Constructors return NULL and set errno. The two depth verbs return a negative errno. The rest
 *   return 0 or a positive errno.
 * - An object of another adapter is refused with EOPNOTSUPP.
 */
#ifndef __EFADV_H__ /* rdma-core's guard, so that a program never gets both headers */
#define __EFADV_H__

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#include <infiniband/verbs.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The device */

enum {
	EFADV_DEVICE_ATTR_CAPS_RDMA_READ = 0x01,
	EFADV_DEVICE_ATTR_CAPS_RNR_RETRY = 0x02,
	EFADV_DEVICE_ATTR_CAPS_CQ_WITH_SGID = 0x04,
	EFADV_DEVICE_ATTR_CAPS_RDMA_WRITE = 0x08,
	EFADV_DEVICE_ATTR_CAPS_UNSOLICITED_WRITE_RECV = 0x10,
	EFADV_DEVICE_ATTR_CAPS_CQ_WITH_EXT_MEM_DMABUF = 0x20,
	EFADV_DEVICE_ATTR_CAPS_COMP_CNTR = 0x40,
};

struct efadv_device_attr {
	uint64_t comp_mask;
	uint32_t max_sq_wr;
	uint32_t max_rq_wr; /* counts SGEs: see efadv_get_max_rq_depth() */
	uint16_t max_sq_sge;
	uint16_t max_rq_sge;
	uint16_t inline_buf_size;    /* inline bytes in a 64-byte WQE */
	uint16_t inline_buf_size_ex; /* inline bytes in the device's largest WQE */
	uint32_t device_caps;        /* EFADV_DEVICE_ATTR_CAPS_* */
	uint32_t max_rdma_size;      /* bytes in one read or write */
};

int efadv_query_device(struct ibv_context *context, struct efadv_device_attr *attr, uint32_t inlen);

/* Queue depths */

enum {
	EFADV_SQ_DEPTH_ATTR_INLINE_WRITE = 0x01,
};

struct efadv_sq_depth_attr {
	uint64_t comp_mask;
	uint32_t flags; /* EFADV_SQ_DEPTH_ATTR_* */
	uint32_t max_send_sge;
	uint32_t max_rdma_sge;
	uint32_t max_inline_data;
};

struct efadv_rq_depth_attr {
	uint64_t comp_mask;
	uint32_t max_recv_sge;
};

/* The largest max_send_wr for such a QP. One that needs 128-byte WQEs gets half as many. */
int efadv_get_max_sq_depth(struct ibv_context *context, struct efadv_sq_depth_attr *attr,
			   uint32_t inlen);

/* The largest max_recv_wr for such a QP. */
int efadv_get_max_rq_depth(struct ibv_context *context, struct efadv_rq_depth_attr *attr,
			   uint32_t inlen);

/* Queue pairs */

enum {
	EFADV_QP_DRIVER_TYPE_SRD = 0,
};

enum {
	/* A write with immediate takes no receive request. */
	EFADV_QP_FLAGS_UNSOLICITED_WRITE_RECV = 0x01,
	/* A write may carry inline data. The QP gets 128-byte WQEs. */
	EFADV_QP_FLAGS_INLINE_WRITE = 0x02,
};

enum {
	EFADV_WR_EX_WITH_PROCESSING_HINTS = 0x01,
};

struct efadv_qp_init_attr {
	uint64_t comp_mask;
	uint32_t driver_qp_type; /* EFADV_QP_DRIVER_TYPE_* */
	uint16_t flags;          /* EFADV_QP_FLAGS_* */
	uint8_t sl;
	uint8_t reserved;
	uint64_t wr_flags; /* EFADV_WR_EX_WITH_* */
};

/* Both need qp_type IBV_QPT_DRIVER. Only the second gives ibv_wr_*(), which RDMA needs. */
struct ibv_qp *efadv_create_driver_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr,
				      uint32_t driver_qp_type);
struct ibv_qp *efadv_create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr_ex,
				  struct efadv_qp_init_attr *efa_attr, uint32_t inlen);

enum efadv_wr_processing_hint {
	EFADV_WR_PROCESSING_HINT_BURST_PPS_SENSITIVE = 0x01,
};

/* EFA's own request setters. Each is there only if `wr_flags` asked for it. */
struct efadv_qp {
	uint64_t comp_mask;
	void (*wr_set_processing_hints)(struct efadv_qp *qp, uint32_t hints);
};

struct efadv_qp *efadv_qp_from_ibv_qp_ex(struct ibv_qp_ex *qp);

/* Applies to the request being built. */
static inline void efadv_wr_set_processing_hints(struct efadv_qp *qp, uint32_t hints)
{
	qp->wr_set_processing_hints(qp, hints);
}

/* Completion queues */

enum {
	EFADV_WC_EX_WITH_SGID = 0x01,
	EFADV_WC_EX_WITH_IS_UNSOLICITED = 0x02,
};

enum {
	EFADV_CQ_INIT_FLAGS_EXT_MEM_DMABUF = 0x01,
};

struct efadv_cq_init_attr {
	uint64_t comp_mask;
	uint64_t wc_flags; /* EFADV_WC_EX_WITH_* */
	uint64_t flags;    /* EFADV_CQ_INIT_FLAGS_* */
	struct {
		uint8_t *buffer;
		uint64_t length;
		uint64_t offset;
		int32_t fd;
		uint8_t reserved[4];
	} ext_mem_dmabuf;
};

struct ibv_cq_ex *efadv_create_cq(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr_ex,
				  struct efadv_cq_init_attr *efa_attr, uint32_t inlen);

/* EFA's own readers of the current completion. Each is there only if `wc_flags` asked for it. */
struct efadv_cq {
	uint64_t comp_mask;
	int (*wc_read_sgid)(struct efadv_cq *cq, union ibv_gid *sgid);
	bool (*wc_is_unsolicited)(struct efadv_cq *cq);
};

struct efadv_cq *efadv_cq_from_ibv_cq_ex(struct ibv_cq_ex *cq);

/* The GID of a sender for which there is no address handle; -ENOENT if there is one. */
static inline int efadv_wc_read_sgid(struct efadv_cq *cq, union ibv_gid *sgid)
{
	return cq->wc_read_sgid(cq, sgid);
}

/* Whether the completion is a write with immediate that took no receive request. */
static inline bool efadv_wc_is_unsolicited(struct efadv_cq *cq)
{
	return cq->wc_is_unsolicited(cq);
}

/* Address handles and memory regions */

struct efadv_ah_attr {
	uint64_t comp_mask;
	uint16_t ahn; /* as in WQEs, and in the `slid` of a completion */
	uint8_t reserved[6];
};

int efadv_query_ah(struct ibv_ah *ah, struct efadv_ah_attr *attr, uint32_t inlen);

enum {
	EFADV_MR_ATTR_VALIDITY_RECV_IC_ID = 0x01,
	EFADV_MR_ATTR_VALIDITY_RDMA_READ_IC_ID = 0x02,
	EFADV_MR_ATTR_VALIDITY_RDMA_RECV_IC_ID = 0x04,
};

/* The interconnect by which each kind of traffic reaches the region. */
struct efadv_mr_attr {
	uint64_t comp_mask;
	uint16_t ic_id_validity; /* EFADV_MR_ATTR_VALIDITY_* */
	uint16_t recv_ic_id;
	uint16_t rdma_read_ic_id;
	uint16_t rdma_recv_ic_id;
};

int efadv_query_mr(struct ibv_mr *mr, struct efadv_mr_attr *attr, uint32_t inlen);

/* Rings and doorbells, for programs that post and poll without the provider */

enum {
	EFADV_WQ_CAPS_64_BIT_REQ_ID = 0x01,
};

struct efadv_wq_attr {
	uint64_t comp_mask;
	uint8_t *buffer;
	uint32_t entry_size;
	uint32_t num_entries;
	uint32_t *doorbell;
	uint32_t max_batch; /* entries that may be written between two doorbells */
	uint16_t caps;      /* EFADV_WQ_CAPS_* */
	uint8_t reserved[2];
};

struct efadv_cq_attr {
	uint64_t comp_mask;
	uint8_t *buffer;
	uint32_t entry_size;
	uint32_t num_entries;
	uint32_t *doorbell; /* NULL if the CQ has none */
};

int efadv_query_qp_wqs(struct ibv_qp *qp, struct efadv_wq_attr *sq_attr,
		       struct efadv_wq_attr *rq_attr, uint32_t inlen);
int efadv_query_cq(struct ibv_cq *cq, struct efadv_cq_attr *attr, uint32_t inlen);

/* Completion counters, on devices with EFADV_DEVICE_ATTR_CAPS_COMP_CNTR */

/* An older verbs.h lacks these two. */
struct ibv_comp_cntr;
struct ibv_comp_cntr_init_attr;

enum {
	EFADV_MEMORY_LOCATION_VA = 0,
	EFADV_MEMORY_LOCATION_DMABUF = 1,
};

struct efadv_memory_location {
	uint8_t *ptr;
	struct {
		uint64_t offset;
		int32_t fd;
		uint32_t reserved;
	} dmabuf;
	uint8_t type; /* EFADV_MEMORY_LOCATION_* */
	uint8_t reserved[7];
};

enum {
	EFADV_COMP_CNTR_INIT_WITH_COMP_EXTERNAL_MEM = 0x01,
	EFADV_COMP_CNTR_INIT_WITH_ERR_EXTERNAL_MEM = 0x02,
};

struct efadv_comp_cntr_init_attr {
	uint64_t comp_mask;
	uint32_t flags; /* EFADV_COMP_CNTR_INIT_WITH_* */
	uint32_t reserved;
	struct efadv_memory_location comp_cntr_ext_mem;
	struct efadv_memory_location err_cntr_ext_mem;
};

struct ibv_comp_cntr *efadv_create_comp_cntr(struct ibv_context *context,
					     struct ibv_comp_cntr_init_attr *attr,
					     struct efadv_comp_cntr_init_attr *efa_attr,
					     uint32_t inlen);

#ifdef __cplusplus
}
#endif

#endif
