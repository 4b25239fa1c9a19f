/* The flush operation of verbs.h, which rdma-core's headers have only from release 45 on. */
#pragma once

#include <infiniband/verbs.h>

enum {
	WR_FLUSH = 14,
	WC_FLUSH = 8,
	QP_EX_WITH_FLUSH = 1 << 11,
};

typedef void wr_flush_fn(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address, size_t length,
			 uint8_t placement, uint8_t selectivity);

/* The member ibv_qp_ex.wr_flush, which follows wr_atomic_write. */
static inline wr_flush_fn **wr_flush_of(struct ibv_qp_ex *qp)
{
	return (wr_flush_fn **)((char *)qp + offsetof(struct ibv_qp_ex, wr_atomic_write) +
				sizeof(qp->wr_atomic_write));
}
