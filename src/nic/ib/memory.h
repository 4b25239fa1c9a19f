/* The memory that a QP or an SRQ may reach, as the InfiniBand transports see them. */
#pragma once

#include "nic/core/mr.h"
#include "transport/ib/work.h"

struct ib_queue;

/* The key of a request's inline data, whose address is an offset among the send ring's entries. */
#define IB_INLINE_KEY UINT32_MAX

struct ib_domain {
	struct ib_memory memory;
	const struct mr_table *mrs;
	const struct nic_pd *pd;
	const struct nic_qp *qp;          /* NULL if there are no memory windows to reach */
	const struct ib_queue *send_ring; /* NULL if there is no inline data */
};

void ib_domain_init(struct ib_domain *domain, const struct mr_table *mrs, const struct nic_pd *pd);
