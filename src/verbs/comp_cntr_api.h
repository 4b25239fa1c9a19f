/*
 * The verbs for completion counters, which are newer than distributions' verbs.h. The declarations
 * agree with a verbs.h that has them, and so the structures' layouts have names of their own.
 */
#pragma once

#include <infiniband/verbs.h>

struct ibv_comp_cntr;
struct ibv_comp_cntr_caps;
struct ibv_comp_cntr_init_attr;
struct ibv_qp_attach_comp_cntr_attr;

/* struct ibv_comp_cntr */
struct comp_cntr {
	struct ibv_context *context;
	uint32_t handle;
};

/* struct ibv_comp_cntr_caps */
struct comp_cntr_caps {
	uint64_t max_value;
	uint32_t max_counters;
	uint32_t supported_qp_attach_ops;
};

/* enum ibv_comp_cntr_type */
enum {
	COMP_CNTR_TYPE_WRS,
	COMP_CNTR_TYPE_BYTES,
};

/* struct ibv_comp_cntr_init_attr */
struct comp_cntr_init_attr {
	uint32_t comp_mask;
	uint32_t type;
	uint32_t flags;
};

/* enum ibv_qp_attach_comp_cntr_op */
enum {
	COMP_CNTR_OP_SEND = 1 << 0,
	COMP_CNTR_OP_RECV = 1 << 1,
	COMP_CNTR_OP_READ = 1 << 2,
	COMP_CNTR_OP_REMOTE_READ = 1 << 3,
	COMP_CNTR_OP_WRITE = 1 << 4,
	COMP_CNTR_OP_REMOTE_WRITE = 1 << 5,
	COMP_CNTR_ALL_OPS = (1 << 6) - 1,
};

/* struct ibv_qp_attach_comp_cntr_attr */
struct comp_cntr_attach_attr {
	uint32_t comp_mask;
	uint32_t op_mask;
};

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
int _ibv_query_comp_cntr_caps(struct ibv_context *context, struct ibv_comp_cntr_caps *caps,
			      size_t caps_size);
struct ibv_comp_cntr *ibv_create_comp_cntr(struct ibv_context *context,
					   struct ibv_comp_cntr_init_attr *cc_attr);
int ibv_destroy_comp_cntr(struct ibv_comp_cntr *comp_cntr);
int ibv_set_comp_cntr(struct ibv_comp_cntr *comp_cntr, uint64_t value);
int ibv_set_err_comp_cntr(struct ibv_comp_cntr *comp_cntr, uint64_t value);
int ibv_inc_comp_cntr(struct ibv_comp_cntr *comp_cntr, uint64_t amount);
int ibv_inc_err_comp_cntr(struct ibv_comp_cntr *comp_cntr, uint64_t amount);
int ibv_read_comp_cntr(struct ibv_comp_cntr *comp_cntr, uint64_t *value);
int ibv_read_err_comp_cntr(struct ibv_comp_cntr *comp_cntr, uint64_t *value);
int ibv_qp_attach_comp_cntr(struct ibv_qp *qp, struct ibv_comp_cntr *comp_cntr,
			    struct ibv_qp_attach_comp_cntr_attr *attr);
