/* The EFA driver's part of each uverbs command: Linux's ABI, newer than distributions' headers. */
#pragma once

#include <assert.h>
#include <stdint.h>

enum {
	EFA_DRIVER_ID = 17,
	EFA_ABI_VERSION = 1,
	EFA_PCI_VENDOR = 0x1d0f,
};

enum {
	EFA_CONTEXT_OFFERS_TX_BATCH = 1 << 0,
	EFA_CONTEXT_OFFERS_MIN_SQ_WR = 1 << 1,
};

struct efa_context_request {
	uint32_t supported_caps;
	uint8_t reserved[4];
};

enum {
	EFA_UDATA_QUERY_DEVICE = 1 << 0,
	EFA_UDATA_CREATE_AH = 1 << 1,
};

struct efa_context_reply {
	uint32_t comp_mask;
	uint32_t cmds_supp_udata_mask;
	uint16_t sub_cqs_per_cq;
	uint16_t inline_buf_size;
	uint32_t max_llq_size; /* bytes */
	uint16_t max_tx_batch; /* units of 64 bytes */
	uint16_t min_sq_wr;
	uint16_t inline_buf_size_ex;
	uint8_t reserved[2];
};

enum {
	EFA_CAP_RDMA_READ = 1 << 0,
	EFA_CAP_RNR_RETRY = 1 << 1,
	EFA_CAP_CQ_NOTIFICATIONS = 1 << 2,
	EFA_CAP_CQ_WITH_SGID = 1 << 3,
	EFA_CAP_DATA_POLLING_128 = 1 << 4,
	EFA_CAP_RDMA_WRITE = 1 << 5,
	EFA_CAP_UNSOLICITED_WRITE_RECV = 1 << 6,
	EFA_CAP_CQ_WITH_EXT_MEM = 1 << 7,
	EFA_CAP_COMP_CNTR = 1 << 8,
	EFA_CAP_64_BIT_REQ_ID = 1 << 9,
};

struct efa_device_reply {
	uint32_t comp_mask;
	uint32_t max_sq_wr;
	uint32_t max_rq_wr;
	uint16_t max_sq_sge;
	uint16_t max_rq_sge;
	uint32_t max_rdma_size;
	uint32_t device_caps;
};

struct efa_pd_reply {
	uint32_t comp_mask;
	uint16_t pdn;
	uint8_t reserved[2];
};

struct efa_ah_reply {
	uint32_t comp_mask;
	uint16_t ahn;
	uint8_t reserved[2];
};

enum {
	EFA_CQ_WITH_CHANNEL = 1 << 0,
	EFA_CQ_WITH_SGID = 1 << 1,
	EFA_CQ_WITH_64_BIT_REQ_ID = 1 << 2,
};

struct efa_cq_request {
	uint32_t comp_mask;
	uint32_t cq_entry_size;
	uint16_t num_sub_cqs;
	uint8_t flags;
	uint8_t reserved[5];
};

enum {
	EFA_CQ_REPLY_HAS_DOORBELL = 1 << 0
};

struct efa_cq_reply {
	uint32_t comp_mask;
	uint8_t reserved_4[4];
	uint64_t q_mmap_key;
	uint64_t q_mmap_size;
	uint16_t cq_idx;
	uint8_t reserved_26[2];
	uint32_t db_off;
	uint64_t db_mmap_key;
};

enum {
	EFA_DRIVER_QP_SRD = 0
};
enum {
	EFA_QP_WITH_UNSOLICITED_WRITE_RECV = 1 << 0,
	EFA_QP_WITH_64_BIT_REQ_ID = 1 << 1,
};

struct efa_qp_request {
	uint32_t comp_mask;
	uint32_t rq_ring_size;
	uint32_t sq_ring_size;
	uint32_t driver_qp_type;
	uint16_t flags;
	uint8_t sl;
	uint8_t reserved[5];
};

struct efa_qp_reply {
	uint32_t comp_mask;
	uint32_t rq_db_offset;
	uint32_t sq_db_offset;
	uint32_t llq_desc_offset;
	uint64_t rq_mmap_key;
	uint64_t rq_mmap_size;
	uint64_t rq_db_mmap_key;
	uint64_t sq_db_mmap_key;
	uint64_t llq_desc_mmap_key;
	uint16_t send_sub_cq_idx;
	uint16_t recv_sub_cq_idx;
	uint8_t reserved[4];
};

/* An ioctl method of the MR object. Each output is 16 bits wide. */
enum {
	EFA_METHOD_QUERY_MR = 0x1000
};

enum {
	EFA_QUERY_MR_HANDLE = 0x1000,
	EFA_QUERY_MR_IC_ID_VALIDITY,
	EFA_QUERY_MR_RECV_IC_ID,
	EFA_QUERY_MR_RDMA_READ_IC_ID,
	EFA_QUERY_MR_RDMA_RECV_IC_ID,
};

static_assert(sizeof(struct efa_context_request) == 8 && sizeof(struct efa_context_reply) == 24 &&
		      sizeof(struct efa_device_reply) == 24 && sizeof(struct efa_pd_reply) == 8 &&
		      sizeof(struct efa_ah_reply) == 8 && sizeof(struct efa_cq_request) == 16 &&
		      sizeof(struct efa_cq_reply) == 40 && sizeof(struct efa_qp_request) == 24 &&
		      sizeof(struct efa_qp_reply) == 64,
	      "these are kernel ABI");
