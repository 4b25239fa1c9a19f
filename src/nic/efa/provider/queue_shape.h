/*
 * The sizes of a QP's queues. A send ring is limited in bytes, so 128-byte WQEs, which long inline
 * data and inline writes need, halve its maximum depth. A receive ring is limited in descriptors,
 * and each SGE takes one.
 */
#pragma once

#include "nic/efa/provider/context.h"
#include "nic/efa/provider/wqe.h"

struct efa_queue_shape {
	struct efa_wqe_format format;
	uint32_t sq_depth;
	uint32_t max_batch; /* WQEs between two doorbells */
	uint32_t rq_depth;
	uint32_t rq_descriptors;
};

/* Checks what the program asks for against the device's limits, and rounds it up. */
int efa_shape_queues(const struct efa_user_context *context, const struct ibv_qp_cap *wanted,
		     bool inline_write, struct efa_queue_shape *shape);
