/* What each generation of EFA can do, and the keys that choose among them. */
#pragma once

#include <stdint.h>

#include "nic/core/model.h"

/* Limits that are the same in every generation. */
enum {
	EFA_MAX_QP = 256,
	EFA_MAX_CQ = 512,
	EFA_MAX_CQE = 32768,
	EFA_MAX_PD = 256,
	EFA_MAX_AH = 1024,
	EFA_MAX_MR = 262144,
	EFA_MAX_COMP_CNTR = 512,
	EFA_MAX_RQ_WR = 32768,
	EFA_MAX_SQ_SGE = 2,
	EFA_MAX_RQ_SGE = 3,
	EFA_MAX_RDMA_SGE = 1,
	EFA_MAX_RDMA_SIZE = 1 << 30,
	EFA_MAX_MSG_SIZE = 8928,
	EFA_MAX_TX_BATCH = 16,
	EFA_MIN_SQ_WR = 32,
	EFA_MAX_SUB_CQS = 2,
	/* libfabric takes a value of 1 here to mean that CQs raise no events. */
	EFA_COMP_VECTORS = 8,
	EFA_LMC = 1,
};

#define EFA_MAX_MR_SIZE (UINT64_C(96) << 30)
#define EFA_MAX_COUNT UINT64_C(0x7fffffff) /* after this, a completion counter wraps to 0 */

struct efa_profile {
	uint16_t part_id;
	uint16_t sub_cqs;
	uint16_t inline_size_ex;
	uint16_t gbps;
	uint32_t max_sq_wr;
	uint32_t caps; /* EFA_CAP_* */
};

enum efa_key {
	EFA_KEY_PROFILE,
	EFA_KEY_RDMA_READ,
	EFA_KEY_RDMA_WRITE,
	EFA_KEY_WIDE_WQE,
	EFA_KEY_UNSOLICITED_WRITE_RECV,
	EFA_KEY_COMP_CNTR,
	EFA_KEY_REQ_ID_64,
	EFA_KEY_CQ_EXT_MEM,
	EFA_KEY_GBPS,
	EFA_KEY_COUNT,
};

extern const struct nic_key efa_keys[EFA_KEY_COUNT];

/*
 * The send ring's size limit, in bytes. Providers derive the maximum depth from this alone, so it
 * must not allow more than max_sq_wr.
 */
uint32_t efa_max_llq_size(const struct efa_profile *profile);

struct efa_profile efa_profile_of(const struct nic_config *config);

/* A link rate in InfiniBand's terms. */
struct efa_rate {
	uint16_t gbps;
	uint8_t active_width;
	uint16_t active_speed;
	const char *text;
};

const struct efa_rate *efa_rate_of(const struct efa_profile *profile);
